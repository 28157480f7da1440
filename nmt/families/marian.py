"""OPUS-MT, and any other model in transformers' Marian layout, which is also how the paper's model goes out."""

import re
import shutil
from pathlib import Path
from typing import Any

from nmt.families import weight_names as layout
from nmt.families.huggingface.files import TOKENIZER_CONFIG, read_json, write_json
from nmt.store.config import ModelConfig
from nmt.store.models import TrainedModel
from nmt.store.tensors import Tensors
from nmt.vocabulary import Vocabulary, learned
from nmt.vocabulary.marian import SOURCE, TABLE, TARGET, Marian

FAMILY = Marian
DEFAULTS = {  # what transformers assumes where config.json is silent
    "activation_function": "gelu",
    "decoder_start_token_id": 58100,
    "dropout": 0.1,
    "eos_token_id": 0,
    "max_position_embeddings": 1024,
    "pad_token_id": 58100,
    "scale_embedding": False,
    "share_encoder_decoder_embeddings": True,
}
_KEYS = {  # our `ModelConfig`'s fields, and the keys of the configuration that say the same
    **{name: name for name in ("vocab_size", "d_model", "encoder_layers", "decoder_layers", "dropout")},
    "heads": "encoder_attention_heads",
    "d_ff": "encoder_ffn_dim",
    "scale_embeddings": "scale_embedding",
    "max_positions": "max_position_embeddings",
}
# The converter may write its folder's name for a language, as in `opus-mt-en` or `out/opus-mt-tc-big-en`.
_LANGUAGE = re.compile(r"(?:.*/)?(?:.*opus-mt-(?:tc-\w+-)?)?([A-Za-z]{2,3}(?:[-_][A-Za-z0-9]{2,4})*)")


def sizes(config: dict[str, Any], tensors: Tensors) -> dict[str, Any]:
    """The fields of a `ModelConfig` that this layout and M2M100's give alike."""
    for size in ("attention_heads", "ffn_dim"):
        if config[f"encoder_{size}"] != config[f"decoder_{size}"]:
            raise ValueError(f"encoder_{size} differs from decoder_{size}")
    found = {ours: config[theirs] for ours, theirs in _KEYS.items()}
    found["d_k"] = found["d_v"] = found["d_model"] // found["heads"]
    tied = config.get("tie_word_embeddings", True) or layout.OUTPUT not in tensors
    return found | {"activation": layout.activation(config["activation_function"]), "tied": tied}


def size_keys(shape: ModelConfig) -> dict[str, Any]:
    """The reverse of `sizes`."""
    return {theirs: getattr(shape, ours) for ours, theirs in _KEYS.items()} | {
        "decoder_attention_heads": shape.heads,
        "decoder_ffn_dim": shape.d_ff,
        "activation_function": layout.ACTIVATIONS[shape.activation][0],
        "tie_word_embeddings": shape.tied,
    }


def shape(config: dict[str, Any], tensors: Tensors) -> ModelConfig:
    found, size = sizes(config, tensors), config["vocab_size"]
    if not config["share_encoder_decoder_embeddings"]:
        found |= {"vocab_size": config.get("decoder_vocab_size") or size, "source_vocab_size": size}
    biased = layout.OUTPUT_BIAS in tensors and bool(tensors[layout.OUTPUT_BIAS].any())
    return ModelConfig(**found, norm="post", positions="sinusoidal", output_bias=biased)


def vocabulary(folder: Path, config: dict[str, Any], shape: ModelConfig, **ids: int) -> Vocabulary:
    return Marian.read(folder, **ids)


def metadata(folder: Path, vocabulary: Vocabulary) -> dict[str, Any]:
    said = read_json(folder / TOKENIZER_CONFIG)
    found = {side: _LANGUAGE.fullmatch(str(said.get(f"{side}_lang") or "")) for side in ("source", "target")}
    return {f"{side}_language": code[1] for side, code in found.items() if code}


def describe(model: TrainedModel, folder: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """The model's configuration and its tokenizer's. `folder` holds our files of the vocabulary."""
    shape, vocabulary = model.config, model.vocabulary
    if isinstance(
        vocabulary, learned.LearnedVocabulary
    ):  # the layout wants a model for each side, and takes ids from a table
        shutil.copyfile((folder / learned.MODEL).rename(folder / SOURCE), folder / TARGET)
        write_json(
            folder / TABLE, {piece: n for n, piece in enumerate(vocabulary.target_pieces(range(len(vocabulary))))}
        )
    config = size_keys(shape) | {
        "architectures": ["MarianMTModel"],
        "vocab_size": shape.source_vocab_size or shape.vocab_size,
        "decoder_vocab_size": shape.vocab_size,
        "share_encoder_decoder_embeddings": not shape.source_vocab_size,
    }
    return config, {
        "tokenizer_class": "MarianTokenizer",
        "source_lang": model.metadata.source_language,
        "target_lang": model.metadata.target_language,
        "separate_vocabs": vocabulary.source_size is not None,
        "bos_token": vocabulary.target_pieces([vocabulary.bos])[0],  # never added; named so that decoding skips it
        "split_special_tokens": True,  # a "</s>" in the text stays text
    }
