"""How much of a pass each part of the data gets, and which of its pairs."""

from collections import Counter

import numpy as np

from nmt.corpus.parts import NamedPart
from nmt.errors import NmtError
from nmt.recipe.settings import TrainingSettings, parse_weights
from nmt.training.data import random_streams


class Mixture:
    """Samples the parts of the data by their weights, and by the temperature over directions of translation.

    A pass has as many pairs as the data whatever the weights are, so that `passes` always costs about the same. Each
    part is repeated endlessly, with a new shuffle for every cycle, and a pass takes the next `counts[i]` of part i.
    """

    def __init__(self, parts: list[NamedPart], settings: TrainingSettings) -> None:
        self.parts = parts
        self._seed = settings.seed
        sizes = np.array([len(part.rows) for part in parts])
        upsampling = _upsampling_factors(parts, settings.language_temperature)
        weighted_sizes = sizes * upsampling * _part_weights(parts, parse_weights(settings.weights or ""))
        counts = np.rint(weighted_sizes / weighted_sizes.sum() * sizes.sum()).astype(int)
        min_counts = np.where(weighted_sizes > 0, 1, 0)  # Rounding must not drop a part altogether.
        self.counts: list[int] = np.maximum(counts, min_counts).tolist()

    def sum_over_pass(self, values: np.ndarray) -> float:
        """The expected sum of `values`, which has an entry for every pair of the data, over the pairs of one pass."""
        return sum(
            int(values[part.rows.start : part.rows.stop].sum(dtype=np.int64)) * count / len(part.rows)
            for part, count in zip(self.parts, self.counts, strict=True)
        )

    def indices(self, pass_index: int) -> np.ndarray:
        """The indices of the pairs that make up a pass, part by part. Passes are counted from 0."""
        chunks = []
        for part_index, (part, count) in enumerate(zip(self.parts, self.counts, strict=True)):
            size = len(part.rows)
            start = pass_index * count  # `start` and `stop` are positions in the endless repetition of the part.
            stop = start + count
            for cycle in range(start // size, (stop + size - 1) // size):
                rows = np.arange(part.rows.start, part.rows.stop, dtype=np.uint32)
                window = slice(max(0, start - cycle * size), stop - cycle * size)
                if len(rows[window]) < size:  # The order matters only where a pass takes some rows and not others.
                    np.random.default_rng([self._seed, random_streams.MIXING, part_index, cycle]).shuffle(rows)
                chunks.append(rows[window])
        return chunks[0] if len(chunks) == 1 else np.concatenate(chunks)

    def __str__(self) -> str:
        return ", ".join(
            f"{part.label} {count / sum(self.counts):.1%} ({count / len(part.rows):.3g}× a pass)"
            for part, count in zip(self.parts, self.counts, strict=True)
        )


def _upsampling_factors(parts: list[NamedPart], temperature: float) -> np.ndarray:
    """The factor for each part that samples its direction in proportion to its size to the power 1 / `temperature`."""
    pairs_by_direction: Counter[str] = Counter()
    for part in parts:
        pairs_by_direction[part.origin.direction] += len(part.rows)
    direction_sizes = np.array([pairs_by_direction[part.origin.direction] for part in parts])
    return (direction_sizes.max() / direction_sizes) ** (1 - 1 / temperature)


def _part_weights(parts: list[NamedPart], weights_by_name: dict[str, float]) -> np.ndarray:
    """The weight of each part, which is the product of those for its name and for its direction."""
    names_by_part = [dict.fromkeys((part.origin.name, part.origin.direction)) for part in parts]
    known_names = dict.fromkeys(name for names in names_by_part for name in names)
    for name in weights_by_name:
        if name not in known_names:
            raise NmtError(
                f"training.weights names {name}, which the data lacks.", f"It has: {', '.join(known_names)}."
            )
    weights = np.array([np.prod([weights_by_name.get(name, 1.0) for name in names]) for names in names_by_part])
    if not weights.any():
        raise NmtError("training.weights leaves nothing to train on.", "Give a part a weight above 0.")
    return weights
