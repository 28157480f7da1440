"""Tag projection: finding from attention where a sentence's tags belong in its translation."""

from itertools import accumulate
from typing import NamedTuple

import numpy as np

from nmt.markup.inline import Inline, Segment, find_partners
from nmt.translating.attention import mutual_attention

_MAX_DEPTH = 50  # Pairs are nested to this depth. Deeper tags only keep their order.
_SIGNS = set("-,.;:!?，。、；：！？")  # A pair begins or ends with one of these only if it did in the source.
_MARGIN = 0.05  # A word is enclosed by a pair only if it leans by this much towards what the pair held.


class PlacedMark(NamedTuple):
    """An inline of markup and its position in the translation."""

    gap: int  # This many of the translation's tokens come before the mark.
    mark: Inline


class TagProjection:
    """Places the markup among a source's `inlines` in the translation, so that pairs of tags still nest.

    `content` has the inlines that the translation accounts for already, each with the text that the model read for it.
    `weights` is the attention from the translation's `tokens` to the content.
    """

    def __init__(self, inlines: Segment, content: dict[Inline, str], tokens: list[str], weights: np.ndarray) -> None:
        self._inlines = inlines
        self._content = content
        self._content_texts = list(content.values())
        self._tokens = tokens
        self._index_of = {inline: index for index, inline in enumerate(inlines)}
        self._partners = find_partners(inlines)
        # For each index into `inlines`, this counts the content that comes before it.
        self._content_before = list(accumulate((inline in content for inline in inlines), initial=0))
        squared = mutual_attention(weights) ** 2
        self._cumulative_weights = np.pad(squared.cumsum(1), ((0, 0), (1, 0)))  # [tokens, content + 1]

    def project(self) -> list[PlacedMark]:
        """All the markup, in the order in which the translation is to have it."""
        return self._project_range(range(len(self._inlines)), range(len(self._tokens)), depth=0)

    def _project_range(self, inlines: range, tokens: range, depth: int) -> list[PlacedMark]:
        """Place the markup of a range of inlines within the range of tokens that translates it."""
        pairs, points = self._outermost_markup(inlines, depth)
        is_free = np.ones(len(tokens), bool)  # No pair has taken these tokens.
        is_open_gap = np.ones(len(tokens) + 1, bool)  # A point may stand only in these gaps.
        groups = []
        for inner in sorted(pairs, key=self._content_count):
            start, stop = self._best_run(inner, inlines, tokens, is_free)
            is_free[start:stop] = False
            is_open_gap[start + 1 : stop] = False
            enclosed = range(tokens.start + start, tokens.start + stop)
            opening = PlacedMark(enclosed.start, self._inlines[inner.start - 1])
            closing = PlacedMark(enclosed.stop, self._inlines[inner.stop])
            groups.append([opening, *self._project_range(inner, enclosed, depth + 1), closing])
        for point in points:
            gap = self._best_gap(point.start, inlines, tokens, is_open_gap)
            is_open_gap[:gap] = False  # Points keep their order, since they may be the halves of something.
            marks = (inline for inline in self._inlines[point.start : point.stop] if inline.kind != "text")
            groups.append([PlacedMark(tokens.start + gap, mark) for mark in marks])
        groups.sort(key=lambda group: (group[0].gap, group[-1].gap, self._index_of[group[0].mark]))
        return [placed for group in groups for placed in group]

    def _outermost_markup(self, inlines: range, depth: int) -> tuple[list[range], list[range]]:
        """The pairs and the points at the top level of a range of inlines.

        A pair is given by the range between its tags. A point is a single mark, or a whole pair that has no content.
        """
        pairs = []
        points = []
        index = inlines.start
        while index < inlines.stop:
            inline = self._inlines[index]
            end = index
            if inline in self._partners and depth < _MAX_DEPTH:
                end = max(index, self._index_of[self._partners[inline]])
            if self._content_before[end] > self._content_before[index]:
                pairs.append(range(index + 1, end))
                index = end
            elif inline not in self._content and inline.kind != "text":
                points.append(range(index, end + 1))
                index = end
            index += 1
        return pairs, points

    def _content_count(self, inlines: range) -> int:
        return self._content_before[inlines.stop] - self._content_before[inlines.start]

    def _weight_on(self, start: int, stop: int, tokens: range) -> np.ndarray:
        """The weight of each of the tokens on the content among the inlines from `start` to `stop`."""
        cumulative = self._cumulative_weights[tokens.start : tokens.stop]
        return cumulative[:, self._content_before[stop]] - cumulative[:, self._content_before[start]]

    def _best_run(self, inner: range, outer: range, tokens: range, is_free: np.ndarray) -> tuple[int, int]:
        """The start and the stop, within `tokens`, of the run of free tokens that leans most towards `inner`."""
        if self._content_count(inner) == self._content_count(outer):
            return 0, len(tokens)
        totals = self._cumulative_weights[tokens.start : tokens.stop, -1]
        weights = self._weight_on(inner.start, inner.stop, tokens)
        start, stop = _max_free_run((2 * weights - totals - _MARGIN).tolist(), is_free)

        # A compound translates more than the pair held, and so may lean away from it, although no word is nearer.
        is_word = np.array([self._tokens[token] not in _SIGNS for token in tokens], bool)
        word_weights = np.where(is_free & is_word, weights, 0)
        if word_weights.max(initial=0) > weights[start:stop].sum():
            start = int(word_weights.argmax())
            stop = start + 1

        enclosed = self._content_texts[self._content_before[inner.start] : self._content_before[inner.stop]]
        if stop - start > 1 and self._tokens[tokens[start]] in _SIGNS and enclosed[0][0] not in _SIGNS:
            start += 1
        if stop - start > 1 and self._tokens[tokens[stop - 1]] in _SIGNS and enclosed[-1][-1] not in _SIGNS:
            stop -= 1
        return start, stop

    def _best_gap(self, index: int, outer: range, tokens: range, is_open_gap: np.ndarray) -> int:
        """The open gap for the point at `index` that the least weight crosses."""
        if self._content_before[index] == self._content_before[outer.start]:
            return int(is_open_gap.argmax())
        if self._content_before[index] == self._content_before[outer.stop]:
            return len(tokens)
        leftward = self._weight_on(outer.start, index, tokens) - self._weight_on(index, outer.stop, tokens)
        return int(np.where(is_open_gap, np.pad(leftward.cumsum(), (1, 0)), -np.inf).argmax())


def _max_free_run(gains: list[float], is_free: np.ndarray) -> tuple[int, int]:
    """The run of free positions with the greatest sum, by Kadane's algorithm. With none free, it is empty and last."""
    best_run = (len(gains), len(gains))
    best_total = -np.inf
    start = 0
    total = 0.0
    for index, gain in enumerate(gains):
        if total <= 0:
            start = index
            total = 0.0
        total = total + gain if is_free[index] else -np.inf
        if total > best_total:
            best_run = (start, index + 1)
            best_total = total
    return best_run
