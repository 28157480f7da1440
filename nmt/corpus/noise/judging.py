"""What a sample says about the pairs of one direction, and the judgement of all its pairs by that."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nmt.corpus.hashing import HashedWords, hash_words, top_bits
from nmt.corpus.noise.languages import LanguageScreen, confirmed_lines, identify, learn_screen
from nmt.corpus.noise.lexicon import Lexicon
from nmt.corpus.noise.swaps import SideOdds, shared_word_share
from nmt.text.identifying import close_relatives, knows_language

_IDENTIFIED_PAIRS = 1000
_MIN_VOTING_SHARE = 0.1
_FOLD_BITS = 1
_MAX_WORD_RATIO, _WORD_SLACK = 2.5, 2
_MAX_SHARED_WORDS = 0.4  # If the sides have more of their words in common, they are in one language.
_MAX_SWAPPED_SHARE = 0.35  # Without the identifier, only a clear majority can say which way the pairs should run.

SideLines = tuple[list[str], list[str]]
SideWords = tuple[HashedWords, HashedWords]


@dataclass
class PairSet:
    """Pairs of one direction. Each field but the last has an entry for the sources, and one for the targets."""

    lines: SideLines
    words: SideWords
    keys: np.ndarray  # These are the lines' `sentence_keys`.
    part_indices: np.ndarray

    @classmethod
    def from_lines(cls, lines: SideLines, keys: np.ndarray, part_indices: np.ndarray) -> "PairSet":
        return cls(lines, (hash_words(lines[0]), hash_words(lines[1])), keys, part_indices)

    @property
    def has_equal_sides(self) -> np.ndarray:
        return self.keys[0] == self.keys[1]

    @property
    def folds(self) -> np.ndarray:
        """Which lexicon scores each pair. All translations of a source are in the same fold."""
        return top_bits(self.keys[0], _FOLD_BITS)

    def words_of(self, mask: np.ndarray) -> SideWords:
        return self.words[0].select(mask), self.words[1].select(mask)

    def turned(self, mask: np.ndarray) -> "PairSet":
        """These pairs, with the sides exchanged where `mask` is true."""
        if not mask.any():
            return self
        return self.from_lines(
            turn_lines(*self.lines, mask), np.where(mask, self.keys[::-1], self.keys), self.part_indices
        )


class Judgement(NamedTuple):
    """What a judge finds out about several pairs. The later fields are about the pairs once they are turned round."""

    is_swapped: np.ndarray
    pairs: PairSet
    suspects: np.ndarray  # This is `[2, pairs]`, and marks the sources and targets that may be in another language.
    scores: np.ndarray


@dataclass
class NoiseJudge:
    """Judges pairs that translate between two different languages. It does without the identifier."""

    side_odds: SideOdds
    screens: list[LanguageScreen | None]  # A side has none if the identifier cannot be trusted about it.
    lexicons: list[Lexicon]  # There is one for each fold, which has learned from the others only.

    def judge(self, pairs: PairSet) -> Judgement:
        is_swapped = self.side_odds.are_swapped(*pairs.words, pairs.part_indices)
        pairs = pairs.turned(is_swapped)
        scores = np.zeros(len(is_swapped), np.float16)
        for fold, lexicon in enumerate(self.lexicons):
            is_in_fold = pairs.folds == fold
            scores[is_in_fold] = lexicon.scores(*pairs.words_of(is_in_fold))
        return Judgement(is_swapped, pairs, _suspects(pairs, self.screens), scores)


class LearnedJudge(NamedTuple):
    judge: NoiseJudge
    mismatched_scores: dict[int, np.ndarray]  # For each part, these are the scores of its sources with other targets.


def learn_judge(sample: PairSet, languages: Sequence[str]) -> LearnedJudge | None:
    """Learn from a sample in random order. There is no judge for a task within one language, or between close ones."""
    source, target = languages
    if target in close_relatives(source):
        return None
    labels = np.array([[identify(line) for line in side[:_IDENTIFIED_PAIRS]] for side in sample.lines])
    votes = _direction_votes(labels, languages)
    is_translated = ~sample.has_equal_sides
    if votes.any():
        side_odds = SideOdds(*sample.words, np.pad(votes, (0, len(is_translated) - len(votes))), sample.part_indices)
    else:
        side_odds = SideOdds(*sample.words, is_translated, sample.part_indices)
    is_swapped = side_odds.are_swapped(*sample.words, sample.part_indices)
    sample = sample.turned(is_swapped)

    # Pairs that differ only in case or punctuation count here, since restoring those is a task too.
    is_changed = np.array([source_line != target_line for source_line, target_line in zip(*sample.lines, strict=True)])
    has_two_vocabularies = shared_word_share(*sample.words_of(is_changed)) < _MAX_SHARED_WORDS
    has_a_direction = votes.any() or is_swapped.mean() < _MAX_SWAPPED_SHARE
    are_both_known = knows_language(source) and knows_language(target)
    if not (has_a_direction and (has_two_vocabularies or are_both_known)):
        return None

    labels = np.where(is_swapped[:_IDENTIFIED_PAIRS], labels[::-1], labels)
    labels[:, ~is_translated[:_IDENTIFIED_PAIRS]] = ""  # A copy does not show which language a side should be in.
    sides = zip(("source", "target"), languages, sample.lines, sample.words, labels, strict=True)
    screens = [learn_screen(*side) for side in sides]
    is_sound = is_translated & ~_suspects(sample, screens).any(axis=0)
    # A lexicon that had learned from a misaligned pair would vouch for it.
    lexicons = [Lexicon(*sample.words_of(is_sound & (sample.folds != fold))) for fold in range(2**_FOLD_BITS)]
    mismatched_scores = {
        part_index: _mismatched_scores(sample, is_sound & (sample.part_indices == part_index), lexicons)
        for part_index in np.unique(sample.part_indices).tolist()
    }
    return LearnedJudge(NoiseJudge(side_odds, screens, lexicons), mismatched_scores)


def turn_lines(sources: list[str], targets: list[str], mask: np.ndarray) -> SideLines:
    """The sources and the targets, exchanged where `mask` is true."""
    sources, targets = sources.copy(), targets.copy()
    for row in np.flatnonzero(mask).tolist():
        sources[row], targets[row] = targets[row], sources[row]
    return sources, targets


def _direction_votes(labels: np.ndarray, languages: Sequence[str]) -> np.ndarray:
    """For each pair, 1 if the identifier finds the languages on their own sides, -1 if on each other's, and else 0.

    If it finds them in only a few pairs, that is chance, and all votes are 0.
    """
    as_source, as_target = (confirmed_lines(labels, language).astype(int) for language in languages)
    votes = as_source[0] + as_target[1] - as_source[1] - as_target[0]
    is_clear = (votes != 0) & (np.abs(votes) == sum(map(knows_language, languages)))
    if is_clear.sum() < _MIN_VOTING_SHARE * (labels != "").any(axis=0).sum():
        return np.zeros_like(votes)
    return np.sign(votes) * is_clear


def _suspects(pairs: PairSet, screens: Sequence[LanguageScreen | None]) -> np.ndarray:
    suspects = np.zeros(pairs.keys.shape, bool)
    for side, screen in enumerate(screens):
        if screen is not None:
            suspects[side] = screen.suspects(pairs.words[side])
    return suspects


def _mismatched_scores(sample: PairSet, mask: np.ndarray, lexicons: Sequence[Lexicon]) -> np.ndarray:
    """The scores that the sources which `mask` selects get with the next one's target."""
    scores = []
    for fold, lexicon in enumerate(lexicons):
        sources, targets = sample.words_of(mask & (sample.folds == fold))
        lines = np.arange(len(sources.counts))
        sources, targets = sources.select(lines < len(lines) - 1), targets.select(lines > 0)
        # Real pairs whose sides are lopsided have been dropped already, so such ones do not count here either.
        ratios = (sources.counts + _WORD_SLACK) / (targets.counts + _WORD_SLACK)
        is_balanced = np.abs(np.log(ratios)) < np.log(_MAX_WORD_RATIO)
        scores.append(lexicon.scores(sources, targets)[is_balanced])
    return np.concatenate(scores).astype(np.float16)
