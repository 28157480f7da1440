"""Keeping right the arguments that a program fills in by their order, when a translation has moved them."""

import itertools
import re
from collections.abc import Sequence

from nmt.documents.messages.format_strings import FormatString
from nmt.markup.inline import STANDALONE, Inline

FIXED_ORDER = "fixed order "  # A catalogue begins the name of its markup like this if that must keep its order.
REORDERED = "with placeholders put back in the order that the program needs"


def positional_directives(inline: Inline, format_string: FormatString) -> list[str]:
    """The directives in an item of markup that take whichever argument is next."""
    if inline.kind == "text" or not format_string.positional:
        return []
    return list(filter(format_string.positional.match, format_string.directive.findall(inline.surface)))


def is_in_order(translation: Sequence[Inline], ordered: list[Inline]) -> bool:
    members = set(ordered)
    return [inline for inline in translation if inline in members] == ordered


def can_number(ordered: list[Inline], format_string: FormatString) -> bool:
    """Whether these can be numbered. The catalogue's own markup cannot, nor `%*d` and Java's `%<s`."""
    are_plain = all(isinstance(inline.raw, str) and not re.search(r"\*|%<", inline.raw) for inline in ordered)
    return format_string.can_number and are_plain


def number_arguments(ordered: list[Inline], format_string: FormatString) -> None:
    """Give each directive the number of its argument, as in `%2$s`."""
    numbers = itertools.count(1)

    def with_number(match: re.Match[str]) -> str:
        assert format_string.positional
        return f"%{next(numbers)}${match[0][1:]}" if format_string.positional.match(match[0]) else match[0]

    for inline in ordered:
        inline.raw = format_string.directive.sub(with_number, inline.raw)


def restore_order(translation: Sequence[Inline], source: Sequence[Inline], ordered: list[Inline]) -> list[Inline]:
    """The translation, in which the `ordered` markup has traded places until it stands as in the source.

    If a tag is among it, all the markup takes the source's order, so that the tags still nest.
    """
    if any(inline.kind not in STANDALONE for inline in ordered):
        ordered = [inline for inline in source if inline.kind != "text"]
    members = set(ordered)
    in_order = iter(ordered)
    return [next(in_order) if inline in members else inline for inline in translation]
