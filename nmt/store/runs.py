"""The layout of a run's folder, how to read it, and which run is meant when none is named."""

import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, NotRequired, Required, TypedDict

from nmt.errors import Call, Message, NmtError
from nmt.recipe.settings import Recipe
from nmt.store.probes import TrainingProbe
from nmt.system.checks import Count, Measure, check
from nmt.system.records import DamagedFileError, damaged_file_error, read_record

log = logging.getLogger(__name__)

FORMAT_VERSION = 2
RUNS = Path("runs")

# These lie in a run's folder.
RECORD = "run.json"
RECIPE = "recipe.yaml"
LOG = "log.jsonl"
CHECKPOINTS = "checkpoints"
MODEL_RECORD = "model.json"  # This is written last, so it marks a whole model.

# These lie in a checkpoint that can be resumed.
OPTIMIZER_RECORD = "optimizer.json"
OPTIMIZER_STATE = "optimizer.safetensors"

_LAST_RECIPE_KEY = "decoding.alpha"
# A run that was stored before one of these keys existed has trained with this value, and not with the key's default.
_VALUES_BEFORE_THEIR_KEYS = {"training.batches_per_update": 1}


class _DataRecord(TypedDict):
    """Where the run's prepared data lies, as an absolute path and as one from the run's folder."""

    absolute: str
    relative: str
    fingerprint: str


class _RunRecord(TypedDict):
    """The content of `run.json`."""

    data: _DataRecord
    minutes: Measure | None
    has_fitted_warmup: NotRequired[bool]  # A timed run chose its own warm-up. Version 1 lacks this and the rest.
    probe: NotRequired[TrainingProbe]
    recipe: NotRequired[Recipe]  # The final model was trained under this.


class _OptimizerRecord(TypedDict):
    """The content of a checkpoint's `optimizer.json`."""

    crc32: Count
    recipe: NotRequired[Recipe]  # The checkpoint was saved under this. Version 1 has none.


@dataclass(frozen=True)
class ParentScores:
    """A fine-tuned model's scores on the validation set of the model that it started from, with a greedy search."""

    data: str  # This is the folder of the parent's prepared data.
    fingerprint: str
    pairs: Count
    loss: Measure
    bleu: Measure
    chrf: Measure


class _LogEntry(TypedDict, total=False):
    """One line of the log. A measure that was not finite is logged as null."""

    event: Required[str]
    step: Required[Count]
    seconds: Measure | None
    loss: Measure | None
    learning_rate: Measure | None
    tokens_per_second: Measure | None
    perplexity: Measure | None
    bleu: Measure | None
    chrf: Measure | None
    beam: Count
    signature: str
    is_monotonous: bool
    parts: dict[str, dict[str, Measure]]
    parent: ParentScores


class _ValidationEntry(TypedDict):
    """What a line of the log must have in addition if it reports a validation."""

    bleu: Measure


class _ChangeEntry(TypedDict):
    """What a line of the log must have in addition if it reports a change to the recipe."""

    key: str
    old: Any
    new: Any


class RecipeChange(NamedTuple):
    """A key of the recipe took another value when the run was resumed."""

    step: int  # This is the first update under the new value.
    key: str
    old: Any
    new: Any

    def __str__(self) -> str:
        old, new = ("null" if value is None else value for value in (self.old, self.new))
        return f"{self.key} from {old} to {new}"

    def as_phrase(self) -> str:
        return f"{self} at update {self.step}"

    def as_sentence(self) -> str:
        return f"Update {self.step:,} began with a change of {self}."


def is_run(folder: Path) -> bool:
    return (folder / RECORD).is_file()


def run_of(model: Path) -> Path | None:
    """The run that a model's folder is, or belongs to as a checkpoint or as an earlier final model."""
    folder = model.resolve()
    if folder.parent.name == CHECKPOINTS:
        folder = folder.parent.parent
    elif folder.name.startswith("model-at-"):
        folder = folder.parent
    return folder if is_run(folder) else None


def read_run(run: Path) -> dict[str, Any]:
    """Read and check the run's record."""
    return read_record(run / RECORD, FORMAT_VERSION, _RunRecord)


def read_optimizer_record(checkpoint: Path) -> dict[str, Any]:
    return read_record(checkpoint / OPTIMIZER_RECORD, FORMAT_VERSION, _OptimizerRecord)


def read_recipe(run: Path, overrides: Sequence[str] = ()) -> Recipe:
    """The recipe that the final model, or else the latest checkpoint, was trained under, with `overrides` applied.

    That is a copy, which no edit to `recipe.yaml` affects. `read_changes` has the values that keys had earlier.
    """
    from nmt.recipe.reading import apply_overrides  # This loads yaml, which translating can do without.

    return apply_overrides(_trained_recipe(run), overrides, origin=str(run / RECIPE))


def read_checkpoint_recipe(run: Path, step: int) -> Recipe:
    """The recipe that the checkpoint of `step` was saved under."""
    checkpoint = checkpoint_folder(run, step)
    return _recipe_of_model(run, checkpoint, read_optimizer_record(checkpoint))


def read_edited_recipe(run: Path, overrides: Sequence[str] = ()) -> Recipe:
    """The recipe that `recipe.yaml` asks for now, with `overrides` applied. A key that it lacks stays as it was."""
    from nmt.recipe.reading import apply_overrides, keys_given, with_values

    values = _load_recipe_file(run).flat()
    edited = with_values(_trained_recipe(run), {key: values[key] for key in keys_given(run / RECIPE, ())})
    return apply_overrides(edited, overrides, origin=str(run / RECIPE))


def read_changes(run: Path) -> list[RecipeChange]:
    """The changes that the recipe took when the run was resumed, in order."""
    entries = [entry for entry in read_log(run) if entry["event"] == "change"]
    return [RecipeChange(entry["step"], entry["key"], entry["old"], entry["new"]) for entry in entries]


def _trained_recipe(run: Path) -> Recipe:
    if (run / MODEL_RECORD).is_file():
        try:
            record = read_run(run)
        except DamagedFileError:
            record = {}  # Whoever needs the run's data reports the damage.
        return _recipe_of_model(run, run, record)
    for checkpoint in reversed(checkpoints(run).values()):
        try:
            record = read_optimizer_record(checkpoint)
        except DamagedFileError:
            continue  # Resuming passes over such a checkpoint too.
        return _recipe_of_model(run, checkpoint, record)
    return _load_recipe_file(run)


def _recipe_of_model(run: Path, model: Path, record: dict[str, Any]) -> Recipe:
    """The copy of the recipe in `record`. Version 1 has only `recipe.yaml`, which is checked as far as it can be."""
    from nmt.store import recipe_evidence

    if "recipe" in record:
        recipe = check(record["recipe"], Recipe)
    else:
        recipe = _load_recipe_file(run)
        for checkpoint in checkpoints(run).values():
            recipe = recipe_evidence.corrected_by_optimizer(recipe, checkpoint / OPTIMIZER_STATE)
        if model == run:
            recipe = recipe_evidence.corrected_by_log(recipe, read_log(run))
    return recipe_evidence.corrected_by_model(recipe, model / MODEL_RECORD)


def _load_recipe_file(run: Path) -> Recipe:
    """Load `recipe.yaml`.

    The user may edit the file, so it has no checksum. But if it were cut short, other values would silently fill in, so
    its last key has to be there.
    """
    from nmt.recipe.reading import keys_given, load_recipe

    path = run / RECIPE
    keys = keys_given(path, ()) if path.is_file() else set()
    if _LAST_RECIPE_KEY not in keys:
        raise damaged_file_error(path, f"it is missing, or ends before {_LAST_RECIPE_KEY}")
    return load_recipe(path, [f"{key}={value}" for key, value in _VALUES_BEFORE_THEIR_KEYS.items() if key not in keys])


def checkpoint_folder(run: Path, step: int) -> Path:
    return run / CHECKPOINTS / f"step-{step:07d}"


def checkpoints(run: Path) -> dict[int, Path]:
    """The run's checkpoints by step, oldest first."""
    folders = []
    for folder in (run / CHECKPOINTS).glob("step-*"):
        step = folder.name.removeprefix("step-")
        if step.isdecimal():
            folders.append((int(step), folder))
    return dict(sorted(folders))


def model_folders(folder: Path) -> list[Path]:
    """The models in a run or model folder, best first: the final one, or else the checkpoints from the latest back."""
    if (folder / MODEL_RECORD).is_file():
        return [folder]
    if saved := checkpoints(folder):
        return list(reversed(saved.values()))
    if is_run(folder):
        advice = Message("Wait for one, or resume the run with ", Call("train", folder), ".")
        raise NmtError(f"{folder} has no checkpoint yet.", advice)
    advice = Message(
        f"Name a run under {RUNS}/, or make one with ",
        Call("train", "RECIPE"),
        ". A pretrained model goes by its owner and name, such as google-t5/t5-small.",
    )
    if folder.is_dir():
        raise NmtError(f"{folder} holds no model (it has no {MODEL_RECORD}).", advice)
    raise NmtError(f"{folder} is not a folder.", advice)


def model_folder(folder: Path) -> Path:
    """The final model in a run or model folder, or else the latest checkpoint."""
    return model_folders(folder)[0]


def trained_runs() -> list[Path]:
    """The runs under `runs/` by when they last saved a model, newest first. Those of a sweep lie one folder deeper."""
    runs_by_record = {}
    for run in filter(is_run, (*RUNS.glob("[!.]*"), *RUNS.glob("[!.]*/[!.]*"))):
        for folder in (run, *checkpoints(run).values()):
            if (folder / MODEL_RECORD).is_file():
                runs_by_record[folder / MODEL_RECORD] = run
    records = sorted(runs_by_record, key=lambda record: record.stat().st_mtime_ns, reverse=True)
    return list(dict.fromkeys(runs_by_record[record] for record in records))


def newest_run() -> Path:
    """The run under `runs/` that saved a model most recently."""
    trained = trained_runs()
    if not trained:
        advice = Message("Name one, or make one: ", Call("prepare", "demo"), ", ", Call("train", "demo"), ".")
        raise NmtError(f"No trained model under {RUNS}/.", advice)
    return trained[0]


def read_log(run: Path) -> list[dict[str, Any]]:
    """The entries of the run's log, in order.

    Damaged lines are skipped with a warning, except for a last line that a kill has cut short, which needs none.
    """
    path = run / LOG
    if not path.exists():
        return []
    lines = path.read_bytes().split(b"\n")
    entries = []
    for number, line in enumerate(lines, 1):
        try:
            entries.append(_parse_log_entry(line))
        except (ValueError, RecursionError) as error:
            was_cut_short = number == len(lines) and line.startswith(b"{")
            if line.strip() and not was_cut_short:
                log.warning("%s, line %d is damaged (%s), and is passed over.", path, number, error)
    return entries


def _parse_log_entry(line: bytes) -> dict[str, Any]:
    entry = json.loads(line)
    check(entry, _LogEntry)
    if entry["event"] in ("valid", "final"):
        check(entry, _ValidationEntry)
    if entry["event"] == "change":
        check(entry, _ChangeEntry)
    return entry
