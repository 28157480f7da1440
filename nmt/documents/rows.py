"""Rows of elements with no word between them, such as a menu or a list of tags. Each item is translated by itself."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from nmt.documents.segments import has_letter
from nmt.markup.inline import Inline, find_partners

_LINK_NAMES = ("a", "Link")  # These are the names in HTML and in Markdown.
_CONTEXT_LENGTH = 40
_MIN_UNPUNCTUATED_LINKS = 3  # No sentence has this many links with only spaces between them.
_SPACES = re.compile(r"\s+")
_BARS = re.compile("[|·•]")
_OPEN_END = re.compile(r"[\w,(\"'“„«] *\Z")
_NEXT_WORD = re.compile(r"[ ,;)\"'”’»-]*+(\w)")
_PUNCTUATION = re.compile(r" *[.!?,;:)。、，]")


class ElementRow(NamedTuple):
    """Elements that follow each other with no word between them, and the text that a reader sees around them."""

    spans: list[range]  # Each has the indices of one element's inlines, with its tags.
    texts: list[str]
    separators: list[str]
    before: str
    after: str

    @property
    def follows_words(self) -> bool:
        """Whether a sentence has begun, and has not ended, before the row."""
        return bool(_OPEN_END.search(self.before))

    @property
    def is_in_sentence(self) -> bool:
        """Whether the words or the punctuation after the row go on with a sentence."""
        word = _NEXT_WORD.match(self.after)
        if word and word[1].isalpha() and not word[1].isupper():
            return True
        return self.follows_words and bool(word or _PUNCTUATION.match(self.after))

    @property
    def edges(self) -> list[int]:
        """The indices at which to cut, so that each element stands alone."""
        return [index for span in self.spans for index in (span.start, span.stop)]


def is_menu(row: ElementRow) -> bool:
    """Whether a row of links is a list, and no part of a sentence."""
    if len(row.spans) < 2:
        return False
    separators = "".join(row.separators)
    is_unpunctuated = len(row.spans) >= _MIN_UNPUNCTUATED_LINKS and not separators.strip()
    return is_unpunctuated or bool(_BARS.search(separators)) or not row.is_in_sentence


def menu_cuts(inlines: Sequence[Inline]) -> set[int]:
    """The indices at which the links of menus begin and end."""
    rows = find_rows(inlines, lambda name: name in _LINK_NAMES)
    return {index for row in rows if is_menu(row) for index in row.edges}


def with_cuts(inlines: Sequence[Inline], cuts: Collection[int], boundary: Inline) -> list[Inline]:
    """The inlines, with the `boundary` before each index in `cuts`."""
    result = []
    for index, inline in enumerate(inlines):
        if index in cuts:
            result.append(boundary)
        result.append(inline)
    return result


def find_rows(inlines: Sequence[Inline], is_item: Callable[[str], bool]) -> Iterator[ElementRow]:
    """The rows of the innermost elements whose names pass `is_item`. An element by itself is a row too."""
    if not any(inline.kind == "open" and is_item(inline.name) for inline in inlines):
        return
    text, offsets = visible_text(inlines)
    for spans in _group_items(inlines, is_item):
        start, stop = offsets[spans[0].start], offsets[spans[-1].stop]
        yield ElementRow(
            spans,
            texts=[text[offsets[span.start] : offsets[span.stop]].strip() for span in spans],
            separators=[text[offsets[first.stop] : offsets[second.start]] for first, second in pairwise(spans)],
            before=text[max(0, start - _CONTEXT_LENGTH) : start],
            after=text[stop : stop + _CONTEXT_LENGTH],
        )


def visible_text(inlines: Sequence[Inline]) -> tuple[str, list[int]]:
    """The text as it reads, with a line end for each boundary, and the offset in it of each inline and of the end."""
    texts = ["\n" if inline.kind == "boundary" else _SPACES.sub(" ", inline.text) for inline in inlines]
    return "".join(texts), list(accumulate(map(len, texts), initial=0))


def _group_items(inlines: Sequence[Inline], is_item: Callable[[str], bool]) -> list[list[range]]:
    """The spans of the items in each row. An element that holds no word is no item."""
    partners = find_partners(inlines)
    groups: list[list[range]] = []
    starts: dict[Inline, tuple[int, int]] = {}  # Each start tag has its index, and that of the last word before it.
    last_word = -1  # A boundary parts two rows as a word does.
    item_stop = 0
    for index, inline in enumerate(inlines):
        if has_letter(inline) or inline.kind in ("placeholder", "boundary"):
            last_word = index
        elif inline.kind == "open" and is_item(inline.name):
            starts[inline] = (index, last_word)
        elif inline.kind == "close" and partners.get(inline) in starts:
            start, word_before = starts.pop(partners[inline])
            if item_stop <= start < last_word:
                if not groups or word_before >= item_stop:
                    groups.append([])
                item_stop = index + 1
                groups[-1].append(range(start, item_stop))
    return groups
