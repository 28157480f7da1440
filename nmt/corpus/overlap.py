"""Which sentences a model has seen in training, whatever their case and punctuation."""

from collections.abc import Sequence

import numpy as np

from nmt.corpus.chunks import isin_sorted
from nmt.corpus.hashing import sentence_keys
from nmt.corpus.prepared import PreparedData
from nmt.corpus.training_text import Speller, training_batches
from nmt.text.normalizing import normalize


class SeenSentences:
    """The sentences on both sides of a training set. They take 8 bytes each."""

    def __init__(self, data: PreparedData) -> None:
        data.check()
        self.data = data
        self._spellers = {target: Speller(data.vocabulary, target=target) for target in (False, True)}
        batches = training_batches(data, range(data.pairs))
        self._keys = np.concatenate([sentence_keys(sources + targets) for sources, targets in batches])
        self._keys.sort()

    def has_either_side(self, sources: Sequence[str], targets: Sequence[str]) -> np.ndarray:
        """A mask of the pairs whose source or target is among the sentences."""
        return self._has(sources, target=False) | self._has(targets, target=True)

    def _has(self, lines: Sequence[str], *, target: bool) -> np.ndarray:
        lines = [normalize(line) for line in lines]
        is_seen = self._has_keys(lines)
        if not self.data.vocabulary.wordwise:
            # A pretrained vocabulary changes or loses some characters, as it did in the training set.
            rows = (self.data.vocabulary.encode_line(line, target=target) for line in lines)
            is_seen |= self._has_keys(list(map(self._spellers[target].line, rows)))
        return is_seen

    def _has_keys(self, lines: Sequence[str]) -> np.ndarray:
        keys = sentence_keys(lines)
        return isin_sorted(keys, self._keys) & (keys != 0)


def seen_in_training(data: PreparedData, sources: Sequence[str], targets: Sequence[str]) -> list[bool]:
    """For each of the pairs, whether either of its sides is on either side of a pair that `data` trains on."""
    return SeenSentences(data).has_either_side(sources, targets).tolist()
