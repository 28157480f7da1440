"""Training at a fair speed while other programs compete for the CPU.

OpenMP's threads spin between operations. That is quickest on a quiet machine, and ruinous when the thread that they
wait for has lost its core. Using fewer threads would round differently, and how long they spin is fixed when torch
loads. But GNU OpenMP all but stops spinning while it has more threads than there are cores, so on a busy machine we
give it some idle ones.
"""

import ctypes
import os
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from threading import Event, Thread

import psutil

_POLL_SECONDS = 0.5
_TOLERATED_LOAD = 0.3  # Other programs may use this much of a core, beyond the cores that training leaves idle.


@contextmanager
def yielding_cores(threads: int) -> Iterator[None]:
    """Make torch's `threads` sleep between operations whenever other programs leave them too few cores."""
    with ExitStack() as stack:
        if threads > 1 and _has_gnu_openmp():
            done = Event()
            monitor = Thread(target=_monitor_load, args=(threads, done), daemon=True)
            monitor.start()
            stack.callback(monitor.join)
            stack.callback(done.set)
        yield


def _has_gnu_openmp() -> bool:
    return sys.platform == "linux" and hasattr(ctypes.CDLL(None), "GOMP_parallel")


@contextmanager
def sleeping_threads() -> Iterator[None]:
    """Make OpenMP's threads sleep between operations instead of spinning.

    A new thread starts an OpenMP team that outnumbers the cores, and gives it nothing to do but call `getpid`. The team
    lasts as long as that thread does.
    """
    symbols = ctypes.CDLL(None)
    team_size = (os.cpu_count() or 1) + 1
    with ThreadPoolExecutor(1) as thread:
        thread.submit(symbols.GOMP_parallel, symbols.getpid, None, team_size, 0).result()
        yield


def _monitor_load(threads: int, done: Event) -> None:
    """Until `done` is set, keep OpenMP's threads sleeping for as long as other programs need their cores."""
    cores = os.sched_getaffinity(0)
    max_load = max(0, len(cores) - threads) + _TOLERATED_LOAD

    def is_crowded() -> bool:
        """Measure the load of other programs for one polling interval, and say whether it is too high."""
        start = time.monotonic()
        cpu_seconds_at_start = _cpu_seconds_of_others(cores)
        if done.wait(_POLL_SECONDS):
            return False
        load = (_cpu_seconds_of_others(cores) - cpu_seconds_at_start) / (time.monotonic() - start)
        return load > max_load

    while not done.is_set():
        if is_crowded():
            with sleeping_threads():
                while is_crowded():
                    pass


def _cpu_seconds_of_others(cores: set[int]) -> float:
    """The CPU time that other processes have had on `cores`, counted from an arbitrary start."""
    times_by_core = enumerate(psutil.cpu_times(percpu=True))
    busy_seconds = sum(times.user + times.nice + times.system for core, times in times_by_core if core in cores)
    return busy_seconds - time.process_time()
