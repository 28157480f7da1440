"""The one process that also reports, validates, saves and finishes: when it does which."""

import logging
import math
import time
from contextlib import nullcontext
from dataclasses import replace

import torch

from nmt.recipe import Recipe
from nmt.recipe.settings import read_refits
from nmt.store import runs
from nmt.store.models import save_model
from nmt.training.running.board import board
from nmt.training.running.budget import Budget
from nmt.training.running.events import Listener, Outcome, Validation
from nmt.training.running.member import Assignment, Member
from nmt.training.running.reporting import Reporter, introduce
from nmt.training.running.validation import Validator
from nmt.training.team import Team

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_SAVES = 600


class Leader(Member):
    def __init__(self, assignment: Assignment, team: Team, device: torch.device, budget: Budget, tell: Listener | None):
        super().__init__(assignment, team, device)
        self.budget, self._saved = budget, time.monotonic()
        self.reporter = Reporter(self, tell)
        self.validator = Validator(self.updates.data, self.recipe, self.learner.plan, self.reporter)

    def lead(self) -> Outcome:
        copying = board(self.run.folder) if self.recipe.training.tensorboard else nullcontext()
        with self.working(), copying as self.reporter.copy:
            introduce(self)
            if self.recipe.training.start_from and not self.first:
                before = self.validator(self.model, "valid", 0, self.recipe.decoding.beam)
            else:
                before = self.run.scores("valid", 0)
            step = self.learn()
            if not self.stop.requested and (final := self._finish(step)):
                return Outcome(self.run.folder, final, before)
            log.info("Stopped, and saved after update %s. The same command resumes %s.", f"{step:,}", self.run.folder)
            raise self.stop.leave()

    def tick(self, step: float) -> None:
        self.reporter.tick(step)

    def vote(self, step: int, reporting: bool = False) -> tuple[bool, bool]:
        return super().vote(step, self.reporter.is_due(step) or self._keeps(step) or step == self.budget.settles_after)

    def report(self, step: int, loss: float, tokens: int, rate: float) -> None:
        super().report(step, loss, tokens, rate)
        self.reporter.report(step, loss, tokens, rate)

    def refit(self, step: int) -> Recipe | None:
        """The recipe with a new length, when a budget settles one."""
        if step != self.budget.settles_after:
            return None
        # Translating a token costs about as much, for each beam, as learning from one.
        passes = 1 + self.recipe.decoding.beam + 2 * ((self.updates.steps - step) // self._validate_every)
        validating = passes * self.validator.target_tokens / self.recipe.training.batch_tokens
        self.recipe = self.budget.settle(self.recipe, self.reporter.pace, validating)
        self.run.write_recipe(self.recipe)
        if not self.recipe.training.refits:
            steps, saved = f"{self.recipe.training.steps:,}", self.run.folder / runs.RECIPE
            log.info("The run will make about %s updates. Once it has ended, %s repeats it.", steps, saved)
        return self.recipe

    def keep(self, step: int) -> None:
        """Validate and save, if either is due. The last update is always saved, and so is one before a stop."""
        due = self._keeps(step) or time.monotonic() - self._saved > _SECONDS_BETWEEN_SAVES
        if self._validates(step):
            self.validator(self.model, "valid", step, beam=1)
        # A run that is diverging must not push out the checkpoints it can be rescued from.
        if (due and self.learner.optimizer.skipped_in_a_row < 2) or step == self.updates.steps or self.stop.requested:
            with self.reporter.pausing("saving"):
                self.validator.check_finite(self.model, step)
                self.run.save(step, self.model, self.learner.optimizer.state())
                self.run.prune(self.recipe.training, self.updates.steps)
            self._saved = time.monotonic()

    def _finish(self, steps: int) -> Validation | None:
        """Score the final model with the recipe's search, and store it. None if a stop came first."""
        model = replace(self.run.average(self.recipe.training, steps), metadata=self.model.metadata)
        if final := self.validator(model, "final", steps, model.metadata.beam):
            save_model(self.run.folder, model)
        return final

    @property
    def _validate_every(self) -> int:
        settings = self.recipe.training
        steps = next((length for _, length in read_refits(settings.refits)), self.updates.steps)  # as first settled
        return settings.validate_every or min(5000, max(100, math.ceil(steps / 4)))

    def _validates(self, step: int) -> bool:
        return step < self.updates.steps and step % self._validate_every == 0

    def _keeps(self, step: int) -> bool:
        return self._validates(step) or step % (self.recipe.training.save_every or math.inf) == 0
