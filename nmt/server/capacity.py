"""An amount of something, such as places or bytes, that requests take a part of, and wait for. It needs no lock."""

import asyncio
import bisect
import itertools
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple

from nmt.server.errors import busy_error


class _Waiter(NamedTuple):
    rank: int
    arrival: int
    amount: int
    granted: asyncio.Future[None]


class Capacity:
    """A semaphore whose holders take different amounts. Waiters are served by their rank, and then in turn."""

    def __init__(self, total: int) -> None:
        self.total = total
        self.used = 0
        self._waiters: list[_Waiter] = []  # The next to be served comes first.
        self._arrivals = itertools.count()

    @property
    def waiting(self) -> int:
        return len(self._waiters)

    async def acquire(self, amount: int, seconds: float | None = None, rank: int = 0) -> None:
        """Take `amount` once it is free. After waiting for `seconds`, refuse the request as the server is busy."""
        if not self._waiters and self.used + amount <= self.total:
            self.used += amount
            return
        if seconds == 0:
            raise busy_error()
        granted = asyncio.get_running_loop().create_future()
        waiter = _Waiter(rank, next(self._arrivals), amount, granted)
        bisect.insort(self._waiters, waiter)
        self._serve_waiters()
        try:
            await asyncio.wait([granted], timeout=seconds)
            if not granted.done():
                raise busy_error()
        except BaseException:
            if granted.done():
                self.used -= amount
            else:
                self._waiters.remove(waiter)
            self._serve_waiters()
            raise

    def take(self, amount: int) -> None:
        """Take `amount` at once, even if that is more than is free."""
        self.used += amount

    def release(self, amount: int) -> None:
        self.used -= amount
        self._serve_waiters()

    @asynccontextmanager
    async def holding(self, amount: int = 1, seconds: float | None = None) -> AsyncIterator[None]:
        await self.acquire(amount, seconds)
        try:
            yield
        finally:
            self.release(amount)

    def _serve_waiters(self) -> None:
        while self._waiters and self.used + self._waiters[0].amount <= self.total:
            waiter = self._waiters.pop(0)
            self.used += waiter.amount
            waiter.granted.set_result(None)
