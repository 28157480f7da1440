"""From what a user calls a model (nothing, a run, a folder, a file or a name on the hub) to the model itself."""

import logging
from pathlib import Path

from nmt.errors import Call, Message, NmtError
from nmt.families import FAMILIES, get_family
from nmt.families.migration import migrate_model_record, migrate_vocabulary_record
from nmt.store import runs
from nmt.store.models import TrainedModel, model_from_record, read_model_record
from nmt.system.outputs import recover
from nmt.system.records import DamagedFileError, NewerFormatError, damaged_file_error
from nmt.vocabulary import VOCABULARY_RECORD, Vocabulary, read_vocabulary_record

log = logging.getLogger(__name__)


def open_model(name: str | Path | None) -> TrainedModel:
    """Open any model. With no name it is the newest run's, and an unfinished run gives its latest whole checkpoint."""
    folder = runs.newest_run() if name is None else Path(name)
    recover(folder)
    is_ours = runs.is_run(folder) or (folder / runs.MODEL_RECORD).exists()
    if not is_ours and (isinstance(name, str) or folder.exists()):  # A `Path` is never a name on the hub.
        from nmt.families.firefox.folder import find_model_file

        if file := find_model_file(folder):
            from nmt.families.firefox.importing import import_model

            return import_model(file, given_as=folder)
        from nmt.families.huggingface import hub, importing

        if checkpoint := hub.find_checkpoint(str(name)):
            return importing.import_model(checkpoint)
    model = load_latest_whole_model(folder)
    if model.folder != folder:
        log.info("Using %s: the run is unfinished.", model.folder)
    elif name is None:
        log.info("Using %s, the newest run.", folder)
    return model


def open_vocabulary(name: str | Path) -> Vocabulary:
    """The vocabulary of any model, or of prepared data."""
    if (Path(name) / VOCABULARY_RECORD).is_file():
        return load_vocabulary(Path(name))
    return open_model(name).vocabulary


def load_model(folder: Path) -> TrainedModel:
    """Load a folder that `save_model` wrote, in this release or an earlier one."""
    record = read_model_record(folder)
    vocabulary = load_vocabulary(folder)
    model = model_from_record(folder, migrate_model_record(record, vocabulary), vocabulary)
    _check_family(model.config.family, folder / runs.MODEL_RECORD)
    return model


def load_vocabulary(folder: Path) -> Vocabulary:
    """Load what `Vocabulary.save` wrote, in this release or an earlier one."""
    record = migrate_vocabulary_record(read_vocabulary_record(folder), folder)
    _check_family(record.get("family"), folder / VOCABULARY_RECORD)
    return get_family(record["family"]).vocabulary_class.from_record(folder, record)


def _check_family(name: str | None, record_path: Path) -> None:
    if name is None:
        raise damaged_file_error(record_path, "it does not say which kind of model it belongs to")
    if name not in FAMILIES:
        raise NewerFormatError(
            f"{record_path} is of the family {name[:40]!r}, which this nmt does not know.", "Upgrade nmt to open it."
        )


def load_latest_whole_model(folder: Path) -> TrainedModel:
    *newer, oldest = runs.model_folders(folder)
    for candidate in newer:
        try:
            return load_model(candidate)
        except DamagedFileError as error:
            log.warning(Message(error.message, " Trying the checkpoint before it."))
    try:
        return load_model(oldest)
    except DamagedFileError as error:
        if oldest != folder or not runs.checkpoints(folder):
            raise
        rebuild = Message(" Or run ", Call("train", folder), ", which makes it again from the checkpoints.")
        raise NmtError(error.problem, Message(error.advice, rebuild)) from error
