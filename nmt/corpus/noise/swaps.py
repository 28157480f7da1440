"""Finding pairs whose sides are swapped, by the side on which each word usually stands."""

import numpy as np

from nmt.corpus.hashing import HashedWords, top_bits

_TABLE_BITS = 18
_REFINEMENTS = 3
_SMOOTHING = 1.0
_MAX_WORD_ODDS = 2.5  # No single word can show that a pair is swapped, since "hat" and "hut" are in both languages.
_CLEAR_ODDS = 5.0
_RAREST_SHARE = 1e-4  # Swapped pairs, and those that are not, are taken to be at least this common in any file.


class SideOdds:
    """For each word, the log odds that it stands in a source and not in a target."""

    def __init__(self, sources: HashedWords, targets: HashedWords, votes: np.ndarray, part_indices: np.ndarray) -> None:
        """Learn from a sample. A pair's vote is positive if it seems to run forward, and negative if it seems swapped.

        The pairs with votes give a guess. Turning all pairs the same way and counting again improves it. A pair that is
        unclear must count as the rest of its part does, or else its own rare words would confirm a chance verdict.
        """
        for _ in range(_REFINEMENTS):
            self._count(sources, targets, votes)
            odds = self._forward_odds(sources, targets)
            self._swapped_counts = np.bincount(part_indices, odds < -_CLEAR_ODDS)
            self._clear_counts = np.bincount(part_indices, np.abs(odds) > _CLEAR_ODDS)
            votes = np.where(odds == 0, 0, odds + self._part_odds(part_indices))

    def are_swapped(self, sources: HashedWords, targets: HashedWords, part_indices: np.ndarray) -> np.ndarray:
        """A mask of the swapped pairs. One that is too short to tell runs as most others in its part do."""
        return self._forward_odds(sources, targets) + self._part_odds(part_indices) < 0

    def are_clearly_swapped(self, sources: HashedWords, targets: HashedWords) -> np.ndarray:
        return self._forward_odds(sources, targets) < -_CLEAR_ODDS

    def _part_odds(self, part_indices: np.ndarray) -> np.ndarray:
        """For each pair, the log odds that a pair of its part runs forward."""
        shares = np.append(self._swapped_counts / self._clear_counts.clip(min=1), 0)  # The last is for later parts.
        shares = shares.take(part_indices, mode="clip").clip(_RAREST_SHARE, 1 - _RAREST_SHARE)
        return np.log((1 - shares) / shares)

    def _forward_odds(self, sources: HashedWords, targets: HashedWords) -> np.ndarray:
        """For each pair, the log odds that it runs from the source language to the target language."""
        return self._source_odds(sources) - self._source_odds(targets)

    def _source_odds(self, words: HashedWords) -> np.ndarray:
        return words.sum_by_line(self._word_odds[top_bits(words.hashes, _TABLE_BITS)] * (words.lengths > 0))

    def _count(self, sources: HashedWords, targets: HashedWords, votes: np.ndarray) -> None:
        is_forward, is_swapped = votes > 0, votes < 0
        as_source = _word_counts(sources.select(is_forward)) + _word_counts(targets.select(is_swapped))
        as_target = _word_counts(targets.select(is_forward)) + _word_counts(sources.select(is_swapped))
        odds = np.log((as_source + _SMOOTHING) / (as_target + _SMOOTHING))
        self._word_odds = odds.clip(-_MAX_WORD_ODDS, _MAX_WORD_ODDS).astype(np.float32)


def shared_word_share(sources: HashedWords, targets: HashedWords) -> float:
    """How far the frequencies of words on the two sides overlap: about 0.1 for two languages, and 0.8 within one."""
    source_counts, target_counts = _word_counts(sources), _word_counts(targets)
    return float(np.minimum(source_counts, target_counts).sum() / max(1, min(source_counts.sum(), target_counts.sum())))


def _word_counts(words: HashedWords) -> np.ndarray:
    return np.bincount(top_bits(words.hashes[words.lengths > 0], _TABLE_BITS), minlength=2**_TABLE_BITS)
