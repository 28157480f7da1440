"""Attention (§3.2).

`DotProductAttention` is eq. 1, and the other modules hold the projections. Which keys a query sees, and where they are
kept, is up to the `attend` function they are handed: whole sentences in training, a cache in search.
"""

import math
from collections.abc import Callable
from typing import Protocol

import torch
from torch import Tensor, nn

from nmt.model.linear import Linear
from nmt.model.sequences import Sequences
from nmt.store.config import ModelConfig


class DotProductAttention(nn.Module):
    """softmax(Q Kᵀ / √d_k) V (eq. 1). The paper has no dropout here, and no bias by position."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.scale = 1 / math.sqrt(config.d_k) if config.scale_attention else 1.0
        self.dropout = nn.Dropout(config.attention_dropout)
        self.position_bias: Callable[[int, int], Tensor] | None = None  # Relative positions set this.

    def forward(self, q: Tensor, k: Tensor, v: Tensor, visible: Tensor) -> tuple[Tensor, Tensor]:
        """The output of each head, and its weights. Each of q, k and v is [sentences, heads, length, d]."""
        scores = q @ k.transpose(-2, -1) * self.scale  # [sentences, heads, queries, keys]
        if self.position_bias:
            scores = scores + self.position_bias(q.size(-2), k.size(-2))
        # The lowest number stands for the -∞ of §3.2.3, which would give NaN if a mask left a query with no key.
        scores = scores.masked_fill(~visible, torch.finfo(scores.dtype).min)
        weights = scores.softmax(-1)
        return self.dropout(weights).to(v.dtype) @ v, weights


# It takes a layer's eq. 1 and q, k and v, each [tokens, heads, d], and returns [query tokens, heads, d_v].
Attend = Callable[[DotProductAttention, Tensor, Tensor, Tensor], Tensor]
AttendToSource = Callable[[DotProductAttention, Tensor], Tensor]  # It holds the source's keys and values itself.


class Kernel(Protocol):
    """Attention over whole sentences, given the layout of the queries and the keys, and whether to hide later keys."""

    def __call__(
        self,
        queries: Sequences,
        keys: Sequences,
        causal: bool,
        formula: DotProductAttention,
        q: Tensor,
        k: Tensor,
        v: Tensor,
    ) -> Tensor: ...


def visibility(keys: Sequences, causal: bool) -> Tensor:
    """Which keys each query sees. Padding comes last, so hiding later positions hides it too."""
    if causal:
        length = keys.visible.size(1)
        return torch.ones(length, length, dtype=torch.bool, device=keys.visible.device).tril()
    return keys.visible[:, None, None, :]


def plain_attention(
    queries: Sequences, keys: Sequences, causal: bool, formula: DotProductAttention, q: Tensor, k: Tensor, v: Tensor
) -> Tensor:
    """The `Kernel` that runs eq. 1 as it is written above. Every faster one is checked against this."""
    heads, _ = formula(queries.pad(q), keys.pad(k), keys.pad(v), visibility(keys, causal))
    return queries.unpad(heads)


class SelfAttention(nn.Module):
    """Multi-head attention (§3.2.2) of a sentence to itself. One matrix holds W^Q, W^K and W^V of every head."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.heads = config.heads
        self.project = Linear(
            config.d_model, config.heads * config.d_k, config.heads * config.d_k, config.heads * config.d_v
        )
        self.formula = DotProductAttention(config)
        self.output = Linear(config.heads * config.d_v, config.d_model)
        self.widths = self.project.widths

    def forward(self, x: Tensor, attend: Attend) -> Tensor:
        q, k, v = _split_heads(self.project(x), self.widths, self.heads)
        return self.output(attend(self.formula, q, k, v).flatten(1))


class SourceAttention(nn.Module):
    """Multi-head attention of the decoder to the encoder's output, whose keys and values are projected only once."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.heads = config.heads
        self.query = Linear(config.d_model, config.heads * config.d_k)
        self.key_value = Linear(config.d_model, config.heads * config.d_k, config.heads * config.d_v)
        self.formula = DotProductAttention(config)
        self.output = Linear(config.heads * config.d_v, config.d_model)
        self.widths = self.key_value.widths

    def project_keys_values(self, memory: Tensor) -> list[Tensor]:
        """The source's keys and values."""
        return _split_heads(self.key_value(memory), self.widths, self.heads)

    def forward(self, x: Tensor, attend: AttendToSource) -> Tensor:
        q = self.query(x).view(x.size(0), self.heads, -1)
        return self.output(attend(self.formula, q).flatten(1))


def _split_heads(x: Tensor, widths: list[int], heads: int) -> list[Tensor]:
    return [part.view(x.size(0), heads, -1) for part in x.split_with_sizes(widths, 1)]  # each [tokens, heads, d]
