"""Embeddings and the output projection (§3.4), and positional encodings (§3.5)."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nmt.store.config import ModelConfig


def sinusoids(length: int, d_model: int) -> Tensor:
    """PE(p, 2i) = sin(p / 10000^(2i/d_model)) and PE(p, 2i+1) = cos of the same (§3.5)."""
    exponents = torch.arange(0, d_model, 2, dtype=torch.float64) / d_model
    angles = torch.arange(length, dtype=torch.float64)[:, None] / 10000**exponents
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)[:, :d_model].float()


class Embeddings(nn.Module):
    """Dropout(√d_model · E[id] + PE[position]) (§3.4, §5.4), with one matrix E for both languages."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.scale = math.sqrt(config.d_model) if config.scale_embeddings else 1.0
        self.weight = nn.Parameter(torch.empty(config.vocab_size, config.d_model))
        own = config.source_vocab_size
        self.source_weight = nn.Parameter(torch.empty(own, config.d_model)) if own else None
        self.positions: Tensor
        table = sinusoids(config.max_positions, config.d_model)
        if config.positions == "learned":
            self.positions = nn.Parameter(table)
        else:
            self.register_buffer("positions", table, persistent=False)
        self.dropout = nn.Dropout(config.dropout)

    def initialize(self) -> None:
        """Entries of size 1/√d_model give the scaled lookups, and the first logits, unit variance."""
        for weight in self.parameters():
            nn.init.normal_(weight, std=weight.size(1) ** -0.5)

    def forward(self, ids: Tensor, positions: Tensor, source: bool = False) -> Tensor:
        weight = self.source_weight if source and self.source_weight is not None else self.weight
        x = F.embedding(positions, self.positions).add(F.embedding(ids, weight), alpha=self.scale)
        if x.is_cpu and torch.is_autocast_enabled("cpu"):  # there the norms keep this type, so no later cast is needed
            x = x.to(torch.get_autocast_dtype("cpu"))
        return self.dropout(x)


class OutputProjection(nn.Module):
    """Hidden states to logits, through the embedding matrix, unscaled (§3.4)."""

    absent: tuple[int, ...] = ()  # rows of an imported model that whoever takes a softmax leaves out

    def __init__(self, config: ModelConfig, embeddings: Embeddings) -> None:
        super().__init__()
        self.weight = embeddings.weight
        self.bias = nn.Parameter(torch.zeros(config.vocab_size)) if config.output_bias else None

    def forward(self, states: Tensor) -> Tensor:
        return F.linear(states, self.weight, self.bias)
