"""Deciding which pairs to train on. Pairs are dropped whole, and the verdict never depends on how they were batched."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from nmt.corpus.chunks import Chunk, Verdict, isin_sorted
from nmt.corpus.readers import Part
from nmt.corpus.workers import ordered_map

MAX_RATIO = 2.5
_RATIO_SLACK = 10  # So many characters are added to both sides, so that "Hi." may be "Grüß Gott!"
_MAX_PIECE_CHARACTERS = 16


class _RawChunk(NamedTuple):
    """Consecutive pairs of one part, as its reader yields them."""

    part_index: int
    sources: list[str]
    targets: list[str]


def clean(parts: Sequence[Part], *, max_length: int, max_ratio: float, cores: int) -> Iterator[Chunk]:
    """Read the parts in order, and yield their pairs with a verdict on each."""
    seen_by_direction = {(part.source, part.target): _HashSet() for part in parts}
    lines_read = [0] * len(parts)
    judge = partial(_judge_lengths, max_length=max_length, max_ratio=max_ratio)
    for raw, chunk in ordered_map(judge, _read_chunks(parts), cores):
        chunk.part_index = raw.part_index
        chunk.first_line = lines_read[raw.part_index] + 1
        lines_read[raw.part_index] += chunk.size

        part = parts[raw.part_index]
        rows = np.flatnonzero(chunk.kept)
        is_new = seen_by_direction[part.source, part.target].add(chunk.hashes[rows])
        chunk.verdicts[rows[~is_new]] = Verdict.REPEATED
        yield chunk


def _read_chunks(parts: Sequence[Part]) -> Iterator[_RawChunk]:
    for part_index, part in enumerate(parts):
        for sources, targets in part.batches():
            if sources:
                yield _RawChunk(part_index, sources, targets)


def _judge_lengths(raw: _RawChunk, max_length: int, max_ratio: float) -> Chunk:
    """Drop the pairs that are lopsided, too long or empty. Where several of these apply, the last is the reason."""
    chunk = Chunk.from_lines(raw.sources, raw.targets)
    shorter = np.minimum(chunk.source.widths, chunk.target.widths).astype(np.int64)
    longer = np.maximum(chunk.source.widths, chunk.target.widths).astype(np.int64)
    chunk.verdicts[longer + _RATIO_SLACK > max_ratio * (shorter + _RATIO_SLACK)] = Verdict.LENGTH_RATIO
    # There is no vocabulary yet, so this drops only the lines that none could fit into `max_length` pieces.
    for side in (chunk.source, chunk.target):
        rows = np.flatnonzero(side.widths >= 2 * max_length)
        for row, line in zip(rows, side.lines(rows), strict=True):
            if line.count(" ") >= max_length or len(line) > _MAX_PIECE_CHARACTERS * max_length:
                chunk.verdicts[row] = Verdict.TOO_LONG
    chunk.verdicts[shorter == 0] = Verdict.EMPTY
    return chunk


class _HashSet:
    """A set of 64-bit hashes at 8 bytes each: a few sorted arrays, which are merged as they grow."""

    def __init__(self) -> None:
        self._levels: list[np.ndarray] = []

    def add(self, hashes: np.ndarray) -> np.ndarray:
        """Add the hashes, and return a mask of those that occur here for the first time."""
        new, rows = np.unique(hashes, return_index=True)
        for level in self._levels:
            is_unseen = ~isin_sorted(new, level)
            new, rows = new[is_unseen], rows[is_unseen]
        while self._levels and len(self._levels[-1]) < 2 * len(new):
            new = np.concatenate([self._levels.pop(), new])
            new.sort()
        if len(new):
            self._levels.append(new)
        is_new = np.zeros(len(hashes), bool)
        is_new[rows] = True
        return is_new
