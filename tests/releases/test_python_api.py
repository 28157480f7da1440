"""Every call and keyword that the manual shows for Python is run here, on a release's tiny model."""

import ast
import json
import re
import shutil
from pathlib import Path

import pytest
import sacrebleu

import nmt
from tests.families.mozilla_mirror import serving_models

RELEASE = Path(__file__).with_name("8ed1684")
EXPECTED = json.loads((RELEASE / "expected.json").read_text("utf-8"))
SOURCES, REFERENCES = EXPECTED["sources"], EXPECTED["references"]
BEST = [best["text"] for best in EXPECTED["finished"]]


@pytest.fixture(autouse=True)
def _stored():
    shutil.copytree(RELEASE, ".", dirs_exist_ok=True)


@pytest.fixture
def translator():
    return nmt.Translator.load("finished", device="cpu", precision="float32", threads=1)


def test_prepare_takes_files_and_pairs_in_memory():
    stages = []
    report = nmt.prepare(
        "text/train.en",
        "text/train.de",
        out="new",
        source="de",
        target="en",
        valid="text/valid",
        test="text/test",
        vocab_size=340,
        keep_noise=True,
        progress=lambda stage, done, total: stages.append(stage),
    )
    assert Path(report.folder, "valid.source.txt").read_bytes() == Path("text/valid.de").read_bytes()
    assert nmt.info("recipe.yaml", data=report.folder).shape.vocab_size == 340
    assert stages

    pairs = list(zip(SOURCES, REFERENCES, strict=True))
    unseen = {"valid": [("It snows.", "Es schneit.")], "test": [("We row.", "Wir rudern.")]}
    report = nmt.prepare(pairs, source="en", target="de", **unseen, vocabulary="finished")
    assert Path(report.folder, "test.target.txt").read_text("utf-8") == "Wir rudern.\n"


def test_train_reports_its_progress_and_its_scores():
    events = []
    run = nmt.train(
        "recipe.yaml",
        data="data",
        out="tuned",
        overrides=["training.steps=2", "decoding.beam=1"],
        start_from="finished",
        device="cpu",
        devices=1,
        threads=1,
        progress=events.append,
    )
    updates = [event for event in events if hasattr(event, "steps")]
    assert (updates[-1].step, updates[-1].steps) == (2, 2)
    assert updates[-1].loss > 0 and updates[-1].tokens_per_second > 0
    assert [event.chrf for event in events if hasattr(event, "bleu")] == [run.before.chrf, run.final.chrf]
    assert run.folder == Path("tuned") and run.final.perplexity > 1
    assert nmt.train("tuned").final.bleu == run.final.bleu


def test_train_fits_a_run_to_the_minutes():
    run = nmt.train("recipe.yaml", out="timed", minutes=0.001, overrides=["decoding.beam=1"], threads=1)
    assert nmt.info(run.folder).settings.training.steps < nmt.info("finished").settings.training.steps


@pytest.mark.parametrize(
    "options",
    [
        {"beam": 2},
        {"alpha": 1.0},
        {"n_best": 2},
        {"fast": True},
        {"no_repeat_ngram": 3},
        {"min_length": 1, "max_length": 40},
        {"sample": True, "top_k": 1, "seed": 7},
        {"sample": True, "temperature": 0.001},
        {"paragraphs": True, "protect": True, "recase": True, "retry": False, "quiet": True},
        {"source": "en", "target": "de", "align": True, "bare": True},
    ],
    ids=" ".join,
)
def test_each_option_of_the_search_keeps_a_clear_translation(translator, options):
    clear = [row for row in zip(SOURCES, BEST, EXPECTED["greedy"], strict=True) if row[1] == row[2]]
    line, text, _ = min(clear, key=lambda row: len(row[0]))
    assert translator.translate([line], **options) == [text]
    assert translator.search([line], **options)[0][0].text == text
    assert next(translator.stream([[line]], progress=lambda *_: None, **options))[0][0].text == text


def test_load_takes_two_languages_in_place_of_a_model():
    stages = set()
    with serving_models() as mirror:
        translator = nmt.Translator.load(
            source="en", target="fr", mirror=mirror.url, progress=lambda stage, *_: stages.add(stage)
        )
    assert stages == {"Downloading en to fr"}
    assert translator.translate(SOURCES[:1], memory={SOURCES[0]: "Gardé."}) == ["Gardé."]


def test_an_unknown_option_is_not_swallowed(translator):
    with pytest.raises(TypeError, match="beams"):
        translator.translate(SOURCES, beams=2)


def test_a_translation_has_the_score_that_forcing_gives_it(translator):
    [[best, second]] = translator.search(SOURCES[:1], n_best=2)
    [forced] = translator.score(SOURCES[:1], [best.target_ids])
    assert best.finished and best.score > second.score
    assert (forced.text, forced.source_ids) == (best.text, best.source_ids)
    assert forced.log_probs == pytest.approx(best.log_probs, abs=1e-4)


def test_a_glossary_a_memory_and_a_file(translator):
    assert translator.translate(SOURCES[:1], memory={SOURCES[0]: "Gespeichert."}) == ["Gespeichert."]
    assert "Tee" in translator.translate(["She bought bread."], glossary={"bread": "Tee"})[0]
    Path("in.txt").write_text(f"{SOURCES[0]}\n", "utf-16")
    translator.translate_file("in.txt", "out.txt", kind="text", encoding="utf-16", progress=lambda *_: None)
    assert Path("out.txt").read_text("utf-8") == f"{BEST[0]}\n"


def test_score_agrees_with_sacrebleu():
    hypotheses = [f"{line} und so weiter" for line in REFERENCES]
    scores = nmt.score(
        hypotheses,
        REFERENCES,
        target="de",
        lowercase=True,
        tokenize="intl",
        ter=True,
        confidence=True,
        sentences=True,
        baseline=SOURCES,
        differences=1,
        paper=False,
        progress=lambda *_: None,
    )
    bleu = sacrebleu.corpus_bleu(hypotheses, [REFERENCES], lowercase=True, tokenize="intl").score
    assert scores.bleu == pytest.approx(bleu) and scores.baseline.bleu < bleu
    assert scores.ter == pytest.approx(sacrebleu.corpus_ter(hypotheses, [REFERENCES]).score)
    assert 0 < scores.bleu_p_value < 1 and (len(scores.sentences), len(scores.differences)) == (len(SOURCES), 1)


def test_info_export_and_average():
    assert nmt.info("recipe.yaml", overrides=["model.d_ff=7"], data="data", device="cpu").shape.d_ff == 7
    assert nmt.info("recipe.yaml", data="data", out="elsewhere").estimate.disk_bytes > 0
    exported = nmt.export("finished", to="ctranslate2", out="exported")
    assert exported.folder / "model.bin" in exported.files
    mean = nmt.average("half", "finished", out="mean", last=1)
    assert mean.models == [Path("finished")]
    assert nmt.Translator.load(mean.folder, precision="float32").translate(SOURCES, bare=True) == BEST
    with pytest.raises(nmt.NmtError, match="nowhere"):
        nmt.info("nowhere")


@pytest.mark.slow
def test_sweep_and_compare(translator):
    stages = set()
    result = nmt.sweep(
        "recipe.yaml",
        overrides=["training.steps=2"],
        seeds=2,
        data="data",
        start_from="finished",
        out="tuned",
        device="cpu",
        threads=2,
        progress=lambda stage, done, total: stages.add(stage),
    )
    assert (len(result.runs), result.failures) == (2, {})
    table = nmt.compare(
        "finished", result.folder, split="test", device="cpu", threads=1, progress=lambda stage, *_: stages.add(stage)
    )
    assert [len(row.seeds) for row in table.rows] == [1, 2]
    sources, references = (Path(f"text/test.{code}").read_text("utf-8").splitlines() for code in ("en", "de"))
    chrf = sacrebleu.corpus_chrf(translator.translate(sources, bare=True), [references]).score
    assert table.rows[0].scores["all"]["chrf"].mean == pytest.approx(chrf)
    assert stages == {"Training", "Translating"}


def test_no_keyword_of_the_python_page_is_left_out_above():
    calls = [node for node in ast.walk(ast.parse(Path(__file__).read_bytes())) if isinstance(node, ast.Call)]
    used = {(getattr(call.func, "attr", None), keyword.arg) for call in calls for keyword in call.keywords}
    page = (Path(__file__).parents[2] / "docs/python.md").read_text("utf-8")
    shown = {
        (name, keyword)
        for name, arguments in re.findall(r"`(?:\w+\.)*(\w+)\(([^`]*)\)`", page)
        for keyword in re.findall(r"(\w+)=", arguments)
        if name in (*nmt.__all__, *vars(nmt.Translator))
    }
    assert ("train", "minutes") in shown
    assert sorted(shown - used) == []
