"""Whatever a release stored still opens, and gives what it gave then. `pin.py` wrote the files."""

import json
from pathlib import Path

import ctranslate2
import numpy as np
import pytest
from safetensors.numpy import load_file
from sentencepiece import SentencePieceProcessor

import nmt
from nmt.families.loading import open_vocabulary

EXACT = ["--precision", "float32", "--bare", "--json"]


def assert_translates(model, sources, best):
    translator = nmt.Translator.load(model, precision="float32", threads=1)
    found = [ranked[0] for ranked in translator.search(sources, bare=True)]
    assert [translation.text for translation in found] == [old["text"] for old in best]
    assert [translation.score for translation in found] == pytest.approx([old["score"] for old in best], abs=1e-3)


def events(run, kind):
    logged = map(json.loads, Path(run, "log.jsonl").read_text("utf-8").splitlines())
    return {event["step"]: event for event in logged if event["event"] == kind}


def lines(texts):
    return "".join(f"{text}\n" for text in texts)


@pytest.mark.parametrize(("model", "like"), [("finished", "finished"), ("half", "half"), ("huggingface", "finished")])
def test_models_translate_as_they_did(expected, cli, model, like):
    assert_translates(model, expected["sources"], expected[like])
    shown = cli("translate", "--model", model, "--precision", "float32", "--bare", stdin=lines(expected["sources"]))
    assert shown.out == lines(best["text"] for best in expected[like])


def test_scores_are_as_they_were(expected, cli):
    Path("in.en").write_text(lines(expected["sources"]), "utf-8")
    Path("in.de").write_text(lines(expected["references"]), "utf-8")
    found = json.loads(cli("score", "--model", "half", "--input", "in.en", "--ref", "in.de", *EXACT).out)
    assert (found["bleu"], found["chrf"]) == pytest.approx((expected["half_bleu"], expected["half_chrf"]), abs=0.01)


def test_a_moved_run_finds_its_held_out_text(release, cli):
    [final] = events("finished", "final").values()
    found = json.loads(cli("score", "--model", "finished", "--split", "valid", *EXACT).out)
    assert found["chrf"] == pytest.approx(final["chrf"], abs=2)


def test_a_finished_run_is_left_alone(release):
    before = Path("finished/model.safetensors").read_bytes()
    nmt.train("finished", threads=1)
    assert Path("finished/model.safetensors").read_bytes() == before


def test_a_stopped_run_goes_on_as_the_unbroken_one_did(release):
    """Another processor rounds differently and drifts away, so only the first updates are compared closely."""
    stopped, unbroken = events("half", "train"), events("finished", "train")
    nmt.train("half", device="cpu", threads=1)
    resumed = events("half", "train")
    assert stopped.items() <= resumed.items()
    soon = [step for step in unbroken if step > max(stopped)][1:3]
    assert [resumed[s]["loss"] for s in soon] == pytest.approx([unbroken[s]["loss"] for s in soon], rel=1e-3)
    assert resumed[max(unbroken)]["loss"] == pytest.approx(unbroken[max(unbroken)]["loss"], rel=0.05)
    assert Path("half/model.json").is_file()


def test_prepared_data_and_a_recipe_start_the_same_run(release):
    nmt.train("recipe.yaml", out="anew", overrides=["training.steps=1"], device="cpu", threads=1)
    assert events("anew", "train")[1]["loss"] == pytest.approx(events("finished", "train")[1]["loss"], rel=1e-4)


@pytest.mark.parametrize("parent", ["finished", "huggingface"])
def test_fine_tuning_starts_from_the_stored_weights_and_learns(release, parent):
    new = {"valid": "text/valid", "test": "text/test", "vocabulary": open_vocabulary(parent), "threads": 1}
    for language in ("en", "de"):  # These are the same pairs but for one more letter, which keeps them in training.
        text = Path(f"text/valid.{language}").read_text("utf-8")
        Path(f"field.{language}").write_text(text.replace("\n", " a\n"), "utf-8")
    data = nmt.prepare("field.en", "field.de", out="field", **new).folder
    settings = ["training.steps=10", "training.learning_rate=0.005"]
    run = nmt.train("recipe.yaml", data=data, out="tuned", start_from=parent, overrides=settings, threads=1)
    [final] = events("finished", "final").values()
    assert run.before.loss == pytest.approx(final["loss"], rel=1e-3)
    assert run.final.loss < 0.9 * run.before.loss


def test_a_model_and_a_checkpoint_average(release, cli):
    [checkpoint] = Path("half/checkpoints").iterdir()
    cli("average", "finished", checkpoint, "--out", "mean")
    first, second, mean = (load_file(Path(folder, "model.safetensors")) for folder in ("finished", checkpoint, "mean"))
    name = "embeddings.weight"
    np.testing.assert_allclose(mean[name], (first[name] + second[name]) / 2, atol=1e-6)


def test_ctranslate2_translates_the_export(expected):
    pieces = SentencePieceProcessor(model_file="ctranslate2/sentencepiece.model")
    translator = ctranslate2.Translator("ctranslate2", compute_type="float32", intra_threads=1)
    found = translator.translate_batch(pieces.encode(expected["sources"], out_type=str), beam_size=1)
    assert [pieces.decode(result.hypotheses[0]) for result in found] == expected["greedy"]
