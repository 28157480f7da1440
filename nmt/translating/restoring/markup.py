"""Putting a sentence's markup back into its draft."""

import re
from collections import defaultdict
from itertools import accumulate, pairwise

import numpy as np
import regex

from nmt.markup import syntax
from nmt.markup.inline import Inline, Segment
from nmt.text.words import TOKEN, Span
from nmt.translating.attention import word_links
from nmt.translating.forms import Draft, Link
from nmt.translating.protecting.stand_ins import stand_in_pattern
from nmt.translating.restoring.projection import TagProjection

_PAUSES = ",.;:!?"
_DOMAIN = r"[\w-]++(?:\.[\w-]++)++(?:/\S*+|(?<=\.(?:com|org|net|edu|gov|info|io|eu|uk|de|fr)))"
_LINKED_ADDRESS = regex.compile(f"{syntax.URL}|{syntax.EMAIL}|{_DOMAIN}")
_JOINED_BEFORE = re.compile(r"(?<=\w)[-/]?\Z")
_JOINED_AFTER = re.compile(r"\A(?:[-/]|([.,;:!?]?))(?=\w)")
_GENITIVE = re.compile(r"\A['’]?s\b")


class MarkupRestorer:
    """Puts each placeholder where the model wrote its stand-in, and all other markup where attention points.

    Create the restorer first, give the draft its attention if `needs_attention` is set, and then call `restore`.
    """

    def __init__(self, draft: Draft, lowercase: bool) -> None:
        self.draft = draft
        self._source = draft.source
        self.has_stand_in_problem = False  # The model lost or repeated a stand-in.
        self._stand_ins = self._find_stand_ins(lowercase)
        self._draft_spans: dict[Inline, Span] = {}  # `restore` notes where each of its inlines lies in the draft.

        # The content is the part of the source that the draft accounts for: the words, and the stand-ins that it has.
        inlines = draft.source.inlines
        present = set(self._stand_ins.values())
        self._content = [inline for inline in inlines if inline in present or self._is_word(inline)]
        inner: Segment = []
        if self._content:
            inner = inlines[inlines.index(self._content[0]) : inlines.index(self._content[-1])]
        self.needs_attention = any(inline.kind != "text" and inline not in present for inline in inner)
        self._inner_tags = {inline for inline in inner if inline.kind in ("open", "close")}

    def restore(self) -> Segment:
        """The translation, with all the source's markup in it."""
        text = self.draft.text
        tokens = self._tokenize_draft()
        marks_by_gap = self._project_marks(tokens)
        spaced_sides = self._spaced_sides()

        result = []
        end = 0
        for gap, span in enumerate(tokens):
            start, stop = span
            result += _fill_gap(
                marks_by_gap[gap], text[end:start], spaced_sides, at_edge=gap == 0, before_pause=text[start] in _PAUSES
            )
            inline = self._stand_ins.get(span) or Inline("text", text[start:stop])
            result.append(inline)
            self._draft_spans[inline] = span
            end = stop
        result += _fill_gap(marks_by_gap[len(tokens)], "", spaced_sides, at_edge=True, before_pause=False)

        if result and _is_space(result[0]):
            del result[0]
        if result and _is_space(result[-1]):
            del result[-1]
        return self._close_up_placeholders(result)

    def links(self, translation: Segment) -> list[Link]:
        """The word alignment between the source and the `translation` that `restore` returned."""
        source = self._source
        content = set(self._content)
        offsets = list(accumulate((len(inline.surface) for inline in source.inlines), initial=source.passage.offset))
        source_words = _group_into_words(source.inlines, {inline: source.spans[inline] for inline in content})
        target_words = _group_into_words(translation, self._draft_spans)
        assert self.draft.attention
        weights = self.draft.attention.between(list(target_words.values()), list(source_words.values()))
        source_indexes = list(source_words)
        target_indexes = list(target_words)
        links = [
            (offsets[source_indexes[source_word]], target_indexes[target_word])
            for source_word, target_word in word_links(weights)
        ]

        # A placeholder is the same inline on both sides, and is always linked to itself.
        offset_of = dict(zip(source.inlines, offsets, strict=False))
        return links + [(offset_of[inline], index) for index, inline in enumerate(translation) if inline in content]

    def _is_word(self, inline: Inline) -> bool:
        return inline.kind == "text" and bool(self._source.model_text(inline))

    def _find_stand_ins(self, lowercase: bool) -> dict[Span, Inline]:
        """Locate each placeholder and escaped character in the draft."""
        source = self._source
        patterns = {
            inline: stand_in_pattern(inline, source.model_text(inline), lowercase)
            for inline in source.inlines
            if inline.kind in ("placeholder", "character") and source.model_text(inline)
        }
        for inline, pattern in patterns.items():
            if inline.kind == "placeholder":
                self._clean_stand_in(inline, pattern)
                if _LINKED_ADDRESS.fullmatch(inline.text):
                    self._set_address_apart(inline, pattern)

        stand_ins: dict[Span, Inline] = {}
        for inline, pattern in patterns.items():
            for match in pattern.finditer(self.draft.text):
                if match.span() not in stand_ins:
                    stand_ins[match.span()] = inline
                    break
        if len(stand_ins) < len(patterns):
            self.has_stand_in_problem = True
        return stand_ins

    def _clean_stand_in(self, placeholder: Inline, pattern: re.Pattern[str]) -> None:
        """Remove from the draft any repeats of a stand-in, and a space that the model put between it and a stop."""
        draft = self.draft
        source = self._source
        before, *after = pattern.split(draft.text)
        if len(after) > 1:
            draft.text = re.sub(" +", " ", before + source.model_text(placeholder) + "".join(after)).strip()
            self.has_stand_in_problem = True
        _, stop = source.spans[placeholder]
        if not source.text.startswith((" .", " ,"), stop):
            draft.text = regex.sub(rf"({pattern.pattern}) (?=[.,](?!\S))", r"\1", draft.text)

    def _set_address_apart(self, address: Inline, pattern: re.Pattern[str]) -> None:
        """Undo a compound such as `X-Seite`, all of which an autolinker would take for the address."""
        draft = self.draft
        match = pattern.search(draft.text)
        if not match:
            return
        start, stop = self._source.spans[address]
        before, after = draft.text[: match.start()], draft.text[match.end() :]
        if not _JOINED_BEFORE.search(self._source.text[:start]):
            before = _JOINED_BEFORE.sub(" ", before)
        if not _JOINED_AFTER.match(self._source.text[stop:]):
            after = _JOINED_AFTER.sub(r"\1 ", _GENITIVE.sub("", after))
        draft.text = before + match[0] + after

    def _close_up_placeholders(self, translation: Segment) -> Segment:
        """Remove the space between placeholders that touch in the source, as in `{currency}{price}`."""
        touching = {pair for pair in pairwise(self._source.inlines) if pair[0].kind == pair[1].kind == "placeholder"}
        triples = zip(translation, translation[1:], translation[2:], strict=False)
        spaces = {between for first, between, second in triples if _is_space(between) and (first, second) in touching}
        return [inline for inline in translation if inline not in spaces]

    def _tokenize_draft(self) -> list[Span]:
        """The spans of the draft's tokens, where each stand-in is exactly one token."""
        text = self.draft.text
        cuts = {0, len(text), *(cut for token in TOKEN.finditer(text) for cut in token.span())}
        for start, stop in self._stand_ins:
            cuts.difference_update(range(start, stop))
        for span in self._stand_ins:
            cuts.update(span)
        return [(start, stop) for start, stop in pairwise(sorted(cuts)) if not text[start:stop].isspace()]

    def _project_marks(self, tokens: list[Span]) -> dict[int, Segment]:
        """The markup that the draft lacks, by the number of tokens that are to come before it."""
        source = self._source
        content = {inline: source.model_text(inline) for inline in self._content}
        token_texts = [self.draft.text[start:stop] for start, stop in tokens]
        projection = TagProjection(source.inlines, content, token_texts, self._attention_to_content(tokens))
        marks_by_gap: dict[int, Segment] = defaultdict(list)
        for gap, mark in projection.project():
            marks_by_gap[gap].append(mark)
        return marks_by_gap

    def _spaced_sides(self) -> set[tuple[Inline, str]]:
        """The inlines that have a space `"before"` or `"after"` them in the source, apart from inner tags."""
        sides = set()
        for first, second in pairwise(self._source.inlines):
            if first in self._inner_tags or second in self._inner_tags:
                continue
            if _is_space(second):
                sides.add((first, "after"))
            elif _is_space(first):
                sides.add((second, "before"))
        return sides

    def _attention_to_content(self, tokens: list[Span]) -> np.ndarray:
        """Attention as [tokens of the draft, content of the source]. A stand-in belongs with its placeholder alone."""
        attention = self.draft.attention
        spans = [self._source.spans[inline] for inline in self._content]
        weights = attention.between(tokens, spans) if attention else np.zeros((len(tokens), len(spans)))
        for span, inline in self._stand_ins.items():
            row = tokens.index(span)
            column = self._content.index(inline)
            weights[row] = 0
            weights[:, column] = 0
            weights[row, column] = 1
        return weights


def _is_space(inline: Inline) -> bool:
    return inline.kind == "text" and inline.text.isspace()


def _group_into_words(inlines: Segment, spans: dict[Inline, Span]) -> dict[int, Span]:
    """Group the inlines that have spans into the words between spaces.

    The index of each word's first inline maps to the span of the whole word.
    """
    words: dict[int, Span] = {}
    first = None
    for index, inline in enumerate(inlines):
        if inline in spans:
            if first is None:
                first = index
                words[first] = spans[inline]
            else:
                words[first] = (words[first][0], spans[inline][1])
        has_space = len(f"-{inline.surface}-".split()) > 1
        if has_space:
            first = None
    return words


def _fill_gap(
    marks: Segment, space: str, spaced_sides: set[tuple[Inline, str]], at_edge: bool, before_pause: bool
) -> Segment:
    """The inlines between two tokens: the `marks` that belong there, and the draft's `space` or the source's spaces.

    A pair of tags hugs its words, and any other mark keeps the spaces that it had in the source.
    """
    result: Segment = []
    for mark in marks:
        keeps_spaces = at_edge or mark.kind not in ("open", "close")
        was_lost = mark.kind == "placeholder"
        space_before = was_lost or (keeps_spaces and (mark, "before") in spaced_sides)
        space_after = was_lost or (keeps_spaces and (mark, "after") in spaced_sides)
        if space_before and not (result and _is_space(result[-1])):
            result.append(Inline("text", " "))
        result.append(mark)
        if space_after and (space or at_edge or not (was_lost or before_pause)):
            result.append(Inline("text", " "))
    if space and not any(_is_space(inline) or inline.kind == "break" for inline in result):
        first_opening = next((index for index, mark in enumerate(marks) if mark.kind == "open"), len(marks))
        result.insert(first_opening, Inline("text", space))
    return result
