"""A run's folder, as training writes it: the record, the recipe, the log, the checkpoints and the final model."""

import logging
import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from nmt.corpus.prepared import PreparedData
from nmt.errors import Argument, Message, NmtError
from nmt.families.loading import load_model
from nmt.recipe.reading import dump_recipe
from nmt.recipe.settings import Recipe, TrainingSettings
from nmt.store import runs
from nmt.store.folders import owner_of
from nmt.store.models import TrainedModel, save_model
from nmt.store.probes import TrainingProbe
from nmt.store.tensors import read_tensors, write_tensors
from nmt.system.checks import check
from nmt.system.outputs import atomic_file, atomic_folder, remove_folder, writing
from nmt.system.records import DamagedFileError, to_json, write_record
from nmt.training.averaging import average_models
from nmt.training.events import Validation

log = logging.getLogger(__name__)

_LOGGED_SCORES = ("step", "loss", "perplexity", "bleu", "chrf", "beam", "signature")


@dataclass(frozen=True)
class Run:
    folder: Path

    @property
    def is_finished(self) -> bool:
        return (self.folder / runs.MODEL_RECORD).is_file()

    @property
    def has_work(self) -> bool:
        """Whether there is anything in the folder that starting afresh would lose."""
        return self.is_finished or bool(runs.checkpoints(self.folder))

    @property
    def record(self) -> dict[str, Any]:
        return runs.read_run(self.folder)

    @property
    def has_fitted_warmup(self) -> bool:
        """A timed run whose record does not say is taken to have chosen its own warm-up."""
        return self.record.get("has_fitted_warmup", bool(self.record["minutes"]))

    @property
    def probe(self) -> TrainingProbe | None:
        return check(self.record.get("probe"), TrainingProbe | None)

    def write_record(
        self, data: PreparedData, minutes: float | None, has_fitted_warmup: bool, probe: TrainingProbe
    ) -> None:
        """Store `run.json`. It comes before any other file, since it marks the folder as one that nmt may write in."""
        folder = data.folder.resolve()
        where = {
            "absolute": folder,
            "relative": os.path.relpath(folder, self.folder.resolve()),
            "fingerprint": data.fingerprint,
        }
        content = {"data": where, "minutes": minutes, "has_fitted_warmup": has_fitted_warmup, "probe": asdict(probe)}
        write_record(self.folder / runs.RECORD, runs.FORMAT_VERSION, content)

    def write_recipe(self, recipe: Recipe) -> None:
        """Store `recipe.yaml`, with a comment on each value that has not held from the start."""
        changes = runs.read_changes(self.folder)
        comments = "".join(f"# {change.as_sentence()}\n" for change in changes)
        with atomic_file(self.folder / runs.RECIPE) as file:
            file.write((comments + dump_recipe(recipe)).encode())

    def log_changes(self, changes: Sequence[runs.RecipeChange], seconds: float) -> None:
        for change in changes:
            self.log("change", seconds=seconds, **change._asdict())

    def log(self, event: str, step: int, **values: Any) -> None:
        with writing(self.folder / runs.LOG), (self.folder / runs.LOG).open("ab") as file:
            file.write(to_json({"event": event, "step": step, **values}).encode() + b"\n")

    def validations(self) -> list[Validation]:
        """The validations in the log, in order. A run that was extended has final ones among them. None has samples."""
        validations = []
        for entry in runs.read_log(self.folder):
            if entry["event"] in ("valid", "final") and all(entry.get(name) is not None for name in _LOGGED_SCORES):
                scores = {name: entry[name] for name in (*_LOGGED_SCORES, "parts", "is_monotonous") if name in entry}
                parent = check(entry.get("parent"), runs.ParentScores | None)
                validations.append(Validation(**scores, samples=[], is_final=entry["event"] == "final", parent=parent))
        return validations

    def first_validation(self) -> Validation | None:
        """The scores of the model that a fine-tuning run started from."""
        return next((validation for validation in self.validations() if validation.step == 0), None)

    def final_validation(self) -> Validation | None:
        """The scores of the final model, and never those of a model that the run ended with before it was extended."""
        last_step = max(
            (entry["step"] for entry in runs.read_log(self.folder) if entry["event"] != "change"), default=0
        )
        finals = (found for found in reversed(self.validations()) if found.is_final and found.step == last_step)
        return next(finals, None)

    def rewind(self, step: int) -> float:
        """Remove what was written after `step`, which is about to happen again. Returns the seconds spent up to it."""
        entries = [entry for entry in runs.read_log(self.folder) if step > 0 and entry["step"] <= step]
        with atomic_file(self.folder / runs.LOG) as file:
            file.writelines(to_json(entry).encode() + b"\n" for entry in entries)
        for partial_checkpoint in (self.folder / runs.CHECKPOINTS).glob(".step-*"):
            shutil.rmtree(partial_checkpoint, ignore_errors=True)
        return max((entry.get("seconds") or 0 for entry in entries), default=0)

    def save_checkpoint(
        self, step: int, recipe: Recipe, model: TrainedModel, optimizer_state: Mapping[str, np.ndarray]
    ) -> None:
        with atomic_folder(runs.checkpoint_folder(self.folder, step)) as folder:
            save_model(folder, model)
            checksum = write_tensors(folder / runs.OPTIMIZER_STATE, optimizer_state)
            write_record(
                folder / runs.OPTIMIZER_RECORD, runs.FORMAT_VERSION, {"crc32": checksum, "recipe": asdict(recipe)}
            )

    def save_final_model(self, recipe: Recipe, model: TrainedModel) -> None:
        """The record gets its own copy of the recipe, since a finished run's checkpoints may be deleted."""
        write_record(self.folder / runs.RECORD, runs.FORMAT_VERSION, self.record | {"recipe": asdict(recipe)})
        save_model(self.folder, model)

    def load_checkpoint(self, step: int) -> tuple[TrainedModel, Mapping[str, np.ndarray]]:
        """The model and the optimiser's state. Each array is read only when it is asked for."""
        folder = runs.checkpoint_folder(self.folder, step)
        record = runs.read_optimizer_record(folder)
        return load_model(folder), read_tensors(folder / runs.OPTIMIZER_STATE, record["crc32"])

    def resumable_step(self) -> int:
        """The step of the latest whole checkpoint, or 0 if there is none yet. Damaged later ones are set aside."""
        damaged: dict[Path, DamagedFileError] = {}
        for step, folder in reversed(runs.checkpoints(self.folder).items()):
            try:
                self.load_checkpoint(step)
            except DamagedFileError as error:
                damaged[folder] = error
            else:
                for path, cause in damaged.items():
                    _set_aside(path, cause, folder)
                return step
        if damaged:
            latest = next(iter(damaged.values()))
            advice = Message(f" {self.folder} has no earlier checkpoint. Start again with ", Argument("out"), ".")
            raise NmtError(latest.problem, Message(latest.advice, advice))
        return 0

    def step_to_rebuild_from(self) -> int | None:
        """None if the final model is whole. If it is damaged, the run becomes unfinished, so that it is made again."""
        try:
            load_model(self.folder)
        except DamagedFileError:
            step = self.resumable_step()
            if step == 0:
                raise
            log.warning("The final model of %s is damaged. Making it again from the checkpoints.", self.folder)
            self.unfinish()
            return step
        return None

    def best_checkpoint(self) -> Validation | None:
        """The validation of the checkpoint with the best BLEU, and among equals the lowest loss."""
        saved = runs.checkpoints(self.folder)
        validated = [validation for validation in self.validations() if validation.step in saved]
        return max(validated, key=lambda validation: (validation.bleu, -validation.loss), default=None)

    def can_resume_from(self, step: int) -> bool:
        return (runs.checkpoint_folder(self.folder, step) / runs.OPTIMIZER_RECORD).is_file()

    def set_aside_after(self, step: int) -> None:
        """Make the checkpoint of `step` the latest, which is the one that translates and resumes."""
        for later_step, folder in runs.checkpoints(self.folder).items():
            if later_step > step:
                _rename_checkpoint(folder, "collapsed")

    def prune_checkpoints(self, settings: TrainingSettings, steps: int) -> None:
        """Keep the latest checkpoints, the best, and those to average. The best and the latest two can be resumed."""
        saved = runs.checkpoints(self.folder)
        resumable = set(list(saved)[-2:])
        if best := self.best_checkpoint():
            resumable.add(best.step)
        wanted = {*list(saved)[-settings.keep_checkpoints :], *steps_to_average(settings, steps)}
        for step, folder in saved.items():
            if step in resumable:
                continue
            holds_only_our_files = all(owner_of(path) for path in folder.glob("[!.]*"))
            if step not in wanted and holds_only_our_files:
                remove_folder(folder)
            for name in (runs.OPTIMIZER_RECORD, runs.OPTIMIZER_STATE):
                (folder / name).unlink(missing_ok=True)

    def average_checkpoints(self, settings: TrainingSettings, steps: int) -> TrainedModel:
        """The final model of a run of `steps` updates."""
        models = []
        for step in steps_to_average(settings, steps):
            try:
                models.append(load_model(runs.checkpoint_folder(self.folder, step)))
            except DamagedFileError as error:
                log.warning(Message(f"The checkpoint of update {step} is left out of the average: ", error.message))
        if len(models) > 1:
            log.info("The final model is the mean of the last %d checkpoints.", len(models))
        return average_models(models)

    def unfinish(self) -> None:
        """Withdraw the final model, so that the run stands at its latest checkpoint."""
        (self.folder / runs.MODEL_RECORD).unlink(missing_ok=True)

    def reopen(self, steps: int) -> None:
        """Make a finished run unfinished, and keep a copy of its model."""
        copy = self.folder / f"model-at-{steps}"
        with atomic_folder(copy) as folder:
            save_model(folder, load_model(self.folder))
        self.unfinish()
        log.info("The model that this run had ended with is kept as %s.", copy)


def steps_to_average(settings: TrainingSettings, steps: int) -> list[int]:
    """The steps of the checkpoints whose mean is the final model."""
    interval = settings.save_every or steps
    return [*range(interval, steps, interval), steps][-settings.average_last :]


def _set_aside(checkpoint: Path, error: DamagedFileError, earlier: Path) -> None:
    aside = _rename_checkpoint(checkpoint, "damaged")
    log.warning(Message(error.message, f" Going back to {earlier}, and keeping the damaged one as {aside}."))


def _rename_checkpoint(checkpoint: Path, reason: str) -> Path:
    """Put `reason` before a checkpoint's name, so that the run no longer counts it."""
    aside = checkpoint.with_name(f"{reason}-{checkpoint.name}")
    shutil.rmtree(aside, ignore_errors=True)
    return checkpoint.rename(aside)
