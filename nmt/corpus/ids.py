"""Turning cleaned text into the id files of prepared data."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from nmt.corpus.cleaning import Chunk
from nmt.corpus.prepared import OFFSET_TYPE, SIDES, id_type
from nmt.corpus.workers import ordered_map
from nmt.vocabulary import Vocabulary
from nmt.vocabulary.direction import Direction

_REMEMBERED_BYTES = 64 << 20
_BYTES_PER_ENTRY = 160  # what Python spends on a word, its ids and their place in a dict


class Encoder:
    """Encodes many lines at once, into flat ids and a length for each line."""

    def __init__(self, vocabulary: Vocabulary, languages: Sequence[tuple[str, str]] = ()) -> None:
        """`languages` are those of each part."""
        self.vocabulary, self.directions = vocabulary, [Direction(vocabulary, default=pair) for pair in languages]
        self.type = id_type(vocabulary)
        self.words = _Words(vocabulary)

    def __call__(self, chunk: Chunk) -> list[tuple[np.ndarray, np.ndarray]]:
        direction, sides = self.directions[chunk.part], ((chunk.source.text, False), (chunk.target.text, True))
        if not self.vocabulary.wordwise:
            return [self._by_line(text, partial(direction.encode, target=target)) for text, target in sides]
        (ids, lengths), target = (self.encode(text, target=target) for text, target in sides)
        for tag in direction.language_tokens().source_prefix:  # ours have one at most
            ids, lengths = np.insert(ids, (lengths.cumsum() - lengths)[lengths > 0], tag), lengths + (lengths > 0)
        return [(ids, lengths), target]

    def encode(self, text: bytes, *, target: bool) -> tuple[np.ndarray, np.ndarray]:
        """The text alone, without tags."""
        if not self.vocabulary.wordwise or "▁".encode() in text:  # SentencePiece takes that mark for a space
            return self._by_line(text, partial(self.vocabulary.encode_line, target=target))
        words = (text + b"\n").replace(b"\n", b" \n ").split(b" ")
        ids = np.array(["".join(map(self.words.__getitem__, words))]).view(np.uint32)
        ends = ids == self.vocabulary.eos
        return ids[~ends].astype(self.type), np.diff(np.flatnonzero(ends), prepend=-1) - 1

    def _by_line(self, text: bytes, encode: Callable[[str], list[int]]) -> tuple[np.ndarray, np.ndarray]:
        rows = list(map(encode, text.decode().split("\n")))
        return np.fromiter(chain.from_iterable(rows), self.type), np.fromiter(map(len, rows), np.int64)


class _Words(dict[bytes, str]):
    """The ids of the words met lately, as the characters of a string, because strings are the quickest to join.

    No piece of our vocabularies spans two words, so a word always has the same ids, and need not be merged anew.
    """

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary, self.size = vocabulary, 0

    def __missing__(self, word: bytes) -> str:
        if self.size > _REMEMBERED_BYTES:
            self.clear()
            self.size = 0
        self.size += _BYTES_PER_ENTRY + 3 * len(word)
        ids = [self.vocabulary.eos] if word == b"\n" else self.vocabulary.encode_line(word.decode(), target=True)
        return self.setdefault(word, "".join(map(chr, ids)))


def write_ids(
    folder: Path, chunks: Iterable[Chunk], encoder: Encoder, *, max_length: int, cores: int
) -> Iterator[tuple[Chunk, np.ndarray]]:
    """Write the kept pairs that fit. Yield each chunk with its pairs' longer lengths, 0 where a side is empty."""
    with ExitStack() as stack:
        id_files, offset_files = (
            [stack.enter_context((folder / f"train.{side}.{kind}").open("wb")) for side in SIDES]
            for kind in ("ids", "offsets")
        )
        for file in offset_files:
            file.write(bytes(OFFSET_TYPE.itemsize))
        for chunk, sides in ordered_map(encoder, chunks, cores):
            (_, source_lengths), (_, target_lengths) = sides
            longer = np.maximum(source_lengths, target_lengths) * (source_lengths > 0) * (target_lengths > 0)
            fits = chunk.kept & (longer > 0) & (longer <= max_length)
            for (ids, lengths), id_file, offset_file in zip(sides, id_files, offset_files, strict=True):
                offsets = id_file.tell() // ids.itemsize + lengths[fits].cumsum()
                offset_file.write(offsets.astype(OFFSET_TYPE).tobytes())
                id_file.write(ids[fits.repeat(lengths)].tobytes())
            yield chunk, longer
