"""The keys and values that a search keeps from one step to the next.

They are written once and never reordered. A hypothesis is a list of the rows that hold its past, so beams share what
they have in common, and all of a sentence's beams share its source.
"""

import math
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from nmt.engines.pytorch.cells import CellCache
from nmt.model.attention import Attend, DotProductAttention
from nmt.model.layers import DecoderAttention
from nmt.model.sequences import Sequences

_MIN_VECTORISED_LENGTH = 16  # Torch vectorises a softmax along a row only if the row is this long.


class GatheredAttention:
    """Computes eq. 1 for one query per hypothesis, on copies of the rows that it sees. It runs on any device."""

    def __init__(self, rows: Tensor, mask: Tensor | None, stored_rows: int) -> None:
        """`rows` [hypotheses, heads, length] indexes the stored keys. `mask` is -∞ for padding, and otherwise 0."""
        self.length = rows.size(2)
        self.rows = rows
        self.mask = None if mask is None else mask[:, :, None]

    def __call__(self, k: Tensor, v: Tensor, formula: DotProductAttention, q: Tensor) -> Tensor:
        k = F.embedding(self.rows, k)  # [hypotheses, heads, length, d_k]
        v = F.embedding(self.rows, v)  # [hypotheses, heads, length, d_v]
        # Only the target has a bias by position, and it has no padding.
        mask = formula.position_bias(1, self.length)[None] if formula.position_bias else self.mask
        return F.scaled_dot_product_attention(q[:, :, None], k, v, mask, scale=formula.scale)[:, :, 0]


class SparseAttention:
    """Computes what `GatheredAttention` does without copying: Q Kᵀ at the needed entries, then sums of rows of V.

    It is for float32 on the CPU, where a dense kernel spends its time starting one tiny matmul for each head.
    """

    def __init__(self, rows: Tensor, mask: Tensor | None, stored_rows: int) -> None:
        self.length = length = rows.size(2)
        self.rows = rows.view(-1)
        self.offsets = torch.arange(0, rows.numel() + 1, length, dtype=rows.dtype)  # Each query's rows begin here.
        self.sparse_scores = torch.sparse_csr_tensor(
            self.offsets,
            self.rows,
            torch.zeros(rows.numel(), dtype=torch.float32),
            size=(rows.numel() // length, stored_rows),
            check_invariants=False,
        )
        self.scores = self.sparse_scores.values().view(-1, length)  # [hypotheses * heads, length], the same memory
        self.mask = None if mask is None else mask.view(-1, length)
        self.transposes_softmax = length < _MIN_VECTORISED_LENGTH < len(rows)

    def __call__(self, k: Tensor, v: Tensor, formula: DotProductAttention, q: Tensor) -> Tensor:
        hypotheses, heads, d_k = q.shape
        queries = q.reshape(-1, d_k)
        torch.sparse.sampled_addmm(
            self.sparse_scores, queries, k.T, beta=0, alpha=formula.scale, out=self.sparse_scores
        )
        scores = self.scores if self.mask is None else self.scores + self.mask
        if formula.position_bias:
            scores = (scores.view(hypotheses, heads, -1) + formula.position_bias(1, self.length)[:, 0]).flatten(0, 1)
        weights = scores.T.softmax(0).T if self.transposes_softmax else scores.softmax(1)
        sums, *_ = torch.embedding_bag(
            v, self.rows, self.offsets, per_sample_weights=weights.flatten(), include_last_offset=True
        )
        return sums.view(hypotheses, heads, -1)


# Torch warns once in a process that sparse tensors are in beta. This uses the warning up.
with warnings.catch_warnings(action="ignore"):
    SparseAttention(torch.zeros(1, 1, 1, dtype=torch.long), mask=None, stored_rows=1)


class _StoredLayer(NamedTuple):
    """One layer's keys and values. A row holds one head's key or value for one token."""

    keys: Tensor  # [rows, d_k]
    values: Tensor  # [rows, d_v]


class KeyValueCache:
    """Every decoder layer's keys and values, for the source and for the hypotheses so far."""

    def __init__(
        self, source: Sequences, source_keys_values: list[list[Tensor]], capacity: int, cells: CellCache | None = None
    ) -> None:
        """Start with one hypothesis for each sentence, given what `Transformer.project_keys_values` returned.

        `capacity` is the number of target tokens expected over all hypotheses and steps. It grows if need be. A
        decoder with SSRUs gives its `cells`, which take the place of the target's keys and values.
        """
        first_keys = source_keys_values[0][0]  # [source tokens, heads, d_k]
        sentences, length = source.grid.shape
        heads = first_keys.size(1)
        self._arange = partial(torch.arange, dtype=torch.int32, device=first_keys.device)
        self._attention_class: type[SparseAttention | GatheredAttention] = GatheredAttention
        if first_keys.device.type == "cpu" and first_keys.dtype == torch.float32:
            self._attention_class = SparseAttention

        def as_rows(x: Tensor) -> Tensor:
            return source.pad(x).flatten(0, 2).contiguous()  # [sentences * heads * length, d]

        def empty_rows(like: Tensor) -> Tensor:
            return like.new_empty(capacity * heads, like.size(2))

        self._source = [_StoredLayer(as_rows(k), as_rows(v)) for k, v in source_keys_values]
        self._cells = cells
        self._target = [] if cells else [_StoredLayer(empty_rows(k), empty_rows(v)) for k, v in source_keys_values]
        self._used_rows = 0

        # These say which rows each hypothesis sees, as [hypotheses, heads, length].
        self._source_rows = self._arange(0, sentences * heads * length).view(sentences, heads, length)
        self._source_mask = first_keys.new_zeros(sentences, heads, length)
        self._source_mask.masked_fill_(~source.visible[:, None], -math.inf)
        self._target_rows = self._source_rows[:, :, :0]

    def advance(self, parents: Tensor) -> list[DecoderAttention]:
        """Each layer's attention for the next step, in which hypothesis `i` continues the last step's `parents[i]`."""
        self._source_rows = self._source_rows.index_select(0, parents)
        self._source_mask = self._source_mask.index_select(0, parents)
        attend_to_source = self._attention_class(self._source_rows, self._source_mask, len(self._source[0].keys))
        to_targets: Sequence[Callable[..., Tensor]] = (
            self._cells.advance(parents) if self._cells else self._advance_target(parents)
        )
        return [
            DecoderAttention(target=to_target, source=partial(attend_to_source, source.keys, source.values))
            for to_target, source in zip(to_targets, self._source, strict=True)
        ]

    def _advance_target(self, parents: Tensor) -> list[Attend]:
        heads = self._source_rows.size(1)
        start = self._used_rows
        end = self._used_rows = start + len(parents) * heads
        if end > len(self._target[0].keys):
            self._grow_target(used_rows=start, rows=end * 3 // 2)
        new_rows = self._arange(start, end).view(len(parents), -1, 1)
        self._target_rows = torch.cat([self._target_rows.index_select(0, parents), new_rows], 2)
        attend_to_target = self._attention_class(self._target_rows, None, len(self._target[0].keys))
        return [partial(_store_and_attend, attend_to_target, target, slice(start, end)) for target in self._target]

    def _grow_target(self, used_rows: int, rows: int) -> None:
        """Enlarge the target's storage a layer at a time, so that only one layer is ever held twice."""
        for index, (keys, values) in enumerate(self._target):
            self._target[index] = _StoredLayer(_enlarged(keys[:used_rows], rows), _enlarged(values[:used_rows], rows))


def _store_and_attend(
    attention: GatheredAttention | SparseAttention,
    layer: _StoredLayer,
    new_rows: slice,
    formula: DotProductAttention,
    q: Tensor,
    k: Tensor,
    v: Tensor,
) -> Tensor:
    """Write this step's keys and values to `new_rows`, and attend to the target so far."""
    layer.keys[new_rows].view_as(k).copy_(k)
    layer.values[new_rows].view_as(v).copy_(v)
    return attention(layer.keys, layer.values, formula, q)


def _enlarged(x: Tensor, rows: int) -> Tensor:
    """A copy of `x`, followed by unset rows up to the given number."""
    enlarged = x.new_empty(rows, *x.shape[1:])
    enlarged[: len(x)] = x
    return enlarged
