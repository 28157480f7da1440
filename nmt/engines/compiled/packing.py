"""A model's matrices in 8 bits, padded and ordered as the core reads them."""

import ctypes
import hashlib
import math
import zlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nmt.engines.compiled.library import GROUP, LANES, aligned
from nmt.errors import NmtError
from nmt.store.config import ModelConfig
from nmt.store.models import TrainedModel
from nmt.system import cache_folder
from nmt.system.outputs import atomic_file

FORMAT_VERSION = 1  # of the files in the cache, which are made again whenever they do not fit
_CACHED_FROM = 150_000_000  # parameters: fewer are quantised about as quickly as they are read
_CACHED_MODELS = 4


class Matrix(NamedTuple):
    weights: np.ndarray  # bytes, [outputs, inputs] in the order of `nmt_pack`
    scales: np.ndarray  # [outputs]
    order: np.ndarray  # [outputs], which of the stored rows each is; -1 for padding


def padded(size: int) -> int:
    return size + -size % GROUP


def arranged(array: np.ndarray, order: np.ndarray, axis: int = 0) -> np.ndarray:
    """`array` in the given order, with zeros where that is -1."""
    if np.array_equal(order, np.arange(array.shape[axis])):
        return np.ascontiguousarray(array, np.float32)
    taken = np.ascontiguousarray(array.take(order, axis), np.float32)
    taken.swapaxes(0, axis)[order < 0] = 0
    return taken


def in_order(size: int) -> np.ndarray:
    return np.concatenate([np.arange(size), np.full(padded(size) - size, -1)])


def by_lanes(heads: int, size: int) -> np.ndarray:
    """The order that `core/attention.c` describes, for vectors of `size` in each head."""
    together = math.gcd(heads, LANES)
    dimension, head = np.divmod(np.arange(padded(together * size)), together)
    first_head = np.arange(0, heads, together)[:, None]
    return np.where(dimension < size, (first_head + head) * size + dimension, -1).ravel()


def pack(model: TrainedModel, core: ctypes.CDLL) -> dict[str, Matrix]:
    """Each matrix by its name. One at a time is held in float32, the largest first."""
    orders = _orders(model.config)
    memory = aligned(sum(len(rows) * (len(columns) + 4) for rows, columns in orders.values()), np.uint8)
    matrices, rest = {}, memory
    for name, (rows, columns) in orders.items():
        weights, scales, rest = np.split(rest, [len(rows) * len(columns), len(rows) * (len(columns) + 4)])
        matrices[name] = Matrix(weights.reshape(len(rows), -1), scales.view(np.float32), rows)
    cached = model.fingerprint and model.config.parameters >= _CACHED_FROM
    if cached and _read_cached(model, memory):
        return matrices
    for name, (rows, columns) in orders.items():
        stored, (weights, scales, _) = model.weights[name], matrices[name]
        for start in range(0, len(rows), 16 * GROUP):
            block = arranged(arranged(stored, rows[start : start + 16 * GROUP]), columns, 1)
            core.nmt_pack(block.ctypes.data, *block.shape, weights[start:].ctypes.data, scales[start:].ctypes.data)
        del stored
    if cached:
        _write_cached(model, memory)
    return matrices


def _orders(config: ModelConfig) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """The order of each matrix's rows, and of its columns."""
    keys, values = by_lanes(config.heads, config.d_k), by_lanes(config.heads, config.d_v)
    stacks = {
        "project.weight": [keys, keys, values],
        "query.weight": [keys],
        "key_value.weight": [keys, values],
        "expand.weight": [in_order(config.d_ff)] * (1 + config.gated),
    }
    orders = {}
    for name, size in sorted(config.weight_shapes.items(), key=lambda item: -math.prod(item[1])):
        if len(size) == 2 and name != "embeddings.positions" and "relative" not in name:
            parts = stacks.get(".".join(name.split(".")[-2:]), [in_order(size[0])])
            starts = np.cumsum([0, *(part.max() + 1 for part in parts[:-1])])
            rows = np.concatenate([np.where(part < 0, -1, part + at) for part, at in zip(parts, starts, strict=True)])
            orders[name] = rows, values if name.endswith("attention.output.weight") else in_order(size[1])
    return orders


def _cache_file(model: TrainedModel) -> Path:
    name = hashlib.sha256(str(model.fingerprint).encode()).hexdigest()[:32]
    return cache_folder() / "int8" / f"{name}.v{FORMAT_VERSION}"


def _read_cached(model: TrainedModel, memory: np.ndarray) -> bool:
    with suppress(OSError), _cache_file(model).open("rb") as file:
        with suppress(OSError):  # an image may carry its cache read-only
            _cache_file(model).touch()
        return file.readinto(memory.data) == len(memory) and file.read() == zlib.crc32(memory.data).to_bytes(4)
    return False


def _write_cached(model: TrainedModel, memory: np.ndarray) -> None:
    """A cache that cannot be written only costs time. It keeps the models that were used last."""
    with suppress(OSError, NmtError):
        path = _cache_file(model)
        path.parent.mkdir(parents=True, exist_ok=True)
        for old in sorted(path.parent.glob("[!.]*.v*"), key=lambda old: -old.stat().st_mtime)[_CACHED_MODELS - 1 :]:
            old.unlink()
        with atomic_file(path) as file:
            file.write(memory.data)
            file.write(zlib.crc32(memory.data).to_bytes(4))
