"""Finding the sentences that are plainly not in the source language. A model would invent a translation of them."""

from collections.abc import Sequence

import regex

from nmt.text.identifying import FUNCTION_WORDS, count_foreign_function_words, is_another_language
from nmt.text.normalizing import normalize
from nmt.text.scripts import UNSPACED
from nmt.text.words import ALPHABETIC
from nmt.translating.context import Context

_WORD = regex.compile(rf"[{UNSPACED}]{{1,2}}|[^\W\d_{UNSPACED}]+")
_ALL_FUNCTION_WORDS = frozenset().union(*FUNCTION_WORDS.values())
_MIN_WORDS = 4  # A shorter line may well be a name or a loan word.
_MIN_WORDS_WITH_FOREIGN_FUNCTION_WORD = 3
_DECISIVE_FUNCTION_WORDS = 3  # This many of one other language, and none of the source language, leave no doubt.
_PIECES_PER_UNFAMILIAR_WORD = 2.5
_MIN_ODDS = 1000  # The language identifier must favour another language by this much.
_MIN_ODDS_WITH_HINT = 100  # A hint is a foreign function word, in a line that is not just a name.
_NAME_PARTICLES = {"der", "den", "del", "des", "dos", "van", "von"}
_MAX_CHARACTERS = 1000  # The rest of a longer text is not examined.


def find_foreign(context: Context, parts: Sequence[str], sentences: Sequence[slice]) -> list[bool]:
    """Whether each part of a line is foreign. `sentences` says which parts were cut from one sentence.

    Every part of a foreign sentence is foreign. A part that is too short to judge takes the line's verdict.
    """
    verdicts = [_is_foreign(context, part) for part in parts]
    for sentence in sentences:
        count, text = len(parts[sentence]), "".join(parts[sentence])
        if count > 1 and len(text) <= _MAX_CHARACTERS and _is_foreign(context, text):
            verdicts[sentence] = [True] * count
    if len(parts) > 1 and None in verdicts:
        line_verdict = _is_foreign(context, " ".join(parts))
        verdicts = [line_verdict if verdict is None else verdict for verdict in verdicts]
    return [bool(verdict) for verdict in verdicts]


def _words(text: str) -> list[str]:
    return (ALPHABETIC if text.isascii() else _WORD).findall(text)  # The two agree on ASCII, and the first is faster.


def _is_foreign(context: Context, text: str) -> bool | None:
    """Whether a text is not in the source language, or None if it gives too little to judge by.

    Function words decide most lines, without the slower language identifier.
    """
    text = text[:_MAX_CHARACTERS]
    words = _words(text.lower())
    distinct = set(words)
    native_words = FUNCTION_WORDS.get(context.source_language, frozenset())
    native_count = len(distinct & native_words)
    foreign_count = len((distinct & _ALL_FUNCTION_WORDS) - native_words)
    if native_count and foreign_count <= native_count:
        return False

    min_words = _MIN_WORDS_WITH_FOREIGN_FUNCTION_WORD if foreign_count else _MIN_WORDS
    if len(words) < min_words:
        return None
    if not text.isupper() and all(word[0].isupper() for word in _words(text)):
        return None  # The text is a row of names, or a title.
    if count_foreign_function_words(distinct, context.source_language) >= _DECISIVE_FUNCTION_WORDS:
        return True
    if not foreign_count and "".join(words).isascii():
        piece_count = len(context.encode(normalize(" ".join(words))))
        if piece_count < _PIECES_PER_UNFAMILIAR_WORD * len(words):
            return False

    is_more_than_a_name = any(word.islower() and word not in _NAME_PARTICLES for word in _words(text) if len(word) > 2)
    has_hint = foreign_count and not native_count and is_more_than_a_name
    return is_another_language(text, context.source_language, _MIN_ODDS_WITH_HINT if has_hint else _MIN_ODDS)
