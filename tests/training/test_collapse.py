"""A run that has collapsed stops, and a noisy or slow one does not."""

import re
import shlex
from pathlib import Path

import pytest

from nmt.families.loading import open_model
from nmt.store import runs
from nmt.training.collapse import has_blown_up, has_fallen, is_stuck
from nmt.training.events import Validation
from nmt.training.optimizer import learning_rate

RUN = Path("runs/tiny")
LEARNING = ["model.d_model=32", "model.dropout=0", "training.batch_tokens=300", "training.validation_pairs=6"]


def validations_until_stop(curve, every, initial_loss=8.3, warmup=126, final=False):
    """`curve` has each validation's `loss/BLEU`, and an M if the model gave one output for every input."""
    history = []
    for number, point in enumerate(points := curve.split(), 1):
        loss, bleu = map(float, point.rstrip("M").split("/"))
        flags = {"is_monotonous": point.endswith("M"), "is_final": final and number == len(points)}
        history.append(Validation(number * every, loss, 0, bleu, 0, 1, "", [], **flags))
        losses = {validation.step: validation.loss for validation in history}
        if (
            has_fallen(history)
            or has_blown_up(history, losses, initial_loss)
            or is_stuck(history, initial_loss, warmup)
        ):
            return number
    return None


# The first four curves, and the first two of the next test, are those of the recipe multi30k at other learning rates.
@pytest.mark.parametrize(
    ("curve", "every", "count"),
    [
        pytest.param("6.39/0M 6.35/0M 6.33/0M 6.31/0M", 106, 3, id="Adam at 0.02"),
        pytest.param("7.06/0M 7.16/0M 6.49/0M 6.43/0M", 106, 3, id="Muon at 0.3"),
        pytest.param("6.49/0M 6.38/0M 6.34/0M 6.29/0M", 317, 3, id="the same, validated seldom"),
        pytest.param("85.1/0M 85.2/0M 83.3/0M 85.2/0M", 106, 2, id="Muon at 2"),
        pytest.param("3.0/18 2.4/26 6.4/0.1 6.4/0.2 6.3/0", 100, 4, id="a fall"),
        pytest.param("3.0/18 2.4/26 4.1/3.5M 4.0/3.6M", 100, 4, id="a fall to one fluent sentence"),
    ],
)
def test_a_collapse_is_recognised(curve, every, count):
    assert validations_until_stop(curve, every) == count


@pytest.mark.parametrize(
    ("curve", "every", "warmup"),
    [
        pytest.param("7.64/0M 6.70/0.4M 6.26/0.4 6.03/0.6 5.83/0.4 5.68/0.3", 106, 126, id="Adam at 0.0001"),
        pytest.param(
            "8.22/0M 8.02/0M 7.89/0M 7.78/0M 7.69/0M 7.61/0.1M 7.55/0.2M 7.50/0.2M 7.46/0.2M 7.43/0.2M",
            106,
            126,
            id="Adam at 0.00001",
        ),
        pytest.param("8.3/0M 8.3/0M 8.3/0M 8.3/0M", 106, 126, id="a rate of nearly nothing"),
        pytest.param("6.4/0M 6.4/0M 6.5/0M 6.4/0M 5.0/3", 500, 4000, id="a plateau within the warm-up"),
        pytest.param("6.4/0M 6.5/0M 6.4/0M 6.4/0M 6.4/0M 5.0/3", 10, 5, id="a short plateau"),
        pytest.param("3.0/18 6.0/0.1M 2.9/19 5.5/0.4 2.5/24", 100, 126, id="spikes"),
        pytest.param("15/0M 14/0M 7/0M 5.0/3", 5, 5, id="a jump in the first updates"),
        pytest.param("5.0/3 6.2/0.1 6.1/0.2 4.0/9", 100, 126, id="noise at a low BLEU"),
        pytest.param("3.0/18 3.1/1 3.0/0 2.9/20", 100, 126, id="noisy BLEU of a few lines"),
    ],
)
def test_a_noisy_or_slow_start_is_no_collapse(curve, every, warmup):
    assert validations_until_stop(curve, every, warmup=warmup, final=True) is None


def test_a_model_that_has_learnt_its_few_pairs_by_heart_has_not_blown_up():
    history = [Validation(step, 14.0, 0, 0.2, 0, 1, "", []) for step in (100, 200)]
    assert not has_blown_up(history, {100: 1.3, 200: 1.2}, initial_loss=6.5)


def test_the_final_model_gets_no_second_chance():
    assert [validations_until_stop("3.0/18 6.4/0", 100, final=final) for final in (False, True)] == [None, 2]


@pytest.mark.parametrize("steps", [180, 400], ids=["at the end", "on the way"])
def test_a_collapsed_run_stops_at_its_best_checkpoint_and_goes_on_as_advised(cli, tiny, monkeypatch, steps):
    def ruinous(step, *arguments):
        return 1.0 if step > 150 else learning_rate(step, *arguments)

    overrides = [*LEARNING, f"training.steps={steps}", "training.warmup_steps=40", "training.validate_every=50"]
    with monkeypatch.context() as patch:
        patch.setattr("nmt.training.trainer.learning_rate", ruinous)
        shown = " ".join(cli("train", tiny, *(f"--set={text}" for text in overrides), status=1).err.split())
    best = max((entry for entry in runs.read_log(RUN) if "bleu" in entry), key=lambda entry: entry["bleu"])
    assert f"has collapsed, so training stops after update {min(steps, 250)}" in shown
    assert open_model(RUN).folder == runs.checkpoint_folder(RUN, best["step"])

    _, *advised = shlex.split(re.search("`(nmt train .*?)`", shown)[1])
    assert f"after update {best['step']}" in cli(*advised).err
    assert runs.read_log(RUN)[-1]["bleu"] > best["bleu"] / 2


def test_a_finished_run_that_is_extended_at_a_ruinous_rate_goes_back_to_its_end_and_its_rate(cli, tiny):
    overrides = [*LEARNING, "training.steps=150", "training.warmup_steps=40", "training.validate_every=100"]
    cli("train", tiny, *(f"--set={text}" for text in overrides))
    shown = cli("train", RUN, "--set=training.steps=400", "--set=training.learning_rate=3", status=1).err
    assert "best checkpoint, of update 150" in shown and "training.learning_rate=0.01`" in shown
    assert "after update 150" in cli("train", RUN, "--set=training.steps=160", "--set=training.learning_rate=0.01").err


@pytest.mark.slow
@pytest.mark.parametrize(("optimizer", "rate"), [("adam", 0.1), ("muon", 0.3)])
def test_multi30k_at_a_ruinous_rate_stops_within_five_validations(cli, corpora, optimizer, rate):
    cli("prepare", "multi30k", "--mirror", corpora)
    overrides = [f"optimizer={optimizer}", f"learning_rate={rate}", "validate_every=100", "validation_pairs=30"]
    overrides += ["batch_tokens=256", "steps=1266"]
    shown = cli("train", "multi30k", *(f"--set=training.{text}" for text in overrides), status=1).err
    assert shown.count("Validation after") <= 5
    assert f"Start again with --set training.learning_rate={rate / 10:g} and a new --out" in " ".join(shown.split())
