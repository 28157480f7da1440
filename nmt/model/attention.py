"""Attention (§3.2).

The modules hold the projections. Which keys a query sees, and where they are kept, is up to the `attend` function
they are handed: whole sentences in training, a cache in search.
"""

import math
from collections.abc import Callable
from typing import Protocol

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nmt.model.linear import Linear
from nmt.model.sequences import Sequences
from nmt.store.config import ModelConfig

# It takes q, k and v, each [tokens, heads, d], and returns [query tokens, heads, d_v].
Attend = Callable[[Tensor, Tensor, Tensor], Tensor]


class Kernel(Protocol):
    """Attention over whole sentences, given the layout of the queries and the keys, and whether to hide later keys."""

    def __call__(
        self, queries: Sequences, keys: Sequences, causal: bool, q: Tensor, k: Tensor, v: Tensor
    ) -> Tensor: ...


def attention_weights(q: Tensor, k: Tensor, visible: Tensor) -> Tensor:
    """softmax(Q Kᵀ / √d_k), the left factor of eq. 1, with -∞ for what a query may not see (§3.2.3)."""
    scores = q @ k.transpose(-2, -1) / math.sqrt(q.size(-1))  # [sentences, heads, queries, keys]
    return scores.masked_fill(~visible, -math.inf).softmax(-1)


def visibility(keys: Sequences, causal: bool) -> Tensor:
    """Which keys each query sees. Padding comes last, so hiding later positions hides it too."""
    if causal:
        length = keys.visible.size(1)
        return torch.ones(length, length, dtype=torch.bool, device=keys.visible.device).tril()
    return keys.visible[:, None, None, :]


def fused_attention(queries: Sequences, keys: Sequences, causal: bool, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """Eq. 1 over whole sentences, by torch's fused kernel."""
    visible = None if causal else visibility(keys, causal)
    heads = F.scaled_dot_product_attention(queries.pad(q), keys.pad(k), keys.pad(v), visible, is_causal=causal)
    return queries.unpad(heads)


class RecordingAttention:
    """Eq. 1 as written. It records the weights of every call, in order, for those who want to look at them."""

    def __init__(self) -> None:
        self.weights: list[Tensor] = []

    def __call__(self, queries: Sequences, keys: Sequences, causal: bool, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        self.weights.append(attention_weights(queries.pad(q), keys.pad(k), visibility(keys, causal)))
        return queries.unpad(self.weights[-1] @ keys.pad(v))


class SelfAttention(nn.Module):
    """Multi-head attention (§3.2.2) of a sentence to itself. One matrix holds W^Q, W^K and W^V of every head."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.heads = config.heads
        self.project = Linear(
            config.d_model, config.heads * config.d_k, config.heads * config.d_k, config.heads * config.d_v
        )
        self.output = Linear(config.heads * config.d_v, config.d_model)
        self.widths = self.project.widths

    def forward(self, x: Tensor, attend: Attend) -> Tensor:
        q, k, v = _split_heads(self.project(x), self.widths, self.heads)
        return self.output(attend(q, k, v).flatten(1))


class SourceAttention(nn.Module):
    """Multi-head attention of the decoder to the encoder's output, whose keys and values are projected only once."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.heads = config.heads
        self.query = Linear(config.d_model, config.heads * config.d_k)
        self.key_value = Linear(config.d_model, config.heads * config.d_k, config.heads * config.d_v)
        self.output = Linear(config.heads * config.d_v, config.d_model)
        self.widths = self.key_value.widths

    def project_keys_values(self, memory: Tensor) -> list[Tensor]:
        """The source's keys and values."""
        return _split_heads(self.key_value(memory), self.widths, self.heads)

    def forward(self, x: Tensor, attend: Callable[[Tensor], Tensor]) -> Tensor:
        q = self.query(x).view(x.size(0), self.heads, -1)
        return self.output(attend(q).flatten(1))


def _split_heads(x: Tensor, widths: list[int], heads: int) -> list[Tensor]:
    return [part.view(x.size(0), heads, -1) for part in x.split_with_sizes(widths, 1)]  # each [tokens, heads, d]
