"""Finding the sentences that are plainly not in the source language. A model would invent a translation of them."""

from collections.abc import Sequence

import regex

from nmt.text.identifying import FUNCTION_WORDS, is_another_language, other_function_words
from nmt.text.normalizing import normalize
from nmt.text.scripts import UNSPACED
from nmt.translating.context import Context

_WORD = regex.compile(rf"[{UNSPACED}]{{1,2}}|[^\W\d_{UNSPACED}]+")
_ALL_FUNCTION_WORDS = frozenset().union(*FUNCTION_WORDS.values())
_FEWEST_WORDS = 4  # A shorter line may well be a name or a loan word. Three do if one is a foreign function word.
_TELLING = 3  # So many function words of one other language, and none of its own, leave no doubt.
_PIECES_OF_A_STRANGE_WORD = 2.5
_ODDS, _ODDS_WITH_A_HINT = 1000, 100  # A hint is a foreign function word, in a line that is not just a name.
_IN_NAMES = {"der", "den", "del", "des", "dos", "van", "von"}
_LONGEST_SAMPLE = 1000


def find_foreign(context: Context, sentences: Sequence[str]) -> list[bool]:
    """Whether each sentence of a line is foreign. One that is too short to tell goes with the line."""
    verdicts = [_is_foreign(context, sentence) for sentence in sentences]
    if len(sentences) > 1 and None in verdicts:
        of_the_line = _is_foreign(context, " ".join(sentences))
        verdicts = [of_the_line if verdict is None else verdict for verdict in verdicts]
    return [bool(verdict) for verdict in verdicts]


def _is_foreign(context: Context, text: str) -> bool | None:
    """None if the text is too short to tell. Function words settle most lines, without the slower identifier."""
    text, own_words = text[:_LONGEST_SAMPLE], FUNCTION_WORDS.get(context.source_language, frozenset())
    words = _WORD.findall(text.lower())
    distinct = set(words)
    own, foreign = len(distinct & own_words), len((distinct & _ALL_FUNCTION_WORDS) - own_words)
    if own and foreign <= own:
        return False
    if len(words) < (_FEWEST_WORDS - 1 if foreign else _FEWEST_WORDS):
        return None
    if not text.isupper() and all(word[0].isupper() for word in _WORD.findall(text)):
        return None  # It is a row of names, or a title.
    if other_function_words(distinct, context.source_language) >= _TELLING:
        return True
    looks_familiar = not foreign and "".join(words).isascii()
    if looks_familiar and len(context.encode(normalize(" ".join(words)))) < _PIECES_OF_A_STRANGE_WORD * len(words):
        return False
    is_no_name = any(word.islower() and word not in _IN_NAMES for word in _WORD.findall(text) if len(word) > 2)
    has_hint = foreign and not own and is_no_name
    return is_another_language(text, context.source_language, _ODDS_WITH_A_HINT if has_hint else _ODDS)
