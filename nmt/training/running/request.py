"""The arguments of `train`, checked and resolved into a recipe, the data and a folder."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cached_property, partial
from pathlib import Path

import torch

from nmt.corpus.prepared import PreparedData, open_training_data
from nmt.errors import Argument, Call, Message, NmtError, import_extra
from nmt.families.loading import open_model
from nmt.recipe.effects import unused_keys
from nmt.recipe.reading import apply_overrides, find_recipe, keys_given, load_recipe, sweep_section, with_values
from nmt.recipe.settings import DataSettings, ModelSettings, Recipe, TrainingSettings
from nmt.store import runs
from nmt.store.config import ModelConfig
from nmt.training.distributed import ProcessGroup
from nmt.training.run import Run
from nmt.training.running.budget import TimeBudget, provisional_recipe
from nmt.training.running.checks import check_data, check_device
from nmt.training.running.overrides import OverrideCheck
from nmt.training.running.timing import seconds_per_update

log = logging.getLogger(__name__)

PathOrName = str | Path | None

_BATCHES_KEY = "training.batches_per_update"


class TrainingRequest:
    """Making one refuses whatever can be refused without looking at the run's folder or at the device."""

    def __init__(
        self,
        name: PathOrName,
        data: PathOrName,
        out: PathOrName,
        overrides: Sequence[str],
        start_from: PathOrName,
        minutes: float | None,
    ) -> None:
        if start_from:
            overrides = [*overrides, f"training.start_from={start_from}"]
        self.budget = TimeBudget(minutes, has_recipe=name is not None, overrides=overrides)
        if name is None and not (data and minutes):
            without = Message(Argument("data", "DIR"), " and ", Argument("minutes", 10))
            raise NmtError("There is nothing to train.", Message("Give a recipe, such as `demo`, or ", without, "."))

        path = _find_recipe_file(name)
        # A run's own `recipe.yaml` stands for that run, with its data and its folder.
        named_run = path.parent if path and path.name == runs.RECIPE and runs.is_run(path.parent) else None
        self._path, self._named_run, self._overrides = path, named_run, overrides
        self.recipe = self._load_recipe(overrides, default=Recipe())
        self._keys_given = keys_given(None if named_run else path, overrides)  # A run's own recipe lists every key.
        if self.recipe.training.tensorboard:
            import_extra("tensorboard", "tensorboard", "training.tensorboard")

        if data:
            self.data = PreparedData.open(data)
        elif named_run:
            self.data = open_training_data(named_run)
        else:
            self.data = self._open_data_of_recipe(name, path)
        self._check_data_settings()
        self._is_data_of_recipe = self.data.folder.resolve() == (self.recipe.data_folder or Path()).resolve()
        self.run = Run(Path(out or named_run or self._default_folder(path, start_from, minutes)))

    @property
    def names_a_sweep(self) -> bool:
        return self._path is not None and sweep_section(self._path) is not None

    def config(self, recipe: Recipe) -> ModelConfig:
        """The configuration of the model that a new run by `recipe` trains."""
        return self._parent or ModelConfig.from_settings(recipe.model, len(self.data.vocabulary))

    def check_overrides(self) -> None:
        """Refuse an override that has no effect. This needs no device, and writes nothing."""
        saved = self._saved_recipe
        parent = None
        if self.recipe.training.start_from:
            parent = saved.model if saved else self.config(self.recipe).to_settings()
        default = Recipe() if self._path else saved or provisional_recipe(self.data, self._parent)
        load = partial(self._load_recipe, default=default)
        is_timed = bool(self.budget.minutes)
        OverrideCheck(self._overrides, load, self.data, parent, saved, is_timed).refuse_those_without_effect()

    def resolve_recipe(self, device: torch.device, group: ProcessGroup) -> Recipe:
        """The recipe as the run will follow it, with nothing left to choose."""
        self.check_overrides()
        recipe, saved = self.recipe, self._saved_recipe

        def time_update(recipe: Recipe) -> float:
            self._check_fit(recipe, device, group)
            return seconds_per_update(self.config(recipe), recipe.training, self.data, device) / group.size

        if saved:
            recipe = self.budget.resume(recipe, self.run)
            if _BATCHES_KEY not in self._keys_given:  # The run may have begun under another default.
                recipe = with_values(recipe, {_BATCHES_KEY: saved.training.batches_per_update})
        else:
            recipe = self.budget.plan(recipe, self.data, self._parent, time_update)
        if recipe.training.start_from and not (saved and self._named_run):  # A run's own recipe has the parent's keys.
            inherited = saved.model if saved else self.config(recipe).to_settings()
            model = replace(inherited, **recipe.model.dropouts())
            self._note_replaced_keys(recipe.model, model)
            recipe = replace(recipe, model=model)
        self._check_fit(recipe, device, group)
        self._note_unused_keys(recipe)
        return replace(recipe, data=self._true_data_settings((saved or recipe).data))

    def _load_recipe(self, overrides: Sequence[str], default: Recipe) -> Recipe:
        """The recipe that was named, or else `default`, with these overrides."""
        if self._named_run:
            return runs.read_edited_recipe(self._named_run, overrides)
        if self._path:
            return load_recipe(self._path, overrides)
        return apply_overrides(default, overrides)

    @cached_property
    def _saved_recipe(self) -> Recipe | None:
        """What the run in the folder was trained under, if there is one."""
        return runs.read_recipe(self.run.folder) if self.run.has_work else None

    def _open_data_of_recipe(self, name: PathOrName, path: Path | None) -> PreparedData:
        folder = self.recipe.data_folder
        if folder is None:
            advice = Message("Give ", Argument("data", "DIR"), ", or set data.corpus or data.folder.")
            raise NmtError(f"{path} names no data.", advice)
        if self.recipe.data.corpus and not folder.exists():
            advice = Message("Make it with ", Call("prepare", name), ", or give ", Argument("data"), ".")
            raise NmtError(f"{folder} does not exist yet.", advice)
        return PreparedData.open(folder)

    def _check_data_settings(self) -> None:
        settings, vocabulary = self.recipe.data, self.data.vocabulary
        if settings.lowercase and not vocabulary.lowercase:
            options = Message(Argument("lowercase", True), " and a new ", Argument("out"))
            raise NmtError(
                f"data.lowercase is true, but {self.data.folder} keeps its capitals.",
                Message("Prepare it with ", options, ", and train on that."),
            )

    def _default_folder(self, recipe_path: Path | None, start_from: PathOrName, minutes: float | None) -> Path:
        """A folder under `runs/` whose name says what was asked for, such as `base-en-de-10min`."""
        words = []
        if recipe_path:
            words.append(recipe_path.stem)
        if not self._is_data_of_recipe:
            words.append(self.data.folder.resolve().name)
        if start_from:
            words.append("adapted")
        if minutes:
            words.append(f"{minutes:g}min")
        return runs.RUNS / "-".join(words)

    @cached_property
    def _parent(self) -> ModelConfig | None:
        """The configuration of the model that a new run fine-tunes, once that model is known to suit the data."""
        name = self.recipe.training.start_from
        if not name or self._saved_recipe:
            return None
        parent = open_model(name)
        if not self.data.vocabulary.is_extension_of(parent.vocabulary):
            raise NmtError(
                f"{self.data.folder} was prepared with another vocabulary than {name} has.",
                Message("Prepare it again with ", Argument("vocabulary", name), "."),
            )
        known, given = parent.metadata.languages, (self.data.source_language, self.data.target_language)
        if known != given and set(known) & set(given) and not parent.vocabulary.targets:
            mismatch = f"{name} translates {known[0]} to {known[1]}, but this data is {given[0]} to {given[1]}."
            log.warning(Message(f"{mismatch} Check ", Argument("source"), "."))
        return replace(parent.config, vocab_size=len(self.data.vocabulary))

    def _check_fit(self, recipe: Recipe, device: torch.device, group: ProcessGroup) -> None:
        config = self.config(recipe)
        check_device(config, recipe.training, device, group)
        check_data(config, recipe.training, self.data)

    def _note_unused_keys(self, recipe: Recipe) -> None:
        """A recipe file may serve several runs, so its keys get a note where an override would be refused."""
        pieces, settings = len(self.data.vocabulary), recipe.training
        if "data.vocab_size" in self._keys_given and self.recipe.data.vocab_size not in (None, pieces):
            outcome = f". The model gets the data's {pieces} pieces."
            log.info(Message("data.vocab_size only applies to ", Call("prepare"), outcome))
        for key, no_effect in unused_keys(settings).items():
            if f"training.{key}" in self._keys_given and getattr(settings, key) != getattr(TrainingSettings(), key):
                log.info("training.%s has no effect, because %s.", key, no_effect.reason)

    def _note_replaced_keys(self, asked: ModelSettings, inherited: ModelSettings) -> None:
        differing = [
            f"model.{name}" for name, value in asdict(asked).items() if value not in (None, getattr(inherited, name))
        ]
        if replaced := [key for key in differing if key in self._keys_given]:
            log.info("Fine-tuning keeps the model's own %s, whatever the recipe says.", ", ".join(replaced))

    def _true_data_settings(self, settings: DataSettings) -> DataSettings:
        """The recipe's `data` section, corrected to describe the data that the run really uses."""
        return replace(
            settings,
            corpus=settings.corpus if self._is_data_of_recipe else None,
            folder=str(self.data.folder),
            vocab_size=len(self.data.vocabulary),
            lowercase=self.data.vocabulary.lowercase,
        )


def _find_recipe_file(name: PathOrName) -> Path | None:
    if name is None:
        return None
    if not runs.is_run(Path(name)) and Path(name, runs.LOG).is_file() and Path(name, runs.RECIPE).is_file():
        again = Call("train", Path(name, runs.RECIPE), out="DIR")
        raise NmtError(
            f"{name} has lost its {runs.RECORD}, which says what data it was trained on.",
            Message("Restore that from a copy, or train by the same recipe again with ", again, "."),
        )
    return find_recipe(Path(name, runs.RECIPE) if runs.is_run(Path(name)) else name)
