"""Checkpoint averaging (§6.1)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from nmt.errors import Argument, Message, NmtError
from nmt.families.loading import load_model
from nmt.store import runs
from nmt.store.claims import claim_folder
from nmt.store.models import FORMAT_VERSION, TrainedModel, save_model


@dataclass(frozen=True)
class AverageResult:
    """What `average` returns."""

    folder: Path
    models: list[Path]  # These are the model folders that were averaged.


def average(*models: str | Path, out: str | Path, last: int | None = None) -> AverageResult:
    """Write the mean of several checkpoints or models to the folder `out`.

    A single run stands for all of its checkpoints. With `last`, only that many at the end of the list are averaged.
    """
    out = Path(out)
    paths = [Path(model) for model in models]
    folders = _model_folders(paths)
    if not folders:
        raise NmtError("There is nothing to average.", "Name a run, or several models.")
    if last is not None:
        if not 1 <= last <= len(folders):
            problem = Message(Argument("last", last), f" must be from 1 to the {len(folders)} there are.")
            raise NmtError(problem, "Change it.")
        folders = folders[-last:]
    with claim_folder(out, [*paths, *folders], runs.MODEL_RECORD, FORMAT_VERSION) as folder:
        save_model(folder, average_models(folders))
    return AverageResult(out, folders)


def _model_folders(paths: list[Path]) -> list[Path]:
    """The checkpoints of a single run, oldest first, or else the one model that each path stands for."""
    if len(paths) == 1:
        checkpoints = runs.checkpoints(paths[0])
        if checkpoints:
            return list(checkpoints.values())
    return [runs.model_folder(path) for path in paths]


def average_models(folders: Sequence[Path]) -> TrainedModel:
    """The first of the models in `folders`, with the mean of all their weights."""
    first, *others = models = [load_model(folder) for folder in folders]
    for model in others:
        difference = _incompatibility(model, first)
        if difference:
            raise NmtError(
                f"{model.folder} has another {difference} than {first.folder}.", "Average checkpoints of one run."
            )
    means = {}
    for name in first.weights:
        total = first.weights[name].astype(np.float64)
        for model in others:
            total += model.weights[name]
        means[name] = (total / len(models)).astype(np.float32)
    return replace(first, weights=means, folder=None)


def _incompatibility(model: TrainedModel, other: TrainedModel) -> str | None:
    """The word for what keeps two models from being averaged, or None. Their dropout may differ."""
    if replace(model.config, dropout=other.config.dropout) != other.config:
        return "shape"
    if model.vocabulary.digest != other.vocabulary.digest:
        return "vocabulary"
    return None
