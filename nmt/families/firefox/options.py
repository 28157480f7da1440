"""Marian's options, as a model stores them in `special:model.yml`, to a `ModelConfig` and back."""

import reprlib
from typing import Annotated, Any, Self

import msgspec
import yaml

from nmt import __version__
from nmt.families.firefox.checkpoint import OPTIONS
from nmt.store.config import ModelConfig

_NORM_EPSILON = 1e-6
_MAX_BYTES = 1 << 15
_MAX_BRACKETS = 100  # The time that the parser takes grows with the square of their depth.

_Size = Annotated[int, msgspec.Meta(ge=1, le=2**24)]

# These options change the network in ways that nmt does not have. Each has the values with which it changes nothing.
# Marian's pre-norm is among them: it normalises the queries of self-attention, but neither the keys nor the values.
_OFF: tuple[object, ...] = ("false", "0", "", "~", "none", [])
_NEUTRAL_VALUES: dict[str, tuple[object, ...]] = {
    "type": ("transformer",),
    "input-types": (*_OFF, ["sequence", "sequence"]),
    "transformer-preprocess": ("", "~", "d"),
    "transformer-postprocess": ("dan", "an"),
    "transformer-postprocess-emb": ("d", "", "~"),
    "transformer-postprocess-top": ("", "~", "d"),
    "transformer-decoder-autoreg": ("self-attention", "rnn"),
    "transformer-attention-mask": ("default", *_OFF),
    "transformer-ffn-activation": ("relu", "swish"),
    "transformer-ffn-depth": ("2",),
    "transformer-decoder-ffn-depth": ("2", *_OFF),
    **dict.fromkeys(("right-left", "ulr", "lemma-dim-emb", "lemma-dependency", "factors-dim-emb"), _OFF),
}
# Any other option of the Transformer has to be off, unless it begins in one of these ways.
_HARMLESS = (
    *("transformer-aan-", "transformer-dim-aan", "transformer-guided-alignment-layer"),
    *("transformer-dropout", "transformer-depth-scaling"),
)
_FIXED_IN_AN_EXPORT = {
    "type": "transformer",
    "version": f"nmt {__version__}",
    "input-types": [],
    "transformer-preprocess": "",
    "transformer-postprocess": "dan",
    "transformer-postprocess-emb": "d",
    "transformer-postprocess-top": "",
    "transformer-ffn-depth": 2,
    "transformer-guided-alignment-layer": "last",
    "lemma-dim-emb": 0,
    **dict.fromkeys(("layer-normalization", "right-left", "skip", "ulr", "transformer-no-projection"), False),
    **dict.fromkeys(("transformer-pool", "transformer-train-position-embeddings"), False),
}


class MarianOptions(msgspec.Struct, rename="kebab", kw_only=True):
    """The options that nmt follows. The defaults are Marian's."""

    dim_vocabs: tuple[_Size, _Size]
    dim_emb: _Size
    enc_depth: _Size
    dec_depth: _Size
    dec_cell: str = "gru"
    transformer_decoder_autoreg: str = "self-attention"
    transformer_heads: _Size = 8
    transformer_dim_ffn: _Size = 2048
    transformer_decoder_dim_ffn: int = 0
    transformer_ffn_activation: str = "swish"
    transformer_tied_layers: list[_Size] = []  # Each decoder layer has the weights of the layer with this number.
    tied_embeddings: bool = False  # This ties the output to the target's embeddings.
    tied_embeddings_src: bool = False  # This ties the source's embeddings to the target's.
    tied_embeddings_all: bool = False
    output_omit_bias: bool = False

    @property
    def shares_embeddings(self) -> bool:
        return self.tied_embeddings_src or self.tied_embeddings_all

    def to_config(self, has_two_vocabularies: bool) -> ModelConfig:
        source_size, target_size = self.dim_vocabs
        values = {
            "family": "firefox",
            "vocab_size": target_size,
            "source_vocab_size": source_size if has_two_vocabularies or not self.shares_embeddings else None,
            "encoder_layers": self.enc_depth,
            "decoder_layers": self.dec_depth,
            "decoder": "ssru" if self.transformer_decoder_autoreg == "rnn" else "attention",
            "d_model": self.dim_emb,
            "d_ff": self.transformer_dim_ffn,
            "heads": self.transformer_heads,
            **dict.fromkeys(("d_k", "d_v"), self.dim_emb // self.transformer_heads),
            "activation": self.transformer_ffn_activation,
            "tied": self.tied_embeddings or self.tied_embeddings_all,
            "output_bias": not self.output_omit_bias,
            "positions": "marian",
            "zero_start": True,
            "norm_epsilon": _NORM_EPSILON,
        }
        return ModelConfig.from_dict(values)

    @classmethod
    def from_config(cls, config: ModelConfig, vocabulary_sizes: tuple[int, int]) -> Self:
        """The options of an export, whose output is tied and has a bias."""
        return cls(
            dim_vocabs=vocabulary_sizes,
            dim_emb=config.d_model,
            enc_depth=config.encoder_layers,
            dec_depth=config.decoder_layers,
            dec_cell="ssru",
            transformer_decoder_autoreg="rnn" if config.decoder == "ssru" else "self-attention",
            transformer_heads=config.heads,
            transformer_dim_ffn=config.d_ff,
            transformer_ffn_activation=config.activation,
            tied_embeddings=True,
            tied_embeddings_all=not config.source_vocab_size,
        )

    def to_yaml(self) -> bytes:
        """Every option of the network, in Marian's own style, so that no default of an engine comes into play."""
        values = msgspec.json.decode(msgspec.json.encode(self)) | _FIXED_IN_AN_EXPORT
        del values["transformer-decoder-dim-ffn"]  # Firefox's fork is older than this option.
        text = yaml.dump(values, Dumper=_IndentingDumper).replace("''", '""')
        return text.encode()


class _IndentingDumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)


class UnsupportedOptionsError(Exception):
    """The file is sound, but nmt does not have its network. The message names every option that is in the way."""


def read_options(content: bytes) -> MarianOptions:
    """Damaged text raises `ValueError`."""
    given = _parse(content)
    refused = [key for key, value in given.items() if not _is_supported(key, value)]
    if given.get("transformer-decoder-autoreg") == "rnn":
        if given.setdefault("dec-cell", "gru") != "ssru":
            refused.append("dec-cell")
        if given.get("layer-normalization", "") not in _OFF:  # It applies to recurrent cells only.
            refused.append("layer-normalization")
    if given.get("transformer-decoder-dim-ffn", "") not in (*_OFF, given.get("transformer-dim-ffn")):
        refused.append("transformer-decoder-dim-ffn")
    if refused:
        raise UnsupportedOptionsError(", ".join(f"{key[:60]}: {reprlib.repr(given[key])}" for key in refused[:20]))

    try:
        options = msgspec.convert({key: given[key] for key in given if given[key] != "~"}, MarianOptions, strict=False)
    except ValueError as error:
        raise ValueError(f"its {OPTIONS} is not valid ({error})") from error
    if options.dim_emb % options.transformer_heads or options.dim_emb % 2:
        raise ValueError(f"its dim-emb of {options.dim_emb} is odd, or is no multiple of its transformer-heads")
    if len(options.transformer_tied_layers) not in (0, options.dec_depth):
        raise ValueError("its transformer-tied-layers does not have a number for each layer")
    return options


def _parse(content: bytes) -> dict[str, Any]:
    """Every value stays text or a list, so nothing is built from what the file says."""
    if len(content) > _MAX_BYTES or content.count(b"[") + content.count(b"{") > _MAX_BRACKETS:
        raise ValueError(f"its {OPTIONS} is far too long")
    try:
        given = yaml.load(content.rstrip(b"\0"), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(f"its {OPTIONS} is not YAML") from error
    if not isinstance(given, dict) or not all(key.isprintable() for key in given):
        raise ValueError(f"its {OPTIONS} is no list of options")
    return given


def _is_supported(key: str, value: object) -> bool:
    if key in _NEUTRAL_VALUES:
        return value in _NEUTRAL_VALUES[key]
    is_followed = key in MarianOptions.__struct_encode_fields__
    return is_followed or not key.startswith("transformer-") or key.startswith(_HARMLESS) or value in _OFF
