"""`nmt export`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from nmt.cli import terminal


class Format(StrEnum):
    ctranslate2 = "ctranslate2"
    huggingface = "huggingface"


def export(
    to: Annotated[Format, typer.Option(help="The format to write.")],
    out: Annotated[Path, typer.Option(help="The folder to write: new, empty, or an earlier export.")],
    model: Annotated[
        str | None,
        typer.Argument(help="A run, a model folder, or the hub name of a pretrained model. Default: the newest run."),
    ] = None,
) -> None:
    """Write a model for CTranslate2, or for Hugging Face transformers.

    The folder holds the weights and the vocabulary, and works without nmt.
    """
    from nmt.families.exporting import export as exporting

    exporting.export(model, to=to.value, out=out)
    terminal.say(f"Wrote {out}.")
