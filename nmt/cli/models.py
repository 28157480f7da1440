"""`nmt models` lists Firefox's released models, downloads them ahead, and removes them from the cache."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from nmt.cli import options, terminal
from nmt.cli.options import flag
from nmt.errors import NmtError
from nmt.system.disks import format_size
from nmt.system.records import to_json

if TYPE_CHECKING:
    from nmt.families.mozilla.inventory import InventoryRow

_HEADER = ("Source", "Target", "Architecture", "Size", "BLEU", "chrF", "COMET", "Licence", "Cached")


def models(
    sources: Annotated[
        list[str] | None,
        typer.Option("--source", help="Take only the models that translate from this language. Repeat it for more."),
    ] = None,
    targets: Annotated[
        list[str] | None,
        typer.Option("--target", help="Take only the models that translate into this language. Repeat it for more."),
    ] = None,
    download: Annotated[
        bool, flag("--download", "Download the newest release of each. With no languages, update the cached models.")
    ] = False,
    remove: Annotated[bool, flag("--remove", "Remove them from the cache. With no languages, remove all.")] = False,
    mirror: options.Mirror = None,
    as_json: options.Json = False,
) -> None:
    """List the Firefox models that `nmt translate --source --target` can use, download them ahead, or remove them.

    With both `--source` and `--target`, it takes the models on the way between them, which may lead through English.
    """
    from nmt.families.mozilla.inventory import Inventory
    from nmt.families.mozilla.registry import Registry

    if download and remove:
        raise NmtError("--download does not go with --remove.", "Drop one.")
    registry = Registry(mirror)
    inventory = Inventory(registry, sources or [], targets or [])
    if download:
        with terminal.progress() as progress:
            rows = inventory.download(progress)
    elif remove:
        rows = inventory.remove()
    else:
        rows = inventory.rows()

    if as_json:
        terminal.print_result(to_json(list(map(asdict, rows)), indent=2))
    elif remove:
        pairs = ", ".join(f"{row.source} to {row.target}" for row in rows)
        freed = format_size(sum(row.size for row in rows))
        terminal.print_message(f"Removed {pairs} ({freed})." if rows else "No such model is cached.")
    elif rows:
        terminal.print_table(map(_cells, rows), _HEADER)
        _print_notes(rows)
    else:
        terminal.print_message("No model is cached. Give --source and --target to download some.")
    if others := registry.cache.other_hosts():
        terminal.print_message(f"The cache also has models from {', '.join(others)}. Give that as --mirror for those.")


def _cells(row: "InventoryRow") -> list[str]:
    scales = {"bleu": 1, "chrf": 1, "comet22": 100}
    scores = [f"{row.scores[name] * scale:.1f}" if name in row.scores else "" for name, scale in scales.items()]
    cached = "an older one" if row.is_outdated else "yes" if row.folder else ""
    return [row.source, row.target, row.architecture, format_size(row.size), *scores, row.licence, cached]


def _print_notes(rows: list["InventoryRow"]) -> None:
    terminal.print_message("The scores are Mozilla's, on the devtest set of FLORES+.")
    if folders := [row.folder for row in rows if row.folder]:
        terminal.print_message(f"The cached models are in {folders[0].parent}.")
    if any(row.is_outdated for row in rows):
        terminal.print_message("Add --download to replace the older ones.")
