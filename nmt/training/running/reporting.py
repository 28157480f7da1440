"""What a run says: its plan at the start, then its speed and loss, to the log and to the caller."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch

from nmt.engines.pytorch import hardware
from nmt.errors import named
from nmt.recipe import Recipe
from nmt.recipe.settings import AUGMENTATIONS, GAINS
from nmt.training.optimizer import learning_rate, warmup_steps
from nmt.training.running.events import Listener, Status, Validation, duration
from nmt.training.running.member import Member

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_REPORTS = 10
_SECONDS_BEFORE_ESTIMATE = 20
_TOO_LONG = 7 * 86_400
_PAPER = Recipe().training
_DEPARTURES = ("batching", "muon_momentum", "muon_iterations", "weight_decay", "subword_dropout", *GAINS)


def introduce(member: Member) -> None:
    """Say what is about to happen."""
    updates, learner, settings = member.updates, member.learner, member.recipe.training
    data, config, steps = updates.data, learner.network.config, updates.steps
    warmup, threads = warmup_steps(settings, steps), torch.get_num_threads()
    where = f"{learner.team.size} processes of " * (learner.team.size > 1) + f"{threads} thread{'s' * (threads > 1)}"
    active = [key for key in (*_DEPARTURES, *AUGMENTATIONS) if key not in settings.idle_keys()]
    departures = [f"{key} {value}" for key in active if (value := getattr(settings, key)) != getattr(_PAPER, key)]
    lines = {
        "Run": str(member.run.folder),
        "Data": f"{data.folder}: {data.pairs:,} pairs, {data.source_language} to {data.target_language}, "
        f"{len(data.vocabulary):,} pieces",
        "Parts": str(updates.mixture) if len(updates.mixture.parts) > 1 else "",
        "Model": f"{config.encoder_layers} + {config.decoder_layers} layers, d_model {config.d_model}, "
        f"d_ff {config.d_ff}, {config.heads} heads, {config.norm}-norm, dropout {config.dropout:g}, "
        f"{config.parameters:,} parameters",
        "Plan": f"{steps:,} updates of {settings.batch_tokens:,} tokens ({steps / updates.per_pass:,.1f} passes), "
        f"{settings.optimizer}, {settings.schedule} from {learning_rate(warmup, steps, member.recipe):.3g}",
        "Also": ", ".join(departures),
        "Device": f"{hardware.device_name(learner.plan.device)}, {where}: {learner.plan}",
    }
    for name, line in lines.items():
        if line:
            log.info("%-7s %s", name, line)
    if steps < warmup:
        log.warning(
            "The run ends before its warm-up of %d updates does, so the rate never reaches its peak. "
            "Lower training.warmup_steps, or train for longer.",
            warmup,
        )


class Reporter:
    def __init__(self, member: Member, listener: Listener | None) -> None:
        self.member, self._listener = member, listener
        self.status = Status(member.first, member.updates.steps, None, None, None)
        self.pace = 0.0  # seconds per update, lately
        self.copy: Callable[[dict[str, Any]], None] | None = None  # gets each event that is logged
        self._began = self._reported = time.monotonic()
        self._earlier = member.run.rewind(member.first)  # the seconds spent before this start
        self._marks = [(member.first, 0.0)]  # at each report: the step, and the seconds spent learning
        self._estimated, self._skipped = False, 0

    def tell(self, event: Status | Validation) -> None:
        # What asked us to stop may have closed the terminal too, and a failed write must not cost the checkpoint.
        if self._listener and not self.member.stop.requested:
            self._listener(event)

    def log(self, event: str, step: int, **values: object) -> None:
        self.member.run.log(event, step, seconds=round(self._earlier + time.monotonic() - self._began, 2), **values)
        if self.copy:
            self.copy({"event": event, "step": step, **values})

    def tick(self, step: float) -> None:
        """Show movement, within an update too."""
        spent = self._marks[-1][1] + time.monotonic() - self._reported  # on learning alone
        made, steps = step - self.member.first, self.member.updates.steps
        left = (steps - step) * (self.pace or spent / made)
        self.status = replace(self.status, step=step, steps=steps, seconds_left=left)
        self.tell(self.status)
        compiling = self.member.learner.plan.compiled and made < 200
        if not self._estimated and not compiling and spent > _SECONDS_BEFORE_ESTIMATE:
            self._estimated = True
            _estimate(left)

    def is_due(self, step: int) -> bool:
        steps = self.member.updates.steps
        late = time.monotonic() - self._reported > _SECONDS_BETWEEN_REPORTS
        return late or step in (1, steps) or step % min(100, max(1, steps // 100)) == 0

    def report(self, step: int, loss: float, tokens: int, rate: float) -> None:
        """Log the summed `loss` of the `tokens` target tokens since the last report."""
        seconds, self._reported = time.monotonic() - self._reported, time.monotonic()
        self._marks.append((step, self._marks[-1][1] + seconds))
        since, spent = self._marks[(len(self._marks) - 1) // 2]  # the later half, since the first updates are slow
        self.pace = (self._marks[-1][1] - spent) / (step - since)
        optimizer = self.member.learner.optimizer
        if optimizer.skipped > self._skipped and not optimizer.scaling:  # in float16 a few are routine
            log.warning("An update up to %d was skipped, because its gradient was not finite.", step)
        self._skipped = int(optimizer.skipped)
        self.log("train", step, loss=loss / tokens, learning_rate=rate, tokens_per_second=round(tokens / seconds))
        self.status = replace(self.status, loss=loss / tokens, tokens_per_second=tokens / seconds)
        self.tick(step)

    @contextmanager
    def pausing(self, activity: str) -> Iterator[Status]:
        """The speed that is shown is that of learning, so other work stops its clock."""
        began, status = time.monotonic(), replace(self.status, steps=self.member.updates.steps, activity=activity)
        self.tell(status)
        yield status
        self._reported += time.monotonic() - began


def _estimate(seconds: float) -> None:
    if seconds > _TOO_LONG:
        log.warning(
            f"At this speed the run takes {duration(seconds)}. For a model that suits this machine, try "
            f"`nmt train multi30k`, or leave out the recipe and give {named('data')} and {named('minutes', 60)}."
        )
    elif seconds > 2 * _SECONDS_BEFORE_ESTIMATE:
        log.info("At this speed the run takes another %s.", duration(seconds))
