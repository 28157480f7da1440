"""Translated files that wait to be downloaded. They are held in memory, so no name is ever used as a path."""

import asyncio
import secrets
from urllib.parse import quote

from starlette.responses import Response

from nmt.server.buffers import BufferBudget
from nmt.server.errors import RequestError
from nmt.server.limits import Limits
from nmt.server.uploads import FileResult

_FILE_OVERHEAD_BYTES = 10_000  # A file costs up to this much besides its content.
_TOKEN_BYTES = 24


class Downloads:
    """Holds files under secret tokens, for a limited time and in at most half of the budget for buffers."""

    def __init__(self, limits: Limits, buffers: BufferBudget) -> None:
        self._limits = limits
        self._buffers = buffers
        self._free_bytes = limits.buffer_bytes // 2
        # Each file has the timer that will remove it. The oldest comes first.
        self._files: dict[str, tuple[FileResult, asyncio.TimerHandle]] = {}

    def add(self, file: FileResult) -> str:
        """Store a file, and return the token that fetches it. The oldest files are removed if there is no room."""
        self._free_bytes -= _size(file)
        while self._files and self._free_bytes < 0:
            oldest_token = next(iter(self._files))
            self.remove(oldest_token)
        self._buffers.take(_size(file))
        _, _, extension = file.name.rpartition(".")
        token = f"{secrets.token_urlsafe(_TOKEN_BYTES)}.{extension}"
        expiry = asyncio.get_running_loop().call_later(self._limits.download_seconds, self.remove, token)
        self._files[token] = (file, expiry)
        return token

    def fetch(self, token: str) -> FileResult:
        """Return the file for a token. It stays available until it expires."""
        if token not in self._files:
            raise RequestError(404, "There is no such file, or it has expired. Translate it again.")
        file, _ = self._files[token]
        return file

    def remove(self, token: str) -> None:
        file, expiry = self._files.pop(token)
        expiry.cancel()
        self._free_bytes += _size(file)
        self._buffers.release(_size(file))


def file_response(file: FileResult) -> Response:
    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(file.name)}",
        "Cache-Control": "no-store",
        "X-Content-Type-Options": "nosniff",
    }
    return Response(file.content, media_type="application/octet-stream", headers=headers)


def _size(file: FileResult) -> int:
    return len(file.content) + _FILE_OVERHEAD_BYTES
