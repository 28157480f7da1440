"""Sharing the machine among the runs of a sweep, and keeping every share busy."""

import logging
from collections import deque
from collections.abc import Sequence
from multiprocessing.connection import wait
from pathlib import Path

import psutil
import torch

from nmt.corpus.parts import WHOLE_SPLIT
from nmt.engines.pytorch import hardware
from nmt.engines.pytorch.devices import choose_device, usable_gpus
from nmt.errors import Message, NmtError
from nmt.experiments.worker import RunEnd, RunNote, RunOrder, RunProcess, Slot
from nmt.system import Progress

log = logging.getLogger(__name__)

_MIN_FREE_GPU_FRACTION = 0.8  # A GPU with less of its memory free is doing someone else's work.
_PROGRESS_UNITS = 1000  # Each run counts this much.


def plan_slots(runs: int, device: str, threads: int | None, bytes_per_run: int) -> list[Slot]:
    """One slot for each free GPU, or else for each core that has enough memory.

    Runs of one thread each get the most out of a CPU, so a run has several only if there are cores to spare.
    """
    cores = threads or hardware.core_count()
    first = choose_device(device)
    devices = [str(first)]
    if first.type == "cuda" and device in ("auto", "cuda"):
        devices = [gpu for gpu in usable_gpus() if _is_free(gpu)] or devices
    elif first.type == "cpu":
        memory = min(psutil.virtual_memory().available, hardware.host_memory())
        devices *= max(1, min(cores, memory // bytes_per_run))
    devices = devices[:runs]
    return [Slot(name, max(1, cores // len(devices))) for name in devices]


def _is_free(gpu: str) -> bool:
    free_bytes, total_bytes = torch.cuda.mem_get_info(gpu)
    return free_bytes >= _MIN_FREE_GPU_FRACTION * total_bytes


def train_all(orders: Sequence[RunOrder], slots: Sequence[Slot], progress: Progress) -> dict[Path, NmtError]:
    """Train the runs in order, each in the first slot that is free. Returns the errors of those that failed."""
    waiting = deque(orders)
    idle = deque(slots)
    running: dict[RunProcess, float] = {}  # Each has the fraction of its updates that it has made.
    failures: dict[Path, NmtError] = {}
    notes_shown: set[str] = set()
    ended = 0
    try:
        while waiting or running:
            while waiting and idle:
                running[RunProcess(waiting.popleft(), idle.popleft())] = 0.0
            ready = wait([process.connection for process in running])
            for process in [process for process in running if process.connection in ready]:
                event, folder = process.receive(), process.order.folder
                if isinstance(event, RunEnd):
                    ended += 1
                    _log_end(f"{folder.name} ({ended} of {len(orders)})", event)
                    if event.error:
                        failures[folder] = event.error
                    process.wait()
                    process.connection.close()
                    del running[process]
                    idle.append(process.slot)
                elif isinstance(event, RunNote):
                    _log_note(folder.name, event, notes_shown)
                else:
                    running[process] = event.step / event.steps
            progress(
                "Training", round(_PROGRESS_UNITS * (ended + sum(running.values()))), _PROGRESS_UNITS * len(orders)
            )
    finally:
        _stop(list(running))
    return failures


def _log_note(name: str, note: RunNote, shown: set[str]) -> None:
    """Many runs have the same note, so it is shown once, and does not read as if it were that run's alone."""
    if str(note.message) not in shown:
        shown.add(str(note.message))
        log.log(note.level, Message(f"{name} is the first run with this note: ", note.message))


def _log_end(name: str, end: RunEnd) -> None:
    if end.error:
        log.warning(Message(f"{name} failed. ", end.error.message))
    elif end.scores:
        label, scores = next(iter(end.scores.items()))
        part = "" if label == WHOLE_SPLIT else f" on {label}"
        log.info(f"Finished {name}. Validation BLEU{part} is {scores['bleu']:.2f}.")


def _stop(processes: list[RunProcess]) -> None:
    for process in processes:
        process.connection.close()
    for process in processes:
        process.wait()
    if processes:
        log.info("Stopped, with every run saved. The same command resumes the sweep.")
