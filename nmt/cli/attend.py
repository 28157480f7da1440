"""`nmt attend`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from nmt.cli import options, terminal
from nmt.errors import NmtError
from nmt.store.claims import claim_file


class Kind(StrEnum):
    encoder = "encoder"
    decoder = "decoder"
    cross = "cross"


@options.searching("source", "target")
def attend(
    sentence: Annotated[str, typer.Argument(help="The sentence to translate, in quotes.")],
    out: Annotated[Path, typer.Option(help="An `.html` page, or `.png` or `.svg` heat maps.")] = Path("attention.html"),
    model: Annotated[
        list[str] | None, typer.Option(help="A run, a model folder, or a hub name. Default: the newest run.")
    ] = None,
    kind: Annotated[Kind, typer.Option(help="Which attention. `cross` is the decoder's to the source.")] = Kind.cross,
    layer: Annotated[int | None, typer.Option(min=1, help="Show this layer's heads. Default: every layer.")] = None,
    head: Annotated[int | None, typer.Option(min=1, help="Show this head alone.")] = None,
    **languages: Any,
) -> None:
    """Translate a sentence, and show where the model looks.

    The page holds every kind, layer and head, and opens on those given. Heat maps show only those given.
    """
    if out.suffix.lower() not in (".html", ".png", ".svg"):
        raise NmtError(f"--out is {out}.", "Give a name that ends in .html, .png or .svg.")
    if model and len(model) > 1:
        raise NmtError("--model is given twice, and a picture shows one model.", "Drop one.")
    with claim_file(out):
        from nmt.families.loading import open_model
        from nmt.plots.attention import Selection, record
        from nmt.plots.heatmaps import write_heatmaps
        from nmt.plots.page import write_page

        attention = record(open_model(model[0] if model else None), sentence, **languages)
        write = write_page if out.suffix.lower() == ".html" else write_heatmaps
        write(attention, out, Selection(kind.value, layer, head))
    terminal.result(attention.translation)
    terminal.say(f"Wrote {out}.")
