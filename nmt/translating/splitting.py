"""The first step: from a line to its sentences, in parts that the model can take. No character is left out."""

import math
import re
from bisect import bisect_right
from dataclasses import replace
from itertools import groupby, pairwise

import regex

from nmt.markup.arguments import is_printf_format
from nmt.markup.inline import Inline, Segment, written
from nmt.markup.scanning import scan
from nmt.text.identifying import FUNCTION_WORDS
from nmt.text.normalizing import normalize
from nmt.text.scripts import PICTURES
from nmt.text.sentences import sentence_ends
from nmt.text.words import INVISIBLE
from nmt.translating.context import Context
from nmt.translating.stages import Passage
from nmt.vocabulary import LanguageTokens

_ANY_WORD = "Xqzxq"  # This stands for a placeholder. `X.` would pass for an initial, and no stand-in has more pieces.
_DOTTED_ORDINALS = frozenset("bs cs da de et fi hr hu is lv nb no pl sk sl sr tr".split())  # noqa: SIM905
_PROMPT = re.compile(r"\b(?:translate (?:\w++ ){0,3}?(?:in)?to \w++ ?[-–—:,;]|summarize ?:) *+(?=\S)", re.I)
# In a chat, an emoji or a stop without its space may be all that parts two sentences. A heart is rather a verb.
_EMOJI = rf"(?![❤♥])[{PICTURES}][{PICTURES}\ufe0f\u200d]*+"
_CHATTY_END = regex.compile(rf"\b(\w++)[,.!?]{{0,3}} ?{_EMOJI} (?=[A-Z])|[a-z]{{2}}[!?](?=[A-Z][a-z])")

# A sentence is cut at the best place that it has: a stop or an emoji, a pause, a conjunction, or else any space.
_STOP = regex.compile(rf"(?<=\w\w\w)[.!?] |(?<=[{PICTURES}\ufe0f]) (?=\w)")
_PAUSE = re.compile("[,;:،] | [-–—] |[，、；：]")
_CONJUNCTION = re.compile(
    r" (?=(?:and (?:then|so|after|when|I|we|he|she|they|you|please)|but|so|because|although|while|when|where|which"
    r"|aber|weil|dass|mais|parce|pero|porque|perché|maar|omdat|mas|но|ale) )"
)
_AND = re.compile(r" (?=(?:and|or|that|und|oder|et|ou|y|e|en|i|и) )")
_SPACE = re.compile(" ")
_WORDS_IN_A_PART = 25  # A retry aims at parts of this length.
_FEWEST_WORDS_FOR_ANY_CUT = 20  # A shorter sentence is cut only at a pause or a conjunction.


def read_segment(context: Context, segment: Segment, number: int) -> Passage:
    """A line or a document's segment, with the languages that it asks for and its markup set apart."""
    direction, text = context.direction, written(segment)
    is_plain = len(segment) == 1 and segment[0].kind == "text"
    tag = _typed_tag(context, text) if is_plain else ""
    offset = len(text) - len(text.lstrip()[len(tag) :].lstrip()) if tag else 0
    if is_plain and INVISIBLE.fullmatch(text, offset):
        return Passage([], LanguageTokens((), (context.vocabulary.bos,)), (number,))

    passage = Passage(
        [Inline("text", text[offset:])] if tag else segment, direction.language_tokens(tag), (number,), offset
    )
    if tag and direction.target:
        passage.is_usual_direction = passage.language_tokens == direction.language_tokens()
    if is_plain and passage.is_usual_direction and (known := context.memory.as_line(text)):
        indentation = text[: len(text) - len(text.lstrip())] if context.config.protect else ""
        passage.remembered = indentation + known
    elif context.config.protect:
        passage.inlines = scan(passage.inlines, dotted_ordinals=context.source_language in _DOTTED_ORDINALS)
    if len(passage.inlines) > 1:
        passage.has_syntax = any(map(_is_syntax, passage.inlines))
        passage.is_format = is_printf_format(passage.inlines)
    return passage


def split(context: Context, passage: Passage) -> list[Passage]:
    """The parts of a passage, in order. Boundaries, such as a bullet or a tab, are parts of their own."""
    if passage.remembered is not None:
        return [passage]
    parts: list[tuple[Segment, bool]] = []  # Each comes with whether it ends in the middle of a sentence.
    for is_boundary, group in groupby(passage.inlines, lambda inline: inline.kind == "boundary"):
        run = list(group)
        cuts = {} if is_boundary else _cuts(context, passage, _as_read(run))
        parts += zip(_cut(run, list(cuts)), [*cuts.values(), False], strict=True)
    if len(parts) <= 1:
        return [passage]

    passages, offset, starts_midway = [], passage.offset, passage.starts_midway
    for place, (inlines, ends_midway) in enumerate(parts):
        part = replace(passage, inlines=inlines, offset=offset, seed=(*passage.seed, place))
        part.starts_midway = starts_midway
        part.ends_midway = passage.ends_midway if place == len(parts) - 1 else ends_midway
        passages.append(part)
        offset, starts_midway = offset + len(written(inlines)), ends_midway
    return passages


def can_cut(passage: Passage) -> bool:
    """Whether a sentence has a place where a retry could cut it."""
    return bool(_retry_cuts(_as_read(passage.inlines)))


def _typed_tag(context: Context, line: str) -> str:
    """A tag such as `>>deu<<` at the start of a line. T5's prompts are also prose, so a chosen target outranks them."""
    if context.vocabulary.prompted and context.direction.target and not context.config.bare:
        return ""
    return context.vocabulary.split_tag(line.lstrip())[0]


def _is_syntax(inline: Inline) -> bool:
    is_prose = inline.kind in ("text", "boundary") or inline.name in ("address", "handle", "blob")
    return not is_prose


def _as_read(inlines: Segment) -> str:
    """The text in which the cuts are chosen."""
    return "".join([_ANY_WORD if inline.kind == "placeholder" else inline.text for inline in inlines])


def _cuts(context: Context, passage: Passage, text: str) -> dict[int, bool]:
    """The offsets at which to cut, rising, each with whether it lies within a sentence."""
    if passage.remedies:
        return dict.fromkeys(_retry_cuts(text) if passage.remedies[-1] == "cut" else (), True)
    config, most = context.config, max(1, context.longest_source - len(passage.language_tokens.source_prefix))
    ends = []
    if config.paragraphs or _count_pieces(context, text) > most:
        ends = sentence_ends(text, context.direction.source)
    if config.paragraphs and (not text.isascii() or "!" in text or "?" in text):
        function_words = FUNCTION_WORDS.get(context.source_language, frozenset())
        ends = sorted({*ends, *(end.end() for end in _CHATTY_END.finditer(text) if end[1] not in function_words)})
    if config.protect and context.vocabulary.prompted:
        # The model would obey these words, and leave them out, if they had anything after them to work on.
        ends = sorted({*ends, *(prompt.end() for prompt in _PROMPT.finditer(text))})
    cuts: dict[int, bool] = {}
    for start, stop in pairwise([0, *ends, len(text)]):
        cuts |= dict.fromkeys(_cuts_to_fit(context, text[start:stop], most, start), True)
        cuts[stop] = False
    del cuts[len(text)]
    return cuts


def _count_pieces(context: Context, text: str) -> int:
    return len(context.encode(normalize(text)))


def _cuts_to_fit(context: Context, text: str, most: int, offset: int) -> list[int]:
    """Cuts that leave no part of a sentence with more than `most` pieces, unless it is one character."""
    if len(text) < 2 or (pieces := _count_pieces(context, text)) <= most:
        return []
    cuts = []
    places = _even_cuts(
        text, min(len(text), math.ceil(1.5 * pieces / most)), (_STOP, _PAUSE, _CONJUNCTION, _AND, _SPACE, None)
    )
    for start, stop in pairwise([0, *places, len(text)]):
        cuts += [*_cuts_to_fit(context, text[start:stop], most, offset + start), offset + stop]
    return cuts[:-1]


def _retry_cuts(text: str) -> list[int]:
    words = len(text.split())
    places = (
        (_STOP, _PAUSE, _CONJUNCTION, _AND, _SPACE)
        if words >= _FEWEST_WORDS_FOR_ANY_CUT
        else (_STOP, _PAUSE, _CONJUNCTION)
    )
    return _even_cuts(text, max(2, round(words / _WORDS_IN_A_PART)), places)


def _even_cuts(text: str, parts: int, places: tuple[re.Pattern[str] | None, ...]) -> list[int]:
    """Cuts for about so many equal parts, each at the first of `places` that is near. None stands for anywhere."""
    cuts, reach = [0], 0.8 * len(text) / parts
    for part in range(1, parts):
        ideal = part * len(text) // parts
        start, stop = max(int(ideal - reach), cuts[-1] + int(reach / 4)), min(int(ideal + reach), len(text) - 1)
        for place in places:
            found = [match.end() for match in place.finditer(text, start, stop)] if place else [max(ideal, start)]
            if found := [cut for cut in found if cuts[-1] < cut < len(text)]:
                cuts.append(min(found, key=lambda cut: abs(cut - ideal)))
                break
    return cuts[1:]


def _cut(inlines: Segment, cuts: list[int]) -> list[Segment]:
    """The inlines between the cuts. Markup that lies right on a cut stays with what it closes or trails."""
    if not cuts:
        return [inlines]
    parts: list[Segment] = [[] for _ in range(len(cuts) + 1)]
    start = reached = 0
    follows_space = False
    for inline in inlines:
        stop = start + len(_as_read([inline]))
        if inline.kind == "text":
            inner = cuts[bisect_right(cuts, start) : bisect_right(cuts, stop - 1)]
            for begin, end in pairwise([start, *inner, stop]):
                reached = max(reached, bisect_right(cuts, begin))
                parts[reached].append(Inline("text", inline.text[begin - start : end - start]))
        else:
            trails = inline.kind in ("close", "break") or (inline.kind == "point" and not follows_space)
            reached = max(reached, bisect_right(cuts, start - 1 if trails else start))
            parts[reached].append(inline)
        start, follows_space = stop, inline.text[-1:].isspace() if inline.text else follows_space
    return parts
