"""A model folder: weights, shape and vocabulary, which is all that translating needs."""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from nmt.errors import NmtError
from nmt.store.config import SHAPE_FIELDS, ModelConfig
from nmt.store.runs import MODEL_RECORD
from nmt.store.tensors import Tensors, read_tensors, write_tensors
from nmt.system.records import damaged, fields_of, read_record, write_record
from nmt.vocabulary import VOCABULARY_RECORD, Vocabulary

FORMAT_VERSION = 2  # a record that needs nothing of it is still written as version 1
WEIGHTS = "model.safetensors"
_UNUSED = "shortlist"  # a table beside the weights of some models of version 1


@dataclass(frozen=True, kw_only=True)
class ModelMetadata:
    source_language: str | None
    target_language: str | None
    longest_source: int  # pieces in the longest sentence that the model has seen
    beam: int  # the search that its recipe asks for
    alpha: float
    licence: str | None = None  # of the pretrained model that this is or comes from

    @classmethod
    def read(cls, record: dict[str, Any], path: Path) -> "ModelMetadata":
        """From the part of a record that has been checked against `METADATA_FIELDS`."""
        metadata = cls(**{name: value for name, value in record.items() if name in cls.__dataclass_fields__})
        if not (1 <= metadata.beam <= 1000 and metadata.alpha <= 10):
            raise damaged(path, f"no search has a beam of {metadata.beam} and an alpha of {metadata.alpha}")
        return metadata

    @property
    def languages(self) -> tuple[str | None, str | None]:
        return self.source_language, self.target_language

    @property
    def record(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name != "licence" or value}


METADATA_FIELDS = fields_of(ModelMetadata, optional={"licence"})


@dataclass(frozen=True)
class TrainedModel:
    config: ModelConfig
    weights: Mapping[str, np.ndarray]  # float32, by the names in `config.weights`; a stored model reads each on demand
    vocabulary: Vocabulary
    metadata: ModelMetadata
    folder: Path | None = None  # where it was loaded from

    @property
    def fingerprint(self) -> str | None:
        """Names the shape and the weights' files as they are now, without reading them. None for a model in memory."""
        if not isinstance(self.weights, Tensors):
            return None
        return hashlib.sha256(repr((self.config, self.weights.stamp)).encode()).hexdigest()


def save_model(folder: Path, model: TrainedModel) -> None:
    """Write the model's files into `folder`. The record comes last: without it, the folder holds no model."""
    folder.mkdir(parents=True, exist_ok=True)
    model.vocabulary.save(folder)
    record = {
        "shape": model.config.record,
        "about": model.metadata.record,
        "vocabulary": model.vocabulary.digest,
        "crc32": write_tensors(folder / WEIGHTS, model.weights),
    }
    if later := model.config.foreign or model.metadata.licence:  # a field that may be left out must not get lost unseen
        record["fields"] = sorted(model.config.record | model.metadata.record)
    write_record(folder / MODEL_RECORD, 2 if later else 1, record)


def load_model(folder: Path) -> TrainedModel:
    path = folder / MODEL_RECORD
    fields = {"shape": SHAPE_FIELDS, "about": METADATA_FIELDS, "vocabulary": str, "crc32": int}
    record = read_record(path, FORMAT_VERSION, fields)
    if record["format_version"] > 1 and record.get("fields") != sorted(record["shape"] | record["about"]):
        raise damaged(path, "it lacks some of its fields")
    metadata, vocabulary = ModelMetadata.read(record["about"], path), Vocabulary.load(folder)
    if vocabulary.digest != record["vocabulary"]:
        problem = f"is not the one this model was trained with, by {MODEL_RECORD}"
        raise NmtError(f"{folder}: the vocabulary in {VOCABULARY_RECORD} {problem}. Restore them from a copy.")
    stored = read_tensors(folder / WEIGHTS, record["crc32"])
    try:
        config = ModelConfig(**record["shape"])
        config.check()
        if config.weights != {name: size for name, size in stored.sizes.items() if name != _UNUSED}:
            raise ValueError(f"it does not describe {WEIGHTS}")
    except (TypeError, ValueError) as error:
        raise damaged(path, error) from error
    weights = Tensors(config.weights, stored.__getitem__, stored.stamp)
    return TrainedModel(config, weights, vocabulary, metadata, folder)
