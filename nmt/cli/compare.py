"""`nmt compare` shows several runs side by side."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from nmt.cli import options, terminal
from nmt.cli.options import Split
from nmt.errors import NmtError
from nmt.system.records import to_json

if TYPE_CHECKING:
    from nmt.experiments.tables import Comparison

_MAX_SIDE_BY_SIDE = 3  # So many experiments fit a terminal as columns. More get a line each.


def compare(
    runs: Annotated[
        list[Path], typer.Argument(help="Compare these runs, or those in a sweep's folder. The first is the baseline.")
    ],
    split: Annotated[
        Split, typer.Option(help="Have every run translate this held-out set of the first run.")
    ] = Split.valid,
    table_format: Annotated[
        Literal["text", "markdown", "csv", "latex"],
        typer.Option("--format", help="Print the table as `text`, `markdown`, `csv` or `latex`."),
    ] = "text",
    as_json: options.Json = False,
    device: options.Device = "auto",
    threads: options.Threads = None,
) -> None:
    """Show runs in a table: the settings that differ, size, time, and scores with their spread over seeds."""
    if as_json and table_format != "text":
        raise NmtError("--json and --format both say what to print.", "Drop one.")
    from nmt.experiments import comparing

    with terminal.progress() as progress:
        comparison = comparing.compare(*runs, split=split.value, device=device, threads=threads, progress=progress)
    if as_json:
        terminal.print_result(to_json(asdict(comparison), indent=2))
    elif table_format == "text":
        print_comparison(comparison)
    else:
        table = getattr(comparison, f"to_{table_format}")()
        terminal.print_result(terminal.printable(table).removesuffix("\n"))
    if table_format == "csv":  # It has no place for the notes.
        terminal.print_message("\n".join(comparison.notes))


def print_comparison(comparison: "Comparison") -> None:
    """Print the table, and then how its scores were computed."""
    if len(comparison.rows) <= _MAX_SIDE_BY_SIDE:
        header, *rows = map(list, zip(*comparison.cells(speed=True), strict=True))
    else:
        header, *rows = comparison.cells()
    terminal.print_table(rows, header)
    terminal.print_result("")
    for note in comparison.notes:
        terminal.print_result(terminal.printable(note))
    for signature in dict.fromkeys(test_set["signatures"]["bleu"] for test_set in comparison.sets.values()):
        terminal.print_result(f"BLEU  {signature}")
