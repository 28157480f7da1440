"""`nmt train`."""

import time
from pathlib import Path
from typing import Annotated

import typer
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn

from nmt.cli import options, terminal
from nmt.errors import NmtError
from nmt.system.cores import keep_freed_memory
from nmt.training.events import Status, Validation, format_duration


def train(
    recipe: Annotated[
        str | None, typer.Argument(help="A YAML file, the name of a shipped recipe such as `demo`, or a run to resume.")
    ] = None,
    data: Annotated[list[Path] | None, typer.Option(help="Prepared data. Default: the recipe's.")] = None,
    out: Annotated[Path | None, typer.Option(help="The run's folder. Default: one in `runs/`.")] = None,
    overrides: options.Overrides = None,
    minutes: Annotated[
        float | None, typer.Option(help="Fit the run's length to this time; without a recipe, everything else too.")
    ] = None,
    start_from: Annotated[
        list[str] | None, typer.Option("--from", help="Fine-tune this run, model folder or pretrained model.")
    ] = None,
    device: options.Device = "auto",
    devices: Annotated[int, typer.Option(min=1, help="Train in this many processes, one for each GPU.")] = 1,
    threads: options.Threads = None,
) -> None:
    """Train a model. The same command again resumes it, and Ctrl-C saves first."""
    if data and len(data) > 1:
        raise NmtError("A run trains on one prepared folder.", "Give --data once, or prepare the files together.")
    if start_from and len(start_from) > 1:
        raise NmtError("A run starts from one model.", "Give --from once.")
    from nmt.training.running import train as running

    keep_freed_memory()
    with _Display() as display:
        outcome = running.train(
            recipe,
            data=data[0] if data else None,
            out=out,
            overrides=overrides or (),
            start_from=start_from[0] if start_from else None,
            minutes=minutes,
            device=device,
            devices=devices,
            threads=threads,
            progress=display.show,
        )
    if final := outcome.final:
        change = f"went from {outcome.before.bleu:.2f} to" if outcome.before else "is"
        terminal.say(
            f"Finished {outcome.folder}. Validation BLEU {change} {final.bleu:.2f} ({final.signature}).", "bold"
        )
        terminal.say(f"Next: `nmt translate --model {outcome.folder}` or `nmt score --model {outcome.folder}`.")


class _Display(Progress):
    """A live line on a terminal, and a plain one every few seconds elsewhere."""

    def __init__(self) -> None:
        columns = SpinnerColumn(), BarColumn(bar_width=None), TextColumn("{task.description}", markup=False)
        super().__init__(*columns, console=terminal.console(), transient=True, refresh_per_second=4)
        self._task, self._printed = self.add_task("starting", total=None), 0.0

    def start(self) -> None:
        if self.console.is_terminal:
            super().start()

    def stop(self) -> None:
        if self.console.is_terminal:
            super().stop()

    def show(self, event: Status | Validation) -> None:
        if isinstance(event, Validation):
            scores = f"perplexity {event.perplexity:,.2f}, BLEU {event.bleu:.2f}, chrF {event.chrf:.2f}"
            terminal.say(f"Validation after {event.step:,} updates: {scores} (beam {event.beam})", "bold")
            for label, own in event.parts.items():
                terminal.say(f"  {label}: BLEU {own['bleu']:.2f}, chrF {own['chrf']:.2f} ({own['pairs']:,} pairs)")
            for source, translation, _ in event.samples:
                terminal.say(f"  {source[:200]}", "dim")
                terminal.say(f"  > {translation[:200]}")
        elif self.console.is_terminal:
            self.update(self._task, completed=event.step, total=event.steps + 1e-6, description=_describe(event))
        elif time.monotonic() - self._printed > terminal.SECONDS_BETWEEN_PLAIN_LINES:
            self._printed = time.monotonic()
            terminal.say(_describe(event))


def _describe(now: Status) -> str:
    parts = [f"update {int(now.step):,}/{now.steps:,}"]
    if share := now.step % 1:
        parts[0] += f" and {int(100 * share)}% of the next"
    if now.loss is not None:
        parts += [f"loss {now.loss:.3f}", f"{now.tokens_per_second:,.0f} tokens/s"]
    if now.activity != "training":
        parts.append(now.activity)
    elif now.seconds_left is not None:
        parts.append(f"{format_duration(now.seconds_left)} left")
    return "  ".join(parts)
