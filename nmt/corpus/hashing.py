"""Hashes of sentences and of words that ignore case and punctuation, computed for many lines at once."""

import functools
import html
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import regex

from nmt.markup.syntax import TAG
from nmt.text.languages import split_language_tag
from nmt.text.scripts import HAN, KANA

_TAG = re.compile(TAG)
_LETTERS = regex.compile(r"(?V1)[[\p{L}\p{M}\p{N}]--\p{Variation_Selector}]+")
_UNSPACED_LETTERS = regex.compile(rf"[{HAN}{KANA}\p{{Thai}}\p{{Lao}}\p{{Khmer}}\p{{Myanmar}}]+")
_CODE_POINTS = 0x34000  # No higher one is a letter.
_UNSPACED = 1 << 24  # This is added to the code of a letter that counts as a word by itself.
_STEM_LETTERS = 5
_BASE = 0x9E3779B97F4A7C15  # Any odd number with well-mixed bits would do.


class HashedWords(NamedTuple):
    """The words of several lines, end to end. In a script without spaces, each letter counts as a word."""

    hashes: np.ndarray
    stems: np.ndarray  # These are the hashes of the words' first few letters.
    lengths: np.ndarray
    counts: np.ndarray  # Each line has so many words.

    @property
    def rows(self) -> np.ndarray:
        """The index of each word's line."""
        return np.arange(len(self.counts)).repeat(self.counts)

    def sum_by_line(self, values: np.ndarray) -> np.ndarray:
        """Add up the `values` of each line's words."""
        return np.bincount(self.rows, values, minlength=len(self.counts))

    def select(self, mask: np.ndarray) -> "HashedWords":
        """The words of the lines for which `mask` is true."""
        is_chosen = mask.repeat(self.counts)
        return HashedWords(self.hashes[is_chosen], self.stems[is_chosen], self.lengths[is_chosen], self.counts[mask])


def sentence_keys(lines: Sequence[str]) -> np.ndarray:
    """A 64-bit key for each line, which is the same for lines that differ only in case, punctuation, spaces or tags.

    A line without letters or digits matches only itself, and an empty one has the key 0. No line may hold a line feed.
    """
    bare_lines = [_bare(line) if "<" in line or "&" in line else line for line in lines]
    codes, line_starts, line_ends = _code_points(bare_lines)
    letters = _letter_codes().take(codes, mode="clip")
    positions = np.flatnonzero(letters != 0)
    starts, ends = positions.searchsorted(line_starts), positions.searchsorted(line_ends)
    (keys,) = _hash_spans(letters[positions], starts, ends)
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
    return HashedWords(hashes, stems, ends - starts, np.diff(starts.searchsorted(line_ends), prepend=0))


def top_bits(hashes: np.ndarray, bits: int) -> np.ndarray:
    """The hashes as indices into a table of `2**bits` entries."""
    return (hashes >> np.uint64(64 - bits)).astype(np.int64)


def _bare(line: str) -> str:
    """The line without its tags and entities, unless they are all that it has."""
    _, text = split_language_tag(line)
    return _TAG.sub("", html.unescape(text).replace("\n", " ")).strip() or line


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
    for run in _UNSPACED_LETTERS.finditer(characters):
        codes = table[run.start() : run.end()]
        codes[codes != 0] += _UNSPACED
    return table


def _hash_spans(codes: np.ndarray, starts: np.ndarray, *all_ends: np.ndarray) -> list[np.ndarray]:
    """The polynomial hashes, modulo 2**64, of `codes[start:end]`. There is an array of them for each of `all_ends`."""
    powers = np.full(len(codes) + 1, _BASE, np.uint64)
    np.cumprod(powers, out=powers)
    sums = np.zeros_like(powers)
    np.multiply(codes, powers[:-1], out=sums[1:])
    np.cumsum(sums, out=sums)
    # These factors take out the power at which each span happens to start.
    factors = powers[len(codes) - starts] * np.uint64(pow(_BASE, -len(codes), 2**64))
    return [(sums[ends] - sums[starts]) * factors for ends in all_ends]
