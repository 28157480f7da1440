"""The command line adds flags and display to the library, and nothing else."""

import ast
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import nmt
from nmt.translating.options import TranslationConfig


def test_info_gives_python_what_the_command_prints(cli, tiny):
    printed = json.loads(cli("info", tiny, "--set", "model.d_ff=24", "--json").out)
    found = nmt.info(tiny, overrides=["model.d_ff=24"])
    assert (found.parameters, found.shape.d_ff, found.data.pairs) == (printed["parameters"], 24, 300)
    assert (found.run, found.model, found.settings.training.steps) == (None, None, 6)
    assert list(printed) == ["name", "parameters", "shape", "data", "settings", "kernels"]
    assert json.loads(cli("info", "base", "--json").out)["data"].keys() == {"folder", "prepared"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_best": 9}, "`n_best=9` is more than the beam of 4. Add `beam=9`."),
        ({"top_k": 3}, "`top_k` needs `sample=True`. Add it."),
        ({"beam": 2.5}, "`beam` is 2.5. Give a whole number, 1 or more."),
        ({"alpha": 11}, "`alpha` is 11. Give 10 or less."),
    ],
)
def test_python_is_told_of_its_arguments(options, message):
    with pytest.raises(nmt.NmtError, match=re.escape(message)):
        TranslationConfig.of(options, 4, 0.6)


def test_translating_loads_no_other_command_and_draws_nothing_into_a_pipe():
    program = (
        "import sys, nmt.cli as cli; cli._application(['translate']); "
        "cli.terminal.progress().__enter__()('Translating', 1, 2); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert "nmt.cli.translate" in loaded
    assert {"torch", "sacrebleu", "yaml", "rich", "nmt.cli.train", "nmt.cli.score"}.isdisjoint(loaded)


def test_the_library_spells_no_flag():
    """A whole command in backticks is advice to run it, and may hold flags."""
    package, spelt = Path(nmt.__file__).parent, []
    for path in set(package.rglob("*.py")) - set(package.glob("cli/*.py")):
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
        skipped = {node.value for node in nodes if isinstance(node, ast.Expr)}  # docstrings
        skipped |= {part for node in nodes if isinstance(node, ast.JoinedStr) for part in node.values}
        for node in nodes:
            if isinstance(node, ast.Constant | ast.JoinedStr) and node not in skipped:
                text = re.sub(r"`[a-z]+ [^`]*`", "", ast.unparse(node))
                if " " in text and re.search(r"(?<![\w-])--[a-z]", text):
                    spelt.append(f"{path.relative_to(package)}:{node.lineno}")
    assert sorted(spelt) == []
