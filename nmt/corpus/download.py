"""Getting published files onto this machine: from a mirror, from the cache, or by a download that resumes."""

import hashlib
import logging
import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, build_opener

from nmt import __version__
from nmt.errors import Argument, Call, Message, NmtError
from nmt.system import Progress, cache_folder
from nmt.system.disks import format_size, nearest_existing
from nmt.system.outputs import is_disk_full, locked

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 10
_MAX_FRUITLESS_ATTEMPTS = 3
_BLOCK_BYTES = 1 << 18


@dataclass(frozen=True)
class Download:
    """A published file: where it is, and how to recognise it."""

    url: str
    size: int
    checksum: str  # This is the algorithm, a colon, and the digest in hexadecimal.

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    def matches(self, path: Path) -> bool:
        """Whether `path` is a file of the published size and checksum."""
        if not path.is_file() or path.stat().st_size != self.size:
            return False
        algorithm, _, expected = self.checksum.partition(":")
        with path.open("rb") as file:
            return hashlib.file_digest(file, algorithm).hexdigest() == expected


class _NetworkError(Exception):
    """A failure to download. It is kept apart from OSError, so that a full disk is never blamed on the network."""


def fetch(
    downloads: Sequence[Download], group: str, *, mirror: str | None, room: dict[Path, int], progress: Progress
) -> dict[str, Path]:
    """Return a verified file for each download, by name. `group` is their folder in the cache.

    A mirror is a folder or a URL that holds the files under their own names, and replaces their hosts altogether.
    `room` gives the bytes that the caller goes on to write: a lack of space should show before the download.
    """
    cache = cache_folder() / group
    mirror_url = None
    mirror_folders = []
    if mirror and mirror.startswith(("http://", "https://")):
        mirror_url = mirror.rstrip("/")
    elif mirror:
        mirror_folders = [Path(mirror).expanduser(), Path(mirror).expanduser() / group]

    paths = {}
    for done, download in enumerate(downloads):
        progress("Verifying files", done, len(downloads))
        if path := _find_local_copy(download, mirror_folders, cache):
            paths[download.name] = path
    missing = [download for download in downloads if download.name not in paths]
    if missing and mirror_folders:
        raise _incomplete_mirror_error(mirror_folders[0], missing)

    remaining_bytes = sum(download.size - _file_size(_partial_path(download, cache)) for download in missing)
    if missing:
        log.info(f"Downloading {format_size(remaining_bytes)} into {cache}")
    _check_disk_space([(cache, remaining_bytes), *room.items()])
    for done, download in enumerate(missing):
        url = f"{mirror_url}/{download.name}" if mirror_url else download.url
        busy_error = NmtError(f"Another nmt is downloading into {cache}.", "Wait for it, then try again.")
        try:
            with locked(cache / ".lock", busy_error):
                paths[download.name] = _download(download, url, cache, progress)
        except _NetworkError as error:
            raise _download_error(url, error, missing[done:]) from error
    return paths


def _find_local_copy(download: Download, mirror_folders: list[Path], cache: Path) -> Path | None:
    """A verified copy in a mirror or the cache. A wrong file is an error in a mirror, and is ignored in the cache."""
    for folder in (*mirror_folders, cache):
        path = folder / download.name
        if not path.exists():
            continue
        if download.matches(path):
            return path
        if path.parent in mirror_folders:
            raise NmtError(
                f"{path} is not the published file, which has {download.size:,} bytes and the checksum "
                f"{download.checksum}.",
                f"Fetch it again from {download.url}, and do not unpack it.",
            )
        log.warning(f"{path} fails its checksum and will not be used.")
    return None


def _download(download: Download, url: str, cache: Path, progress: Progress) -> Path:
    """Download a file into the cache and verify it, with new requests for as long as they bring more of it."""
    partial = _partial_path(download, cache)
    furthest = _file_size(partial)
    is_resumed = furthest > 0
    fruitless_attempts = 0
    while _file_size(partial) < download.size:
        try:
            _transfer(download, url, partial, progress)
        except _NetworkError:
            if _file_size(partial) <= furthest:  # The host is unreachable, as opposed to breaking off on the way.
                raise
        if _file_size(partial) > furthest:
            furthest = _file_size(partial)
            fruitless_attempts = 0
        else:
            fruitless_attempts += 1
        if fruitless_attempts == _MAX_FRUITLESS_ATTEMPTS:
            raise _NetworkError(f"the server keeps stopping after {furthest:,} of {download.size:,} bytes")
    if download.matches(partial):
        return partial.replace(cache / download.name)
    partial.unlink()
    if is_resumed:  # The fault may lie in the part that was here before.
        return _download(download, url, cache, progress)
    raise _NetworkError(f"what arrived does not have the checksum {download.checksum}, and was deleted")


def _transfer(download: Download, url: str, partial: Path, progress: Progress) -> None:
    """Add to `partial` what one request brings."""
    start = _file_size(partial)
    headers = {"User-Agent": f"nmt/{__version__}"}
    if start:
        headers["Range"] = f"bytes={start}-"
    try:
        response = build_opener().open(Request(url, headers=headers), timeout=_TIMEOUT_SECONDS)
    except HTTPError as error:
        error.close()
        if error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE and start:
            partial.unlink()  # The server's file ends before our part of it does.
            return
        raise _NetworkError(error) from error
    except (OSError, HTTPException, ValueError) as error:
        raise _NetworkError(getattr(error, "reason", error)) from error

    content_range = response.headers.get("Content-Range", "")
    continues_our_part = response.status == HTTPStatus.PARTIAL_CONTENT and content_range.startswith(f"bytes {start}-")
    try:
        with response, partial.open("ab" if continues_our_part else "wb") as file:
            while block := _receive(response, min(_BLOCK_BYTES, download.size - file.tell())):
                file.write(block)
                progress(f"Downloading {download.name}", file.tell(), download.size)
    except OSError as error:
        remedy = "Make room, or point" if is_disk_full(error) else "Point"
        raise NmtError(
            f"Could not write {partial}: {error.strerror}.",
            f"{remedy} XDG_CACHE_HOME elsewhere. The same command then resumes the download.",
        ) from error


def _receive(response: HTTPResponse, max_bytes: int) -> bytes:
    try:
        return response.read1(max_bytes)
    except (OSError, HTTPException) as error:
        raise _NetworkError(error) from error


def _check_disk_space(bytes_by_folder: list[tuple[Path, int]]) -> None:
    """Make sure that each disk has room for everything that is to be written to its folders."""
    needed_by_device: Counter[int] = Counter()
    for folder, size in bytes_by_folder:
        existing = nearest_existing(folder)
        device = existing.stat().st_dev
        free = shutil.disk_usage(existing).free
        needed_by_device[device] += size
        needed = needed_by_device[device]
        if size and needed > free:
            advice = "Make room, or move the downloads with XDG_CACHE_HOME and the prepared data with "
            raise NmtError(
                f"The disk of {folder} has {format_size(free)} free, and at least {format_size(needed)} is needed.",
                Message(advice, Argument("out"), "."),
            )


def _incomplete_mirror_error(mirror: Path, missing: Sequence[Download]) -> NmtError:
    problem = "lacks these files" if mirror.is_dir() else "is not a folder. It needs"
    return NmtError(
        f"The mirror {mirror} {problem}:\n{_format_downloads(missing)}\n",
        Message("Put them there, or leave out ", Argument("mirror"), " and NMT_MIRROR to download them."),
    )


def _download_error(url: str, cause: _NetworkError, missing: Sequence[Download]) -> NmtError:
    return NmtError(
        f"Could not download {url} ({cause}). These files are still needed:\n{_format_downloads(missing)}\n",
        Message(
            "Run the same command again to resume, or put them in a folder and give it as ",
            Argument("mirror"),
            ". ",
            Call("prepare", "demo"),
            " needs no network.",
        ),
    )


def _partial_path(download: Download, cache: Path) -> Path:
    """Where a file lies while it is being downloaded."""
    return cache / f"{download.name}.part"


def _file_size(path: Path) -> int:
    """The size of a file, or 0 if there is none."""
    return path.stat().st_size if path.exists() else 0


def _format_downloads(downloads: Sequence[Download]) -> str:
    return "\n".join(f"  {download.url} ({format_size(download.size)})" for download in downloads)
