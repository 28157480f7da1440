"""How much of a pass each part of the data gets, and which of its pairs."""

import numpy as np

from nmt.corpus.parts import NamedPart
from nmt.errors import NmtError
from nmt.recipe.settings import TrainingSettings, parse_weights


class Mixture:
    """A pass has as many pairs as the data whatever the weights, so that `passes` costs about the same.

    Each part is an endless row of shuffles of itself, from which every pass takes the next `counts`.
    """

    def __init__(self, parts: list[NamedPart], settings: TrainingSettings) -> None:
        self.parts, self._seed = parts, settings.seed
        sizes = np.array([len(part.rows) for part in parts])
        of_direction = np.array(
            [sum(len(each.rows) for each in parts if each.origin.direction == part.origin.direction) for part in parts]
        )
        lift = (of_direction.max() / of_direction) ** (1 - 1 / settings.language_temperature)
        shares = sizes * lift * _weights(parts, parse_weights(settings.weights or ""))
        wanted = np.rint(shares / shares.sum() * sizes.sum()).astype(int)
        self.counts: list[int] = np.maximum(wanted, shares > 0).tolist()

    def total(self, values: np.ndarray) -> float:
        """The sum over a pass, on average, of a value that each pair has."""
        return sum(
            int(values[part.rows.start : part.rows.stop].sum(dtype=np.int64)) * count / len(part.rows)
            for part, count in zip(self.parts, self.counts, strict=True)
        )

    def pairs(self, epoch: int) -> np.ndarray:
        """Those of a pass, counted from 0."""
        taken = []
        for number, (part, count) in enumerate(zip(self.parts, self.counts, strict=True)):
            size, start, stop = len(part.rows), epoch * count, (epoch + 1) * count
            for turn in range(start // size, -(-stop // size)):
                rows = np.arange(part.rows.start, part.rows.stop, dtype=np.uint32)
                share = slice(max(0, start - turn * size), stop - turn * size)
                if len(rows[share]) < size:  # the order matters only where a pass takes some and not others
                    np.random.default_rng([self._seed, 3, number, turn]).shuffle(rows)
                taken.append(rows[share])
        return taken[0] if len(taken) == 1 else np.concatenate(taken)

    def __str__(self) -> str:
        shares = zip(self.parts, self.counts, strict=True)
        return ", ".join(
            f"{part.label} {count / sum(self.counts):.1%} ({count / len(part.rows):.3g}× a pass)"
            for part, count in shares
        )


def _weights(parts: list[NamedPart], given: dict[str, float]) -> np.ndarray:
    names = [dict.fromkeys((part.origin.name, part.origin.direction)) for part in parts]
    known = dict.fromkeys(name for own in names for name in own)
    if unknown := [name for name in given if name not in known]:
        raise NmtError(f"training.weights names {unknown[0]}, which the data lacks. It has: {', '.join(known)}.")
    weights = np.array([np.prod([given.get(name, 1.0) for name in own]) for own in names])
    if not weights.any():
        raise NmtError("training.weights leaves nothing to train on.", "Give a part a weight above 0.")
    return weights
