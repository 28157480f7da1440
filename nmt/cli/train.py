"""`nmt train` trains a model, or resumes its training."""

from pathlib import Path
from typing import Annotated

import typer

from nmt.cli import options, terminal
from nmt.cli.train_display import TrainingDisplay
from nmt.system.cores import keep_freed_memory


def train(
    recipe: Annotated[
        str | None,
        typer.Argument(help="Train by this YAML file or shipped recipe, such as `demo`, or resume this run."),
    ] = None,
    data: options.TrainingData = None,
    out: Annotated[Path | None, typer.Option(help="Write the run to this folder. Default: one in `runs/`.")] = None,
    overrides: options.Overrides = None,
    minutes: Annotated[
        float | None,
        typer.Option(help="Fit the run into this many minutes. Without a recipe, the other settings are chosen too."),
    ] = None,
    start_from: options.StartFrom = None,
    device: options.Device = "auto",
    devices: Annotated[int, typer.Option(min=1, help="Train in this many processes, one for each GPU.")] = 1,
    threads: options.Threads = None,
) -> None:
    """Train a model. Ctrl-C saves a checkpoint before it stops, and the same command again resumes the run."""
    data_folder = options.single_data_folder(data)
    initial_model = options.single_initial_model(start_from)
    from nmt.training.running import train as running

    keep_freed_memory()
    with TrainingDisplay() as display:
        result = running.train(
            recipe,
            data=data_folder,
            out=out,
            overrides=overrides or (),
            start_from=initial_model,
            minutes=minutes,
            device=device,
            devices=devices,
            threads=threads,
            progress=display.show,
        )
    if final := result.final:
        folder = result.folder
        change = f"went from {result.before.bleu:.2f} to" if result.before else "is"
        summary = f"Finished {folder}. Validation BLEU {change} {final.bleu:.2f} ({final.signature})."
        if final.bleu == 0:  # Lines of under four words never score more, however right they are.
            change = f"went from {result.before.chrf:.2f} to" if result.before else "is"
            summary += f" chrF, which suits short lines too, {change} {final.chrf:.2f}."
        terminal.print_message(summary, "bold")
        terminal.print_message(f"Next: `nmt translate --model {folder}` or `nmt score --model {folder}`.")
