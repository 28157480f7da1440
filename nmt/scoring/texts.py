"""Texts to score, and the checks that sacrebleu leaves to its caller: it scores unequal lengths without a word."""

import logging
import pickle
import unicodedata
import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from nmt.errors import NmtError
from nmt.text.languages import known_language
from nmt.text.lines import read_lines
from nmt.text.streams import display_name

log = logging.getLogger(__name__)

_LINES_PER_CHUNK = 10_000


class NamedText:
    """One sentence a line, with the name that messages use. It is held compressed, in a quarter of a list's memory."""

    def __init__(self, name: str, lines: Iterable[str]) -> None:
        self.name = name
        self._length = 0
        self._compressed_chunks: list[bytes] = []
        remaining = iter(lines)
        while chunk := list(islice(remaining, _LINES_PER_CHUNK)):
            self._length += len(chunk)
            self._compressed_chunks.append(zlib.compress(pickle.dumps(chunk), level=1))

    def chunks(self) -> Iterator[list[str]]:
        """The lines in lists, of which only one is decompressed at a time."""
        return (pickle.loads(zlib.decompress(chunk)) for chunk in self._compressed_chunks)

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(self.chunks())

    def __len__(self) -> int:
        return self._length


def read_text(path: Path, encoding: str | None) -> NamedText:
    return NamedText(display_name(path), read_lines(path, encoding=encoding))


def concatenate_texts(texts: Sequence[NamedText]) -> NamedText:
    """One text with the lines of all these in order, under all their names."""
    if len(texts) == 1:
        return texts[0]
    return NamedText(" and ".join(text.name for text in texts), chain.from_iterable(texts))


def language_in_suffixes(path: Path) -> str | None:
    """The language in a file's suffixes, as in `test.de` and `test.de.txt.gz`, but not the pair in `test.zh-en.txt`."""
    for suffix in reversed(path.suffixes):
        code = suffix.removeprefix(".")
        language = known_language(code) if code.isalpha() else None
        if language:
            return language
    return None


def trim_to_same_length(texts: Sequence[NamedText]) -> list[NamedText]:
    """Cut the texts to the length of the shortest. Any surplus but blank lines at the end is an error."""
    shortest = min(texts, key=len)
    length = len(shortest)
    if length == 0:
        raise NmtError(f"There is nothing to score: no lines in {shortest.name}.")
    for text in texts:
        if any(line.strip() for line in islice(text, length, None)):
            blank_lines = sum(not line.strip() for line in text)
            blanks = f" ({blank_lines:,} of them blank)" if blank_lines else ""
            raise NmtError(
                f"The line counts differ: {len(text):,} in {text.name}{blanks}, {length:,} in {shortest.name}.",
                "Each needs one line for every sentence, in the same order.",
            )
    return [text if len(text) == length else NamedText(text.name, islice(text, length)) for text in texts]


def check_references(references: Sequence[NamedText]) -> None:
    """Refuse references that are all blank, and warn of any that are not in NFC.

    References are never rewritten, or the score would not be the one that others get.
    """
    if not any(line.strip() for line in chain.from_iterable(references)):
        raise NmtError(f"There is nothing to score against: only blank lines in {references[0].name}.")
    for text in references:
        line_numbers = [number for number, line in enumerate(text, 1) if not _is_nfc(line)]
        if line_numbers:
            log.warning(
                f"Text that is not Unicode NFC, such as decomposed accents, in {text.name}: {len(line_numbers):,} of "
                f"{len(text):,} lines, first line {line_numbers[0]:,}. It is scored as it is, and will not match the "
                "composed form."
            )


def compose_accents(hypotheses: NamedText, references: Sequence[NamedText]) -> NamedText:
    """Put hypotheses in NFC wherever their references are, so that text which looks the same counts as the same."""
    if all(map(_is_nfc, hypotheses)):
        return hypotheses
    lines = (
        unicodedata.normalize("NFC", hypothesis) if all(map(_is_nfc, reference_lines)) else hypothesis
        for hypothesis, *reference_lines in zip(hypotheses, *references, strict=True)
    )
    composed = NamedText(hypotheses.name, lines)
    changed = sum(new != old for new, old in zip(composed, hypotheses, strict=True))
    if changed:
        log.info(f"Composed the accents in {composed.name} (Unicode NFC): {changed:,} of {len(composed):,} lines.")
    return composed


def _is_nfc(line: str) -> bool:
    return unicodedata.is_normalized("NFC", line)
