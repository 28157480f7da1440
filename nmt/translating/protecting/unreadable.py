"""Carrying a character that the model cannot read around it, together with its word or its quantity."""

import functools
import re
import unicodedata
from typing import NamedTuple

import regex

from nmt.markup.inline import Inline, Segment
from nmt.text.scripts import PICTURES, UNSPACED
from nmt.translating.alphabet import Alphabet

# Each character is given a class, and the patterns below work on a string of those classes.
_LETTER, _DIGIT, _SPACE, _SEPARATOR, _OTHER = "a", "9", " ", ".", "-"
_LOST_LETTER = "L"  # It takes its whole word along. So does a sign that is part of a word, such as ², ½ or ™.
_LOST_SIGN = "S"  # It takes along the number that it touches.
_PICTURE = "P"
_TOKEN = re.compile(r"(?P<picture>P++)|(?P<word>(?:[aL9]|(?<=9)\.(?=9))++)|(?P<sign>S++)")
_NUMBER = re.compile(r"\d++(?:[.,:/-]\d++)*+")
_IS_PICTURE = regex.compile(f"[{PICTURES}]")
_IS_UNSPACED = regex.compile(f"[{UNSPACED}]")
_KEYCAP = re.compile("[#*0-9]\ufe0f?\u20e3")
_PICTURE_PARTS = re.compile("[\u200d\ufe0e\ufe0f\u20e3\U000e0020-\U000e007f]")
_HEART = re.compile("[❤♥💕💖💙💚💛💜]")  # A heart between two words is a verb.
_LONGEST_UNIT, _LONGEST_WORD = 5, 80


class _Stretch(NamedTuple):
    """A stretch of text to carry over. Its `name` is that of the placeholder, or is empty for a mere sign."""

    start: int
    stop: int
    name: str


def carry_unreadable(inlines: Segment, alphabet: Alphabet) -> Segment:
    """The inlines, with what the model cannot read set apart as placeholders and points."""
    result: Segment = []
    for inline in inlines:
        if inline.kind == "text" and (not alphabet.is_plain(inline.text) or _has_endless_word(inline.text)):
            result += _set_apart(inline.text, _runs(inline.text, alphabet))
        elif inline.kind == "character" and alphabet.reading(inline.text) is None:
            result.append(Inline("placeholder", inline.text, inline.raw, "sign"))
        else:
            result.append(inline)
    return result


def carry_numbers(inlines: Segment) -> Segment:
    """The inlines, with each number and its sign set apart as a placeholder."""
    result: Segment = []
    for inline in inlines:
        if inline.kind == "text":
            numbers = re.finditer(rf"(?<![\w.,])(?:(?<!\d )[-+])?{_NUMBER.pattern}(?!\w)", inline.text)
            result += _set_apart(inline.text, [_Stretch(*number.span(), "quantity") for number in numbers])
        else:
            result.append(inline)
    return result


def _has_endless_word(text: str) -> bool:
    return len(text) >= _LONGEST_WORD and max(map(len, text.split(" "))) >= _LONGEST_WORD and text.isascii()


def _runs(text: str, alphabet: Alphabet) -> list[_Stretch]:
    tokens = list(_TOKEN.finditer(_classes(text, alphabet)))
    numbers = [token for token in tokens if token[0][0] == _DIGIT]
    number_from = {token.start(): token.end() for token in numbers}
    number_to = {token.end(): token.start() for token in numbers if token[0][-1] == _DIGIT}
    runs: list[_Stretch] = []
    for token in tokens:
        start, stop = token.span()
        before = number_to.get(start, number_to.get(start - 1) if text[start - 1 : start].isspace() else None)
        after = number_from.get(stop, number_from.get(stop + 1) if text[stop : stop + 1].isspace() else None)
        if token["picture"]:
            is_verb = _HEART.match(text, start) and _is_between_words(text, start, stop)
            run = _Stretch(start, stop, "sign" if is_verb else "")
        elif token["sign"] and (before is not None or after is not None):
            run = _Stretch(start if before is None else before, stop if after is None else after, "quantity")
        elif token["sign"]:
            run = _Stretch(start, stop, "sign" if _is_between_words(text, start, stop) else "")
        elif _LOST_LETTER not in token[0] and stop - start < _LONGEST_WORD:
            continue
        elif before is not None and _is_unit(text[start:stop]):
            run = _Stretch(before, stop, "quantity")
        else:
            run = _Stretch(start, stop, "quantity" if text[start].isnumeric() else "word")
        runs.append(_joined(runs.pop(), run) if runs and _belong_together(text, runs[-1], run) else run)
    return runs


def _classes(text: str, alphabet: Alphabet) -> str:
    def class_of(character: str) -> str:
        if _IS_PICTURE.match(character):
            return _PICTURE
        if alphabet.reading(character) is None:
            return _LOST_LETTER if _is_part_of_a_word(character) else _LOST_SIGN
        if character.isdecimal():
            return _DIGIT
        if _is_part_of_a_word(character) and not _IS_UNSPACED.match(character):
            return _LETTER
        return _SPACE if character.isspace() else _SEPARATOR if character in ".," else _OTHER

    known = {character: class_of(character) for character in set(text)}
    classes = [known[character] for character in text]
    for keycap in _KEYCAP.finditer(text):
        classes[keycap.start()] = _PICTURE
    for place, character in enumerate(text[1:], 1):
        if classes[place - 1] == _PICTURE and _PICTURE_PARTS.match(character):
            classes[place] = _PICTURE
        elif unicodedata.combining(character):  # The model reads a letter and its accent as one character.
            composed = unicodedata.normalize("NFC", text[place - 1 : place + 1])
            if len(composed) == 1:
                classes[place - 1] = classes[place] = class_of(composed)
    return "".join(classes)


@functools.lru_cache(10_000)
def _is_part_of_a_word(character: str) -> bool:
    is_raised_or_lowered = unicodedata.decomposition(character).startswith(("<super>", "<sub>", "<square>"))
    return unicodedata.category(character)[0] in "LMN" or is_raised_or_lowered or character in "®℃℉\\^_"


def _is_unit(word: str) -> bool:
    """Whether a word after a number is a unit such as `µm`, `m²` or `kΩ`, and not a name."""
    return len(word) <= _LONGEST_UNIT and not (len(word) > 2 and word.istitle() and word.isalpha())


def _is_between_words(text: str, start: int, stop: int) -> bool:
    before, after = text[max(0, start - 2) : start], text[stop : stop + 2]
    return bool(re.fullmatch(r"\w\s", before) and re.fullmatch(r"\s\w", after))


def _belong_together(text: str, first: _Stretch, second: _Stretch) -> bool:
    if first.stop >= second.start:
        return bool(first.name) == bool(second.name) or first.stop > second.start
    return bool(first.name and second.name) and text[first.stop : second.start] in (" ", "-", "/", "\xa0")


def _joined(first: _Stretch, second: _Stretch) -> _Stretch:
    return _Stretch(first.start, max(first.stop, second.stop), first.name or second.name)


def _set_apart(text: str, runs: list[_Stretch]) -> Segment:
    inlines, end = [], 0
    for start, stop, name in runs:
        if start > end:
            inlines.append(Inline("text", text[end:start]))
        raw, end = text[start:stop], stop
        if name:
            inlines.append(Inline("placeholder", raw, raw, name))
        elif text[start - 1 : start].isalnum() and text[stop : stop + 1].isalnum():
            inlines.append(Inline("break", " ", raw))
        else:
            inlines.append(Inline("point", "", raw))
    if end < len(text):
        inlines.append(Inline("text", text[end:]))
    return inlines
