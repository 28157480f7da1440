"""Checkpoint averaging (§6.1)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from nmt.errors import Argument, Message, NmtError
from nmt.families.loading import open_model
from nmt.store import runs
from nmt.store.claims import claim_folder
from nmt.store.models import FORMAT_VERSION, TrainedModel, save_model
from nmt.store.probes import same_network
from nmt.training.extending import extend_embeddings
from nmt.training.kinship import check_shared_start


@dataclass(frozen=True)
class AverageResult:
    """What `average` returns."""

    folder: Path
    models: list[Path]  # These are the model folders that were averaged.


def average(*models: str | Path, out: str | Path, last: int | None = None) -> AverageResult:
    """Write the mean of several checkpoints or models to the folder `out`.

    A single run stands for all of its checkpoints. With `last`, only that many at the end of the list are averaged.
    Models that share no start, such as those of two seeds, are refused.
    """
    out = Path(out)
    names = _model_names(models)
    if not names:
        raise NmtError("There is nothing to average.", "Name a run, or several models.")
    if last is not None:
        if not 1 <= last <= len(names):
            problem = Message(Argument("last", last), f" must be from 1 to the {len(names)} there are.")
            raise NmtError(problem, "Change it.")
        names = names[-last:]
    paths = [Path(name) for name in names]
    with claim_folder(out, [*models, *paths], runs.MODEL_RECORD, FORMAT_VERSION) as folder:
        first, *others = _with_one_vocabulary([open_model(name) for name in names])
        for model, path in zip(others, paths[1:], strict=True):
            if difference := _incompatibility(model, first):
                raise NmtError(f"{path} has another {difference} than {paths[0]}.", "Average checkpoints of one run.")
            check_shared_start(first, model, (paths[0], path))
        save_model(folder, average_models([first, *others]))
    return AverageResult(out, paths)


def _model_names(names: Sequence[str | Path]) -> list[str | Path]:
    """The checkpoints of a single run, oldest first, or else the one model that each name stands for."""
    if len(names) == 1:
        checkpoints = runs.checkpoints(Path(names[0]))
        if checkpoints:
            return list(checkpoints.values())
    return [runs.model_folder(Path(name)) if runs.is_run(Path(name)) else name for name in names]


def _with_one_vocabulary(models: list[TrainedModel]) -> list[TrainedModel]:
    """Fine-tuning may add characters to a vocabulary. The parent then gets the rows that its child started from."""
    largest = max((model.vocabulary for model in models), key=len)
    return [
        extend_embeddings(model, largest) if largest.is_extension_of(model.vocabulary) else model for model in models
    ]


def average_models(models: Sequence[TrainedModel]) -> TrainedModel:
    """The first of the models, with the mean of all their weights."""
    first, *others = models
    means = {}
    for name in first.weights:
        total = first.weights[name].astype(np.float64)
        for model in others:
            total += model.weights[name]
        means[name] = (total / len(models)).astype(np.float32)
    return replace(first, weights=means, folder=None)


def _incompatibility(model: TrainedModel, other: TrainedModel) -> str | None:
    """The word for what keeps two models from being averaged, or None. Their dropouts may differ."""
    if replace(model.config, **other.config.to_settings().dropouts()) != other.config:
        return "shape"
    if model.vocabulary.digest != other.vocabulary.digest:
        return "vocabulary"
    # The code of the network may have been edited between the two.
    shapes, other_shapes = ({name: array.shape for name, array in each.weights.items()} for each in (model, other))
    if shapes != other_shapes or not same_network(model.probe, other.probe):
        return "network"
    return None
