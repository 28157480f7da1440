"""A batch of sentences, laid end to end.

Every layer but attention treats each token alone, so the model works on `[tokens, ...]` with no padding. Attention
alone needs a grid of `[sentences, length]` slots.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from itertools import chain

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True, eq=False)
class Sequences:
    """The tokens of a batch, and the indices that move them into a padded grid and back."""

    ids: Tensor  # [tokens]
    positions: Tensor  # [tokens], each token's index in its sentence
    slots: Tensor  # [tokens], each token's index in the flattened grid
    grid: Tensor  # [sentences, length], the token in each slot; any token where there is none
    visible: Tensor  # [sentences, length], False for padding

    @classmethod
    def from_lists(cls, sentences: Sequence[Sequence[int]]) -> "Sequences":
        """Lay out sentences that are given as lists of ids."""
        lengths = np.array([len(sentence) for sentence in sentences])
        return cls.pack(np.fromiter(chain.from_iterable(sentences), np.int64), lengths)

    @classmethod
    def pack(cls, ids: np.ndarray, lengths: np.ndarray, multiples: tuple[int, int, int] = (1, 1, 1)) -> "Sequences":
        """Lay out `ids`, which hold sentences of the given `lengths` one after another.

        `multiples` rounds up the number of tokens, of sentences and of slots per sentence, for kernels that are
        compiled once per size. The filler tokens come last, in padding slots, and no real token sees them.
        """
        sizes = (len(ids), len(lengths), int(lengths.max()))
        tokens, sentences, length = (size + -size % step for size, step in zip(sizes, multiples, strict=True))
        real = np.arange(length) < np.pad(lengths, (0, sentences - len(lengths)))[:, None]
        slots = np.concatenate([np.flatnonzero(real), np.flatnonzero(~real)])[:tokens]
        grid = np.zeros(real.shape, np.int64)
        grid.flat[slots] = np.arange(len(slots))
        real[:, 0] = True  # A filler sentence must see something, or its softmax is 0/0.
        positions = np.where(np.arange(len(slots)) < len(ids), slots % length, 0)
        padded = np.pad(ids.astype(np.int64), (0, len(slots) - len(ids)))
        return cls(*map(torch.from_numpy, (padded, positions, slots, grid, real)))

    def to(self, device: torch.device) -> "Sequences":
        return Sequences(*(to_device(getattr(self, field.name), device) for field in fields(self)))

    def pad(self, x: Tensor) -> Tensor:
        """Rearrange [tokens, heads, d] to [sentences, heads, length, d]."""
        return x.index_select(0, self.grid.flatten()).unflatten(0, self.grid.shape).transpose(1, 2)

    def unpad(self, x: Tensor) -> Tensor:
        """Rearrange [sentences, heads, length, d] to [tokens, heads, d]."""
        return x.transpose(1, 2).flatten(0, 1).index_select(0, self.slots)


def to_device(x: Tensor, device: torch.device) -> Tensor:
    """Copy to the device without waiting for the work already queued there."""
    return x.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else x.to(device)
