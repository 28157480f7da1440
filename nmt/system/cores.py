"""How much of the processor this process may use, and how it keeps its memory."""

import ctypes
import os
import platform
from contextlib import suppress
from pathlib import Path

_QUOTA = Path("/sys/fs/cgroup/cpu.max")
_PAGES = Path("/proc/self/statm")


def usable_cores(most: int) -> int:
    """`most`, or fewer where this process's affinity or a container's quota allows fewer."""
    if hasattr(os, "sched_getaffinity"):
        most = min(most, len(os.sched_getaffinity(0)))
    with suppress(OSError, ValueError):
        quota, period = _QUOTA.read_text().split()
        most = min(most, max(1, round(int(quota) / int(period))))
    return most


def physical_cores() -> int:
    """The usable cores, each once however many threads it runs, and no more than `OMP_NUM_THREADS`."""
    siblings = Path("/sys/devices/system/cpu").glob("cpu*/topology/thread_siblings")
    count = len({path.read_text() for path in siblings}) or os.cpu_count() or 1
    wanted = os.environ.get("OMP_NUM_THREADS", "")
    return usable_cores(min(count, int(wanted) or count) if wanted.isdecimal() else count)


def keep_freed_memory() -> bool:
    """Have glibc reuse freed tensors, where it would hand them back to the system and fault every page in again.

    It cannot be undone, so only a program that owns its process calls it.
    """
    if platform.libc_ver()[0] != "glibc":
        return False
    trim_threshold, mmap_max = -1, -4  # from malloc.h
    libc = ctypes.CDLL(None)
    libc.malloc_trim(0)  # what was freed until now, as in loading a model, does go back
    return bool(libc.mallopt(mmap_max, 0) and libc.mallopt(trim_threshold, 2**31 - 1))


class Heap:
    """Tensors of ever new sizes leave holes in glibc's heap, which can treble the memory of a steady job."""

    def __init__(self) -> None:
        self._is_glibc, self._needed = platform.libc_ver()[0] == "glibc" and _PAGES.exists(), 0

    def tidy(self) -> None:
        """Call it after each round of work. It gives the holes back once they are half of what a round needs."""
        if not self._is_glibc:
            return
        resident = int(_PAGES.read_text().split()[1])
        if not self._needed:
            self._needed = resident
        elif resident > 1.5 * self._needed:
            ctypes.CDLL(None).malloc_trim(0)
            self._needed = 0
