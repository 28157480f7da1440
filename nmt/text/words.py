"""Where words begin and end, in any script."""

import re

import regex

from nmt.text.scripts import HANGUL, PICTURES, UNSPACED

Span = tuple[int, int]  # A span is the offset of its first character, and that of the one after its last.

# This pattern is for the `regex` module, whose `\w` takes in accents, vowel signs and digits.
LETTER = rf"[^\W_{UNSPACED}{PICTURES}]"
TOKEN = regex.compile(rf"{LETTER}+|\S")  # A token is a word or a sign.
# A line of spaces, joiners and direction marks only looks blank, and would draw invented text.
INVISIBLE = re.compile("[\\s\xad\u061c\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff]*")
ALPHABETIC = re.compile(r"[^\W\d_]+")  # This matches a run of letters.
# Korean has spaces, but attaches its particles to whatever stands before them.
_UNSPACED_OR_HANGUL = regex.compile(f"[{UNSPACED}{HANGUL}]")
_NON_SPACE_RUN = re.compile(r"\S+")


def is_letter(character: str) -> bool:
    """Whether a character is a letter or digit of a script that puts spaces between its words."""
    return character.isalnum() and not _UNSPACED_OR_HANGUL.match(character)


def word_spans(text: str) -> list[Span]:
    """The spans of the words that `text.split()` returns."""
    return [word.span() for word in _NON_SPACE_RUN.finditer(text)]
