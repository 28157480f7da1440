"""Getting published files onto this machine: from a mirror, from the cache, or by a download that resumes."""

import hashlib
import logging
import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from http.client import HTTPException, HTTPResponse
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, build_opener

from nmt import __version__
from nmt.errors import Argument, Call, Message, NmtError
from nmt.system import Progress, cache_folder
from nmt.system.outputs import is_full, locked

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 10
_FRUITLESS_ATTEMPTS = 3
_BLOCK = 1 << 18


@dataclass(frozen=True)
class Download:
    url: str
    size: int
    checksum: str  # the algorithm, a colon, the hex digest

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    def matches(self, path: Path) -> bool:
        if not path.is_file() or path.stat().st_size != self.size:
            return False
        algorithm, _, expected = self.checksum.partition(":")
        with path.open("rb") as file:
            return hashlib.file_digest(file, algorithm).hexdigest() == expected


def fetch(
    downloads: Sequence[Download], group: str, *, mirror: str | None, room: dict[Path, int], progress: Progress
) -> dict[str, Path]:
    """Return a verified file for each download, by name.

    A mirror is a folder or a URL that holds the files under their own names, and replaces their hosts altogether.
    `room` gives the bytes that the caller goes on to write: a lack of space should show before the download.
    """
    cache = cache_folder() / group
    mirror_url = mirror.rstrip("/") if mirror and mirror.startswith(("http://", "https://")) else None
    folders = [Path(mirror).expanduser(), Path(mirror).expanduser() / group] if mirror and not mirror_url else []
    found = {}
    for done, download in enumerate(downloads):
        progress("Verifying files", done, len(downloads))
        if path := _at_hand(download, folders, cache):
            found[download.name] = path
    missing = [download for download in downloads if download.name not in found]
    if missing and folders:
        problem = "lacks these files" if folders[0].is_dir() else "is not a folder. It needs"
        raise NmtError(
            f"The mirror {folders[0]} {problem}:\n{_listed(missing)}\n",
            Message(
                "Put them there, or leave out ",
                Argument("mirror"),
                " and NMT_MIRROR to download them.",
            ),
        )
    remaining = sum(download.size - _size(cache / f"{download.name}.part") for download in missing)
    if missing:
        log.info(f"Downloading {_amount(remaining)} into {cache}")
    _check_room([(cache, remaining), *room.items()])
    for done, download in enumerate(missing):
        url = f"{mirror_url}/{download.name}" if mirror_url else download.url
        try:
            with locked(
                cache / ".lock", NmtError(f"Another nmt is downloading into {cache}.", "Wait for it, then try again.")
            ):
                found[download.name] = _download(download, url, cache, progress)
        except _NetworkError as error:
            raise NmtError(
                f"Could not download {url} ({error}). These files are still needed:\n{_listed(missing[done:])}\n",
                Message(
                    "Run the same command again to resume, or put them in a folder and give it as ",
                    Argument("mirror"),
                    ". ",
                    Call("prepare", "demo"),
                    " needs no network.",
                ),
            ) from error
    return found


class _NetworkError(Exception):
    """Kept apart from OSError, so that a full disk is never blamed on the network."""


def _at_hand(download: Download, mirrors: list[Path], cache: Path) -> Path | None:
    for path in filter(Path.exists, (folder / download.name for folder in (*mirrors, cache))):
        if download.matches(path):
            return path
        if path.parent in mirrors:
            raise NmtError(
                f"{path} is not the published file, which has {download.size:,} bytes and the checksum "
                f"{download.checksum}.",
                f"Fetch it again from {download.url}, and do not unpack it.",
            )
        log.warning(f"{path} fails its checksum and will not be used.")
    return None


def _download(download: Download, url: str, cache: Path, progress: Progress) -> Path:
    partial = cache / f"{download.name}.part"
    furthest, fruitless = _size(partial), 0
    inherited = furthest > 0
    while _size(partial) < download.size:
        try:
            _transfer(download, url, partial, progress)
        except _NetworkError:
            if _size(partial) <= furthest:  # unreachable, as opposed to a connection that broke on the way
                raise
        fruitless = 0 if _size(partial) > furthest else fruitless + 1
        furthest = max(furthest, _size(partial))
        if fruitless == _FRUITLESS_ATTEMPTS:
            raise _NetworkError(f"the server keeps stopping after {furthest:,} of {download.size:,} bytes")
    if download.matches(partial):
        return partial.replace(cache / download.name)
    partial.unlink()
    if inherited:  # the fault may lie in the part that was here before
        return _download(download, url, cache, progress)
    raise _NetworkError(f"what arrived does not have the checksum {download.checksum}, and was deleted")


def _transfer(download: Download, url: str, partial: Path, progress: Progress) -> None:
    """Add to `partial` what one request brings."""
    start = _size(partial)
    headers = {"User-Agent": f"nmt/{__version__}"} | ({"Range": f"bytes={start}-"} if start else {})
    try:
        response = build_opener().open(Request(url, None, headers), None, _TIMEOUT_SECONDS)
    except HTTPError as error:
        error.close()
        if error.code == 416 and start:  # the server's file ends before our part of it does
            return partial.unlink()
        raise _NetworkError(error) from error
    except (OSError, HTTPException, ValueError) as error:
        raise _NetworkError(getattr(error, "reason", error)) from error
    resumed = response.status == 206 and response.headers.get("Content-Range", "").startswith(f"bytes {start}-")
    try:
        with response, partial.open("ab" if resumed else "wb") as file:
            while block := _receive(response, min(_BLOCK, download.size - file.tell())):
                file.write(block)
                progress(f"Downloading {download.name}", file.tell(), download.size)
    except OSError as error:
        raise NmtError(
            f"Could not write {partial}: {error.strerror}. {'Make room, or point' if is_full(error) else 'Point'} "
            "XDG_CACHE_HOME elsewhere.",
            "The same command then resumes the download.",
        ) from error


def _receive(response: HTTPResponse, most: int) -> bytes:
    try:
        return response.read1(most)
    except (OSError, HTTPException) as error:
        raise _NetworkError(error) from error


def _check_room(needs: list[tuple[Path, int]]) -> None:
    by_device: Counter[int] = Counter()
    for folder, size in needs:
        existing = next(path for path in (folder.resolve(), *folder.resolve().parents) if path.exists())
        device, free = existing.stat().st_dev, shutil.disk_usage(existing).free
        by_device[device] += size
        if size and by_device[device] > free:
            raise NmtError(
                f"The disk of {folder} has {_amount(free)} free, and at least {_amount(by_device[device])} is needed.",
                Message(
                    "Make room, or move the downloads with XDG_CACHE_HOME and the prepared data with ",
                    Argument("out"),
                    ".",
                ),
            )


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _listed(downloads: Sequence[Download]) -> str:
    return "\n".join(f"  {download.url} ({_amount(download.size)})" for download in downloads)


def _amount(size: int) -> str:
    return f"{size / 1e9:.2f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB" if size >= 1e6 else f"{size / 1e3:.0f} kB"
