"""Where a sentence's tags belong in its translation."""

from itertools import accumulate

import numpy as np

from nmt.markup.inline import Inline, Segment, pair
from nmt.translating.attention import mutual

Placed = list[tuple[int, Inline]]  # These are in order, each with how many of the translation's tokens come before it.

_DEEPEST = 50  # Pairs nest so deep. Deeper tags only keep their order.
_PAUSES = set(",.;:!?，。、；：！？")  # A pair begins or ends with one only if it did in the source.
_MARGIN = 0.05  # A word must lean by so much towards what a pair held, to be enclosed.


class Projection:
    """Places the markup among `inlines`, in pairs that nest.

    `content` has the inlines that the translation holds already, each with what the model read for it. `weights` is
    the attention from the translation's `tokens` to those.
    """

    def __init__(self, inlines: Segment, content: dict[Inline, str], tokens: list[str], weights: np.ndarray) -> None:
        self._inlines, self._content, self._shown, self._tokens = inlines, content, list(content.values()), tokens
        self._places = {inline: place for place, inline in enumerate(inlines)}
        self._partners = pair(inlines)
        self._before = list(accumulate((inline in content for inline in inlines), initial=0))
        self._sums = np.pad((mutual(weights) ** 2).cumsum(1), ((0, 0), (1, 0)))

    def place(self) -> Placed:
        return self._within(range(len(self._inlines)), range(len(self._tokens)), 0)

    def _within(self, inlines: range, tokens: range, depth: int) -> Placed:
        pairs, points, place = [], [], inlines.start
        while place < inlines.stop:
            inline = self._inlines[place]
            end = self._places[self._partners[inline]] if inline in self._partners and depth < _DEEPEST else -1
            if end > place and self._before[end] > self._before[place]:
                pairs.append(range(place + 1, end))
                place = end
            elif inline not in self._content and inline.kind != "text":
                points.append(range(place, max(place, end) + 1))
                place = max(place, end)
            place += 1

        free, runs = np.ones(len(tokens), bool), []
        is_gap = np.ones(len(tokens) + 1, bool)  # A point may stand only in these.
        for inner in sorted(pairs, key=lambda inner: self._before[inner.stop] - self._before[inner.start]):
            start, stop = self._best_run(inner, inlines, tokens, free)
            free[start:stop], is_gap[start + 1 : stop] = False, False
            first, last = tokens.start + start, tokens.start + stop
            held = self._within(inner, range(first, last), depth + 1)
            runs.append([(first, self._inlines[inner.start - 1]), *held, (last, self._inlines[inner.stop])])
        for point in points:
            gap = self._best_gap(point.start, inlines, tokens, is_gap)
            is_gap[:gap] = False  # Points keep their order, since they may be the halves of something.
            marks = (inline for inline in self._inlines[point.start : point.stop] if inline.kind != "text")
            runs.append([(tokens.start + gap, mark) for mark in marks])
        runs.sort(key=lambda run: (run[0][0], run[-1][0], self._places[run[0][1]]))
        return [placed for run in runs for placed in run]

    def _weight(self, start: int, stop: int, tokens: range) -> np.ndarray:
        sums = self._sums[tokens.start : tokens.stop]
        return sums[:, self._before[stop]] - sums[:, self._before[start]]

    def _best_run(self, inner: range, outer: range, tokens: range, free: np.ndarray) -> tuple[int, int]:
        """The free tokens in a row that lean most towards `inner`. With none free, it is an empty run at the end."""
        if self._before[inner.stop] - self._before[inner.start] == self._before[outer.stop] - self._before[outer.start]:
            return 0, len(tokens)
        totals = self._sums[tokens.start : tokens.stop, -1]
        gains = 2 * self._weight(inner.start, inner.stop, tokens) - totals - _MARGIN
        best, most, start, total = (len(tokens), len(tokens)), -np.inf, 0, 0.0
        for place, gain in enumerate(gains.tolist()):
            if total <= 0:
                start, total = place, 0.0
            total = total + gain if free[place] else -np.inf
            if total > most:
                best, most = (start, place + 1), total
        (start, stop), held = best, self._shown[self._before[inner.start] : self._before[inner.stop]]
        if stop - start > 1 and self._tokens[tokens[start]] in _PAUSES and held[0][0] not in _PAUSES:
            start += 1
        if stop - start > 1 and self._tokens[tokens[stop - 1]] in _PAUSES and held[-1][-1] not in _PAUSES:
            stop -= 1
        return start, stop

    def _best_gap(self, place: int, outer: range, tokens: range, is_gap: np.ndarray) -> int:
        """The gap that the least weight crosses."""
        if self._before[place] == self._before[outer.start]:
            return int(is_gap.argmax())
        if self._before[place] == self._before[outer.stop]:
            return len(tokens)
        leaning = self._weight(outer.start, place, tokens) - self._weight(place, outer.stop, tokens)
        return int(np.where(is_gap, np.pad(leaning.cumsum(), (1, 0)), -np.inf).argmax())
