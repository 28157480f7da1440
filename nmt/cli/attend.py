"""`nmt attend` draws a model's attention for one sentence."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from nmt.cli import options, terminal
from nmt.errors import NmtError
from nmt.store.claims import claim_file


class AttentionKind(StrEnum):
    """The three uses of attention in a Transformer (§3.2.3)."""

    encoder = "encoder"
    decoder = "decoder"
    cross = "cross"


@options.with_translation_options("source", "target")
def attend(
    sentence: Annotated[str, typer.Argument(help="Translate this sentence. Put it in quotes.")],
    out: Annotated[
        Path, typer.Option(help="Write to this file: `.html` gives a page, and `.png` or `.svg` gives heat maps.")
    ] = Path("attention.html"),
    model: Annotated[list[str] | None, typer.Option(help=f"Use {options.MODEL_HELP}. Default: the newest run.")] = None,
    kind: Annotated[
        AttentionKind, typer.Option(help="Show this kind of attention. `cross` goes from the decoder to the source.")
    ] = AttentionKind.cross,
    layer: Annotated[
        int | None, typer.Option(min=1, help="Show the heads of this layer. Default: every layer.")
    ] = None,
    head: Annotated[int | None, typer.Option(min=1, help="Show only this head.")] = None,
    **languages: Any,
) -> None:
    """Translate a sentence, and show where the model looks.

    A page holds every kind, layer and head, and opens on the ones you choose. Heat maps show only the ones you choose.
    """
    suffix = out.suffix.lower()
    if suffix not in (".html", ".png", ".svg"):
        raise NmtError(f"--out is {out}.", "Give a name that ends in .html, .png or .svg.")
    model_name = options.at_most_one(model, "--model is given twice, and a picture shows one model.", "Drop one.")

    with claim_file(out), terminal.noting_replacement(out):
        from nmt.families.loading import open_model
        from nmt.plots.attention import Selection, record_attention
        from nmt.plots.heatmaps import write_heatmaps
        from nmt.plots.page import write_page

        attention = record_attention(open_model(model_name), sentence, **languages)
        selection = Selection(kind.value, layer, head)
        if suffix == ".html":
            write_page(attention, out, selection)
        else:
            write_heatmaps(attention, out, selection)
    terminal.print_result(attention.translation)
    terminal.print_message(f"Wrote {out}.")
