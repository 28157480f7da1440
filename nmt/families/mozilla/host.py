"""Where the registry and the models come from: Mozilla's host, or a mirror of it at a URL or in a folder."""

import gzip
import hashlib
import os
import zlib
from pathlib import Path
from urllib.parse import quote

from nmt.errors import Argument, Message, NmtError
from nmt.families.mozilla.listing import ReleasedModel, read_listing
from nmt.system.downloading import DownloadError, OnBytes, download, read_url

MOZILLA = "https://storage.googleapis.com/moz-fx-translations-data--303e-prod-translations-data"
LISTING = "db/models.json"

_MAX_LISTING_BYTES = 20_000_000
_MAX_VOCABULARY_BYTES = 20_000_000  # The registry gives no size for these, which have about 1 MB.
_BLOCK_BYTES = 1 << 20


class ModelHost:
    """A mirror has the same paths as Mozilla's host, and replaces it altogether."""

    def __init__(self, mirror: str | Path | None) -> None:
        mirror = mirror or os.environ.get("NMT_MIRROR")
        self.is_url = not mirror or str(mirror).startswith(("http://", "https://"))
        if self.is_url:
            self.address = str(mirror or MOZILLA).rstrip("/")
        else:
            self.address = os.path.realpath(os.path.expanduser(str(mirror)))
        self.is_mirror = self.address != MOZILLA

    def fetch_listing(self) -> tuple[list[ReleasedModel], bytes]:
        """The released models, and the content that they were read from."""
        try:
            if self.is_url:
                content = read_url(self._place(LISTING), _MAX_LISTING_BYTES)
            else:
                with self._local_file(LISTING).open("rb") as file:
                    content = file.read(_MAX_LISTING_BYTES)
            return read_listing(content), content
        except (DownloadError, ValueError) as error:
            raise self._error(LISTING, error) from error

    def fetch_files(self, model: ReleasedModel, folder: Path, parts: Path, on_bytes: OnBytes) -> None:
        """Put the model's files into `folder`, unpacked and verified. Unfinished downloads stay in `parts`."""
        (weights_name, weights_path), *vocabularies = model.files
        for name, path in vocabularies:  # These come first, so that a failure costs no download of the weights.
            self._fetch(path, folder / name, parts, lambda done, total: None, _MAX_VOCABULARY_BYTES)
        self._fetch(weights_path, folder / weights_name, parts, on_bytes, model.size, model.sha256)

    def _fetch(
        self, path: str, destination: Path, parts: Path, on_bytes: OnBytes, size: int, sha256: str | None = None
    ) -> None:
        def unpack(packed: Path) -> None:
            _unpack(packed, destination, size, sha256)

        try:
            if self.is_url:
                part = parts / f"{destination.name}.gz.part"
                limit = size + size // 100 + 10_000  # gzip adds a little to what it cannot compress.
                download(self._place(path), part, unpack, on_bytes, size=limit, is_exact=False)
                part.unlink()
            else:
                unpack(self._local_file(path))
        except DownloadError as error:
            raise self._error(path, error) from error

    def _place(self, path: str) -> str:
        return f"{self.address}/{quote(path, errors='replace') if self.is_url else path}"

    def _local_file(self, path: str) -> Path:
        file = Path(self._place(path))
        if not os.path.isfile(file):
            raise DownloadError("there is no such file")
        if not os.access(file, os.R_OK):
            raise DownloadError("it may not be read")
        return file

    def _error(self, path: str, cause: Exception) -> NmtError:
        problem = f"Could not {'download' if self.is_url else 'use'} {self._place(path)} ({cause})."
        if not self.is_mirror:
            advice = Message("Check the network and try again, or name a copy of that host as ", Argument("mirror"))
        elif self.is_url:
            advice = Message("Check the mirror and try again, or leave out ", Argument("mirror"), " and NMT_MIRROR")
        else:
            advice = Message(f"Copy {MOZILLA}/{path} there as it is, or leave out ", Argument("mirror"))
            advice = Message(advice, " and NMT_MIRROR")
        return NmtError(problem, Message(advice, "."))


def _unpack(packed: Path, destination: Path, size: int, sha256: str | None) -> None:
    """Unpack at most `size` bytes. A file that has no `sha256` is still held to the checksum within gzip."""
    digest = hashlib.sha256()
    try:
        with gzip.open(packed) as source, destination.open("wb") as file:
            while block := source.read(_BLOCK_BYTES):
                if file.tell() + len(block) > size:
                    raise DownloadError(f"it unpacks to more than {size:,} bytes")
                digest.update(block)
                file.write(block)
            unpacked_size = file.tell()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise DownloadError("it is not a whole gzip file") from error
    if sha256 and unpacked_size != size:
        raise DownloadError(f"it unpacks to {unpacked_size:,} bytes, and the registry says {size:,}")
    if sha256 and digest.hexdigest() != sha256:
        raise DownloadError(f"it does not have the registry's SHA-256 checksum, {sha256}")
