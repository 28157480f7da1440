"""`nmt plot` draws the training curves of runs."""

from pathlib import Path
from typing import Annotated

import typer

from nmt.cli import terminal
from nmt.store.claims import claim_file


def plot(
    runs: Annotated[
        list[Path] | None, typer.Argument(help="Draw these runs, which need not be finished. Default: the newest run.")
    ] = None,
    out: Annotated[Path, typer.Option(help="Write to this `.png` or `.svg` file.")] = Path("training.png"),
) -> None:
    """Draw the loss, BLEU and learning rate of one run, or of several together."""
    from nmt.plots.curves import write_curves
    from nmt.store.runs import newest_run

    folders = runs or [newest_run()]
    with claim_file(out), terminal.noting_replacement(out):
        write_curves(folders, out)
    terminal.print_message(f"Wrote {out}, from {', '.join(map(str, folders))}.")
