"""Fine-tuning reports how the model then does on its parent's data."""

import shutil
from pathlib import Path

import pytest

import nmt
from nmt.corpus.prepared import PreparedData
from nmt.store import runs
from nmt.training.running import forgetting
from tests.training.helpers import stop_after

RELEASE = Path(__file__).parents[1] / "releases" / "8ed1684"
BRIEF = ["training.steps=4", "training.learning_rate=0.3", "decoding.beam=1"]
TUNING = {"data": "reversed", "start_from": "finished", "out": "tuned", "overrides": BRIEF}
COMMAND = ["train", "recipe.yaml", "--data=reversed", "--from=finished", *(f"--set={text}" for text in BRIEF)]


@pytest.fixture(autouse=True)
def _parent_and_other_data():
    for name in ("finished", "data", "text"):
        shutil.copytree(RELEASE / name, name, copy_function=shutil.copyfile)
    shutil.copyfile(RELEASE / "recipe.yaml", "recipe.yaml")
    pairs = zip(*(Path(f"text/train.{code}").read_text("utf-8").splitlines() for code in ("de", "en")), strict=True)
    nmt.prepare(list(pairs)[:15], source="de", target="en", vocabulary="finished", out="reversed", threads=1)


def greedy_scores(model):
    sources, references = (
        Path(f"data/valid.{side}.txt").read_text("utf-8").splitlines() for side in ("source", "target")
    )
    translator = nmt.Translator.load(model, precision="float32", threads=1)
    found = nmt.score(translator.translate(sources, beam=1, bare=True, quiet=True), references)
    return pytest.approx((len(sources), found.bleu, found.chrf))


def test_the_parents_validation_set_is_scored_before_and_after_also_when_resumed(cli):
    at_first = greedy_scores("finished")
    stop_after(2, "recipe.yaml", **TUNING)
    shutil.move("finished", "elsewhere")
    result = nmt.train("tuned")
    before, after = result.before.parent, result.final.parent
    assert (before.pairs, before.bleu, before.chrf) == at_first
    assert (after.pairs, after.bleu, after.chrf) == greedy_scores("tuned")
    assert runs.read_log(Path("tuned"))[-1]["parent"]["chrf"] == after.chrf < before.chrf - 5

    shown = cli("train", "tuned").err
    assert f"chrF from {before.chrf:.2f} to {after.chrf:.2f}" in shown
    assert "`nmt prepare data reversed --vocabulary finished --out reversed-mixed`" in shown
    old_pairs, new_pairs = (PreparedData.open(name).pairs for name in ("data", "reversed"))
    assert f"--set training.weights=reversed={round(old_pairs / new_pairs)} to give both" in shown


def test_new_data_that_is_named_after_its_direction_is_lifted_by_weighing_the_parents_down(cli):
    shutil.move("reversed", "de-en")
    assert "--set training.weights=data=0." in cli(*(word.replace("reversed", "de-en") for word in COMMAND)).err


def test_a_large_validation_set_is_sampled(monkeypatch):
    monkeypatch.setattr(forgetting, "_MAX_PAIRS", 3)
    assert nmt.train("recipe.yaml", **TUNING).final.parent.pairs == 3


def test_data_that_was_prepared_anew_is_not_taken_for_the_parents(cli):
    shutil.rmtree("data")
    shutil.copytree("reversed", "data")
    assert "forgotten of finished was not checked" in cli(*COMMAND).err
