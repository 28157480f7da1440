"""Omissions and additions: a stretch of the source that nothing looks at, or of the translation that looks at nothing.

A translation's length and its probabilities raise the suspicion, and attention settles it. Most sentences raise none,
and need no attention. The constants were chosen on newstest2014 and Multi30k's validation set.
"""

import math
import re
from collections.abc import Iterable, Sequence
from itertools import groupby

import numpy as np
import regex

from nmt.text.scripts import HAN, HANGUL, UNSPACED
from nmt.translating.attention import SpanAttention, mutual
from nmt.translating.context import Context
from nmt.translating.stages import Draft

# A text has about so many characters for each one of the English. Other languages count as `_USUAL_LENGTH`.
_LENGTHS = {"en": 1.0, "de": 1.15, "fr": 1.19, "el": 1.18, "ar": 0.87, "he": 0.78, "fa": 0.95, "th": 0.95}
_LENGTHS |= dict.fromkeys(("es", "it", "nl", "ro", "pt", "id", "tl"), 1.12)
_LENGTHS |= dict.fromkeys(("cs", "sk", "sl", "hr", "sr", "et", "sv", "da", "no", "nb", "zh", "ja", "ko"), 1.0)
_USUAL_LENGTH = 1.06
_WIDE = regex.compile(f"[{UNSPACED}{HANGUL}]")
_PAUSES = ",;:.!?，；：。！？"
_PAUSE = re.compile(f"[{_PAUSES}](?: |(?<=[^ -~]))(?=.)")
_SHORT_CLAUSE = re.compile(f"(?:^|[{_PAUSES}] )[^{_PAUSES}]{{3,16}}[{_PAUSES}]")
_HAN = regex.compile(HAN)

_SHORT, _LONG, _VERY_LONG = -2.25, 0.5, 2.0  # These are bounds on the excess length.
_LENGTH_WEIGHT = 2.0
_COVERED, _GROUNDED = 0.4, 0.3  # A piece with so much attention counts neither for nor against.
_UNSEEN = 0.2  # A whole clause with less attention than this is omitted, however short it is.
_OMITTED, _ADDED, _ADDED_AND_UNLIKELY = 22.0, 24.0, 28.0  # These are the thresholds, in characters.


def is_suspect(context: Context, draft: Draft) -> bool:
    """Whether attention could show an omission or an addition."""
    excess, log_probs, source = _excess_length(context, draft), draft.hypothesis.log_probs, draft.source.text
    if not log_probs:
        return False
    if excess < 0:
        lacks_a_quarter = -excess * _spread(source) > 4 + _length(source) / 4  # A short sentence spreads less.
        return excess < _SHORT or lacks_a_quarter or _lacks_a_pause(draft)
    if _LONG < excess <= _VERY_LONG:
        unlikely = _heaviest_run(_unlikeliness(np.array(log_probs[:-1]), 0.0))
        return unlikely + _LENGTH_WEIGHT * excess > _ADDED_AND_UNLIKELY
    return excess > _VERY_LONG


def coverage_problems(context: Context, draft: Draft, seen: SpanAttention) -> set[str]:
    """A suspect translation that is short may have an `omission`, and one that is long an `addition`."""
    if not seen.weights.size:
        return set()
    excess = _excess_length(context, draft)
    if excess < 0:
        return {"omission"} if _omits(draft, seen, excess) else set()
    return {"addition"} if _adds(draft, seen, excess) else set()


def _omits(draft: Draft, seen: SpanAttention, excess: float) -> bool:
    pieces, received = seen.source_pieces, seen.weights.sum(0)  # [source pieces]
    omitted = _heaviest_run(_sizes(pieces) * (1 - received / _COVERED).clip(-1))
    threshold = min(_OMITTED, 5 + 0.2 * _length(draft.source.text))  # A short sentence has less to lose.
    if omitted > threshold / 3 and omitted - _LENGTH_WEIGHT * excess > threshold:
        return True
    return _lacks_a_pause(draft) and _has_unseen_clause(pieces, received)


def _adds(draft: Draft, seen: SpanAttention, excess: float) -> bool:
    grounding = mutual(seen.weights).max(1)  # [target pieces]
    unlikely = _heaviest_run(_unlikeliness(np.array(draft.hypothesis.log_probs[: len(grounding)]), grounding))
    if unlikely + _LENGTH_WEIGHT * excess > _ADDED_AND_UNLIKELY:
        return True
    sizes = _sizes(seen.target_pieces)
    added = _heaviest_run(sizes * (1 - grounding / _GROUNDED).clip(-1))
    return excess > _VERY_LONG and added + _LENGTH_WEIGHT * excess > _ADDED


def _lacks_a_pause(draft: Draft) -> bool:
    """Whether the source has a clause too short for its loss to show in the length, and a pause has gone."""
    source = draft.source.text
    return bool(_SHORT_CLAUSE.search(source)) and len(_PAUSE.findall(draft.text)) < len(_PAUSE.findall(source))


def _has_unseen_clause(pieces: Sequence[str], received: np.ndarray) -> bool:
    """Whether nothing looks at any word between two pauses, such as the `Sure` of `Sure, how many?`."""
    words = [(piece, weight) for piece, weight in zip(pieces, received, strict=True) if piece != "▁"]
    for _, group in groupby(words, lambda word: word[0][-1] in _PAUSES):
        clause = [(piece, weight) for piece, weight in group if piece[-1].isalnum()]
        letters = sum(map(str.isalpha, "".join(piece for piece, _ in clause)))
        if letters > 2 and sum(weight for _, weight in clause) < _UNSEEN:
            return True
    return False


def _excess_length(context: Context, draft: Draft) -> float:
    """How much longer the translation is than expected, in units of `_spread`."""
    source, target = _length(draft.source.text), _length(draft.text)
    ratio = _LENGTHS.get(context.target_language, _USUAL_LENGTH) / _LENGTHS.get(context.source_language, _USUAL_LENGTH)
    return (target - ratio * source) / _spread(draft.source.text)


def _spread(source: str) -> float:
    """The lengths of good translations spread as the root of their source's length (Gale and Church 1993)."""
    return math.sqrt(_length(source) + 10)


def _length(text: str) -> float:
    """A Chinese character says as much as three letters, and a syllable of kana or hangul as much as two."""
    return len(text) if text.isascii() else len(text) + len(_WIDE.findall(text)) + len(_HAN.findall(text))


def _sizes(pieces: Iterable[str]) -> np.ndarray:
    """The length of each piece, without signs and spaces."""
    return np.array([0 if piece[:1] == "<" else _length("".join(filter(str.isalnum, piece))) for piece in pieces])


def _unlikeliness(log_probs: np.ndarray, grounding: np.ndarray | float) -> np.ndarray:
    """What speaks for each piece being an addition: its surprisal, as far as no source piece accounts for it."""
    return 2 * (-log_probs).clip(max=10) * np.clip(1 - 2 * grounding, 0, 1) - 1.8


def _heaviest_run(values: np.ndarray) -> float:
    """The greatest sum of values in a row."""
    sums = np.concatenate([[0.0], values.cumsum()])
    return float((sums - np.minimum.accumulate(sums)).max())
