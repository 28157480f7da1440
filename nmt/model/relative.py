"""Relative positions, as T5 has them (Raffel et al. 2020, §2.1). The paper's model needs nothing of this."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nmt.model.attention import SelfAttention
from nmt.store.config import ModelConfig
from nmt.store.positions import relative_buckets


class RelativeBias(nn.Module):
    """A learned term of each head's scores, by the distance from query to key. One table serves a whole stack."""

    buckets: Tensor

    def __init__(self, config: ModelConfig, stack: nn.Module, causal: bool) -> None:
        """This also adds the term to every self-attention in `stack`."""
        super().__init__()
        self.initial_std = config.d_model**-0.5
        self.weight = nn.Parameter(torch.empty(config.relative_buckets, config.heads))
        buckets = relative_buckets(config, np.arange(1 - config.max_positions, config.max_positions), causal)
        self.register_buffer("buckets", torch.from_numpy(buckets), persistent=False)
        for module in stack.modules():
            if isinstance(module, SelfAttention):
                # Given the module itself, each layer would list the table among its own weights.
                module.formula.position_bias = self.forward

    def initialize(self) -> None:
        nn.init.normal_(self.weight, std=self.initial_std)

    def forward(self, queries: int, keys: int) -> Tensor:
        """The bias as [heads, queries, keys], where the queries are the last of the keys."""
        positions = torch.arange(keys, device=self.weight.device)
        offsets = positions - positions[keys - queries :, None]
        bias = F.embedding(self.buckets[offsets + len(self.buckets) // 2], self.weight).permute(2, 0, 1)
        return bias.clone(memory_format=torch.contiguous_format)  # A GPU's fused attention needs a last stride of 1.
