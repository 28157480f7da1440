"""What a family of models has to declare."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from nmt.families.weight_names import WeightNames
from nmt.store.config import ModelConfig
from nmt.store.models import TrainedModel
from nmt.store.tensors import Tensors
from nmt.vocabulary import Vocabulary

Json = dict[str, Any]


class Family:
    """What every family has, whatever files its models come in: a tokenizer, and defaults for running and tuning."""

    title: ClassVar[str]  # This is the name by which people know the family.
    vocabulary_class: ClassVar[type[Vocabulary]]
    overflows_float16: ClassVar[bool] = False  # Its activations can exceed 65,504, which is where float16 ends.
    # A translation may have this many times its source's pieces, and 50 more. The paper has 1, but a pretrained
    # vocabulary may cut one language twice as finely as another.
    length_factor: ClassVar[int] = 2

    @property
    def name(self) -> str:
        """The family's key in the registry, and its name in stored records."""
        return self.vocabulary_class.family

    def fine_tuning_settings(self, config: ModelConfig) -> Json:
        """The keys of a recipe's `training` section for fine-tuning without a recipe."""
        return {"learning_rate": scaled_learning_rate(0.002, config, d_model=128)}


class TransformersFamily(Family, ABC):
    """A family that transformers has too. It declares its configuration, weight names and tokenizer there.

    `hf_config` is always the content of transformers' `config.json`, completed by `config_defaults`. A method that
    reads a checkpoint raises `ValueError` for one that nmt cannot run, with the reason as a clause.
    """

    model_type: ClassVar[str]  # This is its `model_type` in transformers.
    config_defaults: ClassVar[Json]  # Transformers assumes these values where `config.json` is silent.
    extra_files: ClassVar[tuple[str, ...]] = ()  # These are downloaded besides the weights and the vocabulary.
    licence: ClassVar[str | None] = None  # This holds for a copy that has lost its model card.

    # Reading a checkpoint.

    def recognizes(self, folder: Path, hf_config: Json) -> bool:
        """Whether a checkpoint of this `model_type` belongs to this family. Only a variant has to look."""
        return True

    @abstractmethod
    def read_config(self, hf_config: Json, tensors: Tensors) -> Json:
        """The fields of the `ModelConfig`."""

    @abstractmethod
    def read_vocabulary(self, folder: Path, hf_config: Json, config: ModelConfig, **special_ids: int) -> Vocabulary: ...

    def read_languages(self, folder: Path) -> tuple[str | None, str | None]:
        """The source and the target, if the checkpoint is for one pair and names it."""
        return None, None

    @abstractmethod
    def embedding_names(self, config: ModelConfig) -> list[str]:
        """The names under which a checkpoint may hold copies of the embedding matrix. `weight_names` has the first."""

    def unused_tensors(self, tensors: Tensors, config: ModelConfig) -> set[str]:
        """The names of the tensors that a checkpoint may hold and that the network does not need."""
        return set()

    # The weights, in both directions.

    @abstractmethod
    def weight_names(self, config: ModelConfig) -> WeightNames: ...

    def feature_order(self, config: ModelConfig) -> np.ndarray | None:
        """For each of the checkpoint's d_model features, which of ours it is. None if the order is the same."""
        return None

    # Writing a checkpoint.

    def export_obstacles(self, model: TrainedModel) -> list[str]:
        """The reasons why transformers cannot hold this model, each as a clause."""
        return []

    def extra_tensors(self, config: ModelConfig) -> Mapping[str, np.ndarray]:
        """The tensors that transformers wants even if the model has no such weight."""
        return {}

    def write_vocabulary(self, vocabulary: Vocabulary, folder: Path) -> None:
        vocabulary.write_files(folder)

    @abstractmethod
    def hf_config(self, model: TrainedModel) -> Json:
        """The family's own keys of `config.json`. This is the reverse of `read_config`."""

    @abstractmethod
    def hf_tokenizer_config(self, model: TrainedModel) -> Json:
        """The family's own keys of `tokenizer_config.json`."""


def scaled_learning_rate(rate: float, config: ModelConfig, d_model: int) -> float:
    """`rate` for a model that is at most `d_model` wide. A wider one has more to forget, and takes smaller steps."""
    scaled = rate * min(1, d_model / config.d_model) ** 2
    return float(f"{scaled:.2g}")
