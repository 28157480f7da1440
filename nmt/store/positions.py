"""How a model tells a token's position, as arrays, for those who work without torch."""

from collections.abc import Mapping

import numpy as np

from nmt.store.config import ModelConfig


def position_table(config: ModelConfig, weights: Mapping[str, np.ndarray]) -> np.ndarray:
    """[max_positions, d_model] in float32: row p is added to the embedding at position p, counted from 0."""
    if config.positions == "learned":
        return weights["embeddings.positions"]
    table, half = np.zeros((config.max_positions, config.d_model), np.float32), config.d_model // 2
    positions = np.arange(config.max_positions)[:, None]
    if config.positions == "sinusoidal":
        angles = positions / 10000 ** (np.arange(0, config.d_model, 2) / config.d_model)
        table[:, 0::2], table[:, 1::2] = np.sin(angles), np.cos(angles[:, :half])
    elif config.positions == "m2m":  # fairseq's: all the sines first, other frequencies, and counting from 2
        angles = (positions + 2) / 10000 ** (np.arange(half) / max(1, half - 1))
        table[:, :half], table[:, half : 2 * half] = np.sin(angles), np.cos(angles)
    return table


def relative_buckets(config: ModelConfig, offsets: np.ndarray, causal: bool) -> np.ndarray:
    """The row of a stack's relative bias for each of `offsets`, a key's position less its query's.

    Half the buckets hold one distance each, and the rest grow logarithmically up to `relative_distance`. Without
    `causal`, as in the encoder, earlier and later keys each get half of all the buckets.
    """
    count = config.relative_buckets if causal else config.relative_buckets // 2
    distance, exact = np.maximum(-offsets, 0) if causal else abs(offsets), count // 2
    share = np.log2(np.maximum(distance, exact) / exact) / np.log2(config.relative_distance / exact)
    far = np.minimum(exact + (share * (count - exact) + 1e-9).astype(np.int64), count - 1)
    return np.where(distance < exact, distance, far) + (0 if causal else count * (offsets > 0))
