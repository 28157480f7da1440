"""From lists of values and a number of seeds to the runs of a sweep, each with its name and its overrides.

The lists come from overrides such as `model.heads=1,4,16`, and from the rows in the `sweep` section of a recipe.
"""

import hashlib
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

import yaml

from nmt.errors import Argument, Message, MessageLike, NmtError
from nmt.recipe.effects import unused_keys
from nmt.recipe.reading import (
    LENGTH_KEYS,
    load_recipe,
    mapping_entries,
    read_value,
    scalar_text,
    split_override,
    sweep_section,
    with_values,
)
from nmt.recipe.settings import Recipe

SEED = "training.seed"
DEFAULT_SEEDS = 3
MAX_RUNS = 1000

_MAX_NAME_LENGTH = 80
_SEE_THE_FORM = "See recipes/table3.yaml for the form."

Grid = dict[str, list[Any]]  # Each key has its values, and every combination of them is trained.


@dataclass(frozen=True)
class SweepPoint:
    """One run of a sweep."""

    name: str
    overrides: list[str]


@dataclass(frozen=True)
class _GridRow:
    name: str | None = None
    grid: Grid = field(default_factory=dict)


def expand_sweep(path: Path, overrides: Sequence[str], seeds: int | None) -> list[SweepPoint]:
    """The runs of a sweep, seed by seed, so that one which is cut short still gives a whole table."""
    recipe = load_recipe(path)
    rows, seeds_in_file = _read_section(path)
    given = _read_overrides(overrides)
    seed_values = _seed_values(recipe, given.pop(SEED, None), seeds, seeds_in_file)

    grids = [_merge(row.grid, given) for row in rows]
    count = len(seed_values) * sum(math.prod(map(len, grid.values())) for grid in grids)
    if count > MAX_RUNS:
        raise NmtError(f"The sweep has {count:,} runs, and may have {MAX_RUNS:,}.", "Give fewer values or seeds.")

    combinations = [
        (row, dict(zip(grid, combination, strict=True)))
        for row, grid in zip(rows, grids, strict=True)
        for combination in product(*grid.values())
    ]
    # An override that acts on some runs is left out of the others. One that acts on none stays, and is refused later.
    acting = {key for _, values in combinations for key in given.keys() - _unused_keys(recipe, values)}

    values_by_name: dict[str, dict[str, Any]] = {}
    seen: set[Recipe] = set()
    for row, combination in combinations:
        left_out = acting & _unused_keys(recipe, combination)
        values = {key: value for key, value in combination.items() if key not in left_out}
        varied = with_values(recipe, values)
        if varied in seen:
            continue
        seen.add(varied)
        # A row's own name stands for those of its keys that do not vary.
        in_name = {key: values[key] for key in values if not row.name or key in given or len(row.grid[key]) > 1}
        name = _run_name(row.name, in_name)
        if name in values_by_name:
            raise NmtError(f"Two rows of the sweep would both be called {name}.", "Give each its own name.")
        values_by_name[name] = values

    return [
        SweepPoint(f"{name}-seed-{seed}", [f"{key}={as_text(value)}" for key, value in (values | {SEED: seed}).items()])
        for seed in seed_values
        for name, values in values_by_name.items()
    ]


def as_text(value: Any) -> str:
    """The value of a key, as it is written in an override."""
    if value is None:
        return "null"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return str(value)


def _unused_keys(recipe: Recipe, values: dict[str, Any]) -> set[str]:
    return {f"training.{key}" for key in unused_keys(with_values(recipe, values).training)}


def _read_overrides(overrides: Sequence[str]) -> Grid:
    grid: Grid = {}
    for override in overrides:
        key, text = split_override(override)
        place = Argument("overrides", [override])
        if key in grid:
            raise NmtError(Message(place, f": {key} is given twice."), f"List its values once, as in {key}=A,B.")
        grid[key] = [read_value(Argument("overrides"), key, item) for item in _split_list(place, key, text)]
    return grid


def _split_list(place: MessageLike, key: str, text: str) -> list[str]:
    """The values in text such as `1,4` or `[1, 4]`."""
    if key == "training.weights":  # A single value of this key has commas.
        return [text]
    items = [item.strip() for item in text.removeprefix("[").removesuffix("]").split(",")]
    if len(items) > 1 and any(re.fullmatch(r"(0\d+)?", item) for item in items):
        raise NmtError(
            Message(place, ": a comma stands between two values."), "Write each number as in 25000, 0.001 or 1e-4."
        )
    return items


def _read_section(path: Path) -> tuple[list[_GridRow], int | None]:
    """The rows and the number of seeds in a recipe's `sweep` section. A recipe with no rows is a single row."""
    rows, seeds = [_GridRow()], None
    section = sweep_section(path)
    if section is None:
        return rows, seeds
    file, node = section
    for place, key, value in mapping_entries(file, node, "sweep"):
        if key == "rows":
            if not isinstance(value, yaml.SequenceNode) or not value.value:
                raise NmtError(f"{place}: sweep.rows must be a list, with a dash before each row.", _SEE_THE_FORM)
            rows = [_read_row(file, row) for row in value.value]
        elif key == "seeds":
            text = value.value if isinstance(value, yaml.ScalarNode) else ""
            if not re.fullmatch(r"[1-9][0-9]{0,5}", text):
                raise NmtError(f"{place}: sweep.seeds must say how many seeds there are.", "Write a number such as 3.")
            seeds = int(text)
        else:
            raise NmtError(f"{place}: unknown key sweep.{key}.", f"A sweep has seeds and rows. {_SEE_THE_FORM}")
    return rows, seeds


def _read_row(file: Path, node: yaml.Node) -> _GridRow:
    name = None
    grid: Grid = {}
    for place, key, value in mapping_entries(file, node, "a row of the sweep"):
        if key == "name":
            name = scalar_text(place, key, value)
        elif key == SEED:
            raise NmtError(f"{place}: every row has the same seeds.", "Give their number as sweep.seeds.")
        else:
            grid[key] = _read_values(place, key, value)
    return _GridRow(name, grid)


def _read_values(place: str, key: str, node: yaml.Node) -> list[Any]:
    if isinstance(node, yaml.MappingNode) and "." not in key:
        raise NmtError(f"{place}: a row has no sections.", "Write each key in full, as in model.heads: [1, 4].")
    if isinstance(node, yaml.SequenceNode):
        items = [scalar_text(place, key, item) for item in node.value]
    else:
        items = _split_list(place, key, scalar_text(place, key, node))
    if not items:
        raise NmtError(f"{place}: {key} has an empty list.", "Give it a value, or remove it.")
    return [read_value(place, key, item) for item in items]


def _seed_values(
    recipe: Recipe, listed: list[int] | None, count: int | None, count_in_file: int | None
) -> Sequence[int]:
    if listed is not None and count is not None:
        both = Message(Argument("seeds"), " and ", Argument("overrides"), " both give the seeds.")
        raise NmtError(both, "Drop one.")
    if listed is not None:
        return list(dict.fromkeys(listed))
    if count is not None and count < 1:
        raise NmtError(Message(Argument("seeds"), f" is {count}."), "Give 1 or more.")
    first = recipe.training.seed
    return range(first, first + (count or count_in_file or DEFAULT_SEEDS))


def _merge(row: Grid, given: Grid) -> Grid:
    """A row's keys, and then the overrides, which replace those that say the same thing."""
    replaced = given.keys() | LENGTH_KEYS if given.keys() & LENGTH_KEYS else given.keys()
    return {key: values for key, values in row.items() if key not in replaced} | given


def _run_name(row_name: str | None, values: dict[str, Any]) -> str:
    """A name for a folder, such as `heads-4-dropout-0.1`."""
    words = [row_name] if row_name else []
    for key, value in values.items():
        words += [key.partition(".")[2], as_text(value)]
    name = re.sub(r"[^\w.-]+", "_", "-".join(words)).lstrip(".-") or "base"
    if len(name) > _MAX_NAME_LENGTH:
        digest = hashlib.sha256(name.encode()).hexdigest()
        return f"{name[: _MAX_NAME_LENGTH - 9]}-{digest[:8]}"
    return name
