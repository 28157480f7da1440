"""`export`: writing a model for another tool, whose engine computes the standard network."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from nmt.engines.probing.verdict import judge
from nmt.errors import Argument, Message, NmtError
from nmt.families.exporting import ctranslate2, firefox, huggingface
from nmt.families.exporting.folder import EXPORT_RECORD, FORMAT_VERSION
from nmt.families.loading import open_model
from nmt.store.claims import claim_folder
from nmt.store.models import TrainedModel


def _measure_inputs(model: TrainedModel) -> dict[str, float]:
    from nmt.engines.pytorch.calibrating import largest_inputs  # Only this export needs torch.

    return largest_inputs(model)


_EXPORTERS: dict[str, Callable[[TrainedModel, Path], None]] = {
    "ctranslate2": ctranslate2.export,
    "huggingface": huggingface.export,
    "firefox": partial(firefox.export, measure_inputs=_measure_inputs),
}


@dataclass(frozen=True)
class ExportResult:
    folder: Path
    files: list[Path]


def export(
    model: str | Path | None = None, *, to: Literal["ctranslate2", "huggingface", "firefox"], out: str | Path
) -> ExportResult:
    """Write a model, by default the newest run's, into a folder that works without nmt."""
    if to not in _EXPORTERS:
        raise NmtError(Message(Argument("to", to), " is not a format."), f"Give {' or '.join(_EXPORTERS)}.")
    with claim_folder(Path(out), [model], EXPORT_RECORD, FORMAT_VERSION) as folder:
        trained = open_model(model)
        _check_network(trained)
        _EXPORTERS[to](trained, folder)
    return ExportResult(Path(out), sorted(Path(out).iterdir()))


def _check_network(model: TrainedModel) -> None:
    verdict = judge(model)
    if not verdict.is_standard:
        advice = "Translate with nmt itself."
        if not verdict.is_as_trained:
            advice = "The model was trained without the edits, so an unedited nmt can export it."
        raise NmtError(f"nmt/model/ is edited, and an export of {model.folder} would run the unedited network.", advice)
