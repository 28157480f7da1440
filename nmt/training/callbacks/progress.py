"""Keeping the caller informed: the position, the loss, the time that is left, and each validation."""

import logging
from dataclasses import replace

from nmt.errors import Argument, Call, Message
from nmt.training.callbacks import Callback
from nmt.training.events import ProgressListener, Status, TrainerState, TrainingMetrics, Validation, format_duration
from nmt.training.stopping import StopRequest

log = logging.getLogger(__name__)

_SECONDS_BEFORE_ESTIMATE = 20
_UPDATES_WHILE_COMPILING = 200
_ONE_WEEK = 7 * 86_400


class ProgressCallback(Callback):
    """Passes a `Status` or a `Validation` to the caller's listener, and logs one estimate of the run's duration."""

    def __init__(
        self, listener: ProgressListener | None, start: TrainerState, stop: StopRequest, is_compiled: bool
    ) -> None:
        self._listener = listener
        self._stop = stop
        self._first_step = start.step
        self._updates_before_estimate = _UPDATES_WHILE_COMPILING if is_compiled else 0
        self._has_estimated = False
        self._seconds_per_update: float | None = None
        self._status = Status(start.step, start.steps, loss=None, tokens_per_second=None, seconds_left=None)

    def on_batch_end(self, state: TrainerState, position: float, seconds: float) -> None:
        updates_made = position - self._first_step
        seconds_left = (state.steps - position) * (self._seconds_per_update or seconds / updates_made)
        self._status = replace(self._status, step=position, steps=state.steps, seconds_left=seconds_left)
        self._tell(self._status)
        has_settled = seconds > _SECONDS_BEFORE_ESTIMATE and updates_made >= self._updates_before_estimate
        if has_settled and not self._has_estimated:
            self._has_estimated = True
            _log_estimate(seconds_left)

    def on_metrics(self, state: TrainerState, metrics: TrainingMetrics) -> None:
        self._seconds_per_update = metrics.seconds_per_update
        seconds_left = (state.steps - state.step) * metrics.seconds_per_update
        self._status = Status(state.step, state.steps, metrics.loss, metrics.tokens_per_second, seconds_left)
        self._tell(self._status)

    def on_validation(self, validation: Validation) -> None:
        self._tell(validation)

    def show_activity(self, activity: str) -> None:
        """Say that the run is busy with something other than updates, such as `validating`."""
        self._tell(replace(self._status, activity=activity))

    def _tell(self, event: Status | Validation) -> None:
        # Whatever asked for a stop may have closed the terminal too, and a failed write must not cost the checkpoint.
        if self._listener and not self._stop.requested:
            self._listener(event)


def _log_estimate(seconds_left: float) -> None:
    if seconds_left > _ONE_WEEK:
        log.warning(
            Message(
                f"At this speed the run takes {format_duration(seconds_left)}. ",
                Message("For a model that suits this machine, try ", Call("train", "multi30k")),
                Message(", or leave out the recipe and give ", Argument("data"), " and ", Argument("minutes", 60), "."),
            )
        )
    elif seconds_left > 2 * _SECONDS_BEFORE_ESTIMATE:
        log.info("At this speed the run takes another %s.", format_duration(seconds_left))
