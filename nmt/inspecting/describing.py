"""`nmt.info`, which describes a recipe, a run or a model, and how this machine would run it."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from nmt.corpus.prepared import PreparedData, open_training_data
from nmt.engines.probing.cases import probe_length
from nmt.engines.probing.verdict import judge
from nmt.engines.pytorch import hardware
from nmt.engines.pytorch.devices import choose_device
from nmt.engines.pytorch.probing import probe_network
from nmt.engines.selection import describe_engine
from nmt.errors import Argument, Message, NmtError
from nmt.families.firefox.folder import is_model_file
from nmt.families.loading import open_model
from nmt.inspecting.estimating import Estimate, estimate_training
from nmt.model.arrays import CPU, planned_shapes
from nmt.recipe.reading import find_recipe, load_recipe
from nmt.recipe.settings import Recipe
from nmt.store import runs
from nmt.store.config import ModelConfig, WeightShapes, count_parameters
from nmt.store.models import ModelMetadata, TrainedModel
from nmt.system.records import DamagedFileError, NewerFormatError
from nmt.training.execution import plan_execution
from nmt.training.running.host import using_device
from nmt.vocabulary.direction import offered_languages

log = logging.getLogger(__name__)

_VALIDATION_KEYS = ("step", "perplexity", "bleu", "chrf")


@dataclass(frozen=True)
class ModelInfo(ModelMetadata):
    """A saved model's metadata and folder, with every language that it reads and every language that it writes."""

    folder: Path | None
    sources: list[str]
    targets: list[str]


@dataclass(frozen=True)
class DataInfo:
    """The data that a recipe trains on. The languages and the number of pairs are known once it is prepared."""

    folder: Path | None
    prepared: bool
    source: str | None = None
    target: str | None = None
    pairs: int | None = None


@dataclass(frozen=True)
class RunInfo:
    """How far a run has come."""

    finished: bool
    checkpoints: list[int]  # These are the steps at which they were saved.
    validation: dict[str, float]  # This has the latest `step`, `perplexity`, `bleu` and `chrf`.
    changes: list[str]  # Resuming has made these changes to the recipe.


@dataclass(frozen=True)
class Info:
    """What `info` returns."""

    name: str
    model: ModelInfo | None  # This is None until a model has been saved.
    parameters: int
    shape: ModelConfig
    data: DataInfo | None  # This and `settings` are None for a model without its run.
    settings: Recipe | None
    run: RunInfo | None
    kernels: dict[str, str]  # This describes the `device` in words, and how `training` and `translating` run on it.
    estimate: Estimate | None  # Only a recipe has one.


def info(
    name: str | Path | None = None,
    *,
    overrides: Sequence[str] = (),
    data: str | Path | None = None,
    device: str = "auto",
    out: str | Path | None = None,
) -> Info:
    """Describe a recipe, a run or a model (by default the newest run), and the kernels that it gets on this machine.

    For a recipe, this also estimates what a run in the folder `out` would take, for which it times a few updates.
    """
    path = Path(name) if name else runs.newest_run()
    is_run = runs.is_run(path)
    recipe = _read_recipe(path, is_run, overrides)
    prepared = PreparedData.open(Path(data)) if data else _find_prepared_data(path, is_run, recipe)
    run = _describe_run(path) if is_run else None

    # Overrides may change the config, and then the model that a run has saved is not the one being asked about.
    run_has_model = run is not None and (run.finished or bool(run.checkpoints))
    trained = None
    if recipe is None or (run_has_model and not overrides):
        trained = open_model(name or path)
        config, shapes = trained.config, trained.weight_shapes
        sources, targets = offered_languages(trained.vocabulary, trained.metadata.languages)
        model = ModelInfo(trained.folder, sources, targets, **vars(trained.metadata))
        if recipe:  # An early release wrote `sinusoidal` into the recipe of any fine-tuned model.
            recipe = replace(recipe, model=replace(recipe.model, positions=config.to_settings().positions))
    else:
        config = _planned_config(path, recipe, prepared, overrides)
        with using_device(CPU):  # Building a network may use random numbers, and import torch's compiler.
            shapes = planned_shapes(config)
        model = None

    torch_device = choose_device(device)
    kernels = _describe_kernels(config, recipe, prepared, torch_device)
    kernels["translating"] = _describe_translating(trained, config, shapes, torch_device)
    estimate = None
    if recipe and not is_run:
        estimate = estimate_training(path, overrides, recipe, config, prepared, torch_device, out)
    return Info(
        name=str(path),
        model=model,
        parameters=count_parameters(shapes),
        shape=config,
        data=_describe_data(recipe, prepared),
        settings=recipe,
        run=run,
        kernels=kernels,
        estimate=estimate,
    )


def _read_recipe(path: Path, is_run: bool, overrides: Sequence[str]) -> Recipe | None:
    """The recipe that `path` names, or the run's recipe, with the overrides applied. A model alone has none."""
    if is_run:
        return runs.read_recipe(path, overrides)
    if _is_recipe(path):
        return load_recipe(path, overrides)
    if overrides:
        problem = Message(f"{path} is a model, which ", Argument("overrides"), " cannot change.")
        raise NmtError(problem, "Name a recipe or a run.")
    return None


def _is_recipe(path: Path) -> bool:
    """Whether `path` names a recipe rather than a model.

    A name that could be either is a recipe if there is one. Otherwise its form decides which error the user gets.
    """
    if (path / runs.MODEL_RECORD).exists() or is_model_file(path):
        return False
    try:
        return bool(find_recipe(path))
    except NmtError:
        is_bare_name = len(path.parts) == 1 and not path.is_dir()
        if path.suffix in (".yaml", ".yml") or is_bare_name:
            raise
        return False


def _find_prepared_data(path: Path, is_run: bool, recipe: Recipe | None) -> PreparedData | None:
    """The data of a run or a recipe, if it can be opened. Data that is there but cannot be read gets a warning."""
    try:
        if is_run:
            return open_training_data(path)
        if recipe and recipe.data_folder:
            return PreparedData.open(recipe.data_folder)
    except (DamagedFileError, NewerFormatError) as error:
        log.warning(error.message)
    except NmtError:
        pass  # A recipe can be described before its data is prepared, and a run after its data is gone.
    return None


def _planned_config(path: Path, recipe: Recipe, prepared: PreparedData | None, overrides: Sequence[str]) -> ModelConfig:
    """The config of the model that training by `recipe` would make."""
    if recipe.training.start_from:
        return open_model(recipe.training.start_from).config
    size_is_overridden = any(override.startswith("data.vocab_size") for override in overrides)
    vocab_size = len(prepared.vocabulary) if prepared and not size_is_overridden else recipe.data.vocab_size
    if not vocab_size:
        advice = Message(
            "Name prepared data with ", Argument("data"), ", or set data.vocab_size with ", Argument("overrides"), "."
        )
        raise NmtError(f"{path} gives no vocabulary size.", advice)
    return ModelConfig.from_settings(recipe.model, vocab_size)


def _describe_data(recipe: Recipe | None, prepared: PreparedData | None) -> DataInfo | None:
    if not recipe:
        return None
    if not prepared:
        return DataInfo(recipe.data_folder, prepared=False)
    return DataInfo(
        prepared.folder,
        prepared=True,
        source=prepared.source_language,
        target=prepared.target_language,
        pairs=prepared.pairs,
    )


def _describe_run(folder: Path) -> RunInfo:
    validations = [entry for entry in runs.read_log(folder) if "bleu" in entry]
    latest = validations[-1] if validations else {}
    return RunInfo(
        finished=(folder / runs.MODEL_RECORD).exists(),
        checkpoints=list(runs.checkpoints(folder)),
        validation={key: latest[key] for key in _VALIDATION_KEYS if key in latest},
        changes=[change.as_phrase() for change in runs.read_changes(folder)],
    )


def _describe_kernels(
    config: ModelConfig, recipe: Recipe | None, data: PreparedData | None, device: torch.device
) -> dict[str, str]:
    """Describe the device, and how training would run on it."""
    settings = (recipe or Recipe()).training
    try:
        training = str(plan_execution(config, settings, device, longest=data.longest if data else 0))
    except NmtError as error:
        # A recipe for another machine can still be looked at. The error names only a recipe key, and no `Argument`
        # or `Call`, so its text is the same for every interface.
        training = str(error)
    return {
        "device": f"{hardware.device_name(device)} ({device}), {hardware.core_count()} cores",
        "training": training,
    }


def _describe_translating(
    trained: TrainedModel | None, config: ModelConfig, shapes: WeightShapes, device: torch.device
) -> str:
    """Describe the engine for a trained model, or else for the one that is planned."""
    if trained is None:
        return describe_engine(str(device), config, probe_network(config, shapes, probe_length(config, 0)).is_standard)
    try:
        return describe_engine(str(device), config, judge(trained).is_standard)
    except NmtError as error:  # A model of another network can still be looked at.
        return str(error)
