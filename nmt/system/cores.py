"""How many CPU cores this process may use, and when it gives freed memory back to the system."""

import ctypes
import os
import platform
from contextlib import suppress
from pathlib import Path

_QUOTA = Path("/sys/fs/cgroup/cpu.max")

# These parameters of `mallopt` are from glibc's malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_MAX = -4
_M_ARENA_MAX = -8
_MAX_C_INT = 2**31 - 1

_MAX_HEAP_GROWTH = 1.5


def usable_cores(max_cores: int) -> int:
    """Return `max_cores`, or fewer if this process's CPU affinity or a container's quota allows fewer."""
    cores = max_cores
    if hasattr(os, "sched_getaffinity"):
        cores = min(cores, len(os.sched_getaffinity(0)))
    with suppress(OSError, ValueError):  # The file may be missing, and the quota is "max" if there is none.
        quota, period = _QUOTA.read_text().split()
        cores = min(cores, max(1, round(int(quota) / int(period))))
    return cores


def physical_cores() -> int:
    """The number of usable cores, not counting hyper-threads, and no more than `OMP_NUM_THREADS`."""
    # This does without psutil, whose import would add to the start-up of translating.
    sibling_files = Path("/sys/devices/system/cpu").glob("cpu*/topology/thread_siblings")
    cores = len({path.read_text() for path in sibling_files}) or os.cpu_count() or 1
    omp_threads = os.environ.get("OMP_NUM_THREADS", "")
    if omp_threads.isdecimal() and int(omp_threads) > 0:
        cores = min(cores, int(omp_threads))
    return usable_cores(cores)


def keep_freed_memory() -> bool:
    """Make glibc reuse the memory of freed tensors, and return whether that worked.

    By default it hands the memory back to the system, and then has to fault every page in again. The change cannot be
    undone, so only a program that owns its process should call this.
    """
    if not _has_glibc():
        return False
    libc = ctypes.CDLL(None)
    libc.malloc_trim(0)  # What was freed until now, as in loading a model, does go back.
    return bool(libc.mallopt(_M_MMAP_MAX, 0) and libc.mallopt(_M_TRIM_THRESHOLD, _MAX_C_INT))


def share_one_heap() -> None:
    """Stop glibc from giving each thread a heap of its own. Only a program that owns its process should call this."""
    if _has_glibc():
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def return_freed_memory() -> None:
    """Give the holes in glibc's heap back to the system now."""
    if _has_glibc():
        ctypes.CDLL(None).malloc_trim(0)


class HeapTrimmer:
    """Gives the holes in glibc's heap back to the system.

    Tensors of ever new sizes leave such holes, which can treble the memory of a job that does steady work.
    """

    def __init__(self) -> None:
        import psutil  # Translating loads this module, but never needs psutil.

        self._process: psutil.Process | None = None
        if _has_glibc():
            with suppress(psutil.Error, OSError):  # A sandbox may have no /proc.
                self._process = psutil.Process()
        self._baseline_bytes = 0  # This is the resident memory after the first round since the last trim.

    def trim_if_grown(self) -> None:
        """Trim the heap if the process has grown by half of what one round of work needs. Call it after each round."""
        if self._process is None:
            return
        resident_bytes = self._process.memory_info().rss
        if not self._baseline_bytes:
            self._baseline_bytes = resident_bytes
        elif resident_bytes > _MAX_HEAP_GROWTH * self._baseline_bytes:
            return_freed_memory()
            self._baseline_bytes = 0


def _has_glibc() -> bool:
    library, _version = platform.libc_ver()
    return library == "glibc"
