"""A run's record says what the run was trained under, whatever happens to its `recipe.yaml`."""

import json
import os
import shutil
from pathlib import Path

import pytest

import nmt
from nmt.recipe.reading import load_recipe
from nmt.recipe.settings import ModelSettings
from nmt.store import runs
from nmt.training.running.train import train
from tests.training.helpers import stop_after, weights

RUN = Path("runs/tiny")
RELEASES = Path(__file__).parents[1] / "releases"


def edit(run, old, new):
    path = Path(run, "recipe.yaml")
    text = path.read_text()
    assert text.count(old) == 1
    path.write_text(text.replace(old, new))


def test_an_edit_that_resuming_cannot_apply_is_refused_and_never_shown_as_true(cli, tiny):
    stop_after(2, tiny)
    trained = load_recipe(RUN / "recipe.yaml")
    for old, new, said in [
        ("seed: 1", "seed: 7", "training.seed from 1 to 7"),
        ("d_model: 16", "d_model: 32", "model.d_model from 16 to 32"),
        ('"adam"', '"muon"', "training.optimizer from adam to muon"),
    ]:
        edit(RUN, old, new)
        shown = cli("train", RUN, status=1).err
        assert said in shown and "Undo the edit to runs/tiny/recipe.yaml" in shown
        assert runs.read_recipe(RUN) == trained
        edit(RUN, new, old)
    edit(RUN, "max_length: 256", "max_length: 9")  # Only preparing reads this.
    assert weights(train(RUN).folder) == weights(train(tiny, out="unbroken").folder)

    shutil.rmtree(RUN / "checkpoints")
    edit(RUN, "seed: 1", "seed: 7")
    assert nmt.info(RUN).settings == trained
    assert runs.read_changes(RUN) == []


def test_a_change_that_is_applied_is_recorded_with_its_first_update(tiny):
    stop_after(2, tiny)
    edit(RUN, "learning_rate: 0.01", "learning_rate: 0.02")
    stop_after(4, RUN)
    train(RUN, overrides=["training.steps=7"])
    assert runs.read_changes(RUN) == [(3, "training.learning_rate", 0.01, 0.02), (5, "training.steps", 6, 7)]
    assert "# Update 3 began with a change of training.learning_rate from 0.01" in (RUN / "recipe.yaml").read_text()
    assert runs.read_recipe(RUN) == load_recipe(RUN / "recipe.yaml")


def test_a_change_whose_updates_were_lost_leaves_no_trace(tiny):
    stop_after(2, tiny)
    stop_after(4, tiny, overrides=["training.learning_rate=0.02"])
    shutil.rmtree(runs.checkpoint_folder(RUN, 4))
    assert runs.read_recipe(RUN).training.learning_rate == 0.01
    train(tiny)
    assert runs.read_changes(RUN) == []


def test_a_change_after_the_last_update_keeps_the_final_score(tiny):
    stop_after(6, tiny)
    assert train(tiny, overrides=["decoding.beam=2"]).final.beam == train(RUN).final.beam == 2


def test_an_edit_to_the_architecture_of_a_fine_tuning_is_refused(cli, tiny):
    stop_after(2, tiny, start_from=train(tiny).folder, out="child")
    edit("child", "d_ff: 32", "d_ff: 64")
    assert "model.d_ff from 32 to 64" in cli("train", "child", status=1).err


@pytest.mark.parametrize("release", ["a7e3590", "8ed1684"])
def test_a_run_without_a_copy_is_checked_against_its_other_files(cli, release):
    for name in ("half", "finished", "data"):
        shutil.copytree(RELEASES / release / name, name, copy_function=shutil.copyfile)
    trained = runs.read_recipe(Path("half"))
    assert trained == runs.read_edited_recipe(Path("half")) == runs.read_recipe(Path("finished"))
    for run in ("half", "finished"):
        edit(run, "d_model: 12", "d_model: 24")
    edit("half", '"muon"', '"adam"')
    edit("finished", "  steps: 600", "  steps: 900")
    assert runs.read_recipe(Path("half")) == runs.read_recipe(Path("finished")) == trained
    shown = cli("train", "half", status=1).err
    assert "model.d_model from 12 to 24, training.optimizer from muon to adam" in shown


@pytest.mark.parametrize("family", ["t5", "m2m100", "marian"])
def test_a_stored_fine_tuning_has_the_switches_of_its_model_though_its_recipe_lacks_them(cli, family):
    for name in (family, f"{family}-data"):
        shutil.copytree(RELEASES / "8ed1684" / name, name, copy_function=shutil.copyfile)
    config, model = nmt.info(family).shape, runs.read_recipe(Path(family)).model
    for name in ("activation", "biases", "norm_kind", "scale_attention", "output_bias"):
        assert getattr(model, name) == getattr(config, name)
    assert "finished already" in cli("train", family).err


def test_a_model_key_that_a_stored_recipe_lacks_has_the_models_value(tiny):
    stop_after(2, tiny, overrides=["model.norm=pre"])
    assert ModelSettings().norm != "pre"
    edit(RUN, '  norm: "pre"\n', "")
    path = runs.checkpoint_folder(RUN, 2) / "optimizer.json"
    record = json.loads(path.read_text())
    del record["recipe"]["model"]["norm"]
    path.write_text(json.dumps(record))
    assert runs.read_recipe(train(RUN).folder).model.norm == "pre"


def test_another_value_for_a_run_that_exists_points_to_a_sweep(cli, tiny):
    train(tiny)
    assert "`nmt sweep RECIPE --seeds 3`" in cli("train", tiny, "--set=training.seed=2", status=1).err
    assert "`nmt sweep RECIPE --set model.heads=A,B`" in cli("train", tiny, "--set=model.heads=4", status=1).err


def test_a_run_that_has_lost_its_record_says_so(cli, tiny):
    (train(tiny).folder / "run.json").unlink()
    assert "runs/tiny has lost its run.json" in cli("train", RUN, status=1).err


def test_the_newest_run_may_belong_to_a_sweep():
    for seconds, name in enumerate(["sweep/a", "single", "sweep/b"]):
        Path("runs", name).mkdir(parents=True)
        for record in ("run.json", "model.json"):
            Path("runs", name, record).touch()
            os.utime(Path("runs", name, record), (seconds, seconds))
        assert runs.newest_run() == Path("runs", name)
