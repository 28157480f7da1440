"""From what a user calls a model (nothing, a run, a folder, a hub name) to the model itself."""

import logging
from pathlib import Path

from nmt.errors import NmtError
from nmt.store import runs
from nmt.store.models import TrainedModel, load_model
from nmt.system.outputs import recover
from nmt.system.records import NewerFormatError
from nmt.vocabulary import VOCABULARY_RECORD, Vocabulary

log = logging.getLogger(__name__)


def open_model(name: str | Path | None) -> TrainedModel:
    """Load a model. With no name it is the newest run's; an unfinished run gives its latest whole checkpoint."""
    folder = runs.newest_run() if name is None else Path(name)
    recover(folder)
    ours = runs.is_run(folder) or (folder / runs.MODEL_RECORD).exists()
    if not ours and (isinstance(name, str) or folder.exists()):  # a Path is never a hub name
        from nmt.families.huggingface import hub, importing

        if found := hub.find(str(name)):
            return importing.load(found)
    *newer, oldest = runs.model_folders(folder)
    for candidate in newer:
        try:
            return _load(candidate, folder, announce=name is None)
        except NewerFormatError:
            raise
        except NmtError as error:
            log.warning("%s Trying the checkpoint before it.", error)
    try:
        return _load(oldest, folder, announce=name is None)
    except NmtError as error:
        if isinstance(error, NewerFormatError) or oldest != folder or not runs.checkpoints(folder):
            raise
        raise NmtError(f"{error} Or run `nmt train {folder}`, which makes it again from the checkpoints.") from error


def open_vocabulary(name: str | Path) -> Vocabulary:
    """The vocabulary of a model, or of prepared data."""
    folder = Path(name)
    return Vocabulary.load(folder) if (folder / VOCABULARY_RECORD).is_file() else open_model(name).vocabulary


def _load(candidate: Path, folder: Path, announce: bool) -> TrainedModel:
    model = load_model(candidate)
    if candidate != folder:
        log.info("Using %s: the run is unfinished.", candidate)
    elif announce:
        log.info("Using %s, the newest run.", folder)
    return model
