"""The numbers that define a model."""

import math
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, Literal

from nmt.system.records import fields_of

if TYPE_CHECKING:
    from nmt.recipe.settings import ModelSettings

_LATER = {"norm_kind", "norm_epsilon", "biases", "relative_buckets", "relative_distance", "scale_attention"}
_LATER |= {"gated", "tied", "output_scale"}
_MOST = {"encoder_layers": 1000, "decoder_layers": 1000, "max_positions": 100_000, "dropout": 1}


@dataclass(frozen=True, kw_only=True)
class ModelConfig:
    vocab_size: int
    encoder_layers: int
    decoder_layers: int
    d_model: int
    d_ff: int
    heads: int
    d_k: int
    d_v: int
    dropout: float
    norm: Literal["post", "pre"]
    positions: Literal["sinusoidal", "learned", "relative", "m2m"]  # the last two are T5's and M2M100's
    max_positions: int

    # Only imported models depart from the paper in these.
    activation: Literal["relu", "swish", "gelu", "gelu_tanh"] = "relu"
    output_bias: bool = False
    scale_embeddings: bool = True
    source_vocab_size: int | None = None  # set when the source has an embedding matrix of its own

    # These need `model.families`, and version 2 of a model's record, which leaves out those that are as here.
    norm_kind: Literal["layer", "rms"] = "layer"
    norm_epsilon: float = 1e-5
    biases: bool = True  # of the products and norms inside the stacks
    relative_buckets: int = 32
    relative_distance: int = 128
    scale_attention: bool = True  # by 1/√d_k
    gated: bool = False  # `expand` has 2 d_ff rows: the activated half multiplies the second
    tied: bool = True  # otherwise the output projection has a matrix of its own
    output_scale: float = 1.0  # multiplies the decoder's output

    @property
    def record(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in asdict(self).items()
            if name not in _LATER or value != getattr(ModelConfig, name)
        }

    @property
    def foreign(self) -> bool:
        """Whether this is more than the paper's network with a few switches."""
        return (
            bool(self.record.keys() & _LATER) or self.positions in ("relative", "m2m") or self.activation == "gelu_tanh"
        )

    def check(self) -> None:
        """Raise `ValueError` for numbers that no model has, before anything of their size is made."""
        for name, value in asdict(self).items():
            most = _MOST.get(name, 1 << 24)
            if isinstance(value, int | float) and not isinstance(value, bool) and not 0 <= value <= most:
                raise ValueError(f"its {name} is {value}, and must be from 0 to {most:,}")
            if value == 0 and name != "dropout" and not isinstance(value, bool):
                raise ValueError(f"its {name} is 0")
        if self.positions == "relative" and not 2 <= self.relative_buckets // 2 < self.relative_distance:
            raise ValueError("its relative positions have too few buckets, or too short a distance")
        if self.norm_kind == "rms" and self.biases:
            raise ValueError("its RMS norms have biases")

    @classmethod
    def from_settings(cls, settings: "ModelSettings", vocab_size: int) -> "ModelConfig":
        sizes: dict[str, Any] = asdict(settings) | {
            "decoder_layers": settings.decoder_layers or settings.layers,
            "d_k": settings.d_k or settings.d_model // settings.heads,
            "d_v": settings.d_v or settings.d_model // settings.heads,
        }
        return cls(vocab_size=vocab_size, encoder_layers=sizes.pop("layers"), **sizes)

    def settings(self) -> "ModelSettings":
        """As much of this shape as a recipe can say."""
        from nmt.recipe.settings import ModelSettings  # loads yaml, which translating can do without

        shared = {name: value for name, value in asdict(self).items() if name in ModelSettings.__dataclass_fields__}
        if self.positions != "learned":
            shared["positions"] = "sinusoidal"
        return ModelSettings(layers=self.encoder_layers, **shared)

    @property
    def weights(self) -> dict[str, tuple[int, ...]]:
        """The name and size of each array that a model of this shape has."""
        d, keys, values = self.d_model, self.heads * self.d_k, self.heads * self.d_v
        own = {"self_attention.project": (2 * keys + values, d), "self_attention.output": (d, values)}
        own |= {"feed_forward.expand": (self.d_ff * (1 + self.gated), d), "feed_forward.contract": (d, self.d_ff)}
        source = {"source_attention.query": (keys, d), "source_attention.key_value": (keys + values, d)}
        source |= {"source_attention.output": (d, values)}
        norms = {"self_residual.norm": (d,), "feed_forward_residual.norm": (d,)}
        modules: dict[str, tuple[int, ...]] = {"encoder_norm": (d,), "decoder_norm": (d,)} if self.norm == "pre" else {}
        for stack, layers, parts in (
            ("encoder", self.encoder_layers, {**own, **norms}),
            ("decoder", self.decoder_layers, {**own, **source, **norms, "source_residual.norm": (d,)}),
        ):
            modules |= {f"{stack}.{layer}.{name}": size for layer in range(layers) for name, size in parts.items()}
        sizes = {f"{name}.weight": size for name, size in modules.items()}
        sizes |= {f"{name}.bias": size[:1] for name, size in modules.items() if self.biases}
        sizes["embeddings.weight"] = self.vocab_size, d
        if self.source_vocab_size:
            sizes["embeddings.source_weight"] = self.source_vocab_size, d
        if self.positions == "learned":
            sizes["embeddings.positions"] = self.max_positions, d
        if self.positions == "relative":
            sizes["encoder_relative.weight"] = sizes["decoder_relative.weight"] = self.relative_buckets, self.heads
        if not self.tied:
            sizes["output.weight"] = self.vocab_size, d
        if self.output_bias:
            sizes["output.bias"] = (self.vocab_size,)
        return sizes

    @property
    def parameters(self) -> int:
        return sum(map(math.prod, self.weights.values()))


SHAPE_FIELDS = fields_of(ModelConfig, optional=_LATER)
