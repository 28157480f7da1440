"""`--minutes`. The clock is simulated: real timings belong in benchmarks."""

import shutil
import time
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt.errors import NmtError
from nmt.recipe.reading import load_recipe, with_values
from nmt.store import runs
from nmt.store.config import ModelConfig
from nmt.training.learner import Learner
from nmt.training.running import planning
from nmt.training.running.train import train
from nmt.training.speed import SpeedMeter
from tests.training.helpers import stop_after, weights


@pytest.fixture
def clock(monkeypatch):
    """An update takes 1 s, but only 0.6 s in the trial, so the first estimate of the length is wrong."""
    state, update = SimpleNamespace(now=0.0, later=1.0), Learner.update

    def timed(self, step, pairs, rate, on_batch_end=None):
        state.now += 0.6 if not on_batch_end else 1.0 if state.now < 30 else state.later
        return update(self, step, pairs, rate, on_batch_end)

    monkeypatch.setattr(time, "monotonic", lambda: state.now)
    monkeypatch.setattr(Learner, "update", timed)
    return state


def test_with_a_recipe_only_the_length_is_fitted_and_the_run_ends_on_time(tiny, clock):
    overrides = ["training.schedule=linear", "training.warmup_steps=null"]
    run = train(tiny, minutes=0.7, overrides=overrides).folder
    assert clock.now == pytest.approx(42, abs=1.5)
    saved = load_recipe(run / "recipe.yaml")
    keys = "training.steps", "training.warmup_steps", "training.refits", "data.vocab_size"
    fitted = {key: saved.flat()[key] for key in keys}
    assert saved == with_values(load_recipe(tiny, overrides), fitted)


@pytest.mark.parametrize("later", [0.7, 1.5])
def test_a_run_whose_speed_changes_ends_on_time_and_is_repeated_by_its_recipe(tiny, clock, later):
    clock.later = later
    run = train(tiny, minutes=2, overrides=["training.schedule=linear", "training.warmup_steps=null"]).folder
    assert clock.now == pytest.approx(120, rel=0.03)
    rates = [event["learning_rate"] for event in runs.read_log(run) if event["event"] == "train"]
    falling = rates[rates.index(max(rates)) :]
    assert falling == sorted(falling, reverse=True) and falling[-1] < 0.03 * falling[0]
    assert weights(train(run / "recipe.yaml", out="again").folder) == weights(run)


@pytest.mark.parametrize("by_its_folder", [True, False])
def test_a_run_that_was_fitted_again_after_its_last_checkpoint_keeps_the_new_length(tiny, clock, by_its_folder):
    clock.later = 1.5
    overrides = ["training.schedule=linear", "training.warmup_steps=null", "training.save_every=25"]
    arguments = {"minutes": 1.5, "overrides": overrides, "out": Path("run")}
    stop_after(45, tiny, **arguments)
    fitted = runs.read_recipe(Path("run"))
    shutil.rmtree(runs.checkpoint_folder(Path("run"), 45))  # A kill would have left only the one before.
    assert runs.read_recipe(Path("run")).training.refits != fitted.training.refits
    result = train("run") if by_its_folder else train(tiny, **arguments)
    assert runs.read_recipe(result.folder) == fitted


@pytest.mark.parametrize("text", ["soon", "9=5", "9=20, 5=30", "1.5=9"])
def test_refits_that_no_run_wrote_are_refused(text):
    with pytest.raises(NmtError, match="refits is not as a run wrote it"):
        load_recipe("demo", [f"training.refits={text}"])


def test_without_a_recipe_the_run_resumes_and_its_saved_recipe_repeats_it(cli, small_data, clock):
    arguments = {"data": small_data, "minutes": 0.2, "overrides": ["training.validation_pairs=1", "model.d_model=16"]}
    stop_after(4, None, **arguments)
    run = train(**arguments).folder
    assert run == Path("runs/small-0.2min")
    assert weights(train(run / "recipe.yaml", out="again").folder) == weights(run)
    assert "another length" in cli("train", "--data", small_data, "--minutes", 1, "--out", run, status=1).err


def choose(corpus_tokens, seconds):
    """On a machine that trains a million weights at 20,000 tokens a second."""
    data = SimpleNamespace(vocabulary=range(8000), pairs=0, target=SimpleNamespace(ids=range(corpus_tokens)))
    return planning.choose_recipe(
        data,
        seconds,
        lambda recipe: recipe.training.batch_tokens * ModelConfig.from_settings(recipe.model, 8000).parameters / 2e10,
    )


@given(st.integers(1000, 10**9), st.floats(1, 1e6))
def test_more_time_never_gives_a_smaller_model(corpus_tokens, seconds):
    shorter, longer = choose(corpus_tokens, seconds), choose(corpus_tokens, 3 * seconds)
    assert shorter.conflict() is None
    assert longer.model.d_model >= shorter.model.d_model


def test_a_small_corpus_gets_a_small_regularised_model_and_a_large_one_the_base_shape():
    small, large = choose(50_000, 1e6), choose(10**9, 1e6)
    assert (small.model.d_model, small.model.dropout) == (128, 0.3)
    assert (large.model.d_model, large.model.layers, large.model.dropout) == (512, 6, 0.0)


def test_the_settled_length_decides_when_subword_dropout_stops(tiny, clock):
    overrides = ["training.schedule=linear", "training.warmup_steps=null", "training.subword_dropout=0.5"]
    run = train(tiny, minutes=0.3, overrides=overrides).folder
    assert weights(train(run / "recipe.yaml", out="again").folder) == weights(run)


def test_a_validation_is_no_part_of_the_time_for_an_update(monkeypatch):
    clock = Mock(return_value=0)
    monkeypatch.setattr(time, "monotonic", clock)
    speed = SpeedMeter(first_step=0)
    with speed.paused():
        clock.return_value = 60
    clock.return_value = 62
    assert (speed.lap(1), speed.seconds_per_update()) == (2, 2)
