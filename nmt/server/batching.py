"""The queue in which the sentences of all requests wait, and from which they leave in shared batches.

Everything but `_run_batch` runs on the event loop, so nothing needs a lock. All sizes are in characters.
"""

import asyncio
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any

_MAX_BATCH_SIZE = 4000
# One request's share of a batch is enough to be efficient, and is what a new request may have to wait for.
_MAX_SHARE_SIZE = 1200
# Other requests must not slow one of this size by much, and a smaller batch is not worth a worker of its own.
_SHORT_REQUEST_SIZE = 300
_ITEM_OVERHEAD = 10  # An item costs this much besides its characters.

_PAUSE_FRACTION = 0.5  # A pause lasts at most this fraction of the time that the batch before it took.
_MAX_PAUSE_SECONDS = 0.02

# A function that returns a result for each item. Requests may share a batch if their functions are equal.
BatchFunction = Callable[[list[Any]], Sequence[Any]]


@dataclass(eq=False)
class _QueuedRequest:
    """The items of one request, with the results that have come so far."""

    function: BatchFunction
    items: Sequence[Any]
    sizes: list[int]
    waiting: list[int]  # These indices into `items` run from longest to shortest, so a batch gets similar lengths.
    waiting_size: int
    future: asyncio.Future[list[Any]]
    results: dict[int, Any] = field(default_factory=dict)

    def take(self, max_size: float) -> list[int]:
        """Remove the shortest waiting item, and more while they fit into `max_size`. Returns their indices."""
        indices: list[int] = []
        while self.waiting and (not indices or self.sizes[self.waiting[-1]] <= max_size):
            index = self.waiting.pop()
            indices.append(index)
            max_size -= self.sizes[index]
            self.waiting_size -= self.sizes[index]
        return indices

    def deliver(self, indices: list[int], outcome: Sequence[Any] | Exception) -> None:
        """Store the results for some items. The future is done when every item has its result, or one has failed."""
        if self.future.done():
            return
        if isinstance(outcome, Exception):
            self.future.set_exception(outcome)
            return
        self.results.update(zip(indices, outcome, strict=True))
        if len(self.results) == len(self.items):
            self.future.set_result([self.results[index] for index in range(len(self.items))])


# For each request in a batch, the indices of the items that it has there.
_SharedBatch = dict[_QueuedRequest, list[int]]


class Batcher:
    """Runs the items of concurrent requests in shared batches, on a pool of worker threads.

    A free worker takes what has come, an equal share from each request, so a lone request waits for nothing.

    Clients that have just had their answers tend to ask again at once, and small batches are slow. So a worker that
    has answered several requests pauses briefly, until as many more have come.
    """

    def __init__(self, workers: int, on_batch: Callable[[int], None] = lambda item_count: None) -> None:
        """`on_batch` is called with the number of items in each batch, as the batch starts."""
        self._pool = ThreadPoolExecutor(workers, "nmt-batch")
        self._workers = workers
        self._free_workers = workers
        self._on_batch = on_batch
        self._queue: list[_QueuedRequest] = []
        self._running_size = 0
        self._pause: asyncio.TimerHandle | None = None
        self._expected_requests = 0  # The pause ends early once this many more have come.

    async def run(self, function: BatchFunction, items: Sequence[Any], sizes: Sequence[int]) -> list[Any]:
        """Return the result of `function` for each item. Cancelling this drops the items that have not started."""
        if not items:
            return []
        loop = asyncio.get_running_loop()
        sizes = [size + _ITEM_OVERHEAD for size in sizes]
        longest_first = sorted(range(len(items)), key=sizes.__getitem__, reverse=True)
        request = _QueuedRequest(
            function, items, sizes, waiting=longest_first, waiting_size=sum(sizes), future=loop.create_future()
        )
        self._queue.append(request)
        self._expected_requests -= 1
        if self._free_workers and self._expected_requests <= 0:
            loop.call_soon(self._dispatch)  # The requests that arrived with this one get to join the queue first.
        return await request.future

    def close(self) -> None:
        """Wait for the running batches, and end the workers."""
        self._pool.shutdown()

    def _dispatch(self) -> None:
        """End any pause, and give every free worker a batch for as long as there are items."""
        if self._pause:
            self._pause.cancel()
        self._expected_requests = 0
        while self._free_workers:
            batch = self._next_batch()
            if not batch:
                return
            self._free_workers -= 1
            self._running_size += _batch_size(batch)
            self._on_batch(sum(map(len, batch.values())))
            outcomes = asyncio.get_running_loop().run_in_executor(self._pool, _run_batch, batch)
            outcomes.add_done_callback(partial(self._finish_batch, batch, time.monotonic()))

    def _next_batch(self) -> _SharedBatch:
        """Take a share from the first request in the queue, and from those that can be batched with it."""
        self._queue = [request for request in self._queue if request.waiting and not request.future.done()]
        if not self._queue:
            return {}
        compatible = [request for request in self._queue if request.function == self._queue[0].function]

        # The load is spread over all the workers, the busy ones included.
        load = self._running_size + sum(request.waiting_size for request in compatible)
        room = min(_MAX_BATCH_SIZE, max(_SHORT_REQUEST_SIZE, load / self._workers))
        has_short_request = any(request.waiting_size <= _SHORT_REQUEST_SIZE for request in compatible)
        max_share = _SHORT_REQUEST_SIZE if has_short_request else _MAX_SHARE_SIZE
        share = min(max_share, room / len(compatible))

        batch: _SharedBatch = {}
        for request in compatible:
            if room <= 0:
                break
            batch[request] = request.take(share)
            room -= sum(request.sizes[index] for index in batch[request])
        self._move_to_back(batch)
        return batch

    def _move_to_back(self, batch: _SharedBatch) -> None:
        """Put the requests of a batch at the end of the queue. The sort is stable, so their order is kept."""
        self._queue.sort(key=batch.__contains__)

    def _finish_batch(self, batch: _SharedBatch, start_time: float, outcomes: asyncio.Future) -> None:
        """Deliver the results of a batch, and let its worker go on, either at once or after a pause."""
        for (request, indices), outcome in zip(batch.items(), outcomes.result(), strict=True):
            request.deliver(indices, outcome)
        self._free_workers += 1
        self._running_size -= _batch_size(batch)
        self._move_to_back(batch)  # The requests that came while the batch ran go first, too.

        answered = sum(request.future.done() for request in batch)
        if answered < 2 or sum(request.waiting_size for request in self._queue) >= _MAX_BATCH_SIZE:
            self._dispatch()
        elif self._expected_requests > 0:  # Another worker has begun a pause already.
            self._expected_requests += answered
        else:
            seconds = min(_MAX_PAUSE_SECONDS, _PAUSE_FRACTION * (time.monotonic() - start_time))
            self._pause = asyncio.get_running_loop().call_later(seconds, self._dispatch)
            self._expected_requests = answered


def _batch_size(batch: _SharedBatch) -> int:
    return sum(request.sizes[index] for request, indices in batch.items() for index in indices)


def _run_batch(batch: _SharedBatch) -> list[Sequence[Any] | Exception]:
    """Return the results, or the error, for each request of a batch.

    If the batch fails, each request is tried alone, so that an error reaches only the request that caused it.
    """
    try:
        function = next(iter(batch)).function
        items = [request.items[index] for request, indices in batch.items() for index in indices]
        results = iter(function(items))
        return [[next(results) for _ in indices] for indices in batch.values()]
    except Exception as error:
        if len(batch) == 1:
            return [error]
        return [_run_batch({request: indices})[0] for request, indices in batch.items()]
