"""The decoder of Firefox's models (Kim et al. 2019). The paper's model needs nothing of this.

A simpler simple recurrent unit, or SSRU, takes the place of self-attention. All that it keeps of the target so far is
one vector, its cell, so a step of the search costs the same at any position.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nmt.model.attention import SourceAttention
from nmt.model.layers import DecoderAttention, FeedForward, GatedFeedForward, Residual
from nmt.model.linear import Linear
from nmt.model.sequences import Sequences
from nmt.store.config import ModelConfig

# It takes each token's forget gate and value, and returns its cell. It knows which token comes before which.
Recur = Callable[[Tensor, Tensor], Tensor]


class SSRU(nn.Module):
    """ReLU(c), for the cell c that `next_cell` makes from the gate f = σ(x W_f + b_f) and the value x W."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.forget = Linear(config.d_model, config.d_model)
        self.value = Linear(config.d_model, config.d_model)
        self.value.register_parameter("bias", None)

    def forward(self, x: Tensor, recur: Recur) -> Tensor:
        cells = recur(self.forget(x).float().sigmoid(), self.value(x).float())  # In 16 bits, their errors would add up.
        return F.relu(cells).to(x.dtype)


def next_cell(cell: Tensor, forget: Tensor, value: Tensor) -> Tensor:
    """f ⊙ c + (1 - f) ⊙ x W. The cell before the first token is zero."""
    return torch.lerp(value, cell, forget)


def recur_over_sentences(target: Sequences, forget: Tensor, value: Tensor) -> Tensor:
    """The `Recur` for whole sentences, which takes all of them forward together, one position at a time."""
    gates, values = (target.pad(x[:, None]).unbind(2) for x in (forget, value))  # each [sentences, 1, d] by position
    cell = torch.zeros_like(values[0])
    cells = []
    for position_gates, position_values in zip(gates, values, strict=True):
        cell = next_cell(cell, position_gates, position_values)
        cells.append(cell)
    return target.unpad(torch.stack(cells, 2))[:, 0]


class SSRUDecoderLayer(nn.Module):
    """An SSRU, attention to the source, and then the feed-forward network."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.ssru = SSRU(config)
        self.self_residual = Residual(config)
        self.source_attention = SourceAttention(config)
        self.source_residual = Residual(config)
        self.feed_forward = GatedFeedForward(config) if config.gated else FeedForward(config)
        self.feed_forward_residual = Residual(config)

    def forward(self, x: Tensor, attention: DecoderAttention) -> Tensor:
        """Here `attention.target` is a `Recur`."""
        x = self.self_residual(x, self.ssru, attention.target)
        x = self.source_residual(x, self.source_attention, attention.source)
        return self.feed_forward_residual(x, self.feed_forward)
