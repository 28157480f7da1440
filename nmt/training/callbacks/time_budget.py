"""Correcting the length of a timed run as its speed becomes known."""

import logging
import time

from nmt.recipe.reading import with_values
from nmt.recipe.settings import Recipe
from nmt.store import runs
from nmt.training.callbacks import Callback
from nmt.training.callbacks.validation import validation_cost
from nmt.training.events import TrainerState, TrainingMetrics
from nmt.training.run import Run

log = logging.getLogger(__name__)

_MIN_UPDATES_LEFT = 20  # With fewer, another fit is not worth making.


class TimeBudgetCallback(Callback):
    """Fits the length once the run has shown its speed, and again after each third of what was then left.

    The recipe notes in `refits` every length that the learning rate went by, so it repeats the run exactly.
    """

    def __init__(self, run: Run, recipe: Recipe, deadline: float, max_steps: float, validation_tokens: int) -> None:
        """`recipe` has a first estimate of the length, and `deadline` is on the clock of `time.monotonic`."""
        self._run = run
        self._deadline = deadline
        self._max_steps = max_steps
        self._validation_tokens = validation_tokens
        self._is_first_fit = True
        settings = recipe.training
        assert settings.steps and settings.warmup_steps
        self._next_fit = settings.steps // 2
        if settings.schedule == "linear":  # Its rate depends on the length as soon as the warm-up is over.
            self._next_fit = min(self._next_fit, settings.warmup_steps)

    def needs_metrics(self, state: TrainerState) -> bool:
        return state.step == self._next_fit

    def on_metrics(self, state: TrainerState, metrics: TrainingMetrics) -> Recipe | None:
        if state.step != self._next_fit:
            return None
        steps = self._affordable_steps(state, metrics.seconds_per_update)
        if steps == self._max_steps:
            log.info("The run will end early, because more passes over so little data would do harm.")
        elif _can_fit_again(state, steps):
            self._next_fit += (steps - state.step) // 3

        refits = state.recipe.training.refits
        if self._is_first_fit:
            saved = self._run.folder / runs.RECIPE
            log.info("The run will make about %s updates. Once it has ended, %s repeats it.", f"{steps:,}", saved)
        else:
            refit = f"{state.step}={state.steps}"
            refits = f"{refits}, {refit}" if refits else refit
        self._is_first_fit = False
        recipe = with_values(state.recipe, {"training.steps": steps, "training.refits": refits})
        self._run.write_recipe(recipe)
        return recipe

    def _affordable_steps(self, state: TrainerState, seconds_per_update: float) -> int:
        """The length of a run that ends at the deadline."""
        validations = validation_cost(state.recipe, state.step, state.steps, self._validation_tokens)
        updates_left = max(1, (self._deadline - time.monotonic()) / seconds_per_update - validations)
        if not self._is_first_fit:  # The learning rate must still have time to fall.
            updates_left = max(updates_left, (state.steps - state.step) / 2)
        return round(min(self._max_steps, state.step + updates_left))


def _can_fit_again(state: TrainerState, steps: int) -> bool:
    settings = state.recipe.training
    if settings.average_last > 1 or settings.subword_dropout:  # Both have to know the end well before it comes.
        return False
    return steps - state.step > max(_MIN_UPDATES_LEFT, steps / 30)
