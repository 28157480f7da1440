"""Where things lie in a run's folder, and which run is meant when none is named."""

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
RECORD, RECIPE, LOG, CHECKPOINTS = "run.json", "recipe.yaml", "log.jsonl", "checkpoints"
MODEL_RECORD = "model.json"  # written last, so it marks a whole model


class _DataRecord(TypedDict):
    absolute: str
    relative: str
    fingerprint: str


class _RunRecord(TypedDict):
    data: _DataRecord
    minutes: Measure | None


class _LogEntry(TypedDict, total=False):
    """A measure that was not finite is logged as null."""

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
    parts: dict[str, dict[str, Measure]]


class _ValidationEntry(TypedDict):
    bleu: Measure


def is_run(folder: Path) -> bool:
    return (folder / RECORD).is_file()


def read_run(run: Path) -> dict[str, Any]:
    return read_record(run / RECORD, FORMAT_VERSION, _RunRecord)


def read_recipe(run: Path, overrides: Sequence[str] = ()) -> Recipe:
    """The user may edit it, so it has no checksum. But if it were cut short, the defaults would fill in unseen."""
    from nmt.recipe.reading import keys_given, load_recipe  # loads yaml, which translating can do without

    if not (run / RECIPE).is_file() or "decoding.alpha" not in keys_given(run / RECIPE, ()):
        raise damaged_file_error(run / RECIPE, "it is missing, or ends before decoding.alpha")
    return load_recipe(run / RECIPE, overrides)


def checkpoint_folder(run: Path, step: int) -> Path:
    return run / CHECKPOINTS / f"step-{step:07d}"


def checkpoints(run: Path) -> dict[int, Path]:
    """The run's checkpoints by step, oldest first."""
    found = ((path.name.removeprefix("step-"), path) for path in (run / CHECKPOINTS).glob("step-*"))
    return dict(sorted((int(step), path) for step, path in found if step.isdecimal()))


def model_folders(folder: Path) -> list[Path]:
    """The models in a run or model folder, best first: the final one, or else the checkpoints from the latest back."""
    if (folder / MODEL_RECORD).is_file():
        return [folder]
    if saved := checkpoints(folder):
        return list(reversed(saved.values()))
    if is_run(folder):
        raise NmtError(
            f"{folder} has no checkpoint yet.",
            Message("Wait for one, or resume the run with ", Call("train", folder), "."),
        )
    problem = f"holds no model (it has no {MODEL_RECORD})" if folder.is_dir() else "is not a folder"
    raise NmtError(
        f"{folder} {problem}.",
        Message(
            f"Name a run under {RUNS}/, or make one with ",
            Call("train", "RECIPE"),
            ". A pretrained model goes by its owner and name, such as google-t5/t5-small.",
        ),
    )


def model_folder(folder: Path) -> Path:
    return model_folders(folder)[0]


def newest_run() -> Path:
    """The run under `runs/` that saved a model most recently."""
    saved = {
        record: run
        for run in RUNS.glob("[!.]*")
        for record in (run / MODEL_RECORD, *(folder / MODEL_RECORD for folder in checkpoints(run).values()))
        if is_run(run) and record.is_file()
    }
    if not saved:
        raise NmtError(
            f"No trained model under {RUNS}/.",
            Message("Name one, or make one: ", Call("prepare", "demo"), ", ", Call("train", "demo"), "."),
        )
    return saved[max(saved, key=lambda record: record.stat().st_mtime_ns)]


def read_log(run: Path) -> list[dict[str, Any]]:
    """The run's events, in order. A last line that a kill cut short is passed over, and others with a warning."""
    events, lines = [], (run / LOG).read_bytes().split(b"\n") if (run / LOG).exists() else []
    for number, line in enumerate(lines, 1):
        try:
            event = json.loads(line)
            check(event, _LogEntry)
            if event["event"] in ("valid", "final"):
                check(event, _ValidationEntry)
            events.append(event)
        except (ValueError, RecursionError) as error:
            if line.strip() and (number < len(lines) or not line.startswith(b"{")):
                log.warning("%s, line %d is damaged (%s), and is passed over.", run / LOG, number, error)
    return events
