"""Finding where the two sides of a corpus stop being translations of each other, from their lengths alone.

A sentence and its translation are about equally long, as Gale and Church (1993) observed, and both are questions or
neither is. That holds for any pair of languages.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

_FIRST_SEARCH_LINES = 2000
_SEARCH_GROWTH = 8
_MIN_DESCRIBED_LINES = 20
_SHIFTS = (1, -1, 2, -2, 3, -3)
_WINDOW_LINES = 100
_STRIDE_LINES = 20  # This is the distance from one window to the next.

_WIDTH_SMOOTHING = 5  # This is added to every width before its logarithm is taken.
_LINES_FOR_LENGTH_RATIO = 1_000_000
_ENDING_PENALTY = 0.3  # This is the mismatch of a pair in which only one side is a question or an exclamation.
_MAX_MISMATCH = 0.5  # No single pair, however odd, counts for more than this.
_DRIFT = 0.02  # This is taken off each line's evidence for a shift, so that chance does not add up.
_EVIDENCE_THRESHOLD = 5.0
_CLEAR_SHIFT_RATIO = 0.8  # A shift is named only if its mismatch is below this share of the second best's.
_SOUND_MISMATCH_RATIO = 0.7  # A line counts as sound below this share of the mean mismatch of misaligned lines.
_ONSET_TOLERANCE_LINES = 10
_MIN_VARIANCE = 0.01  # Lengths that vary less, as in a corpus that is sorted by length, tell nothing.
_MIN_CORRELATION = 0.4


@dataclass(frozen=True)
class Misalignment:
    """A stretch of lines in which the targets are not the translations of the sources beside them."""

    first_line: int
    last_line: int | None  # This is None if the sides never meet again.
    shift: int | None  # This is how many lines further on the translations stand, if they are near.


def find_misalignments(features: np.ndarray) -> list[Misalignment]:
    """The misaligned stretches. `features` is `[4, lines]`: both sides' widths, then their endings."""
    log_lengths, endings = _log_lengths(features), features[2:]
    misalignments: list[Misalignment] = []
    # Each search looks only as far ahead as it has to, so that many stretches take no longer than few.
    start, lines = 0, _FIRST_SEARCH_LINES
    while True:
        rows = slice(start, start + lines)
        misalignment = _first_misalignment(log_lengths[:, rows], endings[:, rows], line_offset=start)
        if misalignment and misalignment.last_line:
            misalignments.append(misalignment)
            start, lines = misalignment.last_line, _FIRST_SEARCH_LINES
        elif start + lines < features.shape[1]:
            lines *= _SEARCH_GROWTH
        else:
            return [*misalignments, misalignment] if misalignment else misalignments


def describe_stretches(features: np.ndarray, mask: np.ndarray) -> Iterator[Misalignment]:
    """Yield the longer runs of lines that `mask` marks as misaligned, each with its shift."""
    bounds = np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
    for start, end in bounds.tolist():
        if end - start >= _MIN_DESCRIBED_LINES:
            window = features[:, start : min(end, start + _WINDOW_LINES)]
            shift = _best_shift(_log_lengths(window), window[2:], slice(None))
            yield Misalignment(start + 1, end if end < len(mask) else None, shift)


def _log_lengths(features: np.ndarray) -> np.ndarray:
    log_lengths = np.log(features[:2] + np.float32(_WIDTH_SMOOTHING))
    # One language may be wordier throughout, so the typical difference is taken out.
    first_lines = log_lengths[:, :_LINES_FOR_LENGTH_RATIO]
    log_lengths[1] += np.median(first_lines[0] - first_lines[1])
    return log_lengths


def _first_misalignment(log_lengths: np.ndarray, endings: np.ndarray, line_offset: int) -> Misalignment | None:
    """The first misaligned stretch, if there is one. Both arrays are `[2, lines]`."""
    unshifted = _mismatch(log_lengths, endings, shift=0)
    row = _first_misaligned_row(log_lengths, endings, unshifted)
    if row is None:
        return None
    window = slice(row, row + _WINDOW_LINES)
    first_line = line_offset + row + 1

    excess = _cumulative_excess(unshifted[row:], unshifted[window])
    has_recovered = np.maximum.accumulate(excess) - excess > 2 * _EVIDENCE_THRESHOLD
    last_line = None
    if has_recovered.any():
        last_line = first_line + int(excess[: has_recovered.argmax()].argmax())
    return Misalignment(first_line, last_line, _best_shift(log_lengths, endings, window))


def _mismatch(log_lengths: np.ndarray, endings: np.ndarray, shift: int, rows: slice = slice(None)) -> np.ndarray:
    """How badly each source fits the target that stands `shift` lines further on."""
    length_gaps = np.abs(log_lengths[0, rows] - np.roll(log_lengths[1], -shift)[rows])
    endings_differ = endings[0, rows] != np.roll(endings[1], -shift)[rows]
    return np.minimum(length_gaps + np.float32(_ENDING_PENALTY) * endings_differ, np.float32(_MAX_MISMATCH))


def _first_misaligned_row(log_lengths: np.ndarray, endings: np.ndarray, unshifted: np.ndarray) -> int | None:
    """Where a small shift begins to fit better than none, or where the sides become unrelated if that is earlier."""
    change_points = [
        _first_change_point(unshifted - _mismatch(log_lengths, endings, shift) - np.float32(_DRIFT))
        for shift in _SHIFTS
    ]
    shifted_row = min((row for row in change_points if row is not None), default=None)
    unrelated_row = _first_unrelated_row(log_lengths, unshifted)
    if shifted_row is None:
        return unrelated_row
    if unrelated_row is not None and unrelated_row + _ONSET_TOLERANCE_LINES < shifted_row:
        return unrelated_row
    return shifted_row


def _best_shift(log_lengths: np.ndarray, endings: np.ndarray, window: slice) -> int | None:
    """The shift that fits the lines in `window` clearly better than the others do, if there is one."""
    ranked = sorted((_mismatch(log_lengths, endings, shift, window).mean(), shift) for shift in _SHIFTS)
    (best_mismatch, best_shift), (second_mismatch, _) = ranked[:2]
    return best_shift if best_mismatch < _CLEAR_SHIFT_RATIO * second_mismatch else None


def _first_change_point(evidence: np.ndarray) -> int | None:
    """Where the first stretch begins whose evidence adds up to the threshold (Page's cumulative sum test)."""
    total = np.cumsum(np.concatenate([np.zeros(1), evidence]))
    is_proven = total - np.minimum.accumulate(total) > _EVIDENCE_THRESHOLD
    if not is_proven.any():
        return None
    return int(total[: is_proven.argmax()].argmin())


def _first_unrelated_row(log_lengths: np.ndarray, mismatch: np.ndarray) -> int | None:
    """Where the lengths of the sides begin to vary without regard to each other, for two windows on end."""
    if log_lengths.shape[1] < 2 * _WINDOW_LINES:
        return None
    source, target = log_lengths
    source_mean, target_mean = _window_means(source), _window_means(target)
    source_variance = _window_means(source * source) - source_mean * source_mean
    target_variance = _window_means(target * target) - target_mean * target_mean
    covariance = _window_means(source * target) - source_mean * target_mean

    is_varied = np.minimum(source_variance, target_variance) > _MIN_VARIANCE
    is_unrelated = is_varied & (covariance < _MIN_CORRELATION * np.sqrt(np.abs(source_variance * target_variance)))
    strides = _WINDOW_LINES // _STRIDE_LINES
    stays_unrelated = is_unrelated[:-strides] & is_unrelated[strides:]
    if not stays_unrelated.any():
        return None

    # The windows give the place only roughly, and the mismatch of single lines narrows it down.
    rough_row = int(stays_unrelated.argmax()) * _STRIDE_LINES
    start, end = max(0, rough_row - _WINDOW_LINES), rough_row + 2 * _WINDOW_LINES
    return start + int(_cumulative_excess(mismatch[start:end], mismatch[end - _WINDOW_LINES : end]).argmin())


def _window_means(values: np.ndarray) -> np.ndarray:
    """The mean of each window of lines. The windows overlap, and begin a stride apart."""
    strides = _WINDOW_LINES // _STRIDE_LINES
    whole_strides = values[: len(values) // _STRIDE_LINES * _STRIDE_LINES]
    stride_means = whole_strides.reshape(-1, _STRIDE_LINES).mean(1, dtype=np.float64)
    return np.convolve(stride_means, np.full(strides, 1 / strides), "valid")


def _cumulative_excess(mismatch: np.ndarray, misaligned: np.ndarray) -> np.ndarray:
    """A running sum that climbs through lines that fit as badly as the `misaligned` ones, and falls elsewhere."""
    return np.cumsum(mismatch - _SOUND_MISMATCH_RATIO * misaligned.mean(), dtype=np.float64)
