"""`protect`: from a sentence to what the model reads. Whatever the model cannot read bypasses it."""

import re
from collections.abc import Iterator

import regex

from nmt.markup import syntax
from nmt.markup.inline import Inline, Segment
from nmt.text.normalizing import normalize
from nmt.text.words import ALPHABETIC, INVISIBLE, LETTER, Span, is_letter
from nmt.translating.context import Context
from nmt.translating.forms import Passage, Phrase, ProtectedSentence, whole_sentences
from nmt.translating.protecting.foreign import find_foreign
from nmt.translating.protecting.recasing import needs_recasing, recase, upper_same_length
from nmt.translating.protecting.stand_ins import DIGIT_STAND_INS, choose_stand_ins, default_stand_ins, stand_in_pattern
from nmt.translating.protecting.unreadable import protect_names, protect_numbers, protect_unreadable
from nmt.translating.translation import NearestEntry

_WORD_OR_SPACE = re.compile(r"\s+|\S+")
_MIN_REAL_WORD_LENGTH = 4  # A shorter word in small letters may be a unit.
_TERM_ALLOWANCE = 200  # The terms of a sentence may together have this many characters more than the sentence.
_NEVER = re.compile("(?!)")


def protect(context: Context, sentences: list[Passage]) -> list[ProtectedSentence]:
    """The sources for the sentences of one line."""
    first = sentences[0]
    needs_model = not all(sentence.memory_match for sentence in sentences)
    knows_language = context.source_language not in ("", context.target_language) and first.is_default_direction
    if context.options.protect and knows_language and needs_model and not first.remedies:
        foreign = find_foreign(
            context, [_prose(sentence.inlines) for sentence in sentences], whole_sentences(sentences)
        )
    else:
        foreign = [False] * len(sentences)
    return [_to_source(context, sentence, is_foreign) for sentence, is_foreign in zip(sentences, foreign, strict=True)]


def with_capital_and_stop(text: str) -> str:
    """Give a sentence a capital and a full stop, as those that a model learnt from have. No offset changes."""
    stop = "." if text[-1:].isalnum() else ""
    return upper_same_length(text[:1]) + text[1:] + stop


def room_for_terms(source: ProtectedSentence) -> int:
    """How many characters of terms may be forced into a translation. The model has to read them all, in every round."""
    return len(source.text) + _TERM_ALLOWANCE


def split_into_words(inlines: Segment) -> Iterator[Inline]:
    """Yield the inlines, with each word and each run of spaces as an inline of its own."""
    for inline in inlines:
        if inline.kind == "text":
            yield from (Inline("text", run) for run in _WORD_OR_SPACE.findall(inline.text))
        else:
            yield inline


def _to_source(context: Context, sentence: Passage, is_foreign: bool) -> ProtectedSentence:
    """Work out what the model reads for one sentence. A source that is returned without ids will be copied."""
    options = context.options
    inlines = sentence.inlines
    memory_match = sentence.memory_match
    needs_model = memory_match is None
    if needs_model and is_foreign and ALPHABETIC.search(_prose(inlines)):
        return ProtectedSentence(sentence, inlines, problems={"language"})

    # Turn what the model cannot read into markup. That may leave nothing to translate.
    if needs_model and options.protect:
        inlines = protect_unreadable(inlines, context.alphabet)
    if sentence.names:
        inlines = protect_names(inlines, sentence.names)
    if "numbers" in sentence.remedies:
        inlines = protect_numbers(inlines)
    source = ProtectedSentence(sentence, inlines, memory_match=memory_match)
    if memory_match:
        source.nearest_entry = NearestEntry(memory_match.source, memory_match.target, memory_match.similarity)
    prose = _prose(inlines)
    has_markup = len(inlines) != 1 or inlines[0].kind != "text"
    has_words = bool(ALPHABETIC.search(prose)) if options.protect else not INVISIBLE.fullmatch(prose)
    if needs_model and has_markup:
        source.problems = _problems_of_protected_text(context, inlines, is_copied=not has_words)
    if needs_model and not has_words:
        return source

    # Write the text for the model. Words get spans only if a later step has to trace them through the translation.
    source.is_recased = options.recase and needs_model and needs_recasing(prose)
    has_its_markup = has_markup and memory_match is not None and not memory_match.lacks_tags
    if (has_markup or source.is_recased or options.align) and not has_its_markup:
        source.inlines = list(split_into_words(inlines))
        source.text, source.spans = lay_out(source.inlines, _model_texts(context, source))
    else:
        source.text = _readable(context, prose)
    if "tidy" in sentence.remedies:
        source.text = with_capital_and_stop(source.text)

    # Encode the text, and note what its translation must contain.
    max_pieces = max(1, context.max_positions - len(sentence.language_tokens.source_prefix) - 1)
    ids = context.encode(source.text)
    if needs_model and len(ids) > max_pieces:
        source.problems.add("cut-off")
    source.ids = ids[:max_pieces]
    if needs_model and (has_markup or context.glossary):
        source.phrases = _stand_in_phrases(context, source)
        if sentence.is_default_direction:
            source.phrases += _term_phrases(context, source, source.phrases)
    return source


def _prose(inlines: Segment) -> str:
    """The text that is to be translated, with a space for each placeholder."""
    if len(inlines) == 1 and inlines[0].kind == "text":
        return inlines[0].text
    return "".join(" " if inline.kind == "placeholder" else inline.text for inline in inlines)


def _problems_of_protected_text(context: Context, inlines: Segment, is_copied: bool) -> set[str]:
    """The problems that arise where more than a name, a sign or a unit bypasses the model."""
    problems = set()
    for inline in inlines:
        if inline.kind == "placeholder" and syntax.ICU_CHOICE.search(inline.text):
            problems.add("untranslated")
        elif inline.name == "word":
            words = ALPHABETIC.findall(inline.text)
            if is_copied and any(len(word) > 1 and not context.alphabet.knows_script(word[0]) for word in words):
                problems.add("language")
            elif any(word.islower() and len(word) >= _MIN_REAL_WORD_LENGTH for word in words):
                problems.add("untranslated")
    return problems


def _readable(context: Context, text: str) -> str:
    """Normalise a text, and respell the signs that the model lacks."""
    text = normalize(text)
    return context.alphabet.respell(text) if context.options.protect else text


def _model_texts(context: Context, source: ProtectedSentence) -> dict[Inline, str]:
    """What the model reads for each inline. White space and breaks become one space, and other markup is left out."""
    stand_ins = DIGIT_STAND_INS if "digits" in source.passage.remedies else default_stand_ins(context)
    texts = choose_stand_ins(source.inlines, stand_ins)
    words = [inline for inline in source.inlines if inline.kind in ("text", "character") and not inline.text.isspace()]
    word_texts = [_readable(context, word.text) for word in words]
    if source.is_recased:
        word_texts = recase(word_texts, context.vocabulary)
    texts.update(zip(words, word_texts, strict=True))
    for inline in source.inlines:
        if inline not in texts:
            texts[inline] = " " if inline.text.isspace() else ""
    return texts


def lay_out(inlines: Segment, model_texts: dict[Inline, str]) -> tuple[str, dict[Inline, Span]]:
    """The text that the model reads, and the span of each inline in it. A stand-in never touches a word."""
    parts: list[str] = []
    spans: dict[Inline, Span] = {}
    length = 0
    has_pending_space = False
    follows_stand_in = False
    for inline in inlines:
        text = model_texts[inline]
        if not text.strip():
            has_pending_space = length > 0 and (has_pending_space or text == " ")
            spans[inline] = (length, length)
            continue
        is_stand_in = inline.kind == "placeholder"
        stand_in_touches_word = length > 0 and (
            (is_stand_in and is_letter(parts[-1][-1])) or (follows_stand_in and is_letter(text[0]))
        )
        parts.append(f" {text}" if has_pending_space or stand_in_touches_word else text)
        length += len(parts[-1])
        spans[inline] = (length - len(text), length)
        has_pending_space = False
        follows_stand_in = is_stand_in
    return "".join(parts), spans


def _stand_in_phrases(context: Context, source: ProtectedSentence) -> list[Phrase]:
    """The stand-ins that the translation must contain."""
    phrases = []
    for inline, (start, stop) in source.spans.items():
        text = source.text[start:stop]
        # A character that stands alone, such as the & of `&amp;`, would otherwise become a word.
        is_lone_character = inline.kind == "character" and source.text[max(0, start - 1) : stop + 1] == f" {text} "
        if inline.kind == "placeholder" or is_lone_character:
            pattern = stand_in_pattern(inline, text, context.vocabulary.lowercase)
            phrases.append(Phrase((start, stop), text, pattern, is_term=False))
    return phrases


def _term_phrases(context: Context, source: ProtectedSentence, stand_ins: list[Phrase]) -> list[Phrase]:
    """The glossary's terms that the translation must contain. A term may span a lone sign, but no other stand-in."""
    taken = [phrase.span for phrase in stand_ins if phrase.text[0].isalnum() or len(phrase.text) > 1]
    text = upper_same_length(source.text) if source.is_recased else source.text
    phrases = []
    for (start, stop), targets in context.glossary.find(text):
        targets = [target for target in targets if target]  # A soft hyphen, for one, is normalised to nothing.
        if targets and not any(start < other_stop and other_start < stop for other_start, other_stop in taken):
            # A pattern takes long to compile, and a term without room will be reported as missing.
            fitting = [target for target in targets if len(target) <= room_for_terms(source)]
            pattern = _term_pattern(fitting) if fitting else _NEVER
            phrases.append(Phrase((start, stop), (fitting or targets)[0], pattern, is_term=True))
    return phrases


def _term_pattern(targets: list[str]) -> re.Pattern[str]:
    """A pattern for any of a term's translations.

    A term may take an ending, but must begin a word: `Veränderung` is not a form of `Änderung`.
    """
    forms = []
    for target in targets:
        has_spaces_between_words = target[0].lower() != target[0].upper()
        word_start = f"(?<!{LETTER})" if has_spaces_between_words else ""
        forms.append(word_start + r"\s".join(map(re.escape, target.split())))
    return regex.compile("|".join(forms), regex.I)
