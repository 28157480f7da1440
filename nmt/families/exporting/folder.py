"""The record that an export gets, for what the other tool's format has no place for."""

from dataclasses import asdict
from pathlib import Path
from typing import TypedDict

from nmt.store.models import ModelMetadata, TrainedModel
from nmt.system.checks import check
from nmt.system.records import read_record, write_record

FORMAT_VERSION = 1
EXPORT_RECORD = "nmt-export.json"


class _ExportRecord(TypedDict):
    files: list[str]
    about: ModelMetadata


def write_export_record(folder: Path, model: TrainedModel) -> None:
    """Write it last, since it lists the other files."""
    files = sorted(path.name for path in folder.iterdir())
    write_record(folder / EXPORT_RECORD, FORMAT_VERSION, {"files": files, "about": asdict(model.metadata)})


def exported_metadata(folder: Path) -> ModelMetadata | None:
    """What an export of ours noted about its model, or None if the folder is no such export."""
    if not (folder / EXPORT_RECORD).is_file():
        return None
    return check(read_record(folder / EXPORT_RECORD, FORMAT_VERSION, _ExportRecord)["about"], ModelMetadata)
