"""What a document hands to a translator: running text, with a numbered code in the place of its markup.

A format cuts its file into `Inline`s whose `raw` is how the file spells them. The `raw` of a code is only its number in
the segment, so that equal sentences with different markup share one translation.
"""

import re
from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from nmt.markup import syntax
from nmt.markup.inline import STANDALONE, Inline, Segment, find_partners, standalone

# The characters that no format can hold count as spaces.
_SPACES = re.compile(r"[ \x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]+")

Partners = dict[Inline, Inline]  # This maps each `open` to its `close`, and the reverse.
SegmentKey = str


class EdgeSplit(NamedTuple):
    """A run of inlines, of which only the body needs to be shown to a translator."""

    leading: list[Inline]
    body: list[Inline]
    trailing: list[Inline]


def split_edges(inlines: Sequence[Inline], partners: Partners) -> EdgeSplit:
    """Set apart what lies around the text: white space, markup that shows nothing, and pairs that enclose it all."""

    def is_blank(inline: Inline) -> bool:
        return inline not in partners and not inline.text.strip()

    start, stop = 0, len(inlines)
    while start < stop:
        if is_blank(inlines[start]):
            start += 1
        elif is_blank(inlines[stop - 1]):
            stop -= 1
        elif partners.get(inlines[start]) is inlines[stop - 1]:
            start += 1
            stop -= 1
        else:
            break
    return EdgeSplit(list(inlines[:start]), list(inlines[start:stop]), list(inlines[stop:]))


def is_boundary(inline: Inline, partners: Partners) -> bool:
    """Whether an inline is a boundary, or a tag without its partner, which counts as one."""
    return inline.kind != "text" and inline.kind not in STANDALONE and inline not in partners


def has_letter(inline: Inline) -> bool:
    """Whether an inline is text with something in it to translate."""
    return inline.kind == "text" and any(map(str.isalpha, inline.text))


def join_choices(inlines: Sequence[Inline]) -> tuple[list[Inline], dict[Inline, list[Inline]]]:
    """Join the inlines that an ICU choice runs through. Cut by markup or a line end, a choice would read as prose.

    Returns the new inlines, and the parts that each joined choice was made from.
    """
    result: list[Inline] = []
    choice_parts: dict[Inline, list[Inline]] = {}
    start = 0
    open_braces = 0
    for inline in inlines:
        result.append(inline)
        if inline.kind != "text":
            continue
        text = inline.text
        if not open_braces:
            match = syntax.ICU_CHOICE.search(text)
            if not match:
                continue
            text = text[match.start() :]
            start = len(result) - 1
        open_braces = max(0, open_braces + text.count("{") - text.count("}"))
        if not open_braces and len(result) - start > 1:
            parts = result[start:]
            raw = "".join(part.surface for part in parts)
            choice = standalone("".join(part.text for part in parts), raw, "choice")
            result[start:] = [choice]
            choice_parts[choice] = parts
    return result, choice_parts


def build_segment(inlines: list[Inline], partners: Partners) -> tuple[Segment, list[list[Inline]]]:
    """The segment for a run of inlines, and by the number of each code, the inlines that the code stands for."""
    segment: Segment = []
    markup_of_code: list[list[Inline]] = []
    names: dict[Inline, str] = {}
    for group in _group_letterless_pairs(inlines, partners):
        first = group[0]
        if first.kind == "text":
            segment.append(first)
            continue
        opening = partners[first] if first.kind == "close" else first
        name = names.setdefault(opening, str(len(names) + 1))
        number = len(markup_of_code)
        if len(group) == 1 and first.kind in ("open", "close"):
            segment.append(Inline(first.kind, "", number, name))
        else:
            visible = _SPACES.sub(" ", "".join(inline.text for inline in group))
            segment.append(standalone(visible, number, name))
        markup_of_code.append(group)
    return tidy(segment), markup_of_code


def _group_letterless_pairs(inlines: list[Inline], partners: Partners) -> list[list[Inline]]:
    """Group a pair around nothing to translate, such as `<code>x</code>`, with all it holds. The rest stay single."""
    starts: list[int] = []  # Each group begins at one of these indices into `inlines`.
    group_index: dict[Inline, int] = {}
    last_with_letter = -1
    for index, inline in enumerate(inlines):
        if inline.kind == "close" and last_with_letter < group_index[partners[inline]]:
            del starts[group_index[partners[inline]] + 1 :]
        else:
            group_index[inline] = len(starts)
            if has_letter(inline):
                last_with_letter = len(starts)
            starts.append(index)
    return [inlines[start:stop] for start, stop in pairwise([*starts, len(inlines)])]


def segment_key(segment: Segment) -> SegmentKey:
    """A value by which tidy segments can be compared and hashed, since inlines are equal only to themselves.

    For a segment without codes it is the very string of its text, and so takes no memory.
    """
    return "\0".join(
        [inline.text if inline.kind == "text" else f"\1{inline.kind}{inline.raw} {inline.text}" for inline in segment]
    )


def tidy(segment: Segment) -> Segment:
    """Join neighbouring texts into new text, with single spaces and none at the ends of the segment."""
    result: Segment = []
    for is_text, run in groupby(segment, lambda inline: inline.kind == "text"):
        if is_text:
            result.append(Inline("text", _SPACES.sub(" ", "".join(inline.text for inline in run))))
        else:
            result += run
    if result and result[0].kind == "text":
        result[0].text = result[0].text.lstrip()
    if result and result[-1].kind == "text":
        result[-1].text = result[-1].text.rstrip()
    return [inline for inline in result if inline.text or inline.kind != "text"]


def repair_codes(translation: Segment, codes: Segment) -> Segment:
    """The translation with every one of `codes` exactly once, and well nested. Missing codes go to the end."""
    unused = set(codes)
    partners = find_partners(codes)
    result: Segment = []
    awaited_closes: dict[Inline, None] = {}  # This is a stack that can be searched in constant time.
    for inline in [*translation, *codes]:
        if inline.kind == "text":
            result.append(inline)
        elif inline.kind == "close":
            while inline in awaited_closes:
                close, _ = awaited_closes.popitem()
                result.append(close)
        elif inline in unused:
            unused.remove(inline)
            result.append(inline)
            if inline.kind == "open":
                awaited_closes[partners[inline]] = None
    return tidy(result)
