"""`nmt average` averages checkpoints into one model."""

from pathlib import Path
from typing import Annotated

import typer

from nmt.cli import terminal


def average(
    models: Annotated[
        list[str], typer.Argument(help="Average these checkpoints or models, or the checkpoints of one run.")
    ],
    out: Annotated[Path, typer.Option(help="Write to this folder, which must be new, empty or an earlier average.")],
    last: Annotated[int | None, typer.Option(min=1, help="Average only this many, counted from the end.")] = None,
) -> None:
    """Average the weights of checkpoints into one model. Models that share no start are refused."""
    from nmt.training import averaging

    result = averaging.average(*models, out=out, last=last)
    names = ", ".join(map(str, result.models))
    terminal.print_message(f"{out} is the mean of {names}. Try `nmt translate --model {out}`.")
