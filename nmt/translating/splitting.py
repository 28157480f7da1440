"""`split`: from a line to its sentences, in parts that the model can take. No character is left out."""

import math
import re
from bisect import bisect_right
from dataclasses import replace
from itertools import groupby, pairwise

import regex

from nmt.markup.arguments import is_printf_format
from nmt.markup.inline import Inline, Segment, to_plain_text
from nmt.markup.scanning import DOTTED_ORDINALS, scan
from nmt.text.identifying import FUNCTION_WORDS
from nmt.text.normalizing import normalize
from nmt.text.scripts import PICTURES
from nmt.text.sentences import sentence_ends
from nmt.text.words import INVISIBLE
from nmt.translating.context import Context
from nmt.translating.forms import Passage
from nmt.translating.memory.passages import match_line, match_sentences
from nmt.vocabulary import LanguageTokens

# Cuts are chosen with this word for each placeholder. `X.` would pass for an initial, and no stand-in has more pieces.
_PLACEHOLDER_WORD = "Xqzxq"
_PROSE_PLACEHOLDERS = ("address", "handle", "blob")

_TRANSLATE_PROMPT = r"translate (?:\w++ ){0,3}?(?:in)?to \w++ ?[-–—:,;]"
_SUMMARIZE_PROMPT = r"summarize ?:"
_PROMPT = re.compile(rf"\b(?:{_TRANSLATE_PROMPT}|{_SUMMARIZE_PROMPT}) *+(?=\S)", re.I)

# In a chat, an emoji or a stop without its space may be all that separates two sentences. A heart is more often a verb.
_EMOJI = rf"(?![❤♥])[{PICTURES}][{PICTURES}\ufe0f\u200d]*+"
_EMOJI_END = rf"\b(?P<last_word>\w++)[,.!?]{{0,3}} ?{_EMOJI} (?=[A-Z])"
_UNSPACED_END = r"[a-z]{2}[!?](?=[A-Z][a-z])"
_CHAT_SENTENCE_END = regex.compile(f"{_EMOJI_END}|{_UNSPACED_END}")

# A sentence is cut at the best place that it has: a stop or an emoji, a pause, a conjunction, or else any space.
_STOP = regex.compile(rf"(?<=\w\w\w)[.!?] |(?<=[{PICTURES}\ufe0f]) (?=\w)")
_PAUSE = re.compile("[,;:،] | [-–—] |[，、；：]")
_CONJUNCTION = re.compile(
    r" (?=(?:and (?:then|so|after|when|I|we|he|she|they|you|please)|but|so|because|although|while|when|where|which"
    r"|aber|weil|dass|mais|parce|pero|porque|perché|maar|omdat|mas|но|ale) )"
)
_AND = re.compile(r" (?=(?:and|or|that|und|oder|et|ou|y|e|en|i|и) )")
_SPACE = re.compile(" ")
_CLAUSE_BREAKS = (_STOP, _PAUSE, _CONJUNCTION)
_WORD_BREAKS = (*_CLAUSE_BREAKS, _AND, _SPACE)
_ANY_BREAKS = (*_WORD_BREAKS, None)  # None allows a cut inside a word.

_RETRY_PART_WORDS = 25  # A retry aims at parts of this length.
_MIN_WORDS_FOR_WORD_BREAK = 20  # A retry cuts a shorter sentence only between clauses.
_PART_HEADROOM = 1.5  # Parts come out uneven, so a long sentence is cut into more of them than would just fit.
_CUT_TOLERANCE = 0.8  # A cut may lie this fraction of a part's length from its ideal offset.


def to_passage(context: Context, segment: Segment, line_number: int) -> Passage:
    """Prepare a line or a document's segment: choose its languages, look it up in the memory, and parse its markup."""
    direction = context.direction
    text = to_plain_text(segment)
    is_plain = len(segment) == 1 and segment[0].kind == "text"
    tag = _typed_tag(context, text) if is_plain else ""
    offset = 0
    if tag:
        after_tag = text.lstrip()[len(tag) :].lstrip()
        offset = len(text) - len(after_tag)
        segment = [Inline("text", after_tag)]
    if is_plain and INVISIBLE.fullmatch(text, offset):
        return Passage([], LanguageTokens((), (context.vocabulary.bos,)), seed=(line_number,))

    passage = Passage(segment, direction.language_tokens(tag), seed=(line_number,), offset=offset)
    if tag and direction.target:
        passage.is_default_direction = passage.language_tokens == direction.language_tokens()
    passage.memory_match = match_line(context, passage)
    if context.options.protect and not passage.memory_match:
        dotted_ordinals = context.source_language in DOTTED_ORDINALS
        passage.inlines = scan(passage.inlines, dotted_ordinals=dotted_ordinals, words=context.vocabulary.added_words)
    if len(passage.inlines) > 1:
        passage.has_syntax = any(map(_is_syntax, passage.inlines))
        passage.is_printf_format = is_printf_format(passage.inlines)
    return passage


def split(context: Context, passage: Passage) -> list[Passage]:
    """The parts of a passage, in order. A sentence that the memory has is one part, however long it is."""
    if passage.memory_match:
        return [passage]
    return match_sentences(context, _cut_passage(context, passage))


def _cut_passage(context: Context, passage: Passage) -> list[Passage]:
    """The parts of a passage. Boundaries, such as a bullet or a tab, are parts of their own."""
    parts: list[tuple[Segment, bool]] = []  # Each part comes with whether it ends in the middle of a sentence.
    for is_boundary, group in groupby(passage.inlines, lambda inline: inline.kind == "boundary"):
        inlines = list(group)
        cuts = {} if is_boundary else _choose_cuts(context, passage, _text_for_cutting(inlines))
        parts += zip(_cut_inlines(inlines, list(cuts)), [*cuts.values(), False], strict=True)
    if len(parts) <= 1:
        return [passage]

    passages = []
    offset = passage.offset
    starts_mid_sentence = passage.starts_mid_sentence
    for index, (inlines, ends_mid_sentence) in enumerate(parts):
        part = replace(passage, inlines=inlines, offset=offset, seed=(*passage.seed, index))
        part.starts_mid_sentence = starts_mid_sentence
        if index < len(parts) - 1:  # The last part ends as the passage does.
            part.ends_mid_sentence = ends_mid_sentence
        passages.append(part)
        offset += len(to_plain_text(inlines))
        starts_mid_sentence = ends_mid_sentence
    return passages


def split_into_sentences(inlines: Segment, language: str | None) -> list[Segment]:
    """The sentences of a text in either language, however long they are."""
    return _cut_inlines(inlines, sentence_ends(_text_for_cutting(inlines), language))


def can_cut(passage: Passage) -> bool:
    """Whether a sentence has a place where a retry could cut it."""
    return bool(_retry_cuts(_text_for_cutting(passage.inlines)))


def _typed_tag(context: Context, line: str) -> str:
    """The language tag at the start of a line, such as `>>deu<<`, or the empty string.

    T5's prompts can also be ordinary prose, so they do not count as tags once a target has been chosen.
    """
    if context.vocabulary.prompted and context.direction.target and not context.options.bare:
        return ""
    return context.vocabulary.split_tag(line.lstrip())[0]


def _is_syntax(inline: Inline) -> bool:
    """Whether an inline is markup that a program will parse, such as a tag or a format argument."""
    is_prose = inline.kind in ("text", "boundary") or inline.name in _PROSE_PLACEHOLDERS
    return not is_prose


def _text_for_cutting(inlines: Segment) -> str:
    """The text in which the cuts are chosen, and to which their offsets refer."""
    return "".join([_PLACEHOLDER_WORD if inline.kind == "placeholder" else inline.text for inline in inlines])


def _choose_cuts(context: Context, passage: Passage, text: str) -> dict[int, bool]:
    """The offsets at which to cut, in rising order, each mapped to whether it lies inside a sentence."""
    if passage.remedies:  # A retry has been split already, and is cut further only if that is its new remedy.
        return dict.fromkeys(_retry_cuts(text), True) if passage.remedies[-1] == "cut" else {}
    max_pieces = max(1, context.max_source_length - len(passage.language_tokens.source_prefix))
    cuts: dict[int, bool] = {}
    for start, stop in pairwise([0, *_find_sentence_ends(context, text, max_pieces), len(text)]):
        for cut in _cuts_to_fit(context, text[start:stop], max_pieces, start):
            cuts[cut] = True
        cuts[stop] = False
    del cuts[len(text)]
    return cuts


def _find_sentence_ends(context: Context, text: str, max_pieces: int) -> list[int]:
    """The offsets at which one sentence ends and another begins, as far as the options ask for them."""
    options = context.options
    ends = []
    if options.paragraphs or _count_pieces(context, text) > max_pieces:
        ends = sentence_ends(text, context.direction.source)
    if options.paragraphs and (not text.isascii() or "!" in text or "?" in text):
        function_words = FUNCTION_WORDS.get(context.source_language, frozenset())
        matches = _CHAT_SENTENCE_END.finditer(text)
        ends = sorted({*ends, *(match.end() for match in matches if match["last_word"] not in function_words)})
    if options.protect and context.vocabulary.prompted:
        # The model would obey these words, and leave them out, if they had anything after them to work on.
        ends = sorted({*ends, *(prompt.end() for prompt in _PROMPT.finditer(text))})
    return ends


def _count_pieces(context: Context, text: str) -> int:
    return len(context.encode(normalize(text)))


def _cuts_to_fit(context: Context, text: str, max_pieces: int, offset: int) -> list[int]:
    """Cuts that leave no part of a sentence longer than `max_pieces`, unless the part is a single character."""
    if len(text) < 2:
        return []
    piece_count = _count_pieces(context, text)
    if piece_count <= max_pieces:
        return []
    part_count = min(len(text), math.ceil(_PART_HEADROOM * piece_count / max_pieces))
    cuts = []
    for start, stop in pairwise([0, *_even_cuts(text, part_count, _ANY_BREAKS), len(text)]):
        cuts += _cuts_to_fit(context, text[start:stop], max_pieces, offset + start)
        cuts.append(offset + stop)
    return cuts[:-1]


def _retry_cuts(text: str) -> list[int]:
    """The cuts for translating a sentence again in smaller parts."""
    word_count = len(text.split())
    breaks = _WORD_BREAKS if word_count >= _MIN_WORDS_FOR_WORD_BREAK else _CLAUSE_BREAKS
    return _even_cuts(text, max(2, round(word_count / _RETRY_PART_WORDS)), breaks)


def _even_cuts(text: str, part_count: int, breaks: tuple[re.Pattern[str] | None, ...]) -> list[int]:
    """Cuts for about `part_count` equal parts. Each uses the first of `breaks` that matches near its ideal offset."""
    cuts = [0]
    tolerance = _CUT_TOLERANCE * len(text) / part_count
    for part in range(1, part_count):
        ideal = part * len(text) // part_count
        start = max(int(ideal - tolerance), cuts[-1] + int(tolerance / 4))
        stop = min(int(ideal + tolerance), len(text) - 1)
        for pattern in breaks:
            if pattern is None:
                candidates = [max(ideal, start)]
            else:
                candidates = [match.end() for match in pattern.finditer(text, start, stop)]
            candidates = [cut for cut in candidates if cuts[-1] < cut < len(text)]
            if candidates:
                cuts.append(min(candidates, key=lambda cut: abs(cut - ideal)))
                break
    return cuts[1:]


def _cut_inlines(inlines: Segment, cuts: list[int]) -> list[Segment]:
    """Divide the inlines at the cuts. Markup that lies on a cut stays with the text that it closes or trails."""
    if not cuts:
        return [inlines]
    parts: list[Segment] = [[] for _ in range(len(cuts) + 1)]
    start = 0
    part_index = 0
    follows_space = False
    for inline in inlines:
        stop = start + len(_text_for_cutting([inline]))
        if inline.kind == "text":
            inner_cuts = cuts[bisect_right(cuts, start) : bisect_right(cuts, stop - 1)]
            for begin, end in pairwise([start, *inner_cuts, stop]):
                part_index = max(part_index, bisect_right(cuts, begin))
                parts[part_index].append(Inline("text", inline.text[begin - start : end - start]))
        else:
            trails = inline.kind in ("close", "break") or (inline.kind == "point" and not follows_space)
            part_index = max(part_index, bisect_right(cuts, start - 1 if trails else start))
            parts[part_index].append(inline)
        start = stop
        if inline.text:
            follows_space = inline.text[-1].isspace()
    return parts
