"""Loading the core, and its structures as `core/core.h` declares them."""

import ctypes
import os
from ctypes import Structure, c_double, c_int64, c_void_p
from enum import IntEnum
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from nmt.engines.compiled.levels import LEVELS, library_of
from nmt.errors import NmtError

GROUP = 64
LANES = 8
QUANTIZED_BYTES = GROUP + 8
Kind = IntEnum("Kind", "EMBED NORM PRODUCT KEEP ATTEND MIX CHOOSE PICK", start=0)
ACTIVATIONS = [None, "relu", "swish", "gelu", "gelu_tanh"]
OWN, SOURCE = 0, 1  # views


def _fields(declaration: str, **others: Any) -> list[tuple[str, Any]]:
    """A name with a star is a pointer, and any other an integer unless `others` has its type."""
    return [(n.lstrip("*"), others.get(n, c_void_p if n[0] == "*" else c_int64)) for n in declaration.split()]


class Operation(Structure):
    _fields_ = _fields(
        "kind read out inputs outputs *weights *scales *bias *table constant "
        "activation gated adds centres finishes view layer skip heads reach",
        constant=c_double,
    )


class CacheView(Structure):
    _fields_ = _fields("*cache capacity stride next *slots *first *count *record longest")


class Choice(Structure):
    _fields_ = _fields(
        "*total *never *ban_rows *ban_ids never_count ban_count *forced *chance temperature top_k "
        "width *parent *id *log_prob answered",
        temperature=c_double,
    )


class ThreadTeam(Structure):
    _fields_ = _fields("size dismissed unclaimed unfinished *task *job alone_until")


class Workload(Structure):
    _fields_ = _fields(
        "rows *ids *positions *sentences views choice block *buffers *scratch *team start end operation",
        views=CacheView * 2,
        choice=Choice,
    )


def available() -> list[str]:
    """The levels that were built and run on this processor, the fastest last. Empty if there is no core."""
    try:
        best = load(library_of("portable")).nmt_level()
    except OSError:
        return []
    return [level for level in list(LEVELS)[: best + 1] if library_of(level).exists()]


def chosen_level() -> str | None:
    """The fastest level, or none faster than `NMT_CPU` names."""
    ceiling = os.environ.get("NMT_CPU", "").lower() or list(LEVELS)[-1]
    if ceiling not in LEVELS:
        raise NmtError(f"NMT_CPU is {ceiling}, which is no level of this processor.", f"Use {' or '.join(LEVELS)}.")
    allowed = list(LEVELS)[: list(LEVELS).index(ceiling) + 1]
    return next((level for level in reversed(available()) if level in allowed), None)


@cache
def load(path: Path) -> ctypes.CDLL:
    """Its calls let go of Python's lock."""
    core = ctypes.CDLL(str(path))
    core.nmt_level.restype = core.nmt_run.restype = c_int64
    core.nmt_pack.argtypes = [c_void_p, c_int64, c_int64, c_void_p, c_void_p]
    core.nmt_run.argtypes = [c_void_p, c_int64, c_void_p]
    core.nmt_help.argtypes = [c_void_p]
    return core


def aligned(size: int, kind: type) -> np.ndarray:
    """An empty array that begins with a cache line."""
    raw = np.empty(size * np.dtype(kind).itemsize + 64, np.uint8)
    return raw[-raw.ctypes.data % 64 :][: len(raw) - 64].view(kind)
