"""The folder that an export fills."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path

from nmt.store.models import METADATA_FIELDS, ModelMetadata, TrainedModel
from nmt.system.claims import claim_folder
from nmt.system.records import read_record, write_record
from nmt.vocabulary import VOCABULARY_RECORD

FORMAT_VERSION = 1
RECORD = "nmt-export.json"
_FIELDS = {"files": list[str], "about": METADATA_FIELDS}


def claim_export(out: Path, model: str | Path | None) -> AbstractContextManager[Path]:
    return claim_folder(out, [model], RECORD, FORMAT_VERSION)


@contextmanager
def export_folder(folder: Path, model: TrainedModel) -> Iterator[Path]:
    """Start a folder with the files of the model's vocabulary, and end it with our record."""
    model.vocabulary.save(folder)
    (folder / VOCABULARY_RECORD).unlink()  # only nmt reads it
    yield folder
    files = sorted(path.name for path in folder.iterdir())
    write_record(
        folder / RECORD, FORMAT_VERSION, {"files": files, "about": replace(model.metadata, licence=None).record}
    )


def exported_metadata(folder: Path) -> ModelMetadata | None:
    """What an export of ours noted about its model, for which the other format has no place."""
    if not (folder / RECORD).is_file():
        return None
    return ModelMetadata.read(read_record(folder / RECORD, FORMAT_VERSION, _FIELDS)["about"], folder / RECORD)
