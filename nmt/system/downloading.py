"""Downloading one file, by requests that resume where the last one broke off."""

import re
from collections.abc import Callable
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, build_opener

from nmt import __version__
from nmt.errors import NmtError
from nmt.system.outputs import is_disk_full

# This receives the bytes that have arrived, and the size of the file if that is known.
OnBytes = Callable[[int, int | None], None]

_TIMEOUT_SECONDS = 10
_MAX_FRUITLESS_ATTEMPTS = 3
_BLOCK_BYTES = 1 << 18


class DownloadError(Exception):
    """A failure to download. It is kept apart from OSError, so that a full disk is never blamed on the network."""


def download(
    url: str, partial: Path, verify: Callable[[Path], None], on_bytes: OnBytes, *, size: int, is_exact: bool = True
) -> None:
    """Complete the file `partial`, with new requests for as long as they bring more of it.

    The file has `size` bytes. If that is not exact, it is a limit, and the server says where the file ends. `verify`
    raises a `DownloadError` if the whole file is not the right one, which is then deleted.
    """
    furthest = file_size(partial)
    is_resumed = furthest > 0
    is_whole = furthest >= size
    fruitless_attempts = 0
    while not is_whole:
        try:
            is_whole = _transfer(url, partial, on_bytes, size, is_exact)
        except DownloadError:
            if file_size(partial) <= furthest:  # The host is unreachable, as opposed to breaking off on the way.
                raise
        if file_size(partial) > furthest:
            furthest = file_size(partial)
            fruitless_attempts = 0
        else:
            fruitless_attempts += 1
        if fruitless_attempts == _MAX_FRUITLESS_ATTEMPTS and not is_whole:
            total = f" of {size:,}" if is_exact else ""
            raise DownloadError(f"the server keeps stopping after {furthest:,}{total} bytes")
    try:
        verify(partial)
    except DownloadError:
        partial.unlink()
        if not is_resumed:
            raise
        download(url, partial, verify, on_bytes, size=size, is_exact=is_exact)  # The fault may lie in the old part.


def read_url(url: str, max_size: int) -> bytes:
    """The content of a small file, by one request."""
    content = bytearray()
    with _open(url, start=0) as response:
        while block := _receive(response, _BLOCK_BYTES):
            content += block
            if len(content) > max_size:
                raise DownloadError(f"it has more than {max_size:,} bytes")
        if response.length:
            raise DownloadError(f"the server stopped after {len(content):,} bytes")
    return bytes(content)


def file_size(path: Path) -> int:
    """The size of a file, or 0 if there is none."""
    return path.stat().st_size if path.exists() else 0


def _transfer(url: str, partial: Path, on_bytes: OnBytes, size: int, is_exact: bool) -> bool:
    """Add to `partial` what one request brings, and return whether that was the rest of it."""
    start = file_size(partial)
    try:
        response = _open(url, start)
    except DownloadError as error:
        if start and getattr(error.__cause__, "code", None) == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            partial.unlink()  # The server's file ends before our part of it does.
            return False
        raise

    content_range = re.fullmatch(rf"bytes {start}-\d+/(\d{{1,18}})?\*?", response.headers.get("Content-Range", ""))
    if response.status == HTTPStatus.PARTIAL_CONTENT and content_range:
        mode, stated_size = "ab", int(content_range[1]) if content_range[1] else None
    else:
        mode, stated_size = "wb", response.length
    total = size if is_exact else stated_size
    if total and total > size:
        response.close()
        raise DownloadError(f"it has {total:,} bytes, and at most {size:,} were expected")
    try:
        with response, partial.open(mode) as file:
            while block := _receive(response, min(_BLOCK_BYTES, size - file.tell())):
                file.write(block)
                on_bytes(file.tell(), total)
            return file.tell() >= (total or 0)
    except OSError as error:
        raise unwritable_cache_error(partial, error) from error


def unwritable_cache_error(path: Path, error: OSError) -> NmtError:
    remedy = "Make room, or point" if is_disk_full(error) else "Point"
    return NmtError(
        f"Could not write {path}: {error.strerror}.",
        f"{remedy} XDG_CACHE_HOME elsewhere. The same command then resumes the download.",
    )


def _open(url: str, start: int) -> HTTPResponse:
    headers = {"User-Agent": f"nmt/{__version__}"}
    if start:
        headers["Range"] = f"bytes={start}-"
    try:
        return build_opener().open(Request(url, headers=headers), timeout=_TIMEOUT_SECONDS)
    except HTTPError as error:
        error.close()
        raise DownloadError(error) from error
    except (OSError, HTTPException, ValueError) as error:
        raise DownloadError(getattr(error, "reason", error)) from error


def _receive(response: HTTPResponse, max_bytes: int) -> bytes:
    try:
        return response.read1(max_bytes)
    except (OSError, HTTPException) as error:
        raise DownloadError(error) from error
