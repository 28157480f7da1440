"""Real processes: two against one over gloo, and kills at random moments."""

import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

from nmt.families.loading import load_model
from nmt.store import runs
from nmt.training.running.train import train
from tests.training.helpers import command, launch, losses, stop_after, weights

# Adam with a tiny ε would turn rounding noise in gradients that should be zero into full-sized steps.
EXACT = ["model.dropout=0", "training.precision=float32", "training.adam_epsilon=1e-3"]
EXACT += ["training.micro_batch_tokens=130"]
RUN = Path("runs/tiny")
LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}


def assert_same_training(run, reference):
    assert losses(run) == pytest.approx(losses(reference), rel=1e-5)
    ours, theirs = (load_model(Path(folder)).weights for folder in (run, reference))
    assert max(abs(ours[name] - theirs[name]).max() for name in ours) < 1e-5


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def srun(*arguments, **variables):
    """Two tasks, with the variables that SLURM gives them. Returns each one's exit status and messages."""
    shared = LOOPBACK | {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port()), "SLURM_STEP_NUM_TASKS": "2"}
    tasks = [launch(*arguments, **shared | variables, SLURM_PROCID=rank, SLURM_LOCALID=rank) for rank in "01"]
    try:
        shown = [task.communicate(timeout=100)[1] for task in tasks]
        return [(task.returncode, text) for task, text in zip(tasks, shown, strict=True)]
    finally:
        for task in tasks:
            task.kill()


def wait_for(condition, process):
    deadline = time.monotonic() + 300
    while not condition():
        assert process.poll() is None, process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.mark.slow
def test_two_processes_make_the_same_updates_as_one_and_resume_each_other(tiny):
    train(tiny, overrides=EXACT, out="alone", device="cpu")
    stop_after(1, tiny, overrides=EXACT, device="cpu")
    stop_after(4, tiny, overrides=EXACT, device="cpu", devices=2)
    stop_after(4.01, tiny, overrides=EXACT, device="cpu", devices=2)  # Both give the fifth update up.
    assert max(runs.checkpoints(RUN)) == 4
    train(tiny, overrides=EXACT, device="cpu")
    assert_same_training(RUN, "alone")


@pytest.mark.gpu
def test_gpus_make_the_same_updates_as_the_cpu_and_resume(tiny):
    train(tiny, overrides=EXACT, out="alone", device="cpu")
    stop_after(3, tiny, overrides=EXACT, device="cuda")
    train(tiny, overrides=EXACT, device="cuda", devices=min(2, torch.cuda.device_count()))
    assert losses(RUN) == pytest.approx(losses("alone"), rel=1e-3)


@pytest.mark.slow
def test_torchrun_with_fewer_pairs_than_processes(tiny):
    overrides = [*EXACT, "training.batch_tokens=20"]
    train(tiny, overrides=overrides, out="alone", device="cpu")
    port = free_port()
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=3", "--master-addr=127.0.0.1"]
    arguments = ["-m", "nmt", "train", tiny, "--device=cpu", *(f"--set={text}" for text in overrides)]
    for _ in ("training", "finished already"):
        subprocess.run(
            [*torchrun, f"--master-port={port}", *arguments], check=True, env=os.environ | LOOPBACK, timeout=300
        )
    assert_same_training(RUN, "alone")


@pytest.mark.slow
def test_the_tasks_of_srun_train_one_model(tiny):
    train(tiny, overrides=EXACT, out="alone", device="cpu")
    first, second = srun("train", tiny, "--device=cpu", *(f"--set={text}" for text in EXACT))
    assert (first[0], second[0], "2 processes" in first[1]) == (0, 0, True)
    assert_same_training(RUN, "alone")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="finds threads through /proc")
def test_no_thread_of_the_connection_outlives_a_run(tiny):
    """In a fresh process, since it depends on what torch has imported. One that did would now and then abort it."""
    program = f"""
import pathlib, nmt
def count(_=None):
    print(sum("gloo" in name.read_text() for name in pathlib.Path("/proc/self/task").glob("*/comm")))
nmt.train("{tiny}", device="cpu", devices=2, progress=count)
count()
"""
    counts = subprocess.run(
        [sys.executable, "-c", program], check=True, capture_output=True, timeout=100
    ).stdout.split()
    assert int(counts[0]) > int(counts[-1]) == 0


@pytest.mark.slow
def test_when_the_leader_cannot_begin_the_others_do_not_wait(tiny):
    first, second = srun("train", tiny, "--device=cpu", "--set=training.batch_tokens=2")
    assert (first[0], "counts tokens" in first[1]) == (1, True)
    assert (second[0], "Another process of this run has stopped" in second[1]) == (1, True)


@pytest.mark.slow
@pytest.mark.parametrize("fault", [{"GLOO_SOCKET_IFNAME": "absent0"}, {"MASTER_PORT": ""}], ids=["interface", "port"])
def test_tasks_that_cannot_meet_name_the_variables(tiny, fault):
    ((name, value),) = fault.items()
    for status, shown in srun("train", tiny, "--device=cpu", **fault):
        assert (status, f"{name} ({value})" in shown, "Traceback" in shown) == (1, True, False), shown


@pytest.mark.slow
def test_followers_that_print_much_in_an_odd_environment(tiny, tmp_path):
    """A library's logging fills a pipe that nobody reads. Here every process prints a megabyte as it starts."""
    odd = tmp_path / "a b?c#d%20"
    odd.mkdir()
    (odd / "sitecustomize.py").write_text("print('line\\n' * 200_000, flush=True)")
    path = os.pathsep.join([str(odd), *sys.path])
    variables = os.environ | {"TMPDIR": str(odd), "GLOO_SOCKET_IFNAME": "absent0", "PYTHONPATH": path}
    arguments = command("train", tiny, "--devices=2", "--device=cpu")
    done = subprocess.run(arguments, env=variables, capture_output=True, timeout=100)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count(b"line") == 400_000


@pytest.mark.slow
def test_a_follower_that_fails_to_start_is_not_waited_for(cli, tiny, monkeypatch):
    monkeypatch.setattr(sys, "executable", shutil.which("false"))
    assert "failed to start" in cli("train", tiny, "--devices=3", "--device=cpu", status=1).err


FOLLOWER_RUNS_OUT_OF_MEMORY = """
import sys

if "nmt.training.running.follower" in sys.orig_argv:
    from nmt.training.optimizer import Optimizer

    def run_out_of_memory(*_):
        raise MemoryError

    Optimizer.backward = run_out_of_memory
"""


FOLLOWER_HAS_LESS_MEMORY = """
import sys

if "nmt.training.running.follower" in sys.orig_argv:
    from nmt.training.learner import Objective

    def forward(objective, batch, forward=Objective.forward):
        if batch.padded_tokens > 100:
            raise MemoryError
        return forward(objective, batch)

    Objective.forward = forward
"""


@pytest.mark.slow
@pytest.mark.parametrize("tokens", [130, 10_000], ids=["several micro-batches", "one"])
def test_one_process_halves_its_micro_batches_while_the_other_keeps_its_own(tiny, tmp_path, monkeypatch, capfd, tokens):
    train(tiny, overrides=EXACT, out="alone", device="cpu")
    (tmp_path / "sitecustomize.py").write_text(FOLLOWER_HAS_LESS_MEMORY)
    monkeypatch.syspath_prepend(tmp_path)
    others = [text for text in EXACT if "micro_batch_tokens" not in text]
    train(tiny, overrides=[*others, f"training.micro_batch_tokens={tokens}"], device="cpu", devices=2)
    assert "ran out of memory, so a micro-batch now has" in capfd.readouterr().err
    assert_same_training(RUN, "alone")


@pytest.mark.slow
def test_an_error_of_a_follower_is_reported_once_by_the_leader_with_flags(tiny, tmp_path):
    """Only the leader knows that it runs on the command line, so a follower that spoke would use Python's words."""
    hooks = tmp_path / "hooks"
    hooks.mkdir()
    (hooks / "sitecustomize.py").write_text(FOLLOWER_RUNS_OUT_OF_MEMORY)
    variables = os.environ | {"PYTHONPATH": os.pathsep.join([str(hooks), *sys.path])}
    arguments = command("train", tiny, "--devices=2", "--device=cpu")

    done = subprocess.run(arguments, env=variables, capture_output=True, text=True, timeout=100)

    shown = " ".join(done.stderr.split())  # Both processes write to this pipe.
    assert done.returncode == 1
    assert "Process 1: Memory ran out while the processes were exchanging gradients." in shown
    assert shown.count("Try again with --set training.micro_batch_tokens=") == 1
    for unwanted in ("overrides", "Another process", "Traceback"):
        assert unwanted not in shown


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="finds the follower through /proc")
@pytest.mark.parametrize("victim", ["leader", "follower"])
def test_when_one_process_dies_all_stop(tiny, victim):
    leader = launch("train", tiny, "--devices=2", "--device=cpu", "--set=training.steps=100000")
    try:
        wait_for(lambda: runs.read_log(RUN), leader)
        follower = int(Path(f"/proc/{leader.pid}/task/{leader.pid}/children").read_text())
        os.kill(leader.pid if victim == "leader" else follower, signal.SIGKILL)
        shown = leader.communicate(timeout=120)[1]  # the pipe closes only once both have ended
    finally:
        leader.kill()
    assert leader.returncode != 0
    assert "Another process of this run has stopped" in shown
    assert "Traceback" not in shown


@pytest.mark.slow
def test_kills_at_random_moments_end_in_the_same_bytes(tiny):
    """A checkpoint is saved after every update, so about half of the kills land inside a save."""
    kills, chance, in_saves = int(os.environ.get("NMT_KILLS", 5)), random.Random(0), 0
    changes = [f"steps={30 + 12 * kills}", "save_every=1", "average_last=3", "optimizer=muon", "validate_every=25"]
    arguments = ["train", tiny, "--device=cpu", *(f"--set=training.{change}" for change in changes)]
    for _ in range(kills):
        reached, process = max(runs.checkpoints(RUN), default=0), launch(*arguments)
        wait_for(lambda: max(runs.checkpoints(RUN), default=0) > reached, process)  # noqa: B023
        time.sleep(chance.uniform(0, 0.06))
        process.kill()
        assert "Going back" not in process.communicate()[1]  # no checkpoint was ever left half written
        assert process.returncode == -signal.SIGKILL
        in_saves += any((RUN / "checkpoints").glob(".*"))
    print(f"{kills} kills, {in_saves} of them inside a save")
    for out in (RUN, "unbroken"):
        subprocess.run(command(*arguments, "--out", out), check=True, capture_output=True)
    assert weights(RUN) == weights("unbroken")
