"""From a name on the Hugging Face hub to a folder."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nmt.errors import NmtError
from nmt.families.exporting.folder import RECORD
from nmt.families.huggingface.files import (
    CARD,
    CONFIG,
    SPECIAL_TOKENS,
    TOKENIZER,
    TOKENIZER_CONFIG,
    WEIGHTS,
    weight_files,
)
from nmt.families.huggingface.importing import read_config
from nmt.store.runs import RUNS

log = logging.getLogger(__name__)

_HUB_NAME = re.compile(r"(\w[\w.-]*)/\w[\w.-]*", re.ASCII)


def find(name: str) -> Path | None:
    """The folder of a Hugging Face model, downloaded if need be. What looks like a local path never goes to the hub."""
    if (Path(name) / CONFIG).is_file():
        return Path(name)
    match = _HUB_NAME.fullmatch(name)
    if not match or match[1] in (RUNS.name, "prepared") or Path(match[1]).exists():
        return None
    return _cached(name) or _download(name)


def _cached(name: str) -> Path | None:
    """An earlier download, which spares the network."""
    from huggingface_hub import try_to_load_from_cache

    with _explaining(name):
        config = try_to_load_from_cache(name, CONFIG)
    if not isinstance(config, str):
        return None
    folder = Path(config).parent
    family, _ = read_config(folder, name)
    needed = [*(weights := weight_files(folder)), *(folder / file for file in family.FAMILY.FILES)]
    return folder if weights and all(path.is_file() for path in needed) else None


def _download(name: str) -> Path:
    """File by file, for each of which the client draws a bar on a terminal."""
    from huggingface_hub import hf_hub_download, list_repo_files

    def fetch(file: str) -> Path:
        with _explaining(name):
            return Path(hf_hub_download(name, file)).parent

    with _explaining(name):
        offered = list_repo_files(name)
    log.info("Downloading %s from the Hugging Face hub.", name)
    folder = fetch(CONFIG)
    family, config = read_config(folder, name)  # another architecture is refused before its weights come
    more = (SPECIAL_TOKENS, TOKENIZER) if config["model_type"] == "m2m_100" else ()
    wanted = [*family.FAMILY.FILES, *family.FAMILY.OPTIONAL_FILES, *more, TOKENIZER_CONFIG, CARD, RECORD]
    wanted += [file for file in WEIGHTS if file in offered][:1]  # last, so that they mark a whole download
    for file in wanted:
        if file in offered and not (folder / file).is_file():
            fetch(file)
    for number, shard in enumerate(shards := weight_files(folder), 1):
        if not shard.is_file():
            log.info("Downloading part %d of %d.", number, len(shards))
            fetch(shard.name)
    return folder


@contextmanager
def _explaining(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the client lets through those of whichever HTTP library it uses
        cause = str(error.__cause__ or error).strip().partition("\n")[0].rstrip(".").removesuffix(": None")
        raise NmtError(
            f"{name} is not a folder, and could not be downloaded from the Hugging Face hub ({cause}). "
            "Check the name and the network, or give the path of a copy."
        ) from error
