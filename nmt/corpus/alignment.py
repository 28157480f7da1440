"""Finding where the two sides of a corpus stop being translations of each other, from their lengths alone.

A sentence and its translation are about equally long, as Gale and Church (1993) observed, and both are questions or
neither is. That holds for any pair of languages.
"""

from dataclasses import dataclass

import numpy as np

_SHIFTS = (1, -1, 2, -2, 3, -3)
_WINDOW = 100  # lines
_STEP = 20  # lines from one window to the next
_WORST = 0.5  # no single pair, however odd, counts for more than this
_DOUBT = 0.02  # taken off each line's evidence for a shift, so that chance does not add up
_PROOF = 5.0
_MOST_SLIPS = 3


@dataclass(frozen=True)
class Slip:
    line: int
    last_line: int | None  # None if the sides never meet again
    shift: int | None  # how many lines further on the translations stand, if they are near


def find_slips(shapes: np.ndarray) -> list[Slip]:
    """The first few stretches where the sides part. `shapes` is [4, lines]: both sides' widths, then their endings."""
    widths, endings = shapes[:2], shapes[2:]
    sizes = np.log(widths + np.float32(5))
    sizes[1] += np.median(sizes[0, :1_000_000] - sizes[1, :1_000_000])
    slips: list[Slip] = []
    start = 0
    while len(slips) < _MOST_SLIPS and (slip := _next_slip(sizes[:, start:], endings[:, start:], start)):
        slips.append(slip)
        if slip.last_line is None:
            break
        start = slip.last_line
    return slips


def _next_slip(sizes: np.ndarray, endings: np.ndarray, lines_before: int) -> Slip | None:
    def mismatch(shift: int, rows: slice = slice(None)) -> np.ndarray:
        lengths = np.abs(sizes[0, rows] - np.roll(sizes[1], -shift)[rows])
        moods = endings[0, rows] != np.roll(endings[1], -shift)[rows]
        return np.minimum(lengths + np.float32(0.3) * moods, np.float32(_WORST))

    in_place = mismatch(0)
    shifted = [_first_run(in_place - mismatch(shift) - np.float32(_DOUBT)) for shift in _SHIFTS]
    row = min((row for row in shifted if row is not None), default=None)
    unrelated = _first_unrelated(sizes, in_place)
    if row is None or (unrelated is not None and unrelated + 10 < row):
        row = unrelated
    if row is None:
        return None
    window = slice(row, row + _WINDOW)
    best, second, *_ = sorted((mismatch(shift, window).mean(), shift) for shift in _SHIFTS)
    excess = _excess(in_place[row:], in_place[window])
    mended = np.maximum.accumulate(excess) - excess > 2 * _PROOF
    line = lines_before + row + 1
    last_line = line + int(excess[: mended.argmax()].argmax()) if mended.any() else None
    return Slip(line, last_line, best[1] if best[0] < 0.8 * second[0] else None)


def _first_run(evidence: np.ndarray) -> int | None:
    """Where the first stretch begins whose evidence adds up to proof (Page's cumulative sum test)."""
    total = np.cumsum(np.concatenate([np.zeros(1), evidence]))
    proven = total - np.minimum.accumulate(total) > _PROOF
    return int(total[: proven.argmax()].argmin()) if proven.any() else None


def _first_unrelated(sizes: np.ndarray, mismatch: np.ndarray) -> int | None:
    """Where the lengths of the sides begin to vary without regard to each other, for two windows on end."""
    steps = _WINDOW // _STEP
    if sizes.shape[1] < 2 * _WINDOW:
        return None

    def windowed(values: np.ndarray) -> np.ndarray:
        means = values[: len(values) // _STEP * _STEP].reshape(-1, _STEP).mean(1, dtype=np.float64)
        return np.convolve(means, np.full(steps, 1 / steps), "valid")

    means = [windowed(side) for side in sizes]
    variances = [windowed(side * side) - mean * mean for side, mean in zip(sizes, means, strict=True)]
    covariance = windowed(sizes[0] * sizes[1]) - means[0] * means[1]
    varied = np.minimum(*variances) > 0.01  # a corpus that is sorted by length tells nothing
    unrelated = varied & (covariance < 0.4 * np.sqrt(np.abs(variances[0] * variances[1])))
    lasting = unrelated[:-steps] & unrelated[steps:]
    if not lasting.any():
        return None
    first = int(lasting.argmax()) * _STEP
    start, end = max(0, first - _WINDOW), first + 2 * _WINDOW
    return start + int(_excess(mismatch[start:end], mismatch[end - _WINDOW : end]).argmin())


def _excess(mismatch: np.ndarray, slipped: np.ndarray) -> np.ndarray:
    """A running sum that climbs through lines as bad as those `slipped`, and falls through sound ones."""
    return np.cumsum(mismatch - 0.7 * slipped.mean(), dtype=np.float64)
