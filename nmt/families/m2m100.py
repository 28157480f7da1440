"""M2M100 and NLLB-200, which share transformers' M2M100 layout."""

import json
from pathlib import Path
from typing import Any

from nmt.families import marian
from nmt.families.huggingface.files import SPECIAL_TOKENS, TOKENIZER, TOKENIZER_CONFIG, read_json
from nmt.store.config import ModelConfig
from nmt.store.models import TrainedModel
from nmt.store.tensors import Tensors
from nmt.vocabulary import Vocabulary
from nmt.vocabulary.m2m import M2M, TABLE, TAG

FAMILY = M2M
DEFAULTS = {  # what transformers assumes where config.json is silent
    "activation_function": "relu",
    "decoder_start_token_id": 2,
    "dropout": 0.1,
    "eos_token_id": 2,
    "max_position_embeddings": 1024,
    "pad_token_id": 1,
    "scale_embedding": True,
}


def shape(config: dict[str, Any], tensors: Tensors) -> ModelConfig:
    if config["pad_token_id"] != 1:
        raise ValueError("its positions count from another padding id than 1")
    return ModelConfig(**marian.sizes(config, tensors), norm="pre", positions="m2m")


def vocabulary(folder: Path, config: dict[str, Any], shape: ModelConfig, **ids: int) -> Vocabulary:
    tags = _numbered_tags(folder) or _listed_tags(folder)
    if not any(map(TAG.fullmatch, tags)):
        raise ValueError(f"neither {TOKENIZER_CONFIG} nor {SPECIAL_TOKENS} lists its languages")
    return M2M.read(folder, rows=shape.vocab_size, tags=tags, **ids)


def metadata(folder: Path, vocabulary: Vocabulary) -> dict[str, Any]:
    """NLLB's licence binds a copy that has lost its card too."""
    return {} if TABLE in vocabulary.files else {"licence": "cc-by-nc-4.0"}


def describe(model: TrainedModel, folder: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """The model's configuration and its tokenizer's."""
    vocabulary = model.vocabulary
    assert isinstance(vocabulary, M2M)
    config = marian.size_keys(model.config) | {"architectures": ["M2M100ForConditionalGeneration"], "bos_token_id": 0}
    tokenizer: dict[str, Any] = {"tokenizer_class": "M2M100Tokenizer", "additional_special_tokens": vocabulary.tags}
    if TABLE not in vocabulary.files:  # NLLB's takes its tags only with their ids
        pieces = enumerate(vocabulary.target_pieces(range(len(vocabulary))))
        added = {number: {"content": piece, "special": True} for number, piece in pieces if piece in vocabulary.tags}
        tokenizer |= {"tokenizer_class": "NllbTokenizer", "added_tokens_decoder": added}
    return config, tokenizer


def _numbered_tags(folder: Path) -> list[str]:
    """What NLLB's tokenizer adds after the pieces, by id. It stands at the top of a file of 17 MB."""
    if (folder / TABLE).exists() or not (folder / TOKENIZER).is_file():
        return []
    with (folder / TOKENIZER).open("rb") as file:
        top = file.read(1 << 20).decode(errors="replace").partition('"added_tokens":')[2]
    added, _ = json.JSONDecoder().raw_decode(top.lstrip())
    return [token["content"] for token in sorted(added, key=lambda token: token["id"]) if token["id"] > 3]


def _listed_tags(folder: Path) -> list[str]:
    said = read_json(folder / SPECIAL_TOKENS) | {k: v for k, v in read_json(folder / TOKENIZER_CONFIG).items() if v}
    listed = said.get("additional_special_tokens") or said.get("extra_special_tokens") or []
    return [token["content"] if isinstance(token, dict) else token for token in listed]
