"""From a sentence to its ids. For a small model, SentencePiece would take a noticeable share of the time."""

import functools

from nmt.vocabulary import Vocabulary

_CACHED_WORDS = 20_000
_MAX_CACHED_LENGTH = 40  # A longer word is unlikely to come again, and could be a whole text without spaces.


class SourceEncoder:
    """Encodes as the vocabulary does, but remembers the ids of recent words if a word always has the same ones."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._is_wordwise = vocabulary.wordwise
        self._encode = functools.partial(vocabulary.encode_line, target=False)
        self._encode_word = functools.lru_cache(_CACHED_WORDS)(self._encode)

    def __call__(self, text: str) -> list[int]:
        """`text` has been through `normalize` already."""
        if not self._is_wordwise or "▁" in text:  # SentencePiece takes that mark for a space.
            return self._encode(text)
        ids = []
        for word in text.split(" "):
            ids += self._encode_word(word) if len(word) <= _MAX_CACHED_LENGTH else self._encode(word)
        return ids
