"""Finds the best build of the core for this CPU, loads it, and allocates memory for it."""

import ctypes
import os
from ctypes import c_int64, c_void_p
from functools import cache
from pathlib import Path

import numpy as np

from nmt.engines.compiled.levels import LEVELS, library_path
from nmt.engines.compiled.structures import CACHE_LINE_BYTES
from nmt.errors import NmtError


def available_levels() -> list[str]:
    """The levels that were built and that run on this CPU, the fastest last. Without a core there are none."""
    try:
        best_index = load(library_path("portable")).nmt_level()
    except OSError:
        return []
    return [level for level in list(LEVELS)[: best_index + 1] if library_path(level).exists()]


def chosen_level() -> str | None:
    """The fastest available level that is not above the one that `NMT_CPU` names, or None without a core."""
    names = list(LEVELS)
    max_level = os.environ.get("NMT_CPU", "").lower() or names[-1]
    if max_level not in names:
        raise NmtError(f"NMT_CPU is {max_level}, which is no level of this CPU.", f"Use {' or '.join(names)}.")
    allowed = names[: names.index(max_level) + 1]
    usable = [level for level in available_levels() if level in allowed]
    return usable[-1] if usable else None


@cache
def load(path: Path) -> ctypes.CDLL:
    """Load one build of the core. Only the calls that take long release the GIL, since taking it back may be slow."""
    core = ctypes.CDLL(str(path))
    core.nmt_level.restype = c_int64
    core.nmt_pack.argtypes = [c_void_p, c_int64, c_int64, c_void_p, c_void_p]
    core.nmt_run.argtypes = core.nmt_search.argtypes = [c_void_p, c_int64, c_void_p]
    core.nmt_run.restype = core.nmt_search.restype = c_int64
    core.nmt_help.argtypes = [c_void_p]
    brief = {
        "nmt_start_sentences": ctypes.PYFUNCTYPE(None, c_void_p, c_int64),
        "nmt_list_beams": ctypes.PYFUNCTYPE(None, c_void_p),
        "nmt_read_hypothesis": ctypes.PYFUNCTYPE(c_int64, c_void_p, c_void_p, c_int64, c_void_p, c_void_p, c_void_p),
        "nmt_end_sentence": ctypes.PYFUNCTYPE(None, c_void_p, c_void_p),
    }
    for name, prototype in brief.items():
        setattr(core, name, prototype((name, core)))
    return core


def aligned_empty(size: int, dtype: type) -> np.ndarray:
    """An unset array of `size` elements that begins at the start of a cache line."""
    byte_count = size * np.dtype(dtype).itemsize
    memory = np.empty(byte_count + CACHE_LINE_BYTES, np.uint8)
    offset = -memory.ctypes.data % CACHE_LINE_BYTES
    return memory[offset : offset + byte_count].view(dtype)
