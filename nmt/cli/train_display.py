"""How `nmt train` shows its progress and its validations."""

import time

from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn

from nmt.cli import terminal
from nmt.training.events import Status, Validation, format_duration

_MAX_SAMPLE_CHARACTERS = 200
_UNFINISHED_MARGIN = 1e-6  # rich stops the spinner once a task is complete, but work goes on after the last update.


class TrainingDisplay(Progress):
    """Shows the status as a live line on a terminal, and as a plain line every few seconds elsewhere."""

    def __init__(self) -> None:
        super().__init__(
            SpinnerColumn(),
            BarColumn(bar_width=None),
            TextColumn("{task.description}", markup=False),
            console=terminal.console(),
            transient=True,
            refresh_per_second=4,
        )
        self._task = self.add_task("starting", total=None)
        self._last_printed = 0.0

    def start(self) -> None:
        if self.console.is_terminal:
            super().start()

    def stop(self) -> None:
        if self.console.is_terminal:
            super().stop()

    def show(self, event: Status | Validation) -> None:
        """Show one event. This is the `progress` callback of `nmt.train`."""
        if isinstance(event, Validation):
            _print_validation(event)
        elif self.console.is_terminal:
            total = event.steps + _UNFINISHED_MARGIN
            self.update(self._task, completed=event.step, total=total, description=_format_status(event))
        elif time.monotonic() - self._last_printed > terminal.SECONDS_BETWEEN_PLAIN_LINES:
            self._last_printed = time.monotonic()
            terminal.print_message(_format_status(event))


def _print_validation(validation: Validation) -> None:
    """Print the scores on the whole validation set, the scores on each of its parts, and some translations."""
    perplexity = f"{validation.perplexity:,.2f}" if validation.perplexity < 1e9 else f"{validation.perplexity:.2g}"
    summary = f"perplexity {perplexity}, BLEU {validation.bleu:.2f}, chrF {validation.chrf:.2f}"
    terminal.print_message(f"Validation after {validation.step:,} updates: {summary} (beam {validation.beam})", "bold")
    for label, part in validation.parts.items():
        terminal.print_message(f"  {label}: BLEU {part['bleu']:.2f}, chrF {part['chrf']:.2f} ({part['pairs']:,} pairs)")
    if parent := validation.parent:
        scores = f"BLEU {parent.bleu:.2f}, chrF {parent.chrf:.2f} ({parent.pairs:,} pairs, beam 1)"
        terminal.print_message(f"  the parent's data: {scores}")
    for source, translation, _ in validation.samples:
        terminal.print_message(f"  {source[:_MAX_SAMPLE_CHARACTERS]}", "dim")
        terminal.print_message(f"  > {translation[:_MAX_SAMPLE_CHARACTERS]}")


def _format_status(status: Status) -> str:
    position = f"update {int(status.step):,}/{status.steps:,}"
    if fraction := status.step % 1:
        position += f" and {int(100 * fraction)}% of the next"
    fields = [position]
    if status.loss is not None:
        fields.append(f"loss {status.loss:.3f}")
        fields.append(f"{status.tokens_per_second:,.0f} tokens/s")
    if status.activity != "training":
        fields.append(status.activity)
    elif status.seconds_left is not None:
        fields.append(f"{format_duration(status.seconds_left)} left")
    return "  ".join(fields)
