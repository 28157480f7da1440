"""The prepared data set on disk: training pairs as memory-mapped ids, held-out pairs as text."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NotRequired, TypedDict

import numpy as np

from nmt.corpus.parts import WHOLE, NamedPart, Origin, laid_out
from nmt.errors import Argument, Call, Message, NmtError
from nmt.families.loading import load_vocabulary
from nmt.store import runs
from nmt.system import manifest
from nmt.system.checks import Count
from nmt.system.outputs import recover
from nmt.system.records import DamagedFileError, read_record, to_json, write_record
from nmt.vocabulary import Vocabulary

FORMAT_VERSION = 2
RECORD = "prepared.json"
SIDES = ("source", "target")
HELD_OUT = ("valid", "test")
OFFSET_TYPE = np.dtype("<i8")
DROPPED = "dropped.jsonl"

_DATA_FILES = [f"train.{side}.{kind}" for side in SIDES for kind in ("ids", "offsets")]
_DATA_FILES += [f"{split}.{side}.txt" for split in HELD_OUT for side in SIDES]


class _PartRecord(TypedDict):
    name: str
    source: str
    target: str
    pairs: Count


class _PartsRecord(TypedDict):
    train: list[_PartRecord]
    valid: list[_PartRecord]
    test: list[_PartRecord]


class _PreparedRecord(TypedDict):
    source: str
    target: str
    pairs: Count
    longest: Count
    fingerprint: str
    bytes: dict[str, Count]
    parts: NotRequired[_PartsRecord]  # Data of a single part has none.


Counts = dict[str, list[tuple[Origin, int]]]  # for each split, its parts in order


@dataclass(frozen=True)
class Side:
    """Sentence `i` is `ids[offsets[i] : offsets[i + 1]]`, without an end-of-sentence id."""

    ids: np.ndarray
    offsets: np.ndarray

    def lengths(self) -> np.ndarray:
        lengths = np.empty(len(self.offsets) - 1, np.uint16)  # subtracting into it spares a copy four times its size
        return np.subtract(self.offsets[1:], self.offsets[:-1], out=lengths, casting="unsafe")


@dataclass(frozen=True)
class PreparedData:
    folder: Path
    source_language: str  # several are joined by commas
    target_language: str
    vocabulary: Vocabulary
    fingerprint: str  # changes if and only if the content does
    pairs: int
    longest: int  # pieces in the longest training sentence of either side
    source: Side
    target: Side
    counts: Counts  # empty in version 1

    @classmethod
    def open(cls, folder: Path | str) -> "PreparedData":
        """Map the data into memory, in a time that does not depend on its size. `check` looks at the content."""
        folder = Path(folder)
        recover(folder)
        if not (folder / RECORD).is_file():
            state = f"is not prepared data (it has no {RECORD})" if folder.exists() else "does not exist"
            raise NmtError(
                f"{folder} {state}.", Message("Make it with ", Call("prepare", "CORPUS_OR_FILES", out=folder), ".")
            )
        record = read_record(folder / RECORD, FORMAT_VERSION, _PreparedRecord)
        vocabulary = load_vocabulary(folder)
        try:
            for name in _DATA_FILES:
                if (found := (folder / name).stat().st_size) != (size := record["bytes"].get(name)):
                    raise ValueError(f"{name} has {found:,} bytes instead of the {size} in {RECORD}")
            source, target = (
                Side(
                    np.memmap(folder / f"train.{side}.ids", id_type(vocabulary), mode="r"),
                    np.memmap(folder / f"train.{side}.offsets", OFFSET_TYPE, mode="r"),
                )
                for side in SIDES
            )
            languages = record["source"], record["target"]
            facts = record["fingerprint"], record["pairs"], record["longest"]
            return cls(folder, *languages, vocabulary, *facts, source, target, _counts(record))
        except (OSError, ValueError) as error:
            raise _damaged(folder, str(error)) from error

    def check(self, names: Sequence[str] = _DATA_FILES) -> None:
        """Make sure that these files, by default all that are ever read, hold what was written."""
        if (written := manifest.read(self.folder)) is None:
            if not self._fits_fingerprint:
                suspects = list(self._implausible()) or [RECORD, *_DATA_FILES]
                raise _damaged(self.folder, f"{' or '.join(suspects)} has changed since it was prepared")
        elif altered := manifest.altered(self.folder, {name: written.get(name, "") for name in (RECORD, *names)}):
            raise _damaged(self.folder, f"{altered[0]} no longer has its checksum in {manifest.NAME}")

    @property
    def is_multilingual(self) -> bool:
        return "," in self.source_language + self.target_language

    def path(self, split: str, side: str) -> Path:
        return self.folder / f"{split}.{side}.txt"

    def text(self, split: str) -> tuple[list[str], list[str]]:
        """The sources and references of `valid` or `test`, as they were given."""
        self.check([self.path(split, side).name for side in SIDES])
        sources, references = (self.path(split, side).read_bytes().decode().split("\n")[:-1] for side in SIDES)
        return sources, references

    def parts(self, split: str) -> list[NamedPart]:
        if self.counts:
            return laid_out(self.counts[split])
        pairs = self.pairs if split == "train" else len(self.text(split)[0])
        return laid_out([(Origin(WHOLE, self.source_language, self.target_language), pairs)])

    def asking_for(self, parts: Sequence[NamedPart]) -> dict[str, Any]:
        """The options that make a model of this data translate these parts. Data of one direction needs none."""
        if not self.is_multilingual:
            return {}
        found = {side: {getattr(part.origin, side) for part in parts} for side in SIDES}
        return {side: languages.pop() for side, languages in found.items() if len(languages) == 1}

    @cached_property
    def _fits_fingerprint(self) -> bool:
        """Without a manifest, all files can only be checked together."""
        found = _fingerprint(self.folder, self.vocabulary, self.source_language, self.target_language, self.counts)
        counts = len(self.source.offsets) - 1, max(side.lengths().max() for side in (self.source, self.target))
        return (found, *counts) == (self.fingerprint, self.pairs, self.longest)

    def _implausible(self) -> Iterator[str]:
        """The files that `prepare` cannot have written as they are."""
        size = max(len(self.vocabulary), self.vocabulary.source_size or 0)
        for name, side in zip(SIDES, (self.source, self.target), strict=True):
            if not 0 < side.ids.min() <= side.ids.max() < size:
                yield f"train.{name}.ids"
            if side.offsets[0] or side.offsets[-1] != len(side.ids) or (np.diff(side.offsets) <= 0).any():
                yield f"train.{name}.offsets"
            for path in (self.path(split, name) for split in HELD_OUT):
                if {"\0", "\ufffd"} & set(path.read_bytes().decode(errors="replace")):
                    yield path.name


def data_of(folder: Path) -> PreparedData:
    """The data that a run, or one of its checkpoints, was trained on."""
    instead = Message(Argument("input"), " and ", Argument("references"))
    run = folder.parent.parent if folder.parent.name == runs.CHECKPOINTS else folder
    if not runs.is_run(run):
        raise NmtError(f"{folder} is not a run, so it has no test set.", Message("Give the text with ", instead, "."))
    record = runs.read_run(run)["data"]
    # The relative path holds when the whole project has moved, the absolute one when only the run has.
    places = [place for place in ((run / record["relative"]).resolve(), Path(record["absolute"])) if place.is_dir()]
    for place in places:
        if (data := PreparedData.open(place)).fingerprint == record["fingerprint"]:
            return data
    problem = "has been prepared anew since" if places else "is gone"
    raise NmtError(
        f"{run} was trained on {record['absolute']}, which {problem}.",
        Message(
            "Run ",
            Call("prepare"),
            " again as before, with the release that ran it then, or give the text with ",
            instead,
            ".",
        ),
    )


def id_type(vocabulary: Vocabulary) -> np.dtype:
    return np.dtype("<u2" if max(len(vocabulary), vocabulary.source_size or 0) <= 2**16 else "<u4")


def seal(folder: Path, vocabulary: Vocabulary, *, source: str, target: str, counts: Counts, longest: int) -> None:
    """Add the vocabulary and the record that make a folder of ids and text prepared data."""
    pairs = sum(pairs for _, pairs in counts["train"])
    if all(len(parts) == 1 and parts[0][0].languages == (source, target) for parts in counts.values()):
        counts = {}
    record: dict[str, Any] = {"source": source, "target": target, "pairs": pairs, "longest": longest}
    record["fingerprint"] = _fingerprint(folder, vocabulary, source, target, counts)
    record["bytes"] = {name: (folder / name).stat().st_size for name in _DATA_FILES}
    vocabulary.save(folder)
    for split, parts in counts.items():
        record.setdefault("parts", {})[split] = [origin._asdict() | {"pairs": pairs} for origin, pairs in parts]
    write_record(folder / RECORD, FORMAT_VERSION, record)


def _counts(record: dict[str, Any]) -> Counts:
    counts: Counts = {split: [] for split in ("train", *HELD_OUT) if "parts" in record}
    for split, parts in counts.items():
        for part in record["parts"][split]:
            parts.append((Origin(part["name"], part["source"], part["target"]), part["pairs"]))
    return counts


def _fingerprint(folder: Path, vocabulary: Vocabulary, source: str, target: str, counts: Counts) -> str:
    content = [source, target, vocabulary.digest, *manifest.digests(folder, _DATA_FILES).values()]
    return hashlib.sha256(to_json([*content, counts] if counts else content).encode()).hexdigest()


def _damaged(folder: Path, how: str) -> NmtError:
    return DamagedFileError(
        f"The prepared data in {folder} is damaged: {how}.",
        Message("Restore it from a copy, or delete the folder and run ", Call("prepare"), " again."),
    )
