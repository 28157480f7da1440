import os
import re
import signal
import time
from pathlib import Path

import psutil
import pytest
import torch

import nmt
from nmt.experiments import scheduling
from nmt.recipe.sweeps import expand_sweep
from nmt.store import runs
from nmt.store.claims import claim_tree
from tests.training.helpers import launch, stop_after, weights


def test_a_sweep_gives_what_train_gives_and_keeps_or_resumes_what_is_there(cli, tiny):
    def arguments(heads, seed):
        return {"overrides": [f"model.heads={heads}", f"training.seed={seed}"], "threads": 1}

    folder = Path("runs/tiny-sweep")
    for heads, seed in (4, 1), (4, 2):
        nmt.train(tiny, out=folder / f"heads-{heads}-seed-{seed}", **arguments(heads, seed))
    stop_after(3, tiny, out=folder / "heads-1-seed-1", **arguments(1, 1))
    log = (folder / "heads-4-seed-1/log.jsonl").stat().st_mtime_ns

    shown = cli("sweep", tiny, "--set", "model.heads=4,1", "--seeds", "2", "--threads", "2")
    assert "Training 2 of 4 runs" in shown.err
    assert "Run heads-4 heads-1 Changes heads=1 Seeds 2 2" in " ".join(shown.out.split())
    assert (folder / "heads-4-seed-1/log.jsonl").stat().st_mtime_ns == log
    for seed in 1, 2:
        alone = nmt.train(tiny, out=f"alone-{seed}", **arguments(1, seed))
        assert weights(folder / f"heads-1-seed-{seed}") == weights(alone.folder)
    assert [row.name for row in nmt.compare(folder).rows] == ["heads-4", "heads-1"]

    Path(tiny).write_text(Path(tiny).read_text().replace("learning_rate: 0.01", "learning_rate: 0.02"))
    refusal = cli("sweep", tiny, "--set", "model.heads=4,1", status=1).err
    assert "heads-4-seed-1: It has begun, and cannot take a change of training.learning_rate" in refusal


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--set model.heads=2,3", "model.heads is 3, which does not divide"),
        ("--set training.muon_momentum=0.8,0.9", "no effect"),
        ("--set data.vocab_size=300,400", "no effect"),
        ("--set training.seed=1,2 --seeds 2", "both give the seeds"),
        ("--set model.max_positions=96,8", "max_positions-8-seed-1: "),
    ],
)
def test_a_sweep_with_one_bad_run_is_refused_before_any_is_trained(cli, tiny, arguments, message):
    assert message in cli("sweep", tiny, *arguments.split(), status=1).err
    assert not Path("runs").exists()


def test_data_that_is_missing_is_named_as_train_names_it(cli):
    assert "`nmt prepare demo`" in cli("sweep", "demo", status=1).err


@pytest.mark.slow
def test_a_note_on_the_recipe_is_shown_once_and_each_fine_tuned_run_says_what_it_forgot(cli, tiny):
    nmt.train(tiny, out="parent")
    Path("more.yaml").write_text(f"extends: {tiny}\ntraining: {{muon_momentum: 0.5, warmup_steps: 9}}\n")
    shown = cli("sweep", "more", "--from", "parent", "--seeds", "2", "--threads", "1").err
    assert shown.count("muon_momentum has no effect") == shown.count("ends before its warm-up") == 1
    assert "the data of parent, BLEU went from" in shown


def test_its_folder_is_claimed(cli, tiny):
    nmt.train(tiny, out="run")
    assert "run holds a single run" in cli("sweep", tiny, "--out", "run", status=1).err
    assert "tiny.yaml is a file" in cli("sweep", tiny, "--out", tiny, status=1).err
    with claim_tree(Path("busy")):
        assert "Another nmt is writing busy" in cli("sweep", tiny, "--out", "busy", status=1).err


def test_train_points_to_sweep_for_a_list_of_values(cli, tiny):
    assert "`nmt sweep` trains each" in cli("train", tiny, "--set", "training.seed=1,2,3", status=1).err


@pytest.mark.parametrize(
    ("count", "cores", "runs_in_memory", "threads"),
    [(60, 8, 99, [1] * 8), (3, 8, 99, [2] * 3), (60, 8, 2.5, [4] * 2), (60, 8, 0.5, [8])],
)
def test_the_cores_are_shared_as_far_as_the_memory_allows(count, cores, runs_in_memory, threads):
    memory = min(psutil.virtual_memory().available, scheduling.hardware.host_memory())
    slots = scheduling.plan_slots(count, "cpu", cores, int(memory / runs_in_memory))
    assert slots == [("cpu", number) for number in threads]


def test_each_free_gpu_gets_one_run(monkeypatch):
    """The GPUs are made up, so this covers only the choice among them."""
    free = {"cuda:0": 10, "cuda:1": 99, "cuda:2": 95}
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: len(free))
    monkeypatch.setattr(torch.cuda, "get_arch_list", list)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda gpu: (free[gpu], 100))
    assert scheduling.plan_slots(20, "auto", 8, 1) == [("cuda:1", 4), ("cuda:2", 4)]
    assert scheduling.plan_slots(20, "cuda:0", 8, 1) == [("cuda:0", 8)]


@pytest.mark.slow
def test_the_manuals_recipe_and_program_run(tiny, capsys):
    page = (Path(__file__).parents[2] / "docs/experiments.md").read_text("utf-8")
    recipe, program = (re.search(rf"^```{kind}\n(.*?)^```", page, re.M | re.S)[1] for kind in ("yaml", "python"))
    Path("rows.yaml").write_text(recipe)
    assert len(expand_sweep(Path("rows.yaml"), [], None)) == 12
    exec(program.replace('"demo"', repr(tiny)), {})
    assert "| heads-1 | heads=1 | 2 |" in capsys.readouterr().out


@pytest.mark.slow
def test_a_run_that_fails_leaves_the_others_their_table(cli, tiny):
    shown = cli("sweep", tiny, "--set", "training.learning_rate=1e14,0.01", "--seeds", "1", status=1)
    assert "failed. The loss is no longer finite" in shown.err
    assert "These runs failed: learning_rate-100000000000000-seed-1." in shown.err
    assert "Run learning_rate-0.01 Seeds 1" in " ".join(shown.out.split())


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_worker_outlives_a_stopped_sweep_and_each_saves_its_run(tiny, number):
    sweep = launch("sweep", tiny, "--set", "training.steps=1000000", "--seeds", "2", "--threads", "2", "--out", "s")
    folders = [Path(f"s/steps-1000000-seed-{seed}") for seed in (1, 2)]
    while not all(runs.read_log(folder) for folder in folders):
        assert sweep.poll() is None, sweep.stderr.read()
        time.sleep(0.1)
    os.kill(sweep.pid, number)
    _, messages = sweep.communicate(timeout=120)  # The workers share this pipe, so it ends only once they have.
    assert "Traceback" not in messages
    assert ("The same command resumes the sweep" in messages) == (number == signal.SIGINT)
    for folder in folders:
        assert max(runs.checkpoints(folder)) >= runs.read_log(folder)[-1]["step"]
