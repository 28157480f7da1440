"""What `nmt info` estimates for a recipe, and the checks that it shares with `nmt train`."""

import json
import re
import shutil
import time
from pathlib import Path

import pytest

import nmt
from nmt.store import runs
from nmt.training import run as run_module
from nmt.training.learner import Learner

RUN = Path("runs/tiny")


def sets(overrides):
    return [f"--set={text}" for text in overrides]


def with_free_disk(monkeypatch, free_bytes):
    usage = shutil.disk_usage(".")
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage._replace(free=int(free_bytes)))


def test_the_updates_and_passes_are_those_of_the_run_and_nothing_is_written(tiny):
    estimate = nmt.info(tiny, overrides=["training.passes=2"]).estimate
    assert not Path("runs").exists()
    assert (estimate.updates, estimate.passes) == (nmt.train(tiny, overrides=["training.passes=2"]).final.step, 2)
    assert nmt.info(RUN).estimate is None


@pytest.mark.parametrize(
    "overrides",
    [
        [],
        ["training.save_every=1", "training.average_last=4", "training.steps=9"],
        ["training.save_every=1", "training.keep_checkpoints=5", "training.optimizer=muon", "training.steps=9"],
    ],
)
def test_the_disk_is_that_of_the_runs_peak(tiny, monkeypatch, overrides):
    overrides, sizes, save = [*overrides, "model.d_model=64"], [], run_module.Run.prune_checkpoints

    def measure():
        sizes.append(sum(path.stat().st_size for path in RUN.rglob("*.safetensors")))

    monkeypatch.setattr(run_module.Run, "prune_checkpoints", lambda *arguments: (measure(), save(*arguments)))
    estimate = nmt.info(tiny, overrides=overrides).estimate
    nmt.train(tiny, overrides=overrides)
    measure()
    assert estimate.disk_bytes == pytest.approx(max(sizes), rel=0.1)


@pytest.mark.parametrize("batch_tokens", [600, 25_000], ids=["whole updates", "a sample"])
def test_the_time_is_that_of_the_updates_on_a_clock_that_only_they_move(tiny, monkeypatch, batch_tokens):
    now, update = [0.0], Learner.update

    def clocked(learner, step, pairs, *rest):
        now[0] += 0.5 + pairs.target_tokens / 400
        return update(learner, step, pairs, *rest)

    monkeypatch.setattr(Learner, "update", clocked)
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    monkeypatch.setattr("nmt.training.running.timing._MAX_WHOLE_TRIAL_TOKENS", 1000)
    overrides = [f"training.batch_tokens={batch_tokens}"]
    estimate = nmt.info(tiny, overrides=overrides).estimate
    now[0] = 0
    nmt.train(tiny, overrides=overrides)
    assert estimate.seconds == pytest.approx(now[0], rel=0.1)


def test_before_the_data_exists_it_says_what_it_cannot_know(cli):
    shown = cli("info", "base").out
    assert re.search(r"updates +100,000\n +passes +unknown\n +memory +[\d.]+ GB\. It rests on", shown)
    assert re.search(r"time +[\d.]+ \w+\. It rests on an assumed \d+% of", shown)
    estimate = json.loads(cli("info", "multi30k", "--json").out)["estimate"]
    assert (estimate["passes"], estimate["updates"], estimate["seconds"]) == (3, None, None)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["model.max_positions=8"], "Raise model.max_positions"),
        (["training.batch_tokens=2"], "far less than one sentence"),
        (["training.weights=absent=2"], "which the data lacks"),
        (["data.lowercase=true"], "keeps its capitals"),
        (["training.precision=float16"], "would only emulate"),
        (["model.d_model=90000", "model.layers=99"], "Lower model.d_model"),
    ],
)
def test_info_refuses_what_train_refuses_and_still_describes_it(cli, tiny, overrides, message):
    arguments = [tiny, "--device=cpu", *sets(overrides)]
    described = cli("info", *arguments, "--json", status=1)
    assert message in json.loads(described.out)["estimate"]["refusal"]
    assert described.err == cli("train", *arguments, status=1).err


def test_a_disk_that_is_too_small_is_refused_before_the_first_update(cli, tiny, monkeypatch):
    needed_bytes = nmt.info(tiny).estimate.disk_bytes
    with_free_disk(monkeypatch, 0.9 * needed_bytes)
    for command in ("info", "train"):
        assert "The checkpoints of runs/tiny need up to" in cli(command, tiny, status=1).err
    assert "The checkpoints of far/away need" in cli("info", tiny, "--out=far/away", status=1).err
    assert not runs.read_log(RUN)
    with_free_disk(monkeypatch, needed_bytes)
    cli("train", tiny)


def test_a_resumed_run_needs_room_only_for_what_it_has_not_saved(cli, tiny, monkeypatch):
    overrides = ["training.save_every=1", "training.steps=9"]
    needed_bytes = nmt.info(tiny, overrides=overrides).estimate.disk_bytes
    nmt.train(tiny, overrides=["training.save_every=1"])
    with_free_disk(monkeypatch, needed_bytes / 2)
    cli("train", tiny, *sets(overrides), "--out=another", status=1)
    cli("train", tiny, *sets(overrides))


def test_a_finished_run_that_has_no_room_to_go_on_is_left_as_it_was(cli, tiny, monkeypatch):
    nmt.train(tiny)
    before = {path: path.read_bytes() for path in RUN.rglob("*") if path.is_file()}
    with_free_disk(monkeypatch, 1000)
    assert "finished already" in cli("train", tiny).err
    assert "move the run to another disk" in cli("train", tiny, "--set=training.steps=900", status=1).err
    assert {path: path.read_bytes() for path in RUN.rglob("*") if path.is_file()} == before
