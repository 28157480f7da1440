"""Finding the cues of an SRT or WebVTT file, with the parser of each format."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from nmt.documents.document import Document
from nmt.errors import NmtError

_MAX_CUE_LENGTH = 200_000
_MAX_DIGITS = 100  # The SRT parser takes quadratic time for a run of digits.
_OVERLONG_NUMBER = re.compile(f"(?<![0-9])[0-9]{{{_MAX_DIGITS + 1}}}")
_LOOKS_LIKE_TIMING = re.compile(r"\d:\d\d[.,:]\d+\s*-+\s*>|->\s*\d+:\d\d")
_VTT_BATCH_LINES = 1000  # The WebVTT parser's objects are large, so it reads about this many lines at a time.

_ParsedCue = tuple[float, float, list[str]]  # These are a cue's start, its end and its lines.


class Cue(NamedTuple):
    """One subtitle, with its times in seconds."""

    start: float
    end: float
    first_line: int  # This is the index, among the lines of the file, at which the text begins.
    text: str


def read_cues(document: Document, lines: list[str]) -> Iterator[Cue]:
    """The cues that have text. The parsers skip some that they cannot read, so each is checked against the file."""
    parse = _parse_srt if document.kind == "srt" else _parse_vtt
    position = 0
    for start, end, cue_lines in parse(document, lines):
        timing = _find_timing(lines, position)
        if timing is None:
            timing = len(lines) - 1
        position = timing + 1 + len(cue_lines)
        if lines[timing + 1 : position] != cue_lines:
            raise _invalid_cue_error(document, timing)
        for index in range(timing + 1, position):
            if _LOOKS_LIKE_TIMING.search(lines[index]):
                raise _invalid_cue_error(document, index)
        text = "\n".join(cue_lines).rstrip("\n")
        if len(text) > _MAX_CUE_LENGTH:
            raise NmtError(
                f"{document.file.name}, line {timing + 1} begins a cue of more than {_MAX_CUE_LENGTH:,} characters.",
                "Divide it into several cues.",
            )
        if text:
            yield Cue(start, end, timing + 1, text)
    skipped = _find_timing(lines, position)
    if skipped is not None:
        raise _invalid_cue_error(document, skipped)


def _parse_srt(document: Document, lines: list[str]) -> Iterator[_ParsedCue]:
    import srt

    text = "\n".join(lines).removeprefix("\ufeff")
    if number := _OVERLONG_NUMBER.search(text):
        index = text.count("\n", 0, number.start())
        if "-->" in lines[index]:
            raise _invalid_cue_error(document, index)
        raise NmtError(
            f"{document.file.name}, line {index + 1} has a number of more than {_MAX_DIGITS} digits.", "Shorten it."
        )
    if text.isspace():
        return

    # After a cue that it cannot read, `srt.parse` searches for the next one, which can take cubic time.
    position = 0
    while position < len(text):
        cue = srt.SRT_REGEX.match(text, position)
        if not cue:
            index = text.count("\n", 0, position)
            if lines[index].strip().isdecimal():  # This is the cue's number, and its times follow.
                index += 1
            raise _invalid_cue_error(document, index)
        _, start_time, end_time, _, content = cue.groups()
        try:
            start, end = (srt.srt_timestamp_to_timedelta(time).total_seconds() for time in (start_time, end_time))
        except OverflowError:
            raise _invalid_cue_error(document, text.count("\n", 0, cue.start(2))) from None
        yield start, end, content.split("\n") if content else []
        position = cue.end()


def _parse_vtt(document: Document, lines: list[str]) -> Iterator[_ParsedCue]:
    if not lines[0].startswith("WEBVTT"):
        raise NmtError(f"{document.file.name}, line 1: a WebVTT file begins with WEBVTT.", "Add that line.")
    import webvtt

    start = 0
    while start < len(lines):
        stop = start + _VTT_BATCH_LINES
        while stop < len(lines) and lines[stop]:
            stop += 1
        for caption in webvtt.from_string("\n".join(["WEBVTT", *lines[start:stop]])).captions:
            yield caption.start_time.in_milliseconds() / 1000, caption.end_time.in_milliseconds() / 1000, caption.lines
        start = stop


def _find_timing(lines: list[str], start: int) -> int | None:
    """The index of the next line that has a cue's times."""
    return next((index for index in range(start, len(lines)) if "-->" in lines[index]), None)


def _invalid_cue_error(document: Document, index: int) -> NmtError:
    mark = "," if document.kind == "srt" else "."
    return NmtError(
        f"{document.file.name}, line {index + 1} begins no valid cue.",
        f"Write its times as 00:01:02{mark}000 --> 00:01:04{mark}500, with its text on the next line.",
    )
