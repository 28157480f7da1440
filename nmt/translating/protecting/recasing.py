"""Respelling text in capitals with each word in the case that the model knows best, and back again afterwards."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import pairwise

from nmt.text.words import ALPHABETIC
from nmt.vocabulary import Vocabulary

_STOP = re.compile(r"[.!?…]\W{0,5}$")
_MIN_CAPITALS = 4  # A text with fewer is an abbreviation, such as OK, unless it is written as a sentence.
_SHORT_SENTENCE = re.compile(r"[^\W\d_]{2}[.!?]\s*$")


def needs_recasing(text: str) -> bool:
    """Whether a text is in capitals, and is more than an abbreviation."""
    if text[1:].islower() or not is_in_capitals(text):
        return False
    return sum(map(str.isupper, text)) >= _MIN_CAPITALS or bool(_SHORT_SENTENCE.search(text))


def is_in_capitals(text: str) -> bool:
    """Whether a text is in capitals, apart from the odd `km` or `McDONALD`."""
    words = text.replace("ß", "").split()  # Many people leave ß as it is among capitals.
    upper_count = sum(map(str.isupper, words))
    return upper_count > 0 and upper_count > 2 * sum(word != word.upper() for word in words)


def recase(words: list[str], vocabulary: Vocabulary) -> list[str]:
    """Give each word of a sentence in capitals the form with the fewest pieces. Small letters win a tie."""

    def best_form(match: re.Match[str], is_first_word: bool) -> str:
        word = match[0]
        if not is_in_capitals(word):
            return word
        small_forms = [word.lower(), word.lower().replace("ss", "ß")]
        forms = [*map(str.capitalize, small_forms), word]
        opens_sentence = is_first_word and not ALPHABETIC.search(match.string[: match.start()])
        if word != "I" and not opens_sentence:
            forms = small_forms + forms
        return min(forms, key=lambda form: len(vocabulary.encode_source([form])[0]))

    result = []
    for sentence in _sentences(words):
        if is_in_capitals(" ".join(sentence)):
            for index, word in enumerate(sentence):
                result.append(ALPHABETIC.sub(partial(best_form, is_first_word=index == 0), word))
        else:
            result += sentence
    return result


def upper_same_length(text: str) -> str:
    """Put a text in capitals without changing any offset. A letter such as ß, whose capital is longer, stays."""
    capitals = map(str.upper, text)
    return "".join(capital if len(capital) == 1 else letter for letter, capital in zip(text, capitals, strict=True))


def words_not_in_capitals(text: str) -> set[str]:
    """The odd words, such as `km`, that a text in capitals does not have in capitals."""
    return {word for word in ALPHABETIC.findall(text) if not is_in_capitals(word)}


def upper_except(text: str, exceptions: set[str]) -> str:
    """Put a translation in capitals, except for these words."""
    return ALPHABETIC.sub(lambda match: match[0] if match[0] in exceptions else match[0].upper(), text)


def _sentences(words: list[str]) -> Iterator[list[str]]:
    ends = [index + 1 for index, word in enumerate(words) if _STOP.search(word)]
    return (words[start:end] for start, end in pairwise([0, *ends, len(words)]))
