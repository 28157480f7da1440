"""Encoder and decoder layers (§3.1) and the feed-forward network inside them (§3.3)."""

from collections.abc import Callable
from typing import Any, NamedTuple

from torch import Tensor, nn
from torch.nn import functional as F

from nmt.model.attention import Attend, AttendToSource, SelfAttention, SourceAttention
from nmt.model.linear import Linear
from nmt.model.norms import build_norm
from nmt.store.config import ModelConfig

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": F.relu_,
    "swish": F.silu,
    "gelu": F.gelu,
    "gelu_tanh": lambda x: F.gelu(x, approximate="tanh"),
}


class FeedForward(nn.Module):
    """max(0, x W₁ + b₁) W₂ + b₂ (eq. 2). The paper has no dropout here."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.expand = Linear(config.d_model, config.d_ff)
        self.activation = ACTIVATIONS[config.activation]
        self.dropout = nn.Dropout(config.activation_dropout)
        self.contract = Linear(config.d_ff, config.d_model)

    def forward(self, x: Tensor) -> Tensor:
        return self.contract(self.dropout(self.activation(self.expand(x))))


class GatedFeedForward(FeedForward):
    """(activation(x W) ⊗ x V) W₂, which departs from the paper (Shazeer 2020). One matrix holds W and V."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.expand = Linear(config.d_model, config.d_ff, config.d_ff)

    def forward(self, x: Tensor) -> Tensor:
        gate, value = self.expand(x).chunk(2, -1)
        return self.contract(self.dropout(self.activation(gate.clone()) * value))  # ReLU would overwrite `gate`.


class Residual(nn.Module):
    """LayerNorm(x + Dropout(Sublayer(x))) (§3.1, §5.4). Pre-norm departs from the paper: it normalises the input."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.pre_norm = config.norm == "pre"
        self.norm = build_norm(config)
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, x: Tensor, sublayer: nn.Module, *arguments: Any) -> Tensor:
        if self.pre_norm:
            return x + self.dropout(sublayer(self.norm(x), *arguments))
        return self.norm(x + self.dropout(sublayer(x, *arguments)))


class EncoderLayer(nn.Module):
    """Self-attention, and then the feed-forward network."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.self_attention = SelfAttention(config)
        self.self_residual = Residual(config)
        self.feed_forward = GatedFeedForward(config) if config.gated else FeedForward(config)
        self.feed_forward_residual = Residual(config)

    def forward(self, x: Tensor, attend: Attend) -> Tensor:
        x = self.self_residual(x, self.self_attention, attend)
        return self.feed_forward_residual(x, self.feed_forward)


class DecoderAttention(NamedTuple):
    """The functions by which one decoder layer attends to the target so far, and to the source."""

    target: Callable[..., Tensor]  # This is an `Attend`, but in the layers of `ssru.py`.
    source: AttendToSource


class DecoderLayer(nn.Module):
    """Self-attention, attention to the source, and then the feed-forward network."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.self_attention = SelfAttention(config)
        self.self_residual = Residual(config)
        self.source_attention = SourceAttention(config)
        self.source_residual = Residual(config)
        self.feed_forward = GatedFeedForward(config) if config.gated else FeedForward(config)
        self.feed_forward_residual = Residual(config)

    def forward(self, x: Tensor, attention: DecoderAttention) -> Tensor:
        x = self.self_residual(x, self.self_attention, attention.target)
        x = self.source_residual(x, self.source_attention, attention.source)
        return self.feed_forward_residual(x, self.feed_forward)
