"""When and where a request's work runs. Requests queue in lanes by their size, so a short one passes all long ones."""

import asyncio
import math
import threading
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from typing import TypeVar

from nmt.server.capacity import Capacity
from nmt.server.jobs import Job, Route
from nmt.server.limits import Limits
from nmt.server.metrics import Metrics
from nmt.server.models.pool import ModelPool
from nmt.server.runner import QueueRunner
from nmt.server.workers import WorkerPool
from nmt.translating.context import ModelProfile

Result = TypeVar("Result")

# These are the largest sizes of the lanes, in characters of text or bytes of a file.
SENTENCE_SIZE = 300
PARAGRAPH_SIZE = 5_000
_PAGE_SIZE = 25_000
_CHAPTER_SIZE = 200_000
_SMALL_CHORE_SIZE = 100_000

# A sentence's calls of the model are quick ones up to this many tokens. Gibberish and its retries soon use them up.
_QUICK_TOKENS = 128
_RUNNING_PARAGRAPH_CHARACTERS = 20_000  # These are enough to fill the batches.
_PAGE_PROCESSES = 4
_DOCUMENT_PROCESSES = 2
_MAX_THREADS_AT_START = 128


@dataclass
class Lane:
    """The requests up to a size. Some are accepted, and as many of those run as there is capacity for."""

    max_size: float
    accepted: Capacity
    running: Capacity
    in_process: bool = False  # The work runs in a worker process, and not in a thread of the server.
    counts_size: bool = False  # A running request takes its size of the capacity, and not just one place.


class Scheduler:
    """Admits requests to their lanes, and runs their jobs. Only the event loop uses it."""

    def __init__(self, models: ModelPool, limits: Limits, metrics: Metrics) -> None:
        def lane(max_size: float, running: int, in_process: bool = False, counts_size: bool = False) -> Lane:
            return Lane(max_size, Capacity(limits.max_queue), Capacity(running), in_process, counts_size)

        self._models = models
        self._limits = limits
        self.sentence_lane = lane(SENTENCE_SIZE, limits.max_queue)
        self._text_lanes = [
            self.sentence_lane,
            lane(PARAGRAPH_SIZE, _RUNNING_PARAGRAPH_CHARACTERS, counts_size=True),
            lane(_PAGE_SIZE, _PAGE_PROCESSES, in_process=True),
            lane(_CHAPTER_SIZE, _DOCUMENT_PROCESSES, in_process=True),
            lane(math.inf, _DOCUMENT_PROCESSES, in_process=True),
        ]
        # A chore needs no model, and is soon done. So it does not wait behind translations.
        self._chore_lanes = [lane(_SMALL_CHORE_SIZE, 1), lane(math.inf, 1, in_process=True)]
        self._lanes = lanes = [*self._text_lanes, *self._chore_lanes]
        self._threads = ThreadPoolExecutor(limits.max_queue * len(lanes), "nmt-request")
        _start_threads(self._threads, min(2 * limits.max_queue, _MAX_THREADS_AT_START))
        self._workers = WorkerPool(limits)
        metrics.queue_requests.set_function(lambda: sum(lane.accepted.used for lane in lanes))
        metrics.waiting_requests.set_function(lambda: sum(lane.accepted.waiting for lane in lanes) + models.waiting)

    async def run(self, size: int, job: Job[Result]) -> Result:
        """Run a job on text of this size, once its lane has room."""
        async with self.place(size, job.route) as lane:
            return await self.run_admitted(lane, size, job)

    async def run_chore(self, size: int, function: Callable[[], Result]) -> Result:
        """Run a function on this many bytes, such as one that parses a body."""
        async with self.chore_place(size) as lane:
            return await self.run_admitted(lane, size, Job(function))

    def place(self, size: int, route: Route) -> AbstractAsyncContextManager[Lane]:
        """Hold a place among the running requests in the lane for text of this size, and the models of `route`."""
        lane = _lane_for(size, self._text_lanes)
        if self._models.is_on_demand(route):
            return self._place_with_models(lane, size, route)
        return self._place_in(lane, size)

    def chore_place(self, size: int) -> AbstractAsyncContextManager[Lane]:
        """Hold the place for running a chore on this many bytes."""
        return self._place_in(_lane_for(size, self._chore_lanes), size)

    async def run_admitted(self, lane: Lane, size: int, job: Job[Result], requests: int = 1) -> Result:
        """Run a job for this many requests, which hold places in `lane`.

        Cancelling this kills a worker process. A thread cannot be killed, and ends at its next call of the model.
        """
        quick_tokens = _QUICK_TOKENS * requests if lane is self.sentence_lane else 0
        models = {index: self._models.loaded[index] for index in job.route}
        profiles = {index: model.profile for index, model in models.items()}
        runners = [QueueRunner(model.queues, quick_tokens, is_group=requests > 1) for model in models.values()]
        try:
            if lane.in_process:
                return await self._run_in_process(size, job, profiles, runners)
            return await self._run_in_thread(job, profiles, runners)
        finally:
            for runner in runners:
                runner.cancel()

    def close(self) -> None:
        """End the threads and the worker processes. Only the batches that are running are waited for."""
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._workers.close()
        self._models.close()

    @asynccontextmanager
    async def _place_with_models(self, lane: Lane, size: int, route: Route) -> AsyncIterator[Lane]:
        """A short request keeps no place while it waits for a model. A long one keeps no model while it queues."""
        if lane.in_process:
            await self._models.fetch(route)
            async with self._place_in(lane, size), self._models.holding(route, is_long=True):
                yield lane
        else:
            async with self._models.holding(route, is_long=False), self._place_in(lane, size):
                yield lane

    @asynccontextmanager
    async def _place_in(self, lane: Lane, size: int) -> AsyncIterator[Lane]:
        """A request waits to be accepted only for a time. Once it is, it waits for its turn however long that takes."""
        requests = sum(lane.accepted.used + lane.accepted.waiting for lane in self._lanes) + self._models.waiting
        seconds = self._limits.wait_seconds if requests < self._limits.max_requests else 0
        async with lane.accepted.holding(1, seconds), lane.running.holding(size if lane.counts_size else 1):
            yield lane

    async def _run_in_thread(
        self, job: Job[Result], profiles: dict[int, ModelProfile], runners: Sequence[QueueRunner]
    ) -> Result:
        loop = asyncio.get_running_loop()
        done = loop.run_in_executor(self._threads, job.run, profiles, runners)
        try:
            return await asyncio.shield(done)
        except asyncio.CancelledError:
            # The place is held until the thread is free. Otherwise clients that leave could keep any number busy.
            for runner in runners:
                runner.cancel()
            await asyncio.gather(done, return_exceptions=True)
            raise

    async def _run_in_process(
        self, size: int, job: Job[Result], profiles: dict[int, ModelProfile], runners: Sequence[QueueRunner]
    ) -> Result:
        worker = self._workers.take()
        try:
            loop = asyncio.get_running_loop()
            result, error = await loop.run_in_executor(self._threads, worker.run, job, size, profiles, runners)
        except BaseException:
            self._workers.end(worker)
            raise
        if size > _CHAPTER_SIZE and job.route:
            self._workers.end(worker)  # It would keep much of the memory that a large document took.
        else:
            self._workers.put_back(worker)
        if error:
            raise error
        return result


def _lane_for(size: int, lanes: list[Lane]) -> Lane:
    return next(lane for lane in lanes if size <= lane.max_size)


def _start_threads(executor: ThreadPoolExecutor, count: int) -> None:
    """Have an executor start its threads now. In a burst, the event loop would wait for each new one to get the GIL."""
    all_submitted = threading.Event()
    try:
        for _ in range(count):
            executor.submit(all_submitted.wait)
    finally:
        all_submitted.set()
