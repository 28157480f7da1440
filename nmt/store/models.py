"""A model folder: the weights, the configuration and the vocabulary, which is all that translating needs."""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Annotated, Any, NotRequired, TypedDict

import numpy as np
from msgspec import Meta

from nmt.errors import NmtError
from nmt.store.config import ModelConfig, WeightShapes, count_parameters
from nmt.store.probes import Probe, is_standard
from nmt.store.runs import MODEL_RECORD
from nmt.store.tensors import Tensors, read_tensors, shapes_of, write_tensors
from nmt.system.checks import Count, check
from nmt.system.records import DamagedFileError, damaged_file_error, read_record, write_record
from nmt.vocabulary import VOCABULARY_RECORD, Vocabulary

FORMAT_VERSION = 4
WEIGHTS = "model.safetensors"

_UNUSED_TENSOR = "shortlist"  # Some models of version 1 have this table beside their weights.


@dataclass(frozen=True, kw_only=True)
class ModelMetadata:
    """What is known about a model besides its architecture."""

    source_language: str | None
    target_language: str | None
    longest_source: Count  # This is the length in pieces of the longest sentence that the model has seen.
    beam: Annotated[int, Meta(ge=1, le=1000)]  # The beam and α are the defaults of its search.
    alpha: Annotated[float, Meta(ge=0, le=10)]
    licence: str | None = None  # This is the licence of the pretrained model that this one is or comes from.

    @property
    def languages(self) -> tuple[str | None, str | None]:
        return self.source_language, self.target_language


class _ModelRecord(TypedDict):
    shape: dict[str, Any]  # This is the `ModelConfig`.
    about: ModelMetadata
    # The record lists the keys that those two had when it was written. A key that was declared later takes its
    # default, and one that got lost is noticed. Version 1 has no such list.
    fields: NotRequired[list[str]]
    vocabulary: str  # This is the vocabulary's digest.
    crc32: Count  # This is the checksum of the weights.
    probe: NotRequired[Probe | None]  # Versions 1 to 3 have none.


@dataclass(frozen=True)
class TrainedModel:
    config: ModelConfig
    weights: Mapping[str, np.ndarray]  # They are float32, by their names in `nmt/model/`.
    vocabulary: Vocabulary
    metadata: ModelMetadata
    folder: Path | None = None  # This is where the model was loaded from.
    probe: Probe | None = None  # This tells which network the weights were trained in.

    @property
    def weight_shapes(self) -> WeightShapes:
        """These are `config.weight_shapes`, unless the network was edited."""
        return shapes_of(self.weights)

    @property
    def parameters(self) -> int:
        return count_parameters(self.weight_shapes)

    @property
    def fingerprint(self) -> str | None:
        """A key for caches, which changes whenever the weights' files do. A model in memory has none."""
        if not isinstance(self.weights, Tensors) or not self.weights.file_signature:
            return None
        return hashlib.sha256(repr((self.config, self.weights.file_signature)).encode()).hexdigest()


def save_model(folder: Path, model: TrainedModel) -> None:
    """Write the model's files into `folder`. The record comes last, so a folder that has one holds a whole model."""
    folder.mkdir(parents=True, exist_ok=True)
    model.vocabulary.save(folder)
    config, metadata = asdict(model.config), asdict(model.metadata)
    record = {
        "shape": config,
        "about": metadata,
        "fields": sorted(config | metadata),
        "vocabulary": model.vocabulary.digest,
        "crc32": write_tensors(folder / WEIGHTS, model.weights),
        "probe": asdict(model.probe) if model.probe else None,
    }
    write_record(folder / MODEL_RECORD, FORMAT_VERSION, record)


def read_model_record(folder: Path) -> dict[str, Any]:
    return read_record(folder / MODEL_RECORD, FORMAT_VERSION, _ModelRecord)


def model_from_record(folder: Path, record: dict[str, Any], vocabulary: Vocabulary) -> TrainedModel:
    """The model that a record of the present version describes. Each weight is read only when it is asked for."""
    path = folder / MODEL_RECORD
    if record.get("fields") != sorted(record["shape"] | record["about"]) or "probe" not in record:
        raise damaged_file_error(path, "it lacks some of its fields")
    if vocabulary.digest != record["vocabulary"]:
        raise DamagedFileError(
            f"{folder}: the vocabulary in {VOCABULARY_RECORD} is not the one this model was trained with, by "
            f"{MODEL_RECORD}.",
            "Restore them from a copy.",
        )
    config, probe = _config_and_probe(folder, record)
    stored = read_tensors(folder / WEIGHTS, record["crc32"])
    shapes = {name: shape for name, shape in stored.shapes.items() if name != _UNUSED_TENSOR}
    if is_standard(probe) and shapes != config.weight_shapes:
        raise damaged_file_error(path, f"it does not describe {WEIGHTS}")
    weights = Tensors(shapes, stored.__getitem__, stored.file_signature)
    return TrainedModel(config, weights, vocabulary, check(record["about"], ModelMetadata), folder, probe)


def _config_and_probe(folder: Path, record: dict[str, Any]) -> tuple[ModelConfig, Probe | None]:
    """A key that an edit had declared is passed over, and the probe then has to show that it makes no difference."""
    values, probe = record["shape"], check(record["probe"], Probe | None)
    known = {field.name for field in fields(ModelConfig)}
    if probe and not values.keys() <= known:
        values = {key: value for key, value in values.items() if key in known}
        probe = replace(probe, is_standard=False)
    try:
        config = ModelConfig.from_dict(values)
    except ValueError as error:
        if is_standard(probe):
            raise damaged_file_error(folder / MODEL_RECORD, error) from error
        raise other_network_error(folder, str(error)) from error
    if probe and probe.length > config.max_positions:
        raise damaged_file_error(folder / MODEL_RECORD, "its probe is longer than its positions")
    return config, probe


def other_network_error(folder: Path | None, detail: str = "by its probe") -> NmtError:
    return NmtError(
        f"{folder or 'This model'} was trained with another network than nmt/model/ now has ({detail}).",
        "Use the copy of nmt that trained it, with the same edits.",
    )
