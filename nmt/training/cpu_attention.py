"""A faster attention for training on a CPU. Its values and gradients are tested against the plain one."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from nmt.engines.pytorch.attention import needs_plain_kernel
from nmt.model.attention import DotProductAttention, plain_attention, visibility
from nmt.model.sequences import Sequences

_VECTOR_WIDTH = 16  # A register holds this many float32 numbers. Softmax is several times slower on a shorter row.


class MatmulAttention:
    """Eq. 1 as batched matmuls, which beat torch's fused CPU kernel on short sentences, sixfold in bfloat16.

    One gather per tensor both pads it and brings the heads to the front. An instance serves one batch, and caches that
    batch's indices and masks for all the layers.
    """

    def __init__(self) -> None:
        self._cache: dict[tuple[Any, ...], Tensor] = {}

    def __call__(
        self,
        queries: Sequences,
        keys: Sequences,
        causal: bool,
        formula: DotProductAttention,
        q: Tensor,
        k: Tensor,
        v: Tensor,
    ) -> Tensor:
        if needs_plain_kernel(formula):
            return plain_attention(queries, keys, causal, formula, q, k, v)
        return _MatmulAttentionFunction.apply(self, queries, keys, causal, formula.scale, q, k, v)

    def pad(self, sentences: Sequences, x: Tensor, min_length: int = 1) -> Tensor:
        """Gather [tokens, heads, d] into [sentences * heads, length, d], with a length of at least `min_length`."""
        tokens, heads, d = x.shape
        length = max(min_length, sentences.grid.size(1))
        if x.stride()[1:] != (d, 1) or x.stride(0) % d:
            x = x.contiguous()
        # Queries, keys and values are read in place from the projection that made all three, so there may be more
        # rows of size d from one token to the next than there are heads.
        rows_per_token = x.stride(0) // d
        cache_key = ("pad", sentences, rows_per_token, length)
        if cache_key not in self._cache:
            grid = F.pad(sentences.grid, (0, length - sentences.grid.size(1)))
            self._cache[cache_key] = (grid[:, None, :] * rows_per_token + torch.arange(heads)[:, None]).flatten()
        rows = x.as_strided(((tokens - 1) * rows_per_token + heads, d), (d, 1))
        return rows.index_select(0, self._cache[cache_key]).view(-1, length, d)

    def unpad(self, sentences: Sequences, x: Tensor) -> Tensor:
        """Gather [sentences * heads, length, d] back into [tokens, heads, d]."""
        sentence_count, grid_length = sentences.grid.shape
        _, length, d = x.shape
        heads = len(x) // sentence_count
        cache_key = ("unpad", sentences, length)
        if cache_key not in self._cache:
            first_head_rows = sentences.slots // grid_length * heads * length + sentences.slots % grid_length
            self._cache[cache_key] = (first_head_rows[:, None] + torch.arange(heads) * length).flatten()
        return x.view(-1, d).index_select(0, self._cache[cache_key]).view(-1, heads, d)

    def padding_rows(self, sentences: Sequences, heads: int) -> Tensor:
        """The indices of the rows of a padded tensor that are padding, and so hold a copy of some other token."""
        cache_key = ("padding_rows", sentences)
        if cache_key not in self._cache:
            is_padding = torch.ones_like(sentences.visible).flatten().index_fill_(0, sentences.slots, False)
            is_padding = is_padding.view_as(sentences.visible).repeat_interleave(heads, 0)
            self._cache[cache_key] = is_padding.flatten().nonzero()[:, 0]
        return self._cache[cache_key]

    def additive_mask(self, keys: Sequences, causal: bool, heads: int, length: int) -> Tensor:
        """A term for the scores, which is 0 where a key is visible and -∞ where it is hidden."""
        cache_key = ("additive_mask", keys, causal)
        if cache_key not in self._cache:
            visible = F.pad(visibility(keys, causal), (0, length - keys.grid.size(1)))
            mask = torch.where(visible, 0, -math.inf)
            self._cache[cache_key] = mask if causal else mask[:, 0].repeat_interleave(heads, 0)
        return self._cache[cache_key]


class _MatmulAttentionFunction(torch.autograd.Function):
    """The forward and backward passes of `MatmulAttention`.

    The scores are at least float32, since rows of bfloat16 would need twice the length to fill a register.
    """

    @staticmethod
    def forward(
        ctx: Any,
        attention: MatmulAttention,
        queries: Sequences,
        keys: Sequences,
        causal: bool,
        scale: float,
        q: Tensor,
        k: Tensor,
        v: Tensor,
    ) -> Tensor:
        heads = q.size(1)
        min_key_length = _VECTOR_WIDTH if q.dtype == torch.bfloat16 else 1
        q = attention.pad(queries, q)  # [sentences * heads, query length, d_k]
        k = attention.pad(keys, k, min_key_length)  # [sentences * heads, key length, d_k]
        v = attention.pad(keys, v, min_key_length)  # [sentences * heads, key length, d_v]
        mask = attention.additive_mask(keys, causal, heads, k.size(1))
        weights = mask.add(q.bmm(k.mT), alpha=scale).softmax(-1)
        cast_weights = weights.to(v.dtype)

        ctx.layout = (attention, queries, keys)
        ctx.scale = scale
        ctx.save_for_backward(q, k, v, weights, cast_weights)
        return attention.unpad(queries, cast_weights.bmm(v))

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
        q, k, v, weights, cast_weights = ctx.saved_tensors
        attention, queries, keys = ctx.layout
        padding_rows = attention.padding_rows(queries, grad_output.size(1))
        grad_output = attention.pad(queries, grad_output)
        grad_output.flatten(0, 1).index_fill_(0, padding_rows, 0)

        # For weights w with the gradient g, the gradient before the softmax is w g - w Σ(w g).
        grad_scores = grad_output.bmm(v.mT).to(weights.dtype).mul_(weights)
        grad_scores.addcmul_(weights, grad_scores.sum(-1, keepdim=True), value=-1)
        grad_scores = grad_scores.mul_(ctx.scale).to(q.dtype)

        grad_q = grad_scores.bmm(k)
        grad_k = grad_scores.mT.bmm(q)
        grad_v = cast_weights.mT.bmm(grad_output)
        gradients = attention.unpad(queries, grad_q), attention.unpad(keys, grad_k), attention.unpad(keys, grad_v)
        return None, None, None, None, None, *gradients
