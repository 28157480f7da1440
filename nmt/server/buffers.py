"""The one budget for the bytes that the server holds: bodies, replies that are being sent, and translated files."""

import asyncio
import io
import mmap
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from nmt.server.capacity import Capacity
from nmt.server.limits import Limits

# A body or a reply up to this size never waits for room. The connection's own buffers would hold it anyway.
SMALL_BYTES = 1 << 16
_SPARE_SHARE = 0.1  # Large bodies leave this much of the budget to what cannot wait.
_CHECK_SECONDS = 0.25


class BodyBuffer:
    """The body of one request."""

    def __init__(self) -> None:
        self.size = 0
        self._file: io.BytesIO | mmap.mmap = io.BytesIO()

    def enlarge(self, max_size: int) -> None:
        """Move to an anonymous map, which takes memory only as it is written, and gives it all back."""
        start = self.take()
        self._file = mmap.mmap(-1, max_size, mmap.MAP_PRIVATE)
        self._file.write(start)

    def write(self, chunk: bytes) -> None:
        self.size += self._file.write(chunk)

    def take(self) -> bytes:
        """Return the body, and free the buffer."""
        with self._file as file:
            file.seek(0)
            return file.read(self.size)

    def close(self) -> None:
        self._file.close()


@dataclass(eq=False)
class _Transfer:
    """A body or a reply that is on its way, at a pace that the client sets."""

    size: int
    start_time: float
    drop: Callable[[], None]


class BufferBudget:
    """Counts the bytes that are held. Where room is short, the slowest transfers are dropped to make some."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._bytes = Capacity(int(limits.buffer_bytes * (1 - _SPARE_SHARE)))
        self._transfers: dict[_Transfer, None] = {}  # The oldest comes first.
        self._next_check: asyncio.TimerHandle | None = None

    @property
    def used(self) -> int:
        return self._bytes.used

    async def reserve(self, size: int, has_key: bool) -> None:
        """Wait for room for bytes that have not arrived yet. A client that has shown its key goes first."""
        rank = size if has_key else size + self._limits.max_bytes
        await self._bytes.acquire(size, self._limits.wait_seconds, rank)

    def take(self, size: int) -> None:
        """Count bytes that are in memory already. If they exceed the budget, the oldest large transfers are dropped."""
        self._bytes.take(size)
        excess = self.used - self._limits.buffer_bytes
        while excess > 0:
            oldest = next((transfer for transfer in self._transfers if transfer.size > SMALL_BYTES), None)
            if oldest is None:
                return
            self._drop(oldest)
            excess -= oldest.size

    def release(self, size: int) -> None:
        self._bytes.release(size)

    @contextmanager
    def transferring(self, size: int, drop: Callable[[], None]) -> Iterator[None]:
        """Watch over a transfer of bytes that have been counted. `drop` is called if it takes too long."""
        transfer = _Transfer(size, time.monotonic(), drop)
        self._transfers[transfer] = None
        self._schedule_check()
        try:
            yield
        finally:
            self._transfers.pop(transfer, None)

    def _schedule_check(self) -> None:
        if self._transfers and not self._next_check:
            self._next_check = asyncio.get_running_loop().call_later(_CHECK_SECONDS, self._drop_slow_transfers)

    def _drop_slow_transfers(self) -> None:
        now = time.monotonic()
        for transfer in list(self._transfers):
            is_in_the_way = self._bytes.waiting and transfer.size > SMALL_BYTES
            seconds = self._limits.crowded_transfer_seconds if is_in_the_way else self._limits.transfer_seconds
            if now - transfer.start_time > seconds:
                self._drop(transfer)
        self._next_check = None
        self._schedule_check()

    def _drop(self, transfer: _Transfer) -> None:
        del self._transfers[transfer]
        transfer.drop()
