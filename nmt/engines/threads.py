"""Whole batches side by side, which keeps cores busier than sharing each small operation among them does."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from threading import Event, Thread

from nmt.engines.engine import Item, Result

_LEAST_CORES = 1.3  # that a team has to keep busy
_PATIENCE, _LONGEST_ALONE = 8, 2.0  # in lengths of the crowded batch; seconds

_abandoned: ContextVar[Event | None] = ContextVar("abandoned", default=None)


def share(sentences: int, workers: int, least: int) -> int:
    """The largest batch that leaves work for every worker. Fewer than `least` are not worth handing over."""
    return max(least, math.ceil(sentences / workers))


def side_by_side(
    work: Callable[[Item], Result], batches: Sequence[Item], workers: int, when_idle: Callable[[], None] = lambda: None
) -> Iterator[Result]:
    """`work` on each batch, in order. The threads end with this iterator, so a later fork finds none."""
    abandoned, futures = Event(), [Future[Result]() for _ in batches]
    waiting = deque(zip(batches, futures, strict=True))

    def run() -> None:
        _abandoned.set(abandoned)
        with suppress(IndexError):  # none is left
            while not abandoned.is_set():
                batch, future = waiting.popleft()
                try:
                    future.set_result(work(batch))
                except BaseException as error:
                    future.set_exception(error)
        when_idle()

    with lent(workers, run, abandoned.set) as threads:
        yield from (future.result() for future in futures) if threads else map(work, batches)


@contextmanager
def lent(count: int, run: Callable[[], None], stop: Callable[[], None], daemon: bool | None = None) -> Iterator[int]:
    """Threads that `run` until `stop`: `count` of them, or as many as the system's limits allow. Gives how many.

    `ThreadPoolExecutor` would refuse all work once the host's main thread has ended.
    """
    threads, started = [Thread(None, copy_context().run, "nmt", [run], daemon=daemon) for _ in range(count)], 0
    try:
        with suppress(RuntimeError):
            for thread in threads:
                thread.start()
                started += 1
        yield started
    finally:
        stop()
        for thread in filter(Thread.is_alive, threads):  # Ctrl-C may have come while one was starting
            thread.join()


class Crowding:
    """Helpers that get no core of their own only hold a batch up, so the next ones go without for a while."""

    _alone_until = 0.0

    @contextmanager
    def team_of(self, wanted: int) -> Iterator[int]:
        """How many threads the work within this should have."""
        began, used = time.monotonic(), time.process_time()
        size = wanted if began >= self._alone_until else 1
        yield size
        seconds = time.monotonic() - began
        if size > 1 and time.process_time() - used < _LEAST_CORES * seconds:
            self._alone_until = began + seconds + min(_PATIENCE * seconds, _LONGEST_ALONE)


def stop_if_abandoned() -> None:
    """Long work calls this now and then, so that Ctrl-C, or another batch's error, need not wait for it."""
    if (abandoned := _abandoned.get()) and abandoned.is_set():
        raise CancelledError
