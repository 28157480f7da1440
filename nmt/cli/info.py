"""`nmt info` describes a recipe, a run or a model."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from nmt.cli import options, terminal
from nmt.system.records import to_json


def info(
    name: Annotated[
        str | None,
        typer.Argument(metavar="[RECIPE|RUN]", help="Describe this recipe, run or model. Default: the newest run."),
    ] = None,
    overrides: options.Overrides = None,
    data: Annotated[
        list[Path] | None, typer.Option(help="Use this folder of prepared data. Default: the recipe's, if it exists.")
    ] = None,
    device: options.Device = "auto",
    as_json: options.Json = False,
) -> None:
    """Show a model's dimensions, parameter count, data and settings, and the kernels chosen on this machine."""
    data_folder = options.single_data_folder(data)
    from nmt.inspecting.describing import info as describe

    description = describe(name, overrides=overrides or (), data=data_folder, device=device)
    sections = {key: value for key, value in asdict(description).items() if value is not None}
    if description.data and not description.data.prepared:
        sections["data"] = {"folder": description.data.folder, "prepared": False}
    if as_json:
        terminal.print_result(to_json(sections, indent=2))
        return
    licence = sections.get("model", {}).get("licence")
    if licence and "-nc" in licence:
        sections["model"]["licence"] = f"{licence} (non-commercial)"
    terminal.print_table(_table_rows(sections))


def _table_rows(sections: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield rows of a name and a value. A section has a row for its title, and its entries are indented below it."""
    for name, value in sections.items():
        if isinstance(value, dict):
            yield name, ""
            yield from _flatten(value, prefix="  ")
        else:
            yield name, _format_value(value)


def _flatten(entries: dict[str, Any], prefix: str) -> Iterator[tuple[str, str]]:
    """Yield a row for every value in nested dictionaries, under its dotted name."""
    for name, value in entries.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield prefix + name, _format_value(value)


def _format_value(value: Any) -> str:
    if value is None or isinstance(value, bool | list):
        return to_json(value)
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{value:.4g}"
    return str(value)
