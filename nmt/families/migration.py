"""Bringing records of earlier versions up to date. Versions 1 and 2 name no family, so that is inferred here."""

from pathlib import Path
from typing import Any

from nmt.store.config import PAPER
from nmt.vocabulary import Vocabulary

# A model of version 1 always has these fields. Later versions list their own.
_FIELDS_OF_VERSION_1 = [
    *("vocab_size", "source_vocab_size", "encoder_layers", "decoder_layers", "d_model", "d_ff", "heads", "d_k", "d_v"),
    *("dropout", "norm", "positions", "max_positions", "activation", "output_bias", "scale_embeddings"),
    *("source_language", "target_language", "longest_source", "beam", "alpha"),
]


def migrate_vocabulary_record(record: dict[str, Any], folder: Path) -> dict[str, Any]:
    if record["format_version"] >= 3:
        return record
    return record | {"family": _family_of_vocabulary(record, folder)}


def migrate_model_record(record: dict[str, Any], vocabulary: Vocabulary) -> dict[str, Any]:
    if record["format_version"] < 4:
        record = record | {"probe": None}
    if record["format_version"] >= 3:
        return record
    # A model that was trained from random weights has the paper's network, whoever's vocabulary it uses. Marian's
    # network is the paper's too, so there the vocabulary decides.
    is_pretrained = record["shape"].get("positions") in ("relative", "m2m") or vocabulary.kind == "marian"
    family = vocabulary.family if is_pretrained else PAPER
    fields = _FIELDS_OF_VERSION_1 if record["format_version"] == 1 else record.get("fields", [])
    return record | {"shape": record["shape"] | {"family": family}, "fields": sorted([*fields, "family"])}


def _family_of_vocabulary(record: dict[str, Any], folder: Path) -> str | None:
    kind = record["kind"]
    if kind == "sentencepiece":
        return PAPER
    if kind == "marian":
        return "opus-mt" if record["pad"] == record["bos"] != record["eos"] else "marian"
    if kind == "t5":
        from nmt.families.madlad import has_language_tags

        return "madlad" if has_language_tags(folder) else "t5"
    if kind == "m2m":
        return "m2m100" if (folder / "vocab.json").exists() else "nllb"
    return None
