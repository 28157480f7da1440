"""Text in capitals, respelt in the case that the model knows each word in."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import pairwise

from nmt.text.words import ALPHABETIC
from nmt.vocabulary import Vocabulary

_STOP = re.compile(r"[.!?…]\W{0,5}$")
_FEWEST_LETTERS = 4  # Fewer are an abbreviation, such as OK.


def needs_recasing(text: str) -> bool:
    return not text[1:].islower() and is_in_capitals(text) and sum(map(str.isupper, text)) >= _FEWEST_LETTERS


def is_in_capitals(text: str) -> bool:
    """Whether the text is in capitals, but for the odd `km` or `McDONALD`."""
    words = text.replace("ß", "").split()  # which many leave as it is
    capitals = sum(map(str.isupper, words))
    return capitals > 0 and capitals > 2 * sum(word != word.upper() for word in words)


def recased(words: list[str], vocabulary: Vocabulary) -> list[str]:
    """In a sentence in capitals, each word takes the form with the fewest pieces, and small letters in a tie."""

    def usual(found: re.Match[str], begins: bool) -> str:
        if not is_in_capitals(word := found[0]):
            return word
        small = [word.lower(), word.lower().replace("ss", "ß")]
        forms = [] if word == "I" or (begins and not ALPHABETIC.search(found.string[: found.start()])) else small
        forms = [*forms, *map(str.capitalize, small), word]
        return min(forms, key=lambda form: len(vocabulary.encode_source([form])[0]))

    done = []
    for sentence in _sentences(words):
        if is_in_capitals(" ".join(sentence)):
            sentence = [ALPHABETIC.sub(partial(usual, begins=not place), word) for place, word in enumerate(sentence)]
        done += sentence
    return done


def raised(text: str) -> str:
    """In capitals, letter for letter."""
    return "".join(big if len(big := letter.upper()) == 1 else letter for letter in text)


def in_capitals_like(text: str, source: str) -> str:
    """What the source left in small letters stays so."""
    kept = {word for word in ALPHABETIC.findall(source) if not is_in_capitals(word)}
    return ALPHABETIC.sub(lambda word: word[0] if word[0] in kept else word[0].upper(), text)


def _sentences(words: list[str]) -> Iterator[list[str]]:
    ends = [place for place, word in enumerate(words, 1) if _STOP.search(word)]
    return (words[start:end] for start, end in pairwise([0, *ends, len(words)]))
