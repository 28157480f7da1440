"""How a model tells a token's position, as arrays, for those who work without torch."""

from collections.abc import Mapping

import numpy as np

from nmt.store.shape import Shape


def position_table(shape: Shape, weights: Mapping[str, np.ndarray]) -> np.ndarray:
    """[max_positions, d_model] in float32: row p is added to the embedding at position p, counted from 0."""
    if shape.positions == "learned":
        return weights["embeddings.positions"]
    table, half = np.zeros((shape.max_positions, shape.d_model), np.float32), shape.d_model // 2
    positions = np.arange(shape.max_positions)[:, None]
    if shape.positions == "sinusoidal":
        angles = positions / 10000 ** (np.arange(0, shape.d_model, 2) / shape.d_model)
        table[:, 0::2], table[:, 1::2] = np.sin(angles), np.cos(angles[:, :half])
    elif shape.positions == "m2m":  # fairseq's: all the sines first, other frequencies, and counting from 2
        angles = (positions + 2) / 10000 ** (np.arange(half) / max(1, half - 1))
        table[:, :half], table[:, half : 2 * half] = np.sin(angles), np.cos(angles)
    return table


def relative_buckets(shape: Shape, offsets: np.ndarray, causal: bool) -> np.ndarray:
    """The row of a stack's relative bias for each of `offsets`, a key's position less its query's.

    Half the buckets hold one distance each, and the rest grow logarithmically up to `relative_distance`. Without
    `causal`, as in the encoder, earlier and later keys each get half of all the buckets.
    """
    count = shape.relative_buckets if causal else shape.relative_buckets // 2
    distance, exact = np.maximum(-offsets, 0) if causal else abs(offsets), count // 2
    share = np.log2(np.maximum(distance, exact) / exact) / np.log2(shape.relative_distance / exact)
    far = np.minimum(exact + (share * (count - exact) + 1e-9).astype(np.int64), count - 1)
    return np.where(distance < exact, distance, far) + (0 if causal else count * (offsets > 0))
