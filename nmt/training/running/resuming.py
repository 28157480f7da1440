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
    "training.refits",  # A timed run may have been fitted again since its checkpoint.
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
    changes = recipe_changes(runs.read_recipe(run.folder), recipe)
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
    return step


def changes_after(run: Run, step: int, recipe: Recipe) -> list[runs.RecipeChange]:
    """What going on by `recipe` changes, compared with the checkpoint of `step`. Each change gets a note."""
    if step == 0:
        return []
    changes = recipe_changes(runs.read_checkpoint_recipe(run.folder, step), recipe, step)
    for change in changes:
        log.info("Applying the change of %s.", change)
    return changes


def _check_same_data(run: Run, data: PreparedData) -> None:
    if run.record["data"]["fingerprint"] != data.fingerprint:
        raise NmtError(
            f"{run.folder} was trained on other data than {data.folder} now holds.",
            Message(Call("train", run.folder), " resumes it on its own data. ", _START_ANOTHER),
        )


def recipe_changes(saved: Recipe, recipe: Recipe, step: int = 0) -> list[runs.RecipeChange]:
    """The keys that differ, as changes that hold after update `step`."""
    old, new = saved.flat(), recipe.flat()
    changes = []
    for key in old:
        if old[key] == new[key] or key.startswith("data."):  # The fingerprint speaks for the data.
            continue
        if key in LENGTH_KEYS and new[key] is None:  # It was cleared by the other way to give the length.
            continue
        changes.append(runs.RecipeChange(step + 1, key, old[key], new[key]))
    return changes


def _check_changes(run: Run, recipe: Recipe, changes: list[runs.RecipeChange]) -> None:
    # A linear schedule has ended at a rate of zero, so only eq. 3 can go on where it stopped.
    is_extended = recipe.training.schedule == "inverse_sqrt" and any(change.key in LENGTH_KEYS for change in changes)
    allowed = set() if run.is_finished and not is_extended else CHANGEABLE_KEYS
    refused = [change for change in changes if change.key not in allowed]
    if not refused:
        return
    kind = "a finished run" if run.is_finished else "a run"
    problem = f"{run.folder} holds {kind}, which cannot take a change of {', '.join(map(str, refused))}."
    in_file = runs.read_edited_recipe(run.folder).flat()
    if any(in_file[change.key] == change.new for change in refused):
        raise NmtError(problem, Message(f"Undo the edit to {run.folder / runs.RECIPE}. ", _START_ANOTHER))
    advice = Message(_START_ANOTHER, _advice_to_sweep(refused))
    if not run.is_finished:
        advice = Message(Call("train", run.folder), " resumes it as it was. ", advice)
    raise NmtError(problem, advice)


def _advice_to_sweep(refused: list[runs.RecipeChange]) -> Message:
    """Someone who changes a single key is probably comparing its values."""
    if len(refused) > 1:
        return Message()
    if refused[0].key == "training.seed":
        return Message(" To train with several seeds, use ", Call("sweep", "RECIPE", seeds=3), ".")
    sweep = Call("sweep", "RECIPE", overrides=[f"{refused[0].key}=A,B"])
    return Message(" To compare several values, use ", sweep, ".")
