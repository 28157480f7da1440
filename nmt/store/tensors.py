"""Arrays in safetensors files, which are written and read one at a time, and only when they are needed."""

import json
import math
import os
import weakref
import zlib
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nmt.system.outputs import atomic_file
from nmt.system.records import DamagedFileError

Shapes = dict[str, tuple[int, ...]]

# These are numpy's dtypes for those of safetensors. Numpy has no bfloat16, so its bits are read as integers.
_DTYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2", "I64": "<i8", "I32": "<i4", "I8": "i1", "U8": "u1"}
_LENGTH_BYTES = 8  # A file starts with the length of its JSON header, in this many bytes.
_MAX_HEADER_BYTES = 100 << 20
_CHECKSUM_BLOCK_BYTES = 1 << 20


class Tensors(Mapping[str, np.ndarray]):
    """A lazy mapping of names to arrays. Every lookup reads a new array, and none is cached.

    `file_signature` is a string that changes whenever the files behind the arrays do. It is empty if there are none.
    """

    def __init__(self, shapes: Shapes, read: Callable[[str], np.ndarray], file_signature: str) -> None:
        self.shapes = shapes
        self.file_signature = file_signature
        self._read = read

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


def shapes_of(tensors: Mapping[str, np.ndarray]) -> Shapes:
    """The shape of each array. None of a lazy mapping is read for it."""
    return tensors.shapes if isinstance(tensors, Tensors) else {name: array.shape for name, array in tensors.items()}


class _HeaderEntry(NamedTuple):
    """Where and how a safetensors file stores one array."""

    offset: int  # This counts bytes from the start of the file.
    shape: tuple[int, ...]
    dtype: str  # This is a key of `_DTYPES`.


def write_tensors(path: Path, tensors: Mapping[str, np.ndarray], metadata: dict[str, str] | None = None) -> int:
    """Write a safetensors file of float32 arrays, and return the CRC-32 that `read_tensors` can check.

    The arrays of a lazy mapping are fetched one at a time. The safetensors library would need them all at once.
    """
    shapes = shapes_of(tensors)
    names = sorted(shapes)
    header = _format_header({name: shapes[name] for name in names}, metadata)
    crc32 = zlib.crc32(header)
    with atomic_file(path) as file:
        file.write(header)
        for name in names:
            content = np.ascontiguousarray(tensors[name], _DTYPES["F32"]).reshape(-1).data
            file.write(content)
            crc32 = zlib.crc32(content, crc32)
    return crc32


def _format_header(shapes: Shapes, metadata: dict[str, str] | None) -> bytes:
    """The bytes that come before float32 arrays of these shapes. Spaces pad them, so that the arrays are aligned."""
    entries: dict[str, object] = {"__metadata__": metadata} if metadata else {}
    start = 0
    for name, shape in shapes.items():
        end = start + math.prod(shape) * np.dtype(_DTYPES["F32"]).itemsize
        entries[name] = {"dtype": "F32", "shape": shape, "data_offsets": [start, end]}
        start = end
    text = json.dumps(entries, separators=(",", ":")).encode()
    text += b" " * (-len(text) % _LENGTH_BYTES)
    return len(text).to_bytes(_LENGTH_BYTES, "little") + text


def read_tensors(path: Path, crc32: int | None = None, advice: str = "Restore it from a copy.") -> Tensors:
    """Open a safetensors file, and check its `crc32` if that is given. The error for a damaged file has `advice`.

    The file stays open, so its tensors can be read even after a run has pruned the checkpoint that they lie in. We
    parse it ourselves, since the safetensors library has no bfloat16 for numpy, and maps the file, which counts as
    memory in use.
    """
    entries: dict[str, _HeaderEntry] = {}
    try:
        descriptor = os.open(path, os.O_RDONLY)
        # This is made while still empty, so that the file is closed with it even if a check below fails.
        tensors = Tensors({}, partial(_read_array, path, descriptor, entries), stat_signature(path))
        weakref.finalize(tensors, os.close, descriptor)
        if crc32 is not None and _compute_crc32(descriptor) != crc32:
            problem = f"{path} is cut short or altered: its checksum differs from the one in {path.stem}.json."
            raise DamagedFileError(problem, advice)
        entries.update(_read_header(descriptor))
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise DamagedFileError(f"{path} cannot be read ({error}).", advice) from error
    tensors.shapes = {name: entry.shape for name, entry in entries.items()}
    return tensors


def stat_signature(path: Path) -> str:
    """A string that changes whenever the file does, made of its path, its size and its times."""
    status = path.stat()
    return f"{path.resolve()} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _compute_crc32(descriptor: int) -> int:
    crc32 = 0
    while block := os.read(descriptor, _CHECKSUM_BLOCK_BYTES):
        crc32 = zlib.crc32(block, crc32)
    return crc32


def _read_header(descriptor: int) -> dict[str, _HeaderEntry]:
    """Parse the header of a safetensors file, and check that every array lies within the file."""
    header_bytes = int.from_bytes(os.pread(descriptor, _LENGTH_BYTES, 0), "little")
    file_bytes = os.fstat(descriptor).st_size
    header = json.loads(os.pread(descriptor, min(header_bytes, file_bytes, _MAX_HEADER_BYTES), _LENGTH_BYTES))
    data_offset = _LENGTH_BYTES + header_bytes

    entries = {}
    for name, fields in header.items():
        if name == "__metadata__":
            continue
        shape = tuple(fields["shape"])
        start, end = fields["data_offsets"]
        array_bytes = math.prod(shape) * np.dtype(_DTYPES[fields["dtype"]]).itemsize
        has_negative_size = min(shape, default=0) < 0
        if has_negative_size or not 0 <= start <= start + array_bytes == end <= file_bytes - data_offset:
            raise ValueError(f"{name} does not fit in it")
        entries[name] = _HeaderEntry(data_offset + start, shape, fields["dtype"])
    return entries


def _read_array(path: Path, descriptor: int, entries: dict[str, _HeaderEntry], name: str) -> np.ndarray:
    """Read one array from an open file. Floating-point numbers of any width are returned as float32."""
    entry = entries[name]
    array = np.empty(entry.shape, _DTYPES[entry.dtype])
    unread = array.reshape(-1).view(np.uint8)
    offset = entry.offset
    while len(unread) > 0:  # One call reads at most 2 GB.
        bytes_read = os.preadv(descriptor, [unread.data], offset)
        if bytes_read == 0:
            problem = f"{path} was cut short while it was in use."
            raise DamagedFileError(problem, "Restore it, and load the model again.")
        unread = unread[bytes_read:]
        offset += bytes_read

    if entry.dtype == "BF16":  # A bfloat16 is the upper half of a float32.
        return np.left_shift(array, 16, dtype=np.uint32).view(np.float32)
    if array.dtype.kind == "f":
        return array.astype(np.float32, copy=False)
    return array
