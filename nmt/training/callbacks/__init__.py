"""What a run does besides its updates. The trainer sends events to each callback, and no callback holds the trainer."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from nmt.recipe.settings import Recipe
from nmt.store.models import TrainedModel
from nmt.training.events import TrainerState, TrainingMetrics, Validation


@dataclass(frozen=True)
class Snapshot:
    """Everything that a checkpoint holds."""

    model: TrainedModel
    optimizer_state: Mapping[str, np.ndarray]
    skipped_in_a_row: int  # This many of the latest updates had a gradient that was not finite.


class Callback:
    """The events of one update, in their order. A subclass overrides those that it needs."""

    def on_batch_end(self, state: TrainerState, position: float, seconds: float) -> None:
        """A micro-batch is done. `position` counts updates with a fraction, and `seconds` is the time spent on them."""

    def needs_metrics(self, state: TrainerState) -> bool:
        """Whether to compute the metrics after this update. That waits for the device, so it is done only at times."""
        return False

    def on_metrics(self, state: TrainerState, metrics: TrainingMetrics) -> Recipe | None:
        """The metrics were computed. To change the length of the run, return a recipe with the new one."""
        return None

    def on_update_end(self, state: TrainerState, snapshot: Callable[[], Snapshot]) -> Validation | None:
        """An update is done. `snapshot` fetches the model. A callback that validates returns its result."""
        return None

    def on_validation(self, validation: Validation) -> None:
        """A model was validated."""

    def on_stop(self, state: TrainerState, snapshot: Callable[[], Snapshot]) -> None:
        """The run stops, as it was asked to. An update that was under way has been given up."""


class CallbackList(Callback):
    """Passes each event to several callbacks, in order."""

    def __init__(self, callbacks: Sequence[Callback] = ()) -> None:
        self._callbacks = callbacks

    def on_batch_end(self, state: TrainerState, position: float, seconds: float) -> None:
        for callback in self._callbacks:
            callback.on_batch_end(state, position, seconds)

    def needs_metrics(self, state: TrainerState) -> bool:
        return any(callback.needs_metrics(state) for callback in self._callbacks)

    def on_metrics(self, state: TrainerState, metrics: TrainingMetrics) -> Recipe | None:
        new_recipe = None
        for callback in self._callbacks:
            new_recipe = callback.on_metrics(state, metrics) or new_recipe
        return new_recipe

    def on_update_end(self, state: TrainerState, snapshot: Callable[[], Snapshot]) -> None:
        for callback in self._callbacks:
            if validation := callback.on_update_end(state, snapshot):
                self.on_validation(validation)

    def on_validation(self, validation: Validation) -> None:
        for callback in self._callbacks:
            callback.on_validation(validation)

    def on_stop(self, state: TrainerState, snapshot: Callable[[], Snapshot]) -> None:
        for callback in self._callbacks:
            callback.on_stop(state, snapshot)
