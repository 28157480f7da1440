"""Marian's checkpoints, which are zip files of numpy arrays. Nothing in them is ever unpickled."""

import math
import tokenize
import weakref
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np

from nmt.families.firefox import checkpoint
from nmt.families.firefox.checkpoint import OPTIONS, MarianCheckpoint, check_values, damage_error
from nmt.store.tensors import Tensors, stat_signature

_SUFFIX = ".npy"
# zipfile and numpy raise all of these between them.
_FAILURES = (OSError, EOFError, ValueError, TypeError, SyntaxError, RuntimeError, OverflowError)


def read_npz(path: Path) -> MarianCheckpoint:
    """Open a checkpoint. A teacher's is large, so each tensor is read and checked only when it is asked for."""

    def read(name: str) -> np.ndarray:
        with _explaining_damage(path):
            array = _read_array(archive, name)
            check_values(name, array)
            return array.astype(np.float32, copy=False)

    with _explaining_damage(path):
        archive = zipfile.ZipFile(path)
        weakref.finalize(read, archive.close)
        shapes = _read_shapes(archive, path.stat().st_size)
        if shapes.pop(OPTIONS, None) is None:
            raise ValueError(f"it has no {OPTIONS}, so it is no model that Marian saved")
        return MarianCheckpoint(_read_array(archive, OPTIONS).tobytes(), Tensors(shapes, read, stat_signature(path)))


@contextmanager
def _explaining_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (*_FAILURES, zipfile.BadZipFile, zlib.error, tokenize.TokenError) as error:
        raise damage_error(path, str(error)[:200] or "it is cut short") from error


def _read_shapes(archive: zipfile.ZipFile, file_bytes: int) -> dict[str, tuple[int, ...]]:
    """The shape of each array, once it is sure that the file is large enough to hold them all."""
    members = archive.infolist()
    unpacked_bytes = sum(member.file_size for member in members)
    if len(members) > checkpoint.MAX_ITEMS or unpacked_bytes > checkpoint.MAX_COMPRESSION * file_bytes:
        raise ValueError("it states sizes that it cannot have")
    shapes = {}
    for member in members:
        name = member.filename.removesuffix(_SUFFIX)
        if name == member.filename or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(f"{name!r} is not stored as numpy stores an array")
        with archive.open(member) as file:
            shape, dtype = _read_header(file)
            data_bytes = member.file_size - file.tell()
        if dtype.kind not in ("iuS" if name == OPTIONS else "f"):
            raise ValueError(f"{name!r} holds no floating-point numbers")
        if min(shape, default=1) < 1 or math.prod(shape) * dtype.itemsize != data_bytes:
            raise ValueError(f"the data of {name!r} does not fit its shape {shape}")
        shapes[name] = shape
    return shapes


def _read_header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype]:
    if np.lib.format.read_magic(file) != (1, 0):
        raise ValueError("an array has an unknown version of numpy's format")
    shape, _, dtype = np.lib.format.read_array_header_1_0(file)
    return shape, dtype


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(name + _SUFFIX) as file:
        return np.lib.format.read_array(file, allow_pickle=False)
