"""`sweep`: training a recipe with several values of its keys, and with several seeds."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch

from nmt.engines.pytorch.devices import choose_device
from nmt.errors import Argument, Message, NmtError
from nmt.experiments import folders
from nmt.experiments.scheduling import plan_slots, train_all
from nmt.experiments.worker import RunOrder, Slot
from nmt.families.loading import load_latest_whole_model
from nmt.inspecting.estimating import peak_memory
from nmt.recipe.reading import find_recipe
from nmt.recipe.settings import Recipe
from nmt.recipe.sweeps import expand_sweep
from nmt.store import runs
from nmt.store.claims import claim_tree
from nmt.system import Progress, ignore_progress
from nmt.training.distributed import SINGLE_PROCESS
from nmt.training.running import resuming
from nmt.training.running.checks import check_same_code
from nmt.training.running.request import TrainingRequest

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SweepResult:
    """What `sweep` returns."""

    folder: Path
    runs: list[Path]  # These have finished.
    failures: dict[Path, NmtError]  # Each of these runs has the error that ended it.


def sweep(
    recipe: str | Path,
    *,
    overrides: Sequence[str] = (),
    seeds: int | None = None,
    data: str | Path | None = None,
    start_from: str | Path | None = None,
    out: str | Path | None = None,
    device: str = "auto",
    threads: int | None = None,
    progress: Progress | None = None,
) -> SweepResult:
    """Train every combination of the values in `overrides`, such as `model.heads=1,4`, with several seeds.

    The recipe's `sweep` section may give rows and seeds too. Runs that are finished are kept, and those that were
    stopped are resumed. A run that fails does not stop the others.
    """
    if runs.is_run(Path(recipe)):
        raise NmtError(f"{recipe} is a run, and a sweep starts from a recipe.", "Name the recipe of that run.")
    points = expand_sweep(find_recipe(recipe), overrides, seeds)
    if out is None:
        single_run = TrainingRequest(recipe, data, None, points[0].overrides, start_from, None).run.folder
        out = single_run.with_name(f"{single_run.name}-sweep")
    folder = Path(out)
    if runs.is_run(folder):
        raise NmtError(f"{folder} holds a single run.", Message("Name a new folder with ", Argument("out"), "."))
    orders = [RunOrder(recipe, point.overrides, data, start_from, folder / point.name) for point in points]

    with claim_tree(folder):
        with _each_note_once(logging.getLogger(TrainingRequest.__module__)):
            unfinished, bytes_per_run = _check_runs(orders, choose_device(device))
        # The threads depend on the whole sweep, and not on what is left of it, since they change how sums are rounded.
        slots = plan_slots(len(orders), device, threads, bytes_per_run)
        folders.add_runs(folder, [point.name for point in points])
        _log_plan(folder, len(orders), len(unfinished), slots)
        failures = train_all(unfinished, slots, progress or ignore_progress)
    return SweepResult(folder, [order.folder for order in orders if order.folder not in failures], failures)


def _check_runs(orders: Sequence[RunOrder], device: torch.device) -> tuple[list[RunOrder], int]:
    """Refuse the sweep if `train` would refuse a run. Returns those with work left, and the memory of the largest."""
    unfinished = []
    max_bytes = 1
    for order in orders:
        try:
            request = TrainingRequest(order.recipe, order.data, order.folder, order.overrides, order.start_from, None)
            recipe = request.resolve_recipe(device, SINGLE_PROCESS)
            _check_is_same_run(request, recipe)
            if not request.run.is_finished:
                unfinished.append(order)
                peak_bytes, _ = peak_memory(request.config(recipe), recipe, None, device)
                max_bytes = max(max_bytes, peak_bytes)
        except NmtError as error:
            raise NmtError(Message(f"{order.folder.name}: ", error.problem), error.advice) from error
    return unfinished, max_bytes


def _check_is_same_run(request: TrainingRequest, recipe: Recipe) -> None:
    """Unlike `train`, a sweep resumes no run with a change, since its rows have to be what their names say."""
    run = request.run
    if not run.has_work:
        return
    advice = Message("To start another sweep, name a new folder with ", Argument("out"), ".")
    if run.record["data"]["fingerprint"] != request.data.fingerprint:
        raise NmtError(f"It was trained on other data than {request.data.folder} now holds.", advice)
    if changes := resuming.recipe_changes(runs.read_recipe(run.folder), recipe):
        raise NmtError(f"It has begun, and cannot take a change of {', '.join(map(str, changes))}.", advice)
    check_same_code(run, load_latest_whole_model(run.folder), recipe.training)


@contextmanager
def _each_note_once(logger: logging.Logger) -> Iterator[None]:
    """A note on the recipe is the same for every run."""
    shown: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        was_shown = record.getMessage() in shown
        shown.add(record.getMessage())
        return not was_shown

    logger.addFilter(is_new)
    try:
        yield
    finally:
        logger.removeFilter(is_new)


def _log_plan(folder: Path, total: int, unfinished: int, slots: Sequence[Slot]) -> None:
    if unfinished == 0:
        log.info(f"Every run of {folder} is finished already.")
        return
    busy = slots[:unfinished]
    count = f"{total:,}" if unfinished == total else f"{unfinished:,} of {total:,}"
    devices = ", ".join(dict.fromkeys(slot.device for slot in busy))
    threads = "1 thread" if busy[0].threads == 1 else f"{busy[0].threads} threads"
    noun = "run" if total == 1 else "runs"
    log.info(f"Training {count} {noun} in {folder}, {len(busy)} at a time, on {devices} with {threads} each.")
