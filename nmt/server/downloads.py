"""Translated files that wait to be downloaded. They are held in memory, so no name is ever used as a path."""

import asyncio
import secrets
from typing import NamedTuple

from nmt.server.errors import RequestError
from nmt.server.limits import Limits

_FILE_OVERHEAD_BYTES = 1000  # A file costs this much besides its content.
_TOKEN_BYTES = 24


class HeldFile(NamedTuple):
    """A translated file, with the timer that will remove it."""

    name: str
    content: bytes
    expiry: asyncio.TimerHandle


class Downloads:
    """Holds files under secret tokens, for a limited time and up to a limited total size."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._free_bytes = limits.download_bytes
        self._files: dict[str, HeldFile] = {}  # The oldest comes first.

    def add(self, name: str, content: bytes) -> str:
        """Store a file, and return the token that fetches it. The oldest files are removed if there is no room."""
        self._free_bytes -= len(content) + _FILE_OVERHEAD_BYTES
        while self._files and self._free_bytes < 0:
            oldest_token = next(iter(self._files))
            self._remove(oldest_token)
        _, _, extension = name.rpartition(".")
        token = f"{secrets.token_urlsafe(_TOKEN_BYTES)}.{extension}"
        expiry = asyncio.get_running_loop().call_later(self._limits.download_seconds, self._remove, token)
        self._files[token] = HeldFile(name, content, expiry)
        return token

    def fetch(self, token: str) -> HeldFile:
        """Return the file for a token. It stays available until it expires."""
        if token not in self._files:
            raise RequestError(404, "There is no such file, or it has expired. Translate it again.")
        return self._files[token]

    def _remove(self, token: str) -> None:
        file = self._files.pop(token)
        file.expiry.cancel()
        self._free_bytes += len(file.content) + _FILE_OVERHEAD_BYTES
