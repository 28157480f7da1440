"""A model's configuration: its family, its sizes, and the switches of its architecture."""

import math
from dataclasses import asdict, dataclass, fields
from typing import Annotated, Any, Literal, Self

from msgspec import Meta

from nmt.recipe.settings import Depth, Factor, ModelSettings, NetworkSettings, Width
from nmt.system.checks import check

PAPER = "paper"  # This is the family of every model that nmt trains from random weights.

Size = Annotated[int, Meta(ge=1, le=2**24)]
WeightShapes = dict[str, tuple[int, ...]]


def count_parameters(shapes: WeightShapes) -> int:
    return sum(math.prod(shape) for shape in shapes.values())


@dataclass(frozen=True, kw_only=True)
class ModelConfig(NetworkSettings):
    """Everything that the network is built from. It inherits `d_model`, `heads` and the like from the recipe's keys."""

    family: str = PAPER
    vocab_size: Size
    encoder_layers: Depth
    decoder_layers: Depth
    d_k: Width
    d_v: Width
    positions: Literal["sinusoidal", "learned", "relative", "m2m", "marian"]  # `store/positions.py` defines them.
    zero_start: bool = False  # As in Marian, the decoder's first input is zero, and not the embedding of `bos`.

    # Only pretrained families set these.
    source_vocab_size: Size | None = None  # This is set if the source has an embedding matrix of its own.
    relative_buckets: Size = 32
    relative_distance: Size = 128
    output_scale: Factor = 1.0  # This multiplies the decoder's output.

    @classmethod
    def from_settings(cls, settings: ModelSettings, vocab_size: int) -> Self:
        """The configuration of a new model, with the sizes that the recipe leaves open filled in."""
        values = asdict(settings)
        values["encoder_layers"] = values.pop("layers")
        values["decoder_layers"] = settings.decoder_layers or settings.layers
        values["d_k"] = settings.d_k or settings.d_model // settings.heads
        values["d_v"] = settings.d_v or settings.d_model // settings.heads
        if settings.positions == "pretrained":  # The parent's configuration will replace this one.
            values["positions"] = "sinusoidal"
        if settings.decoder == "ssru":  # Firefox's engine can compute neither of these in the paper's way.
            values["zero_start"] = True
            if values["positions"] == "sinusoidal":
                values["positions"] = "marian"
        return cls(vocab_size=vocab_size, **values)

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        """Check values that come from a file, before anything of their size is made. Wrong ones raise `ValueError`."""
        if unknown := values.keys() - {field.name for field in fields(cls)}:
            raise ValueError(f"no model has a {min(unknown)}")
        config = check(values, cls)
        if config.positions == "relative" and not 2 <= config.relative_buckets // 2 < config.relative_distance:
            raise ValueError("its relative positions have too few buckets, or too short a distance")
        if config.positions == "relative" and config.decoder == "ssru":
            raise ValueError("it has relative positions, but no self-attention in its decoder")
        return config

    def to_settings(self) -> ModelSettings:
        """As much of this configuration as a recipe can say."""
        values = {field.name: getattr(self, field.name) for field in fields(NetworkSettings)}
        if self.positions == "marian" and self.decoder == "ssru":
            values["positions"] = "sinusoidal"
        elif self.positions in ("m2m", "marian") or (self.positions == "relative" and self.family != PAPER):
            values["positions"] = "pretrained"
        else:
            values["positions"] = self.positions
        return ModelSettings(layers=self.encoder_layers, decoder_layers=self.decoder_layers, **values)

    @property
    def weight_shapes(self) -> WeightShapes:
        """The name and the shape of each array that the standard network has, without any edit to `nmt/model/`."""
        modules: WeightShapes = {}
        if self.norm == "pre":
            modules["encoder_norm"] = modules["decoder_norm"] = (self.d_model,)
        for stack, layers in (("encoder", self.encoder_layers), ("decoder", self.decoder_layers)):
            for layer in range(layers):
                modules |= {f"{stack}.{layer}.{name}": shape for name, shape in self._layer_shapes(stack).items()}

        shapes = {f"{name}.weight": shape for name, shape in modules.items()}
        for name, shape in modules.items():
            is_rms_norm = name.endswith("norm") and self.norm_kind == "rms"
            if self.biases and not is_rms_norm and not name.endswith("ssru.value"):
                shapes[f"{name}.bias"] = shape[:1]
        shapes["embeddings.weight"] = (self.vocab_size, self.d_model)
        if self.source_vocab_size:
            shapes["embeddings.source_weight"] = (self.source_vocab_size, self.d_model)
        if self.positions == "learned":
            shapes["embeddings.positions"] = (self.max_positions, self.d_model)
        if self.positions == "relative":
            shapes["encoder_relative.weight"] = shapes["decoder_relative.weight"] = (self.relative_buckets, self.heads)
        if not self.tied:
            shapes["output.weight"] = (self.vocab_size, self.d_model)
        if self.output_bias:
            shapes["output.bias"] = (self.vocab_size,)
        return shapes

    @property
    def parameters(self) -> int:
        return count_parameters(self.weight_shapes)

    def _layer_shapes(self, stack: str) -> WeightShapes:
        """The shape of the weight of each module in one layer."""
        d_model, keys, values = self.d_model, self.heads * self.d_k, self.heads * self.d_v
        shapes: WeightShapes = {}
        if stack == "decoder" and self.decoder == "ssru":
            shapes["ssru.forget"] = shapes["ssru.value"] = (d_model, d_model)
        else:
            shapes["self_attention.project"] = (2 * keys + values, d_model)
            shapes["self_attention.output"] = (d_model, values)
        shapes["feed_forward.expand"] = (2 * self.d_ff if self.gated else self.d_ff, d_model)
        shapes["feed_forward.contract"] = (d_model, self.d_ff)
        if stack == "decoder":
            shapes["source_attention.query"] = (keys, d_model)
            shapes["source_attention.key_value"] = (keys + values, d_model)
            shapes["source_attention.output"] = (d_model, values)
        shapes["self_residual.norm"] = shapes["feed_forward_residual.norm"] = (d_model,)
        if stack == "decoder":
            shapes["source_residual.norm"] = (d_model,)
        return shapes
