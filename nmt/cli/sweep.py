"""`nmt sweep` trains a recipe with several values and seeds, and shows the table."""

from pathlib import Path
from typing import Annotated

import typer

from nmt.cli import options, terminal
from nmt.cli.compare import print_comparison
from nmt.errors import NmtError


def sweep(
    recipe: Annotated[str, typer.Argument(help="Vary this YAML file or shipped recipe. It may list rows of its own.")],
    overrides: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="KEY=A,B",
            help="Train with each of these values, as in `model.heads=1,4`. Several keys give every combination.",
        ),
    ] = None,
    seeds: Annotated[
        int | None, typer.Option(min=1, help="Train each row with this many seeds. Default: the recipe's, or 3.")
    ] = None,
    data: options.TrainingData = None,
    out: Annotated[Path | None, typer.Option(help="Put the runs in this folder. Default: one in `runs/`.")] = None,
    start_from: options.StartFrom = None,
    device: options.Device = "auto",
    threads: options.Threads = None,
) -> None:
    """Train a recipe with several values and seeds, on all free cores or GPUs. The same command again resumes it."""
    data_folder = options.single_data_folder(data)
    initial_model = options.single_initial_model(start_from)
    from nmt.experiments import comparing, sweeping

    with terminal.progress() as progress:
        result = sweeping.sweep(
            recipe,
            overrides=overrides or (),
            seeds=seeds,
            data=data_folder,
            start_from=initial_model,
            out=out,
            device=device,
            threads=threads,
            progress=progress,
        )
    if result.runs:
        with terminal.progress() as progress:
            comparison = comparing.compare(*result.runs, device=device, threads=threads, progress=progress)
        print_comparison(comparison)
        terminal.print_message(f"Next: `nmt compare {result.folder} --format markdown`, or csv or latex.")
    if result.failures:
        names = ", ".join(run.name for run in result.failures)
        raise NmtError(f"These runs failed: {names}.", "Their messages are above. The same command tries them again.")
