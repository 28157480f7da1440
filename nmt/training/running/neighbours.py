"""Training beside other busy programs.

OpenMP's threads spin between operations. That is quickest on a quiet machine, and ruinous when the thread that they
wait for has lost its core. Fewer threads would round differently, and how long they spin is fixed when torch loads.
But GNU OpenMP all but stops spinning while it has more threads than cores, so on a busy machine it gets idle ones.
"""

import ctypes
import os
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from threading import Event, Thread

_SECONDS_BETWEEN_LOOKS = 0.5


@contextmanager
def yielding_cores(threads: int) -> Iterator[None]:
    """Within this, torch's `threads` sleep between operations whenever other programs leave them too few cores."""
    with ExitStack() as stack:
        if threads > 1 and sys.platform == "linux" and hasattr(ctypes.CDLL(None), "GOMP_parallel"):
            done = Event()
            watcher = Thread(target=_watch, args=(threads, done), daemon=True)
            watcher.start()
            stack.callback(watcher.join)
            stack.callback(done.set)
        yield


@contextmanager
def sleeping_threads() -> Iterator[None]:
    """A thread opens a team that outnumbers the cores, and has it do nothing. The team lasts as long as the thread."""
    loaded = ctypes.CDLL(None)
    with ThreadPoolExecutor(1) as thread:
        thread.submit(loaded.GOMP_parallel, loaded.getpid, None, (os.cpu_count() or 1) + 1, 0).result()
        yield


def _watch(threads: int, done: Event) -> None:
    cores = os.sched_getaffinity(0)

    def is_crowded() -> bool:
        began, before = time.monotonic(), _others_seconds(cores)
        if done.wait(_SECONDS_BETWEEN_LOOKS):
            return False
        return (_others_seconds(cores) - before) / (time.monotonic() - began) > max(0, len(cores) - threads) + 0.3

    while not done.is_set():
        if is_crowded():
            with sleeping_threads():
                while is_crowded():
                    pass


def _others_seconds(cores: set[int]) -> float:
    """The time that other processes have had on these cores, from an arbitrary start."""
    names, rows = {f"cpu{core}" for core in cores}, map(str.split, Path("/proc/stat").read_text().splitlines())
    ticks = sum(int(user) + int(nice) + int(system) for _, user, nice, system, *_ in (r for r in rows if r[0] in names))
    return ticks / os.sysconf("SC_CLK_TCK") - time.process_time()
