"""`export`: writing a model for another tool."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from nmt.errors import Argument, Message, NmtError
from nmt.families.exporting import ctranslate2, huggingface
from nmt.families.exporting.folder import EXPORT_RECORD, FORMAT_VERSION
from nmt.families.loading import open_model
from nmt.store.claims import claim_folder

_EXPORTERS = {"ctranslate2": ctranslate2.export, "huggingface": huggingface.export}


@dataclass(frozen=True)
class ExportResult:
    folder: Path
    files: list[Path]


def export(
    model: str | Path | None = None, *, to: Literal["ctranslate2", "huggingface"], out: str | Path
) -> ExportResult:
    """Write a model, by default the newest run's, into a folder that works without nmt."""
    if to not in _EXPORTERS:
        raise NmtError(Message(Argument("to", to), " is not a format."), f"Give {' or '.join(_EXPORTERS)}.")
    with claim_folder(Path(out), [model], EXPORT_RECORD, FORMAT_VERSION) as folder:
        _EXPORTERS[to](open_model(model), folder)
    return ExportResult(Path(out), sorted(Path(out).iterdir()))
