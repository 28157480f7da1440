"""The facts about a recipe, a run or a model, and about how this machine would run it."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from nmt.corpus.prepared import PreparedData, data_of
from nmt.engines.choice import describe
from nmt.engines.pytorch import hardware
from nmt.errors import Argument, Message, NmtError
from nmt.families.loading import open_model
from nmt.recipe.reading import find_recipe, load_recipe
from nmt.recipe.settings import Recipe
from nmt.store import runs
from nmt.store.config import ModelConfig
from nmt.store.models import ModelMetadata
from nmt.system.records import DamagedFileError, NewerFormatError
from nmt.training.execution import plan_execution
from nmt.vocabulary.direction import offered_languages

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Model(ModelMetadata):
    folder: Path | None
    sources: list[str]  # every language that it reads, and below writes
    targets: list[str]


@dataclass(frozen=True)
class Data:
    folder: Path | None
    prepared: bool
    source: str | None = None
    target: str | None = None
    pairs: int | None = None


@dataclass(frozen=True)
class RunState:
    finished: bool
    checkpoints: list[int]  # their steps
    validation: dict[str, float]  # the latest `step`, `perplexity`, `bleu` and `chrf`


@dataclass(frozen=True)
class Info:
    name: str
    model: Model | None  # None until one is saved
    parameters: int
    shape: ModelConfig
    data: Data | None  # None, as are `settings`, for a model without its run
    settings: Recipe | None
    run: RunState | None
    kernels: dict[str, str]  # in words: the `device`, and the way of `training` and of `translating` on it


def info(
    name: str | Path | None = None,
    *,
    overrides: Sequence[str] = (),
    data: str | Path | None = None,
    device: str = "auto",
) -> Info:
    """The shape, data and settings of a recipe, a run or a model (by default the newest run), and its kernels here."""
    path = Path(name) if name else runs.newest_run()
    is_run = runs.is_run(path)
    recipe = (runs.read_recipe if is_run else load_recipe)(path, overrides) if is_run or _is_recipe(path) else None
    if overrides and not recipe:
        raise NmtError(
            Message(f"{path} is a model, which ", Argument("overrides"), " cannot change."), "Name a recipe or a run."
        )
    prepared = PreparedData.open(Path(data)) if data else _data(path if is_run else None, recipe)
    run, model = _run(path) if is_run else None, None

    if recipe is None or (run and not overrides and (run.finished or run.checkpoints)):
        trained = open_model(name or path)
        shape, metadata = trained.config, trained.metadata
        model = Model(trained.folder, *offered_languages(trained.vocabulary, metadata.languages), **vars(metadata))
    elif recipe.training.start_from:
        shape = open_model(recipe.training.start_from).config
    else:
        set_here = any(text.startswith("data.vocab_size") for text in overrides)
        if not (size := len(prepared.vocabulary) if prepared and not set_here else recipe.data.vocab_size):
            way_out = Message(
                "Name prepared data with ", Argument("data"), ", or set data.vocab_size with ", Argument("overrides")
            )
            raise NmtError(f"{path} gives no vocabulary size.", Message(way_out, "."))
        shape = ModelConfig.from_settings(recipe.model, size)

    found = Data(recipe.data_folder, False) if recipe else None
    if recipe and prepared:
        found = Data(prepared.folder, True, prepared.source_language, prepared.target_language, prepared.pairs)
    return Info(str(path), model, shape.parameters, shape, found, recipe, run, _kernels(shape, recipe, device))


def _run(folder: Path) -> RunState:
    scored: dict = next((event for event in reversed(runs.read_log(folder)) if "bleu" in event), {})
    validation = {key: scored[key] for key in ("step", "perplexity", "bleu", "chrf") if key in scored}
    return RunState((folder / runs.MODEL_RECORD).exists(), list(runs.checkpoints(folder)), validation)


def _kernels(shape: ModelConfig, recipe: Recipe | None, device_name: str) -> dict[str, str]:
    device = hardware.choose_device(device_name)
    try:
        training = str(plan_execution(shape, (recipe or Recipe()).training, device))
    except NmtError as error:  # a recipe for another machine can still be looked at
        training = str(error)
    return {
        "device": f"{hardware.device_name(device)} ({device}), {hardware.cores()} cores",
        "training": training,
        "translating": describe(str(device)),
    }


def _is_recipe(path: Path) -> bool:
    """A name that could be either is a recipe if there is one; otherwise its form decides which error is given."""
    try:
        return not (path / runs.MODEL_RECORD).exists() and bool(find_recipe(path))
    except NmtError:
        if path.suffix in (".yaml", ".yml") or (len(path.parts) == 1 and not path.is_dir()):
            raise
        return False


def _data(run: Path | None, recipe: Recipe | None) -> PreparedData | None:
    try:
        if run:
            return data_of(run)
        return PreparedData.open(recipe.data_folder) if recipe and recipe.data_folder else None
    except NmtError as error:
        if isinstance(error, DamagedFileError | NewerFormatError):
            log.warning(error.message)
        return None
