"""Faster ways to train the same model on a CPU. Each has a test against the plain way."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nmt.model.attention import visibility
from nmt.model.sequences import Sequences

_VECTOR = 16  # float32 numbers in a register: softmax is several times slower on a shorter row


class WindowDropout(nn.Dropout):
    """Dropout masks as windows, at random offsets, on one long row of independent draws.

    Drawing a fresh number for each element costs more on a CPU than the products around it. Within a mask the
    elements are as independent as ever, and two masks coincide once in a million.
    """

    OFFSETS = 1 << 20
    _row = torch.empty(0)

    def forward(self, x: Tensor) -> Tensor:
        return x * self.mask(x) if self.training and self.p else x

    def mask(self, x: Tensor) -> Tensor:
        row = self._row
        if len(row) < self.OFFSETS + x.numel() or row.dtype != x.dtype:
            # A longer row begins with the shorter one, so no mask depends on the sizes that came before it.
            draws = torch.rand(self.OFFSETS + 2 * x.numel(), generator=torch.Generator().manual_seed(0))
            row = self._row = draws.ge_(self.p).div_(1 - self.p).to(x.dtype)
        offset = int(torch.randint(self.OFFSETS, ()))
        return row[offset : offset + x.numel()].view(x.shape)


def use_window_dropout(network: nn.Module, chance: float) -> None:
    shared = WindowDropout(chance).train(network.training)
    for module in list(network.modules()):
        if isinstance(getattr(module, "dropout", None), nn.Dropout):
            module.dropout = shared


class ProductAttention:
    """Eq. 1 as batched products, which beat torch's fused CPU kernel on short sentences, sixfold in bfloat16.

    One gather per tensor both pads it and brings the heads to the front. An instance serves one batch, whose indices
    it keeps for all the layers.
    """

    def __init__(self) -> None:
        self._kept: dict[tuple[Any, ...], Tensor] = {}

    def __call__(self, queries: Sequences, keys: Sequences, causal: bool, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        return _Products.apply((self, queries, keys), causal, q, k, v)

    def pad(self, sentences: Sequences, x: Tensor, least: int = 1) -> Tensor:
        """[tokens, heads, d] to [sentences * heads, length, d], with a length of at least `least`."""
        (tokens, heads, d), length = x.shape, max(least, sentences.grid.size(1))
        if x.stride()[1:] != (d, 1) or x.stride(0) % d:
            x = x.contiguous()
        pitch = x.stride(0) // d  # q, k and v are read in place, from the product that made all three
        if (key := ("pad", sentences, pitch, length)) not in self._kept:
            grid = F.pad(sentences.grid, (0, length - sentences.grid.size(1)))
            self._kept[key] = (grid[:, None, :] * pitch + torch.arange(heads)[:, None]).flatten()
        rows = x.as_strided(((tokens - 1) * pitch + heads, d), (d, 1))
        return rows.index_select(0, self._kept[key]).view(-1, length, d)

    def unpad(self, sentences: Sequences, x: Tensor) -> Tensor:
        """[sentences * heads, length, d] to [tokens, heads, d]."""
        (count, slots), (_, length, d) = sentences.grid.shape, x.shape
        heads = len(x) // count
        if (key := ("unpad", sentences, length)) not in self._kept:
            first = sentences.slots // slots * heads * length + sentences.slots % slots
            self._kept[key] = (first[:, None] + torch.arange(heads) * length).flatten()
        return x.view(-1, d).index_select(0, self._kept[key]).view(-1, heads, d)

    def padding(self, sentences: Sequences, heads: int) -> Tensor:
        """The rows of a padded tensor that hold no token of their own."""
        if (key := ("padding", sentences)) not in self._kept:
            empty = torch.ones_like(sentences.visible).flatten().index_fill_(0, sentences.slots, False)
            self._kept[key] = empty.view_as(sentences.visible).repeat_interleave(heads, 0).flatten().nonzero()[:, 0]
        return self._kept[key]

    def bias(self, keys: Sequences, causal: bool, heads: int, length: int) -> Tensor:
        if (key := ("bias", keys, causal)) not in self._kept:
            visible = F.pad(visibility(keys, causal), (0, length - keys.grid.size(1)))
            bias = torch.where(visible, 0, -math.inf)
            self._kept[key] = bias if causal else bias[:, 0].repeat_interleave(heads, 0)
        return self._kept[key]


class _Products(torch.autograd.Function):
    """The scores are at least float32: rows of bfloat16 would need twice the length to fill a register."""

    @staticmethod
    def forward(ctx: Any, sentences: Any, causal: bool, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        layout, queries, keys = ctx.layout = sentences
        heads, least = q.size(1), _VECTOR if q.dtype == torch.bfloat16 else 1
        q, k, v = layout.pad(queries, q), layout.pad(keys, k, least), layout.pad(keys, v, least)
        bias = layout.bias(keys, causal, heads, k.size(1))
        weights = bias.add(q.bmm(k.mT), alpha=q.size(-1) ** -0.5).softmax(-1)
        ctx.save_for_backward(q, k, v, weights, narrow := weights.to(v.dtype))
        return layout.unpad(queries, narrow.bmm(v))

    @staticmethod
    def backward(ctx: Any, d_heads: Tensor) -> tuple[Tensor | None, ...]:
        (q, k, v, weights, narrow), (layout, queries, keys) = ctx.saved_tensors, ctx.layout
        padding = layout.padding(queries, d_heads.size(1))
        d_heads = layout.pad(queries, d_heads)
        d_heads.flatten(0, 1).index_fill_(0, padding, 0)
        d_scores = d_heads.bmm(v.mT).to(weights.dtype).mul_(weights)
        d_scores.addcmul_(weights, d_scores.sum(-1, keepdim=True), value=-1)
        d_scores = d_scores.mul_(q.size(-1) ** -0.5).to(q.dtype)
        d_q, d_k, d_v = d_scores.bmm(k), d_scores.mT.bmm(q), narrow.mT.bmm(d_heads)
        return None, None, layout.unpad(queries, d_q), layout.unpad(keys, d_k), layout.unpad(keys, d_v)
