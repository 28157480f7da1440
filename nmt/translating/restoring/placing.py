"""Putting a sentence's markup back into its draft."""

import re
from collections import defaultdict
from itertools import accumulate, pairwise

import numpy as np
import regex

from nmt.markup.inline import Inline, Segment
from nmt.text.words import TOKEN, Span
from nmt.translating.attention import word_links
from nmt.translating.protecting.stand_ins import pattern_of
from nmt.translating.restoring.projection import Projection
from nmt.translating.stages import Draft


class Placing:
    """A placeholder goes where the model wrote its stand-in, and all other markup where attention points.

    Make this first, give the draft its attention if `needs_attention`, and then ask for the `inlines`.
    """

    def __init__(self, draft: Draft, lowercase: bool) -> None:
        self.draft, self._source, inlines = draft, draft.source, draft.source.inlines
        self.fell_back = False  # The model lost or repeated a stand-in.
        self._found = self._find_stand_ins(lowercase)
        self._spans: dict[Inline, Span] = {}  # These are the places in the draft of the output's inlines.

        present = set(self._found.values())
        self._content = [inline for inline in inlines if inline in present or self._is_word(inline)]
        inner = inlines[inlines.index(self._content[0]) : inlines.index(self._content[-1])] if self._content else []
        self.needs_attention = any(inline.kind != "text" and inline not in present for inline in inner)
        self._hugging = {inline for inline in inner if inline.kind in ("open", "close")}

    def inlines(self) -> Segment:
        """The translation."""
        text, source = self.draft.text, self._source
        cuts = {0, len(text), *(cut for token in TOKEN.finditer(text) for cut in token.span())}
        cuts = cuts.difference(*(range(*span) for span in self._found)).union(*self._found)
        tokens = [(start, stop) for start, stop in pairwise(sorted(cuts)) if not text[start:stop].isspace()]

        content = {inline: source.shown(inline) for inline in self._content}
        projection = Projection(source.inlines, content, [text[slice(*span)] for span in tokens], self._weights(tokens))
        marks: dict[int, Segment] = defaultdict(list)
        for gap, mark in projection.place():
            marks[gap].append(mark)

        spaced = {
            (first, "after") if _is_space(second) else (second, "before")
            for first, second in pairwise(source.inlines)
            if (_is_space(first) or _is_space(second)) and self._hugging.isdisjoint((first, second))
        }
        result, end = [], 0
        for gap, span in enumerate([*tokens, None]):
            space = text[end : span[0]] if span else ""
            before_a_pause = span is not None and text[span[0]] in ",.;:!?"
            result += _between_tokens(marks[gap], space, spaced, gap == 0 or span is None, before_a_pause)
            if span:
                result.append(self._found.get(span) or Inline("text", text[slice(*span)]))
                self._spans[result[-1]], end = span, span[1]
        start, stop = int(bool(result) and _is_space(result[0])), len(result)
        return result[start : stop - 1 if stop > start and _is_space(result[-1]) else stop]

    def links(self, translation: Segment) -> list[tuple[int, int]]:
        """The word alignment, as `Output.links` has it."""
        source, content = self._source, set(self._content)
        offsets = list(accumulate((len(inline.written) for inline in source.inlines), initial=source.passage.offset))
        sources = _words(source.inlines, {inline: source.spans[inline] for inline in content})
        targets = _words(translation, self._spans)
        assert self.draft.attention
        weights = self.draft.attention.between(list(targets.values()), list(sources.values()))
        source_places, target_places = list(sources), list(targets)
        links = [(offsets[source_places[s]], target_places[t]) for s, t in word_links(weights)]
        offset_of = dict(zip(source.inlines, offsets, strict=False))
        return links + [(offset_of[inline], place) for place, inline in enumerate(translation) if inline in content]

    def _is_word(self, inline: Inline) -> bool:
        return inline.kind == "text" and bool(self._source.shown(inline))

    def _find_stand_ins(self, lowercase: bool) -> dict[Span, Inline]:
        """Where the draft has each placeholder and character. A stand-in that it repeats is kept only once."""
        draft, source = self.draft, self._source
        marks = (inline for inline in source.inlines if inline.kind in ("placeholder", "character"))
        patterns = {mark: pattern_of(mark, source.shown(mark), lowercase) for mark in marks if source.shown(mark)}
        for mark, pattern in patterns.items():
            if mark.kind != "placeholder":
                continue
            before, *after = pattern.split(draft.text)
            if len(after) > 1:
                draft.text = re.sub(" +", " ", before + source.shown(mark) + "".join(after)).strip()
                self.fell_back = True
            if not re.match(r" [.,]", source.text[source.spans[mark][1] :]):
                draft.text = regex.sub(rf"({pattern.pattern}) (?=[.,](?!\S))", r"\1", draft.text)
        found: dict[Span, Inline] = {}
        for mark, pattern in patterns.items():
            if span := next(
                (match.span() for match in pattern.finditer(draft.text) if match.span() not in found), None
            ):
                found[span] = mark
        self.fell_back |= len(found) < len(patterns)
        return found

    def _weights(self, tokens: list[Span]) -> np.ndarray:
        """Attention as [tokens of the draft, content of the source]. A stand-in belongs with its placeholder alone."""
        seen, spans = self.draft.attention, [self._source.spans[inline] for inline in self._content]
        weights = seen.between(tokens, spans) if seen else np.zeros((len(tokens), len(spans)))
        for span, mark in self._found.items():
            row, column = tokens.index(span), self._content.index(mark)
            weights[row], weights[:, column] = 0, 0
            weights[row, column] = 1
        return weights


def _is_space(inline: Inline) -> bool:
    return inline.kind == "text" and inline.text.isspace()


def _words(inlines: Segment, spans: dict[Inline, Span]) -> dict[int, Span]:
    """The words between spaces. Each has the index of its first inline among `spans`, and their joint span."""
    words: dict[int, Span] = {}
    first = None
    for place, inline in enumerate(inlines):
        if inline in spans:
            first = place if first is None else first
            words[first] = words.get(first, spans[inline])[0], spans[inline][1]
        if len(f"-{inline.written}-".split()) > 1:
            first = None
    return words


def _between_tokens(
    marks: Segment, space: str, spaced: set[tuple[Inline, str]], at_edge: bool, before_a_pause: bool
) -> Segment:
    """What stands between two tokens. A pair hugs its words, and any other mark keeps the spaces that it had."""
    result: Segment = []
    for mark in marks:
        keeps_spaces, was_lost = at_edge or mark.kind not in ("open", "close"), mark.kind == "placeholder"
        before, after = (was_lost or (keeps_spaces and (mark, side) in spaced) for side in ("before", "after"))
        if before and not (result and _is_space(result[-1])):
            result.append(Inline("text", " "))
        result.append(mark)
        if after and (space or at_edge or not (was_lost or before_a_pause)):
            result.append(Inline("text", " "))
    if space and not any(_is_space(inline) or inline.kind == "break" for inline in result):
        first_opening = next((place for place, mark in enumerate(marks) if mark.kind == "open"), len(marks))
        result.insert(first_opening, Inline("text", space))
    return result
