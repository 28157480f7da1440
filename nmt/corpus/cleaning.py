"""Deciding which pairs to train on. Pairs are dropped whole, and the verdict never depends on how they were batched."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from nmt.corpus.chunks import Chunk, Mending, Repair, Verdict, isin_sorted
from nmt.corpus.noise.filtering import NoiseFilter
from nmt.corpus.noise.repairs import fix_encoding, is_garbled, is_tokenized, may_be_faulty, remove_stray_markup
from nmt.corpus.readers import Part
from nmt.corpus.workers import ordered_map
from nmt.system import Progress

MAX_RATIO = 2.5
_RATIO_SLACK = 10  # So many characters are added to both sides, so that "Hi." may be "Grüß Gott!"
_MAX_PIECE_CHARACTERS = 16


class _RawChunk(NamedTuple):
    """Consecutive pairs of one part, as its reader yields them."""

    part_index: int
    sources: list[str]
    targets: list[str]


def clean(
    parts: Sequence[Part],
    *,
    max_length: int,
    max_ratio: float,
    noise: NoiseFilter | None,
    cores: int,
    progress: Progress,
) -> Iterator[Chunk]:
    """Read the parts in order, and yield their pairs with a verdict on each. Without a filter, noise is kept."""
    judge = partial(_judge, max_length=max_length, max_ratio=max_ratio, keep_noise=noise is None)
    chunks = _drop_repeats(_numbered(ordered_map(judge, _read_chunks(parts), cores), progress), parts)
    if noise is None:
        return chunks
    return _drop_repeats(noise.filter(chunks), parts)  # A pair that has been turned round may repeat another.


def _numbered(judged: Iterable[tuple[_RawChunk, Chunk]], progress: Progress) -> Iterator[Chunk]:
    """Tell each chunk where it stands in its part."""
    lines_read: Counter[int] = Counter()
    for raw, chunk in judged:
        chunk.part_index = raw.part_index
        chunk.first_line = lines_read[raw.part_index] + 1
        lines_read[raw.part_index] += chunk.size
        progress("Reading pairs", lines_read.total(), None)
        yield chunk


def _drop_repeats(chunks: Iterable[Chunk], parts: Sequence[Part]) -> Iterator[Chunk]:
    seen_by_direction = {(part.source, part.target): _HashSet() for part in parts}
    for chunk in chunks:
        part = parts[chunk.part_index]
        rows = np.flatnonzero(chunk.kept)
        is_new = seen_by_direction[part.source, part.target].add(chunk.hashes[rows])
        chunk.verdicts[rows[~is_new]] = Verdict.REPEATED
        yield chunk


def _read_chunks(parts: Sequence[Part]) -> Iterator[_RawChunk]:
    for part_index, part in enumerate(parts):
        for sources, targets in part.batches():
            if sources:
                yield _RawChunk(part_index, sources, targets)


def _judge(raw: _RawChunk, max_length: int, max_ratio: float, keep_noise: bool) -> Chunk:
    """Judge each pair by itself. Where several verdicts apply, the last is the reason."""
    chunk = Chunk.from_lines(raw.sources, raw.targets) if keep_noise else _repaired(raw)
    _judge_lengths(chunk, max_length, max_ratio)
    return chunk


def _repaired(raw: _RawChunk) -> Chunk:
    """Mend garbled characters and stray markup, and drop the pairs that are tokenised or stay garbled."""
    sources, targets, repairs = list(raw.sources), list(raw.targets), []
    verdicts = np.zeros(len(raw.sources), np.uint8)
    for row, pair in enumerate(zip(raw.sources, raw.targets, strict=True)):
        if not (may_be_faulty(pair[0]) or may_be_faulty(pair[1])):
            continue
        decoded = fix_encoding(pair[0]), fix_encoding(pair[1])
        if decoded != pair:
            repairs.append(Repair(Mending.GARBLED_CHARACTERS, row, *pair))
        source, target = decoded
        if is_garbled(source) or is_garbled(target):
            verdicts[row] = Verdict.GARBLED
        else:
            if is_tokenized(source) or is_tokenized(target):
                verdicts[row] = Verdict.TOKENISED
            source, target = remove_stray_markup(source, target)
            if (source, target) != decoded:
                repairs.append(Repair(Mending.STRAY_MARKUP, row, *decoded))
        sources[row], targets[row] = source, target
    return replace(Chunk.from_lines(sources, targets), verdicts=verdicts, repairs=repairs)


def _judge_lengths(chunk: Chunk, max_length: int, max_ratio: float) -> None:
    """Drop the pairs that are lopsided, too long or empty."""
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
