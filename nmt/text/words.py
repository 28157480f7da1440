"""Where words begin and end, in any script."""

import re

Span = tuple[int, int]  # A span is the offset of its first character, and that of the one after its last.

UNSPACED = "\u2e80-\u9fff\uf900-\ufaff"  # In these scripts any character may begin a word.
PICTURES = "\u2600-\u27bf\u2b00-\u2bff\u231a\u231b\u23e9-\u23fa\U0001f000-\U0001faff"

# Unlike `\w`, this takes in accents and vowel signs. Like `\w`, it takes in digits.
LETTER = rf"[^\s!-/:-@\[-`{{-~¡-©«-´¶-¹»-¿×÷\u2010-\u2bff\uff01-\uff20।؟،{UNSPACED}{PICTURES}]"
TOKEN = re.compile(rf"{LETTER}+|\S")  # A token is a word or a sign.
# A line of spaces, joiners and direction marks only looks blank, and would draw invented text.
INVISIBLE = re.compile("[\\s\xad\u061c\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff]*")
ALPHABETIC = re.compile(r"[^\W\d_]+")
_UNBROKEN = re.compile(r"\S+")


def is_letter(character: str) -> bool:
    """Whether this is a letter or digit of a script that puts spaces between its words."""
    return character.isalnum() and character < "\u2e80"


def word_spans(text: str) -> list[Span]:
    """The span of each of `text.split()`."""
    return [word.span() for word in _UNBROKEN.finditer(text)]
