"""Marian's binary format, `model.*.bin`. It lists its items' headers, then their names, shapes and data.

All numbers are little-endian. No size is believed before it has been compared with the size of the file.
"""

import gzip
import math
import struct
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from nmt.families.firefox import checkpoint
from nmt.families.firefox.checkpoint import OPTIONS, MarianCheckpoint, check_values, damage_error
from nmt.store.tensors import Tensors, stat_signature

_VERSION = 1
_ALIGNMENT = 256
_MAX_NAME_BYTES = 256
_MAX_RANK = 4
_GZIP_MAGIC = b"\x1f\x8b"

_TEXT, _FLOAT32, _FLOAT16 = 0x0101, 0x0404, 0x0402
_QUANTIZED = 0x4101
_UPSTREAM_QUANTIZED = 0x10001  # Marian itself has another number than Firefox's fork for the same layout.
_DTYPES = {_TEXT: "i1", _FLOAT32: "<f4", _FLOAT16: "<f2", _QUANTIZED: "i1", _UPSTREAM_QUANTIZED: "i1"}
_SCALE = struct.Struct("<f")  # It follows a quantised matrix, whose values are to be divided by it.

INPUT_SCALE_SUFFIX = "_QuantMultA"  # Such an item is for an engine that quantises its inputs by fixed scales.


class _Item(NamedTuple):
    values: np.ndarray
    scale: float | None  # Only a quantised matrix has one.

    def as_float32(self) -> np.ndarray:
        if self.scale is None:
            return self.values.astype(np.float32)
        return np.divide(self.values, np.float32(self.scale), dtype=np.float32)


class _Reader:
    """Reads exactly what it is asked for, and never more than `limit` bytes in all."""

    def __init__(self, file: IO[bytes] | gzip.GzipFile, limit: int) -> None:
        self.file = file
        self.limit = limit

    def take(self, count: int) -> bytes:
        content = self.file.read(count) if count <= self.limit else b""
        if len(content) < count:
            raise ValueError("it is cut short, or states sizes that it cannot have")
        self.limit -= count
        return content

    def numbers(self, code: str, count: int) -> tuple[int, ...]:
        layout = struct.Struct(f"<{count}{code}")
        return layout.unpack(self.take(layout.size))


@contextmanager
def open_unpacked(path: Path) -> Iterator[IO[bytes] | gzip.GzipFile]:
    """Open a file that may be gzipped, whatever it is called. A failure within the block counts as damage."""
    try:
        with path.open("rb") as file:
            yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP_MAGIC) else file
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise damage_error(path, getattr(error, "strerror", None) or error) from error


def read_binary(path: Path) -> MarianCheckpoint:
    """Read and check the whole file. A matrix stays quantised until it is asked for."""
    with open_unpacked(path) as file:
        signature = stat_signature(path)
        growth = checkpoint.MAX_COMPRESSION if isinstance(file, gzip.GzipFile) else 1
        items = _read_items(_Reader(file, growth * path.stat().st_size))
        if len(file.read(_ALIGNMENT)) == _ALIGNMENT:  # Less may be padding. At the end, gzip verifies its checksum.
            raise ValueError("it goes on after its last item")
        if OPTIONS not in items:
            raise ValueError(f"it has no {OPTIONS}")
    options = items.pop(OPTIONS).values.tobytes()
    shapes = {name: item.values.shape for name, item in items.items()}
    return MarianCheckpoint(options, Tensors(shapes, lambda name: items[name].as_float32(), signature))


def _read_items(reader: _Reader) -> dict[str, _Item]:
    version, count = reader.numbers("Q", 2)
    if version != _VERSION or count > checkpoint.MAX_ITEMS:
        raise ValueError("it does not begin as Marian's binary models do")
    headers = [reader.numbers("Q", 4) for _ in range(count)]
    if any(name_bytes > _MAX_NAME_BYTES or not 0 < rank <= _MAX_RANK for name_bytes, _, rank, _ in headers):
        raise ValueError("its list of items is garbled")
    names = [reader.take(name_bytes).rstrip(b"\0").decode(errors="replace") for name_bytes, *_ in headers]
    if len(set(names)) < count:
        raise ValueError("two of its items have the same name")
    shapes = [reader.numbers("i", rank) for _, _, rank, _ in headers]
    reader.take(*reader.numbers("Q", 1))  # This is padding.

    items = {}
    for name, shape, (_, type_code, _, data_bytes) in zip(names, shapes, headers, strict=True):
        data = reader.take(data_bytes)
        if not name.endswith(INPUT_SCALE_SUFFIX):  # Our engines find the scale of each input as they go.
            items[name] = _parse_item(name, type_code, shape, data)
    return items


def _parse_item(name: str, type_code: int, shape: tuple[int, ...], data: bytes) -> _Item:
    if type_code not in _DTYPES or (type_code == _TEXT) != (name == OPTIONS):
        raise ValueError(f"{name!r} has the type {type_code:#x}, and nmt reads only float32, float16 and intgemm8")
    is_quantized = type_code in (_QUANTIZED, _UPSTREAM_QUANTIZED)
    count, dtype = math.prod(shape), np.dtype(_DTYPES[type_code])
    needed_bytes = count * dtype.itemsize + (_SCALE.size if is_quantized else 0)
    if min(shape) < 1 or needed_bytes > len(data):
        raise ValueError(f"{name!r} has too little data for its shape {shape}")
    values = np.frombuffer(data, dtype, count)
    if not is_quantized:
        check_values(name, values)
        return _Item(values.reshape(shape), None)
    [scale] = _SCALE.unpack_from(data, count)
    if not 127 / checkpoint.MAX_WEIGHT <= scale < math.inf:
        raise ValueError(f"{name!r} has the scale {scale:g}")
    return _Item(values.reshape(shape[::-1]).T if _lies_transposed(name) else values.reshape(shape), scale)


def _lies_transposed(name: str) -> bool:
    """Whether the bytes of a quantised matrix lie as [out, in], although its shape says [in, out]."""
    return "Wemb" not in name


def write_binary(
    path: Path, options: bytes, matrices: Mapping[str, np.ndarray], others: Mapping[str, np.ndarray]
) -> None:
    """Write the `matrices` quantised, and the `others` in float32."""
    items = [(name, _QUANTIZED, matrix.shape, _quantize(name, matrix)) for name, matrix in matrices.items()]
    items += [(name, _FLOAT32, array.shape, _padded(array.astype("<f4").tobytes())) for name, array in others.items()]
    items.sort()
    items.append((OPTIONS, _TEXT, (len(options) + 1,), options + b"\0"))

    header = struct.pack("<2Q", _VERSION, len(items))
    header += b"".join(
        struct.pack("<4Q", len(name) + 1, code, len(shape), len(data)) for name, code, shape, data in items
    )
    header += b"".join(name.encode() + b"\0" for name, *_ in items)
    header += b"".join(struct.pack(f"<{len(shape)}i", *shape) for _, _, shape, _ in items)
    padding = -(len(header) + 8) % _ALIGNMENT
    with path.open("wb") as file:
        file.write(header + struct.pack("<Q", padding) + bytes(padding))
        file.writelines(data for *_, data in items)


def _quantize(name: str, matrix: np.ndarray) -> bytes:
    scale = np.float32(127 / (float(abs(matrix).max()) or 1))
    values = np.rint(matrix * scale).astype(np.int8)
    return _padded((values.T if _lies_transposed(name) else values).tobytes() + _SCALE.pack(scale))


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % _ALIGNMENT)
