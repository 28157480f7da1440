"""Turning cleaned text into the id files of prepared data."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nmt.corpus.chunks import Chunk
from nmt.corpus.prepared import OFFSET_TYPE, SIDES, id_type
from nmt.corpus.workers import ordered_map
from nmt.vocabulary import Vocabulary
from nmt.vocabulary.direction import Direction

_MAX_CACHE_BYTES = 64 << 20
_BYTES_PER_ENTRY = 160  # Python spends this much on a word, its ids and their slot in a dict.


class EncodedLines(NamedTuple):
    """The ids of several lines end to end, and the number of ids in each line."""

    ids: np.ndarray
    lengths: np.ndarray

    def with_prefix(self, token: int) -> "EncodedLines":
        """The same lines, with `token` at the start of each that is not empty."""
        has_text = self.lengths > 0
        starts = self.lengths.cumsum() - self.lengths
        return EncodedLines(np.insert(self.ids, starts[has_text], token), self.lengths + has_text)


class ChunkEncoder:
    """Turns the text of a chunk into ids, many lines at once."""

    def __init__(self, vocabulary: Vocabulary, languages: Sequence[tuple[str, str]] = ()) -> None:
        """`languages` has the source and target language of each part."""
        self.vocabulary = vocabulary
        self.directions = [Direction(vocabulary, default=pair) for pair in languages]
        self.dtype = id_type(vocabulary)
        self.word_cache = _WordCache(vocabulary)

    def __call__(self, chunk: Chunk) -> tuple[EncodedLines, EncodedLines]:
        """Encode the sources and the targets, with their language tokens."""
        direction = self.directions[chunk.part_index]
        if not self.vocabulary.wordwise:
            return (
                self._encode_by_line(chunk.source.text, partial(direction.encode, target=False)),
                self._encode_by_line(chunk.target.text, partial(direction.encode, target=True)),
            )
        sources = self.encode(chunk.source.text, target=False)
        targets = self.encode(chunk.target.text, target=True)
        for token in direction.language_tokens().source_prefix:  # Our own vocabularies have one at most.
            sources = sources.with_prefix(token)
        return sources, targets

    def encode(self, text: bytes, *, target: bool) -> EncodedLines:
        """Encode lines that are joined by line feeds, without adding language tokens."""
        if not self.vocabulary.wordwise or "▁".encode() in text:  # SentencePiece takes that mark for a space.
            return self._encode_by_line(text, partial(self.vocabulary.encode_line, target=target))
        # Each line feed becomes a word, whose id is the end of sentence. A numpy string is an array of code points.
        words = (text + b"\n").replace(b"\n", b" \n ").split(b" ")
        ids = np.array(["".join(map(self.word_cache.__getitem__, words))]).view(np.uint32)
        is_line_end = ids == self.vocabulary.eos
        lengths = np.diff(np.flatnonzero(is_line_end), prepend=-1) - 1
        return EncodedLines(ids[~is_line_end].astype(self.dtype), lengths)

    def _encode_by_line(self, text: bytes, encode_line: Callable[[str], list[int]]) -> EncodedLines:
        rows = list(map(encode_line, text.decode().split("\n")))
        return EncodedLines(np.fromiter(chain.from_iterable(rows), self.dtype), np.fromiter(map(len, rows), np.int64))


class _WordCache(dict[bytes, str]):
    """The ids of the words met lately, as the characters of a string, because strings are the quickest to join.

    No piece of our vocabularies spans two words, so a word always has the same ids, and need not be merged anew.
    """

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.size = 0  # This is an estimate in bytes.

    def __missing__(self, word: bytes) -> str:
        if self.size > _MAX_CACHE_BYTES:
            self.clear()
            self.size = 0
        self.size += _BYTES_PER_ENTRY + 3 * len(word)
        ids = [self.vocabulary.eos] if word == b"\n" else self.vocabulary.encode_line(word.decode(), target=True)
        return self.setdefault(word, "".join(map(chr, ids)))


def write_ids(
    folder: Path, chunks: Iterable[Chunk], encoder: ChunkEncoder, *, max_length: int, cores: int
) -> Iterator[tuple[Chunk, np.ndarray]]:
    """Write the kept pairs that have from 1 to `max_length` pieces on both sides.

    Each chunk is yielded with the length of each pair: that of its longer side, or 0 if either side is empty.
    """
    with ExitStack() as stack:
        id_files = [stack.enter_context((folder / f"train.{side}.ids").open("wb")) for side in SIDES]
        offset_files = [stack.enter_context((folder / f"train.{side}.offsets").open("wb")) for side in SIDES]
        for file in offset_files:
            file.write(bytes(OFFSET_TYPE.itemsize))  # The first sentence begins at 0.
        for chunk, (sources, targets) in ordered_map(encoder, chunks, cores):
            has_both_sides = (sources.lengths > 0) & (targets.lengths > 0)
            pair_lengths = np.where(has_both_sides, np.maximum(sources.lengths, targets.lengths), 0)
            fits = chunk.kept & has_both_sides & (pair_lengths <= max_length)
            for side, id_file, offset_file in zip((sources, targets), id_files, offset_files, strict=True):
                offsets = id_file.tell() // side.ids.itemsize + side.lengths[fits].cumsum()
                offset_file.write(offsets.astype(OFFSET_TYPE).tobytes())
                id_file.write(side.ids[fits.repeat(side.lengths)].tobytes())
            yield chunk, pair_lengths
