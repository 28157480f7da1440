"""Pairs that a Python program holds. They become JSON lines, so records are understood just as they are in a file."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from nmt.errors import NmtError
from nmt.text.inputs import InputFile, input_from_blocks

Rows = Iterable[Sequence[str] | Mapping[str, Any]]

_ADVICE = "Give (source, target) pairs, or records such as {'en': ..., 'de': ...}"


def input_from_rows(rows: Rows, name: str) -> InputFile:
    """An input that holds the rows, and that messages call `name`. The rows are iterated once, during this call."""
    if isinstance(rows, Mapping) or not isinstance(rows, Iterable):
        raise NmtError(f"{name} is of type {type(rows).__name__}.", f"{_ADVICE}; of a data set, give one split.")
    return input_from_blocks(name, _json_lines(rows, name))


def _json_lines(rows: Rows, name: str) -> Iterator[bytes]:
    """One JSON record for each row. Keys that JSON cannot hold are dropped, and such values become null."""
    number = 0
    for number, row in enumerate(rows, 1):
        if not isinstance(row, Mapping):
            pair = list(row) if isinstance(row, Iterable) and not isinstance(row, str | bytes) else []
            if len(pair) != 2 or not all(isinstance(side, str | None) for side in pair):
                raise NmtError(f"Item {number:,} of {name} is {row!r:.60}.", f"{_ADVICE}.")
            source, target = pair
            row = {"source": source, "target": target}
        yield json.dumps(dict(row), skipkeys=True, default=lambda _: None).encode() + b"\n"
    if number == 0:
        raise NmtError(f"{name} is empty.", f"{_ADVICE}.")
