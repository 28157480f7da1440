"""Cutting text that holds no markup into inlines, so that its white space keeps its bytes."""

import re
from collections.abc import Callable, Iterator

from nmt.markup.inline import Inline

# This matches a line end or a tab, with the white space around it.
LINE_END = re.compile(r"(?<![ \r])([ \r]*+[\n\t][ \r\n\t]*+)")

Unescape = Callable[[str], str]  # This turns text as a file spells it into the text that a reader sees.


def text_inlines(raw: str, unescape: Unescape = str) -> list[Inline]:
    """The inlines of a run of text. The white space at either end is an inline apart, which is never translated."""
    stripped = raw.strip()
    parts = raw.partition(stripped) if stripped else (raw,)
    return [Inline("text", unescape(part), part) for part in parts if part]


def multiline_inlines(raw: str, unescape: Unescape = str) -> Iterator[Inline]:
    """The inlines of a text in which a line end or a tab is a boundary, unless a sentence was only wrapped there."""
    parts = LINE_END.split(raw)
    for index, part in enumerate(parts):
        is_gap = index % 2 == 1
        if is_gap and not _is_wrapped(parts[index - 1][-1:], part, parts[index + 1][:1]):
            yield Inline("boundary", "", part)
        else:
            yield from text_inlines(part, unescape)


def split_off_line_ends(text: str) -> tuple[list[str], list[str]]:
    """The lines of a text, and the line end that follows each line. That of the last line is empty."""
    parts = re.split(r"((?<!\r)\r*+\n|\r)", text)
    return parts[::2], [*parts[1::2], ""]


def _is_wrapped(before: str, gap: str, after: str) -> bool:
    """Whether a sentence goes on across `gap`, judging by the character on either side."""
    if gap.count("\n") != 1 or not before or not after:
        return False
    is_indented = gap.endswith((" ", "\t"))
    return after.islower() or (is_indented and before.isalpha())
