"""Embeddings and the output projection (§3.4), and positional encodings (§3.5)."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nmt.store.config import ModelConfig
from nmt.store.positions import position_table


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
        source_size = config.source_vocab_size  # It is set only if the source has a vocabulary of its own.
        self.source_weight = nn.Parameter(torch.empty(source_size, config.d_model)) if source_size else None
        self.positions: Tensor
        if config.positions == "sinusoidal":
            self.register_buffer("positions", sinusoids(config.max_positions, config.d_model), persistent=False)
        elif config.positions == "learned":
            self.positions = nn.Parameter(torch.empty(config.max_positions, config.d_model))
        else:  # Marian and M2M100 have sinusoids of their own, and relative positions add nothing here.
            self.register_buffer("positions", torch.from_numpy(position_table(config, {})), persistent=False)
        self.zero_start = config.zero_start
        self.dropout = nn.Dropout(config.dropout)

    def initialize(self) -> None:
        """Entries of size 1/√d_model give the scaled lookups, and the first logits, unit variance."""
        for weight in (self.weight, self.source_weight, self.positions):
            if isinstance(weight, nn.Parameter):
                nn.init.normal_(weight, std=weight.size(1) ** -0.5)

    def forward(self, ids: Tensor, positions: Tensor, source: bool = False) -> Tensor:
        weight = self.source_weight if source and self.source_weight is not None else self.weight
        embedded = F.embedding(ids, weight)
        if self.zero_start and not source:  # This is Marian's way, and departs from the paper.
            embedded = embedded * (positions > 0)[:, None]
        x = F.embedding(positions, self.positions).add(embedded, alpha=self.scale)
        # On the CPU, the norms keep the type of their input, so after this no other cast is needed.
        if x.is_cpu and torch.is_autocast_enabled("cpu"):
            x = x.to(torch.get_autocast_dtype("cpu"))
        return self.dropout(x)


class OutputProjection(nn.Module):
    """Hidden states to logits, through the embedding matrix, unscaled (§3.4). An untied model has its own."""

    absent: tuple[int, ...] = ()  # Whoever takes a softmax must leave out these rows of an imported model.

    def __init__(self, config: ModelConfig, embeddings: Embeddings) -> None:
        super().__init__()
        self.weight = embeddings.weight if config.tied else nn.Parameter(torch.empty_like(embeddings.weight))
        self.bias = nn.Parameter(torch.zeros(config.vocab_size)) if config.output_bias else None

    def forward(self, states: Tensor) -> Tensor:
        return F.linear(states, self.weight, self.bias)
