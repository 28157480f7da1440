"""What there is to prepare, whether it was named or given as files."""

import glob
import logging
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from nmt.corpus.directions import add_reversed_parts, parse_languages, read_directions
from nmt.corpus.parts import Origin, assign_origins
from nmt.corpus.prepared import RECORD, SIDES, PreparedData
from nmt.corpus.readers import InputFile, Part, Rows, input_from_rows, read_pairs
from nmt.corpus.readers.file_names import file_extension, split_language
from nmt.corpus.training_text import training_parts
from nmt.errors import Argument, Message, NmtError
from nmt.text.languages import base_language

log = logging.getLogger(__name__)

HeldOut = str | Path | Sequence[str | Path] | Rows | None

_LANGUAGE_CODE = r"[\w-]{1,35}"  # A code becomes part of a folder's name.
_SEPARATORS = "._-"  # One of these stands between a file's stem and its language.


@dataclass(frozen=True)
class Corpus:
    """The files to train on, any held-out sets that come with them, and their languages."""

    source: str  # Several languages are joined by commas.
    target: str
    train: Sequence[Part]
    held_out: dict[str, Sequence[Part]] = field(default_factory=dict)  # It has `valid` and `test`, if they are given.
    published: bool = False  # A named corpus is trusted, and keeps the pairs that its held-out sets repeat.

    @classmethod
    def from_parts(cls, train: Sequence[Part]) -> "Corpus":
        """A corpus without held-out sets, in the languages of its parts."""
        source = _join_languages([part.source for part in train], "source")
        target = _join_languages([part.target for part in train], "target")
        return cls(source, target, train)

    @property
    def directions(self) -> list[tuple[str, str]]:
        """The different pairs of source and target language in the training data, in order."""
        return list(dict.fromkeys(origin.languages for origin in self.origins("train")))

    def with_both_directions(self) -> "Corpus":
        """This corpus, with the opposite of each of its directions added to every split."""
        if not all(part.source and part.target for part in self.train):
            raise NmtError(
                "Both directions need the languages' names.",
                Message("Give ", Argument("source"), " and ", Argument("target"), "."),
            )
        held_out: dict[str, Sequence[Part]] = {
            split: add_reversed_parts(parts) for split, parts in self.held_out.items()
        }
        return replace(Corpus.from_parts(add_reversed_parts(self.train)), held_out=held_out, published=self.published)

    def origins(self, split: str) -> list[Origin]:
        """The origin of each of the split's files."""
        parts = self.train if split == "train" else self.held_out[split]
        is_multilingual = "," in self.source + self.target
        return assign_origins(parts, None if is_multilingual else (self.source, self.target))


@dataclass(frozen=True)
class ReadOptions:
    """What the user has said about how to read the files."""

    source: str | None = None
    target: str | None = None
    columns: str | None = None
    encoding: str | None = None
    unconfirmed: bool = False
    both_directions: bool = False

    def read_parts(self, paths: Sequence[Path | InputFile]) -> list[Part]:
        """Open the files in the direction, or the several directions, that these options name."""
        options: dict[str, Any] = {"columns": self.columns, "encoding": self.encoding, "unconfirmed": self.unconfirmed}
        sources, targets = parse_languages(self.source), parse_languages(self.target)
        if len(sources) > 1 or len(targets) > 1:
            return read_directions(paths, self.source, self.target, **options)
        source = sources[0] if sources else None
        target = targets[0] if targets else None
        return read_pairs(paths, source=source, target=target, **options)


def training_inputs(inputs: Sequence[str | Path | Rows]) -> list[Path | InputFile]:
    """Turn names into paths, and pairs in memory into files that are called `pairs`, `pairs-2` and so on."""
    files: list[Path | InputFile] = []
    in_memory = 0
    for item in inputs:
        if isinstance(item, str | os.PathLike):
            files.append(Path(item))
        else:
            in_memory += 1
            files.append(input_from_rows(item, "pairs" if in_memory == 1 else f"pairs-{in_memory}"))
    return files


def held_out_inputs(held_out: HeldOut, split: str) -> list[Path | InputFile]:
    """The inputs for a held-out set, which may be given as one name, as several, or as pairs in memory."""
    if held_out is None:
        return []
    if isinstance(held_out, Mapping):
        return [input_from_rows(held_out, split)]
    items: list[Any] = [held_out] if isinstance(held_out, str | os.PathLike) else list(held_out)
    if all(isinstance(item, str | os.PathLike) for item in items):
        return list(dict.fromkeys(Path(item) for item in items if item))
    return [input_from_rows(items, split)]


def paths_on_disk(inputs: Iterable[Path | InputFile]) -> list[Path]:
    """The inputs that are not pairs in memory."""
    return [item for item in inputs if isinstance(item, Path)]


def open_corpus(paths: Sequence[Path | InputFile], options: ReadOptions) -> Corpus:
    """Open the training files, which must have pairs for every language that was asked for."""
    parts = _read_training_parts(paths, options)
    for side in ("source", "target"):
        present = {base_language(getattr(part, side) or "") for part in parts}
        for tag in parse_languages(getattr(options, side)):
            if base_language(tag) not in present:
                raise NmtError(
                    f"No input has pairs with {tag} as the {side}.",
                    Message("Add some, or correct ", Argument(side), "."),
                )
    corpus = Corpus.from_parts(parts)
    return corpus.with_both_directions() if options.both_directions else corpus


def find_held_out_files(
    path: Path | InputFile, split: str, corpus: Corpus, training_paths: Sequence[Path]
) -> Sequence[Path | InputFile]:
    """The files that `path` stands for: a file or folder of pairs, or the sides whose names begin with it."""
    if isinstance(path, InputFile):
        return [path]
    argument = Argument(split, str(path))
    languages = parse_languages(f"{corpus.source},{corpus.target}")
    if path.is_file() and path.suffix[1:] in languages:
        raise NmtError(
            Message(argument, " is one side."),
            Message("Give what both names share: ", Argument(split, str(path.with_suffix("")))),
        )
    if path.exists() and not path.is_dir():
        return [path]
    if sides := _files_with_prefix(path, languages, training_paths):
        return sides
    if path.is_dir():
        return [path]
    source, target = corpus.directions[0]
    raise NmtError(
        Message(argument, f": there is no such file, nor both of {path}.{source} and {path}.{target}."),
        "Give a file of pairs, or what two files' names share before the language.",
    )


def open_held_out(paths: Sequence[Path | InputFile], corpus: Corpus, options: ReadOptions) -> Sequence[Part]:
    """Open the files of a held-out set, in the directions that the corpus trains."""
    source = options.source or corpus.train[0].source
    target = options.target or corpus.train[0].target
    parts = replace(options, source=source, target=target).read_parts(paths)
    directions = corpus.directions
    if len(directions) == 1:
        return parts
    if options.both_directions:
        parts = add_reversed_parts(parts)
    parts = [part for part in parts if (part.source, part.target) in directions]
    if not parts:
        raise NmtError(
            f"{paths[0]} has no pairs in a direction that is trained.", "Name another file, or leave it out."
        )
    return parts


def _read_training_parts(paths: Sequence[Path | InputFile], options: ReadOptions) -> list[Part]:
    """The parts of any prepared data among the inputs, and then those of the files, in the same languages."""
    folders = [path for path in paths_on_disk(paths) if (path / RECORD).is_file()]
    if not folders:
        return options.read_parts(paths)
    prepared = [part for folder in folders for part in _prepared_parts(PreparedData.open(folder), options)]
    files = [path for path in paths if path not in folders]
    if not files:
        return prepared
    source = options.source or ",".join(part.source or "" for part in prepared)
    target = options.target or ",".join(part.target or "" for part in prepared)
    parts = replace(options, source=source, target=target).read_parts(files)
    named = [
        replace(part, source=part.source or parts[0].source, target=part.target or parts[0].target) for part in prepared
    ]
    return named + parts


def _prepared_parts(data: PreparedData, options: ReadOptions) -> list[Part]:
    """The training pairs of prepared data, as far as they are in the languages that `options` names."""
    parts = training_parts(data)
    for side in SIDES:
        if wanted := set(map(base_language, parse_languages(getattr(options, side)))):
            parts = [part for part in parts if base_language(getattr(part, side) or "") in {*wanted, ""}]
    if not parts:
        raise NmtError(
            f"{data.folder} is prepared data from {data.source_language} to {data.target_language}.",
            Message("Leave it out, or correct ", Argument("source"), " and ", Argument("target"), "."),
        )
    return parts


def _files_with_prefix(prefix: Path, languages: Sequence[str], training_paths: Sequence[Path]) -> list[Path]:
    """The files named `prefix` plus the corpus's languages, or else plus the training files' endings, if any exist."""
    stem = prefix.name.rstrip(_SEPARATORS)
    candidates = prefix.parent.glob(f"{glob.escape(stem)}[{_SEPARATORS}]*")
    # Where two files have the same ending, the shorter name comes later, and so wins.
    longest_first = sorted(candidates, key=lambda path: (-len(path.name), path))
    by_ending = {_ending(path): path for path in longest_first if _stem(path) == stem}

    endings = [ending for ending in map(base_language, languages) if ending in by_ending]
    if len(endings) < 2:
        endings = [_ending(path) for path in training_paths]
    if not all(ending in by_ending for ending in endings):
        return []
    return [by_ending[ending] for ending in dict.fromkeys(endings)]


def _ending(path: Path) -> str:
    """What tells a file from its other side: the language in its name, or else its suffix."""
    _, language = split_language(path.name)
    return base_language(language or file_extension(path.name))


def _stem(path: Path) -> str:
    """What a file's name has in common with that of its other side."""
    stem, language = split_language(path.name)
    if not language:
        stem = stem.removesuffix(f".{file_extension(path.name)}")
    return stem.rstrip(_SEPARATORS)


def _join_languages(languages: Sequence[str | None], side: str) -> str:
    return ",".join(_checked_language(language, side) for language in dict.fromkeys(languages))


def _checked_language(language: str | None, side: str) -> str:
    """The language if it is a plausible code, or the name of the side if nothing names a language."""
    if not language:
        log.info(
            Message(f"Nothing names the {side} language, so it is called {side!r}. ", Argument(side), " names it.")
        )
        return side
    if not re.fullmatch(_LANGUAGE_CODE, language):
        raise NmtError(
            f"{language[:40]!r} is not a language.", Message("Give a code such as ", Argument(side, "en"), ".")
        )
    return language
