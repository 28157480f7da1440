"""Runs whole batches in parallel, which keeps cores busier than splitting each small operation among them does."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from threading import Event, Thread

from nmt.engines.engine import Item, Result

_MIN_BUSY_CORES = 1.3  # Threads that share a batch and keep fewer cores busy than this are waiting for a core.
_BACKOFF_FACTOR = 8  # After such a batch, later ones get a single thread for this many times as long as it took.
_MAX_BACKOFF_SECONDS = 2.0

_cancelled: ContextVar[Event | None] = ContextVar("cancelled", default=None)


def sentences_per_worker(sentences: int, workers: int, minimum: int) -> int:
    """The largest batch that leaves work for every worker. Fewer than `minimum` are not worth handing over."""
    return max(minimum, math.ceil(sentences / workers))


def parallel_map(
    work: Callable[[Item], Result], batches: Sequence[Item], workers: int, when_idle: Callable[[], None] = lambda: None
) -> Iterator[Result]:
    """Call `work` on each batch in one of `workers` threads, and yield the results in order.

    A thread calls `when_idle` once no batch is left for it. The threads end with this iterator, so a later fork finds
    none.
    """
    cancelled = Event()
    futures = [Future[Result]() for _ in batches]
    queue = deque(zip(batches, futures, strict=True))

    def run_worker() -> None:
        _cancelled.set(cancelled)
        while not cancelled.is_set():
            try:
                batch, future = queue.popleft()
            except IndexError:
                break
            try:
                future.set_result(work(batch))
            except BaseException as error:
                future.set_exception(error)
        when_idle()

    with running_threads(workers, run_worker, stop=cancelled.set) as started:
        if started:
            for future in futures:
                yield future.result()
        else:
            yield from map(work, batches)


@contextmanager
def running_threads(
    count: int, target: Callable[[], None], stop: Callable[[], None], daemon: bool | None = None
) -> Iterator[int]:
    """Run `target` in `count` threads, or in as many as the system's limits allow, and yield how many started.

    On leaving, `stop` is called and the threads are joined. A `ThreadPoolExecutor` would not do, because it refuses all
    work once the host's main thread has ended.
    """
    threads = [Thread(target=copy_context().run, args=[target], name="nmt", daemon=daemon) for _ in range(count)]
    started = 0
    try:
        with suppress(RuntimeError):
            for thread in threads:
                thread.start()
                started += 1
        yield started
    finally:
        stop()
        for thread in threads:
            if thread.is_alive():  # `started` may be one short, if Ctrl-C came while a thread was starting.
                thread.join()


class ContentionBackoff:
    """Falls back to a single thread for a while when the cores are contended.

    Helper threads that get no core of their own only hold a batch up.
    """

    def __init__(self) -> None:
        self._single_thread_until = 0.0

    @contextmanager
    def thread_count(self, requested: int) -> Iterator[int]:
        """Yield how many threads the enclosed work should use, and then measure how many cores it kept busy."""
        start = time.monotonic()
        cpu_start = time.process_time()
        threads = requested if start >= self._single_thread_until else 1
        yield threads
        seconds = time.monotonic() - start
        if threads > 1 and time.process_time() - cpu_start < _MIN_BUSY_CORES * seconds:
            self._single_thread_until = start + seconds + min(_BACKOFF_FACTOR * seconds, _MAX_BACKOFF_SECONDS)


def raise_if_cancelled() -> None:
    """Raise `CancelledError` in a thread of a `parallel_map` whose results are no longer wanted.

    Long work calls this now and then, so that Ctrl-C, or another batch's error, need not wait for it.
    """
    cancelled = _cancelled.get()
    if cancelled and cancelled.is_set():
        raise CancelledError
