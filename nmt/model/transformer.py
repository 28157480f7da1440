"""The encoder and decoder stacks, joined (§3, figure 1)."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import cast

from torch import Tensor, nn

from nmt.model.attention import Kernel, plain_attention
from nmt.model.embeddings import Embeddings, OutputProjection
from nmt.model.layers import DecoderAttention, DecoderLayer, EncoderLayer
from nmt.model.linear import Linear
from nmt.model.norms import build_norm
from nmt.model.relative import RelativeBias
from nmt.model.sequences import Sequences
from nmt.model.ssru import SSRUDecoderLayer, recur_over_sentences
from nmt.store.config import ModelConfig


class Transformer(nn.Module):
    """The model of the paper. Its weights are unset until `initialize` or `load` is called."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.embeddings = Embeddings(config)
        self.encoder = nn.ModuleList(EncoderLayer(config) for _ in range(config.encoder_layers))
        decoder_layer = SSRUDecoderLayer if config.decoder == "ssru" else DecoderLayer  # The paper has the second.
        self.decoder = nn.ModuleList(decoder_layer(config) for _ in range(config.decoder_layers))
        top_norm = build_norm if config.norm == "pre" else nn.Identity  # A post-norm layer ends in a norm already.
        self.encoder_norm = top_norm(config)
        self.decoder_norm = top_norm(config)
        self.output = OutputProjection(config, self.embeddings)

        # These two depart from the paper.
        if config.positions == "relative":
            self.encoder_relative = RelativeBias(config, self.encoder, causal=False)
            self.decoder_relative = RelativeBias(config, self.decoder, causal=True)
        if not config.biases:
            for module in self.modules():
                if isinstance(module, Linear):
                    module.register_parameter("bias", None)

    def encode(self, source: Sequences, kernel: Kernel = plain_attention) -> Tensor:
        x = self.embeddings(source.ids, source.positions, source=True)
        for layer in self.encoder:
            x = layer(x, partial(kernel, source, source, False))
        return self.encoder_norm(x)  # [source tokens, d_model]

    def project_keys_values(self, memory: Tensor) -> list[list[Tensor]]:
        """Each decoder layer's keys and values for the encoder's output."""
        return [cast(DecoderLayer, layer).source_attention.project_keys_values(memory) for layer in self.decoder]

    def decode(self, ids: Tensor, positions: Tensor, attentions: Sequence[DecoderAttention]) -> Tensor:
        x = self.embeddings(ids, positions)
        for layer, attention in zip(self.decoder, attentions, strict=True):
            x = layer(x, attention)
        x = self.decoder_norm(x)  # [target tokens, d_model]
        return x if self.config.output_scale == 1 else x * self.config.output_scale  # Only T5 scales it.

    def forward(self, source: Sequences, target: Sequences, kernel: Kernel = plain_attention) -> Tensor:
        """Hidden states for whole targets, shifted right. `output` turns each into the next token's logits."""
        to_target: Callable[..., Tensor] = partial(kernel, target, target, True)
        if self.config.decoder == "ssru":
            to_target = partial(recur_over_sentences, target)
        attentions = [
            DecoderAttention(target=to_target, source=partial(kernel, target, source, False, k=k, v=v))
            for k, v in self.project_keys_values(self.encode(source, kernel))
        ]
        return self.decode(target.ids, target.positions, attentions)

    def initialize(self, sublayer_gain: float = 1.0, embedding_gain: float = 1.0) -> "Transformer":
        """Gains below 1 depart from the paper: layers start close to the identity, and less noise must be unlearnt."""
        for name, module in self.named_modules():
            if isinstance(module, Linear | Embeddings | RelativeBias):
                module.initialize()
                if name.endswith(("attention.output", "feed_forward.contract", "ssru.value")):
                    module.weight.detach().mul_(sublayer_gain)
        self.embeddings.weight.detach().mul_(embedding_gain)
        if not self.config.tied:
            nn.init.normal_(self.output.weight, std=embedding_gain * self.config.d_model**-0.5)
        return self

    def weights(self) -> dict[str, Tensor]:
        """Every parameter and persistent buffer by name. One that is tied to another is there once."""
        first_names: dict[Tensor, str] = {}
        for name, tensor in self.state_dict(keep_vars=True).items():
            first_names.setdefault(tensor, name)
        return {name: tensor.detach() for tensor, name in first_names.items()}

    def load(self, weights: Mapping[str, Tensor]) -> "Transformer":
        """Adopt `weights` without copying them. What is tied stays tied, and what they lack stays as it is."""
        state = self.state_dict(keep_vars=True)
        adopted: dict[Tensor, Tensor] = {}
        for name, tensor in state.items():
            if name in weights and isinstance(tensor, nn.Parameter):
                adopted[tensor] = nn.Parameter(weights[name], tensor.requires_grad)
            elif name in weights:  # A buffer of integers is stored in floating point, as everything is.
                adopted[tensor] = weights[name] if tensor.is_floating_point() else weights[name].to(tensor.dtype)
        self.load_state_dict({name: adopted.get(tensor, tensor) for name, tensor in state.items()}, assign=True)
        return self
