"""`nmt info` describes a recipe, a run or a model."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from nmt.cli import options, terminal
from nmt.cli.wording import WORDING
from nmt.system.cores import keep_freed_memory
from nmt.system.disks import format_size
from nmt.system.records import to_json
from nmt.training.events import format_duration


def info(
    name: Annotated[
        str | None,
        typer.Argument(metavar="[RECIPE|RUN]", help="Describe this recipe, run or model. Default: the newest run."),
    ] = None,
    overrides: options.Overrides = None,
    data: Annotated[
        list[Path] | None, typer.Option(help="Use this folder of prepared data. Default: the recipe's, if it exists.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="Check the disk for a run in this folder. Default: one in `runs/`.")
    ] = None,
    device: options.Device = "auto",
    as_json: options.Json = False,
) -> None:
    """Show a model's dimensions, parameter count, data and settings, and the kernels chosen on this machine.

    For a recipe, it also estimates the updates, memory, disk and time, and makes the checks of `nmt train`.
    """
    data_folder = options.single_data_folder(data)
    from nmt.inspecting.describing import info as describe

    keep_freed_memory()  # Training does this too, and it changes the speed that is about to be measured.
    description = describe(name, overrides=overrides or (), data=data_folder, device=device, out=out)
    refusal = description.estimate and description.estimate.refusal
    sections = {key: value for key, value in asdict(description).items() if value is not None}
    if description.data and not description.data.prepared:
        sections["data"] = {"folder": description.data.folder, "prepared": False}
    if refusal:
        sections["estimate"]["refusal"] = WORDING.render(refusal.message)
    if as_json:
        terminal.print_result(to_json(sections, indent=2))
    else:
        terminal.print_table(_table_rows(_for_people(sections)))
    if refusal:
        raise refusal


def _for_people(sections: dict[str, Any]) -> dict[str, Any]:
    """The sections with a note on a restrictive licence, and with each estimate in its unit, beside its basis."""
    licence = sections.get("model", {}).get("licence")
    if licence and "-nc" in licence:
        sections["model"]["licence"] = f"{licence} (non-commercial)"
    if estimate := sections.get("estimate"):
        rows = {name: estimate[name] or "unknown" for name in ("updates", "passes")}
        for name, key, format_figure in (
            ("memory", "memory_bytes", format_size),
            ("disk", "disk_bytes", format_size),
            ("time", "seconds", format_duration),
        ):
            if basis := estimate["basis"].get(name):
                figure = "unknown" if estimate[key] is None else format_figure(estimate[key])
                rows[name] = f"{figure}. It rests on {basis}."
        sections["estimate"] = rows
    return sections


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
