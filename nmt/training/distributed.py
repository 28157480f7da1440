"""Several processes that share out each update (§5.2): finding them or starting them, and talking between them.

The process of rank 0 is the leader, which alone logs, validates and saves. The others are its followers.
"""

import gc
import importlib
import logging
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from nmt.errors import Argument, Message, NmtError
from nmt.system.environment import child_environment, restoring_variable
from nmt.training.execution import summarize_error

log = logging.getLogger(__name__)

_TIMEOUT = timedelta(hours=1)  # The followers wait this long for the leader to validate or save.
_SECONDS_FOR_LAST_WORDS = 5  # The leader waits this long for a follower that has failed to say why.

# Each launcher's variables for the fields of a `ProcessGroup`. One launcher may run within a later one, whose
# variables it then inherits.
_LAUNCHERS = {
    "torchrun": {"rank": "RANK", "size": "WORLD_SIZE", "local_rank": "LOCAL_RANK", "local_size": "LOCAL_WORLD_SIZE"},
    "mpirun": {
        "rank": "OMPI_COMM_WORLD_RANK",
        "size": "OMPI_COMM_WORLD_SIZE",
        "local_rank": "OMPI_COMM_WORLD_LOCAL_RANK",
        "local_size": "OMPI_COMM_WORLD_LOCAL_SIZE",
    },
    # SLURM_NTASKS is set in the batch script too, which is one process. SLURM shares out a machine's cores itself.
    "srun": {"rank": "SLURM_PROCID", "size": "SLURM_STEP_NUM_TASKS", "local_rank": "SLURM_LOCALID"},
}


class PeerStoppedError(NmtError):
    """Another process of the run has failed, or was killed."""


@dataclass(frozen=True)
class ProcessGroup:
    """This process's place among those of a run, and the collective operations between them."""

    rank: int = 0
    size: int = 1
    local_rank: int | None = None  # This is the rank among the processes on this machine, if the launcher tells it.
    local_size: int = 1

    def all_reduce(self, value: Tensor) -> Tensor:
        """The sum over all processes. It is taken on the CPU, so a value that lies there never waits for a GPU."""
        total = value.cpu().clone()
        if self.size > 1:
            dist.all_reduce(total)
        return total

    def any(self, *flags: bool) -> list[bool]:
        """For each flag, whether any process has it set."""
        return self.all_reduce(torch.tensor(flags, dtype=torch.int32)).bool().tolist()

    def broadcast(self, value: Any) -> Any:
        """The leader's value."""
        values = [value]
        if self.size > 1:
            dist.broadcast_object_list(values, device=torch.device("cpu"))
        return values[0]


SINGLE_PROCESS = ProcessGroup()


def group_from_launcher(devices: int, has_own_folder: bool) -> ProcessGroup:
    """The group that torchrun, mpirun or srun has started, or else `SINGLE_PROCESS`."""
    launcher = _find_launcher()
    if launcher is None:
        return SINGLE_PROCESS
    group = _group_from_variables(_LAUNCHERS[launcher])
    if group.size == 1:
        return SINGLE_PROCESS
    if launcher != "torchrun" and "MASTER_ADDR" not in os.environ:
        problem = f"{launcher} started {group.size} processes, and each would train alone."
        advice = "To train one model together, set MASTER_ADDR and MASTER_PORT to the first one's host and a free port."
        if not has_own_folder:
            raise NmtError(problem, Message(advice, " For separate runs, give each its own ", Argument("out"), "."))
        log.warning("%s %s", problem, advice)
        return SINGLE_PROCESS
    if devices not in (1, group.local_size, group.size):
        conflict = f" would start its own processes, but a launcher has started {group.size} already."
        raise NmtError(
            Message(Argument("devices", devices), conflict),
            Message("Drop ", Argument("devices"), ", and have the launcher start one for each GPU."),
        )
    return group


def _find_launcher() -> str | None:
    for launcher, variables in _LAUNCHERS.items():
        if variables["rank"] in os.environ and variables["size"] in os.environ:
            return launcher
    return None


def _group_from_variables(variables: dict[str, str]) -> ProcessGroup:
    values = {field: os.environ[name] for field, name in variables.items() if name in os.environ}
    if all(value.isdecimal() for value in values.values()):
        group = ProcessGroup(**{field: int(value) for field, value in values.items()})
        if group.rank < group.size and group.local_size > 0:
            return group
    found = ", ".join(f"{variables[field]}={value}" for field, value in values.items())
    raise NmtError(
        f"The environment has {found}, which is no place among processes counted from 0.", "Fix or unset them."
    )


def device_for_process(group: ProcessGroup, device: torch.device) -> torch.device:
    """This process's own device, given the kind that the run is to use."""
    if group.size == 1 or device.type == "cpu":
        return device
    if device.index:
        raise NmtError(
            "Several processes use the first GPUs.",
            Message("Drop ", Argument("device"), ", and set CUDA_VISIBLE_DEVICES."),
        )
    gpus = torch.cuda.device_count() if device.type == "cuda" else 1
    if gpus == group.local_size == 1:  # The process is alone on its machine, or is shown only its own GPU.
        return device
    if group.local_rank is None:
        raise NmtError(
            "LOCAL_RANK is not set, so every process would take the same GPU.", "Set it to each one's number."
        )
    needed = max(group.local_size, group.local_rank + 1)
    if needed > gpus:
        raise NmtError(f"{needed} processes on this machine need a GPU each, and there are {gpus}.", "Start fewer.")
    return torch.device(device.type, group.local_rank)


@contextmanager
def connected(group: ProcessGroup, device: torch.device, meeting_folder: Path | None = None) -> Iterator[None]:
    """Connect to the other processes, through a file in `meeting_folder` or else at MASTER_ADDR and MASTER_PORT."""
    if group.size == 1:
        yield
        return
    _init_process_group(group, device, meeting_folder)
    can_close = device.type != "cuda"  # After a failure, NCCL would wait for collectives that never finish.
    try:
        yield
        can_close = True
    except RuntimeError as error:
        # Gloo has no exception of its own for a lost connection.
        if isinstance(error, dist.DistError) or "gloo" in str(error):
            raise PeerStoppedError(
                "Another process of this run has stopped, so this one stops too.",
                "The same command resumes from the last checkpoint.",
            ) from error
        raise
    finally:
        if can_close:
            gc.collect()  # The trainer holds torch's group too.
            dist.destroy_process_group()


def _init_process_group(group: ProcessGroup, device: torch.device, meeting_folder: Path | None) -> None:
    # A group that outlives the run keeps its threads, and they can abort the process as it exits. This module, which
    # torch imports later on, would hold the group for good as a default argument.
    importlib.import_module("torch.distributed.nn.functional")
    backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
    try:
        # A file:// address cannot hold every path, so the store is made here.
        store = dist.FileStore(str(meeting_folder / "store"), group.size) if meeting_folder else None
        dist.init_process_group(backend, timeout=_TIMEOUT, world_size=group.size, rank=group.rank, store=store)
    except (RuntimeError, ValueError) as error:
        names = ["TMPDIR"] if meeting_folder else ["MASTER_ADDR", "MASTER_PORT", "GLOO_SOCKET_IFNAME"]
        settings = ", ".join(f"{name} ({os.environ.get(name, 'not set')})" for name in names)
        raise NmtError(
            f"Process {group.rank} could not connect: {summarize_error(error)}.", f"Check {settings}."
        ) from error


@contextmanager
def with_followers(group: ProcessGroup, device: torch.device, module: str) -> Iterator[None]:
    """Start the followers on this machine and connect to them. Each runs `module`, which enters `as_follower`."""
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder = Path(name)
        followers: list[subprocess.Popen] = []
        try:
            with ExitStack() as connection:
                with restoring_variable("GLOO_SOCKET_IFNAME"):
                    # An interface that was named for several machines may not exist on this one, and none is needed.
                    os.environ["GLOO_SOCKET_IFNAME"] = "lo" if sys.platform == "linux" else "lo0"
                    followers = _start_followers(group, device, module, folder, stack)
                    connection.enter_context(connected(group, device, folder))
                yield
        except PeerStoppedError as error:
            if cause := _error_of_followers(followers, folder):
                raise cause from error
            raise


def _start_followers(
    group: ProcessGroup, device: torch.device, module: str, folder: Path, stack: ExitStack
) -> list[subprocess.Popen]:
    """Each follower writes a byte to a pipe once it runs, so the leader never waits in vain. They end with `stack`."""
    reading_end, writing_end = os.pipe()
    answers = stack.enter_context(os.fdopen(reading_end, "rb"))
    followers = []
    with os.fdopen(writing_end, "wb"):
        for rank in range(1, group.size):
            arguments = [str(rank), str(group.size), str(writing_end), device.type, str(folder)]
            follower = subprocess.Popen(
                [sys.executable, "-P", "-m", module, *arguments],
                stdin=subprocess.DEVNULL,
                env=child_environment(),
                pass_fds=[writing_end],
                process_group=0,  # Ctrl-C reaches only the leader, which then tells the others to stop.
            )
            stack.callback(follower.wait)
            stack.callback(follower.kill)
            followers.append(follower)
    if len(answers.read()) < group.size - 1:
        raise NmtError(
            "A process of this run failed to start.", Message("See its message, or lower ", Argument("devices"), ".")
        )
    return followers


def _error_of_followers(followers: list[subprocess.Popen], folder: Path) -> NmtError | None:
    """The error that a follower has left in the leader's private folder, if one has."""
    for rank, follower in enumerate(followers, 1):
        with suppress(subprocess.TimeoutExpired):
            follower.wait(_SECONDS_FOR_LAST_WORDS)
        path = folder / f"error-{rank}"
        if follower.returncode == 1 and path.exists():
            error = pickle.loads(path.read_bytes())
            return NmtError(Message(f"Process {rank}: ", error.problem), error.advice)
    return None


@contextmanager
def as_follower() -> Iterator[tuple[ProcessGroup, torch.device, Path]]:
    """In a process that `with_followers` started, yield its group, its device and the folder in which to meet.

    An error is handed to the leader, whose caller knows how to word it.
    """
    rank, size, pipe = map(int, sys.argv[1:4])
    device_type, folder = sys.argv[4], Path(sys.argv[5])
    group = ProcessGroup(rank, size, local_rank=rank, local_size=size)
    try:
        with open(pipe, "wb") as answer:
            answer.write(b".")
        yield group, device_for_process(group, torch.device(device_type)), folder
    except (PeerStoppedError, BrokenPipeError) as error:
        sys.exit(f"Process {rank}: {error!s}")
    except NmtError as error:
        with suppress(OSError):  # The leader may have ended already, and removed the folder.
            (folder / f"error-{rank}").write_bytes(pickle.dumps(error))
        sys.exit(1)
