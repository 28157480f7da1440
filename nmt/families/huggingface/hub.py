"""From a name on the Hugging Face hub to a folder."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nmt.errors import NmtError
from nmt.families.exporting.folder import EXPORT_RECORD
from nmt.families.huggingface.files import CARD, CONFIG, TOKENIZER_CONFIG, WEIGHTS, weight_files
from nmt.families.huggingface.importing import possible_families
from nmt.store.runs import RUNS

log = logging.getLogger(__name__)

_HUB_NAME = re.compile(r"(?P<owner>\w[\w.-]*)/\w[\w.-]*", re.ASCII)


def find_checkpoint(name: str) -> Path | None:
    """The folder of a transformers model, downloaded if need be. What looks like a local path never goes to the hub."""
    if (Path(name) / CONFIG).is_file():
        return Path(name)
    match = _HUB_NAME.fullmatch(name)
    if not match or match["owner"] in (RUNS.name, "prepared") or Path(match["owner"]).exists():
        return None
    return _find_in_cache(name) or _download(name)


def _find_in_cache(name: str) -> Path | None:
    """The folder of an earlier download, if that is whole. It is used without asking the network."""
    from huggingface_hub import try_to_load_from_cache

    with _explaining_failure(name):
        config = try_to_load_from_cache(name, CONFIG)
    if not isinstance(config, str):
        return None
    folder = Path(config).parent
    has_vocabulary = any(
        all((folder / file).is_file() for file in family.vocabulary_class.FILES)
        for family in possible_families(folder, name)
    )
    weights = weight_files(folder)
    return folder if has_vocabulary and weights and all(path.is_file() for path in weights) else None


def _download(name: str) -> Path:
    """Download file by file. On a terminal, the hub's client draws a bar for each."""
    from huggingface_hub import hf_hub_download, list_repo_files

    def fetch(file: str) -> Path:
        with _explaining_failure(name):
            return Path(hf_hub_download(name, file))

    with _explaining_failure(name):
        offered = list_repo_files(name)
    log.info("Downloading %s from the Hugging Face hub.", name)
    folder = fetch(CONFIG).parent
    wanted = []
    for family in possible_families(folder, name):  # Another architecture is refused before its weights come.
        wanted += [*family.vocabulary_class.FILES, *family.vocabulary_class.OPTIONAL_FILES, *family.extra_files]
    wanted += [TOKENIZER_CONFIG, CARD, EXPORT_RECORD]
    wanted += [file for file in WEIGHTS if file in offered][:1]  # The weights come last, and mark a whole download.
    for file in wanted:
        if file in offered and not (folder / file).is_file():
            fetch(file)
    shards = weight_files(folder)
    for number, shard in enumerate(shards, 1):
        if not shard.is_file():
            log.info("Downloading part %d of %d.", number, len(shards))
            fetch(shard.name)
    return folder


@contextmanager
def _explaining_failure(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The client lets through the errors of whichever HTTP library it uses.
        cause = str(error.__cause__ or error).strip().partition("\n")[0].rstrip(".").removesuffix(": None")
        raise NmtError(
            f"{name} is not a folder, and could not be downloaded from the Hugging Face hub ({cause}).",
            "Check the name and the network, or give the path of a copy.",
        ) from error
