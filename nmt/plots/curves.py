"""Loss, BLEU and learning rate over the updates of one run or several."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from nmt.errors import NmtError
from nmt.plots.figure import escape_label, saving_figure
from nmt.store import runs

_RunLog = list[dict[str, Any]]


class _CurvePanel(NamedTuple):
    """One of the plots in the figure."""

    title: str
    log_key: str
    styles_by_event: dict[str, dict[str, Any]]


_FAINT = {"alpha": 0.4}
_DOTS = {"marker": "o", "markersize": 3}
_STAR = {"marker": "*", "markersize": 12}
_PANELS = (
    _CurvePanel("Loss (faint: training; dots: validation)", "loss", {"train": _FAINT, "valid": _DOTS, "final": _STAR}),
    _CurvePanel("Validation BLEU (star: final model)", "bleu", {"valid": _DOTS, "final": _STAR}),
    _CurvePanel("Learning rate", "learning_rate", {"train": {}}),
)
_LEGEND_COLUMNS = 3

# These sizes are in inches.
_FIGURE_WIDTH = 13
_PANEL_HEIGHT = 4
_LEGEND_ROW_HEIGHT = 0.25


def write_curves(folders: Sequence[Path], out: Path) -> None:
    """Draw the curves of these runs, each run in its own colour, and write the picture to `out`."""
    logs = {folder: _read_log(folder) for folder in folders}
    height = _PANEL_HEIGHT + _LEGEND_ROW_HEIGHT * math.ceil(len(logs) / _LEGEND_COLUMNS)
    with saving_figure(out, _FIGURE_WIDTH, height) as figure:
        for axes, panel in zip(figure.subplots(1, len(_PANELS), sharex=True), _PANELS, strict=True):
            _draw_panel(axes, panel, logs.values())
        line_per_run = figure.axes[-1].lines  # The last panel has exactly one line for each run.
        names = [escape_label(str(folder)) for folder in logs]
        figure.legend(line_per_run, names, loc="outside lower center", ncols=_LEGEND_COLUMNS, frameon=False)


def _draw_panel(axes: Any, panel: _CurvePanel, logs: Iterable[_RunLog]) -> None:
    for run_index, log in enumerate(logs):
        for event, style in panel.styles_by_event.items():
            points = _values_by_step(log, event, panel.log_key)
            if len(points) == 1:  # A line through one point is not drawn, so the point needs a marker.
                style = {"marker": "."} | style
            axes.plot(list(points), list(points.values()), color=f"C{run_index}", **style)
    axes.set_title(panel.title, size=11)
    axes.set_xlabel("updates")
    axes.locator_params(axis="x", nbins=5, integer=True)
    axes.grid(alpha=0.3)


def _values_by_step(log: _RunLog, event: str, key: str) -> dict[int, float]:
    """The numbers that were logged under `key` for one kind of event."""
    entries = [entry for entry in log if entry["event"] == event and isinstance(entry.get(key), int | float)]
    if event == "final":  # A run that was extended has ended more than once, and its model is the last.
        entries = entries[-1:]
    return {entry["step"]: entry[key] for entry in entries}


def _read_log(folder: Path) -> _RunLog:
    """Read a run's log, which must have something to draw."""
    if not (folder / runs.LOG).is_file():
        raise NmtError(f"{folder} is not a run that has begun: it has no {runs.LOG}.", f"Name one under {runs.RUNS}/.")
    log = runs.read_log(folder)
    if not any(entry["event"] in ("train", "valid", "final") for entry in log):
        raise NmtError(f"{folder} has logged no update yet.", "Try again when it has trained for longer.")
    return log
