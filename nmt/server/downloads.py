"""Translated files, until they are fetched. They are held in memory, so no name is ever a path."""

import asyncio
import secrets

from nmt.server.limits import Limits, Refusal

_BOOKKEEPING = 1000  # bytes that a file costs besides its own


class Downloads:
    def __init__(self, limits: Limits) -> None:
        self._limits, self._room = limits, limits.download_bytes
        self._files: dict[str, tuple[str, bytes, asyncio.TimerHandle]] = {}  # the oldest first

    def keep(self, name: str, content: bytes) -> str:
        """Returns the token that fetches it. The oldest files give way when there is no more room."""
        self._room -= len(content) + _BOOKKEEPING
        while self._files and self._room < 0:
            self._drop(next(iter(self._files)))
        token = f"{secrets.token_urlsafe(24)}.{name.rpartition('.')[2]}"
        expiry = asyncio.get_running_loop().call_later(self._limits.download_seconds, self._drop, token)
        self._files[token] = name, content, expiry
        return token

    def fetch(self, token: str) -> tuple[str, bytes]:
        if token not in self._files:
            raise Refusal(404, "There is no such file, or it has expired. Translate it again.")
        return self._files[token][:2]

    def _drop(self, token: str) -> None:
        _, content, expiry = self._files.pop(token)
        expiry.cancel()
        self._room += len(content) + _BOOKKEEPING
