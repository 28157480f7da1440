"""From what the user asks for to a run under way."""

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

import torch

from nmt.engines.pytorch import hardware
from nmt.errors import NmtError, named
from nmt.system.claims import claim_run
from nmt.training.running import launchers, processes, resuming
from nmt.training.running.events import Listener, Outcome
from nmt.training.running.host import borrowed
from nmt.training.running.leader import Leader
from nmt.training.running.member import Assignment, follow
from nmt.training.running.neighbours import making_room
from nmt.training.running.request import TrainingRequest
from nmt.training.team import ALONE, Team


def train(
    recipe: str | Path | None = None,
    *,
    data: str | Path | None = None,
    out: str | Path | None = None,
    overrides: Sequence[str] = (),
    start_from: str | Path | None = None,
    minutes: float | None = None,
    device: str = "auto",
    devices: int = 1,
    threads: int | None = None,
    progress: Listener | None = None,
) -> Outcome:
    """Train a model, or resume the run that the same arguments began. They are those of `nmt train`.

    `recipe` is a file, the name of a shipped recipe, or a run to resume. Without one, `minutes` and the data decide.
    On Ctrl-C, SIGTERM or SIGUSR1 the run is saved, and then KeyboardInterrupt or SystemExit is raised.
    """
    if devices < 1:
        raise NmtError(f"{named('devices')} is {devices}. Give 1 or more.")
    launched = launchers.launched_team(devices, has_own_folder=bool(out))
    team = launched if devices == 1 or launched != ALONE else Team(0, devices, 0, devices)
    own_device = launchers.own_device(team, hardware.choose_device(device))
    request = TrainingRequest(recipe, data, out, overrides, start_from, minutes)
    run = request.run
    if team.rank:
        follow(team, own_device)
        return Outcome(run.folder, None)

    threads = max(1, (threads or hardware.cores()) // team.local_size)
    # A launcher's processes meet first, so that they hear of it if the leader cannot begin.
    with borrowed(own_device), making_room(threads), processes.connected(launched, own_device), claim_run(run.folder):
        resuming.check_folder(run)
        request.data.check()
        torch.set_num_threads(threads)
        settled = request.settle(own_device, team)
        step = resuming.resume_step(run, settled, request.data)
        if step is None:
            launched.share(None)  # no assignment
            return Outcome(run.folder, run.scores("final"), run.scores("valid", 0))
        run.describe(settled, request.data, request.budget.minutes)
        with nullcontext() if team == launched else processes.with_followers(team, own_device):
            assignment = team.share(Assignment(run, settled, request.data.folder, step, threads))
            return Leader(assignment, team, own_device, request.budget, progress).lead()
