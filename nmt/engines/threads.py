"""Runs whole batches in parallel, which keeps cores busier than splitting each small operation among them does."""

import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar, copy_context
from queue import SimpleQueue
from threading import Event, Thread
from typing import Any, TypeVar

Result = TypeVar("Result")
Results = Generator[Result, None, None]

_WORKER_ENDED = object()
_MIN_BUSY_CORES = 1.3  # Threads that share a batch and keep fewer cores busy than this are waiting for a core.
_BACKOFF_FACTOR = 8  # After such a batch, later ones get a single thread for this many times as long as it took.
_MAX_BACKOFF_SECONDS = 2.0

_cancelled: ContextVar[Event | None] = ContextVar("cancelled", default=None)


def run_in_parallel(work: Callable[[], Results[Result]], workers: int) -> Iterator[Result]:
    """Run `work` in `workers` threads, the caller's among them, and yield all the results as they come.

    The other threads end with this iterator, so a later fork finds none.
    """
    cancelled = Event()
    outcomes = SimpleQueue[Any]()  # The other threads put their results here, and then their error or their end.
    ended = 0

    def run_worker() -> None:
        _cancelled.set(cancelled)
        try:
            with closing(work()) as results:
                for result in results:
                    outcomes.put(result)
                    raise_if_cancelled()
            outcomes.put(_WORKER_ENDED)
        except BaseException as error:
            outcomes.put(error)

    def next_outcome() -> Iterator[Result]:
        nonlocal ended
        outcome = outcomes.get()
        if isinstance(outcome, BaseException):
            raise outcome
        if outcome is _WORKER_ENDED:
            ended += 1
        else:
            yield outcome

    with running_threads(workers - 1, run_worker, stop=cancelled.set) as started, closing(work()) as own_results:
        for result in own_results:
            yield result
            while not outcomes.empty():
                yield from next_outcome()
        while ended < started:
            yield from next_outcome()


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
    """Raise `CancelledError` in a thread of a `run_in_parallel` whose results are no longer wanted.

    Long work calls this now and then, so that Ctrl-C, or another batch's error, need not wait for it.
    """
    cancelled = _cancelled.get()
    if cancelled and cancelled.is_set():
        raise CancelledError
