"""Cross-attention between stretches of two texts, and the word alignment that follows from it."""

import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from nmt.engines.generator import Forced
from nmt.text.words import Span
from nmt.translating.context import Context
from nmt.translating.heads import views, weights_of
from nmt.vocabulary import LanguageTokens

_SURE_LINK = 0.5
_CELLS_AT_ONCE = 1 << 16  # of one head: the engine returns them for every head
_BYTE = re.compile("<0x([0-9A-F]{2})>")


class Reading(NamedTuple):
    """A sentence and its translation, as texts and as the ids that spell them, or nearly do."""

    language_tokens: LanguageTokens
    source: str
    source_ids: list[int]  # without the frame's and the end
    target: str
    target_ids: list[int]


@dataclass
class SpanAttention:
    weights: np.ndarray  # [target pieces, source pieces]
    target_pieces: Sequence[str] = ()
    target: str = ""
    source_pieces: Sequence[str] = ()
    source: str = ""

    @functools.cached_property
    def _spans(self) -> tuple[np.ndarray, np.ndarray]:
        """Each is [pieces, 2]. The checks read only the weights, and need not wait for these."""
        return spans_of(self.target_pieces, self.target), spans_of(self.source_pieces, self.source)

    def between(self, target: Sequence[Span], source: Sequence[Span]) -> np.ndarray:
        """[target spans, source spans]: the mean over the pieces of the one, of the sum over those of the other."""
        rows, columns = map(_overlap, (target, source), self._spans)
        with np.errstate(invalid="ignore"):  # on AVX-512, OpenBLAS can set this flag on a small, correct product
            return (rows / rows.sum(1, keepdims=True).clip(1)) @ self.weights @ columns.T


def attend(context: Context, readings: Sequence[Reading]) -> Iterator[SpanAttention]:
    """A pair that is blank on either side, or too long for the model, gets no weight anywhere."""
    vocabulary, eos, most = context.vocabulary, context.vocabulary.eos, context.generator.engine.max_positions
    pairs = [
        Forced(
            context.source_with_tokens(r.language_tokens, r.source_ids),
            r.language_tokens.decoder_prompt,
            (*(n for n in r.target_ids if n != eos), eos),
        )
        for r in readings
    ]
    weights: dict[Forced, np.ndarray] = {}
    waiting, cells = dict[Forced, LanguageTokens](), 0
    for number, (pair, reading) in enumerate(zip(pairs, readings, strict=True), 1):
        if reading.source_ids and len(pair.target) > 1 and max(len(pair.source), len(pair.read)) <= most:
            waiting[pair], cells = reading.language_tokens, cells + len(pair.source) * len(pair.target)
        if cells > _CELLS_AT_ONCE or number == len(pairs):
            found = context.call("attend", list(waiting))
            for one, language_tokens in waiting.items():
                weights[one] = np.einsum("h,hts->ts", weights_of(context, language_tokens), views(found[one]))[
                    :, len(language_tokens.source_prefix) : -1
                ]
            waiting, cells = {}, 0
    for pair, reading in zip(pairs, readings, strict=True):
        if pair in weights:
            target, source = vocabulary.target_pieces(pair.target[:-1]), vocabulary.source_pieces(reading.source_ids)
            yield SpanAttention(weights[pair], target, reading.target, source, reading.source)
        else:
            yield SpanAttention(np.zeros((0, 0)))


def mutual(weights: np.ndarray) -> np.ndarray:
    """The geometric mean of each weight's share in its row and in its column."""
    return weights / np.sqrt(weights.sum(1, keepdims=True) * weights.sum(0, keepdims=True)).clip(1e-9)


def word_links(weights: np.ndarray) -> list[tuple[int, int]]:
    """From [target words, source words] to pairs of a source and a target word. A word may have several, or none.

    Two words that are each other's best are linked however weakly, since a small model's attention is diffuse.
    """
    shares = mutual(weights).T
    best = (shares == shares.max(0, initial=1e-9)) & (shares == shares.max(1, initial=1e-9, keepdims=True))
    return [(source, target) for source, target in np.argwhere(best | (shares > _SURE_LINK)).tolist()]


def spans_of(pieces: Sequence[str], text: str) -> np.ndarray:
    """Where each piece lies in `text`, which may differ from what they spell: in case, say, or in an unknown letter."""
    spellings = [_spelling(piece) for piece in pieces]
    spelt, wanted = "".join(spellings), f" {text}"
    places = np.arange(len(spelt) + 1)
    if spelt != wanted:
        ours, theirs = ([letter.lower() for letter in side] for side in (spelt, wanted))
        for _, start, end, other, other_end in SequenceMatcher(None, ours, theirs, autojunk=False).get_opcodes():
            places[start:end] = other + np.arange(end - start) * (other_end - other) // max(1, end - start)
    spans = []
    for spelling, end in zip(spellings, accumulate(map(len, spellings)), strict=True):
        # A lone space belongs to the letter after it, and a later byte to the letter that its first began.
        start = end - len(spelling.lstrip(" ")) if spelling else max(0, end - 1)
        spans.append((places[start] - 1, places[max(start, end - 1)]))
    return np.array(spans).reshape(-1, 2)


def _spelling(piece: str) -> str:
    if byte := _BYTE.fullmatch(piece):
        value = int(byte[1], 16)
        return chr(value) if value < 0x80 else "\ufffd" * (value >= 0xC0)
    return "\ufffd" if piece == "<unk>" else piece.replace("▁", " ")


def _overlap(spans: Sequence[Span], pieces: np.ndarray) -> np.ndarray:
    starts, ends = np.array(spans).reshape(-1, 2).T
    return ((starts[:, None] < pieces[:, 1]) & (pieces[:, 0] < ends[:, None])).astype(np.float32)
