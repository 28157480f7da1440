"""The keys and values that a search keeps from one step to the next.

They are written once and never reordered. A hypothesis is a list of the rows that hold its past, so beams share what
they have in common, and all of a sentence's beams share its source.
"""

import math
import warnings
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from nmt.model.layers import View
from nmt.model.sequences import Sequences


class GatheredAttention:
    """Eq. 1 for one query per hypothesis, on copies of the rows that it sees. Runs on any device."""

    def __init__(self, rows: Tensor, mask: Tensor | None, stored: int) -> None:
        """`rows` [hypotheses, heads, length] picks among `stored` keys. `mask` is -∞ where they are padding, else 0."""
        self.length = rows.size(2)
        self.rows, self.mask = rows, None if mask is None else mask[:, :, None]

    def __call__(self, k: Tensor, v: Tensor, q: Tensor, bias: Tensor | None = None) -> Tensor:
        """`bias` [heads, 1, length] is added to the scores of keys that have no padding."""
        k, v = F.embedding(self.rows, k), F.embedding(self.rows, v)  # [hypotheses, heads, length, d]
        return F.scaled_dot_product_attention(q[:, :, None], k, v, self.mask if bias is None else bias)[:, :, 0]


class SparseAttention:
    """The same on the rows where they lie: Q Kᵀ only at the places wanted, then weighted sums of rows of V.

    For float32 on the processor, where a dense kernel spends its time starting one tiny product for each head.
    """

    def __init__(self, rows: Tensor, mask: Tensor | None, stored: int) -> None:
        self.length = length = rows.size(2)
        self.rows, self.starts = rows.view(-1), torch.arange(0, rows.numel() + 1, length, dtype=rows.dtype)
        size, zeros = (rows.numel() // length, stored), torch.zeros(rows.numel(), dtype=torch.float32)
        self.wanted = torch.sparse_csr_tensor(self.starts, self.rows, zeros, size, check_invariants=False)
        self.scores = self.wanted.values().view(-1, length)
        self.mask = None if mask is None else mask.view(-1, length)
        self.across = length < 16 and len(rows) > 16  # softmax is vectorised along a row only if that is long

    def __call__(self, k: Tensor, v: Tensor, q: Tensor, bias: Tensor | None = None) -> Tensor:
        hypotheses, heads, d_k = q.shape
        torch.sparse.sampled_addmm(self.wanted, q.reshape(-1, d_k), k.T, beta=0, alpha=d_k**-0.5, out=self.wanted)
        scores = self.scores if self.mask is None else self.scores + self.mask
        if bias is not None:
            scores = (scores.view(hypotheses, heads, -1) + bias[:, 0]).flatten(0, 1)
        weights = (scores.T.softmax(0).T if self.across else scores.softmax(1)).flatten()
        sums, *_ = torch.embedding_bag(v, self.rows, self.starts, per_sample_weights=weights, include_last_offset=True)
        return sums.view(hypotheses, heads, -1)


with warnings.catch_warnings(action="ignore"):  # torch says once in a process that sparse tensors are in beta
    SparseAttention(torch.zeros(1, 1, 1, dtype=torch.long), None, 1)


class Cache:
    """Starts with one hypothesis for each sentence of `source`, given what `Transformer.project_keys_values` returned.

    A row holds one head's key or value for one token.
    """

    def __init__(self, source: Sequences, remembered: list[list[Tensor]], room: int) -> None:
        """`room` is the number of target tokens expected over all hypotheses and steps. It grows if need be."""
        like = remembered[0][0]
        (sentences, length), heads = source.grid.shape, like.size(1)
        sparse = like.device.type == "cpu" and like.dtype == torch.float32
        self._range = partial(torch.arange, dtype=torch.int32, device=like.device)
        self._attention: type[SparseAttention | GatheredAttention] = SparseAttention if sparse else GatheredAttention
        self._source = [[source.pad(x).flatten(0, 2).contiguous() for x in layer] for layer in remembered]
        self._source_rows = self._range(0, sentences * heads * length).view(sentences, heads, length)
        self._source_mask = like.new_zeros(sentences, heads, length).masked_fill_(~source.visible[:, None], -math.inf)
        self._target = [[x.new_empty(room * heads, x.size(2)) for x in layer] for layer in remembered]
        self._target_rows = self._source_rows[:, :, :0]
        self._used = 0

    def advance(self, parents: Tensor) -> list[View]:
        """Each layer's view for the next step, in which hypothesis `i` continues the last step's `parents[i]`."""
        start, self._used = self._used, self._used + len(parents) * self._source_rows.size(1)
        if self._used > len(self._target[0][0]):
            for layer in self._target:
                layer[:] = [_grown(x[:start], self._used * 3 // 2) for x in layer]
        new = self._range(start, self._used).view(len(parents), -1, 1)
        self._target_rows = rows = torch.cat([self._target_rows.index_select(0, parents), new], 2)
        self._source_rows = self._source_rows.index_select(0, parents)
        self._source_mask = self._source_mask.index_select(0, parents)

        target = self._attention(rows, None, len(self._target[0][0]))
        source = self._attention(self._source_rows, self._source_mask, len(self._source[0][0]))
        return [
            View(partial(_store_and_attend, target, slice(start, self._used), k, v), partial(source, *remembered))
            for (k, v), remembered in zip(self._target, self._source, strict=True)
        ]


def _store_and_attend(
    attention: GatheredAttention | SparseAttention,
    new: slice,
    keys: Tensor,
    values: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    bias: Callable[[int, int], Tensor] | None = None,
) -> Tensor:
    keys[new].view_as(k).copy_(k)
    values[new].view_as(v).copy_(v)
    return attention(keys, values, q, None if bias is None else bias(1, attention.length))


def _grown(x: Tensor, rows: int) -> Tensor:
    grown = x.new_empty(rows, *x.shape[1:])
    grown[: len(x)] = x
    return grown
