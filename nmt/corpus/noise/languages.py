"""Finding lines in the wrong language.

The identifier is too slow for every line, and sometimes wrong. So it first reads a sample, and the words of the lines
that it confirms make a screen. From then on it is asked only about lines that are mostly made of other words.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from nmt.corpus.hashing import HashedWords, top_bits
from nmt.corpus.noise import KEEP_AS_IT_IS
from nmt.corpus.noise.prose import prose_in
from nmt.errors import Argument, Message, NmtError
from nmt.text.identifying import close_relatives, is_another_language, knows_language, likeliest_language
from nmt.text.languages import language_name

_TABLE_BITS = 20
_MIN_FAMILIAR_SHARE = 0.6  # This is a share of a line's letters.
_MIN_LETTERS = 12
_ODDS = 30.0
_MIN_CONFIRMED_SHARE = 0.2  # If the identifier confirms less of a side, it does not understand that text.
_FOREIGN_SIDE_SHARE = 0.7
_PREVAILING_SHARE = 0.8  # A side that nothing names is taken to be in the language that so many of its lines are in.
_MAX_TOY_WORDS = 200  # A side with no more different words than this is made up, and may be in no language at all.


class LanguageScreen:
    """The words that are familiar on one side of a corpus."""

    def __init__(self, language: str, sample: HashedWords, is_confirmed: np.ndarray) -> None:
        self.language = language
        self._is_familiar = np.zeros(2**_TABLE_BITS, bool)
        self._add(sample.select(is_confirmed))
        self._add(sample.select(self._familiar_shares(sample) >= _MIN_FAMILIAR_SHARE))

    def suspects(self, words: HashedWords) -> np.ndarray:
        """A mask of the lines that the identifier has to look at."""
        is_long = words.line_lengths >= _MIN_LETTERS
        return is_long & (self._familiar_shares(words) < _MIN_FAMILIAR_SHARE)

    def _add(self, words: HashedWords) -> None:
        self._is_familiar[top_bits(words.hashes, _TABLE_BITS)] = True

    def _familiar_shares(self, words: HashedWords) -> np.ndarray:
        is_familiar = self._is_familiar[top_bits(words.hashes, _TABLE_BITS)]
        return words.sum_by_line(words.lengths * is_familiar) / words.line_lengths.clip(min=1)


def identify(line: str) -> str:
    """The likeliest language of a line, or "" if it has too little prose to tell."""
    prose = prose_in(line)
    return likeliest_language(prose) if prose else ""


def is_foreign(line: str, other_side: str, language: str) -> bool:
    """Whether one side of a pair is surely not in its language."""
    prose = prose_in(line, other_side)
    return bool(prose) and is_another_language(prose, language, _ODDS)


def confirmed_lines(labels: np.ndarray, language: str) -> np.ndarray:
    """A mask of the lines that `identify` gave one of these `labels`, which stands for `language`."""
    return np.isin(labels, list(close_relatives(language))) & knows_language(language)


def learn_screen(
    side: str, language: str, lines: Sequence[str], words: HashedWords, labels: np.ndarray
) -> LanguageScreen | None:
    """The screen of a side, if the identifier understands it. `labels` is what `identify` says of the first lines."""
    if language == side:  # Nothing names the language.
        language = _prevailing_language(labels) or side
    is_confirmed = confirmed_lines(labels, language)
    if is_confirmed.sum() > _MIN_CONFIRMED_SHARE * (labels != "").sum():
        return LanguageScreen(language, words, np.pad(is_confirmed, (0, len(lines) - len(labels))))
    if actual := _actual_language(lines, labels, language):
        raise NmtError(
            f"The {side} language should be {language_name(language)}, but the text is mostly {language_name(actual)}.",
            Message("Check the files and ", Argument(side), ". ", KEEP_AS_IT_IS),
        )
    return None


def _prevailing_language(labels: np.ndarray) -> str | None:
    counts = Counter(filter(None, labels.tolist()))
    return next((label for label, count in counts.items() if count > _PREVAILING_SHARE * counts.total()), None)


def _actual_language(lines: Sequence[str], labels: np.ndarray, language: str) -> str | None:
    """The language that a side is surely in, if that is not `language`."""
    identified = [(line, label) for line, label in zip(lines, labels.tolist(), strict=False) if label]
    if len({word for line, _ in identified for word in line.split()}) <= _MAX_TOY_WORDS:
        return None
    counts = Counter(label for line, label in identified if is_foreign(line, "", language))
    return next((label for label, count in counts.items() if count > _FOREIGN_SIDE_SHARE * len(identified)), None)
