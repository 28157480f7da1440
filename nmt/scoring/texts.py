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
from nmt.text.streams import name_of

log = logging.getLogger(__name__)

_LINES_AT_ONCE = 10_000


class Text:
    """One sentence a line, under the name that messages call it. Held compressed, in a quarter of a list's memory."""

    def __init__(self, name: str, lines: Iterable[str]) -> None:
        self.name, self._length, self._packed, remaining = name, 0, [], iter(lines)
        while chunk := list(islice(remaining, _LINES_AT_ONCE)):
            self._length += len(chunk)
            self._packed.append(zlib.compress(pickle.dumps(chunk), 1))

    def chunks(self) -> Iterator[list[str]]:
        return (pickle.loads(zlib.decompress(chunk)) for chunk in self._packed)

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(self.chunks())

    def __len__(self) -> int:
        return self._length


def read_text(path: Path, encoding: str | None) -> Text:
    return Text(name_of(path), read_lines(path, encoding=encoding))


def joined(texts: Sequence[Text]) -> Text:
    return texts[0] if len(texts) == 1 else Text(" and ".join(text.name for text in texts), chain(*texts))


def language_in_name(path: Path) -> str | None:
    """As in `test.de` and `test.de.txt.gz`, but not the pair in `test.zh-en.txt`."""
    pieces = (suffix[1:] for suffix in reversed(path.suffixes))
    return next(filter(None, map(known_language, filter(str.isalpha, pieces))), None)


def aligned(texts: Sequence[Text]) -> list[Text]:
    """The texts at one length. Blank lines at the end are the only surplus that is let go."""
    shortest = min(texts, key=len)
    length = len(shortest)
    if length == 0:
        raise NmtError(f"There is nothing to score: no lines in {shortest.name}.")
    for text in texts:
        if any(line.strip() for line in islice(text, length, None)):
            blank = sum(not line.strip() for line in text)
            of_them = f" ({blank:,} of them blank)" if blank else ""
            raise NmtError(
                f"The line counts differ: {len(text):,} in {text.name}{of_them}, {length:,} in {shortest.name}. "
                "Each needs one line for every sentence, in the same order."
            )
    return [text if len(text) == length else Text(text.name, islice(text, length)) for text in texts]


def check_references(references: Sequence[Text]) -> None:
    """References are never rewritten, or the score would not be the one that others get."""
    if not any(line.strip() for line in chain(*references)):
        raise NmtError(f"There is nothing to score against: only blank lines in {references[0].name}.")
    for text in references:
        if odd := [number for number, line in enumerate(text, 1) if not _is_composed(line)]:
            log.warning(
                f"Text that is not Unicode NFC, such as decomposed accents, in {text.name}: {len(odd):,} of "
                f"{len(text):,} lines, first line {odd[0]:,}. It is scored as it is, and will not match the "
                "composed form."
            )


def composed(hypotheses: Text, references: Sequence[Text]) -> Text:
    """Hypotheses in NFC wherever their references are, so that text which looks the same counts as the same."""
    if all(map(_is_composed, hypotheses)):
        return hypotheses
    rows = zip(hypotheses, *references, strict=True)
    lines = (unicodedata.normalize("NFC", line) if all(map(_is_composed, wanted)) else line for line, *wanted in rows)
    text = Text(hypotheses.name, lines)
    if changed := sum(new != old for new, old in zip(text, hypotheses, strict=True)):
        log.info(f"Composed the accents in {text.name} (Unicode NFC): {changed:,} of {len(text):,} lines.")
    return text


def _is_composed(line: str) -> bool:
    return unicodedata.is_normalized("NFC", line)
