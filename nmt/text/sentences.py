"""Where sentences end. yasbd knows the abbreviations and ordinals of about forty languages."""

import functools
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import regex

from nmt.text.languages import base_language
from nmt.text.scripts import HAN, KANA

STOPS = ".!?…؟।॥።။։۔。！？"

_STOP = regex.compile(rf"[{STOPS}](?:[^\w\s{STOPS}]*+\s|(?<=[。！？])|(?<=[{HAN}{KANA}][!?]))")
_AFTER_STOP = regex.compile(r"(?<=[.!?] )\w")
_SPEAKER = re.compile(r"(?<=[?!][\"”“’'»«]) ?\w+(?: \w+){1,2}\.")  # This follows the quote in `"Far?" Tom asked.`
_QUOTED = re.compile(r'["“„«(「]([^\s"“”„«»()「」][^"“”„«»()「」]*+|(?<=«) [^«»]*+)["”“»)」]')
_NEXT_QUOTE = re.compile(r'[.!?]["”“»](?= ["“„«])')
_WORD = re.compile(r"\w")
# The library's time grows faster than its input. It sees a window at a time, and no long run of signs or spaces.
_WINDOW = 1000
_LONG_GAP = re.compile(r"\W{20,}")


def sentence_ends(text: str, language: str | None = None) -> list[int]:
    """The offset at which each sentence but the last one ends."""
    if not _has_inner_stop(text, 0, len(text)):  # Most lines have none, and need not wait for the library to load.
        return []
    # Where the text itself begins with a small letter, the case of what follows a stop tells nothing.
    is_uncased = text.islower() or text.lstrip()[:2].islower()
    cased = _AFTER_STOP.sub(lambda letter: letter[0].upper()[0], text) if is_uncased else text
    # The library leaves a quotation whole, which may be more than a model can translate at once.
    spans = [(0, len(text)), *(quoted.span(1) for quoted in _QUOTED.finditer(text))]
    found = {end for start, stop in spans for end in _ends(cased, start, stop, base_language(language or "en"))}
    found.update(quote.end() for quote in _NEXT_QUOTE.finditer(text))
    ends = sorted(end for end in found if not _SPEAKER.match(text, end))
    # What holds no word, such as an emoji or the rest of ". . .", stays with the sentence before it.
    starts = [start for start, end in pairwise([0, *ends, len(text)]) if _WORD.search(text, start, end)]
    return starts[1:]


def _has_inner_stop(text: str, start: int, stop: int) -> bool:
    first = _STOP.search(text, start, stop)
    return bool(first and _WORD.search(text, first.end(), stop))


def _ends(text: str, start: int, stop: int, language: str) -> Iterator[int]:
    for gap in _LONG_GAP.finditer(text, start, stop):
        yield from _ends_by_window(text, start, gap.start(), language)
        if _STOP.search(text, *gap.span()):
            yield gap.end()
        start = gap.end()
    yield from _ends_by_window(text, start, stop, language)


def _ends_by_window(text: str, start: int, stop: int, language: str) -> Iterator[int]:
    while start < stop:
        end, ends = min(start + _WINDOW, stop), []
        if _has_inner_stop(text, start, end):
            ends = [start + offset for offset in _detector(language).detect(text[start:end])][:-1]
        yield from ends
        if end == stop:
            return
        start = ends[-1] if ends else end - 100


@functools.lru_cache(100)
def _detector(language: str) -> Any:
    import yasbd

    known = language in yasbd.get_supported_langs() and language != "auto"
    return yasbd.BoundaryDetector(language if known else "en")
