import ctypes
import platform
from pathlib import Path
from unittest.mock import Mock

import pytest

from nmt.system.cores import Heap


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
def test_the_heap_is_trimmed_only_when_it_has_grown_by_half_since_the_round_after_the_last_time(monkeypatch):
    libc, pages, trims = Mock(), Path("statm"), []
    pages.touch()
    monkeypatch.setattr("nmt.system.cores._PAGES", pages)
    monkeypatch.setattr(ctypes, "CDLL", lambda _: libc)
    heap = Heap()
    for resident in 100, 150, 151, 200, 290, 301:
        pages.write_text(f"9999 {resident} 0")
        heap.tidy()
        trims.append(libc.malloc_trim.call_count)
    assert trims == [0, 0, 1, 1, 1, 2]
