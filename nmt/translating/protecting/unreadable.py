"""Turning the characters that the model cannot read into markup, together with their words or quantities."""

import functools
import re
import unicodedata
from typing import NamedTuple

import regex

from nmt.markup.inline import Inline, Segment
from nmt.text.normalizing import normalize
from nmt.text.scripts import PICTURES, UNSPACED
from nmt.text.words import TOKEN
from nmt.translating.alphabet import Alphabet

# Each character is given a class, and `_TOKEN` matches a string of those classes.
_LETTER = "a"
_DIGIT = "9"
_SPACE = " "
_SEPARATOR = "."
_OTHER = "-"
_UNREADABLE_LETTER = "L"  # It takes its whole word along. So does a sign that is part of a word, such as ², ½ or ™.
_UNREADABLE_SIGN = "S"  # It takes along the number that it touches.
_PICTURE = "P"
_TOKEN = re.compile(
    r"(?P<picture>P++)"
    r"|(?P<word>(?:[aL9]|(?<=9)\.(?=9))+)"  # A separator between two digits belongs to the word.
    r"|(?P<sign>S++)"
)

_SIGNED_NUMBER = (
    r"(?<![\w.,])"
    r"(?:(?<!\d )[-+])?"  # After another number, a sign is an operator or the dash of a range.
    r"\d++(?:[.,:/-]\d++)*+(?!\w)"
)
_IS_PICTURE = regex.compile(f"[{PICTURES}]")
_IS_UNSPACED = regex.compile(f"[{UNSPACED}]")
_KEYCAP = re.compile("[#*0-9]\ufe0f?\u20e3")
_PICTURE_PARTS = re.compile("[\u200d\ufe0e\ufe0f\u20e3\U000e0020-\U000e007f]")
_HEART = re.compile("[❤♥💕💖💙💚💛💜]")  # A heart between two words is a verb.
_MAX_UNIT_LENGTH = 5
_OVERLONG_WORD_LENGTH = 80  # A word of this length is protected even if the model can read its letters.


class _ProtectedSpan(NamedTuple):
    """A span of text that bypasses the model. `name` is its placeholder's, or is empty if it needs no stand-in."""

    start: int
    stop: int
    name: str


def protect_unreadable(inlines: Segment, alphabet: Alphabet) -> Segment:
    """The inlines, with what the model cannot read set apart as placeholders and points."""
    result: Segment = []
    for inline in inlines:
        if inline.kind == "text" and (not alphabet.is_readable(inline.text) or _has_overlong_word(inline.text)):
            result += _to_inlines(inline.text, _unreadable_spans(inline.text, alphabet))
        elif inline.kind == "character" and alphabet.readable_form(inline.text) is None:
            result.append(Inline("placeholder", inline.text, inline.raw, "sign"))
        else:
            result.append(inline)
    return result


def protect_numbers(inlines: Segment) -> Segment:
    """The inlines, with each number and its sign set apart as a placeholder."""
    result: Segment = []
    for inline in inlines:
        if inline.kind == "text":
            numbers = re.finditer(_SIGNED_NUMBER, inline.text)
            result += _to_inlines(inline.text, [_ProtectedSpan(*number.span(), "quantity") for number in numbers])
        else:
            result.append(inline)
    return result


def protect_names(inlines: Segment, names: frozenset[str]) -> Segment:
    """The inlines, with each of these words or signs set apart as a placeholder."""
    result: Segment = []
    for inline in inlines:
        if inline.kind == "text":
            tokens = (token for token in TOKEN.finditer(inline.text) if normalize(token[0]) in names)
            result += _to_inlines(inline.text, [_ProtectedSpan(token.start(), token.end(), "word") for token in tokens])
        else:
            result.append(inline)
    return result


def _has_overlong_word(text: str) -> bool:
    if len(text) < _OVERLONG_WORD_LENGTH:
        return False
    return max(map(len, text.split(" "))) >= _OVERLONG_WORD_LENGTH and text.isascii()


def _unreadable_spans(text: str, alphabet: Alphabet) -> list[_ProtectedSpan]:
    """The spans of a text that must bypass the model, from left to right."""
    classes = list(_classify(text, alphabet))
    for start, stop in alphabet.added_word_spans(text):
        classes[start:stop] = _LETTER * (stop - start)
    tokens = list(_TOKEN.finditer("".join(classes)))
    numbers = [token for token in tokens if token[0].startswith(_DIGIT)]
    number_stop_by_start = {token.start(): token.end() for token in numbers}
    number_start_by_stop = {token.end(): token.start() for token in numbers if token[0].endswith(_DIGIT)}

    spans: list[_ProtectedSpan] = []
    for token in tokens:
        start, stop = token.span()
        # Find the far ends of the numbers that touch the token, or are one space away from it.
        number_start = number_start_by_stop.get(start)
        if number_start is None and text[start - 1 : start].isspace():
            number_start = number_start_by_stop.get(start - 1)
        number_stop = number_stop_by_start.get(stop)
        if number_stop is None and text[stop : stop + 1].isspace():
            number_stop = number_stop_by_start.get(stop + 1)

        if token["picture"]:
            is_verb = _HEART.match(text, start) and _is_between_words(text, start, stop)
            span = _ProtectedSpan(start, stop, "sign" if is_verb else "")
        elif token["sign"] and (number_start is not None or number_stop is not None):
            quantity_start = start if number_start is None else number_start
            quantity_stop = stop if number_stop is None else number_stop
            span = _ProtectedSpan(quantity_start, quantity_stop, "quantity")
        elif token["sign"]:
            span = _ProtectedSpan(start, stop, "sign" if _is_between_words(text, start, stop) else "")
        elif _UNREADABLE_LETTER not in token[0] and stop - start < _OVERLONG_WORD_LENGTH:
            continue
        elif number_start is not None and _is_unit(text[start:stop]):
            span = _ProtectedSpan(number_start, stop, "quantity")
        else:
            span = _ProtectedSpan(start, stop, "quantity" if text[start].isnumeric() else "word")

        if spans and _belong_together(text, spans[-1], span):
            spans[-1] = _merge(spans[-1], span)
        else:
            spans.append(span)
    return spans


def _classify(text: str, alphabet: Alphabet) -> str:
    """A string as long as `text`, which has the class of each character."""

    def class_of(character: str) -> str:
        if _IS_PICTURE.match(character):
            return _PICTURE
        if alphabet.readable_form(character) is None:
            return _UNREADABLE_LETTER if _is_part_of_a_word(character) else _UNREADABLE_SIGN
        if character.isdecimal():
            return _DIGIT
        if _is_part_of_a_word(character) and not _IS_UNSPACED.match(character):
            return _LETTER
        if character.isspace():
            return _SPACE
        return _SEPARATOR if character in ".," else _OTHER

    class_by_character = {character: class_of(character) for character in set(text)}
    classes = [class_by_character[character] for character in text]
    for keycap in _KEYCAP.finditer(text):
        classes[keycap.start()] = _PICTURE
    for index, character in enumerate(text[1:], 1):
        if classes[index - 1] == _PICTURE and _PICTURE_PARTS.match(character):
            classes[index] = _PICTURE
        elif unicodedata.combining(character):  # The model reads a letter and its accent as one character.
            composed = unicodedata.normalize("NFC", text[index - 1 : index + 1])
            if len(composed) == 1:
                classes[index - 1] = classes[index] = class_of(composed)
    return "".join(classes)


@functools.lru_cache(10_000)
def _is_part_of_a_word(character: str) -> bool:
    is_raised_or_lowered = unicodedata.decomposition(character).startswith(("<super>", "<sub>", "<square>"))
    return unicodedata.category(character)[0] in "LMN" or is_raised_or_lowered or character in "®℃℉\\^_"


def _is_unit(word: str) -> bool:
    """Whether a word after a number is a unit such as `µm`, `m²` or `kΩ`, and not a name."""
    return len(word) <= _MAX_UNIT_LENGTH and not (len(word) > 2 and word.istitle() and word.isalpha())


def _is_between_words(text: str, start: int, stop: int) -> bool:
    before, after = text[max(0, start - 2) : start], text[stop : stop + 2]
    return bool(re.fullmatch(r"\w\s", before) and re.fullmatch(r"\s\w", after))


def _belong_together(text: str, first: _ProtectedSpan, second: _ProtectedSpan) -> bool:
    """Whether two spans overlap, touch and are of one sort, or are placeholders with only a joining sign between."""
    if first.stop >= second.start:
        return bool(first.name) == bool(second.name) or first.stop > second.start
    return bool(first.name and second.name) and text[first.stop : second.start] in (" ", "-", "/", "\xa0")


def _merge(first: _ProtectedSpan, second: _ProtectedSpan) -> _ProtectedSpan:
    return _ProtectedSpan(first.start, max(first.stop, second.stop), first.name or second.name)


def _to_inlines(text: str, spans: list[_ProtectedSpan]) -> Segment:
    """Cut a text into inlines, with markup for each of the spans."""
    inlines = []
    end = 0
    for start, stop, name in spans:
        if start > end:
            inlines.append(Inline("text", text[end:start]))
        raw = text[start:stop]
        if name:
            inlines.append(Inline("placeholder", raw, raw, name))
        elif text[start - 1 : start].isalnum() and text[stop : stop + 1].isalnum():
            inlines.append(Inline("break", " ", raw))
        else:
            inlines.append(Inline("point", "", raw))
        end = stop
    if end < len(text):
        inlines.append(Inline("text", text[end:]))
    return inlines
