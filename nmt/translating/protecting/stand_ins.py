"""What the model reads in the place of a placeholder, and how that is found again in what it writes."""

import re
from itertools import chain, count
from typing import NamedTuple

import regex

from nmt.markup import syntax
from nmt.markup.inline import Inline, Segment
from nmt.text.words import LETTER, TOKEN
from nmt.translating.context import Context


class StandIns(NamedTuple):
    """When these are used up, 17, 27 and so on follow."""

    names: tuple[str, ...]
    counts: tuple[str, ...]  # These stand for numbers, so that the noun after one is a plural.


_CAPITALS = StandIns(("X", "Y", "Z"), ("17", "27", "37"))
_PLACEHOLDERS = StandIns(("%(name)s", "%(title)s", "%(user)s", "%(value)s"), ("%(count)s",))
DIGITS = StandIns(tuple("789654"), ())  # They read worse as names, but even a weak model copies them.

_LOOK_ALIKES = ('"“”„«»', "'‘’‚", "-–—")


def usual_stand_ins(context: Context) -> StandIns:
    """A model that was trained on placeholders translates best around those. Others copy lone capitals best."""
    pieces = context.vocabulary.source_pieces(context.encode("a %(name)s"))
    return _PLACEHOLDERS if any("%(" in piece for piece in pieces) else _CAPITALS


def choose_stand_ins(inlines: Segment, stand_ins: StandIns) -> dict[Inline, str]:
    """A stand-in for each placeholder, which the sentence does not hold already."""
    prose = " ".join(inline.text for inline in inlines if inline.kind != "placeholder")
    taken = {token.upper().removesuffix("S") for token in TOKEN.findall(prose)}
    numbers, chosen = map(str, count(17, 10)), {}
    for inline in inlines:
        if inline.kind == "placeholder":
            is_count = inline.name == "quantity" or syntax.COUNT.fullmatch(inline.text[:100])
            offered = chain(stand_ins.counts if is_count else (), stand_ins.names, numbers)
            chosen[inline] = next(stand_in for stand_in in offered if stand_in not in taken)
            taken.add(chosen[inline])
    return chosen


def pattern_of(inline: Inline, shown: str, lowercase: bool) -> re.Pattern[str]:
    """Finds what a placeholder or a character may have become. A stand-in may take the `s` of a genitive or plural."""
    flags = re.I if lowercase else 0
    if inline.kind == "placeholder":
        return regex.compile(rf"(?<!{LETTER}){re.escape(shown)}(?=s?(?!{LETTER}))", flags)
    alike = next((signs for signs in _LOOK_ALIKES if shown in signs), None)
    return re.compile(f"[{alike}]" if alike else re.escape(shown), flags)
