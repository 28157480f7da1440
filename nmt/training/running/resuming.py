"""Whether a command continues the run in its folder, and which edits to the recipe that allows."""

import logging

from nmt.corpus.prepared import PreparedData
from nmt.errors import NmtError, named
from nmt.recipe import Recipe
from nmt.recipe.reading import LENGTHS
from nmt.store import runs
from nmt.system.records import damage
from nmt.training.data.batches import Updates
from nmt.training.running.run import Run

log = logging.getLogger(__name__)

_SUPERVISION = {"validate_every", "validation_pairs", "save_every", "keep_checkpoints", "average_last", "tensorboard"}
_REMEDIES = {"learning_rate", "clip_norm", "precision", "micro_batch_tokens"}  # for divergence and lack of memory
CHANGEABLE = LENGTHS | {f"training.{key}" for key in _SUPERVISION | _REMEDIES} | {"decoding.beam", "decoding.alpha"}


def check_folder(run: Run) -> None:
    """Other tools write a run.json too."""
    if runs.is_run(run.folder) and (problem := damage(runs.read_run, run.folder)):
        raise NmtError(f"{problem} If another tool wrote it, name a new folder with {named('out')}.")


def resume_step(run: Run, recipe: Recipe, data: PreparedData) -> int | None:
    """The last update already made, or None if the run is complete."""
    if not run.has_work:
        return 0
    if (known := run.record["data"])["fingerprint"] != data.fingerprint:
        raise NmtError(
            f"{run.folder} was trained on other data than {data.folder} now holds. To resume it, prepare the data as "
            f"it was in {known['absolute']}, and name it with {named('data')}. {_elsewhere()}"
        )
    saved = runs.read_recipe(run.folder)
    old, new = saved.flat(), recipe.flat()
    changes = {
        key: f"{key} from {old[key]} to {new[key]}".replace("None", "null")
        for key in old
        if old[key] != new[key] and not key.startswith("data.")  # the fingerprint speaks for the data
        if not (key in LENGTHS and new[key] is None)  # and the length that was given for the one that it cleared
    }
    if run.finished and not changes:
        if not (step := run.step_to_rebuild_from()):
            log.info("%s is finished already. %s", run.folder, _elsewhere())
        return step
    # A linear schedule has ended at a rate of zero, so only eq. 3 can go on where it stopped.
    extendable = recipe.training.schedule == "inverse_sqrt" and changes.keys() & LENGTHS
    allowed = CHANGEABLE if extendable or not run.finished else set()
    if refused := ", ".join(change for key, change in changes.items() if key not in allowed):
        state = "a finished run" if run.finished else "a run"
        as_it_was = "" if run.finished else f"`nmt train {run.folder}` resumes it as it was. "
        raise NmtError(
            f"{run.folder} holds {state}, which cannot take a change of {refused}. {as_it_was}{_elsewhere()}"
        )
    step, steps = run.resumable_step(), Updates(data, recipe.training).steps
    if steps < step + run.finished or not step:
        raise NmtError(f"{run.folder} cannot go on from update {step:,} to update {steps:,}. {_elsewhere()}")
    if run.finished:
        run.reopen(step)
    log.info("Resuming %s after update %s.", run.folder, f"{step:,}")
    for change in changes.values():
        log.info("Applying the change of %s.", change)
    return step


def _elsewhere() -> str:
    return f"To start another run, name a new folder with {named('out')}."
