"""Prose whose lines were wrapped by hand or by a mail program, so that a sentence runs over several of them."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

from nmt.text.sentences import STOPS

_FINISHED = re.compile(rf"[{STOPS}:][\"'”“’»)\]]{{0,3}}$")
_ITEM = re.compile(r"[a-z]{1,4}\) |[-*+•>#|\[]|\d{1,3}[.)] |\S+(?:://|@)")
_LEAST_FILLED, _NARROWEST_PAGE = 0.5, 55
_FEWEST_WORDS = 4  # A shorter line is a heading, a greeting or an item of a list.


def runs_on(line: str, following: str) -> bool:
    """Whether `line` stops in the middle of a sentence, and `following` plainly goes on with it."""
    return following.lstrip()[:1].islower() and _may_run_on(line, following)


def paragraphs(lines: Sequence[str]) -> Iterator[range]:
    """The lines in groups that are to be read as one. A group of several ends with the end of a sentence."""
    start = 0
    while start < len(lines):
        stop = start + 1
        while stop < len(lines) and _may_run_on(lines[stop - 1], lines[stop]):
            stop += 1
        # A line may begin with a name, but a heading is followed by a capital too.
        first = next((place for place in range(start, stop - 1) if runs_on(lines[place], lines[place + 1])), stop)
        while start < first < stop and len(lines[first - 1]) > 0.8 * len(lines[first]):
            first -= 1
        if first < stop and not _looks_wrapped(lines[first:stop]):
            first = stop
        yield from (range(place, place + 1) for place in range(start, first))
        if first < stop:
            yield range(first, stop)
        start = stop


def unwrap(lines: Sequence[str]) -> str:
    """One line, with the indentation of the first."""
    return " ".join([lines[0].rstrip(), *(line.strip() for line in lines[1:])]) if len(lines) > 1 else lines[0]


def rewrap(text: str, lines: Sequence[str]) -> list[str]:
    """`text` on as many lines as `lines`, in the same proportions and with the same indentation."""
    if len(lines) == 1:
        return [text]
    words = re.findall(r"\s*+\S+", text) if " " in text.strip() else list(text)
    ends = list(accumulate(map(len, words)))
    total, cuts = sum(map(len, lines)), [0]
    for reach in accumulate(map(len, lines[:-1])):
        cut = min(cuts[-1] + 1, len(words))
        while cut < len(words) - (len(lines) - len(cuts)) and ends[cut] * total <= reach * len(text):
            cut += 1
        cuts.append(cut)
    first, *others = ("".join(words[start:stop]) for start, stop in pairwise([*cuts, len(words)]))
    indents = (line[: len(line) - len(line.lstrip())] for line in lines[1:])
    return [first, *(indent + line.lstrip() for indent, line in zip(indents, others, strict=True))]


def _looks_wrapped(lines: Sequence[str]) -> bool:
    """Wrapping fills each line but the last. Short lines in small letters are rather messages, or a list."""
    *full, last = (line.rstrip() for line in lines)
    shortest = min(map(len, full))
    if not _FINISHED.search(last) or shortest < _LEAST_FILLED * max(map(len, full)):
        return False
    return not full[0].lstrip()[0].islower() or shortest >= _NARROWEST_PAGE


def _may_run_on(line: str, following: str) -> bool:
    line, following = line.strip(), following.strip()
    if not following or "\t" in line or "\t" in following or _ITEM.match(following):
        return False
    return len(line.split()) >= _FEWEST_WORDS and not _FINISHED.search(line) and not line.startswith("#")
