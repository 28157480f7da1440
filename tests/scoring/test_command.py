import gzip
import json
import random
import subprocess
import sys
import unicodedata
from pathlib import Path

import pytest
import sacrebleu

import nmt

WORDS = ["müde", "Bären", "zählen", "große", "Äpfel", "im", "Garten", "und", "schlafen", "dann"]


def write(name, lines):
    Path(name).write_text("".join(f"{line}\n" for line in lines), "utf-8")


@pytest.fixture(autouse=True)
def texts(_own_folders):
    """A reference, and systems that get a tenth, an eighth and half of its words wrong."""
    rng = random.Random(1)
    reference = [rng.choices(WORDS, k=10) for _ in range(30)]
    write("ref.de", map(" ".join, reference))
    for name, share in ("good", 0.1), ("close", 0.125), ("bad", 0.5):
        write(name, (" ".join("x" if rng.random() < share else word for word in line) for line in reference))


@pytest.fixture
def scored(cli):
    return lambda *arguments, **options: json.loads(cli("score", *arguments, "--json", **options).out)


def test_a_file_and_a_pipe_give_the_same_scores(scored):
    file, pipe = scored("good", "--ref", "ref.de"), scored("--ref", "ref.de", stdin=Path("good").read_bytes())
    assert 50 < file["bleu"] == pipe["bleu"] < 100
    assert file["chrf"] == pipe["chrf"]


def test_lines_that_are_too_short_for_bleu_show_chrf_first_and_both_signatures(cli):
    write("short", ["Eiche", "Guten Morgen Anna"])
    shown = cli("score", "short", "--ref", "short")
    chrf, bleu = (" ".join(line.split()) for line in shown.out.splitlines())
    assert chrf.startswith("chrF 100.00 nrefs:1|")
    assert bleu.startswith("BLEU 0.00 (lines too short) nrefs:1|case:mixed|eff:no|tok:13a|")
    assert "too short for BLEU" in shown.err
    assert cli("score", "short", "short", "--ref", "short").out.split()[:3] == ["System", "chrF", "BLEU"]


def test_each_further_reference_counts(scored):
    found = scored("good", "--ref", "ref.de", "--ref", "good")
    assert found["bleu"] == 100
    assert "nrefs:2" in found["signatures"]["bleu"]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.encode("cp1252"),
        lambda text: text.rstrip().encode(),
        lambda text: (text + "\n\n").encode(),
        lambda text: gzip.compress(text.encode()),
    ],
)
def test_a_file_scores_the_same_however_it_was_saved(scored, save):
    Path("saved").write_bytes(save(Path("ref.de").read_text("utf-8")))
    assert scored("saved", "--ref", "ref.de")["bleu"] == scored("ref.de", "--ref", "saved")["bleu"] == 100


def test_another_encoding_is_read_when_named(cli, scored):
    Path("russian").write_bytes("Сегодня мы идём гулять в парк.\n".encode("cp866"))
    Path("unicode").write_text("Сегодня мы идём гулять в парк.\n", "utf-8")
    assert "--encoding" in cli("score", "russian", "--ref", "unicode").err
    assert scored("russian", "--ref", "unicode", "--encoding", "cp866")["bleu"] == 100


def test_odd_references_are_named_in_a_warning(cli):
    write("decomposed", unicodedata.normalize("NFD", Path("ref.de").read_text("utf-8")).splitlines())
    write("tokenised", ["Es regnet ."] * 30)
    assert "decomposed accents, in decomposed" in cli("score", "good", "--ref", "decomposed").err
    assert "in tokenised looks tokenised" in cli("score", "good", "--ref", "tokenised").err
    assert cli("score", "good", "--ref", "ref.de").err == ""


def test_output_in_lower_case_points_to_the_option(cli, scored):
    lower = Path("ref.de").read_text("utf-8").lower()
    assert "--lowercase" in cli("score", "--ref", "ref.de", stdin=lower).err
    assert scored("--ref", "ref.de", "--lowercase", stdin=lower)["bleu"] == 100


@pytest.mark.parametrize(("name", "tokenizer"), [("test.zh.txt", "zh"), ("test.zh-en.txt", "13a")])
def test_a_references_name_gives_its_language_unless_it_names_a_pair(scored, name, tokenizer):
    Path("ref.de").rename(name)
    assert f"tok:{tokenizer}|" in scored("good", "--ref", name)["signatures"]["bleu"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("good --ref ref.de --ref two", "30 in good, 2 in two"),
        ("good --ref missing", "Cannot read missing"),
        ("--ref ref.de", "No translations to score"),
        ("", "nmt train demo"),
        ("good", "Name their file with --ref"),
        ("--input good", "--ref"),
        ("good --ref ref.de --beam 2", "for a model"),
        ("- --ref -", "only once"),
        ("good --ref ref.de --differences 3", "two systems"),
        ("good --ref close --paper", "--target de"),
    ],
)
def test_a_mistake_gets_its_way_out(cli, arguments, message):
    write("two", ["a", "b"])
    outcome = cli("score", *arguments.split(), status=1)
    assert message in outcome.err
    assert outcome.out == ""


def test_scoring_a_file_does_not_import_torch():
    command = [sys.executable, "-X", "importtime", "-m", "nmt", "score", "good", "--ref", "ref.de"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()
    assert "sacrebleu" in imports
    assert "torch" not in imports


def test_a_comparison_agrees_with_sacrebleus_own_command(scored):
    command = [sys.executable, "-m", "sacrebleu", "ref.de", "-i", "good", "close", "bad", "--paired-bs", "-f", "text"]
    printed = subprocess.run([*command, "-w", "2"], capture_output=True, encoding="utf-8", check=True).stdout
    good, close, bad = scored("good", "close", "bad", "--ref", "ref.de")["systems"]
    for system in good, close, bad:
        assert f"{system['bleu']:.2f} (" in printed
        assert f"± {system['bleu_interval']:.2f})" in printed
    assert f"p = {close['bleu_p_value']:.4f}" in printed
    assert bad["bleu_p_value"] < 0.01 < close["bleu_p_value"]


def test_a_system_is_not_significantly_different_from_itself(cli):
    assert cli("score", "good", "good", "--ref", "ref.de", "--ter").out.count("(p = 1.000)") == 3


def test_one_system_gets_an_interval_on_request(cli):
    assert cli("score", "good", "--ref", "ref.de", "--confidence").out.count("±") == 2


def test_sentence_scores_come_one_row_a_line_and_suit_short_sentences(cli):
    write("wanted", ["Guten Morgen", "Gute Nacht"])
    rows = cli("score", "--ref", "wanted", "--sentences", "--ter", stdin="Guten Morgen\n\n").out.splitlines()
    assert [row.split("\t") for row in rows] == [
        ["line", "system", "bleu", "chrf", "ter"],
        ["1", "standard input", "100.00", "100.00", "0.00"],
        ["2", "standard input", "0.00", "0.00", "100.00"],
    ]


def test_the_largest_differences_come_first_and_stay_text(cli, scored):
    lines = Path("ref.de").read_text("utf-8").splitlines()
    lines[3], lines[7] = lines[3] + " x", "[/bold] :smile: \x1b[2J"
    write("other", lines)
    arguments = "ref.de", "other", "--ref", "ref.de", "--differences", 5
    assert [row["line"] for row in scored(*arguments)["differences"]] == [8, 4]
    assert r"[/bold] :smile: \x1b[2J" in cli("score", *arguments).out


def test_the_papers_figures_are_not_shown_for_other_text(scored):
    found = scored("good", "--ref", "ref.de", "--paper")
    assert found["paper_bleu"] == pytest.approx(found["bleu"])  # no punctuation, no hyphens
    assert found["paper_reported"] is None


@pytest.mark.parametrize(
    ("system", "published"),
    [
        ("bergamot", 29.3),
        *(pytest.param(*one, marks=pytest.mark.slow) for one in [("marian", 29.5), ("microsoft", 32.2)]),
    ],
)
def test_published_sacrebleu_scores_are_reproduced(scored, corpora, system, published):
    reference = corpora / "newstest/newstest2014-ende-filtered.de"
    assert (
        round(scored(corpora / f"system-outputs/wmt14.en-de.{system}.de", "--ref", reference)["bleu"], 1) == published
    )


def test_fairseqs_tokenised_score_is_reproduced(scored, corpora):
    output, reference = (corpora / f"system-outputs/newstest2014.en-de.{side}.tok.de" for side in ("hyp", "ref"))
    assert round(scored(output, "--ref", reference, "--tokenize", "none")["bleu"], 2) == 24.29


@pytest.mark.slow
def test_newstest2014_is_recognised_under_any_name_and_has_its_published_lengths(cli, scored, corpora):
    Path("german").write_bytes((corpora / "newstest/newstest2014-ende.de").read_bytes())
    found = scored("german", "--ref", "german", "--paper")
    assert (found["reference_length"], found["paper_reference_length"]) == (62_688, 64_496)  # as Ott et al. 2018 got
    assert found["paper_reported"] == {"base": 27.3, "big": 28.4}
    french = corpora / "newstest/newstest2014-enfr.fr"
    assert "38.1 (base) and 41.8 (big)" in cli("score", french, "--ref", french, "--paper").out


def test_python_gives_every_figure_that_the_command_does(scored):
    reference, good, close = (Path(name).read_text("utf-8").splitlines() for name in ("ref.de", "good", "close"))
    printed = scored("good", "close", "--ref", "ref.de", "--ter", "--sentences", "--differences", 2)
    found = nmt.score(close, reference, baseline=good, ter=True, sentences=True, differences=2)
    for ours, theirs in zip((found.baseline, found), printed["systems"], strict=True):
        assert {key: getattr(ours, key) for key in theirs} == theirs | {"name": ours.name}
    assert [vars(difference) for difference in found.differences] == printed["differences"]
    assert 0 < found.bleu_p_value < 1
    alone = nmt.score(good, reference, confidence=True)
    assert (alone.chrf_interval, alone.chrf_p_value, alone.baseline) == (found.baseline.chrf_interval, None, None)


def test_json_holds_nothing_that_a_terminal_obeys_and_loses_nothing(cli):
    odd = "a\x7f\x9b2J\x9d\u061c\u200e\u200f\u202a\u202e\u2066\u2069\ufeff ü 中"
    write(odd, [odd])
    write("plain", ["a"])
    printed = cli("score", odd, "plain", "--ref", "plain", "--differences", 1, "--json").out
    assert printed.replace("\n", "").isprintable()
    assert "ü 中" in printed
    assert json.loads(printed)["systems"][0]["name"] == odd


def test_several_files_are_compared_with_a_word_on_the_luck_of_training(cli):
    assert "not the luck of training" in cli("score", "good", "bad", "--ref", "ref.de").out
    assert "luck" not in cli("score", "good", "--ref", "ref.de").out


@pytest.mark.parametrize(
    ("written", "expected", "said"),
    [
        ("Il n’a plus d’eau dans l’arrosoir.", "Il n'a plus d'eau dans l'arrosoir.", "such as ’ for '"),
        ('Sie sagte "guten Morgen" und ging.', "Sie sagte „guten Morgen“ und ging.", 'such as " for “'),
    ],
)
def test_other_apostrophes_or_quotes_get_sacrebleus_figure_and_the_cause(cli, written, expected, said):
    write("out", [written])
    write("ref", [expected])
    shown = cli("score", "out", "--ref", "ref", "--json")
    assert json.loads(shown.out)["bleu"] == pytest.approx(sacrebleu.corpus_bleu([written], [[expected]]).score)
    assert said in shown.err and "BLEU would be 100.00" in shown.err
    assert cli("score", "ref", "--ref", "ref").err == ""
