"""Cross-attention between spans of a source and of its translation, and the word alignment that follows from it."""

import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from nmt.engines.engine import ForcedPair
from nmt.text.words import Span
from nmt.translating.context import Context
from nmt.translating.heads import head_weights, stack_heads
from nmt.vocabulary import LanguageTokens

_LINK_THRESHOLD = 0.5  # Two words with more mutual attention than this are always linked.
_MAX_CELLS_PER_CALL = 1 << 16  # This counts the weights of one head. The engine returns as many for every head.
_BYTE_PIECE = re.compile("<0x([0-9A-F]{2})>")
_FIRST_CONTINUATION_BYTE = 0x80
_FIRST_LEAD_BYTE = 0xC0


class TokenizedPair(NamedTuple):
    """A sentence and its translation, both as text and as ids. The ids may spell the text only approximately."""

    language_tokens: LanguageTokens
    source: str
    source_ids: list[int]  # These have no language tokens and no `eos`.
    target: str
    target_ids: list[int]
    stand_ins: tuple[str, ...] = ()  # See `SearchRequest`.


@dataclass
class SpanAttention:
    """The attention between the pieces of two texts, which can be looked up by spans of characters."""

    weights: np.ndarray  # [target pieces, source pieces]
    target_pieces: Sequence[str] = ()
    target: str = ""
    source_pieces: Sequence[str] = ()
    source: str = ""

    @functools.cached_property
    def _target_spans(self) -> np.ndarray:
        """The spans of the pieces are found lazily, as the checks do not need them."""
        return piece_spans(self.target_pieces, self.target)

    @functools.cached_property
    def _source_spans(self) -> np.ndarray:
        return piece_spans(self.source_pieces, self.source)

    def between(self, target: Sequence[Span], source: Sequence[Span]) -> np.ndarray:
        """The attention as [target spans, source spans], averaged over target pieces and summed over source pieces."""
        columns = _overlap(source, self._source_spans)  # [source spans, source pieces]
        with np.errstate(invalid="ignore"):  # On AVX-512, OpenBLAS can set this flag on a small, correct matmul.
            return self.of_target(target) @ columns.T

    def of_target(self, target: Sequence[Span] | np.ndarray) -> np.ndarray:
        """The attention as [target spans, source pieces], averaged over target pieces."""
        rows = _overlap(target, self._target_spans)  # [target spans, target pieces]
        with np.errstate(invalid="ignore"):
            return (rows / rows.sum(1, keepdims=True).clip(1)) @ self.weights


def compute_attention(context: Context, pairs: Sequence[TokenizedPair]) -> Iterator[SpanAttention]:
    """Yield the attention of each pair. It is empty if a side is blank, or if the pair is too long for the model."""
    vocabulary = context.vocabulary
    forced_pairs = []
    for pair in pairs:
        target_ids = [*(piece for piece in pair.target_ids if piece != vocabulary.eos), vocabulary.eos]
        forced_pairs.append(context.forced_pair(pair.language_tokens, pair.source_ids, target_ids, pair.stand_ins))

    weights: dict[ForcedPair, np.ndarray] = {}
    pending: dict[ForcedPair, LanguageTokens] = {}
    cells = 0
    for pair, forced in zip(pairs, forced_pairs, strict=True):
        if pair.source_ids and len(forced.target) > 1 and context.fits_model(forced):
            pending[forced] = pair.language_tokens
            cells += len(forced.source) * len(forced.target)
        if cells > _MAX_CELLS_PER_CALL:
            weights.update(_average_heads(context, pending))
            pending = {}
            cells = 0
    weights.update(_average_heads(context, pending))

    for pair, forced in zip(pairs, forced_pairs, strict=True):
        if forced in weights:
            target_pieces = vocabulary.target_pieces(forced.target[:-1])
            source_pieces = vocabulary.source_pieces(pair.source_ids)
            yield SpanAttention(weights[forced], target_pieces, pair.target, source_pieces, pair.source)
        else:
            yield SpanAttention(np.zeros((0, 0)))


def _average_heads(context: Context, pairs: dict[ForcedPair, LanguageTokens]) -> dict[ForcedPair, np.ndarray]:
    """The weighted mean of the heads for each pair, as [target, source], without language tokens and `eos`."""
    attention = context.attend(list(pairs))
    means = {}
    for pair, language_tokens in pairs.items():
        mean = np.einsum("h,hts->ts", head_weights(context, language_tokens), stack_heads(attention[pair]))
        means[pair] = mean[:, len(language_tokens.source_prefix) : -1]
    return means


def mutual_attention(weights: np.ndarray) -> np.ndarray:
    """The geometric mean of each weight's share of its row and its share of its column."""
    return weights / np.sqrt(weights.sum(1, keepdims=True) * weights.sum(0, keepdims=True)).clip(1e-9)


def word_links(weights: np.ndarray) -> list[tuple[int, int]]:
    """Turn attention as [target words, source words] into pairs of a source and a target word.

    A word may have several links, or none. Two words that are each other's best are linked however weak their
    attention is, since a small model's attention is diffuse.
    """
    shares = mutual_attention(weights).T  # [source words, target words]
    is_best_source = shares == shares.max(0, initial=1e-9)
    is_best_target = shares == shares.max(1, initial=1e-9, keepdims=True)
    is_linked = (is_best_source & is_best_target) | (shares > _LINK_THRESHOLD)
    return [(source, target) for source, target in np.argwhere(is_linked).tolist()]


def piece_spans(pieces: Sequence[str], text: str) -> np.ndarray:
    """The start and the stop of each piece in `text`, as [pieces, 2].

    The text may differ from what the pieces spell, for example in case or in a letter that the vocabulary lacks.
    """
    spellings = [_spelling(piece) for piece in pieces]
    offsets = _map_offsets("".join(spellings), f" {text}")  # The first piece begins with a space.
    spans = []
    for spelling, end in zip(spellings, accumulate(map(len, spellings)), strict=True):
        # A lone space belongs to the letter after it, and a continuation byte to the letter that its lead byte began.
        start = end - len(spelling.lstrip(" ")) if spelling else max(0, end - 1)
        spans.append((offsets[start] - 1, offsets[max(start, end - 1)]))
    return np.array(spans).reshape(-1, 2)


def _map_offsets(spelt: str, text: str) -> np.ndarray:
    """For each offset in `spelt`, the corresponding offset in the similar string `text`."""
    offsets = np.arange(len(spelt) + 1)
    if spelt != text:
        spelt_letters = [letter.lower() for letter in spelt]
        text_letters = [letter.lower() for letter in text]
        matcher = SequenceMatcher(None, spelt_letters, text_letters, autojunk=False)
        for _, start, end, text_start, text_end in matcher.get_opcodes():
            offsets[start:end] = text_start + np.arange(end - start) * (text_end - text_start) // max(1, end - start)
    return offsets


def _spelling(piece: str) -> str:
    """The characters that a piece adds to the text. A character of several bytes is counted at its lead byte."""
    if match := _BYTE_PIECE.fullmatch(piece):
        byte = int(match[1], 16)
        if byte < _FIRST_CONTINUATION_BYTE:
            return chr(byte)
        return "\ufffd" if byte >= _FIRST_LEAD_BYTE else ""
    return "\ufffd" if piece == "<unk>" else piece.replace("▁", " ")


def _overlap(spans: Sequence[Span] | np.ndarray, pieces: np.ndarray) -> np.ndarray:
    """A matrix [spans, pieces] that is 1 where a span and a piece share a character, and 0 elsewhere."""
    starts, ends = np.array(spans).reshape(-1, 2).T
    return ((starts[:, None] < pieces[:, 1]) & (pieces[:, 0] < ends[:, None])).astype(np.float32)
