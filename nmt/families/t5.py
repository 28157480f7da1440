"""T5 and MADLAD-400, in transformers' layout."""

import re
from pathlib import Path
from typing import Any

from nmt.families import weight_names as layout
from nmt.store.config import ModelConfig
from nmt.store.models import TrainedModel
from nmt.store.tensors import Tensors
from nmt.vocabulary import Vocabulary
from nmt.vocabulary.t5 import T5

FAMILY = T5
DEFAULTS = {  # what transformers assumes where config.json is silent
    "decoder_start_token_id": 0,
    "dropout_rate": 0.1,
    "eos_token_id": 1,
    "feed_forward_proj": "relu",
    "layer_norm_epsilon": 1e-6,
    "n_positions": 512,
    "pad_token_id": 0,
    "relative_attention_max_distance": 128,
    "relative_attention_num_buckets": 32,
}
_KEYS = {  # our `ModelConfig`'s fields, and the keys of the configuration that say the same
    **{name: name for name in ("vocab_size", "d_model", "d_ff")},
    **dict.fromkeys(("d_k", "d_v"), "d_kv"),
    "encoder_layers": "num_layers",
    "decoder_layers": "num_decoder_layers",
    "heads": "num_heads",
    "dropout": "dropout_rate",
    "max_positions": "n_positions",
    "norm_epsilon": "layer_norm_epsilon",
    "relative_buckets": "relative_attention_num_buckets",
    "relative_distance": "relative_attention_max_distance",
}
_TASK = re.compile(r"translation_(\w+?)_to_(\w+)")


def shape(config: dict[str, Any], tensors: Tensors) -> ModelConfig:
    """The first T5 ties its output matrix and scales what goes into it. Later ones do neither."""
    config = {"num_decoder_layers": config["num_layers"]} | config
    scaled = config.get("scale_decoder_outputs", config.get("tie_word_embeddings", True))
    kind = config["feed_forward_proj"]
    return ModelConfig(
        **{ours: config[theirs] for ours, theirs in _KEYS.items()},
        norm="pre",
        norm_kind="rms",
        positions="relative",
        biases=False,
        scale_embeddings=False,
        scale_attention=False,
        activation=layout.activation("gelu_new" if kind == "gated-gelu" else kind.removeprefix("gated-")),
        gated=kind.startswith("gated-"),
        tied=bool(scaled) or layout.OUTPUT not in tensors,
        output_scale=config["d_model"] ** -0.5 if scaled else 1.0,
    )


def vocabulary(folder: Path, config: dict[str, Any], shape: ModelConfig, **ids: int) -> Vocabulary:
    tasks = config.get("task_specific_params", {}).items()
    prompts = [[*pair.groups(), task["prefix"].strip()] for name, task in tasks if (pair := _TASK.fullmatch(name))]
    return T5.read(folder, rows=shape.vocab_size, prompts=prompts, **ids)


def metadata(folder: Path, vocabulary: Vocabulary) -> dict[str, Any]:
    return {}


def describe(model: TrainedModel, folder: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """The model's configuration and its tokenizer's."""
    shape, vocabulary = model.config, model.vocabulary
    assert isinstance(vocabulary, T5)
    activation = "gelu" if shape.gated and shape.activation == "gelu_tanh" else layout.ACTIVATIONS[shape.activation][0]
    config = {theirs: getattr(shape, ours) for ours, theirs in _KEYS.items()} | {
        "architectures": ["T5ForConditionalGeneration"],
        "feed_forward_proj": "gated-" * shape.gated + activation,
        "tie_word_embeddings": shape.output_scale != 1,
        "task_specific_params": {
            f"translation_{s}_to_{t}": {"prefix": f"{words} "} for s, t, words in vocabulary.prompts
        },
    }
    return config, {"tokenizer_class": "T5Tokenizer", "extra_ids": 0}
