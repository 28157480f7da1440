"""Validating along the way."""

import math
from collections.abc import Callable

from nmt.recipe.settings import Recipe, TrainingSettings, parse_refits
from nmt.training.callbacks import Callback, Snapshot
from nmt.training.events import TrainerState, Validation
from nmt.training.validation import Validator


class ValidationCallback(Callback):
    """Validates with a greedy search. The last update is left out, since the final model gets the recipe's beam."""

    def __init__(self, validator: Validator) -> None:
        self._validator = validator

    def needs_metrics(self, state: TrainerState) -> bool:
        return is_validation_due(state)

    def on_update_end(self, state: TrainerState, snapshot: Callable[[], Snapshot]) -> Validation | None:
        if not is_validation_due(state):
            return None
        return self._validator.validate(snapshot().model, state.step, beam=1)


def is_validation_due(state: TrainerState) -> bool:
    return state.step < state.steps and state.step % validation_interval(state.recipe.training, state.steps) == 0


def validation_interval(settings: TrainingSettings, steps: int) -> int:
    """The updates between validations in a run of `steps`. By default that is a quarter, from 100 to 5,000."""
    if settings.validate_every:
        return settings.validate_every
    # A timed run goes by the first length that it was fitted to, so that the interval stays the same.
    refits = parse_refits(settings.refits)
    if refits:
        steps = refits[0].steps
    return min(5000, max(100, math.ceil(steps / 4)))


def validation_cost(recipe: Recipe, step: int, steps: int, validation_tokens: int) -> float:
    """The time that the validations after update `step` take, counted in updates.

    Computing the loss of a token, or translating it with one beam, costs about as much as learning from it.
    """
    greedy_validations = (steps - step) // validation_interval(recipe.training, steps)
    passes = 2 * greedy_validations + 1 + recipe.decoding.beam
    return passes * validation_tokens / recipe.training.batch_tokens
