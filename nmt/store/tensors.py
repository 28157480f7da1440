"""Arrays in safetensors files, read one at a time."""

import json
import math
import os
import weakref
import zlib
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path

import numpy as np

from nmt.system.outputs import atomic_file
from nmt.system.records import DamagedFileError

Shapes = dict[str, tuple[int, ...]]
_TYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2", "I64": "<i8", "I32": "<i4", "I8": "i1", "U8": "u1"}


class Tensors(Mapping[str, np.ndarray]):
    """Each lookup reads a new array, and none is kept. `stamp` changes whenever the files behind them do."""

    def __init__(self, shapes: Shapes, read: Callable[[str], np.ndarray], stamp: str) -> None:
        self.shapes, self._read, self.stamp = shapes, read, stamp

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self.shapes:
            raise KeyError(name)
        return self._read(name)

    def __contains__(self, name: object) -> bool:
        return name in self.shapes

    def __iter__(self) -> Iterator[str]:
        return iter(self.shapes)

    def __len__(self) -> int:
        return len(self.shapes)


def write_tensors(path: Path, tensors: Mapping[str, np.ndarray], metadata: dict[str, str] | None = None) -> int:
    """Store tensors as safetensors, and return the checksum that `read_tensors` wants."""
    import safetensors.numpy

    content = safetensors.numpy.save({name: np.asarray(each, order="C") for name, each in tensors.items()}, metadata)
    with atomic_file(path) as file:
        file.write(content)
    return zlib.crc32(content)


def read_tensors(path: Path, crc32: int | None = None, remedy: str = "Restore it from a copy.") -> Tensors:
    """The file stays open, so its tensors can be read even after a run has pruned the checkpoint that they lie in.

    The safetensors library has no bfloat16 for numpy, and maps the file, which counts as memory in use.
    """
    try:
        descriptor = os.open(path, os.O_RDONLY)
        tensors = Tensors({}, partial(_read, descriptor, places := {}), stamp(path))
        weakref.finalize(tensors, os.close, descriptor)
        found = 0
        while crc32 is not None and (block := os.read(descriptor, 1 << 20)):
            found = zlib.crc32(block, found)
        if found != (crc32 or 0):
            raise DamagedFileError(
                f"{path} is cut short or altered: its checksum differs from the one in {path.stem}.json.", remedy
            )
        length, total = int.from_bytes(os.pread(descriptor, 8, 0), "little"), os.fstat(descriptor).st_size
        for name, entry in json.loads(os.pread(descriptor, min(length, total, 100 << 20), 8)).items():
            if name != "__metadata__":
                size, (start, end) = tuple(entry["shape"]), entry["data_offsets"]
                wanted = math.prod(size) * np.dtype(_TYPES[entry["dtype"]]).itemsize
                if min(size, default=0) < 0 or not 0 <= start <= start + wanted == end <= total - 8 - length:
                    raise ValueError(f"{name} does not fit in it")
                tensors.shapes[name], places[name] = size, (path, 8 + length + start, size, entry["dtype"])
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise DamagedFileError(f"{path} cannot be read ({error}).", remedy) from error
    return tensors


def stamp(path: Path) -> str:
    status = path.stat()
    return f"{path.resolve()} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _read(descriptor: int, places: dict[str, tuple[Path, int, tuple[int, ...], str]], name: str) -> np.ndarray:
    """Floating-point numbers of any width come as float32."""
    path, offset, size, kind = places[name]
    array = np.empty(size, _TYPES[kind])
    unread = array.reshape(-1).view(np.uint8)
    while len(unread):  # one call reads at most 2 GB
        if not (count := os.preadv(descriptor, [unread.data], offset)):
            raise DamagedFileError(
                f"{path} was cut short while it was in use.", "Restore it, and load the model again."
            )
        unread, offset = unread[count:], offset + count
    if kind == "BF16":  # the upper half of a float32
        return np.left_shift(array, 16, dtype=np.uint32).view(np.float32)
    return array.astype(np.float32, copy=False) if array.dtype.kind == "f" else array
