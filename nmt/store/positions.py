"""Positional encodings (§3.5) and relative position buckets as numpy arrays, for code that runs without torch."""

from collections.abc import Mapping

import numpy as np

from nmt.store.config import ModelConfig

_WAVELENGTH_BASE = 10000
_FAIRSEQ_FIRST_POSITION = 2
_ROUNDING_MARGIN = 1e-9  # This keeps a distance on the border of two buckets from being rounded into the lower one.


def position_table(config: ModelConfig, weights: Mapping[str, np.ndarray]) -> np.ndarray:
    """The table whose row p is added to the embedding at position p, counted from 0.

    It is [max_positions, d_model] in float32, and all zeros for a model with relative positions.
    """
    if config.positions == "learned":
        return weights["embeddings.positions"]
    table = np.zeros((config.max_positions, config.d_model), np.float32)
    positions = np.arange(config.max_positions)[:, None]
    half = config.d_model // 2
    if config.positions == "sinusoidal":
        angles = positions / _WAVELENGTH_BASE ** (np.arange(0, config.d_model, 2) / config.d_model)
        table[:, 0::2] = np.sin(angles)
        table[:, 1::2] = np.cos(angles[:, :half])
    elif config.positions in ("marian", "m2m"):
        # These put all the sines before the cosines, and space the frequencies differently. M2M100 counts from 2.
        first_position = _FAIRSEQ_FIRST_POSITION if config.positions == "m2m" else 0
        angles = (positions + first_position) / _WAVELENGTH_BASE ** (np.arange(half) / max(1, half - 1))
        table[:, :half] = np.sin(angles)
        table[:, half : 2 * half] = np.cos(angles)
    return table


def relative_buckets(config: ModelConfig, offsets: np.ndarray, causal: bool) -> np.ndarray:
    """The row of a stack's relative bias for each of `offsets`, which is a key's position minus its query's.

    Without `causal`, as in the encoder, earlier and later keys each get half of the buckets.
    """
    if causal:
        return _distance_buckets(np.maximum(-offsets, 0), config.relative_buckets, config.relative_distance)
    buckets_per_side = config.relative_buckets // 2
    buckets = _distance_buckets(abs(offsets), buckets_per_side, config.relative_distance)
    return buckets + np.where(offsets > 0, buckets_per_side, 0)


def _distance_buckets(distances: np.ndarray, num_buckets: int, max_distance: int) -> np.ndarray:
    """The bucket of each distance. Half the buckets hold one distance each, and the rest grow logarithmically."""
    num_exact = num_buckets // 2
    log_fraction = np.log2(np.maximum(distances, num_exact) / num_exact) / np.log2(max_distance / num_exact)
    log_buckets = num_exact + (log_fraction * (num_buckets - num_exact) + _ROUNDING_MARGIN).astype(np.int64)
    return np.where(distances < num_exact, distances, np.minimum(log_buckets, num_buckets - 1))
