"""The models that came from one host. Each has a folder that is named for its files, and so never changes."""

import hashlib
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TypedDict

from nmt.errors import NmtError
from nmt.families.mozilla.listing import ReleasedModel, read_entry, read_listing
from nmt.system import cache_folder
from nmt.system.downloading import unwritable_cache_error
from nmt.system.manifest import altered_files, compute_checksums
from nmt.system.outputs import atomic_file, locked
from nmt.system.records import DamagedFileError, read_record, write_record

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
RECORD = "released.json"
_LISTING = "models.json"


class _CacheRecord(TypedDict):
    host: str
    entry: dict[str, Any]  # This is the model's entry in the registry.
    sha256: dict[str, str]  # This has the checksum of each file as it arrived.


class ModelCache:
    def __init__(self, host: str) -> None:
        self.host = host
        self.root = cache_folder() / "firefox" / _digest(host)

    def folder(self, model: ReleasedModel) -> Path:
        return self.root / f"{model.source}_{model.target}_{_digest((model.sha256, model.size, model.files))}"

    def models(self) -> list[ReleasedModel]:
        """The models that have a readable record, oldest first. Their files are checked only by `is_whole`."""
        dated = []
        for folder in self.root.glob("[!.]*/"):
            with suppress(DamagedFileError, OSError):
                model = read_entry(_read_record(folder)["entry"])
                if model and self.folder(model) == folder:
                    dated.append(((folder / RECORD).stat().st_mtime_ns, model))
        return [model for _, model in sorted(dated, key=lambda item: item[0])]

    def other_hosts(self) -> list[str]:
        """The other hosts from which there are models in the cache."""
        hosts = set()
        for folder in self.root.parent.glob("*/[!.]*/"):
            with suppress(NmtError):
                hosts.add(_read_record(folder)["host"])
        return sorted(hosts - {self.host})

    def is_whole(self, model: ReleasedModel) -> bool:
        """Whether the weights have the registry's checksum, and the vocabularies those that they arrived with."""
        weights, *vocabularies = (name for name, _ in model.files)
        try:
            recorded = _read_record(self.folder(model))["sha256"]
            checksums = {weights: model.sha256} | {name: recorded.get(name, "") for name in vocabularies}
            return not altered_files(self.folder(model), checksums)
        except (DamagedFileError, OSError):
            return False

    @contextmanager
    def adding(self, model: ReleasedModel) -> Iterator[tuple[Path, Path]]:
        """Provide a folder to fill, which then becomes the model's, and one for unfinished downloads. Hold the lock."""
        parts = self._parts(model)
        unpacked = parts / "unpacked"
        try:
            shutil.rmtree(unpacked, ignore_errors=True)
            unpacked.mkdir(parents=True)
            yield unpacked, parts
            checksums = compute_checksums(unpacked, (name for name, _ in model.files))
            record = {"host": self.host, "entry": model.entry, "sha256": checksums}
            write_record(unpacked / RECORD, FORMAT_VERSION, record)
            unpacked.rename(self.folder(model))
        except OSError as error:
            raise unwritable_cache_error(self.root, error) from error
        finally:
            shutil.rmtree(unpacked, ignore_errors=True)
            with suppress(OSError):
                parts.rmdir()

    def discard(self, model: ReleasedModel) -> None:
        """Delete a model's folder. Hold the lock."""
        if os.path.lexists(self.folder(model)):
            shutil.rmtree(self.folder(model))

    def remove_leftovers(self) -> None:
        """Delete unfinished downloads that nobody is working on, and folders that have lost their record."""
        for folder in set(self.root.glob("*/")) - set(map(self.folder, self.models())):
            name = folder.name.removeprefix(".").removesuffix(".download")
            with suppress(NmtError), locked(self.root / f".{name}.lock", NmtError("It is being downloaded.")):
                shutil.rmtree(folder, ignore_errors=True)

    @contextmanager
    def lock(self, model: ReleasedModel) -> Iterator[None]:
        """Be the only thread of any process that changes this model's folder."""
        path = self.root / f".{self.folder(model).name}.lock"
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            path.touch()
        except OSError as error:
            raise unwritable_cache_error(self.root, error) from error
        busy = NmtError(f"Waiting for another download of {model}.")
        with ExitStack() as stack:
            try:
                stack.enter_context(locked(path, busy))
            except NmtError as error:
                if error is not busy:
                    raise
                log.info(busy.problem)
                stack.enter_context(locked(path, None))
            yield

    def read_listing(self) -> list[ReleasedModel]:
        """What the host offered when it was last asked, if that is known."""
        try:
            return read_listing((self.root / _LISTING).read_bytes())
        except (OSError, ValueError):
            return []

    def save_listing(self, content: bytes) -> None:
        """Keep a copy for use without a network, if the cache can be written."""
        with suppress(NmtError, OSError):
            self.root.mkdir(parents=True, exist_ok=True)
            with locked(self.root / ".lock", NmtError("It is being saved.")), atomic_file(self.root / _LISTING) as file:
                file.write(content)

    def _parts(self, model: ReleasedModel) -> Path:
        return self.root / f".{self.folder(model).name}.download"


def _read_record(folder: Path) -> dict[str, Any]:
    return read_record(folder / RECORD, FORMAT_VERSION, _CacheRecord)


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:12]
