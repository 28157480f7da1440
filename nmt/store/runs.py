"""Where things lie in a run's folder, and which run is meant when none is named."""

import json
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nmt.errors import NmtError
from nmt.system.records import check, damaged, read_record

if TYPE_CHECKING:
    from nmt.recipe import Recipe

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
RUNS = Path("runs")
RECORD, RECIPE, LOG, CHECKPOINTS = "run.json", "recipe.yaml", "log.jsonl", "checkpoints"
MODEL_RECORD = "model.json"  # written last, so it marks a whole model

_MEASURES = "seconds", "loss", "learning_rate", "tokens_per_second", "perplexity", "bleu", "chrf"
_EVENT = {"event": str, "step": int, "beam?": int, "signature?": str} | {f"{name}?": float | None for name in _MEASURES}
_EVENT |= {"parts?": dict[str, dict[str, float]]}


def is_run(folder: Path) -> bool:
    return (folder / RECORD).is_file()


def read_run(run: Path) -> dict[str, Any]:
    data = {"absolute": str, "relative": str, "fingerprint": str}
    return read_record(run / RECORD, FORMAT_VERSION, {"data": data, "minutes": float | None})


def read_recipe(run: Path, overrides: Sequence[str] = ()) -> "Recipe":
    """The user may edit it, so it has no checksum. But if it were cut short, the defaults would fill in unseen."""
    from nmt.recipe.reading import keys_given, load_recipe  # loads yaml, which translating can do without

    if not (run / RECIPE).is_file() or "decoding.alpha" not in keys_given(run / RECIPE, ()):
        raise damaged(run / RECIPE, "it is missing, or ends before decoding.alpha")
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
        raise NmtError(f"{folder} has no checkpoint yet. Wait for one, or resume the run with `nmt train {folder}`.")
    problem = f"holds no model (it has no {MODEL_RECORD})" if folder.is_dir() else "is not a folder"
    raise NmtError(
        f"{folder} {problem}. Name a run under {RUNS}/, or make one with `nmt train RECIPE`. "
        "A pretrained model goes by its owner and name, such as google-t5/t5-small."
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
        raise NmtError(f"No trained model under {RUNS}/. Name one, or make one: `nmt prepare demo`, `nmt train demo`.")
    return saved[max(saved, key=lambda record: record.stat().st_mtime_ns)]


def read_log(run: Path) -> list[dict[str, Any]]:
    """The run's events, in order. A last line that a kill cut short is passed over, and others with a warning."""
    events, lines = [], (run / LOG).read_bytes().split(b"\n") if (run / LOG).exists() else []
    for number, line in enumerate(lines, 1):
        try:
            check(_EVENT, event := json.loads(line))
            check({"bleu": float} if event["event"] in ("valid", "final") else {}, event)
            events.append(event)
        except (ValueError, RecursionError) as error:
            if line.strip() and (number < len(lines) or not line.startswith(b"{")):
                log.warning("%s, line %d is damaged (%s), and is passed over.", run / LOG, number, error)
    return events
