"""What other tools call each of our weights, for imports and exports alike.

Marian's positional encodings are the paper's, but with all the sines first and the cosines after them. No layer cares
about the order of the d_model features, so reordering that axis in every tensor turns one model into the other.
"""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from nmt.errors import NmtError
from nmt.store.config import ModelConfig
from nmt.store.tensors import Tensors

OUTPUT, OUTPUT_BIAS = "lm_head.weight", "final_logits_bias"
UNUSED_BIAS = "decoder.block.0.layer.1.EncDecAttention.relative_attention_bias.weight"  # the first T5 files have it
ACTIVATIONS = {
    "relu": ["relu"],
    "swish": ["swish", "silu"],
    "gelu": ["gelu"],
    "gelu_tanh": ["gelu_new", "gelu_pytorch_tanh"],
}

# Ours, then each of `_LAYOUTS`. M2M100 has Marian's names. Braces list the matrices that ours stacks by rows, and F
# is the place of the feed-forward network in a layer.
_LAYOUTS = ("marian", "t5", "ctranslate2")
_TABLE = """
embeddings.weight           model.shared.weight       shared.weight                 decoder.embeddings.weight
embeddings.source_weight    model.encoder.embed_tokens.weight  -                    encoder.embeddings.0.weight
embeddings.positions        -                         -                             decoder.position_encodings.encodings
output.weight               lm_head.weight            lm_head.weight                decoder.projection.weight
output.bias                 final_logits_bias         -                             decoder.projection.bias
STACK_norm                  model.STACK.layer_norm    STACK.final_layer_norm        STACK.layer_norm
STACK_relative.weight       -  STACK.block.0.layer.0.SelfAttention.BIAS.weight      STACK.layer.0.self_attention.BIAS
LAYER                       model.STACK.layers.N      STACK.block.N.layer           STACK.layer.N
self_attention.project      self_attn.{q,k,v}_proj    0.SelfAttention.{q,k,v}       self_attention.linear.0
self_attention.output       self_attn.out_proj        0.SelfAttention.o             self_attention.linear.1
self_residual.norm          self_attn_layer_norm      0.layer_norm                  self_attention.layer_norm
source_attention.query      encoder_attn.q_proj       1.EncDecAttention.q           attention.linear.0
source_attention.key_value  encoder_attn.{k,v}_proj   1.EncDecAttention.{k,v}       attention.linear.1
source_attention.output     encoder_attn.out_proj     1.EncDecAttention.o           attention.linear.2
source_residual.norm        encoder_attn_layer_norm   1.layer_norm                  attention.layer_norm
feed_forward.expand         fc1                       F.DenseReluDense.wi           ffn.linear_0
GATED                       -                         F.DenseReluDense.wi_{0,1}     ffn.linear_0{,_noact}
feed_forward.contract       fc2                       F.DenseReluDense.wo           ffn.linear_1
feed_forward_residual.norm  final_layer_norm          F.layer_norm                  ffn.layer_norm
""".replace("BIAS", "relative_attention_bias")
_READERS = re.compile(r"embeddings|output\.|.*\.(project|query|key_value|expand)\.")  # the others write the features


def of(config: ModelConfig) -> str:
    """The `model_type` under which transformers would hold a model of this shape."""
    return {"relative": "t5", "m2m": "m2m_100"}.get(config.positions, "marian")


def activation(theirs: str) -> Any:
    for ours, spellings in ACTIVATIONS.items():
        if theirs in spellings:
            return ours
    raise ValueError(f"its activation is {theirs!r}, not ReLU, swish or GELU")


def names(config: ModelConfig, layout: str) -> dict[str, list[str]]:
    """For each of our weights, its name in `layout`; several where ours stacks them."""
    column = 1 + _LAYOUTS.index("marian" if layout == "m2m_100" else layout)
    table = {row[0]: row[column] for row in map(str.split, _TABLE.strip().splitlines())}
    if layout == "marian" and config.source_vocab_size:
        table["embeddings.weight"] = "model.decoder.embed_tokens.weight"
    if config.gated:
        table["feed_forward.expand"] = table["GATED"]
    found = {}
    for ours in config.weights:
        stack, general = ours[:7], re.sub("^(en|de)coder", "STACK", ours)
        module, _, kind = general.rpartition(".")
        if layout == "ctranslate2" and module.endswith("norm"):
            kind = {"weight": "gamma", "bias": "beta"}[kind]
        if layer := re.fullmatch(r"STACK\.(\d+)\.(.*)", module):
            part = table[layer[2]].replace("F.", "1." if stack == "encoder" else "2.")
            theirs = f"{table['LAYER'].replace('N', layer[1])}.{part}.{kind}"
        else:
            theirs = table.get(general) or f"{table[module]}.{kind}"
        theirs = theirs.replace("STACK", stack)
        before, *stacked, after = re.split("[{,}]", theirs) if "{" in theirs else (theirs, "", "")
        found[ours] = [before + part + after for part in stacked]
    return found


def split(weights: Mapping[str, np.ndarray], config: ModelConfig, layout: str) -> dict[str, np.ndarray]:
    """Our weights as `layout` has them."""
    tensors: dict[str, np.ndarray] = {}
    order = sines_first(config.d_model) if layout == "marian" else None
    for ours, theirs in names(config, layout).items():
        parts = np.split(_reorder(ours, weights[ours], order), len(theirs))
        tensors |= {name: part[None] if name == OUTPUT_BIAS else part for name, part in zip(theirs, parts, strict=True)}
    return tensors


def joined(tensors: Tensors, config: ModelConfig) -> Tensors:
    """The reverse, from transformers' layout, each made when it is asked for. Names and sizes are checked now."""
    places, sizes, unplaced = names(config, of(config)), config.weights, set(tensors)
    for ours, theirs in places.items():
        size = (1, *sizes[ours]) if theirs == [OUTPUT_BIAS] else (sizes[ours][0] // len(theirs), *sizes[ours][1:])
        if wrong := [name for name in theirs if tensors.sizes[name] != size]:
            raise ValueError(f"{wrong[0]} has the size {tensors.sizes[wrong[0]]}, and its configuration says {size}")
        unplaced -= set(theirs)
    if unplaced:
        raise ValueError(f"its configuration has no place for its tensor {min(unplaced)}")
    order = sines_first(config.d_model).argsort() if of(config) == "marian" else None

    def read(ours: str) -> np.ndarray:
        parts = [tensors[name] for name in places[ours]]
        if any(part.dtype != np.float32 for part in parts):
            raise NmtError(f"{places[ours][0]} is quantised, or holds no weights. Use the model's original checkpoint.")
        return _reorder(ours, np.concatenate(parts) if len(parts) > 1 else parts[0].reshape(sizes[ours]), order)

    return Tensors(sizes, read, tensors.stamp)


def sines_first(d_model: int) -> np.ndarray:
    """For each of Marian's features, the one of ours that it is."""
    return np.r_[0:d_model:2, 1:d_model:2]


def _reorder(name: str, tensor: np.ndarray, order: np.ndarray | None) -> np.ndarray:
    if order is None:
        return tensor
    if not _READERS.match(name):
        return tensor.take(order, 0)
    return tensor.take(order, 1) if tensor.ndim == 2 else tensor
