"""This process's place in a team that a launcher started, and the device that goes with it."""

import logging
import os

import torch

from nmt.errors import NmtError, named
from nmt.training.team import ALONE, Team

log = logging.getLogger(__name__)

# Each one's variables for the fields of a Team. One may run within a later one, whose variables it then inherits.
_LAUNCHERS = {
    "torchrun": ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE"),
    "mpirun": tuple(f"OMPI_COMM_WORLD_{name}" for name in ("RANK", "SIZE", "LOCAL_RANK", "LOCAL_SIZE")),
    # SLURM_NTASKS is set in the batch script too, which is one process. SLURM shares out a machine's cores itself.
    "srun": ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID"),
}


def launched_team(devices: int, has_own_folder: bool) -> Team:
    """`ALONE`, unless a launcher started several processes and told them where to meet."""
    launcher = next((name for name, keys in _LAUNCHERS.items() if set(keys[:2]) <= os.environ.keys()), None)
    if not launcher:
        return ALONE
    team = _team(_LAUNCHERS[launcher])
    if team.size == 1:
        return ALONE
    if launcher != "torchrun" and "MASTER_ADDR" not in os.environ:
        advice = "To train one model together, set MASTER_ADDR and MASTER_PORT to the first one's host and a free port."
        problem = f"{launcher} started {team.size} processes, and each would train alone. {advice}"
        if not has_own_folder:
            raise NmtError(f"{problem} For separate runs, give each its own {named('out')}.")
        log.warning(problem)
        return ALONE
    if devices not in (1, team.local_size, team.size):
        raise NmtError(
            f"{named('devices', devices)} would start its own processes, but a launcher has started {team.size} "
            f"already. Drop {named('devices')}, and have the launcher start one for each GPU."
        )
    return team


def own_device(team: Team, device: torch.device) -> torch.device:
    if team.size == 1 or device.type == "cpu":
        return device
    if device.index:
        raise NmtError(f"Several processes use the first GPUs. Drop {named('device')}, and set CUDA_VISIBLE_DEVICES.")
    gpus = torch.cuda.device_count() if device.type == "cuda" else 1
    if gpus == team.local_size == 1:  # alone on its machine, or shown only its own GPU
        return device
    if team.local_rank is None:
        raise NmtError("LOCAL_RANK is not set, so every process would take the same GPU. Set it to each one's number.")
    if (needed := max(team.local_size, team.local_rank + 1)) > gpus:
        raise NmtError(f"{needed} processes on this machine need a GPU each, and there are {gpus}. Start fewer.")
    return torch.device(device.type, team.local_rank)


def _team(variables: tuple[str, ...]) -> Team:
    fields = dict(zip(variables, ("rank", "size", "local_rank", "local_size"), strict=False))
    given = {name: os.environ[name] for name in variables if name in os.environ}
    if all(map(str.isdecimal, given.values())):
        team = Team(**{fields[name]: int(value) for name, value in given.items()})
        if team.rank < team.size and team.local_size:
            return team
    found = ", ".join(f"{name}={value}" for name, value in given.items())
    raise NmtError(f"The environment has {found}, which is no place among processes counted from 0. Fix or unset them.")
