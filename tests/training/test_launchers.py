"""What the environment says about this process's place. No process is started, and no connection is made."""

import os

import pytest
import torch

from nmt.engines.pytorch.devices import choose_device
from nmt.errors import NmtError
from nmt.training.distributed import SINGLE_PROCESS, ProcessGroup, device_for_process, group_from_launcher

MEETING = "MASTER_ADDR=127.0.0.1 "
BATCH_SCRIPT = "SLURM_NTASKS=4 SLURM_PROCID=0 SLURM_LOCALID=0 "
SRUN = "SLURM_NTASKS=4 SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=3 SLURM_LOCALID=1 "
TORCHRUN = "RANK=5 WORLD_SIZE=16 LOCAL_RANK=5 LOCAL_WORLD_SIZE=8 "
MPIRUN = "OMPI_COMM_WORLD_RANK=2 OMPI_COMM_WORLD_SIZE=6 OMPI_COMM_WORLD_LOCAL_RANK=2 OMPI_COMM_WORLD_LOCAL_SIZE=3 "


@pytest.fixture
def team_in(monkeypatch):
    def read(variables, devices=1, has_own_folder=False):
        with monkeypatch.context() as patch:
            patch.setattr(os, "environ", dict(pair.split("=") for pair in variables.split()))
            return group_from_launcher(devices, has_own_folder)

    return read


@pytest.mark.parametrize(
    ("variables", "devices", "team"),
    [
        ("", 1, SINGLE_PROCESS),
        (MEETING + BATCH_SCRIPT, 4, SINGLE_PROCESS),
        ("SLURM_STEP_NUM_TASKS=1 SLURM_PROCID=0", 8, SINGLE_PROCESS),
        ("RANK=0 WORLD_SIZE=1", 8, SINGLE_PROCESS),
        (MEETING + SRUN, 1, ProcessGroup(3, 4, 1, 1)),
        (MEETING + SRUN + MPIRUN, 1, ProcessGroup(2, 6, 2, 3)),
        (MEETING + SRUN + TORCHRUN, 1, ProcessGroup(5, 16, 5, 8)),
        (TORCHRUN, 8, ProcessGroup(5, 16, 5, 8)),
    ],
)
def test_the_innermost_launcher_gives_the_place(team_in, variables, devices, team):
    assert team_in(variables, devices) == team


@pytest.mark.parametrize(
    ("variables", "devices", "said"),
    [
        (SRUN, 1, "srun started 4 processes.*MASTER_ADDR"),
        (MPIRUN, 1, "mpirun started 6 processes"),
        ("RANK=0 WORLD_SIZE=2", 8, "`devices=8` would start its own"),
        ("RANK=2 WORLD_SIZE=2", 1, "RANK=2, WORLD_SIZE=2"),
        ("RANK=first WORLD_SIZE=2", 1, "RANK=first"),
        ("RANK=0 WORLD_SIZE=2 LOCAL_WORLD_SIZE=0", 1, "LOCAL_WORLD_SIZE=0"),
    ],
)
def test_a_launch_that_cannot_work_is_refused(team_in, variables, devices, said):
    with pytest.raises(NmtError, match=said):
        team_in(variables, devices)


def test_tasks_with_folders_of_their_own_are_separate_runs_and_are_told_so(team_in, caplog):
    assert team_in(SRUN, has_own_folder=True) == SINGLE_PROCESS
    assert "each would train alone" in caplog.text


@pytest.mark.parametrize(
    ("variables", "gpus", "wanted"),
    [
        (TORCHRUN, 8, 5),
        (MEETING + SRUN, 2, 1),
        (MEETING + SRUN, 1, 0),  # --gpus-per-task=1 shows each task its own
        ("RANK=1 WORLD_SIZE=2", 1, 0),
        ("RANK=1 WORLD_SIZE=2", 2, "LOCAL_RANK is not set"),
        ("RANK=2 WORLD_SIZE=3 LOCAL_RANK=2", 2, "3 processes on this machine need a GPU each"),
        (TORCHRUN, 1, "8 processes on this machine need a GPU each"),
    ],
)
def test_each_process_gets_a_gpu_of_its_own(team_in, monkeypatch, variables, gpus, wanted):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    team, first = team_in(variables), torch.device("cuda:0")
    if isinstance(wanted, int):
        assert device_for_process(team, first) == torch.device("cuda", wanted)
    else:
        with pytest.raises(NmtError, match=wanted):
            device_for_process(team, first)


def test_mps_is_used_only_when_named(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert (choose_device("auto").type, choose_device("mps").type) == ("cpu", "mps")
