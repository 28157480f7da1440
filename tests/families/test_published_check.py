"""The check against Mozilla's published scores, with a registry and a test set of our own."""

import json
from pathlib import Path

import pytest
import sacrebleu

import nmt
from benchmarks.firefox_published import main
from tests.families.mozilla_mirror import serving_models, tiny_files

SOURCES = ["The dog sleeps.", "She bought bread. He drinks tea.", "Where is the train station?", "We row a boat."]


def translations(seed):
    """What the model of this seed writes, with no registry."""
    Path(f"model-{seed}").mkdir(exist_ok=True)
    for name, content in tiny_files("en", "de", seed).items():
        Path(f"model-{seed}", name).write_bytes(content)
    return nmt.Translator.load(f"model-{seed}").translate(SOURCES, beam=1, bare=True, paragraphs=True, quiet=True)


def write_flores(references, codes=("deu_Latn",)):
    Path("flores/devtest").mkdir(parents=True)
    texts = {"eng_Latn": SOURCES, "cmn_Hans": SOURCES, "cmn_Hant": SOURCES} | dict.fromkeys(codes, references)
    for code, lines in texts.items():
        rows = (json.dumps({"id": number, "text": line}) for number, line in enumerate(lines))
        Path(f"flores/devtest/{code}.jsonl").write_text("".join(f"{row}\n" for row in rows))


@pytest.fixture
def references():
    return [*translations(0)[:-1], "Wir rudern ein Boot."]


@pytest.fixture
def mirror():
    with serving_models([]) as mirror:
        yield mirror


@pytest.fixture
def check(mirror, capsys):
    def run(*arguments):
        status = main([*arguments, "--mirror", mirror.url])
        return status, "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize(
    ("seed", "offset", "verdict"),
    [(0, 0, "PASS"), (0, 0.4, "PASS"), (0, 0.6, "FAIL"), (0, -2.1, "FAIL"), (1, 0, "FAIL")],
)
def test_only_the_weights_that_have_the_published_bleu_pass(check, mirror, references, seed, offset, verdict):
    write_flores(references)
    bleu = sacrebleu.corpus_bleu(translations(0), [references]).score
    assert 10 < bleu < 99
    mirror.add("en-de", seed=seed, scores={"bleu": bleu + offset, "chrf": 1})
    status, printed = check("--flores", "flores")
    assert status == (verdict == "FAIL") and f"\n{verdict}: " in printed
    assert (f"BLEU {bleu:.2f}, published" in printed) == (seed == 0)


def test_chinese_is_judged_by_chrf_in_its_own_script_and_one_failure_fails_all(check, mirror, references):
    write_flores(references, ["cmn_Hant"])
    chrf = sacrebleu.corpus_chrf(translations(0), [references]).score
    for pair in "en-zh", "en-zh_hant":
        mirror.add(pair, scores={"chrf": chrf, "spbleu": 1})
    assert check("en-zh_hant", "--flores", "flores")[0] == 0
    status, printed = check("all", "--flores", "flores")
    assert status == 1 and "FAIL: 1 of 2" in printed


def test_the_test_sets_are_read_from_where_their_clients_put_them(check, mirror, references, monkeypatch):
    write_flores(references)
    mirror.add("en-de", scores={"bleu": sacrebleu.corpus_bleu(translations(0), [references]).score})
    names = [f"{split}/{path.name}" for split in ("dev", "devtest") for path in Path("flores/devtest").iterdir()]
    monkeypatch.setattr("huggingface_hub.list_repo_files", lambda **_: names)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda filename, **_: f"flores/{filename}")
    assert check()[0] == 0

    for name, lines in ("src", SOURCES), ("ref", translations(0)):
        Path(name).write_text("".join(f"{line}\n" for line in lines), "utf-8")
    monkeypatch.setattr(sacrebleu, "get_source_file", lambda *_: "src")
    monkeypatch.setattr(sacrebleu, "get_reference_files", lambda *_: ["ref"])
    status, printed = check("--wmt22")
    assert status == 1 and "BLEU 100.00, published 32.10" in printed


@pytest.mark.parametrize(
    ("pair", "cause"),
    [("en-fr", "no devtest file for fr"), ("de-en", "neither BLEU nor chrF"), ("en-fi", "not among"), ("de", "a pair")],
)
def test_a_check_that_cannot_be_made_is_no_verdict(check, mirror, pair, cause):
    write_flores(SOURCES)
    mirror.add("en-fr")
    mirror.add("de-en", scores={})
    status, printed = check(pair, "--flores", "flores")
    assert status == 2 and "NOT CHECKED" in printed and cause in printed
