"""Where pairs came from. A split of prepared data is a row of parts, each from one input and in one direction."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import count, groupby
from pathlib import PurePath
from typing import NamedTuple

from nmt.corpus.readers import Part
from nmt.errors import Argument, Message, NmtError
from nmt.text.languages import best_matches

WHOLE = "all"  # the name of a split's only part


class Origin(NamedTuple):
    name: str
    source: str
    target: str

    @property
    def languages(self) -> tuple[str, str]:
        return self.source, self.target

    @property
    def direction(self) -> str:
        return f"{self.source}-{self.target}"


class NamedPart(NamedTuple):
    origin: Origin
    label: str  # as much of the origin as tells it from the split's other parts
    rows: range


def origins(files: Sequence[Part], only: tuple[str, str] | None) -> list[Origin]:
    """One for each file, in its direction or the `only` one. The files of an archive or a folder share theirs."""
    inputs = [(file.within or file.name, only or (str(file.source), str(file.target))) for file in files]
    found: dict[tuple[str, tuple[str, str]], Origin] = {}
    for path, languages in dict.fromkeys(inputs):
        choices = (Origin(name, *languages) for name in _names(path))
        found[path, languages] = next(each for each in choices if each not in found.values())
    return [found[each] for each in inputs]


def joined(counts: Iterable[tuple[Origin, int]]) -> list[tuple[Origin, int]]:
    """Neighbours of one origin as one, and without those that have no pairs."""
    groups = groupby((each for each in counts if each[1]), lambda each: each[0])
    return [(origin, sum(pairs for _, pairs in group)) for origin, group in groups]


def laid_out(counts: Sequence[tuple[Origin, int]]) -> list[NamedPart]:
    several_names = len({origin.name for origin, _ in counts}) > 1
    several_directions = len({origin.direction for origin, _ in counts}) > 1
    parts, start = [], 0
    for origin, pairs in counts:
        label = " ".join([origin.name] * several_names + [origin.direction] * several_directions)
        parts.append(NamedPart(origin, label or WHOLE, range(start, start := start + pairs)))
    return parts


def towards(parts: Sequence[NamedPart], source: str | None, target: str | None, name: str) -> list[NamedPart]:
    """The parts in the languages that are asked for, which have to settle the target."""
    chosen = list(parts)
    for side, wanted in enumerate((source, target)):
        if wanted:
            codes = best_matches(wanted, list({part.origin.languages[side] for part in chosen}))
            chosen = [part for part in chosen if part.origin.languages[side] in codes]
    if len({part.origin.target for part in chosen}) != 1:
        choices = ", ".join(dict.fromkeys(" to ".join(part.origin.languages) for part in parts))
        raise NmtError(
            Message(
                "With ", Argument("target"), ", and perhaps ", Argument("source"), f", choose from {name}: {choices}."
            )
        )
    return chosen


def _names(path: str) -> Iterator[str]:
    """`news/train.en.gz` is `train`; if that is taken, `news-train`; and then `train-2` and so on."""
    place = PurePath(path)
    name, folder = (re.sub(r"[^\w-]+", "_", each.lstrip(".").split(".")[0]) for each in (place.name, place.parent.name))
    name = name or "part"
    yield from [name] * (name != WHOLE) + [f"{folder}-{name}"] * bool(folder)
    yield from (f"{name}-{number}" for number in count(2))
