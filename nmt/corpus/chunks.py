"""The form in which pairs pass through the stages of preparing: normalised, hashed and measured, many at a time."""

from dataclasses import dataclass, field
from enum import IntEnum, StrEnum
from hashlib import blake2b
from typing import NamedTuple

import numpy as np
import regex

from nmt.corpus.hashing import sentence_keys
from nmt.text.normalizing import normalize
from nmt.text.scripts import HAN, HANGUL, KANA

_HAN = regex.compile(HAN)
_SYLLABLE = regex.compile(rf"[\p{{Ethiopic}}{KANA}{HANGUL}]")
_WIDE_SCRIPT_BYTES = 1.5  # A line with more bytes per character than this may be in one of those scripts.
_MAX_WIDTH = 2**16 - 1
_QUESTION, _EXCLAMATION = 1, 2
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # This is 2**64 divided by the golden ratio.


class Verdict(IntEnum):
    """Whether a pair is kept for training, and if not, why."""

    KEPT = 0
    EMPTY = 1
    TOO_LONG = 2
    LENGTH_RATIO = 3
    REPEATED = 4
    GARBLED = 5
    TOKENISED = 6
    COPY = 7
    WRONG_LANGUAGE = 8
    MISALIGNED = 9
    HELD_OUT_SOURCE = 10
    HELD_OUT_SENTENCE = 11
    SENTENCE_IN_VALIDATION_SET = 12
    SENTENCE_IN_TEST_SET = 13

    @property
    def reason(self) -> str:
        """The verdict in the words that reports and the file of dropped pairs use."""
        return self.name.lower().replace("_", " ")


class Mending(StrEnum):
    """What was wrong with a pair that has been cleaned, in the words that reports use."""

    GARBLED_CHARACTERS = "garbled characters"
    STRAY_MARKUP = "stray markup"
    SWAPPED_SIDES = "swapped sides"


class Repair(NamedTuple):
    """A pair of a chunk as it was before it was cleaned."""

    mending: Mending
    row: int
    source: str
    target: str


@dataclass(frozen=True, slots=True)
class SentencePair:
    """A source and its target, with their number among the pairs of their part, counted from 1."""

    source: str
    target: str
    line: int


@dataclass
class ChunkSide:
    """The sources or the targets of a chunk, in a form that is cheap to pass between processes."""

    text: bytes  # These are the normalised lines, joined by line feeds.
    hashes: np.ndarray  # Each line has one of 64 bits.
    keys: np.ndarray  # These are hashes too, but they ignore case and punctuation.
    widths: np.ndarray  # These are lengths that compare across scripts.
    endings: np.ndarray  # A question has 1, an exclamation 2, and any other line 0.

    def lines(self, rows: np.ndarray) -> list[str]:
        """The lines with the indices `rows`."""
        if len(rows) == 0:
            return []
        line_feeds = np.flatnonzero(np.frombuffer(self.text, np.uint8) == ord("\n"))
        starts, ends = np.append(0, line_feeds + 1)[rows].tolist(), np.append(line_feeds, len(self.text))[rows].tolist()
        return [self.text[start:end].decode() for start, end in zip(starts, ends, strict=True)]


@dataclass
class Chunk:
    """Consecutive pairs of one part, the dropped ones included."""

    source: ChunkSide
    target: ChunkSide
    verdicts: np.ndarray
    part_index: int = 0
    first_line: int = 1
    repairs: list[Repair] = field(default_factory=list)

    @classmethod
    def from_lines(cls, sources: list[str], targets: list[str]) -> "Chunk":
        """Normalise, hash and measure pairs, without dropping any."""
        verdicts = np.zeros(len(sources), np.uint8)
        return cls(_make_side(sources, target=False), _make_side(targets, target=True), verdicts)

    @property
    def size(self) -> int:
        """The number of pairs, kept or not."""
        return len(self.verdicts)

    @property
    def hashes(self) -> np.ndarray:
        """A 64-bit hash of each whole pair."""
        return self.source.hashes * _HASH_MULTIPLIER + self.target.hashes

    @property
    def kept(self) -> np.ndarray:
        """A mask of the pairs that have not been dropped."""
        return self.verdicts == Verdict.KEPT

    @property
    def kept_characters(self) -> int:
        return sum(int(side.widths[self.kept].sum()) for side in (self.source, self.target))

    @property
    def length_features(self) -> np.ndarray:
        """The widths and endings that `find_misalignments` goes by, `[4, lines]`."""
        return np.stack([self.source.widths, self.target.widths, self.source.endings, self.target.endings])

    def sample_mask(self, share: float) -> np.ndarray:
        """A mask of about `share` of the kept pairs, which are chosen by their hashes."""
        return self.kept & ((self.hashes >> np.uint64(32)) < share * 2**32)

    def has_sentence_in(self, sorted_keys: np.ndarray) -> np.ndarray:
        """A mask of the pairs that have one of these keys on either side."""
        return isin_sorted(self.source.keys, sorted_keys) | isin_sorted(self.target.keys, sorted_keys)

    def pairs(self, mask: np.ndarray) -> list[SentencePair]:
        """The pairs for which `mask` is true."""
        rows = np.flatnonzero(mask)
        line_numbers = (rows + self.first_line).tolist()
        fields = zip(self.source.lines(rows), self.target.lines(rows), line_numbers, strict=True)
        return [SentencePair(source, target, line) for source, target, line in fields]


def isin_sorted(hashes: np.ndarray, sorted_hashes: np.ndarray) -> np.ndarray:
    """`np.isin` for a second array that is sorted already."""
    if len(sorted_hashes) == 0:
        return np.zeros(len(hashes), bool)
    return sorted_hashes.take(sorted_hashes.searchsorted(hashes), mode="clip") == hashes


def _make_side(raw_lines: list[str], *, target: bool) -> ChunkSide:
    lines = [normalize(line, target=target) for line in raw_lines]
    encoded = [line.encode(errors="replace") for line in lines]
    text = b"\n".join(encoded)
    byte_counts = np.fromiter(map(len, encoded), np.int64, len(encoded))
    hashes = _hashes(text, encoded, target=target)
    return ChunkSide(text, hashes, sentence_keys(lines), _widths(lines, byte_counts), _endings(text, byte_counts))


def _hashes(text: bytes, lines: list[bytes], *, target: bool) -> np.ndarray:
    """A hash for each of `lines`, which `text` holds joined. A sentence has the same hash on either side."""
    if target:
        # Normalising leaves no-break spaces only in targets.
        with_plain_spaces = text.replace("\xa0".encode(), b" ").replace("\u202f".encode(), b" ")
        if with_plain_spaces != text:
            lines = with_plain_spaces.split(b"\n")
    return np.frombuffer(b"".join([blake2b(line, digest_size=8).digest() for line in lines]), "<u8")


def _widths(lines: list[str], byte_counts: np.ndarray) -> np.ndarray:
    """Each line's length in letters. A Han character says as much as three letters, and a syllable as much as two."""
    widths = np.fromiter(map(len, lines), np.int64, len(lines))
    for row in np.flatnonzero(byte_counts > _WIDE_SCRIPT_BYTES * widths).tolist():
        widths[row] += 2 * len(_HAN.findall(lines[row])) + len(_SYLLABLE.findall(lines[row]))
    return widths.clip(max=_MAX_WIDTH).astype(np.uint16)


def _endings(text: bytes, byte_counts: np.ndarray) -> np.ndarray:
    """Whether each line of `text` ends as a question, as an exclamation, or otherwise."""
    # With a line feed before every line, an empty line has a last byte too.
    last_bytes = np.frombuffer(b"\n" + text, np.uint8)[np.cumsum(byte_counts + 1) - 1]
    endings = np.zeros(len(last_bytes), np.uint8)
    endings[last_bytes == ord("?")] = _QUESTION
    endings[last_bytes == ord("!")] = _EXCLAMATION
    return endings
