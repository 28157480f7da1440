"""Where pretrained families depart from the paper: T5 (Raffel et al. 2020, §2.1), MADLAD, M2M100 and NLLB.

Each departure is a module swapped for another, or a term added to attention. Nothing of the paper's path needs this.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nmt.model.attention import Kernel, RecordingAttention, fused_attention, visibility
from nmt.model.layers import DecoderAttention, FeedForward
from nmt.model.linear import Linear
from nmt.model.sequences import Sequences
from nmt.model.transformer import Transformer
from nmt.store.config import PAPER, ModelConfig
from nmt.store.positions import position_table, relative_buckets


def build_network(config: ModelConfig) -> Transformer:
    """The network of any family, with its weights unset."""
    return Transformer(config) if config.family == PAPER else PretrainedTransformer(config)


class GatedFeedForward(FeedForward):
    """(GELU(x W) ⊗ x V) W₂ (Shazeer 2020). One matrix holds W and V."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.expand = Linear(config.d_model, config.d_ff, config.d_ff)

    def forward(self, x: Tensor) -> Tensor:
        gate, value = self.expand(x).chunk(2, -1)
        return self.contract(self.activation(gate.clone()) * value)  # It is cloned because ReLU works in place.


class RMSNorm(nn.RMSNorm):
    """x / √mean(x²), times a gain (Zhang and Sennrich 2019). torch's warns unless the gain has the type of x."""

    def forward(self, x: Tensor) -> Tensor:
        return F.rms_norm(x, self.normalized_shape, self.weight.to(x.dtype), self.eps)


class RelativeBias(nn.Module):
    """A learned term of each head's scores, by the distance from query to key. One table serves a whole stack."""

    buckets: Tensor

    def __init__(self, config: ModelConfig, causal: bool) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(config.relative_buckets, config.heads))
        buckets = relative_buckets(config, np.arange(1 - config.max_positions, config.max_positions), causal)
        self.register_buffer("buckets", torch.from_numpy(buckets), persistent=False)

    def forward(self, queries: int, keys: int) -> Tensor:
        """The bias as [heads, queries, keys], where the queries are the last of the keys."""
        positions = torch.arange(keys, device=self.weight.device)
        offsets = positions - positions[keys - queries :, None]
        bias = F.embedding(self.buckets[offsets + len(self.buckets) // 2], self.weight).permute(2, 0, 1)
        return bias.clone(memory_format=torch.contiguous_format)  # A GPU's fused attention needs a last stride of 1.


class PretrainedTransformer(Transformer):
    """The Transformer with whichever departures from the paper its config asks for."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        if config.gated:
            for layer in (*self.encoder, *self.decoder):
                layer.feed_forward = GatedFeedForward(config)
        for module in list(self.modules()):
            if isinstance(module, Linear) and not config.biases:
                module.register_parameter("bias", None)
            for name, child in list(module.named_children()):
                if isinstance(child, nn.LayerNorm):
                    setattr(module, name, _norm(config))
        if config.positions not in ("sinusoidal", "learned"):
            self.embeddings.positions = torch.from_numpy(position_table(config, {}))
        if not config.tied:
            self.output.weight = nn.Parameter(torch.empty(config.vocab_size, config.d_model))
        relative = config.positions == "relative"
        self.encoder_relative = RelativeBias(config, causal=False) if relative else None
        self.decoder_relative = RelativeBias(config, causal=True) if relative else None
        self.query_gain = 1.0 if config.scale_attention else math.sqrt(config.d_k)  # It undoes eq. 1's 1/√d_k.

    def _scaled(self, q: Tensor) -> Tensor:
        return q if self.query_gain == 1 else q * self.query_gain

    def encode(self, source: Sequences, kernel: Kernel = fused_attention) -> Tensor:
        def attend(queries: Sequences, keys: Sequences, causal: bool, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
            return _with_bias(kernel, queries, keys, causal, self._scaled(q), k, v, self.encoder_relative)

        return super().encode(source, attend)

    def decode(self, ids: Tensor, positions: Tensor, attentions: Sequence[DecoderAttention]) -> Tensor:
        """Decode as the paper's model does. The `target` function of every layer must also take a `bias`."""

        def with_scaled_query(
            attend: Callable[..., Tensor], q: Tensor, *keys_and_values: Tensor, **keywords: Any
        ) -> Tensor:
            return attend(self._scaled(q), *keys_and_values, **keywords)

        adapted = [
            DecoderAttention(
                target=partial(with_scaled_query, attention.target, bias=self.decoder_relative),
                source=partial(with_scaled_query, attention.source),
            )
            for attention in attentions
        ]
        return super().decode(ids, positions, adapted) * self.config.output_scale

    def forward(self, source: Sequences, target: Sequences, kernel: Kernel = fused_attention) -> Tensor:
        attentions = [
            DecoderAttention(
                target=partial(_with_bias, kernel, target, target, True),
                source=partial(kernel, target, source, False, k=k, v=v),
            )
            for k, v in self.project_keys_values(self.encode(source, kernel))
        ]
        return self.decode(target.ids, target.positions, attentions)

    def initialize(self, sublayer_gain: float = 1.0, embedding_gain: float = 1.0) -> "PretrainedTransformer":
        """These families are only ever fine-tuned, so any small weights will do: they serve to time an update."""
        for parameter in self.parameters():
            if parameter.dim() > 1:
                nn.init.normal_(parameter, std=0.02)
        for module in self.modules():
            if isinstance(module, Linear) and module.bias is not None:
                nn.init.zeros_(module.bias)
        return self

    def load(self, weights: Mapping[str, Tensor]) -> Transformer:
        if self.config.tied:
            return super().load(weights)
        self.load_state_dict(weights, assign=True)
        return self


def _norm(config: ModelConfig) -> nn.Module:
    if config.norm_kind == "rms":
        return RMSNorm(config.d_model, config.norm_epsilon)
    return nn.LayerNorm(config.d_model, config.norm_epsilon, bias=config.biases)


def _with_bias(
    kernel: Kernel,
    queries: Sequences,
    keys: Sequences,
    causal: bool,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    bias: RelativeBias | None,
) -> Tensor:
    """Eq. 1 over whole sentences with a term added to the scores, which the kernels have no place for."""
    if bias is None:
        return kernel(queries, keys, causal, q, k, v)
    scores = queries.pad(q) @ keys.pad(k).mT / math.sqrt(q.size(-1))
    weights = (scores + bias(*scores.shape[-2:])).masked_fill(~visibility(keys, causal), -math.inf).softmax(-1)
    if isinstance(kernel, RecordingAttention):
        kernel.weights.append(weights)
    return queries.unpad(weights.to(v.dtype) @ keys.pad(v))
