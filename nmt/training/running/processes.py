"""How a team comes together: connecting its processes, and starting them if no launcher did."""

import gc
import importlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from unittest.mock import patch

import torch
import torch.distributed as dist

from nmt.errors import NmtError, named, on_command_line
from nmt.training.execution import cause_of
from nmt.training.team import Team

_PATIENCE = timedelta(hours=1)  # the others wait this long for the leader to validate or save


@contextmanager
def connected(team: Team, device: torch.device, place: str | None = None) -> Iterator[None]:
    """Meet at the file `place`, or else at MASTER_ADDR and MASTER_PORT."""
    if team.size == 1:
        yield
        return
    # A group that outlives the run keeps its threads, and they can abort the process as it exits. This module, which
    # torch imports later on, would hold the group for good as a default argument.
    importlib.import_module("torch.distributed.nn.functional")
    backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
    try:
        store = dist.FileStore(place, team.size) if place else None  # a file:// address cannot hold every path
        dist.init_process_group(backend, timeout=_PATIENCE, world_size=team.size, rank=team.rank, store=store)
    except (RuntimeError, ValueError) as error:
        names = ["TMPDIR"] if place else ["MASTER_ADDR", "MASTER_PORT", "GLOO_SOCKET_IFNAME"]
        settings = ", ".join(f"{name} ({os.environ.get(name, 'not set')})" for name in names)
        raise NmtError(f"Process {team.rank} could not connect: {cause_of(error)}. Check {settings}.") from error
    orderly = device.type != "cuda"  # after a failure, NCCL would wait for collectives that never finish
    try:
        yield
        orderly = True
    except RuntimeError as error:
        if isinstance(error, dist.DistError) or "gloo" in str(error):
            raise NmtError(
                "Another process of this run has stopped, so this one stops too. "
                "The same command resumes from the last checkpoint."
            ) from error
        raise
    finally:
        if orderly:
            gc.collect()  # the learner holds the group too
            dist.destroy_process_group()


@contextmanager
def with_followers(team: Team, device: torch.device) -> Iterator[None]:
    """Start the team's other processes on this machine, and connect to them."""
    # An interface that was named for several machines may not exist on this one, and none is needed.
    loopback = "lo" if sys.platform == "linux" else "lo0"
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        with patch.dict(os.environ, GLOO_SOCKET_IFNAME=loopback):
            _start_followers(team, device, place := os.path.join(folder, "store"), stack)
            stack.enter_context(connected(team, device, place))
        yield


def _start_followers(team: Team, device: torch.device, place: str, stack: ExitStack) -> None:
    """They write where we do, and end with `stack`. Each says on a pipe that it is ready, so we never wait in vain."""
    listening, ready = os.pipe()
    answers = stack.enter_context(os.fdopen(listening, "rb"))
    shared = [str(team.size), str(ready), device.type, place, "flags" if on_command_line() else "arguments"]
    with os.fdopen(ready, "wb"):
        for rank in range(1, team.size):
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.member", str(rank), *shared],
                stdin=subprocess.DEVNULL,
                pass_fds=[ready],
                process_group=0,  # Ctrl-C reaches the leader alone, which calls a vote
            )
            stack.callback(process.wait)
            stack.callback(process.kill)
    if len(answers.read()) < team.size - 1:
        raise NmtError(f"A process of this run failed to start. See its message, or lower {named('devices')}.")
