"""From a name on the Hugging Face hub to a folder."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from nmt.errors import NmtError
from nmt.families.exporting.folder import EXPORT_RECORD
from nmt.families.huggingface.files import (
    ADDED_TOKENS,
    CARD,
    CONFIG,
    SPECIAL_TOKENS,
    TOKENIZER_CONFIG,
    WEIGHTS,
    weight_files,
)
from nmt.families.huggingface.importing import possible_families
from nmt.store.runs import RUNS

log = logging.getLogger(__name__)

# A revision is a branch, a tag or a commit. It may have slashes, as `refs/pr/1` does.
_HUB_NAME = re.compile(
    r"(?P<repository>(?P<owner>\w[\w.-]*)/\w[\w.-]*)(?:@(?P<revision>\w[\w.-]*(?:/\w[\w.-]*)*))?", re.ASCII
)


def find_checkpoint(name: str) -> Path | None:
    """The folder of a transformers model, downloaded if need be. What looks like a local path never goes to the hub."""
    if (Path(name) / CONFIG).is_file():
        return Path(name)
    match = _HUB_NAME.fullmatch(name)
    if not match or match["owner"] in (RUNS.name, "prepared") or Path(match["owner"]).exists():
        return None
    repository, revision = match["repository"], match["revision"]
    folder = _find_in_cache(name, repository, revision)
    if folder is None:
        return _download(name, repository, revision)
    unknown = [file for file in _tokenizer_files(folder, name) if not _is_accounted_for(folder, file)]
    if _has_weights(folder) and not unknown:
        return folder  # A whole copy is used without asking the network.
    try:
        return _download(name, repository, revision=folder.name)  # The hub names a copy's folder after its commit.
    except NmtError as error:
        if not (_has_weights(folder) and _has_vocabulary(folder, name)):
            raise
        log.warning(
            f"The cached copy of {name} has no {' or '.join(unknown)}, and the hub could not be asked "
            f"whether it should ({_cause(error.__cause__ or error)}). Any tokens that such a file adds are not read."
        )
        return folder


def _find_in_cache(name: str, repository: str, revision: str | None) -> Path | None:
    """The folder of an earlier download, which another program may have made of only some of the files."""
    from huggingface_hub import try_to_load_from_cache

    with _explaining_failure(name):
        config = try_to_load_from_cache(repository, CONFIG, revision=revision)
    return Path(config).parent if isinstance(config, str) else None


def _tokenizer_files(folder: Path, name: str) -> list[str]:
    """Every file that could bear on the ids of the model in `folder`. Another architecture is refused here."""
    files = []
    for family in possible_families(folder, name):
        files += [*family.vocabulary_class.FILES, *family.vocabulary_class.OPTIONAL_FILES, *family.extra_files]
    return list(dict.fromkeys([*files, TOKENIZER_CONFIG, SPECIAL_TOKENS, ADDED_TOKENS]))


def _absence_marker(folder: Path, file: str) -> Path:
    """The empty file by which the hub's cache notes that a commit has no such `file`."""
    return folder.parents[1] / ".no_exist" / folder.name / file


def _is_accounted_for(folder: Path, file: str) -> bool:
    return (folder / file).is_file() or _absence_marker(folder, file).is_file()


def _has_weights(folder: Path) -> bool:
    weights = weight_files(folder)
    return bool(weights) and all(path.is_file() for path in weights)


def _has_vocabulary(folder: Path, name: str) -> bool:
    return any(
        all((folder / file).is_file() for file in family.vocabulary_class.FILES)
        for family in possible_families(folder, name)
    )


def _download(name: str, repository: str, revision: str | None) -> Path:
    """Download the files that the cache lacks, one by one. On a terminal, the hub's client draws a bar for each."""
    from huggingface_hub import hf_hub_download, list_repo_files

    with _explaining_failure(name):
        offered = list_repo_files(repository, revision=revision)
        folder = Path(hf_hub_download(repository, CONFIG, revision=revision)).parent

    def fetch(file: str) -> None:
        with _explaining_failure(name):
            hf_hub_download(repository, file, revision=folder.name)  # A branch may move on meanwhile.

    tokenizer_files = _tokenizer_files(folder, name)
    wanted = [file for file in (*tokenizer_files, CARD, EXPORT_RECORD) if file in offered]
    if not _has_weights(folder):
        log.info("Downloading %s from the Hugging Face hub.", name)
        wanted += [file for file in WEIGHTS if file in offered][:1]
    for file in wanted:
        if not (folder / file).is_file():
            fetch(file)
    shards = weight_files(folder)
    for number, shard in enumerate(shards, 1):
        if not shard.is_file():
            log.info("Downloading part %d of %d.", number, len(shards))
            fetch(shard.name)

    for marker in (_absence_marker(folder, file) for file in tokenizer_files if file not in offered):
        with suppress(OSError):  # A container's cache may be read-only.
            marker.parent.mkdir(parents=True, exist_ok=True)
            marker.touch()
    return folder


@contextmanager
def _explaining_failure(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The client lets through the errors of whichever HTTP library it uses.
        raise NmtError(
            f"{name} is not a folder, and could not be downloaded from the Hugging Face hub ({_cause(error)}).",
            "Check the name and the network, or give the path of a copy.",
        ) from error


def _cause(error: BaseException) -> str:
    return str(error.__cause__ or error).strip().partition("\n")[0].rstrip(".").removesuffix(": None")
