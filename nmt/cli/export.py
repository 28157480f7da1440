"""`nmt export` writes a model in another toolkit's format."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from nmt.cli import options, terminal


class ExportFormat(StrEnum):
    """The toolkits that a model can be exported for."""

    ctranslate2 = "ctranslate2"
    huggingface = "huggingface"
    firefox = "firefox"


def export(
    to: Annotated[ExportFormat, typer.Option(help="Write the model in this format.")],
    out: Annotated[Path, typer.Option(help="Write to this folder, which must be new, empty or an earlier export.")],
    model: Annotated[str | None, typer.Argument(help=f"Export {options.MODEL_HELP}. Default: the newest run.")] = None,
) -> None:
    """Write a model for CTranslate2, for Hugging Face transformers, or for Firefox's engine.

    The folder holds the weights and the vocabulary, and works without nmt.
    """
    from nmt.engines import exporting

    exporting.export(model, to=to.value, out=out)
    terminal.print_message(f"Wrote {out}.")
