"""Where sentences end. yasbd knows the abbreviations and ordinals of about forty languages."""

import functools
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from nmt.text.languages import base_language

INNER_STOP = re.compile(r"(?:[.!?…؟।॥።။։۔][^\w\s]*+\s|[。！？]|(?<=[\u3040-\u9fff])[!?])\W*+\w")
_AFTER_STOP = re.compile(r"(?<=[.!?] )\w")
_SPEAKER = re.compile(r"(?<=[?!][\"”“’'»«]) ?\w+(?: \w+){1,2}\.")  # as in `"Is it far?" Tom asked.`
_QUOTED = re.compile(r'["“„«(「]([^\s"“”„«»()「」][^"“”„«»()「」]*+|(?<=«) [^«»]*+)["”“»)」]')
_NEXT_QUOTE = re.compile(r'[.!?]["”“»](?= ["“„«])')
_WORD = re.compile(r"\w")
_WINDOW = 5000  # characters that the library sees at once: its time grows faster than the text


def split_sentences(text: str, language: str | None = None) -> list[str]:
    """The sentences of a paragraph, without the spaces between them. A language without rules gets English ones."""
    # In text without any capitals, the case of what follows a stop tells nothing.
    cased = _AFTER_STOP.sub(lambda letter: letter[0].upper()[0], text) if text.islower() else text
    # The library leaves a quotation whole, which may be more than a model can translate at once.
    spans = [(0, len(text)), *(quoted.span(1) for quoted in _QUOTED.finditer(text))]
    found = {end for start, stop in spans for end in _ends(cased, start, stop, base_language(language or "en"))}
    found.update(quote.end() for quote in _NEXT_QUOTE.finditer(text))
    ends = sorted(end for end in found if not _SPEAKER.match(text, end))
    # What holds no word, such as an emoji or the rest of ". . .", stays with the sentence before it.
    starts = [start for start, end in pairwise([0, *ends, len(text)]) if _WORD.search(text, start, end)]
    return list(filter(None, (text[start:end].strip() for start, end in pairwise([0, *starts[1:], len(text)]))))


def _ends(text: str, start: int, stop: int, language: str) -> Iterator[int]:
    while INNER_STOP.search(text, start, stop):  # most lines have none, and need not wait for the library to load
        ends = [start + end for end in _detector(language).detect(text[start : min(start + _WINDOW, stop)])][:-1]
        yield from ends
        if start + _WINDOW >= stop:
            return
        start = ends[-1] if ends else start + _WINDOW - 100


@functools.lru_cache(100)
def _detector(language: str) -> Any:
    import yasbd

    known = language in yasbd.get_supported_langs() and language != "auto"
    return yasbd.BoundaryDetector(language if known else "en")
