"""What the leader has decided about a run, from which every process builds the same trainer."""

from dataclasses import dataclass, replace
from pathlib import Path

import torch

from nmt.corpus.prepared import PreparedData
from nmt.engines.probing.verdict import judge
from nmt.families.loading import open_model
from nmt.model.arrays import as_arrays
from nmt.model.transformer import Transformer
from nmt.recipe.settings import Recipe
from nmt.store.config import ModelConfig
from nmt.store.models import ModelMetadata, TrainedModel
from nmt.training.counted_embeddings import counted_embeddings
from nmt.training.data.augmenting import max_source_length
from nmt.training.distributed import ProcessGroup
from nmt.training.extending import extend_embeddings
from nmt.training.run import Run
from nmt.training.trainer import Trainer


@dataclass(frozen=True)
class Assignment:
    run: Run
    recipe: Recipe
    data_folder: Path
    step: int  # This is the last update that was already made.
    threads: int  # Each process has this many.

    def build_trainer(self, group: ProcessGroup, device: torch.device) -> Trainer:
        data = PreparedData.open(self.data_folder)
        if self.step == 0:
            return Trainer(initial_model(self.recipe, data), self.recipe, data, device, group=group)
        model, optimizer_state = self.run.load_checkpoint(self.step)
        return Trainer(model, self.recipe, data, device, group=group, step=self.step, optimizer_state=optimizer_state)


def initial_model(recipe: Recipe, data: PreparedData) -> TrainedModel:
    """The model before the first update: the one to fine-tune, or one with random weights."""
    metadata = ModelMetadata(
        source_language=_only_language(data.source_language),
        target_language=_only_language(data.target_language),
        longest_source=max_source_length(recipe.training, data.longest),
        beam=recipe.decoding.beam,
        alpha=recipe.decoding.alpha,
    )
    if recipe.training.start_from:
        parent = open_model(recipe.training.start_from)
        judge(parent)  # This refuses a parent that was trained with other edits.
        parent = extend_embeddings(parent, data.vocabulary)
        longest = max(metadata.longest_source, parent.metadata.longest_source)
        metadata = replace(metadata, longest_source=longest, licence=parent.metadata.licence)
        config = replace(parent.config, **recipe.model.dropouts())
        return TrainedModel(config, parent.weights, data.vocabulary, metadata)

    torch.default_generator.manual_seed(recipe.training.seed)
    config = ModelConfig.from_settings(recipe.model, len(data.vocabulary))
    network = Transformer(config).initialize(recipe.training.sublayer_gain, recipe.training.embedding_gain)
    if gain := recipe.training.counted_gain:
        network.embeddings.weight.detach().add_(counted_embeddings(data, recipe.training, config.d_model), alpha=gain)
    return TrainedModel(config, as_arrays(network.weights()), data.vocabulary, metadata)


def _only_language(languages: str) -> str | None:
    """Prepared data joins several languages by commas. A model of several has none as its default."""
    return None if "," in languages else languages
