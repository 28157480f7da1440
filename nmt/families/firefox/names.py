"""Converting between our weights and Marian's, whose matrices are [in, out] and whose vectors are [1, n]."""

import re

import numpy as np

from nmt.families.firefox.options import MarianOptions
from nmt.store.config import ModelConfig
from nmt.store.tensors import Tensors

_IN_A_LAYER = re.compile(r"(encoder|decoder)\.(\d+)\.(.+)\.(weight|bias)")
# Each of our modules has the names of Marian's weights and of its biases. Ours may stack several of them by rows.
_MODULES = {
    "self_attention.project": ("self_Wq self_Wk self_Wv", "self_bq self_bk self_bv"),
    "self_attention.output": ("self_Wo", "self_bo"),
    "self_residual.norm": ("self_Wo_ln_scale", "self_Wo_ln_bias"),
    "ssru.value": ("rnn_W", ""),
    "ssru.forget": ("rnn_Wf", "rnn_bf"),
    "source_attention.query": ("context_Wq", "context_bq"),
    "source_attention.key_value": ("context_Wk context_Wv", "context_bk context_bv"),
    "source_attention.output": ("context_Wo", "context_bo"),
    "source_residual.norm": ("context_Wo_ln_scale", "context_Wo_ln_bias"),
    "feed_forward.expand": ("ffn_W1", "ffn_b1"),
    "feed_forward.contract": ("ffn_W2", "ffn_b2"),
    "feed_forward_residual.norm": ("ffn_ffn_ln_scale", "ffn_ffn_ln_bias"),
}
_SSRU_MODULES = _MODULES | {"self_residual.norm": ("rnn_ffn_ln_scale", "rnn_ffn_ln_bias")}


def marian_names(ours: str, options: MarianOptions) -> list[str]:
    """The names of Marian's tensors that make up our weight."""
    match = _IN_A_LAYER.fullmatch(ours)
    if not match:
        outside_layers = {
            "embeddings.weight": "Wemb" if options.shares_embeddings else "decoder_Wemb",
            "embeddings.source_weight": "Wemb" if options.shares_embeddings else "encoder_Wemb",
            "output.weight": "decoder_ff_logit_out_Wt",
            "output.bias": "decoder_ff_logit_out_b",
        }
        return [outside_layers[ours]]
    stack, layer, module, parameter = match.groups()
    number, modules = int(layer) + 1, _MODULES
    if stack == "decoder" and options.transformer_tied_layers:
        number = options.transformer_tied_layers[int(layer)]
    if stack == "decoder" and options.transformer_decoder_autoreg == "rnn":
        modules = _SSRU_MODULES
    weights, biases = modules[module]
    return [f"{stack}_l{number}_{name}" for name in (weights if parameter == "weight" else biases).split()]


def from_marian_layout(tensors: Tensors, config: ModelConfig, options: MarianOptions) -> Tensors:
    """Marian's tensors as our weights. Wrong names or shapes raise `ValueError` now, and each is made on demand."""
    shapes = config.weight_shapes
    unplaced = set(tensors)
    for ours, (rows, *columns) in shapes.items():
        names = marian_names(ours, options)
        expected = _marian_shape(ours, (rows // len(names), *columns))
        for name in names:
            if name not in tensors:
                raise ValueError(f"it lacks {name}, which its configuration calls for")
            if tensors.shapes[name] != expected:
                raise ValueError(f"{name} has the size {tensors.shapes[name]}, and its configuration says {expected}")
            unplaced.discard(name)
    if unplaced:
        raise ValueError(f"its configuration has no place for its tensor {min(unplaced)[:60]!r}")

    def read(ours: str) -> np.ndarray:
        parts = [tensors[name].T if _is_transposed(ours) else tensors[name] for name in marian_names(ours, options)]
        return np.ascontiguousarray(np.concatenate(parts) if len(parts) > 1 else parts[0]).reshape(shapes[ours])

    return Tensors(shapes, read, tensors.file_signature)


def to_marian_layout(weights: dict[str, np.ndarray], options: MarianOptions) -> dict[str, np.ndarray]:
    tensors = {}
    for ours, weight in weights.items():
        names = marian_names(ours, options)
        for name, part in zip(names, np.split(weight, len(names)), strict=True):
            tensors[name] = (part.T if _is_transposed(ours) else part).reshape(_marian_shape(ours, part.shape))
    return tensors


def _marian_shape(ours: str, shape: tuple[int, ...]) -> tuple[int, ...]:
    if len(shape) == 1:
        return (1, *shape)
    return shape[::-1] if _is_transposed(ours) else shape


def _is_transposed(ours: str) -> bool:
    """The matrices outside the layers have a row for each piece, in Marian as in nmt."""
    return _IN_A_LAYER.fullmatch(ours) is not None
