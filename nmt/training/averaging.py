"""The mean of several checkpoints (§6.1)."""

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
    folder: Path
    models: list[Path]  # those that it is the mean of


def average(*models: str | Path, out: str | Path, last: int | None = None) -> AverageResult:
    """Write the mean of checkpoints or model folders, or of one run's checkpoints, or of the `last` of them."""
    out, given = Path(out), [Path(model) for model in models]
    saved = list(runs.checkpoints(given[0]).values()) if len(given) == 1 else []
    if not (folders := saved or [runs.model_folder(model) for model in given]):
        raise NmtError("There is nothing to average.", "Name a run, or several models.")
    if last is not None and not 1 <= last <= len(folders):
        raise NmtError(
            Message(Argument("last", last), f" must be from 1 to the {len(folders)} there are."), "Change it."
        )
    folders = folders[-(last or 0) :]
    with claim_folder(out, [*given, *folders], runs.MODEL_RECORD, FORMAT_VERSION) as folder:
        save_model(folder, average_models(folders))
    return AverageResult(out, folders)


def average_models(folders: Sequence[Path]) -> TrainedModel:
    first = load_model(folders[0])
    sums = {name: weight.astype(np.float64) for name, weight in first.weights.items()}
    for folder in folders[1:]:
        other = load_model(folder)
        same_shape = replace(other.config, dropout=first.config.dropout) == first.config
        if not same_shape or other.vocabulary.digest != first.vocabulary.digest:
            what = "vocabulary" if same_shape else "shape"
            raise NmtError(f"{folder} has another {what} than {folders[0]}.", "Average checkpoints of one run.")
        for name, weight in other.weights.items():
            sums[name] += weight
    mean = {name: (total / len(folders)).astype(np.float32) for name, total in sums.items()}
    return replace(first, weights=mean, folder=None)
