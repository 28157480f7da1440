"""The run's `log.jsonl`."""

import logging
import time
from dataclasses import asdict
from typing import Any

from nmt.training.callbacks import Callback
from nmt.training.events import TrainerState, TrainingMetrics, Validation
from nmt.training.run import Run

log = logging.getLogger(__name__)

_MAX_SECONDS_BETWEEN_ENTRIES = 10
_MAX_UPDATES_BETWEEN_ENTRIES = 100


class LogCallback(Callback):
    """Logs every validation, and the metrics of at least a hundred updates that are spread over the run."""

    def __init__(self, run: Run, earlier_seconds: float) -> None:
        """`earlier_seconds` is the time that the run had taken when it was last stopped."""
        self._run = run
        self._last_entry = time.monotonic()
        self._origin = self._last_entry - earlier_seconds

    def needs_metrics(self, state: TrainerState) -> bool:
        interval = min(_MAX_UPDATES_BETWEEN_ENTRIES, max(1, state.steps // 100))
        if state.step in (1, state.steps) or state.step % interval == 0:
            return True
        return time.monotonic() - self._last_entry > _MAX_SECONDS_BETWEEN_ENTRIES

    def on_metrics(self, state: TrainerState, metrics: TrainingMetrics) -> None:
        if metrics.skipped_updates:
            log.warning("An update up to %d was skipped, because its gradient was not finite.", state.step)
        self._write(metrics_entry(state.step, metrics))

    def on_validation(self, validation: Validation) -> None:
        self._write(validation_entry(validation))

    def _write(self, entry: dict[str, Any]) -> None:
        self._last_entry = time.monotonic()
        self._run.log(seconds=round(self._last_entry - self._origin, 2), **entry)


def metrics_entry(step: int, metrics: TrainingMetrics) -> dict[str, Any]:
    return {
        "event": "train",
        "step": step,
        "loss": metrics.loss,
        "learning_rate": metrics.learning_rate,
        "tokens_per_second": round(metrics.tokens_per_second),
    }


def validation_entry(validation: Validation) -> dict[str, Any]:
    """The scores, without the sample sentences."""
    entry = asdict(validation)
    del entry["samples"], entry["is_final"]
    if not validation.parts:
        del entry["parts"]
    if not validation.is_monotonous:
        del entry["is_monotonous"]
    if not validation.parent:
        del entry["parent"]
    return {"event": "final" if validation.is_final else "valid", **entry}
