"""A glossary: the translations that the user prescribes for words and phrases."""

from collections import ChainMap
from collections.abc import Iterable, MutableMapping
from copy import copy
from typing import NamedTuple

from nmt.text.normalizing import normalize
from nmt.text.words import TOKEN, Span

_MAX_TARGETS = 50  # Only the first so many translations of a term count, since each is looked for in every output.


class Term(NamedTuple):
    """An occurrence of a glossary's entry in a source."""

    span: Span
    targets: list[str]  # Any one of these is an acceptable translation.


class Glossary:
    """Terms and their translations. Matching ignores case, except for a term in capitals: `IT` is not `it`."""

    def __init__(self, pairs: Iterable[tuple[str, str]]) -> None:
        self._targets: MutableMapping[str, list[str]] = {}
        for source, target in pairs:
            source = _straighten_apostrophes(normalize(source))
            if source and target.strip():
                key = source if source.isupper() else source.lower()
                targets = self._targets.setdefault(key, [])
                if target not in targets and len(targets) < _MAX_TARGETS:
                    targets.append(target)
        self._max_length = max(map(len, self._targets), default=0)

    def __bool__(self) -> bool:
        return bool(self._targets)

    def over(self, other: "Glossary") -> "Glossary":
        """A glossary with the terms of both. Where both have a term, this one's translation counts."""
        both = copy(self)
        both._targets = ChainMap(self._targets, other._targets)
        both._max_length = max(self._max_length, other._max_length)
        return both

    def find(self, text: str) -> list[Term]:
        """The terms that `text` has as whole words, from left to right. Of two that overlap, the longer wins."""
        text = _straighten_apostrophes(text)
        tokens = [token.span() for token in TOKEN.finditer(text)]
        terms = []
        for index, (start, _) in enumerate(tokens):
            for _, end in tokens[index : index + self._max_length]:
                if end - start > self._max_length:
                    break
                candidate = text[start:end]
                targets = self._targets.get(candidate) or self._targets.get(candidate.lower())
                if targets:
                    terms.append(Term((start, end), targets))
        return [
            Term(span, [normalize(target, target=True) for target in targets])
            for span, targets in sorted(_without_overlaps(terms))
        ]


def _without_overlaps(terms: list[Term]) -> list[Term]:
    """Take the terms from the longest to the shortest, and skip each that overlaps one already taken."""
    chosen: list[Term] = []
    for term in sorted(terms, key=lambda term: term.span[1] - term.span[0], reverse=True):
        start, stop = term.span
        if not any(other.span[0] < stop and start < other.span[1] for other in chosen):
            chosen.append(term)
    return chosen


def _straighten_apostrophes(text: str) -> str:
    """Make all apostrophes straight, since a word processor may have curled those of the text or of the glossary."""
    return text.replace("’", "'")
