"""Saving checkpoints along the way."""

import time
from collections.abc import Callable

from nmt.store.models import TrainedModel
from nmt.training.callbacks import Callback, Snapshot
from nmt.training.callbacks.validation import is_validation_due
from nmt.training.events import TrainerState
from nmt.training.run import Run

MAX_SECONDS_BETWEEN_SAVES = 600


class CheckpointCallback(Callback):
    """Saves before each validation, every `save_every` updates, every ten minutes, before a stop, and at the end."""

    def __init__(
        self,
        run: Run,
        first_step: int,
        check_finite: Callable[[TrainedModel, int], None],
        show_activity: Callable[[str], None],
    ) -> None:
        """`check_finite` takes a model and its step, and raises an error if the model has diverged."""
        self._run = run
        self._saved_step = first_step
        self._check_finite = check_finite
        self._show_activity = show_activity
        self._last_save = time.monotonic()

    def needs_metrics(self, state: TrainerState) -> bool:
        return _is_scheduled(state)

    def on_update_end(self, state: TrainerState, snapshot: Callable[[], Snapshot]) -> None:
        is_last = state.step == state.steps
        is_overdue = time.monotonic() - self._last_save > MAX_SECONDS_BETWEEN_SAVES
        if not (is_last or is_overdue or _is_scheduled(state)):
            return
        current = snapshot()
        # A run that is diverging must not push out the checkpoints from which it can be rescued.
        if is_last or current.skipped_in_a_row < 2:
            self._save(state, current)

    def on_stop(self, state: TrainerState, snapshot: Callable[[], Snapshot]) -> None:
        if state.step > self._saved_step:
            self._save(state, snapshot())

    def _save(self, state: TrainerState, current: Snapshot) -> None:
        self._show_activity("saving")
        self._check_finite(current.model, state.step)
        self._run.save_checkpoint(state.step, state.recipe, current.model, current.optimizer_state)
        self._run.prune_checkpoints(state.recipe.training, state.steps)
        self._saved_step = state.step
        self._last_save = time.monotonic()


def _is_scheduled(state: TrainerState) -> bool:
    save_every = state.recipe.training.save_every
    return is_validation_due(state) or (save_every is not None and state.step % save_every == 0)
