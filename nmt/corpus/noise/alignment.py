"""Deciding from the lexicon's scores and the lines' lengths which pairs of a file are misaligned."""

from itertools import accumulate

import numpy as np

from nmt.corpus.misalignment import find_misalignments

# Evidence that a line is aligned is counted in quarters of the lexicon's scores, so that it fits into a byte.
_STEPS = 4
_MAX_EVIDENCE = 3 * _STEPS  # No single pair, however odd, counts for more than this.
_DRIFT = 1  # This is added for each line, so that chance does not add up.
_SWITCH_COST = 10 * _STEPS  # A stretch has to outweigh this at its start, and again at its end.
_SHIFTED_PENALTY = 3 * _STEPS
_UNRELATED_PENALTY = 1 * _STEPS
_MIN_SENTENCE_WIDTH = 25  # The lengths of shorter lines, such as those of a glossary, may well be unrelated.

_MIN_MISMATCHED_PAIRS = 100
_MAX_MISMATCHED_SCORE = -1.5  # If mismatched pairs typically score higher, the lexicon knows too little.
_ESTIMATING_SHARES = (0.2, 0.7, 0.95)
_MAX_UNDERESTIMATE = 3
_MAX_UNCLEAR_SHARE = 0.08
_MIN_SCATTERED_SHARE = 0.005
_MIN_SCATTERED_PAIRS = 10
_COST_OF_NOISE = 2  # Keeping a misaligned pair is taken to be as bad as losing so many good ones.


def in_slipped_stretches(scores: np.ndarray, length_features: np.ndarray, *, is_translation: bool) -> np.ndarray:
    """A mask of the lines in stretches where the sides have slipped. A line that has no score has NaN.

    Unless the file `is_translation`, its sides need not be equally long, and only a shift counts as a sign.
    """
    evidence = (_STEPS * scores.clip(-_MAX_EVIDENCE / _STEPS, _MAX_EVIDENCE / _STEPS)).round() + _DRIFT
    evidence = np.nan_to_num(evidence).astype(np.int8)
    for misalignment in find_misalignments(length_features):
        rows = slice(misalignment.first_line - 1, misalignment.last_line)
        if misalignment.shift is not None:
            evidence[rows] -= _SHIFTED_PENALTY
        elif is_translation:
            evidence[rows][length_features[:2, rows].max(axis=0) >= _MIN_SENTENCE_WIDTH] -= _UNRELATED_PENALTY
    # This is Viterbi's algorithm for two states, run from both ends so that it needs no way back.
    from_before = _carried_evidence(evidence)[:-1]
    from_after = _carried_evidence(evidence[::-1])[:-1][::-1]
    return from_before + evidence + from_after < 0


def _carried_evidence(evidence: np.ndarray) -> np.ndarray:
    """What the lines before each line say for its being aligned."""

    def carry(total: int, next_evidence: int) -> int:
        total += next_evidence
        if total > _SWITCH_COST:
            return _SWITCH_COST
        return total if total > -_SWITCH_COST else -_SWITCH_COST

    return np.fromiter(accumulate(evidence.copy().data, carry, initial=_SWITCH_COST), np.int8)


def scattered_threshold(scores: np.ndarray, mismatched_scores: np.ndarray) -> float:
    """The score up to which it pays to drop single pairs. It is minus infinity in a clean file, or if that is unclear.

    `mismatched_scores` are those of the file's own sources with other targets. Hardly any true pair scores as low as
    the worst fifth of them. So the pairs that do are a fifth of the misaligned ones, which tells how many there are.
    """
    if len(mismatched_scores) < _MIN_MISMATCHED_PAIRS or np.median(mismatched_scores) > _MAX_MISMATCHED_SCORE:
        return -np.inf
    candidates = np.sort(mismatched_scores)
    pairs_below = np.sort(scores).searchsorted(candidates, side="right")
    misaligned_share_below = candidates.searchsorted(candidates, side="right") / len(candidates)
    estimates = pairs_below / misaligned_share_below
    by_worst, by_most, by_nearly_all = (estimates[int(share * len(candidates))] for share in _ESTIMATING_SHARES)
    if by_worst < max(_MIN_SCATTERED_PAIRS, _MIN_SCATTERED_SHARE * len(scores)):
        return -np.inf
    # Neighbouring lines share a topic, so slipped pairs may score better than mismatched ones, and be more than that.
    misaligned = min(by_most, _MAX_UNDERESTIMATE * by_worst)
    # In a free translation, many good pairs score like mismatched ones, and there is no telling them apart.
    if by_nearly_all - misaligned > _MAX_UNCLEAR_SHARE * (len(scores) - misaligned):
        return -np.inf

    bad_below = misaligned * misaligned_share_below
    good_below = pairs_below - bad_below
    gains = np.where(candidates < 0, _COST_OF_NOISE * bad_below - good_below, -np.inf)
    return float(candidates[gains.argmax()])
