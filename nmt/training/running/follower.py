"""The program of every process but the leader. It makes its share of each update, and has no callbacks."""

from pathlib import Path

import torch

from nmt.system.cores import keep_freed_memory
from nmt.training.callbacks import CallbackList
from nmt.training.distributed import ProcessGroup, as_follower, connected
from nmt.training.execution import explaining_memory
from nmt.training.running.assignment import Assignment
from nmt.training.running.cpu_contention import yielding_cores
from nmt.training.running.host import using_device


def follow(group: ProcessGroup, device: torch.device, meeting_folder: Path | None = None) -> None:
    with using_device(device), connected(group, device, meeting_folder):
        assignment = group.broadcast(None)
        if assignment:  # There is none if the run had finished already.
            _train(assignment, group, device)


def _train(assignment: Assignment, group: ProcessGroup, device: torch.device) -> None:
    """The trainer lives only in this function, so it is gone before its connection closes."""
    torch.set_num_threads(assignment.threads)
    trainer = assignment.build_trainer(group, device)
    with (
        explaining_memory(device),
        trainer.stop.catching_signals(),
        yielding_cores(assignment.threads),
    ):
        trainer.fit(CallbackList())


if __name__ == "__main__":
    keep_freed_memory()
    with as_follower() as place:
        follow(*place)
