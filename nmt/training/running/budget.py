"""Giving a run the length that fits a number of minutes. `TimeBudgetCallback` corrects it along the way."""

import math
import time
from collections.abc import Sequence

from nmt.corpus.prepared import PreparedData
from nmt.errors import Argument, Message, NmtError
from nmt.recipe.reading import LENGTH_KEYS, apply_overrides, with_values
from nmt.recipe.settings import Recipe
from nmt.store import runs
from nmt.store.config import ModelConfig
from nmt.training.data.batches import Updates
from nmt.training.optimizer import warmup_steps
from nmt.training.run import Run
from nmt.training.running.planning import UpdateTimer, choose_fine_tuning_recipe, choose_recipe

MAX_FINE_TUNING_PASSES = 20


class TimeBudget:
    """The time that the user allows. With `minutes` of None, it leaves every recipe as it is."""

    def __init__(self, minutes: float | None, has_recipe: bool, overrides: Sequence[str]) -> None:
        if minutes is not None and not 0 < minutes < math.inf:
            raise NmtError(Message(Argument("minutes"), f" is {minutes}."), "Give a number above 0.")
        if minutes and any(text.split("=")[0].strip() in LENGTH_KEYS for text in overrides):
            both = Message(Argument("minutes"), " and ", Argument("overrides"), " both give the run's length.")
            raise NmtError(both, "Drop one.")
        self.minutes = minutes
        self.deadline = time.monotonic() + 60 * (minutes or 0)
        self.max_steps = math.inf
        self.has_estimated = False  # Once it has, the run's length is an estimate that needs correcting.
        self.has_fitted_warmup = False
        self._has_recipe = has_recipe
        self._overrides = overrides

    def plan(self, recipe: Recipe, data: PreparedData, parent: ModelConfig | None, time_update: UpdateTimer) -> Recipe:
        """The recipe for a new run, with a first estimate of its length and a warm-up that no longer depends on it."""
        if not self.minutes:
            return recipe
        if not self._has_recipe and parent:
            recipe = apply_overrides(choose_fine_tuning_recipe(parent), self._overrides)
            self.max_steps = MAX_FINE_TUNING_PASSES * Updates(data, recipe.training).steps_per_pass
        elif not self._has_recipe:
            recipe = apply_overrides(choose_recipe(data, 60 * self.minutes, time_update), self._overrides)
        seconds_per_update = time_update(recipe)
        steps = max(2, round(min(self.max_steps, (self.deadline - time.monotonic()) / seconds_per_update)))
        warmup = warmup_steps(recipe.training, steps)
        self.has_estimated = True
        self.has_fitted_warmup = recipe.training.warmup_steps is None
        return with_values(recipe, {"training.steps": steps, "training.warmup_steps": warmup, "training.refits": None})

    def resume(self, recipe: Recipe, run: Run) -> Recipe:
        """The recipe for a run that has begun, which keeps whatever was chosen for it."""
        asked = self.minutes
        self.minutes = run.record["minutes"]
        self.has_fitted_warmup = run.has_fitted_warmup
        if not asked:
            return recipe
        if asked != self.minutes:
            advice = Message("Name a new folder with ", Argument("out"), ".")
            raise NmtError(f"{run.folder} holds a run of another length.", advice)
        saved = runs.read_edited_recipe(run.folder)  # It has the latest fit, which a checkpoint may lack.
        if not self._has_recipe:
            return apply_overrides(saved, self._overrides)
        keys = ("steps", "warmup_steps", "refits")
        return with_values(recipe, {f"training.{key}": getattr(saved.training, key) for key in keys})


def provisional_recipe(data: PreparedData, parent: ModelConfig | None) -> Recipe:
    """The recipe that a timed run would choose, apart from the sizes, which it takes the device to choose."""
    if parent:
        return choose_fine_tuning_recipe(parent)
    return choose_recipe(data, seconds=1, time_update=lambda _: 1)
