"""What the user asks for, checked and settled: which data, which folder, which recipe."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch

from nmt.corpus.prepared import PreparedData, data_of
from nmt.errors import NmtError, import_extra, named
from nmt.families.loading import open_model
from nmt.recipe import Recipe, find_recipe, load_recipe, override
from nmt.recipe.reading import keys_given
from nmt.store import runs
from nmt.store.config import ModelConfig
from nmt.training.data.mixing import Mixture
from nmt.training.execution import check_memory, choose_dtype
from nmt.training.running.budget import Budget, seconds_per_update
from nmt.training.running.run import Run
from nmt.training.team import Team

log = logging.getLogger(__name__)

Place = str | Path | None


class TrainingRequest:
    def __init__(
        self, name: Place, data: Place, out: Place, overrides: Sequence[str], start_from: Place, minutes: float | None
    ) -> None:
        overrides = [*overrides, *([f"training.start_from={start_from}"] if start_from else [])]
        self.budget = Budget(minutes, name is not None, overrides)
        if name is None and not (data and self.budget.label):
            raise NmtError(f"Give a recipe, such as `demo`, or {named('data', 'DIR')} and {named('minutes', 10)}.")
        if name is not None and runs.is_run(Path(name)):
            name = Path(name, runs.RECIPE)
        path = None if name is None else find_recipe(name)
        own_run = path.parent if path and path.name == runs.RECIPE and runs.is_run(path.parent) else None
        if own_run:
            self.recipe = runs.read_recipe(own_run, overrides)
        else:
            self.recipe = load_recipe(path, overrides) if path else override(Recipe(), overrides)
        self._given = keys_given(None if own_run else path, overrides)  # a run's own recipe lists every key
        if self.recipe.training.tensorboard:
            import_extra("tensorboard", "tensorboard", "training.tensorboard")

        if data:
            self.data = PreparedData.open(data)
        elif own_run:
            self.data = data_of(own_run)
        elif (usual := self.recipe.data_folder) is None:
            raise NmtError(f"{path} names no data. Give {named('data', 'DIR')}, or set data.corpus or data.folder.")
        elif self.recipe.data.corpus and not usual.exists():
            raise NmtError(f"{usual} does not exist yet. Make it with `nmt prepare {name}`, or give {named('data')}.")
        else:
            self.data = PreparedData.open(usual)

        if self.recipe.data.lowercase and not self.data.vocabulary.lowercase:
            raise NmtError(
                f"data.lowercase is true, but {self.data.folder} keeps its capitals. "
                f"Prepare it with {named('lowercase', True)} and a new {named('out')}, and train on that."
            )
        size = len(self.data.vocabulary)
        if "data.vocab_size" in self._given and self.recipe.data.vocab_size not in (None, size):
            log.info("data.vocab_size only applies to `nmt prepare`. The model gets the data's %d pieces.", size)

        self._usual_data = self.data.folder.resolve() == (self.recipe.data_folder or Path()).resolve()
        data_name = None if self._usual_data else self.data.folder.resolve().name
        words = filter(None, [path.stem if path else None, data_name, "adapted" * bool(start_from), self.budget.label])
        self.run = Run(Path(out or own_run or runs.RUNS / "-".join(words)))

    def settle(self, device: torch.device, team: Team) -> Recipe:
        """The recipe as the run will follow it, with nothing left to choose."""
        recipe, saved = self.recipe, runs.read_recipe(self.run.folder) if self.run.has_work else None
        parent = self._parent(recipe.training.start_from) if recipe.training.start_from and not saved else None

        def config(recipe: Recipe) -> ModelConfig:
            return parent or ModelConfig.from_settings(recipe.model, len(self.data.vocabulary))

        def pace(recipe: Recipe) -> float:
            self._check(recipe, config(recipe), device, team)
            return seconds_per_update(config(recipe), recipe.training, self.data, device) / team.size

        if saved:
            recipe = self.budget.resume(recipe, self.run, saved)
        else:
            recipe = self.budget.fit(recipe, self.data, parent, pace)
        if recipe.training.start_from:
            inherited = saved.model if saved else config(recipe).settings()
            recipe = replace(recipe, model=replace(inherited, dropout=recipe.model.dropout))
        self._check(recipe, config(recipe), device, team)
        for key, reason in recipe.training.idle_keys().items():
            if f"training.{key}" in self._given and getattr(recipe.training, key) != getattr(Recipe().training, key):
                log.info("training.%s has no effect, because %s.", key, reason)
        vocabulary = self.data.vocabulary
        facts = replace(
            recipe.data, folder=str(self.data.folder), vocab_size=len(vocabulary), lowercase=vocabulary.lowercase
        )
        if not self._usual_data:
            facts = replace(facts, corpus=None)
        return replace(recipe, data=facts)

    def _parent(self, name: str) -> ModelConfig:
        """The shape of the model to fine-tune, once it is known to suit the data."""
        parent = open_model(name)
        if not self.data.vocabulary.is_extension_of(parent.vocabulary):
            raise NmtError(
                f"{self.data.folder} was prepared with another vocabulary than {name} has. "
                f"Prepare it again with {named('vocabulary', name)}."
            )
        known = parent.metadata.source_language, parent.metadata.target_language
        given = self.data.source_language, self.data.target_language
        if known != given and set(known) & set(given) and not parent.vocabulary.targets:
            mismatch = "%s translates %s to %s, but this data is %s to %s. Check %s."
            log.warning(mismatch, name, *known, *given, named("source"))
        return replace(parent.config, vocab_size=len(self.data.vocabulary))

    def _check(self, recipe: Recipe, config: ModelConfig, device: torch.device, team: Team) -> None:
        choose_dtype(recipe.training.precision, device)
        check_memory(config, device, team.local_size if device.type == "cpu" else 1)
        Mixture(self.data.parts("train"), recipe.training)  # refuses weights that do not fit the data
        longest = self.data.longest + 1
        if longest > config.max_positions:
            raise NmtError(
                f"{self.data.folder} has sentences that take up to {longest} positions, and the model has "
                f"{config.max_positions}. Raise model.max_positions, or prepare with a lower {named('max_length')}."
            )
        if recipe.training.batch_tokens * 4 < len(self.data.target.ids) / self.data.pairs:
            raise NmtError(
                f"training.batch_tokens is {recipe.training.batch_tokens}, far less than one sentence. "
                "It counts tokens, not sentences: try 1024."
            )
