"""The queue in which the sentences of all requests wait, and from which they leave in shared batches.

All of it but `_attempt` runs on the event loop, so it needs no locks.
"""

import asyncio
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

# Sizes are in characters.
_BATCH = 4000
_TURN = 1200  # of one request in a batch: enough to be efficient, and what a new request may have to wait for
_SHORT = 300  # a request that others are not to slow by much; less is not worth a worker of its own
_PATIENCE, _LONGEST_PAUSE = 0.5, 0.02  # of a batch's duration; seconds
_OVERHEAD = 10  # what an item costs besides its characters

Work = Callable[[list[Any]], Sequence[Any]]  # items of equal `Work` may share a batch


@dataclass(eq=False)
class _Order:
    """What one request waits for."""

    work: Work
    items: Sequence[Any]
    sizes: list[int]
    waiting: list[int]  # places in `items`, the longest first, so that a batch gets items of like length
    left: int  # the size of those waiting
    results: dict[int, Any]
    answer: asyncio.Future[list[Any]]

    def take(self, size: float) -> list[int]:
        """At least one of the waiting items, and more while they fit."""
        taken: list[int] = []
        while self.waiting and (not taken or self.sizes[self.waiting[-1]] <= size):
            taken.append(self.waiting.pop())
            size -= self.sizes[taken[-1]]
            self.left -= self.sizes[taken[-1]]
        return taken


_Shares = dict[_Order, list[int]]


class Batcher:
    """A free worker takes what has come, an equal share from each request, so a lone request waits for nothing.

    Clients that have just had their answers tend to ask again at once, and small batches are slow. So a worker that
    has answered several requests pauses briefly, until as many more have come.
    """

    def __init__(self, workers: int, observe: Callable[[int], None] = lambda items: None) -> None:
        self._pool, self._free, self._observe = ThreadPoolExecutor(workers, "nmt-batch"), workers, observe
        self._workers, self._running = workers, 0  # the size of the batches that are running
        self._orders: list[_Order] = []
        self._pause: asyncio.TimerHandle | None = None
        self._expected = 0  # requests, which end the pause

    async def run(self, work: Work, items: Sequence[Any], sizes: Sequence[int]) -> list[Any]:
        """The result for each item. Cancelling this drops those that have not been started."""
        if not items:
            return []
        loop, costs = asyncio.get_running_loop(), [size + _OVERHEAD for size in sizes]
        waiting = sorted(range(len(items)), key=costs.__getitem__, reverse=True)
        order = _Order(work, items, costs, waiting, sum(costs), {}, loop.create_future())
        self._orders.append(order)
        self._expected -= 1
        if self._free and self._expected <= 0:
            loop.call_soon(self._dispatch)  # after the requests that arrived with this one
        return await order.answer

    def close(self) -> None:
        self._pool.shutdown()

    def _dispatch(self) -> None:
        if self._pause:
            self._pause.cancel()
        self._expected = 0
        while self._free and (batch := self._next_batch()):
            self._free, self._running = self._free - 1, self._running + _size(batch)
            self._observe(sum(map(len, batch.values())))
            running = asyncio.get_running_loop().run_in_executor(self._pool, _attempt, batch)
            running.add_done_callback(partial(self._deliver, batch, time.monotonic()))

    def _next_batch(self) -> _Shares:
        self._orders = [order for order in self._orders if order.waiting and not order.answer.done()]
        alike = [order for order in self._orders if order.work == self._orders[0].work]
        load = self._running + sum(order.left for order in alike)
        room = min(_BATCH, max(_SHORT, load / self._workers))
        turn = _SHORT if any(order.left <= _SHORT for order in alike) else _TURN
        share, batch = min(turn, room / max(1, len(alike))), _Shares()
        for order in alike:
            if room > 0:
                batch[order] = order.take(share)
                room -= sum(order.sizes[place] for place in batch[order])
        self._to_the_back(batch)
        return batch

    def _to_the_back(self, batch: _Shares) -> None:
        self._orders.sort(key=batch.__contains__)

    def _deliver(self, batch: _Shares, began: float, running: asyncio.Future) -> None:
        for (order, places), outcome in zip(batch.items(), running.result(), strict=True):
            if order.answer.done():
                continue
            if isinstance(outcome, Exception):
                order.answer.set_exception(outcome)
                continue
            order.results.update(zip(places, outcome, strict=True))
            if len(order.results) == len(order.items):
                order.answer.set_result([order.results[place] for place in range(len(order.items))])
        self._free, self._running = self._free + 1, self._running - _size(batch)
        self._to_the_back(batch)  # behind those that came while it ran, too
        answered = sum(order.answer.done() for order in batch)
        if answered < 2 or sum(order.left for order in self._orders) >= _BATCH:
            self._dispatch()
        else:
            if not self._expected > 0:
                pause = min(_LONGEST_PAUSE, _PATIENCE * (time.monotonic() - began))
                self._pause = asyncio.get_running_loop().call_later(pause, self._dispatch)
            self._expected = max(0, self._expected) + answered


def _size(batch: _Shares) -> int:
    return sum(order.sizes[place] for order, places in batch.items() for place in places)


def _attempt(batch: _Shares) -> list[Sequence[Any] | Exception]:
    """Each order's results. If the batch fails, each is tried alone, so that an error goes only to whom it concerns."""
    try:
        items = [order.items[place] for order, places in batch.items() for place in places]
        results = iter(next(iter(batch)).work(items))
        return [[next(results) for _ in places] for places in batch.values()]
    except Exception as error:
        return [error] if len(batch) == 1 else [_attempt({order: places})[0] for order, places in batch.items()]
