"""A run's folder, as training writes it: the record, the recipe, the log, the checkpoints and the final model."""

import logging
import os
import shutil
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from torch import Tensor

from nmt.corpus.prepared import PreparedData
from nmt.errors import NmtError, named
from nmt.model.arrays import as_arrays, as_tensors
from nmt.recipe import Recipe, dump_recipe
from nmt.recipe.settings import TrainingSettings
from nmt.store import runs
from nmt.store.models import TrainedModel, load_model, save_model
from nmt.store.tensors import read_tensors, write_tensors
from nmt.system.claims import is_part
from nmt.system.outputs import atomic_file, atomic_folder, remove_folder, writing
from nmt.system.records import damage, read_record, to_json, write_record
from nmt.training.averaging import average_models
from nmt.training.running.events import Validation

log = logging.getLogger(__name__)

_STATE_RECORD, _STATE = "optimizer.json", "optimizer.safetensors"


@dataclass(frozen=True)
class Run:
    folder: Path

    @property
    def finished(self) -> bool:
        return (self.folder / runs.MODEL_RECORD).is_file()

    @property
    def has_work(self) -> bool:
        """Whether there is anything in the folder that starting afresh would lose."""
        return self.finished or bool(runs.checkpoints(self.folder))

    @property
    def record(self) -> dict[str, Any]:
        return runs.read_run(self.folder)

    def describe(self, recipe: Recipe, data: PreparedData, minutes: float | None) -> None:
        """Store what this run is. The record comes first: it marks the folder as ours to write in."""
        folder = data.folder.resolve()
        places = {"absolute": folder, "relative": os.path.relpath(folder, self.folder.resolve())}
        content = {"data": {**places, "fingerprint": data.fingerprint}, "minutes": minutes}
        write_record(self.folder / runs.RECORD, runs.FORMAT_VERSION, content)
        self.write_recipe(recipe)

    def write_recipe(self, recipe: Recipe) -> None:
        with atomic_file(self.folder / runs.RECIPE) as file:
            file.write(dump_recipe(recipe).encode())

    def log(self, event: str, step: int, **values: Any) -> None:
        with writing(self.folder / runs.LOG), (self.folder / runs.LOG).open("ab") as file:
            file.write(to_json({"event": event, "step": step, **values}).encode() + b"\n")

    def scores(self, event: str, step: int | None = None) -> Validation | None:
        """The latest such validation as it was logged, which is without its samples."""
        names = {field.name for field in fields(Validation)} - {"samples", "parts"}
        for logged in reversed(runs.read_log(self.folder)):
            if logged["event"] == event and step in (None, logged["step"]) and names <= logged.keys():
                return Validation(**{name: logged[name] for name in names}, samples=[], parts=logged.get("parts", {}))
        return None

    def rewind(self, step: int) -> float:
        """Forget what was logged after `step`, which is about to happen again. Returns the seconds spent up to it."""
        events = [event for event in runs.read_log(self.folder) if 0 < step >= event["step"]]
        with atomic_file(self.folder / runs.LOG) as file:
            file.writelines(to_json(event).encode() + b"\n" for event in events)
        for leftover in (self.folder / runs.CHECKPOINTS).glob(".step-*"):
            shutil.rmtree(leftover, ignore_errors=True)
        return max((event.get("seconds") or 0 for event in events), default=0)

    def save(self, step: int, model: TrainedModel, state: dict[str, Tensor]) -> None:
        with atomic_folder(runs.checkpoint_folder(self.folder, step)) as folder:
            save_model(folder, model)
            checksum = write_tensors(folder / _STATE, as_arrays(state))
            write_record(folder / _STATE_RECORD, runs.FORMAT_VERSION, {"crc32": checksum})

    def restore(self, step: int) -> tuple[TrainedModel, dict[str, Tensor]]:
        folder = runs.checkpoint_folder(self.folder, step)
        checksum = read_record(folder / _STATE_RECORD, runs.FORMAT_VERSION, {"crc32": int})["crc32"]
        return load_model(folder), as_tensors(read_tensors(folder / _STATE, checksum))

    def resumable_step(self) -> int:
        """The step of the latest whole checkpoint, or 0 if there is none yet. Damaged later ones are set aside."""
        damaged: dict[Path, NmtError] = {}
        for step, folder in reversed(runs.checkpoints(self.folder).items()):
            if problem := damage(self.restore, step):
                damaged[folder] = problem
                continue
            for path, problem in damaged.items():
                shutil.rmtree(aside := path.with_name(f"damaged-{path.name}"), ignore_errors=True)
                log.warning(f"{problem} Going back to {folder}, and keeping the damaged one as {path.rename(aside)}.")
            return step
        for problem in damaged.values():
            raise NmtError(f"{problem} {self.folder} has no earlier checkpoint. Start again with {named('out')}.")
        return 0

    def step_to_rebuild_from(self) -> int | None:
        """None if the final model is whole. If it is damaged, the run becomes unfinished, to make it again."""
        if not (problem := damage(load_model, self.folder)):
            return None
        if not (step := self.resumable_step()):
            raise problem
        log.warning("The final model of %s is damaged. Making it again from the checkpoints.", self.folder)
        (self.folder / runs.MODEL_RECORD).unlink()
        return step

    def prune(self, settings: TrainingSettings, steps: int) -> None:
        """Keep the latest checkpoints, the best, and those to average. Only the latest two keep their optimiser."""
        saved = runs.checkpoints(self.folder)
        validations = (event for event in runs.read_log(self.folder) if event["event"] == "valid")
        scores = {event["step"]: event["bleu"] for event in validations if event["step"] in saved}
        best = sorted(scores, key=scores.__getitem__)[-1:]
        keep = {*list(saved)[-settings.keep_checkpoints :], *best, *steps_to_average(settings, steps)}
        for step, folder in list(saved.items())[:-2]:
            if step not in keep and all(map(is_part, folder.glob("[!.]*"))):  # a user may have left a file there
                remove_folder(folder)
            for name in (_STATE_RECORD, _STATE):
                (folder / name).unlink(missing_ok=True)

    def average(self, settings: TrainingSettings, steps: int) -> TrainedModel:
        folders = []
        for step in steps_to_average(settings, steps):
            if problem := damage(load_model, folder := runs.checkpoint_folder(self.folder, step)):
                log.warning("The checkpoint of update %d is left out of the average: %s", step, problem)
            else:
                folders.append(folder)
        if len(folders) > 1:
            log.info("The final model is the mean of the last %d checkpoints.", len(folders))
        return average_models(folders)

    def reopen(self, steps: int) -> None:
        """Make a finished run unfinished, keeping its model."""
        with atomic_folder(kept := self.folder / f"model-at-{steps}") as folder:
            save_model(folder, load_model(self.folder))
        (self.folder / runs.MODEL_RECORD).unlink()
        log.info("The model that this run had ended with is kept as %s.", kept)


def steps_to_average(settings: TrainingSettings, steps: int) -> list[int]:
    every = settings.save_every or steps
    return [*range(every, steps, every), steps][-settings.average_last :]
