"""Getting published files onto this machine: from a mirror, from the cache, or by a download that resumes."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from nmt.errors import Argument, Call, Message, NmtError
from nmt.system import Progress, cache_folder, downloading
from nmt.system.disks import check_disk_space, format_size
from nmt.system.downloading import DownloadError, file_size
from nmt.system.outputs import locked

log = logging.getLogger(__name__)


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

    remaining_bytes = sum(download.size - file_size(_partial_path(download, cache)) for download in missing)
    if missing:
        log.info(f"Downloading {format_size(remaining_bytes)} into {cache}")
    advice = "Make room, or move the downloads with XDG_CACHE_HOME and the prepared data with "
    check_disk_space([(cache, remaining_bytes), *room.items()], Message(advice, Argument("out"), "."))
    for done, download in enumerate(missing):
        url = f"{mirror_url}/{download.name}" if mirror_url else download.url
        busy_error = NmtError(f"Another nmt is downloading into {cache}.", "Wait for it, then try again.")
        try:
            with locked(cache / ".lock", busy_error):
                paths[download.name] = _download(download, url, cache, progress)
        except DownloadError as error:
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


def _download(file: Download, url: str, cache: Path, progress: Progress) -> Path:
    """Download a file into the cache, and verify it."""

    def verify(path: Path) -> None:
        if not file.matches(path):
            raise DownloadError(f"what arrived does not have the checksum {file.checksum}, and was deleted")

    part = _partial_path(file, cache)
    downloading.download(url, part, verify, partial(progress, f"Downloading {file.name}"), size=file.size)
    return part.replace(cache / file.name)


def _incomplete_mirror_error(mirror: Path, missing: Sequence[Download]) -> NmtError:
    problem = "lacks these files" if mirror.is_dir() else "is not a folder. It needs"
    return NmtError(
        f"The mirror {mirror} {problem}:\n{_format_downloads(missing)}\n",
        Message("Put them there, or leave out ", Argument("mirror"), " and NMT_MIRROR to download them."),
    )


def _download_error(url: str, cause: DownloadError, missing: Sequence[Download]) -> NmtError:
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


def _format_downloads(downloads: Sequence[Download]) -> str:
    return "\n".join(f"  {download.url} ({format_size(download.size)})" for download in downloads)
