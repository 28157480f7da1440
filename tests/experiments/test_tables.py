import csv
import io
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import html
from markdown_it import MarkdownIt

from nmt.experiments.seeds import Measurement
from nmt.experiments.tables import Comparison, ComparisonRow

SIGNS = "a_ |\\`*[]()<>&$~^%#{}=-+@,\"'é"


def comparison(name):
    def row(name, d_ff, bleu):
        scores = {"all": {"perplexity": Measurement(6.256, 0.0312), "bleu": bleu}}
        return ComparisonRow(name, ["1", "2"], [1, 2], {"model.d_ff": d_ff}, 1234567, True, 10, 61.5, 900, scores)

    rows = [row("base", 512, Measurement(35.123, 0.4)), row(name, 256, Measurement(33.5, 0.25, p_value=0.0001))]
    return Comparison(rows, [], "valid", {"all": {"pairs": 5}}, ["± is 5% of d_ff."])


@settings(max_examples=80, derandomize=True, deadline=None)
@given(st.text(SIGNS, min_size=1, max_size=10).map(lambda text: " ".join(text.split())))
def test_a_name_stays_text_in_markdown_and_in_csv(name):
    page = html.fromstring(MarkdownIt().enable(["table", "strikethrough"]).render(comparison(name).to_markdown()))
    header, _, changed = ([cell.text_content() for cell in row] for row in page.iter("tr"))
    assert header == ["Run", "Changes", "Seeds", "Parameters", "Seconds", "Perplexity", "BLEU"]
    assert changed == [name, "d_ff=256", "2", "1,234,567", "62", "6.26 ± 0.03", "33.50 ± 0.25 (p < 0.001)"]

    base, changed = csv.DictReader(io.StringIO(comparison(name).to_csv()))
    assert changed["name"] in (name, f"'{name}") and not changed["name"].startswith(tuple("=+-@"))
    assert (base["model.d_ff"], base["bleu"], base["bleu_deviation"], base["bleu_p_value"]) == (
        "512",
        "35.123",
        "0.4",
        "",
    )
    assert float(changed["bleu_p_value"]) == 0.0001 and "bleu_interval" not in base


def test_latex_has_its_signs_escaped():
    lines = comparison(r"[50%_a&b]\x").to_latex().splitlines()
    assert r"\begin{tabular}{llrrrrr}" in lines
    row = r"{[}50\%\_a\&b]\textbackslash{}x & d\_ff=256 & 2 & 1,234,567 & 62 & 6.26 $\pm$ 0.03"
    assert rf"{row} & 33.50 $\pm$ 0.25 (p $<$ 0.001) \\" in lines
    assert r"\caption{$\pm$ is 5\% of d\_ff.}" in lines


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles():
    table = comparison(f"[{SIGNS}").to_latex()
    Path("paper.tex").write_text(rf"\documentclass{{article}}\begin{{document}}{table}\end{{document}}", "utf-8")
    result = subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], capture_output=True, stdin=subprocess.DEVNULL)
    assert result.returncode == 0, result.stdout
