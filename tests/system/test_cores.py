import ctypes
import platform
from unittest.mock import Mock

import psutil
import pytest

from nmt.system.cores import HeapTrimmer


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
def test_the_heap_is_trimmed_only_when_it_has_grown_by_half_since_the_round_after_the_last_time(monkeypatch):
    libc, process, trims = Mock(), Mock(), []
    monkeypatch.setattr(psutil, "Process", lambda: process)
    monkeypatch.setattr(ctypes, "CDLL", lambda _: libc)
    trimmer = HeapTrimmer()
    for resident in 100, 150, 151, 200, 290, 301:
        process.memory_info.return_value.rss = resident
        trimmer.trim_if_grown()
        trims.append(libc.malloc_trim.call_count)
    assert trims == [0, 0, 1, 1, 1, 2]
