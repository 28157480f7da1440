"""Stand-ins: what the model reads in place of placeholders, and how they are found again in what it writes."""

import re
from itertools import chain, count
from typing import NamedTuple

import regex

from nmt.markup import syntax
from nmt.markup.inline import Inline, Segment
from nmt.text.words import LETTER, TOKEN
from nmt.translating.context import Context, ModelProfile


class StandIns(NamedTuple):
    """A supply of stand-ins, in order of preference. When it is used up, 17, 27 and so on follow."""

    names: tuple[str, ...]
    counts: tuple[str, ...]  # These stand for numbers, so that the noun after one is a plural.


_CAPITAL_STAND_INS = StandIns(("X", "Y", "Z"), ("17", "27", "37"))
_PRINTF_STAND_INS = StandIns(("%(name)s", "%(title)s", "%(user)s", "%(value)s"), ("%(count)s",))
DIGIT_STAND_INS = StandIns(tuple("789654"), ())  # These read worse as names, but even a weak model copies them.

_LOOK_ALIKES = ('"“”„«»', "'‘’‚", "-–—")
_MAX_NAME_LENGTH = 100  # Only this much of a placeholder is examined for whether it is a count.


def default_stand_ins(context: Context) -> StandIns:
    """The stand-ins that suit the model.

    A model that was trained on placeholders translates best around those. Other models copy lone capitals best.
    """
    return _PRINTF_STAND_INS if all(map(_knows_printf, context.model.legs)) else _CAPITAL_STAND_INS


def _knows_printf(model: ModelProfile) -> bool:
    return any("%(" in piece for piece in model.vocabulary.source_pieces(model.encode("a %(name)s")))


def choose_stand_ins(inlines: Segment, stand_ins: StandIns) -> dict[Inline, str]:
    """A different stand-in for each placeholder. None of them occurs in the sentence already."""
    prose = " ".join(inline.text for inline in inlines if inline.kind != "placeholder")
    taken = {token.upper().removesuffix("S") for token in TOKEN.findall(prose)}
    spare_numbers = map(str, count(17, 10))
    chosen = {}
    for inline in inlines:
        if inline.kind != "placeholder":
            continue
        sample = syntax.SAMPLE_COUNT.fullmatch(inline.text)
        is_count = sample or inline.name == "quantity" or syntax.COUNT.fullmatch(inline.text[:_MAX_NAME_LENGTH])
        preferred = stand_ins.counts + stand_ins.names if is_count else stand_ins.names
        if sample:
            preferred = (sample["number"], *preferred)
        chosen[inline] = next(stand_in for stand_in in chain(preferred, spare_numbers) if stand_in not in taken)
        taken.add(chosen[inline])
    return chosen


def stand_in_pattern(inline: Inline, model_text: str, lowercase: bool) -> re.Pattern[str]:
    """A pattern for what the model may write for a placeholder or a character, which it read as `model_text`.

    A stand-in may take the `s` of a genitive or a plural, and a quote or a dash may become a similar one.
    """
    flags = re.I if lowercase else 0
    if inline.kind == "placeholder":
        return regex.compile(rf"(?<!{LETTER}){re.escape(model_text)}(?=s?(?!{LETTER}))", flags)
    for look_alikes in _LOOK_ALIKES:
        if model_text in look_alikes:
            return re.compile(f"[{look_alikes}]", flags)
    return re.compile(re.escape(model_text), flags)
