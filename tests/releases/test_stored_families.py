"""The models and data of version 2, which 8ed1684 wrote: each pretrained family, two directions, and checksums."""

import json
import shutil
from pathlib import Path

import pytest

import nmt

RELEASE = Path(__file__).with_name("8ed1684")
EXPECTED = json.loads((RELEASE / "expected.json").read_text("utf-8"))
FAMILIES = ["t5", "madlad", "m2m100", "nllb", "opus-mt", "marian"]


@pytest.fixture(autouse=True)
def _stored():
    shutil.copytree(RELEASE, ".", dirs_exist_ok=True)


def assert_scores_as(model, pinned):
    translator = nmt.Translator.load(model, precision="float32", threads=1)
    scored = translator.score(EXPECTED["sources"], EXPECTED["references"], source="en", target="de")
    assert [list(translation.target_ids) for translation in scored] == pinned["target_ids"]
    for translation, log_probs in zip(scored, pinned["log_probs"], strict=True):
        assert translation.log_probs == pytest.approx(log_probs, abs=1e-3)


def logged(run, kind):
    events = map(json.loads, Path(run, "log.jsonl").read_text("utf-8").splitlines())
    return [event for event in events if event["event"] == kind]


@pytest.mark.parametrize("model", EXPECTED["models"])
def test_a_model_opens_whole_and_gives_the_same_probabilities(model, cli):
    pinned, info = EXPECTED["models"][model], json.loads(cli("info", model, "--json").out)
    assert info["parameters"] == pinned["parameters"]
    assert pinned["shape"].items() <= info["shape"].items()
    assert pinned["model"].items() <= info["model"].items()
    assert_scores_as(model, pinned)


@pytest.mark.parametrize("model", [*FAMILIES, "both"])
def test_a_model_that_is_saved_again_loses_nothing(model):
    nmt.average(model, model, out="again")
    assert_scores_as("again", EXPECTED["models"][model])
    assert nmt.info("again").model.licence == EXPECTED["models"][model]["model"]["licence"]


@pytest.mark.parametrize("model", FAMILIES)
def test_a_model_goes_through_an_export_to_hugging_face(model):
    nmt.export(model, to="huggingface", out="exported")
    assert_scores_as("exported", EXPECTED["models"][model])


@pytest.mark.parametrize("model", [*FAMILIES, "both"])
def test_a_model_is_fine_tuned_on_its_stored_data(model):
    settings = ["training.steps=1", "training.validation_pairs=2", "decoding.beam=1"]
    run = nmt.train("recipe.yaml", data=f"{model}-data", out="tuned", start_from=model, overrides=settings, threads=1)
    [final] = logged(model, "final")
    assert run.before.loss == pytest.approx(final["loss"], rel=1e-3)
    assert run.before.parts.keys() == final.get("parts", {}).keys()


def test_data_of_two_directions_starts_the_same_run():
    nmt.train("both", out="anew", overrides=["training.steps=1"], device="cpu", threads=1)
    assert logged("anew", "train")[0]["loss"] == pytest.approx(logged("both", "train")[0]["loss"], rel=1e-4)


def test_a_checkpoint_of_muon_makes_the_final_model_again():
    weights = Path("both/model.safetensors").read_bytes()
    Path("both/model.json").unlink()
    nmt.train("both", device="cpu", threads=1)
    assert Path("both/model.safetensors").read_bytes() == weights
    assert_scores_as("both", EXPECTED["models"]["both"])


@pytest.mark.parametrize(
    ("command", "file"),
    [
        ("average finished half --out average", "average/model.safetensors"),
        ("export finished --to ctranslate2 --out ctranslate2", "ctranslate2/model.bin"),
        ("export finished --to huggingface --out huggingface", "huggingface/README.md"),
        ("prepare text/train.en text/train.de --vocabulary finished --out data", "data/valid.source.txt"),
    ],
)
def test_the_checksums_tell_an_edited_folder_from_one_that_may_be_replaced(command, file, cli):
    original = Path(file).read_bytes()
    Path(file).write_bytes(original + b"my edit")
    assert "has changed since nmt wrote it" in cli(*command.split(), status=1).err
    Path(file).write_bytes(original)
    cli(*command.split())
