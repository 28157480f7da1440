"""`nmt compare`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from nmt.cli import options, terminal
from nmt.cli.score import Split
from nmt.errors import NmtError
from nmt.system.records import to_json

_FACTS = {
    "parameters": "Parameters",
    "finished": "Finished",
    "updates": "Updates",
    "seconds": "Seconds",
    "tokens_per_second": "Target tokens/s",
}


def compare(
    runs: Annotated[list[Path], typer.Argument(help="Two runs or more. The first is the baseline.")],
    split: Annotated[Split, typer.Option(help="The first run's held-out text, which all translate.")] = Split.valid,
    as_json: options.Json = False,
    device: options.Device = "auto",
    threads: options.Threads = None,
) -> None:
    """Show runs side by side: the settings that differ, size, time, speed, and scores with significance."""
    if len(runs) < 2:
        raise NmtError("Name two runs or more to compare.", "`nmt info` and `nmt score` describe a single one.")
    from nmt.inspecting import comparing

    with terminal.progress() as progress:
        found = comparing.compare(runs, split.value, progress, device=device, threads=threads)
    if as_json:
        terminal.result(to_json(found, indent=2))
        return
    columns = found["runs"]
    rows = [[key, *(_text(run["settings"][key]) for run in columns)] for key in columns[0]["settings"]]
    rows += [[title, *(_text(run[key]) for run in columns)] for key, title in _FACTS.items()]
    for name, about in found["sets"].items():
        for metric, title in ("bleu", "BLEU"), ("chrf", "chrF"):
            cells = (_score(run["scores"][name], metric) for run in columns)
            rows.append([f"{title}, {name} ({about['pairs']:,} pairs)", *cells])
    terminal.table(rows, ["", *(run["name"] for run in columns)])
    terminal.result(f"\nOn the {split} set. ± is a 95% interval; p is from a paired bootstrap test against the first.")
    for signature in dict.fromkeys(about["signatures"]["bleu"] for about in found["sets"].values()):
        terminal.result(f"BLEU  {signature}")


def _text(value: Any) -> str:
    return value if isinstance(value, str) else f"{value:,}" if type(value) is int else to_json(value)


def _score(figures: dict[str, Any], metric: str) -> str:
    p = figures[f"{metric}_p_value"]
    return f"{figures[metric]:.2f} ± {figures[f'{metric}_interval']:.2f}" + (f" (p = {p:.3f})" if p else "")
