"""How well the words of a pair's sides fit each other, by a lexicon that is learned from the corpus itself.

A word's translations are the few that most often stand opposite it, by Dice's coefficient, and the word itself.
Finding one of them on the other side is evidence that the pair is aligned, and missing them all is evidence against it.
The lengths of the sides count too, as in Gale and Church (1993).
"""

from typing import NamedTuple

import numpy as np

from nmt.corpus.hashing import HashedWords, top_bits

_ID_BITS = 16
_IDS = 2**_ID_BITS
_SLOTS = 2**11  # The words of a line are looked up in a table of this size.
_MAX_LEARNED_WORDS = 60  # Learning takes time in proportion to the product of the sides' lengths.
_TRANSLATIONS = 4
_MIN_COOCCURRENCES = 2
_MIN_DICE_RATIO = 0.2  # A word's other translations have at least this share of its best one's coefficient.
_MIN_RATE, _MAX_RATE = 0.05, 0.95
_MIN_CHANCE = 0.005
_LENGTH_SMOOTHING = 10
_MIN_SPREAD = 0.05
_MAX_LENGTH_PENALTY = 3.0
_MIN_SENTENCE_WORDS = 4


class _Bags(NamedTuple):
    """The different stems in each of several lines, end to end."""

    ids: np.ndarray
    rows: np.ndarray
    counts: np.ndarray  # Each line has so many.

    @classmethod
    def from_words(cls, words: HashedWords) -> "_Bags":
        codes = np.sort(words.rows << _ID_BITS | top_bits(words.stems, _ID_BITS))
        codes = codes[np.diff(codes, prepend=-1) != 0]
        rows = codes >> _ID_BITS
        return cls(codes & (_IDS - 1), rows, np.bincount(rows, minlength=len(words.counts)))

    def frequencies(self) -> np.ndarray:
        """For each id, the number of lines that have it."""
        return np.bincount(self.ids, minlength=_IDS)


class Lexicon:
    """The translations of each side's words."""

    def __init__(self, sources: HashedWords, targets: HashedWords) -> None:
        source_bags = _Bags.from_words(sources.first(_MAX_LEARNED_WORDS))
        target_bags = _Bags.from_words(targets.first(_MAX_LEARNED_WORDS))
        source_ids, target_ids, counts = _cooccurrences(source_bags, target_bags)
        dice = 2 * counts / (source_bags.frequencies()[source_ids] + target_bags.frequencies()[target_ids])
        self._forward = _WordTable(_best_translations(source_ids, target_ids, dice), source_bags, target_bags)
        self._backward = _WordTable(_best_translations(target_ids, source_ids, dice), target_bags, source_bags)
        self._lengths = _LengthModel(sources, targets)

    def scores(self, sources: HashedWords, targets: HashedWords) -> np.ndarray:
        """For each pair, roughly the log of how much likelier its words are in an aligned pair than in another."""
        source_bags, target_bags = _Bags.from_words(sources), _Bags.from_words(targets)
        forward = self._forward.evidence(source_bags, target_bags)
        backward = self._backward.evidence(target_bags, source_bags)
        as_sentences = (forward + backward) / 2 + self._lengths.evidence(sources, targets)
        # A name or a term may be much longer in one language, or be spelt there in letters that are words elsewhere.
        as_terms = np.maximum(forward, backward)
        return np.where(np.minimum(sources.counts, targets.counts) < _MIN_SENTENCE_WORDS, as_terms, as_sentences)


class _LengthModel:
    """Laplace distributions of the log of the ratio of two sides' lengths, for aligned pairs and for unrelated ones."""

    def __init__(self, sources: HashedWords, targets: HashedWords) -> None:
        # The 0 stands in for a sample without pairs.
        source_lengths, target_lengths = (np.append(_log_lengths(side), 0) for side in (sources, targets))
        self._typical = np.median(source_lengths - target_lengths)
        self._aligned_spread, self._unrelated_spread = (
            max(_MIN_SPREAD, np.abs(source_lengths - lengths - self._typical).mean())
            for lengths in (target_lengths, np.roll(target_lengths, 1))
        )

    def evidence(self, sources: HashedWords, targets: HashedWords) -> np.ndarray:
        gaps = np.abs(_log_lengths(sources) - _log_lengths(targets) - self._typical)
        evidence = np.log(self._unrelated_spread / self._aligned_spread)
        evidence += gaps / self._unrelated_spread - gaps / self._aligned_spread
        return evidence.clip(min=-_MAX_LENGTH_PENALTY)


class _WordTable:
    """The translations of one side's words, with how often they are used, and how often they turn up by chance."""

    def __init__(self, translations: np.ndarray, bags: _Bags, other_bags: _Bags) -> None:
        self._slots = (translations % _SLOTS).astype(np.uint16)
        is_itself = translations == np.arange(_IDS)
        frequencies = other_bags.frequencies()
        occurrences = frequencies + (frequencies[translations] * ~is_itself).sum(axis=0)
        self._shares = (occurrences / max(1, len(other_bags.ids))).astype(np.float32)

        found = np.bincount(bags.ids, self._is_found(bags, other_bags), minlength=_IDS)
        by_chance = np.bincount(bags.ids, self._chances(bags, other_bags), minlength=_IDS)
        # A rare word's translations fit the pairs that they were chosen from in any case, so some do not count.
        rates = (found - by_chance - _MIN_COOCCURRENCES) / (bags.frequencies() - by_chance + 1)
        self._rates = rates.clip(_MIN_RATE, _MAX_RATE).astype(np.float32)

    def evidence(self, bags: _Bags, other_bags: _Bags) -> np.ndarray:
        """For each line, the sum of its words' log likelihood ratios."""
        rates = self._rates.take(bags.ids)
        ratios = 1 - rates + self._is_found(bags, other_bags) * rates / self._chances(bags, other_bags)
        return np.bincount(bags.rows, np.log(ratios), minlength=len(bags.counts))

    def _is_found(self, bags: _Bags, other_bags: _Bags) -> np.ndarray:
        """For each word, whether one of its translations is on the other side."""
        is_present = np.zeros(len(bags.counts) * _SLOTS, bool)
        is_present[other_bags.rows * _SLOTS + (other_bags.ids & (_SLOTS - 1))] = True
        offsets = bags.rows * _SLOTS
        is_found = np.zeros(len(bags.ids), bool)
        for slots in self._slots:
            is_found |= is_present.take(offsets + slots.take(bags.ids))
        return is_found

    def _chances(self, bags: _Bags, other_bags: _Bags) -> np.ndarray:
        """For each word, how likely it is to be found in an unrelated line of the other side's length."""
        shares = self._shares.take(bags.ids) + _TRANSLATIONS / _SLOTS
        return (1 - np.exp(-shares * other_bags.counts.astype(np.float32).repeat(bags.counts))).clip(min=_MIN_CHANCE)


def _log_lengths(words: HashedWords) -> np.ndarray:
    return np.log(words.line_lengths + _LENGTH_SMOOTHING)


def _cooccurrences(sources: _Bags, targets: _Bags) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The source ids and target ids that share enough pairs, and the number of those pairs."""
    repeats = targets.counts[sources.rows]
    target_starts = (targets.counts.cumsum() - targets.counts)[sources.rows]
    target_positions = np.arange(repeats.sum()) + (target_starts - (repeats.cumsum() - repeats)).repeat(repeats)
    codes = (sources.ids << _ID_BITS).astype(np.uint32).repeat(repeats) | targets.ids.astype(np.uint32)[
        target_positions
    ]
    codes, counts = np.unique(codes, return_counts=True)
    is_common = counts >= _MIN_COOCCURRENCES
    return codes[is_common] >> _ID_BITS, codes[is_common] & (_IDS - 1), counts[is_common]


def _best_translations(ids: np.ndarray, other_ids: np.ndarray, dice: np.ndarray) -> np.ndarray:
    """`[translations + 1, ids]`. The last row, and any place that is left over, has the word itself."""
    best_dice = np.zeros(_IDS)
    np.maximum.at(best_dice, ids, dice)
    rows = np.flatnonzero(dice >= _MIN_DICE_RATIO * best_dice[ids])
    rows = rows[np.lexsort((-dice[rows], ids[rows]))]
    ids, other_ids = ids[rows], other_ids[rows]
    ranks = np.arange(len(ids)) - ids.searchsorted(ids)
    is_chosen = ranks < _TRANSLATIONS
    translations = np.tile(np.arange(_IDS), (_TRANSLATIONS + 1, 1))
    translations[ranks[is_chosen], ids[is_chosen]] = other_ids[is_chosen]
    return translations
