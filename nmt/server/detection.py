"""Which of the served languages a text is in, by py3langid."""

import asyncio
import re
import threading
from collections.abc import Sequence
from typing import Any

import regex

from nmt.markup import syntax
from nmt.text import identifying
from nmt.text.languages import best_matches

_SEARCHED, _SAMPLE = 50_000, 1000  # characters in which prose is looked for, and how many of them are judged
_MARKUP = regex.compile(
    rf"<(?:script|style)\b[^<]*+|<[^<>]*+>|{syntax.ENTITY}|{syntax.URL}|^(?:#[.:,]|msg\w++|\"[\w-]++: .*)", re.M
)


class Detector:
    """Its tables are loaded on first use: many servers never need them."""

    def __init__(self, codes: Sequence[str]) -> None:
        self._codes, self._loading = codes, threading.Lock()
        self._identifier: Any = None
        self._labels: dict[str, str] = {}  # the library's, for the codes that it has one for

    async def rank(self, texts: Sequence[str]) -> dict[str, float]:
        """Every code with its confidence from 0 to 100, best first. One that the library lacks gets 0."""
        if not self._identifier:
            await asyncio.to_thread(self._load)
        chances = dict(self._identifier.rank(_prose(texts))) if self._labels else {}
        found = {code: round(100 * chances.get(self._labels.get(code), 0), 1) for code in self._codes}
        return dict(sorted(found.items(), key=lambda entry: -entry[1]))

    def knows(self, codes: Sequence[str]) -> bool:
        """After `rank`: whether a low confidence for these says anything."""
        return all(code in self._labels for code in codes)

    def _load(self) -> None:
        with self._loading:
            if not self._identifier:
                identifier = identifying.identifier()
                self._labels = {
                    code: label for code in self._codes for label in best_matches(code, identifier.labels)[:1]
                }
                identifier.set_languages(set(self._labels.values()))
                self._identifier = identifier


def _prose(texts: Sequence[str]) -> str:
    """Tags, addresses and a catalogue's keywords would pass for English. The NULs are those of UTF-16."""
    text = "\n".join(texts)[:_SEARCHED].replace("\0", "")
    return " ".join(word for word in _MARKUP.sub(" ", text).split() if any(map(str.isalpha, word)))[:_SAMPLE]
