"""Loss, BLEU and learning rate over the updates of one run or several."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nmt.errors import NmtError
from nmt.plots.figure import figure_in, label
from nmt.store import runs

_FAINT, _DOTTED, _STAR = {"alpha": 0.4}, {"marker": "o", "markersize": 3}, {"marker": "*", "markersize": 12}
_PANELS: dict[str, tuple[str, dict[str, dict[str, Any]]]] = {  # title: the key in the log, and each event's style
    "Loss (faint: training; dots: validation)": ("loss", {"train": _FAINT, "valid": _DOTTED, "final": _STAR}),
    "Validation BLEU (star: final model)": ("bleu", {"valid": _DOTTED, "final": _STAR}),
    "Learning rate": ("learning_rate", {"train": {}}),
}


def write_curves(folders: Sequence[Path], out: Path) -> None:
    logs = {folder: _events(folder) for folder in folders}
    with figure_in(out, 13, 4 + 0.25 * math.ceil(len(logs) / 3)) as figure:
        for axes, (title, (key, styles)) in zip(figure.subplots(1, 3, sharex=True), _PANELS.items(), strict=True):
            for number, events in enumerate(logs.values()):
                for event, style in styles.items():
                    points = _series(events, event, key)
                    lone = {"marker": "."} if len(points) == 1 else {}  # a line through one point is not drawn
                    axes.plot(list(points), list(points.values()), color=f"C{number}", **lone | style)
            axes.set_title(title, size=11)
            axes.set_xlabel("updates")
            axes.locator_params(axis="x", nbins=5, integer=True)
            axes.grid(alpha=0.3)
        names = [label(str(folder)) for folder in logs]
        figure.legend(figure.axes[-1].lines, names, loc="outside lower center", ncols=3, frameon=False)


def _series(events: list[dict[str, Any]], event: str, key: str) -> dict[int, float]:
    """Values by step. A run that was extended has ended more than once, and its model is the last."""
    found = [entry for entry in events if entry["event"] == event and isinstance(entry.get(key), int | float)]
    return {entry["step"]: entry[key] for entry in (found[-1:] if event == "final" else found)}


def _events(folder: Path) -> list[dict[str, Any]]:
    if not (folder / runs.LOG).is_file():
        raise NmtError(f"{folder} is not a run that has begun: it has no {runs.LOG}.", f"Name one under {runs.RUNS}/.")
    events = runs.read_log(folder)
    if not any(entry["event"] in ("train", "valid", "final") for entry in events):
        raise NmtError(f"{folder} has logged no update yet.", "Try again when it has trained for longer.")
    return events
