"""`nmt compare` shows several runs side by side."""

from pathlib import Path
from typing import Annotated, Any

import typer

from nmt.cli import options, terminal
from nmt.cli.options import Split
from nmt.cli.score_display import METRIC_TITLES, format_score
from nmt.errors import NmtError
from nmt.system.records import to_json

_COST_TITLES = {
    "parameters": "Parameters",
    "finished": "Finished",
    "updates": "Updates",
    "seconds": "Seconds",
    "tokens_per_second": "Target tokens/s",
}


def compare(
    runs: Annotated[list[Path], typer.Argument(help="Compare these runs, two or more. The first is the baseline.")],
    split: Annotated[
        Split, typer.Option(help="Have every run translate this held-out set of the first run.")
    ] = Split.valid,
    as_json: options.Json = False,
    device: options.Device = "auto",
    threads: options.Threads = None,
) -> None:
    """Show runs side by side: the settings that differ, size, time, speed, and scores with significance."""
    if len(runs) < 2:
        raise NmtError("Name two runs or more to compare.", "`nmt info` and `nmt score` describe a single one.")
    from nmt.inspecting.comparing import compare_runs

    with terminal.progress() as progress:
        comparison = compare_runs(runs, split.value, progress, device=device, threads=threads)
    if as_json:
        terminal.print_result(to_json(comparison, indent=2))
    else:
        _print_comparison(comparison)


def _print_comparison(comparison: dict[str, Any]) -> None:
    """Print a table with a column for each run, and then how the scores were computed."""
    runs = comparison["runs"]
    rows = []
    for key in runs[0]["settings"]:
        rows.append([key, *(_format_value(run["settings"][key]) for run in runs)])
    for key, title in _COST_TITLES.items():
        rows.append([title, *(_format_value(run[key]) for run in runs)])
    for label, test_set in comparison["sets"].items():
        for metric in ("bleu", "chrf"):
            title = f"{METRIC_TITLES[metric]}, {label} ({test_set['pairs']:,} pairs)"
            rows.append([title, *(format_score(run["scores"][label], metric) for run in runs)])
    terminal.print_table(rows, header=["", *(run["name"] for run in runs)])

    terminal.print_result(
        f"\nOn the {comparison['split']} set. ± is a 95% interval; p is from a paired bootstrap test against the first."
    )
    for signature in dict.fromkeys(test_set["signatures"]["bleu"] for test_set in comparison["sets"].values()):
        terminal.print_result(f"BLEU  {signature}")


def _format_value(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    return to_json(value)
