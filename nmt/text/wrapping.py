"""Prose whose lines were wrapped by hand or by a mail program, so that a sentence runs over several of them."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

from nmt.text.sentences import STOPS

_SENTENCE_END = re.compile(rf"[{STOPS}:][\"'”“’»)\]]{{0,3}}$")
_LIST_MARKER = r"[a-z]{1,4}\) |[-*+•>#|\[]|\d{1,3}[.)] "
_ADDRESS = r"\S+(?:://|@)"
_NEW_ITEM = re.compile(f"{_LIST_MARKER}|{_ADDRESS}")

_MIN_WORDS = 4  # A shorter line is a heading, a greeting or an item of a list.
_MIN_FILL = 0.5  # Every wrapped line but the last is at least this long, relative to the longest.
_MAX_HEADING_LENGTH = 0.8  # This is relative to the line that follows the heading.
_MIN_PAGE_WIDTH = 55


def runs_on(line: str, following: str) -> bool:
    """Whether `line` stops in the middle of a sentence, and `following` plainly goes on with it."""
    return following.lstrip()[:1].islower() and _may_run_on(line, following)


def paragraphs(lines: Sequence[str]) -> Iterator[range]:
    """The indices of the lines, in groups that are to be read as one. A group of several ends with a sentence's end."""
    start = 0
    while start < len(lines):
        stop = start + 1
        while stop < len(lines) and _may_run_on(lines[stop - 1], lines[stop]):
            stop += 1
        first_wrapped = _first_wrapped_line(lines, start, stop)
        for index in range(start, first_wrapped):
            yield range(index, index + 1)
        if first_wrapped < stop:
            yield range(first_wrapped, stop)
        start = stop


def unwrap(lines: Sequence[str]) -> str:
    """Join lines into one, which has the indentation of the first."""
    if len(lines) == 1:
        return lines[0]
    return " ".join([lines[0].rstrip(), *(line.strip() for line in lines[1:])])


def rewrap(text: str, lines: Sequence[str]) -> list[str]:
    """Break `text` into as many lines as `lines`, in the same proportions and with the same indentation."""
    if len(lines) == 1:
        return [text]
    # A text without spaces, such as one in Chinese, may be broken after any character.
    words = re.findall(r"\s*+\S+", text) if " " in text.strip() else list(text)
    word_ends = list(accumulate(map(len, words)))
    original_length = sum(map(len, lines))
    cuts = [0]
    for line_end in accumulate(map(len, lines[:-1])):
        cut = min(cuts[-1] + 1, len(words))
        max_cut = len(words) - (len(lines) - len(cuts))  # This leaves a word for each later line.
        while cut < max_cut and word_ends[cut] * original_length <= line_end * len(text):
            cut += 1
        cuts.append(cut)
    first, *others = ("".join(words[start:stop]) for start, stop in pairwise([*cuts, len(words)]))
    indents = (line[: len(line) - len(line.lstrip())] for line in lines[1:])
    return [first, *(indent + line.lstrip() for indent, line in zip(indents, others, strict=True))]


def _first_wrapped_line(lines: Sequence[str], start: int, stop: int) -> int:
    """Where the wrapped text begins among lines that may each run on into the next, or `stop` if none is wrapped."""
    first = next((index for index in range(start, stop - 1) if runs_on(lines[index], lines[index + 1])), stop)
    if first == stop:
        return stop
    # A line may begin with a name, but a heading is followed by a capital too. Only its length tells a heading apart.
    while first > start and len(lines[first - 1]) > _MAX_HEADING_LENGTH * len(lines[first]):
        first -= 1
    return first if _looks_wrapped(lines[first:stop]) else stop


def _looks_wrapped(lines: Sequence[str]) -> bool:
    """Whether all lines but the last are filled. Short lines in small letters are rather messages, or a list."""
    *full_lines, last_line = (line.rstrip() for line in lines)
    min_length = min(map(len, full_lines))
    if not _SENTENCE_END.search(last_line) or min_length < _MIN_FILL * max(map(len, full_lines)):
        return False
    starts_in_lower_case = full_lines[0].lstrip()[0].islower()
    return not starts_in_lower_case or min_length >= _MIN_PAGE_WIDTH


def _may_run_on(line: str, following: str) -> bool:
    """Whether nothing rules out that a sentence goes on from `line` into `following`."""
    line, following = line.strip(), following.strip()
    if not following or "\t" in line or "\t" in following or _NEW_ITEM.match(following):
        return False
    return len(line.split()) >= _MIN_WORDS and not _SENTENCE_END.search(line) and not line.startswith("#")
