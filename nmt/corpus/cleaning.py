"""Deciding which pairs to train on. Pairs are dropped whole, and the verdict never depends on how they were batched."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import partial
from hashlib import blake2b

import numpy as np
import regex

from nmt.corpus.readers import Part
from nmt.corpus.workers import ordered_map
from nmt.text.normalizing import normalize
from nmt.text.scripts import HAN, HANGUL, KANA

MAX_RATIO = 2.5
_RATIO_SLACK = 10  # characters added to both sides, so that "Hi." may be "Grüß Gott!"
_LONGEST_PIECE = 16
_HAN = regex.compile(HAN)
_SYLLABLE = regex.compile(rf"[\p{{Ethiopic}}{KANA}{HANGUL}]")


class Verdict(IntEnum):
    KEPT = 0
    EMPTY = 1
    TOO_LONG = 2
    LENGTH_RATIO = 3
    REPEATED = 4
    HELD_OUT_SOURCE = 5
    SOURCE_IN_VALIDATION_SET = 6
    SOURCE_IN_TEST_SET = 7
    HELD_OUT_PAIR_REVERSED = 8
    HELD_OUT_IN_ANOTHER_DIRECTION = 9

    @property
    def reason(self) -> str:
        return self.name.lower().replace("_", " ")


@dataclass
class Lines:
    """One side of a chunk, in a form that is cheap to pass between processes."""

    text: bytes  # the normalised lines, joined by line feeds
    keys: np.ndarray  # a 64-bit hash of each line
    widths: np.ndarray  # lengths that compare across scripts
    endings: np.ndarray  # 1 for a question, 2 for an exclamation, else 0

    def pick(self, rows: np.ndarray) -> list[str]:
        lines = self.text.split(b"\n") if len(rows) else []
        return [lines[row].decode() for row in rows.tolist()]


@dataclass
class Chunk:
    """Consecutive pairs of one part, the dropped ones included."""

    source: Lines
    target: Lines
    verdicts: np.ndarray
    part: int = 0
    first_line: int = 1

    @property
    def keys(self) -> np.ndarray:
        return self.source.keys * np.uint64(0x9E3779B97F4A7C15) + self.target.keys

    @property
    def kept(self) -> np.ndarray:
        return self.verdicts == Verdict.KEPT

    @property
    def shapes(self) -> np.ndarray:
        """What `find_slips` goes by."""
        return np.stack([self.source.widths, self.target.widths, self.source.endings, self.target.endings])

    def pairs(self, chosen: np.ndarray) -> list["Pair"]:
        rows = np.flatnonzero(chosen)
        lines = (rows + self.first_line).tolist()
        return [Pair(*pair) for pair in zip(self.source.pick(rows), self.target.pick(rows), lines, strict=True)]


@dataclass(frozen=True, slots=True)
class Pair:
    source: str
    target: str
    line: int


def clean(parts: Sequence[Part], *, max_length: int, max_ratio: float, cores: int) -> Iterator[Chunk]:
    """Read the parts in order, and judge each pair."""
    batches = ((number, batch) for number, part in enumerate(parts) for batch in part.batches() if batch[0])
    seen, lines = {(part.source, part.target): _Seen() for part in parts}, [0] * len(parts)
    for (number, _), chunk in ordered_map(partial(_judge, max_length=max_length, max_ratio=max_ratio), batches, cores):
        chunk.part, chunk.first_line = number, lines[number] + 1
        lines[number] += len(chunk.verdicts)
        rows = np.flatnonzero(chunk.kept)
        new = seen[parts[number].source, parts[number].target].add(chunk.keys[rows])
        chunk.verdicts[rows[~new]] = Verdict.REPEATED
        yield chunk


def measure(sources: list[str], targets: list[str]) -> Chunk:
    """Normalise and hash pairs, without dropping anything."""
    return Chunk(_measure(sources), _measure(targets, target=True), np.zeros(len(sources), np.uint8))


def among(keys: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    """`np.isin` for an array that is sorted already."""
    return ordered.take(ordered.searchsorted(keys), mode="clip") == keys if len(ordered) else np.zeros(len(keys), bool)


def _judge(numbered: tuple[int, tuple[list[str], list[str]]], max_length: int, max_ratio: float) -> Chunk:
    chunk = measure(*numbered[1])
    shorter = np.minimum(chunk.source.widths, chunk.target.widths).astype(np.int64)
    longer = np.maximum(chunk.source.widths, chunk.target.widths).astype(np.int64)
    chunk.verdicts[longer + _RATIO_SLACK > max_ratio * (shorter + _RATIO_SLACK)] = Verdict.LENGTH_RATIO
    for side in chunk.source, chunk.target:  # what no vocabulary could fit into max_length pieces
        rows = np.flatnonzero(side.widths >= 2 * max_length)
        for row, line in zip(rows, side.pick(rows), strict=True):
            if line.count(" ") >= max_length or len(line) > _LONGEST_PIECE * max_length:
                chunk.verdicts[row] = Verdict.TOO_LONG
    chunk.verdicts[shorter == 0] = Verdict.EMPTY
    return chunk


def _measure(raw: list[str], target: bool = False) -> Lines:
    lines = [normalize(line, target=target) for line in raw]
    encoded = [line.encode(errors="replace") for line in lines]
    text = b"\n".join(encoded)
    plain = text.replace("\xa0".encode(), b" ").replace("\u202f".encode(), b" ") if target else text
    hashed = encoded if plain == text else plain.split(b"\n")  # a sentence has one key, on whichever side it stands
    keys = np.frombuffer(b"".join([blake2b(line, digest_size=8).digest() for line in hashed]), "<u8")
    widths, sizes = (np.fromiter(map(len, each), np.int64, len(lines)) for each in (lines, encoded))
    for row in np.flatnonzero(sizes > 1.5 * widths).tolist():  # a Han character says as much as three letters
        widths[row] += 2 * len(_HAN.findall(lines[row])) + len(_SYLLABLE.findall(lines[row]))
    last = np.frombuffer(b"\n" + text, np.uint8)[np.cumsum(sizes + 1) - 1]
    endings = ((last == ord("?")) + 2 * (last == ord("!"))).astype(np.uint8)
    return Lines(text, keys, widths.clip(max=2**16 - 1).astype(np.uint16), endings)


class _Seen:
    """A set of 64-bit keys at 8 bytes each: a few sorted arrays, merged as they grow."""

    def __init__(self) -> None:
        self.levels: list[np.ndarray] = []

    def add(self, keys: np.ndarray) -> np.ndarray:
        """Return where `keys` has one that was not seen before."""
        new, rows = np.unique(keys, return_index=True)
        for level in self.levels:
            unseen = ~among(new, level)
            new, rows = new[unseen], rows[unseen]
        while self.levels and len(self.levels[-1]) < 2 * len(new):
            new = np.concatenate([self.levels.pop(), new])
            new.sort()
        if len(new):
            self.levels.append(new)
        first = np.zeros(len(keys), bool)
        first[rows] = True
        return first
