"""Pairs that a Python program holds. They become JSON lines, so records are understood just as they are in a file."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from nmt.errors import NmtError
from nmt.text.inputs import InputFile, spooled

Rows = Iterable[Sequence[str] | Mapping[str, Any]]

_WANTED = "Give (source, target) pairs, or records such as {'en': ..., 'de': ...}"


def from_memory(rows: Rows, name: str) -> InputFile:
    """`rows` is read once, here."""
    if isinstance(rows, Mapping) or not isinstance(rows, Iterable):
        raise NmtError(f"{name} is of type {type(rows).__name__}. {_WANTED}; of a data set, give one split.")
    return spooled(name, _lines(rows, name))


def _lines(rows: Rows, name: str) -> Iterator[bytes]:
    number = 0
    for number, row in enumerate(rows, 1):
        if not isinstance(row, Mapping):
            pair = list(row) if isinstance(row, Iterable) and not isinstance(row, str | bytes) else []
            if len(pair) != 2 or not all(isinstance(side, str | None) for side in pair):
                raise NmtError(f"Item {number:,} of {name} is {row!r:.60}. {_WANTED}.")
            row = {"source": pair[0], "target": pair[1]}
        yield json.dumps(dict(row), skipkeys=True, default=lambda _: None).encode() + b"\n"
    if not number:
        raise NmtError(f"{name} is empty. {_WANTED}.")
