"""Where a reader sees a sentence end although no block does: between tabs, around buttons, and at line breaks."""

import re
from collections.abc import Collection, Iterator
from itertools import groupby

from nmt.documents.html.elements import FORMATTING_ELEMENTS, is_custom
from nmt.documents.rows import ElementRow, find_rows, is_menu, visible_text, with_cuts
from nmt.markup.inline import Inline
from nmt.text.identifying import FUNCTION_WORDS
from nmt.text.languages import base_language

_CONTEXT_LENGTH = 30
_MIN_SMALL_ITEMS = 3  # Fewer items that begin with small letters are more likely to be a phrase than a list.
_MAX_SYLLABLE_LENGTH = 2
_PERMALINK_SIGNS = ("¶", "#", "§", "🔗")
_LINE_BREAKS = ("br", "HardBreak")  # These are the names in HTML and in Markdown.
_LAST_WORD = re.compile(r"(?<!\w)(\w++) *+\Z")
_WORD = re.compile(r"\w*+")


def cut_as_read(inlines: list[Inline], language: str | None, unsplit: Collection[str] = ()) -> list[Inline]:
    """The inlines with a boundary wherever the text reads as two things. The `unsplit` elements never cause one."""
    function_words = FUNCTION_WORDS.get(base_language(language or "en"), frozenset())

    def is_control(name: str) -> bool:
        return name not in unsplit and (name in ("button", "label") or is_custom(name))

    def is_item(name: str) -> bool:
        return name not in unsplit and name not in ("sub", "sup", "rt", "rp")

    cuts = {*_seams(inlines, function_words, unsplit), *_permalink_edges(inlines)}
    for row in find_rows(inlines, is_control):
        if is_menu(row) or not (row.is_in_sentence or row.follows_words):
            cuts.update(row.edges)
    for row in find_rows(inlines, is_item):
        if _is_list(row, [inlines[span.start].name for span in row.spans], function_words):
            cuts.update(row.edges)
    return with_cuts(inlines, cuts, Inline("boundary", "", ""))


def _is_list(row: ElementRow, names: list[str], function_words: Collection[str]) -> bool:
    """Whether a row of any elements is a list, as tabs are, and not a sentence whose words are styled one by one."""
    if len(row.spans) < 2 or row.is_in_sentence:
        return False
    if any(len(text) == 1 or _ends_open(text, function_words) for text in row.texts[:-1]):
        return False
    if all(text[:1].isupper() or text[:1].isdigit() for text in row.texts[1:]):
        return True
    is_uniform = len(set(names)) == 1 and all(text[:1].islower() for text in row.texts)
    return is_uniform and len(row.spans) >= _MIN_SMALL_ITEMS


def _permalink_edges(inlines: list[Inline]) -> Iterator[int]:
    """The indices around each link that is only a sign, such as the ¶ after a heading."""
    for index, (opening, sign, closing) in enumerate(zip(inlines, inlines[1:], inlines[2:], strict=False)):
        if sign.text in _PERMALINK_SIGNS and opening.name == closing.name == "a" and opening.kind == "open":
            yield from (index, index + 3)


def _seams(inlines: list[Inline], function_words: Collection[str], unsplit: Collection[str]) -> Iterator[int]:
    """The indices of the line breaks and fields that end a sentence, and of tags that alone part two words."""
    text, offsets = visible_text(inlines)

    def context(start: int, stop: int) -> tuple[str, str]:
        before = text[max(0, offsets[start] - _CONTEXT_LENGTH) : offsets[start]]
        return before, text[offsets[stop] : offsets[stop] + _CONTEXT_LENGTH]

    start = 0
    for is_gap, group in groupby(inlines, lambda inline: inline.kind != "boundary" and not inline.text.strip()):
        gap = list(group)
        stop = start + len(gap)
        if is_gap:
            names = {index: inline.name for index, inline in enumerate(gap, start) if inline.name not in unsplit}
            breaks = [index for index, name in names.items() if name in _LINE_BREAKS]
            fields = [index for index, name in names.items() if name == "input"]
            may_part_words = len(names) == len(gap) and offsets[start] == offsets[stop]
            if len(breaks) > 1 or ((breaks or fields) and _is_new_line(*context(start, stop), function_words)):
                yield min(breaks + fields)
            elif may_part_words and _parts_words(gap, *context(start, stop)):
                yield next((index for index, inline in enumerate(gap, start) if inline.kind == "open"), stop)
        start = stop


def _is_new_line(before: str, after: str, function_words: Collection[str]) -> bool:
    """Whether the text after a line break or a field begins something new, as a line of an address does."""
    return (after[:1].isupper() or after[:1].isdigit()) and not _ends_open(before, function_words)


def _parts_words(tags: list[Inline], before: str, after: str) -> bool:
    """Whether tags with no space beside them stand between two words, and not in the middle of one."""
    if not (before[-1:].isalnum() or before.endswith((".", ":", "!", "?", ")"))):
        return False
    if any(tag.name in ("sub", "sup", "wbr") for tag in tags):
        return False
    kinds = {tag.kind for tag in tags}
    joins_elements = kinds >= {"open", "close"}
    only_formats = all(tag.name in FORMATTING_ELEMENTS or not tag.name for tag in tags)
    if after[:1].isupper() and not before[-1].isupper():
        return joins_elements or not only_formats

    last_word = _LAST_WORD.search(before)
    first_word = _WORD.findall(after)[0]
    has_case = first_word.lower() != first_word.upper()  # A script without capitals may also do without spaces.
    are_words = last_word is not None and min(len(last_word[1]), len(first_word)) > _MAX_SYLLABLE_LENGTH
    return joins_elements and not only_formats and has_case and are_words


def _ends_open(text: str, function_words: Collection[str]) -> bool:
    """Whether a text ends with a word such as `the` or `to`, after which its sentence must go on."""
    word = _LAST_WORD.search(text[-_CONTEXT_LENGTH:])
    return word is not None and word[1] in function_words
