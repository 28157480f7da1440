"""Ending a run that has collapsed, at its best checkpoint."""

from functools import partial

from nmt.errors import Argument, Call, Message, NmtError
from nmt.recipe.settings import Recipe
from nmt.store import runs
from nmt.training.callbacks import Callback
from nmt.training.collapse import MIN_BLEU, has_blown_up, has_fallen, is_ruined, is_stuck
from nmt.training.events import Validation
from nmt.training.optimizer import learning_rate, warmup_steps
from nmt.training.run import Run


class CollapseCallback(Callback):
    """Goes by the run's log, so a resumed run remembers its past. It has to come after the `LogCallback`."""

    def __init__(self, run: Run, recipe: Recipe, steps: int) -> None:
        self._run = run
        self._rate_at = partial(learning_rate, steps=steps, recipe=recipe)
        self._warmup_steps = warmup_steps(recipe.training, steps)
        self._peak_rate = self._rate_at(self._warmup_steps)

    def on_validation(self, validation: Validation) -> None:
        history = [earlier for earlier in self._run.validations() if earlier.step < validation.step]
        history.append(validation)
        best = max(history, key=lambda earlier: earlier.bleu)
        losses = self._logged("loss")
        initial_loss = next(iter(losses.values()), history[0].loss)
        if has_fallen(history):
            symptom = f"BLEU fell from {best.bleu:.1f} after {best.step:,} updates to {validation.bleu:.1f}"
        elif has_blown_up(history, losses, initial_loss):
            symptom = f"the loss has grown from {initial_loss:.1f} to {losses[validation.step]:,.1f}"
        elif is_stuck(history, initial_loss, self._warmup_steps):
            symptom = "it gives nearly the same output for every input, and is not learning"
        else:
            return
        self._run.unfinish()
        problem = f"The model has collapsed, so training stops after update {validation.step:,}: {symptom}."
        kept = self._run.best_checkpoint()
        if kept is None or kept.is_monotonous or is_ruined(kept, best) or kept.bleu < MIN_BLEU:
            again = Message(
                Argument("overrides", [_rate_setting(self._peak_rate / 10)]), " and a new ", Argument("out")
            )
            raise NmtError(problem, Message("The learning rate is probably too high. Start again with ", again, "."))
        self._run.set_aside_after(kept.step)
        raise NmtError(problem, self._advice_to_go_on(kept))

    def _logged(self, metric: str) -> dict[int, float]:
        """One metric of training, by the steps at which it was logged."""
        entries = runs.read_log(self._run.folder)
        return {entry["step"]: entry[metric] for entry in entries if entry["event"] == "train" and entry.get(metric)}

    def _advice_to_go_on(self, kept: Validation) -> Message:
        # The rate may have been raised since that checkpoint, and then a third of it may still be ruinous.
        rate_now = self._rate_at(kept.step)
        earlier_share = self._logged("learning_rate").get(kept.step, rate_now) / rate_now
        overrides, folder = [_rate_setting(self._peak_rate * min(1 / 3, earlier_share))], self._run.folder
        way = Message(Call("train", folder, overrides=overrides), " goes on from there at a lower rate.")
        if not self._run.can_resume_from(kept.step):  # The runs of earlier releases kept only the latest optimisers.
            start = Message(Argument("start_from", folder), ", ", Argument("overrides", overrides))
            way = Message("To go on from there, train with ", start, " and a new ", Argument("out"), ".")
        return Message(
            f"{folder} is back at its best checkpoint, of update {kept.step:,} (BLEU {kept.bleu:.1f}). ", way
        )


def _rate_setting(peak_rate: float) -> str:
    return f"training.learning_rate={peak_rate:.2g}"
