"""From what the model wrote for a sentence to its translation, with all that was protected put back."""

import re
from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from nmt.formats.documents.segments import Code
from nmt.translating.attention import Span, word_links
from nmt.translating.drafts import Draft
from nmt.translating.masking import pattern_of
from nmt.translating.projection import Projection
from nmt.translating.tokens import PRINTF, PROTECTED, UNIT, Token

_PERCENT = re.compile(r"(\d\s?)?%(?!\(\w+\)s)")  # that begins no stand-in
_BY_POSITION = re.compile(rf"%%|(?!%\d+\$|%\(|%<[a-z]){PRINTF}|(?<!\{{)\{{(?:[:!][^{{}}]*)?\}}")


class Fragment(NamedTuple):
    value: str | Code
    token: Token | None = None  # the protected one that it is
    unit: Span | None = None  # where the model wrote it


class Restoring:
    """Make this first, give the draft its attention if `needs_attention`, and then ask for the `pieces`."""

    def __init__(self, draft: Draft, lowercase: bool, protecting: bool) -> None:
        self.draft, tokens = draft, draft.sentence.tokens
        patterns = {token: pattern_of(token, lowercase) for token in tokens if token.kind in ("word", "character")}
        if protecting and draft.sentence.ids and draft.sentence.remembered is None:
            is_format = any(token.name == "placeholder" and re.search(PRINTF, token.text) for token in tokens)
            draft.text = _without_inventions(draft.text, draft.sentence.text, is_format)
        self.fell_back = False
        for token, pattern in patterns.items():
            if token.kind == "word" and len(parts := pattern.split(draft.text)) > 2:
                draft.text = re.sub(" +", " ", parts[0] + token.shown + "".join(parts[1:])).strip()
                self.fell_back = True
            if token.kind == "word" and not re.match(r" [.,]", draft.sentence.text[token.span[1] :]):
                draft.text = re.sub(rf"({pattern.pattern}) (?=[.,](?!\S))", r"\1", draft.text)
        self._found: dict[Span, Token] = {}
        for token, pattern in patterns.items():
            if span := next((m.span() for m in pattern.finditer(draft.text) if m.span() not in self._found), None):
                self._found[span] = token
        self.fell_back |= len(self._found) < len(patterns)
        present = set(self._found.values())
        self._content = [token for token in tokens if token in present or (token.kind == "text" and token.shown)]
        inner = tokens[tokens.index(self._content[0]) : tokens.index(self._content[-1])] if self._content else []
        self.needs_attention = any(token not in present and token.kind not in ("text", "space") for token in inner)
        self._hugging = {token for token in inner if token.kind in ("open", "close")}

    def pieces(self) -> list[Fragment]:
        text, tokens = self.draft.text, self.draft.sentence.tokens
        is_marked = any(token.kind not in ("text", "space") for token in tokens)
        if not (is_marked or self.draft.attention):
            return [Fragment(text)] * bool(text)
        cuts = {0, len(text), *(at for unit in UNIT.finditer(text) for at in unit.span())}
        cuts = cuts.difference(*(range(*span) for span in self._found)).union(*self._found)
        units = [(start, end) for start, end in pairwise(sorted(cuts)) if not text[start:end].isspace()]
        gaps: dict[int, list[Token]] = defaultdict(list)
        if is_marked:
            words = [text[start:end] for start, end in units]
            for gap, token in Projection(tokens, self._content, words, self._weights(units)).place():
                gaps[gap].append(token)
        spaced = {
            (a, "after") if b.kind == "space" else (b, "before")
            for a, b in pairwise(tokens)
            if "space" in (a.kind, b.kind) and self._hugging.isdisjoint((a, b))
        }
        pieces, end = [], 0
        for number, unit in enumerate([*units, None]):
            space = text[end : unit[0]] if unit else ""
            pieces += _gap(gaps[number], space, spaced, at_edge=not (number and unit))
            if unit:
                own, end = self._found.get(unit), unit[1]
                pieces.append(Fragment(own.original if own else text[unit[0] : end], own, unit))
        return pieces

    def links(self, targets: list[tuple[int, Span]]) -> list[tuple[int, int]]:
        """Pairs of the line's words. `targets` has the word that each of the translation's units ended up in."""
        sides = []
        for units in targets, [(token.word, token.span) for token in self._content]:
            spans: dict[int, Span] = {}
            for word, (start, end) in units:
                spans[word] = spans.get(word, (start, end))[0], end
            sides.append(spans)
        known = {(self._found[unit].word, word) for word, unit in targets if unit in self._found}
        assert self.draft.attention
        weights = self.draft.attention.between(*(list(side.values()) for side in sides))
        target, source = map(list, sides)
        return [*known, *((source[s], target[t]) for s, t in word_links(weights))]

    def _weights(self, units: list[Span]) -> np.ndarray:
        """[units, content]. What was protected belongs with itself alone."""
        seen, spans = self.draft.attention, [token.span for token in self._content]
        weights = seen.between(units, spans) if seen else np.zeros((len(units), len(spans)))
        for unit, token in self._found.items():
            row, column = units.index(unit), self._content.index(token)
            weights[row], weights[:, column] = 0, 0
            weights[row, column] = 1
        return weights


def in_order(pieces: list[Fragment], tokens: list[Token]) -> list[Fragment]:
    """A program fills `%s` and `{}` by their position, so those must not change places, whatever the model did."""
    words = (token for token in tokens if token.kind == "word" and _positional(token.original))
    pieces = [
        p._replace(value=next(words).original) if p.token and p.token.kind == "word" and _positional(p.value) else p
        for p in pieces
    ]
    # A tag cannot trade places, but it may hold such an argument too.
    wanted = (found for token in tokens if token.kind != "text" for found in _positional(token.original))

    def refilled(text: str) -> str:
        return _BY_POSITION.sub(lambda found: "%%" if found[0] == "%%" else next(wanted), text)

    return [p._replace(value=refilled(p.value)) if p.token and isinstance(p.value, str) else p for p in pieces]


def changed_places(pieces: list[Fragment], tokens: list[Token]) -> bool:
    written = [piece.token for piece in pieces if piece.token and _positional(piece.value)]
    return written != [token for token in tokens if token.kind != "text" and _positional(token.original)]


def _positional(original: str | Code) -> list[str]:
    return [found for found in _BY_POSITION.findall(original) if found != "%%"] if isinstance(original, str) else []


def _without_inventions(text: str, source: str, is_format: bool) -> str:
    """A model that has seen placeholders writes them unasked, and a stray `%` or brace breaks a format string."""
    text = PROTECTED.sub(lambda found: found[0] * (found[0] in source or bool(found["address"])), text)
    for sign in "{}<" + "&" * ("&" in source):
        *kept, rest = text.split(sign, source.count(sign))
        text = sign.join([*kept, rest.replace(sign, "")])
    if not _PERCENT.search(source):  # but "50 percent" may become "50 %"
        text = _PERCENT.sub(lambda found: f"{found[0]}{'%' * is_format}" if found[1] else "", text)
    return re.sub(" +", " ", text).strip()


def _gap(marks: list[Token], space: str, spaced: set[tuple[Token, str]], at_edge: bool) -> list[Fragment]:
    """What stands between two units. A pair hugs its words, and anything else keeps the spaces that it had."""
    pieces: list[Fragment] = []
    for mark in marks:
        own, lost = at_edge or mark.kind not in ("open", "close"), mark.kind == "word"
        before, after = (lost or (own and (mark, side) in spaced) for side in ("before", "after"))
        pieces += [Fragment(" ")] * (before and pieces[-1:] != [Fragment(" ")]) + [Fragment(mark.original, mark)]
        pieces += [Fragment(" ")] * (after and (bool(space) or not lost or at_edge))
    if space and Fragment(" ") not in pieces and not any(mark.kind == "break" for mark in marks):
        pieces.insert(next((n for n, mark in enumerate(marks) if mark.kind == "open"), len(marks)), Fragment(space))
    return pieces
