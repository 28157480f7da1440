"""Whether a call continues the run in its folder, and which changes to the recipe that allows."""

import logging

from nmt.corpus.prepared import PreparedData
from nmt.errors import Argument, Call, Message, NmtError
from nmt.recipe.reading import LENGTH_KEYS
from nmt.recipe.settings import Recipe
from nmt.store import runs
from nmt.system.records import DamagedFileError
from nmt.training.data.batches import count_updates
from nmt.training.run import Run

log = logging.getLogger(__name__)

CHANGEABLE_KEYS = LENGTH_KEYS | {
    # These do not affect the updates.
    "training.validate_every",
    "training.validation_pairs",
    "training.save_every",
    "training.keep_checkpoints",
    "training.average_last",
    "training.tensorboard",
    "decoding.beam",
    "decoding.alpha",
    # These are the remedies for divergence and for a lack of memory.
    "training.learning_rate",
    "training.clip_norm",
    "training.precision",
    "training.micro_batch_tokens",
}
_START_ANOTHER = Message("To start another run, name a new folder with ", Argument("out"), ".")


def check_folder(run: Run) -> None:
    """Refuse a folder whose `run.json` is not ours. Other tools write a file of that name too."""
    if not runs.is_run(run.folder):
        return
    try:
        runs.read_run(run.folder)
    except DamagedFileError as error:
        advice = Message(error.advice, " If another tool wrote it, name a new folder with ", Argument("out"), ".")
        raise NmtError(error.problem, advice) from error


def resume_step(run: Run, recipe: Recipe, data: PreparedData) -> int | None:
    """The last update that was already made, or None if there is nothing left to do."""
    if not run.has_work:
        return 0
    _check_same_data(run, data)
    changes = _describe_changes(runs.read_recipe(run.folder), recipe)
    if run.is_finished and not changes:
        step = run.step_to_rebuild_from()
        if step is None:
            log.info(Message(f"{run.folder} is finished already. ", _START_ANOTHER))
        return step

    _check_changes(run, recipe, changes)
    step, steps = run.resumable_step(), count_updates(data, recipe.training)
    min_steps = step + 1 if run.is_finished else step
    if step == 0 or steps < min_steps:
        raise NmtError(f"{run.folder} cannot go on from update {step:,} to update {steps:,}.", _START_ANOTHER)
    log.info("Resuming %s after update %s.", run.folder, f"{step:,}")
    for change in changes.values():
        log.info("Applying the change of %s.", change)
    return step


def _check_same_data(run: Run, data: PreparedData) -> None:
    original = run.record["data"]
    if original["fingerprint"] != data.fingerprint:
        how = f"To resume it, prepare the data as it was in {original['absolute']}, and name it with "
        raise NmtError(
            f"{run.folder} was trained on other data than {data.folder} now holds.",
            Message(how, Argument("data"), ". ", _START_ANOTHER),
        )


def _describe_changes(saved: Recipe, recipe: Recipe) -> dict[str, str]:
    """For each key that differs, its change in words."""
    old, new = saved.flat(), recipe.flat()
    changes = {}
    for key in old:
        if old[key] == new[key] or key.startswith("data."):  # The fingerprint speaks for the data.
            continue
        if key in LENGTH_KEYS and new[key] is None:  # It was cleared by the other way to give the length.
            continue
        before, after = ("null" if value is None else value for value in (old[key], new[key]))
        changes[key] = f"{key} from {before} to {after}"
    return changes


def _check_changes(run: Run, recipe: Recipe, changes: dict[str, str]) -> None:
    # A linear schedule has ended at a rate of zero, so only eq. 3 can go on where it stopped.
    is_extended = recipe.training.schedule == "inverse_sqrt" and bool(changes.keys() & LENGTH_KEYS)
    allowed = set() if run.is_finished and not is_extended else CHANGEABLE_KEYS
    refused = ", ".join(change for key, change in changes.items() if key not in allowed)
    if not refused:
        return
    if run.is_finished:
        raise NmtError(f"{run.folder} holds a finished run, which cannot take a change of {refused}.", _START_ANOTHER)
    raise NmtError(
        f"{run.folder} holds a run, which cannot take a change of {refused}.",
        Message(Call("train", run.folder), " resumes it as it was. ", _START_ANOTHER),
    )
