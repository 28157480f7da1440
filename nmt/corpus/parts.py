"""Where pairs came from. A split of prepared data is a row of parts, each from one input and in one direction."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from pathlib import PurePath
from typing import NamedTuple

from nmt.corpus.readers import Part
from nmt.errors import Argument, Message, NmtError
from nmt.text.languages import best_matches

WHOLE_SPLIT = "all"  # This is the name of a split's only part.


class Origin(NamedTuple):
    """The short name of an input, and the languages that it was read in."""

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
    """The rows of a split that have one origin."""

    origin: Origin
    label: str  # This is as much of the origin as tells it from the split's other parts.
    rows: range


def assign_origins(files: Sequence[Part], only_direction: tuple[str, str] | None) -> list[Origin]:
    """An origin for each file, in `only_direction` or else its own. The files of an archive or a folder share one."""
    origin_by_input: dict[tuple[str, tuple[str, str]], Origin] = {}
    origins = []
    for file in files:
        path = file.input_name or file.name
        languages = only_direction or (str(file.source), str(file.target))
        if (path, languages) not in origin_by_input:
            candidates = (Origin(name, *languages) for name in _candidate_names(path))
            unused = next(origin for origin in candidates if origin not in origin_by_input.values())
            origin_by_input[path, languages] = unused
        origins.append(origin_by_input[path, languages])
    return origins


def merge_counts(counts: Iterable[tuple[Origin, int]]) -> list[tuple[Origin, int]]:
    """Leave out the entries that have no pairs, and add up neighbours that have the same origin."""
    merged: list[tuple[Origin, int]] = []
    previous_origin = None
    for origin, pairs in counts:
        if pairs == 0:
            continue
        if origin == previous_origin:
            _, earlier_pairs = merged.pop()
            pairs += earlier_pairs
        merged.append((origin, pairs))
        previous_origin = origin
    return merged


def parts_from_counts(counts: Sequence[tuple[Origin, int]]) -> list[NamedPart]:
    """Give each part of a split its label and its rows, from the number of pairs of each origin in order."""
    has_several_names = len({origin.name for origin, _ in counts}) > 1
    has_several_directions = len({origin.direction for origin, _ in counts}) > 1
    parts = []
    start = 0
    for origin, pairs in counts:
        words = []
        if has_several_names:
            words.append(origin.name)
        if has_several_directions:
            words.append(origin.direction)
        parts.append(NamedPart(origin, " ".join(words) or WHOLE_SPLIT, range(start, start + pairs)))
        start += pairs
    return parts


def select_direction(parts: Sequence[NamedPart], source: str | None, target: str | None, name: str) -> list[NamedPart]:
    """The parts that match the requested languages, which must leave one target. Errors call the set `name`."""
    chosen = list(parts)
    for side, requested in (("source", source), ("target", target)):
        if requested:
            codes = best_matches(requested, list({getattr(part.origin, side) for part in chosen}))
            chosen = [part for part in chosen if getattr(part.origin, side) in codes]
    if len({part.origin.target for part in chosen}) != 1:
        choices = ", ".join(dict.fromkeys(" to ".join(part.origin.languages) for part in parts))
        arguments = Message(Argument("target"), ", and perhaps ", Argument("source"))
        raise NmtError(Message("With ", arguments, f", choose from {name}: {choices}."))
    return chosen


def _candidate_names(path: str) -> Iterator[str]:
    """Names for an input, the best first: `news/train.en.gz` gives `train`, `news-train`, `train-2` and so on."""
    name = _short_name(PurePath(path).name) or "part"
    folder = _short_name(PurePath(path).parent.name)
    if name != WHOLE_SPLIT:
        yield name
    if folder:
        yield f"{folder}-{name}"
    for number in count(2):
        yield f"{name}-{number}"


def _short_name(file_name: str) -> str:
    """A file's name up to its first inner dot, with an underscore for each run of odd characters."""
    stem = file_name.lstrip(".").split(".")[0]
    return re.sub(r"[^\w-]+", "_", stem)
