"""Cutting a line into sentences, and a sentence into parts that the model can take. No word is ever left out."""

import re

from nmt.text.normalizing import normalize
from nmt.text.sentences import split_sentences
from nmt.vocabulary import Vocabulary

_PAUSES = re.compile("[,;:–—،] |[，、；：]"), re.compile(" ")


def split_line(
    line: str, vocabulary: Vocabulary, most: int, language: str | None = None
) -> tuple[list[list[int]], bool]:
    """The ids of each sentence of `line`, in parts of at most `most` pieces, and whether a sentence had to be cut."""
    sentences = parts_of(normalize(line), vocabulary, most, language)
    encoded = vocabulary.encode_source(part for sentence in sentences for part in sentence)
    parts = [ids[start : start + most] for ids in encoded for start in range(0, len(ids), most)]  # a character's bytes
    return parts, len(parts) > len(sentences)


def parts_of(text: str, vocabulary: Vocabulary, most: int, language: str | None) -> list[list[str]]:
    """Each sentence, in parts that have at most `most` pieces, or one character."""

    def parts(text: str) -> list[str]:
        if len(text) == 1 or len(vocabulary.encode_source([text])[0]) <= most:
            return [text]
        cut = _middle(text)
        return [part for half in (text[:cut].strip(), text[cut:].strip()) if half for part in parts(half)]

    return [parts(sentence) for sentence in split_sentences(text, language)]


def _middle(text: str) -> int:
    """Where to halve: near the middle, at a pause if there is one, else between words, else between characters."""
    for pause in _PAUSES:
        if places := [found.end() for found in pause.finditer(text, len(text) // 4, 3 * len(text) // 4)]:
            return min(places, key=lambda place: abs(2 * place - len(text)))
    return len(text) // 2
