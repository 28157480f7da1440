"""Detecting which of the served languages a text is in, with py3langid."""

import asyncio
import re
import threading
from collections.abc import Sequence
from typing import Any

import regex

from nmt.markup import syntax
from nmt.text import identifying
from nmt.text.languages import best_matches

_MAX_SEARCHED_CHARACTERS = 50_000  # Prose is looked for in this much of the text.
_MAX_SAMPLE_CHARACTERS = 1000  # The language is judged by this much of the prose.

_SCRIPT_OR_STYLE = r"<(?:script|style)\b[^<]*+"
_TAG = r"<[^<>]*+>"
_PO_COMMENT_MARK = r"#[.:,]"
_PO_KEYWORD = r"msg\w++"
_PO_HEADER_FIELD = r"\"[\w-]++: .*"
_PO_SYNTAX = rf"^(?:{_PO_COMMENT_MARK}|{_PO_KEYWORD}|{_PO_HEADER_FIELD})"
_NOT_PROSE = regex.compile("|".join([_SCRIPT_OR_STYLE, _TAG, syntax.ENTITY, syntax.URL, _PO_SYNTAX]), re.M)


class LanguageDetector:
    """Ranks a fixed set of languages. py3langid's model is loaded on first use, since many servers never need it."""

    def __init__(self, codes: Sequence[str]) -> None:
        self._codes = codes
        self._load_lock = threading.Lock()
        self._identifier: Any = None
        self._labels: dict[str, str] = {}  # This maps a code to py3langid's label for it, where there is one.

    async def rank(self, texts: Sequence[str]) -> dict[str, float]:
        """Every code with its confidence from 0 to 100, best first. A language that py3langid lacks gets 0."""
        if not self._identifier:
            await asyncio.to_thread(self._load)
        probabilities = dict(self._identifier.rank(_extract_prose(texts))) if self._labels else {}
        confidences = {code: round(100 * probabilities.get(self._labels.get(code), 0), 1) for code in self._codes}
        return dict(sorted(confidences.items(), key=lambda entry: -entry[1]))

    def can_detect(self, codes: Sequence[str]) -> bool:
        """Whether py3langid knows all these languages, so that a low confidence means something. Call `rank` first."""
        return all(code in self._labels for code in codes)

    def _load(self) -> None:
        with self._load_lock:
            if self._identifier:
                return
            identifier = identifying.identifier()
            for code in self._codes:
                if labels := best_matches(code, identifier.labels):
                    self._labels[code] = labels[0]
            identifier.set_languages(set(self._labels.values()))
            self._identifier = identifier


def _extract_prose(texts: Sequence[str]) -> str:
    """A sample of the words in `texts`, without the tags, URLs and PO keywords that would pass for English."""
    text = "\n".join(texts)[:_MAX_SEARCHED_CHARACTERS]
    text = text.replace("\0", "")  # A file in UTF-16 has NULs between its letters.
    words = (word for word in _NOT_PROSE.sub(" ", text).split() if any(map(str.isalpha, word)))
    return " ".join(words)[:_MAX_SAMPLE_CHARACTERS]
