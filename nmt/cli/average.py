"""`nmt average`."""

from pathlib import Path
from typing import Annotated

import typer

from nmt.cli import terminal


def average(
    models: Annotated[list[Path], typer.Argument(help="Checkpoints or model folders, or one run for its checkpoints.")],
    out: Annotated[Path, typer.Option(help="The folder to write: new, empty, or an earlier average.")],
    last: Annotated[int | None, typer.Option(min=1, help="Take only this many, from the end.")] = None,
) -> None:
    """Average the weights of checkpoints into one model."""
    from nmt.training import averaging

    mean = averaging.average(*models, out=out, last=last)
    terminal.say(f"{out} is the mean of {', '.join(map(str, mean.models))}. Try `nmt translate --model {out}`.")
