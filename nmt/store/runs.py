"""The layout of a run's folder, how to read it, and which run is meant when none is named."""

import json
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Required, TypedDict

from nmt.errors import Call, Message, NmtError
from nmt.recipe.settings import Recipe
from nmt.system.checks import Count, Measure, check
from nmt.system.records import damaged_file_error, read_record

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
RUNS = Path("runs")

# These lie in a run's folder.
RECORD = "run.json"
RECIPE = "recipe.yaml"
LOG = "log.jsonl"
CHECKPOINTS = "checkpoints"
MODEL_RECORD = "model.json"  # This is written last, so it marks a whole model.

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


class _ValidationEntry(TypedDict):
    """What a line of the log must have in addition if it reports a validation."""

    bleu: Measure


def is_run(folder: Path) -> bool:
    return (folder / RECORD).is_file()


def read_run(run: Path) -> dict[str, Any]:
    """Read and check the run's record."""
    return read_record(run / RECORD, FORMAT_VERSION, _RunRecord)


def read_recipe(run: Path, overrides: Sequence[str] = ()) -> Recipe:
    """Load the run's recipe, and apply `overrides` to it.

    The user may edit the file, so it has no checksum. But if it were cut short, the defaults would silently fill in, so
    its last key has to be there.
    """
    from nmt.recipe.reading import keys_given, load_recipe  # This loads yaml, which translating can do without.

    path = run / RECIPE
    keys = keys_given(path, ()) if path.is_file() else set()
    if _LAST_RECIPE_KEY not in keys:
        raise damaged_file_error(path, f"it is missing, or ends before {_LAST_RECIPE_KEY}")
    implied = [f"{key}={value}" for key, value in _VALUES_BEFORE_THEIR_KEYS.items() if key not in keys]
    return load_recipe(path, [*implied, *overrides])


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


def newest_run() -> Path:
    """The run under `runs/` that saved a model most recently."""
    runs_by_record = {}
    for run in RUNS.glob("[!.]*"):
        if not is_run(run):
            continue
        for folder in (run, *checkpoints(run).values()):
            if (folder / MODEL_RECORD).is_file():
                runs_by_record[folder / MODEL_RECORD] = run
    if not runs_by_record:
        advice = Message("Name one, or make one: ", Call("prepare", "demo"), ", ", Call("train", "demo"), ".")
        raise NmtError(f"No trained model under {RUNS}/.", advice)
    newest_record = max(runs_by_record, key=lambda record: record.stat().st_mtime_ns)
    return runs_by_record[newest_record]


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
    return entry
