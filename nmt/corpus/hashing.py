"""Hashes of sentences and of words that ignore case and punctuation, computed for many lines at once."""

import functools
import html
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import regex

from nmt.markup.syntax import ENTITY, TAG
from nmt.text.languages import split_language_tag
from nmt.text.scripts import HAN, KANA

_TAG = re.compile(TAG)
_ENTITY = re.compile(ENTITY)
_LETTERS = regex.compile(r"(?V1)[[\p{L}\p{M}\p{N}]--\p{Variation_Selector}]+")
UNSPACED_LETTERS = regex.compile(rf"[{HAN}{KANA}\p{{Thai}}\p{{Lao}}\p{{Khmer}}\p{{Myanmar}}]+")
_CODE_POINTS = 0x34000  # No higher one is a letter.
_UNSPACED = 1 << 24  # This is added to the code of a letter that counts as a word by itself.
_STEM_LETTERS = 5
_BASE = 0x9E3779B97F4A7C15  # Any odd number with well-mixed bits would do.


@dataclass
class HashedWords:
    """The words of several lines, end to end. In a script without spaces, each letter counts as a word."""

    hashes: np.ndarray
    stems: np.ndarray  # These are the hashes of the words' first few letters.
    lengths: np.ndarray  # A number counts as 0, since it belongs to no language.
    counts: np.ndarray  # Each line has so many words.

    @property
    def rows(self) -> np.ndarray:
        """The index of each word's line."""
        return np.arange(len(self.counts)).repeat(self.counts)

    @functools.cached_property
    def line_lengths(self) -> np.ndarray:
        """The number of letters in each line."""
        return self.sum_by_line(self.lengths)

    def sum_by_line(self, values: np.ndarray) -> np.ndarray:
        """Add up the `values` of each line's words."""
        has_words = self.counts > 0
        sums = np.zeros(len(self.counts))
        sums[has_words] = np.add.reduceat(values, (self.counts.cumsum() - self.counts)[has_words])
        return sums

    def select(self, mask: np.ndarray) -> "HashedWords":
        """The words of the lines for which `mask` is true."""
        return self._subset(mask.repeat(self.counts), self.counts[mask])

    def first(self, count: int) -> "HashedWords":
        """At most the first `count` words of each line."""
        positions = np.arange(len(self.hashes)) - (self.counts.cumsum() - self.counts).repeat(self.counts)
        return self._subset(positions < count, self.counts.clip(max=count))

    def _subset(self, is_chosen: np.ndarray, counts: np.ndarray) -> "HashedWords":
        return HashedWords(self.hashes[is_chosen], self.stems[is_chosen], self.lengths[is_chosen], counts)


def sentence_keys(lines: Sequence[str]) -> np.ndarray:
    """A 64-bit key for each line, which is the same for lines that differ only in case, punctuation, spaces or tags.

    A line without letters or digits matches only itself, and an empty one has the key 0. No line may hold a line feed.
    """
    bare_lines = [_bare(line) if "<" in line or "&" in line else line for line in lines]
    codes, line_starts, line_ends = _code_points(bare_lines)
    letters = _letter_codes().take(codes, mode="clip")
    positions = np.flatnonzero(letters != 0)
    starts, ends = positions.searchsorted(line_starts), positions.searchsorted(line_ends)
    (keys,) = _hash_spans(letters.take(positions), starts, ends)
    has_no_letters = starts == ends
    if (has_no_letters & (line_starts < line_ends)).any():
        (keys[has_no_letters],) = _hash_spans(codes, line_starts[has_no_letters], line_ends[has_no_letters])
    return keys


def hash_words(lines: Sequence[str]) -> HashedWords:
    """Hash each run of letters and digits, without regard to case. No line may hold a line feed."""
    codes, _, line_ends = _code_points(lines)
    letters = _letter_codes().take(codes, mode="clip")
    is_letter = letters != 0
    is_spaced_letter = is_letter & (letters < _UNSPACED)
    # Every line has a line feed before and after it, so each letter has two neighbours.
    is_joined_to_next = is_spaced_letter[:-1] & is_spaced_letter[1:]
    starts = np.flatnonzero(is_letter[1:] & ~is_joined_to_next) + 1
    ends = np.flatnonzero(is_letter[:-1] & ~is_joined_to_next) + 1
    hashes, stems = _hash_spans(letters, starts, ends, np.minimum(ends, starts + _STEM_LETTERS))
    lengths = (ends - starts) * (letters.take(starts) > ord("9"))
    return HashedWords(hashes, stems, lengths, np.diff(starts.searchsorted(line_ends), prepend=0))


def top_bits(hashes: np.ndarray, bits: int) -> np.ndarray:
    """The hashes as indices into a table of `2**bits` entries."""
    return (hashes >> np.uint64(64 - bits)).view(np.int64)


def _bare(line: str) -> str:
    """The line without its tags and entities, unless they are all that it has."""
    _, text = split_language_tag(line)
    text = _ENTITY.sub(lambda entity: html.unescape(entity[0]).replace("\n", " "), text)
    return _TAG.sub("", text).strip() or line


def _code_points(lines: Sequence[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The characters of the lines between line feeds, and the offsets at which each line starts and ends."""
    text = "\n".join(["", *lines, ""]).replace("ß", "ss").replace("ẞ", "ss")
    codes = np.frombuffer(text.encode("utf-32-le", errors="replace"), "<u4")
    line_feeds = np.flatnonzero(codes == ord("\n"))
    return codes, line_feeds[:-1] + 1, line_feeds[1:]


@functools.cache
def _letter_codes() -> np.ndarray:
    """For each code point, that of its lower case if it is a letter, a mark or a digit, and otherwise 0."""
    code_points = np.arange(_CODE_POINTS, dtype="<u4")
    characters = code_points.tobytes().decode("utf-32-le", errors="surrogatepass")
    table = np.zeros_like(code_points)
    for run in _LETTERS.finditer(characters):
        table[run.start() : run.end()] = code_points[run.start() : run.end()]
    for character in regex.findall(r"\p{Changes_When_Casemapped}", characters):
        if table[ord(character)]:
            # Going by way of the capital unites the two forms of sigma, and Turkish i with and without a dot.
            table[ord(character)] = ord(character.upper().lower()[0])
    for run in UNSPACED_LETTERS.finditer(characters):
        codes = table[run.start() : run.end()]
        codes[codes != 0] += _UNSPACED
    return table


def _hash_spans(codes: np.ndarray, starts: np.ndarray, *all_ends: np.ndarray) -> list[np.ndarray]:
    """The polynomial hashes, modulo 2**64, of `codes[start:end]`. There is an array of them for each of `all_ends`."""
    powers = _powers(len(codes).bit_length())
    sums = np.empty(len(codes) + 1, np.uint64)
    sums[0], sums[1:] = 0, codes
    sums[1:] *= powers[: len(codes)]
    np.cumsum(sums, out=sums)
    # These factors take out the power at which each span happens to start.
    factors = powers.take(len(codes) - starts) * np.uint64(pow(_BASE, -len(codes), 2**64))
    start_sums = sums.take(starts)
    return [(sums.take(ends) - start_sums) * factors for ends in all_ends]


@functools.lru_cache(2)
def _powers(bits: int) -> np.ndarray:
    """The first `2**bits` powers of the base, from the base itself on."""
    return np.full(2**bits, _BASE, np.uint64).cumprod()
