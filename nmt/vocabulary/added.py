"""Tokens that a fine-tuner added in transformers. They are cut out of a text before SentencePiece sees the rest."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

Chunk = tuple[str, int | None]  # This is some text, and the id of the added token after it, if there is one.


class AddedToken(NamedTuple):
    """The switches have the names and the meanings that they have in transformers."""

    content: str
    # This counts from the first row after the pieces, so it holds when characters are added. None is for a token that
    # is also an ordinary piece.
    row: int | None = None
    special: bool = False  # It is left out of a decoded text.
    normalized: bool = True  # It is looked for in the normalised text, if the tokenizer is a fast one.
    lstrip: bool = False
    rstrip: bool = False
    single_word: bool = False


class AddedTokenFinder:
    """Finds added tokens as transformers does: the leftmost, and of those the longest."""

    def __init__(
        self, tokens: Sequence[AddedToken], ids: Mapping[str, int], normalize: Callable[[str], str] | None
    ) -> None:
        """A fast tokenizer has a `normalize`. One that is written in Python looks only at the text as it is."""
        self._ids = ids
        self._normalize = normalize
        self._word_character = re.compile(r"\w" if normalize else r"[^ ]")
        self._in_raw_text = _TokensByText({t.content: t for t in tokens if not (normalize and t.normalized)})
        self._in_normalized_text = _TokensByText({self.text_of(t): t for t in tokens if normalize and t.normalized})

    def text_of(self, token: AddedToken) -> str:
        """The text that the token stands for."""
        return self._normalize(token.content) if self._normalize and token.normalized else token.content

    def split(self, line: str) -> Iterator[Chunk]:
        for text, token_id in self._split(line, self._in_raw_text):
            if self._normalize and self._in_normalized_text.tokens:
                *chunks, (text, _) = self._split(self._normalize(text), self._in_normalized_text)
                yield from chunks
            yield text, token_id

    def _split(self, line: str, wanted: "_TokensByText") -> Iterator[Chunk]:
        """The last chunk is the rest of the line, which may be empty."""
        start = 0
        for match in wanted.pattern.finditer(line):
            token = wanted.tokens[match[0]]
            neighbours = line[max(0, match.start() - 1) : match.start()] + line[match.end() : match.end() + 1]
            if token.single_word and self._word_character.search(neighbours):
                continue
            text = line[start : match.start()]
            yield text.rstrip() if token.lstrip else text, self._ids[token.content]
            start = match.end()
            if token.rstrip and line.startswith(" ", start):  # A normalised line has no runs of spaces.
                start += 1
        yield line[start:], None


class _TokensByText:
    def __init__(self, tokens: dict[str, AddedToken]) -> None:
        self.tokens = {text: token for text, token in tokens.items() if text}
        longest_first = sorted(self.tokens, key=len, reverse=True)
        self.pattern = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")
