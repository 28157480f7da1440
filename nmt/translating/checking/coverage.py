"""Detecting omissions and additions.

An omission is a stretch of the source that gets no attention, and an addition is a stretch of the translation that
attends to nothing. A translation's length and its probabilities raise the suspicion, and attention decides. Most
sentences raise none, and need no attention. The constants were chosen on newstest2014 and Multi30k's validation set.
"""

import math
import re
from collections.abc import Iterable, Sequence
from itertools import groupby

import numpy as np
import regex

from nmt.text.scripts import HAN, HANGUL, UNSPACED
from nmt.translating.attention import SpanAttention, mutual_attention
from nmt.translating.context import Context
from nmt.translating.forms import Draft

# A text has about this many characters for each character of the same text in English.
_RELATIVE_LENGTHS = {
    **{"en": 1.0, "de": 1.15, "fr": 1.19, "el": 1.18, "ar": 0.87, "he": 0.78, "fa": 0.95, "th": 0.95},
    **dict.fromkeys(("es", "it", "nl", "ro", "pt", "id", "tl"), 1.12),
    **dict.fromkeys(("cs", "sk", "sl", "hr", "sr", "et", "sv", "da", "no", "nb", "zh", "ja", "ko"), 1.0),
}
_DEFAULT_RELATIVE_LENGTH = 1.06

_BEYOND_ALPHABETS = re.compile("[^\x00-\u10ff]")  # No wide letter comes earlier, and this is quicker to look for.
_WIDE = regex.compile(f"[{UNSPACED}{HANGUL}]")
_PAUSES = ",;:.!?，；：。！？"
_PAUSE = re.compile(f"[{_PAUSES}](?: |(?<=[^ -~]))(?=.)")
_SHORT_CLAUSE = re.compile(f"(?:^|[{_PAUSES}] )[^{_PAUSES}]{{3,16}}[{_PAUSES}]")
_HAN = regex.compile(HAN)

# These are bounds on the result of `_excess_length`.
_SHORT = -2.25
_LONG = 0.5
_VERY_LONG = 2.0

# A source or a target piece with this much attention counts neither for nor against a problem.
_NEUTRAL_COVERAGE = 0.4
_NEUTRAL_GROUNDING = 0.3
_MIN_CLAUSE_ATTENTION = 0.2  # A whole clause with less attention than this is omitted, however short it is.

# The evidence for a problem is counted in characters, and must exceed these thresholds.
_OMISSION_THRESHOLD = 22.0
_ADDITION_THRESHOLD = 24.0
_UNLIKELY_ADDITION_THRESHOLD = 28.0
_LENGTH_WEIGHT = 2.0  # A unit of excess length counts as this much evidence.
_MAX_SURPRISAL = 10
_SURPRISAL_ALLOWANCE = 1.8  # A piece with less evidence than this counts against an addition.


def is_suspect(context: Context, draft: Draft) -> bool:
    """Whether attention could show an omission or an addition."""
    log_probs = draft.hypothesis.log_probs
    if not log_probs:
        return False
    source = draft.source.text
    excess = _excess_length(context, draft)
    if excess < 0:
        lacks_a_quarter = -excess * _spread(source) > 4 + _length(source) / 4  # A short sentence varies less.
        return excess < _SHORT or lacks_a_quarter or _lacks_a_pause(draft)
    if _LONG < excess <= _VERY_LONG:
        evidence = _max_run_sum(_addition_evidence(np.array(log_probs[:-1]), 0.0))
        return evidence + _LENGTH_WEIGHT * excess > _UNLIKELY_ADDITION_THRESHOLD
    return excess > _VERY_LONG


def coverage_problems(context: Context, draft: Draft, attention: SpanAttention) -> set[str]:
    """The problems of a suspect draft. A short one may have an `omission`, and a long one an `addition`."""
    if not attention.weights.size:
        return set()
    excess = _excess_length(context, draft)
    if excess < 0:
        return {"omission"} if _has_omission(draft, attention, excess) else set()
    return {"addition"} if _has_addition(draft, attention, excess) else set()


def _has_omission(draft: Draft, attention: SpanAttention, excess: float) -> bool:
    """Whether a long enough run of the source, or a whole clause, gets too little attention."""
    pieces = attention.source_pieces
    received = attention.weights.sum(0)  # [source pieces]
    omitted = _max_run_sum(_piece_lengths(pieces) * (1 - received / _NEUTRAL_COVERAGE).clip(-1))
    threshold = min(_OMISSION_THRESHOLD, 5 + 0.2 * _length(draft.source.text))  # A short sentence has less to lose.
    if omitted > threshold / 3 and omitted - _LENGTH_WEIGHT * excess > threshold:
        return True
    return _lacks_a_pause(draft) and _has_unattended_clause(pieces, received)


def _has_addition(draft: Draft, attention: SpanAttention, excess: float) -> bool:
    """Whether a long enough run of the translation has no support in the source."""
    grounding = mutual_attention(attention.weights).max(1)  # [target pieces]
    evidence = _max_run_sum(_addition_evidence(np.array(draft.hypothesis.log_probs[: len(grounding)]), grounding))
    if evidence + _LENGTH_WEIGHT * excess > _UNLIKELY_ADDITION_THRESHOLD:
        return True
    lengths = _piece_lengths(attention.target_pieces)
    added = _max_run_sum(lengths * (1 - grounding / _NEUTRAL_GROUNDING).clip(-1))
    return excess > _VERY_LONG and added + _LENGTH_WEIGHT * excess > _ADDITION_THRESHOLD


def _lacks_a_pause(draft: Draft) -> bool:
    """Whether the source has a clause too short for its loss to show in the length, and a pause has gone."""
    source = draft.source.text
    return bool(_SHORT_CLAUSE.search(source)) and len(_PAUSE.findall(draft.text)) < len(_PAUSE.findall(source))


def _has_unattended_clause(pieces: Sequence[str], received: np.ndarray) -> bool:
    """Whether the words between two pauses get no attention, as may happen to the `Sure` of `Sure, how many?`."""
    words = [(piece, weight) for piece, weight in zip(pieces, received, strict=True) if piece != "▁"]
    for _, group in groupby(words, lambda word: word[0][-1] in _PAUSES):
        clause = [(piece, weight) for piece, weight in group if piece[-1].isalnum()]
        letters = sum(map(str.isalpha, "".join(piece for piece, _ in clause)))
        if letters > 2 and sum(weight for _, weight in clause) < _MIN_CLAUSE_ATTENTION:
            return True
    return False


def _excess_length(context: Context, draft: Draft) -> float:
    """How much longer the translation is than expected, in units of `_spread`."""
    source_factor = _RELATIVE_LENGTHS.get(context.source_language, _DEFAULT_RELATIVE_LENGTH)
    target_factor = _RELATIVE_LENGTHS.get(context.target_language, _DEFAULT_RELATIVE_LENGTH)
    expected = target_factor / source_factor * _length(draft.source.text)
    return (_length(draft.text) - expected) / _spread(draft.source.text)


def _spread(source: str) -> float:
    """How much the lengths of good translations vary. It grows as the root of the length (Gale and Church 1993)."""
    return math.sqrt(_length(source) + 10)


def _length(text: str) -> float:
    """The length of a text in letters. A Chinese character counts as three, and a kana or hangul syllable as two."""
    if text.isascii() or not _BEYOND_ALPHABETS.search(text):
        return len(text)
    return len(text) + len(_WIDE.findall(text)) + len(_HAN.findall(text))


def _piece_lengths(pieces: Iterable[str]) -> np.ndarray:
    """The length of each piece, without signs and spaces."""
    return np.array([0 if piece[:1] == "<" else _length("".join(filter(str.isalnum, piece))) for piece in pieces])


def _addition_evidence(log_probs: np.ndarray, grounding: np.ndarray | float) -> np.ndarray:
    """The evidence that each piece is an addition: its surprisal, as far as no source piece accounts for it."""
    return 2 * (-log_probs).clip(max=_MAX_SURPRISAL) * np.clip(1 - 2 * grounding, 0, 1) - _SURPRISAL_ALLOWANCE


def _max_run_sum(values: np.ndarray) -> float:
    """The greatest sum of consecutive values."""
    sums = np.concatenate([[0.0], values.cumsum()])
    return float((sums - np.minimum.accumulate(sums)).max())
