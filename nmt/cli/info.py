"""`nmt info`."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from nmt.cli import options, terminal
from nmt.errors import NmtError
from nmt.system.records import to_json


def info(
    name: Annotated[
        str | None, typer.Argument(metavar="[RECIPE|RUN]", help="A recipe, a run or a model. Default: the newest run.")
    ] = None,
    overrides: options.Overrides = None,
    data: Annotated[list[Path] | None, typer.Option(help="Prepared data. Default: the recipe's, if it exists.")] = None,
    device: options.Device = "auto",
    json: options.Json = False,
) -> None:
    """Show the shape, parameter count, data and settings, and the kernels chosen on this machine."""
    if data and len(data) > 1:
        raise NmtError("A run trains on one prepared folder.", "Give --data once, or prepare the files together.")
    from nmt.inspecting.facts import info as gather

    found = asdict(gather(name, overrides=overrides or (), data=data[0] if data else None, device=device))
    facts = {key: value for key, value in found.items() if value is not None}
    if "data" in facts and not facts["data"]["prepared"]:
        facts["data"] = {"folder": facts["data"]["folder"], "prepared": False}
    if not json and "-nc" in (facts.get("model", {}).get("licence") or ""):
        facts["model"]["licence"] += " (non-commercial)"
    if json:
        terminal.result(to_json(facts, indent=2))
    else:
        terminal.table(_rows(facts))


def _rows(facts: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in facts.items():
        if not isinstance(value, dict):
            yield prefix + name, _text(value)
        elif prefix:
            yield from _rows(value, f"{prefix}{name}.")
        else:
            yield name, ""
            yield from _rows(value, "  ")


def _text(value: Any) -> str:
    if value is None or isinstance(value, bool | list):
        return to_json(value)
    return f"{value:,}" if isinstance(value, int) else f"{value:.4g}" if isinstance(value, float) else str(value)
