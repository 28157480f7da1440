"""What there is to prepare, whether it was named or given as files."""

import glob
import logging
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any

from nmt.corpus.directions import both_ways, listed, read_directions
from nmt.corpus.parts import Origin, origins
from nmt.corpus.readers import InputFile, Part, Rows, from_memory, read_pairs
from nmt.corpus.readers.names import side_in_name, suffix
from nmt.errors import Argument, Message, NmtError
from nmt.text.languages import base_language

log = logging.getLogger(__name__)

HeldOut = str | Path | Sequence[str | Path] | Rows | None


@dataclass(frozen=True)
class Corpus:
    source: str  # several are joined by commas
    target: str
    train: Sequence[Part]
    held_out: dict[str, Sequence[Part]] = field(default_factory=dict)  # `valid` and `test`, where they are given
    published: bool = False  # a named corpus is trusted, and keeps the pairs that its held-out sets repeat

    @classmethod
    def of(cls, train: Sequence[Part]) -> "Corpus":
        sides = {"source": [part.source for part in train], "target": [part.target for part in train]}
        source, target = (",".join(_language(tag, side) for tag in dict.fromkeys(sides[side])) for side in sides)
        return cls(source, target, train)

    @property
    def directions(self) -> list[tuple[str, str]]:
        return list(dict.fromkeys(origin.languages for origin in self.origins("train")))

    def both_ways(self) -> "Corpus":
        if not all(part.source and part.target for part in self.train):
            raise NmtError(
                "Both directions need the languages' names.",
                Message("Give ", Argument("source"), " and ", Argument("target"), "."),
            )
        held_out: dict[str, Sequence[Part]] = {split: both_ways(parts) for split, parts in self.held_out.items()}
        return replace(Corpus.of(both_ways(self.train)), held_out=held_out, published=self.published)

    def origins(self, split: str) -> list[Origin]:
        """For each of the split's files."""
        only = None if "," in self.source + self.target else (self.source, self.target)
        return origins(self.train if split == "train" else self.held_out[split], only)


@dataclass(frozen=True)
class ReadOptions:
    """What the user has said about how to read the files."""

    source: str | None = None
    target: str | None = None
    columns: str | None = None
    encoding: str | None = None
    unconfirmed: bool = False
    both_directions: bool = False

    def parts(self, paths: Sequence[Path | InputFile]) -> list[Part]:
        how: dict[str, Any] = {"columns": self.columns, "encoding": self.encoding, "unconfirmed": self.unconfirmed}
        sources, targets = listed(self.source), listed(self.target)
        if max(len(sources), len(targets)) > 1:
            return read_directions(paths, self.source, self.target, **how)
        return read_pairs(paths, source="".join(sources) or None, target="".join(targets) or None, **how)


def as_inputs(given: Sequence[str | Path | Rows]) -> list[Path | InputFile]:
    """Pairs in memory are called `pairs`, `pairs-2` and so on."""
    names = (f"pairs-{number}".removesuffix("-1") for number in count(1))
    return [Path(each) if isinstance(each, str | os.PathLike) else from_memory(each, next(names)) for each in given]


def held_out_inputs(given: HeldOut, split: str) -> list[Path | InputFile]:
    """One name, several, or pairs in memory."""
    if isinstance(given, Mapping):
        return [from_memory(given, split)]
    items: list[Any] = [given] if isinstance(given, str | os.PathLike) else [] if given is None else list(given)
    if all(isinstance(item, str | os.PathLike) for item in items):
        return list(dict.fromkeys(map(Path, filter(None, items))))
    return [from_memory(items, split)]


def on_disk(inputs: Iterable[Path | InputFile]) -> list[Path]:
    return [each for each in inputs if isinstance(each, Path)]


def open_files(paths: Sequence[Path | InputFile], reading: ReadOptions) -> Corpus:
    parts = reading.parts(paths)
    for side in "source", "target":
        found = {base_language(getattr(part, side) or "") for part in parts}
        if missing := [tag for tag in listed(getattr(reading, side)) if base_language(tag) not in found]:
            raise NmtError(
                f"No input has pairs with {missing[0]} as the {side}.",
                Message("Add some, or correct ", Argument(side), "."),
            )
    return Corpus.of(parts).both_ways() if reading.both_directions else Corpus.of(parts)


def held_out_files(
    given: Path | InputFile, split: str, corpus: Corpus, train: Sequence[Path]
) -> Sequence[Path | InputFile]:
    """A file or folder of pairs, or the files named `given` plus a language or the training files' endings."""
    if isinstance(given, InputFile):
        return [given]
    option = Argument(split, str(given))
    languages = listed(f"{corpus.source},{corpus.target}")
    if given.is_file() and given.suffix[1:] in languages:
        raise NmtError(
            Message(option, " is one side."),
            Message("Give what both names share: ", Argument(split, str(given.with_suffix("")))),
        )
    if not given.exists() or given.is_dir():
        prefix = given.name.rstrip("._-")
        beside = sorted(given.parent.glob(f"{glob.escape(prefix)}[._-]*"), key=lambda path: (-len(path.name), path))
        by_ending = {_ending(path): path for path in beside if _stem(path) == prefix}
        present = [ending for ending in map(base_language, languages) if ending in by_ending]
        choices = present * (len(present) > 1), [_ending(path) for path in train]
        endings = next((each for each in choices if each and set(each) <= set(by_ending)), None)
        if endings:
            return [by_ending[ending] for ending in dict.fromkeys(endings)]
        if not given.is_dir():
            source, target = corpus.directions[0]
            raise NmtError(
                Message(option, f": there is no such file, nor both of {given}.{source} and {given}.{target}."),
                "Give a file of pairs, or what two files' names share before the language.",
            )
    return [given]


def open_held_out(paths: Sequence[Path | InputFile], corpus: Corpus, reading: ReadOptions) -> Sequence[Part]:
    source, target = reading.source or corpus.train[0].source, reading.target or corpus.train[0].target
    parts = replace(reading, source=source, target=target).parts(paths)
    if len(directions := corpus.directions) == 1:
        return parts
    parts = both_ways(parts) if reading.both_directions else parts
    if not (parts := [part for part in parts if (part.source, part.target) in directions]):
        raise NmtError(
            f"{paths[0]} has no pairs in a direction that is trained.", "Name another file, or leave it out."
        )
    return parts


def _ending(path: Path) -> str:
    return base_language(side_in_name(path.name)[1] or suffix(path.name))


def _stem(path: Path) -> str:
    stem, language = side_in_name(path.name)
    return (stem if language else stem.removesuffix(f".{suffix(path.name)}")).rstrip("._-")


def _language(language: str | None, side: str) -> str:
    if not language:
        log.info(
            Message(f"Nothing names the {side} language, so it is called {side!r}. ", Argument(side), " names it.")
        )
    elif not re.fullmatch(r"[\w-]{1,35}", language):  # it becomes part of a folder's name
        raise NmtError(
            f"{language[:40]!r} is not a language.", Message("Give a code such as ", Argument(side, "en"), ".")
        )
    return language or side
