"""The probe: a narrow copy of a network, with made-up weights and sentences.

No weight has a value that initialisation would give it, so a gate that starts at 0 or 1 shows. Stored models hold their
results for these cases, so a change to anything here is a change of their format.
"""

import hashlib
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nmt.engines.rules import EXTRA_LENGTH
from nmt.store.config import ModelConfig

_VOCAB_SIZE = 32
_HEAD_WIDTH = 6
_D_FF = 40
_MAX_HEADS = 16
_MAX_LAYERS = 24
_MIN_OUTPUT_SCALE = 0.5  # T5's own suits its width, and would flatten a narrow network's probabilities.

_SHORT_SOURCE_LENGTHS = (7, 2, 5)
_SHORT_TARGET_LENGTH = 4
RESULTS = len(_SHORT_SOURCE_LENGTHS) * _SHORT_TARGET_LENGTH  # A case's result is that of this many labels, the last.
LOUDNESS = 30

Sentence = tuple[int, ...]


class ProbeCase(NamedTuple):
    """Pairs to score. The targets are equally long, so a search can decode them side by side."""

    sources: tuple[Sentence, ...]
    targets: tuple[Sentence, ...]  # The decoder reads these.
    labels: tuple[Sentence, ...]


def probe_length(config: ModelConfig, longest_source: int) -> int:
    """The longest sequence that a model meets, if `longest_source` counts the pieces of its longest sentence."""
    return min(config.max_positions, longest_source + 1 + EXTRA_LENGTH)


def narrowed(config: ModelConfig) -> ModelConfig:
    """`config` with small widths. Its layers, its heads and its other keys stay, since an edit may depend on them."""
    heads = min(config.heads, _MAX_HEADS)
    has_usual_heads = config.heads * config.d_k == config.d_model
    return replace(
        config,
        vocab_size=_VOCAB_SIZE,
        source_vocab_size=_VOCAB_SIZE if config.source_vocab_size else None,
        encoder_layers=min(config.encoder_layers, _MAX_LAYERS),
        decoder_layers=min(config.decoder_layers, _MAX_LAYERS),
        heads=heads,
        d_model=(heads if has_usual_heads else heads + 1) * _HEAD_WIDTH,
        d_ff=_D_FF,
        d_k=_HEAD_WIDTH,
        d_v=_HEAD_WIDTH if config.d_v == config.d_k else _HEAD_WIDTH + 2,
        output_scale=max(config.output_scale, _MIN_OUTPUT_SCALE),
    )


def probe_weight(config: ModelConfig, name: str, shape: tuple[int, ...], loudness: float = LOUDNESS) -> np.ndarray:
    """The weight of this name. Any name has one, also that of a parameter which an edit has added.

    `loudness` enlarges the last layer's scores, activations and logits, which shows a clamp or a cap. In an earlier
    layer, it would amplify the errors of rounding.
    """
    values = noise(name, shape)
    if name.endswith("bias"):
        values = 0.1 * values
    elif sum(size > 1 for size in shape) < 2:  # This is a gain or a gate.
        values = 0.75 + 0.15 * values
    elif name.endswith(("attention.output.weight", "contract.weight")):
        values = values / math.sqrt(shape[-1])  # Sub-layers add little, so the first one still shows at the top.
    else:
        values = values * math.sqrt(3 / shape[-1])

    last = f"decoder.{config.decoder_layers - 1}"
    top_norm = "decoder_norm" if config.norm == "pre" else f"{last}.feed_forward_residual.norm"
    gains = {
        f"{last}.source_attention.query.weight": loudness,
        f"{last}.feed_forward.expand.weight": loudness,
        f"{last}.feed_forward.contract.weight": loudness ** (-2 if config.gated else -1),
        f"{top_norm}.weight": loudness,
    }
    return np.asarray(values * gains.get(name, 1), np.float32)


def short_case() -> ProbeCase:
    """A few short pairs, whose sources need padding."""
    sources = tuple(_sentence(f"source {length}", length) for length in _SHORT_SOURCE_LENGTHS)
    targets = tuple(_sentence(f"target {length}", _SHORT_TARGET_LENGTH) for length in _SHORT_SOURCE_LENGTHS)
    labels = tuple(_sentence(f"labels {length}", _SHORT_TARGET_LENGTH) for length in _SHORT_SOURCE_LENGTHS)
    return ProbeCase(sources, targets, labels)


def probe_cases(length: int) -> list[ProbeCase]:
    """The short case, and one pair of the given length, which shows an edit that acts only at a distance."""
    source, target, labels = (_sentence(name, length) for name in ("source", "target", "labels"))
    return [short_case(), ProbeCase((source,), (target,), (labels,))]


def noise(name: str, shape: tuple[int, ...]) -> np.ndarray:
    """Values between -1 and 1 that depend on `name` alone, on any machine and under any version of a library."""
    content = hashlib.shake_128(name.encode()).digest(math.prod(shape))
    return ((np.frombuffer(content, np.int8).astype(np.float32) + 0.5) / 128).reshape(shape)


def _sentence(name: str, length: int) -> Sentence:
    return tuple(byte % _VOCAB_SIZE for byte in hashlib.shake_128(name.encode()).digest(length))
