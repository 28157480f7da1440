"""Where a sentence's tags belong in its translation."""

from itertools import accumulate

import numpy as np

from nmt.translating.attention import mutual
from nmt.translating.tokens import Token

Placed = list[tuple[int, Token]]  # in order: how many of the translation's units come before each token

_DEEPEST = 50  # pairs within pairs. Deeper tags only keep their order.
_PAUSES = set(",.;:!?，。、；：！？")  # a pair begins or ends with one only if it did in the source
_MARGIN = 0.05  # by which a word must lean towards what a pair held, to be enclosed


class Projection:
    """`weights` is [`units` of the translation, `content`]. The other `tokens` are placed, in pairs that nest."""

    def __init__(self, tokens: list[Token], content: list[Token], units: list[str], weights: np.ndarray) -> None:
        self._units, self._shown = units, [token.shown for token in content]
        self._tokens, self._places, self._content = tokens, {token: n for n, token in enumerate(tokens)}, set(content)
        self._before = list(accumulate((token in self._content for token in tokens), initial=0))
        self._sums = np.pad((mutual(weights) ** 2).cumsum(1), ((0, 0), (1, 0)))

    def place(self) -> Placed:
        return self._within(range(len(self._tokens)), range(len(self._sums)), 0)

    def _within(self, tokens: range, units: range, depth: int) -> Placed:
        pairs, points, place = [], [], tokens.start
        while place < tokens.stop:
            token = self._tokens[place]
            end = self._places.get(token.partner, -1) if token.partner and depth < _DEEPEST else -1
            if end > place and self._before[end] > self._before[place]:
                pairs.append(range(place + 1, end))
                place = end
            elif token not in self._content and token.kind not in ("text", "space"):
                points.append(range(place, max(place, end) + 1))
                place = max(place, end)
            place += 1

        free, runs = np.ones(len(units), bool), []
        is_gap = np.ones(len(units) + 1, bool)  # where a point may stand
        for inner in sorted(pairs, key=lambda inner: self._before[inner.stop] - self._before[inner.start]):
            start, stop = self._best_run(inner, tokens, units, free)
            free[start:stop], is_gap[start + 1 : stop] = False, False
            first, last = units.start + start, units.start + stop
            held = self._within(inner, range(first, last), depth + 1)
            runs.append([(first, self._tokens[inner.start - 1]), *held, (last, self._tokens[inner.stop])])
        for point in points:
            gap = self._best_gap(point.start, tokens, units, is_gap)
            is_gap[:gap] = False  # points keep their order, since they may be the halves of something
            runs.append(
                [
                    (units.start + gap, token)
                    for token in self._tokens[point.start : point.stop]
                    if token.kind != "space"
                ]
            )
        runs.sort(key=lambda run: (run[0][0], run[-1][0], self._places[run[0][1]]))
        return [placed for run in runs for placed in run]

    def _weight(self, start: int, stop: int, units: range) -> np.ndarray:
        sums = self._sums[units.start : units.stop]
        return sums[:, self._before[stop]] - sums[:, self._before[start]]

    def _best_run(self, inner: range, outer: range, units: range, free: np.ndarray) -> tuple[int, int]:
        """The free units in a row that lean most towards `inner`. With none free, an empty run at the end."""
        if self._before[inner.stop] - self._before[inner.start] == self._before[outer.stop] - self._before[outer.start]:
            return 0, len(units)
        gains = 2 * self._weight(inner.start, inner.stop, units) - self._sums[units.start : units.stop, -1] - _MARGIN
        best, most, start, total = (len(units), len(units)), -np.inf, 0, 0.0
        for place, gain in enumerate(gains.tolist()):
            if total <= 0:
                start, total = place, 0.0
            total = total + gain if free[place] else -np.inf
            if total > most:
                best, most = (start, place + 1), total
        (start, stop), held = best, self._shown[self._before[inner.start] : self._before[inner.stop]]
        start += stop - start > 1 and self._units[units[start]] in _PAUSES and held[0][0] not in _PAUSES
        stop -= stop - start > 1 and self._units[units[stop - 1]] in _PAUSES and held[-1][-1] not in _PAUSES
        return start, stop

    def _best_gap(self, place: int, outer: range, units: range, is_gap: np.ndarray) -> int:
        """The one that the least weight crosses."""
        if self._before[place] == self._before[outer.start]:
            return int(is_gap.argmax())
        if self._before[place] == self._before[outer.stop]:
            return len(units)
        leaning = self._weight(outer.start, place, units) - self._weight(place, outer.stop, units)
        return int(np.where(is_gap, np.pad(leaning.cumsum(), (1, 0)), -np.inf).argmax())
