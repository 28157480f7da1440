"""Quantises a model's matrices to 8 bits, padded and ordered as the core reads them.

An *order* is an array that gives the stored index for each row or column in the core, or `PADDING`.
"""

import ctypes
import hashlib
import math
import zlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nmt.engines.compiled.library import aligned_empty
from nmt.engines.compiled.structures import GROUP, LANES
from nmt.errors import NmtError
from nmt.store.config import ModelConfig
from nmt.store.models import TrainedModel
from nmt.system import cache_folder
from nmt.system.outputs import atomic_file

PADDING = -1

FORMAT_VERSION = 1  # This versions the files in the cache, which are made again whenever they do not fit.
_MIN_CACHED_PARAMETERS = 150_000_000  # A smaller model is quantised about as quickly as its cache would be read.
_MAX_CACHED_MODELS = 4
_ROWS_PER_CHUNK = 16 * GROUP  # A matrix is reordered and quantised this many rows at a time.
_SCALE_BYTES = 4


class PackedMatrix(NamedTuple):
    """A matrix in 8 bits, with a scale for each output."""

    weights: np.ndarray  # [outputs, inputs], bytes as `nmt_pack` lays them out
    scales: np.ndarray  # [outputs]
    row_order: np.ndarray  # [outputs]


class _MatrixOrder(NamedTuple):
    """The order of a matrix's rows, and that of its columns."""

    rows: np.ndarray
    columns: np.ndarray


def padded_size(size: int) -> int:
    """The size rounded up to whole groups."""
    return size + -size % GROUP


def padded_order(size: int) -> np.ndarray:
    """The order that moves nothing, and pads to whole groups."""
    return np.concatenate([np.arange(size), np.full(padded_size(size) - size, PADDING)])


def heads_per_vector(heads: int) -> int:
    """How many heads form a group, whose values lie side by side in the lanes of a vector."""
    return math.gcd(heads, LANES)


def head_order(heads: int, head_size: int) -> np.ndarray:
    """The order that interleaves the heads of each group, as `core/attention.c` describes."""
    group_size = heads_per_vector(heads)
    dimension, head_in_group = np.divmod(np.arange(padded_size(group_size * head_size)), group_size)
    first_head = np.arange(0, heads, group_size)[:, None]  # [groups, 1]
    return np.where(dimension < head_size, (first_head + head_in_group) * head_size + dimension, PADDING).ravel()


def reorder(array: np.ndarray, order: np.ndarray, axis: int = 0) -> np.ndarray:
    """The array as contiguous float32 in the given order, with zeros for padding. It is copied only if need be."""
    if np.array_equal(order, np.arange(array.shape[axis])):
        return np.ascontiguousarray(array, np.float32)
    reordered = np.ascontiguousarray(array.take(order, axis), np.float32)
    reordered.swapaxes(0, axis)[order == PADDING] = 0
    return reordered


def pack_matrices(model: TrainedModel, core: ctypes.CDLL) -> dict[str, PackedMatrix]:
    """Every matrix of the model, by name. Only one at a time is held in float32, the largest first."""
    orders = _matrix_orders(model.config)
    memory, matrices = _allocate(orders)
    uses_cache = model.fingerprint and model.config.parameters >= _MIN_CACHED_PARAMETERS
    if uses_cache and _read_cache(model, memory):
        return matrices
    for name, order in orders.items():
        _quantize(core, model.weights[name], order, matrices[name])
    if uses_cache:
        _write_cache(model, memory)
    return matrices


def _matrix_orders(config: ModelConfig) -> dict[str, _MatrixOrder]:
    """The orders of every matrix that is quantised, the largest first. Tables of positions stay in float32."""
    keys = head_order(config.heads, config.d_k)
    values = head_order(config.heads, config.d_v)
    inner = padded_order(config.d_ff)
    # These matrices stack several maps, or feed attention. Each of their maps is ordered and padded by itself.
    stacked_maps = {
        "project.weight": [keys, keys, values],
        "query.weight": [keys],
        "key_value.weight": [keys, values],
        "expand.weight": [inner, inner] if config.gated else [inner],
    }
    orders = {}
    for name, shape in sorted(config.weight_shapes.items(), key=lambda item: -math.prod(item[1])):
        if len(shape) != 2 or name == "embeddings.positions" or "relative" in name:
            continue
        outputs, inputs = shape
        short_name = ".".join(name.split(".")[-2:])
        rows = _stack_orders(stacked_maps.get(short_name, [padded_order(outputs)]))
        columns = values if name.endswith("attention.output.weight") else padded_order(inputs)
        orders[name] = _MatrixOrder(rows, columns)
    return orders


def _stack_orders(orders: list[np.ndarray]) -> np.ndarray:
    """The order of a matrix whose stored rows are those of several maps, one after another."""
    shifted = []
    first_row = 0
    for order in orders:
        shifted.append(np.where(order == PADDING, PADDING, order + first_row))
        first_row += order.max() + 1
    return np.concatenate(shifted)


def _allocate(orders: dict[str, _MatrixOrder]) -> tuple[np.ndarray, dict[str, PackedMatrix]]:
    """One block of memory, which is what the cache stores, and unset matrices that are views of it."""
    total_bytes = sum(len(rows) * (len(columns) + _SCALE_BYTES) for rows, columns in orders.values())
    memory = aligned_empty(total_bytes, np.uint8)
    matrices = {}
    start = 0
    for name, (rows, columns) in orders.items():
        scales_start = start + len(rows) * len(columns)
        end = scales_start + len(rows) * _SCALE_BYTES
        weights = memory[start:scales_start].reshape(len(rows), -1)
        scales = memory[scales_start:end].view(np.float32)
        matrices[name] = PackedMatrix(weights, scales, rows)
        start = end
    return memory, matrices


def _quantize(core: ctypes.CDLL, stored: np.ndarray, order: _MatrixOrder, packed: PackedMatrix) -> None:
    """Fill `packed` from the stored matrix."""
    for start in range(0, len(order.rows), _ROWS_PER_CHUNK):
        rows = order.rows[start : start + _ROWS_PER_CHUNK]
        chunk = reorder(reorder(stored, rows), order.columns, axis=1)
        weights, scales = packed.weights[start:], packed.scales[start:]
        core.nmt_pack(chunk.ctypes.data, *chunk.shape, weights.ctypes.data, scales.ctypes.data)


def _cache_file(model: TrainedModel) -> Path:
    name = hashlib.sha256(str(model.fingerprint).encode()).hexdigest()[:32]
    return cache_folder() / "int8" / f"{name}.v{FORMAT_VERSION}"


def _checksum(memory: np.ndarray) -> bytes:
    return zlib.crc32(memory.data).to_bytes(4)


def _read_cache(model: TrainedModel, memory: np.ndarray) -> bool:
    """Fill `memory` from the cache, and return whether the file was there and undamaged."""
    with suppress(OSError), _cache_file(model).open("rb") as file:
        with suppress(OSError):  # A container's image may carry its cache read-only.
            _cache_file(model).touch()
        return file.readinto(memory.data) == len(memory) and file.read() == _checksum(memory)
    return False


def _write_cache(model: TrainedModel, memory: np.ndarray) -> None:
    """Add `memory` to the cache, and evict the models that were used least recently. A failure only costs time."""
    with suppress(OSError, NmtError):
        path = _cache_file(model)
        path.parent.mkdir(parents=True, exist_ok=True)
        newest_first = sorted(path.parent.glob("[!.]*.v*"), key=lambda cached: -cached.stat().st_mtime)
        for evicted in newest_first[_MAX_CACHED_MODELS - 1 :]:
            evicted.unlink()
        with atomic_file(path) as file:
            file.write(memory.data)
            file.write(_checksum(memory))
