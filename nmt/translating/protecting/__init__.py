"""The second step: from a sentence to what the model reads. Whatever it cannot read goes around it."""

import re
from collections.abc import Iterator

import regex

from nmt.markup import syntax
from nmt.markup.inline import Inline, Segment
from nmt.text.normalizing import normalize
from nmt.text.words import ALPHABETIC, INVISIBLE, LETTER, Span, is_letter
from nmt.translating.context import Context
from nmt.translating.protecting.foreign import find_foreign
from nmt.translating.protecting.recasing import needs_recasing, raised, recased
from nmt.translating.protecting.stand_ins import DIGITS, choose_stand_ins, pattern_of, usual_stand_ins
from nmt.translating.protecting.unreadable import carry_numbers, carry_unreadable
from nmt.translating.stages import Passage, Phrase, Source

_WORD_OR_SPACE = re.compile(r"\s+|\S+")
_SHORTEST_REAL_WORD = 4  # A shorter word in small letters may be a unit.


def protect(context: Context, sentences: list[Passage]) -> list[Source]:
    """The sources for the sentences of one line."""
    first, foreign = sentences[0], [False] * len(sentences)
    knows_language = context.source_language not in ("", context.target_language) and first.is_usual_direction
    if context.config.protect and knows_language and first.remembered is None and not first.remedies:
        foreign = find_foreign(context, [_prose(sentence.inlines) for sentence in sentences])
    return [_source(context, sentence, is_foreign) for sentence, is_foreign in zip(sentences, foreign, strict=True)]


def _source(context: Context, sentence: Passage, is_foreign: bool) -> Source:
    config, inlines = context.config, sentence.inlines
    remembered = sentence.remembered or _recall(context, sentence)
    if remembered is None and is_foreign and ALPHABETIC.search(_prose(inlines)):
        return Source(sentence, inlines, problems={"language"})
    if config.protect and remembered is None:
        inlines = carry_unreadable(inlines, context.alphabet)
    if "numbers" in sentence.remedies:
        inlines = carry_numbers(inlines)

    source, prose = Source(sentence, inlines, remembered=remembered), _prose(inlines)
    is_marked = len(inlines) != 1 or inlines[0].kind != "text"
    has_nothing_to_translate = not ALPHABETIC.search(prose) if config.protect else INVISIBLE.fullmatch(prose)
    if is_marked:
        source.problems = _left_untranslated(context, inlines, is_copied=bool(has_nothing_to_translate))
    if has_nothing_to_translate and remembered is None:
        return source

    source.is_recased = config.recase and remembered is None and needs_recasing(prose)
    if is_marked or source.is_recased or config.align:
        source.inlines = list(_word_by_word(inlines))
        source.text, source.spans = _lay_out(source.inlines, _shown(context, source))
    else:
        source.text = _readable(context, prose)
    if "tidy" in sentence.remedies:
        source.text = tidied(source.text)

    room = max(1, context.generator.engine.max_positions - len(sentence.language_tokens.source_prefix) - 1)
    source.ids = context.encode(source.text)
    if len(source.ids) > room and remembered is None:
        source.problems.add("cut-off")
    source.ids = source.ids[:room]
    if remembered is None and (is_marked or context.glossary):
        source.phrases = _phrases(context, source)
    return source


def tidied(text: str) -> str:
    """With a capital and a full stop, as the sentences that a model learnt from have them. Offsets stay as they are."""
    stop = "." if text[-1:].isalnum() else ""
    return raised(text[:1]) + text[1:] + stop


def _prose(inlines: Segment) -> str:
    """The text that is to be translated, with a space for each placeholder."""
    if len(inlines) == 1 and inlines[0].kind == "text":
        return inlines[0].text
    return "".join(" " if inline.kind == "placeholder" else inline.text for inline in inlines)


def _recall(context: Context, sentence: Passage) -> str | None:
    """The memory's translation. Tags are put around it as around any other, but placeholders could not be."""
    if not (context.memory and sentence.is_usual_direction):
        return None
    if any(inline.kind in ("placeholder", "character") for inline in sentence.inlines):
        return None
    return context.memory.as_line(_prose(sentence.inlines))


def _left_untranslated(context: Context, inlines: Segment, is_copied: bool) -> set[str]:
    """The problems of what goes around the model, where that is more than a name, a sign or a unit."""
    problems = set()
    for inline in inlines:
        if inline.kind == "placeholder" and syntax.ICU_CHOICE.search(inline.text):
            problems.add("untranslated")
        elif inline.name == "word":
            words = ALPHABETIC.findall(inline.text)
            if is_copied and any(len(word) > 1 and not context.alphabet.knows_script(word[0]) for word in words):
                problems.add("language")
            elif any(word.islower() and len(word) >= _SHORTEST_REAL_WORD for word in words):
                problems.add("untranslated")
    return problems


def _word_by_word(inlines: Segment) -> Iterator[Inline]:
    for inline in inlines:
        if inline.kind == "text":
            yield from (Inline("text", run) for run in _WORD_OR_SPACE.findall(inline.text))
        else:
            yield inline


def _readable(context: Context, text: str) -> str:
    text = normalize(text)
    return context.alphabet.respell(text) if context.config.protect else text


def _shown(context: Context, source: Source) -> dict[Inline, str]:
    """What the model reads for each inline. A space or a break is one space, and other markup is nothing."""
    stand_ins = DIGITS if "digits" in source.passage.remedies else usual_stand_ins(context)
    shown = choose_stand_ins(source.inlines, stand_ins)
    words = [inline for inline in source.inlines if inline.kind in ("text", "character") and not inline.text.isspace()]
    texts = [_readable(context, word.text) for word in words]
    shown |= zip(words, recased(texts, context.vocabulary) if source.is_recased else texts, strict=True)
    return {inline: shown.get(inline, " " if inline.text.isspace() else "") for inline in source.inlines}


def _lay_out(inlines: Segment, shown: dict[Inline, str]) -> tuple[str, dict[Inline, Span]]:
    """The text that the model reads, and where each inline lies in it. A stand-in never touches a word."""
    parts: list[str] = []
    spans: dict[Inline, Span] = {}
    length, awaits_space, follows_stand_in = 0, False, False
    for inline in inlines:
        text, is_stand_in = shown[inline], inline.kind == "placeholder"
        if not text.strip():
            awaits_space = length > 0 and (awaits_space or text == " ")
            spans[inline] = length, length
            continue
        touches = length > 0 and (
            (is_stand_in and is_letter(parts[-1][-1])) or (follows_stand_in and is_letter(text[0]))
        )
        parts.append(f" {text}" if awaits_space or touches else text)
        length += len(parts[-1])
        spans[inline] = length - len(text), length
        awaits_space, follows_stand_in = False, is_stand_in
    return "".join(parts), spans


def _phrases(context: Context, source: Source) -> list[Phrase]:
    """The stand-ins and the glossary's terms."""
    text, phrases = source.text, []
    for inline, (start, stop) in source.spans.items():
        shown = text[start:stop]
        # A character that stands alone, such as the & of `&amp;`, would otherwise become a word.
        is_lone_character = inline.kind == "character" and text[max(0, start - 1) : stop + 1] == f" {shown} "
        if inline.kind == "placeholder" or is_lone_character:
            phrases.append(Phrase((start, stop), shown, pattern_of(inline, shown, context.vocabulary.lowercase), False))
    if not source.passage.is_usual_direction:
        return phrases
    taken = [phrase.span for phrase in phrases if phrase.text[0].isalnum() or len(phrase.text) > 1]
    for (start, stop), targets in context.glossary.find(raised(text) if source.is_recased else text):
        if not any(start < other_stop and other_start < stop for other_start, other_stop in taken):
            phrases.append(Phrase((start, stop), targets[0], _term_pattern(targets), True))
    return phrases


def _term_pattern(targets: list[str]) -> re.Pattern[str]:
    """A term may take an ending, but must begin a word: `Veränderung` is no form of `Änderung`."""
    forms = []
    for target in targets:
        has_spaces_between_words = target[0].lower() != target[0].upper()
        word_start = f"(?<!{LETTER})" if has_spaces_between_words else ""
        forms.append(word_start + r"\s".join(map(re.escape, target.split())))
    return regex.compile("|".join(forms), regex.I)
