"""Glossaries and translation memories: what the user says a word or a sentence is to become."""

import functools
import logging
import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from nmt.errors import Argument, Hint, Message, MessageLike, NmtError, Topic
from nmt.text.languages import short_codes
from nmt.text.normalizing import normalize
from nmt.text.words import TOKEN
from nmt.vocabulary.direction import Direction

log = logging.getLogger(__name__)

Entries = Iterable[tuple[str, str]]
Table = TypeVar("Table")


class TableError(NmtError):
    """A glossary or a memory cannot be read. `argument` says which of the two it is."""

    def __init__(self, problem: MessageLike, advice: MessageLike = "", argument: str = "") -> None:
        super().__init__(problem, advice)
        self.argument = argument


class Term(NamedTuple):
    span: tuple[int, int]  # in the source
    targets: list[str]  # any of them will do


class Glossary:
    """Case is ignored, but for a source in capitals: `IT` is not `it`."""

    def __init__(self, pairs: Entries) -> None:
        self._targets: dict[str, list[str]] = {}
        for source, target in pairs:
            if (source := _straight(normalize(source))) and target.strip():
                self._targets.setdefault(source if source.isupper() else source.lower(), []).append(target)
        self._longest = max(map(len, self._targets), default=0)

    def __bool__(self) -> bool:
        return bool(self._targets)

    def find(self, text: str) -> list[Term]:
        """On whole words. Of two that overlap, the longer wins."""
        text = _straight(text)
        units, found = [unit.span() for unit in TOKEN.finditer(text)], []
        for first, (start, _) in enumerate(units):
            for _, end in units[first : first + self._longest]:
                if end - start > self._longest:
                    break
                if targets := self._targets.get(text[start:end]) or self._targets.get(text[start:end].lower()):
                    found.append(Term((start, end), [normalize(target, target=True) for target in targets]))
        kept: list[Term] = []
        for term in sorted(found, key=lambda term: term.span[0] - term.span[1]):
            if not any(other.span[0] < term.span[1] and term.span[0] < other.span[1] for other in kept):
                kept.append(term)
        return sorted(kept)


def _straight(text: str) -> str:
    """Word processors curl the apostrophes that a glossary has straight, and the other way round."""
    return text.replace("’", "'")


class Memory:
    """Sources match but for spacing. Of several translations the last counts, as files grow at their end."""

    def __init__(self, pairs: Entries) -> None:
        tidy = ((normalize(source), target) for source, target in pairs if normalize(target))
        self._targets = {source: target for source, target in tidy if source}

    def __bool__(self) -> bool:
        return bool(self._targets)

    def as_stored(self, source: str) -> str | None:
        """The translation with its line ends and tabs."""
        return self._targets.get(normalize(source)) if self._targets else None

    def as_line(self, source: str) -> str | None:
        return (target := self.as_stored(source)) and normalize(target, target=True)


def open_table(build: Callable[[Entries], Table], given: Any, argument: str, direction: Direction) -> Table:
    """From nothing, a mapping, or any file of pairs. Either is read again only once it has changed."""
    if given is None:
        return build(())
    if isinstance(given, Mapping) and all(isinstance(a, str) and isinstance(b, str) for a, b in given.items()):
        return _built(build, tuple(given.items()))
    if not isinstance(given, str | os.PathLike):
        raise NmtError(
            Message(Argument(argument), " is neither a path nor a mapping from strings to strings."),
            "Give one of them.",
        )
    try:
        status = os.stat(given)
    except OSError as error:
        problem = Message(Argument(argument, os.fspath(given)), f": {error.strerror}.")
        raise TableError(problem, "Name a file of pairs.", argument) from error
    stamp = status.st_dev, status.st_ino, status.st_mtime_ns, status.st_size
    try:
        return _read(build, Path(given), stamp, *languages(direction))
    except NmtError as error:
        advice = error.advice
        if "columns" in error.arguments or "encoding" in error.arguments:
            advice = Message(advice, Hint(Topic.CONVERT_A_TABLE))
        raise TableError(error.problem, advice, argument) from error


def languages(direction: Direction) -> tuple[str | None, str | None]:
    """As files name them. A model may have a name for an unknown language, or for a group, which no file has."""
    unnamed = re.compile("source|target|mul|und")
    sides = (direction.source, direction.vocabulary.sources), (direction.target, direction.vocabulary.targets)
    codes = [short_codes(offered)[offered.index(code)] if code in offered else code for code, offered in sides]
    source, target = (None if unnamed.fullmatch(code or "") else code for code in codes)
    return source, target


@functools.lru_cache(4)
def _built(build: Callable[[Entries], Any], pairs: Entries) -> Any:
    return build(pairs)


@functools.lru_cache(16)
def _read(build: Callable[[Entries], Any], path: Path, stamp: object, source: str | None, target: str | None) -> Any:
    from nmt.corpus.readers import read_pairs

    parts = read_pairs([path], source=source, target=target, lookup=True)
    pairs = [pair for part in parts for batch in part.batches() for pair in zip(*batch, strict=True)]
    if not pairs:
        log.warning("%s has no confirmed pair of a source and a translation, so it changes nothing.", path)
    return build(pairs)
