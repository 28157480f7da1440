"""A sweep's folder. It holds a folder for each run, and a record of their order."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

from nmt.store import runs
from nmt.system.records import read_record, write_record

FORMAT_VERSION = 1
RECORD = "sweep.json"


class _SweepRecord(TypedDict):
    runs: list[str]


def add_runs(folder: Path, names: Sequence[str]) -> None:
    """Record that these runs belong to the sweep, after those that it has already."""
    write_record(folder / RECORD, FORMAT_VERSION, {"runs": list(dict.fromkeys([*_recorded_names(folder), *names]))})


def runs_in(folder: Path) -> list[Path]:
    """The runs in any folder: first those of its sweep in their order, then the others by name, then its sweeps'."""
    order = {name: index for index, name in enumerate(_recorded_names(folder))}
    found = [path for path in folder.glob("[!.]*") if runs.is_run(path)]
    found.sort(key=lambda path: (order.get(path.name, len(order)), _natural_order(path.name)))
    sweeps = [record.parent for record in sorted(folder.glob(f"[!.]*/{RECORD}")) if not record.parent.is_symlink()]
    return found + [run for sweep in sweeps for run in runs_in(sweep)]


def _recorded_names(folder: Path) -> list[str]:
    if not (folder / RECORD).is_file():
        return []
    return read_record(folder / RECORD, FORMAT_VERSION, _SweepRecord)["runs"]


def _natural_order(name: str) -> list[str | int]:
    """A key by which `heads-4` comes before `heads-16`."""
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]
