"""The prepared data set on disk: training pairs as memory-mapped ids, held-out pairs as text."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NotRequired, TypedDict

import numpy as np

from nmt.corpus.parts import WHOLE_SPLIT, NamedPart, Origin, parts_from_counts
from nmt.errors import Argument, Call, Message, NmtError
from nmt.families.loading import load_vocabulary
from nmt.store import runs
from nmt.store.folders import earlier_folder
from nmt.system import manifest
from nmt.system.checks import Count
from nmt.system.outputs import recover
from nmt.system.records import DamagedFileError, read_record, to_json, write_record
from nmt.vocabulary import Vocabulary

FORMAT_VERSION = 2
RECORD = "prepared.json"
DROPPED = "dropped.jsonl"
CLEANED = "cleaned.jsonl"
SIDES = ("source", "target")
HELD_OUT = ("valid", "test")
OFFSET_TYPE = np.dtype("<i8")

_DATA_FILES = [
    *(f"train.{side}.{kind}" for side in SIDES for kind in ("ids", "offsets")),
    *(f"{split}.{side}.txt" for split in HELD_OUT for side in SIDES),
]

PartCounts = dict[str, list[tuple[Origin, int]]]  # Each split has its parts in order, with their numbers of pairs.


class _PartRecord(TypedDict):
    """One part of a split, as it is stored."""

    name: str
    source: str
    target: str
    pairs: Count


class _PartsRecord(TypedDict):
    """The parts of every split, as they are stored."""

    train: list[_PartRecord]
    valid: list[_PartRecord]
    test: list[_PartRecord]


class _PreparedRecord(TypedDict):
    """The content of `prepared.json`."""

    source: str
    target: str
    pairs: Count
    longest: Count
    fingerprint: str
    bytes: dict[str, Count]
    parts: NotRequired[_PartsRecord]  # Data of a single part has none.


@dataclass(frozen=True)
class Side:
    """The training sources or targets. Sentence `i` is `ids[offsets[i] : offsets[i + 1]]`, without an EOS token."""

    ids: np.ndarray
    offsets: np.ndarray

    def lengths(self) -> np.ndarray:
        """The number of pieces in each sentence."""
        lengths = np.empty(len(self.offsets) - 1, np.uint16)  # Subtracting into it spares a copy four times its size.
        return np.subtract(self.offsets[1:], self.offsets[:-1], out=lengths, casting="unsafe")


@dataclass(frozen=True)
class PreparedData:
    """A folder that `prepare` has written, opened for reading."""

    folder: Path
    source_language: str  # Several languages are joined by commas.
    target_language: str
    vocabulary: Vocabulary
    fingerprint: str  # This changes if and only if the content does.
    pairs: int
    longest: int  # This is the number of pieces in the longest training sentence of either side.
    source: Side
    target: Side
    counts: PartCounts  # This is empty in version 1, and for data of a single part.

    @classmethod
    def open(cls, folder: Path | str) -> "PreparedData":
        """Map the data into memory, in a time that does not depend on its size. `check` looks at the content."""
        folder = Path(folder)
        recover(folder)
        if not (folder / RECORD).is_file():
            state = f"is not prepared data (it has no {RECORD})" if folder.exists() else "does not exist"
            advice = Message("Make it with ", Call("prepare", "CORPUS_OR_FILES", out=folder), ".")
            raise NmtError(f"{folder} {state}.", advice)
        record = read_record(folder / RECORD, FORMAT_VERSION, _PreparedRecord)
        vocabulary = load_vocabulary(folder)
        try:
            _check_file_sizes(folder, record["bytes"])
            return cls(
                folder=folder,
                source_language=record["source"],
                target_language=record["target"],
                vocabulary=vocabulary,
                fingerprint=record["fingerprint"],
                pairs=record["pairs"],
                longest=record["longest"],
                source=_map_side(folder, "source", vocabulary),
                target=_map_side(folder, "target", vocabulary),
                counts=_read_counts(record),
            )
        except (OSError, ValueError) as error:
            raise _damage_error(folder, str(error)) from error

    def check(self, names: Sequence[str] = _DATA_FILES) -> None:
        """Make sure that these files, by default all that are ever read, hold what was written."""
        checksums = manifest.read(self.folder)
        if checksums is None:
            if not self._matches_fingerprint:
                suspects = list(self._implausible_files()) or [RECORD, *_DATA_FILES]
                raise _damage_error(self.folder, f"{' or '.join(suspects)} has changed since it was prepared")
            return
        altered = manifest.altered_files(self.folder, {name: checksums.get(name, "") for name in (RECORD, *names)})
        if altered:
            raise _damage_error(self.folder, f"{altered[0]} no longer has its checksum in {manifest.NAME}")

    @property
    def is_multilingual(self) -> bool:
        return "," in self.source_language + self.target_language

    def path(self, split: str, side: str) -> Path:
        """The text file of one side of `valid` or `test`."""
        return self.folder / f"{split}.{side}.txt"

    def text(self, split: str) -> tuple[list[str], list[str]]:
        """The sources and references of `valid` or `test`, as they were given."""
        paths = [self.path(split, side) for side in SIDES]
        self.check([path.name for path in paths])
        sources, references = (path.read_bytes().decode().split("\n")[:-1] for path in paths)
        return sources, references

    def parts(self, split: str) -> list[NamedPart]:
        """The parts of a split, in the order of their rows."""
        if self.counts:
            return parts_from_counts(self.counts[split])
        if split == "train":
            pairs = self.pairs
        else:
            sources, _ = self.text(split)
            pairs = len(sources)
        return parts_from_counts([(Origin(WHOLE_SPLIT, self.source_language, self.target_language), pairs)])

    def language_options(self, parts: Sequence[NamedPart]) -> dict[str, Any]:
        """The options that make a model of this data translate these parts. Data of one direction needs none."""
        if not self.is_multilingual:
            return {}
        options = {}
        for side in SIDES:
            languages = {getattr(part.origin, side) for part in parts}
            if len(languages) == 1:
                options[side] = languages.pop()
        return options

    @cached_property
    def _matches_fingerprint(self) -> bool:
        """Whether the files agree with the record. Without a manifest, they can only be checked all together."""
        languages = self.source_language, self.target_language
        fingerprint = _fingerprint(self.folder, self.vocabulary, *languages, self.counts)
        pairs = len(self.source.offsets) - 1
        longest = max(self.source.lengths().max(), self.target.lengths().max())
        return (fingerprint, pairs, longest) == (self.fingerprint, self.pairs, self.longest)

    def _implausible_files(self) -> Iterator[str]:
        """Yield the names of the files that `prepare` cannot have written as they are."""
        for name, side in zip(SIDES, (self.source, self.target), strict=True):
            if not 0 < side.ids.min() <= side.ids.max() < _id_count(self.vocabulary):
                yield f"train.{name}.ids"
            if side.offsets[0] != 0 or side.offsets[-1] != len(side.ids) or (np.diff(side.offsets) <= 0).any():
                yield f"train.{name}.offsets"
            for split in HELD_OUT:
                path = self.path(split, name)
                text = path.read_bytes().decode(errors="replace")
                if "\0" in text or "\ufffd" in text:
                    yield path.name


def open_training_data(folder: Path) -> PreparedData:
    """Open the data that a run, or one of its checkpoints, was trained on."""
    text_arguments = Message(Argument("input"), " and ", Argument("references"))
    run = folder.parent.parent if folder.parent.name == runs.CHECKPOINTS else folder
    if not runs.is_run(run):
        advice = Message("Give the text with ", text_arguments, ".")
        raise NmtError(f"{folder} is not a run, so it has no test set.", advice)

    record = runs.read_run(run)["data"]
    # The relative path holds when the whole project has moved, the absolute one when only the run has.
    candidates = [(run / record["relative"]).resolve(), Path(record["absolute"])]
    existing = [candidate for candidate in candidates if candidate.is_dir()]
    earlier = [earlier_folder(candidate, record["fingerprint"]) for candidate in existing]
    for candidate in filter(Path.is_dir, [*existing, *earlier]):
        data = PreparedData.open(candidate)
        if data.fingerprint == record["fingerprint"]:
            return data
    state = "has been prepared anew since" if existing else "is gone"
    prepare_again = Message("Run ", Call("prepare"), " again as before, with the release that ran it then")
    raise NmtError(
        f"{run} was trained on {record['absolute']}, which {state}.",
        Message(prepare_again, ", or give the text with ", text_arguments, "."),
    )


def id_type(vocabulary: Vocabulary) -> np.dtype:
    """The type that ids are stored in: 16 bits if that is enough for the vocabulary, and otherwise 32."""
    return np.dtype("<u2" if _id_count(vocabulary) <= 2**16 else "<u4")


def finalize_prepared_data(
    folder: Path, vocabulary: Vocabulary, *, source: str, target: str, counts: PartCounts, longest: int
) -> None:
    """Add the vocabulary and the record, which turn a folder of ids and text into prepared data."""
    training_pairs = sum(pairs for _, pairs in counts["train"])
    if all([origin.languages for origin, _ in parts] == [(source, target)] for parts in counts.values()):
        counts = {}  # Every split is a single part in the data's languages, so there is nothing to store.
    record: dict[str, Any] = {
        "source": source,
        "target": target,
        "pairs": training_pairs,
        "longest": longest,
        "fingerprint": _fingerprint(folder, vocabulary, source, target, counts),
        "bytes": {name: (folder / name).stat().st_size for name in _DATA_FILES},
    }
    if counts:
        record["parts"] = {
            split: [{**origin._asdict(), "pairs": pairs} for origin, pairs in parts] for split, parts in counts.items()
        }
    vocabulary.save(folder)
    write_record(folder / RECORD, FORMAT_VERSION, record)


def _id_count(vocabulary: Vocabulary) -> int:
    """The number of different ids on the side that has more."""
    return max(len(vocabulary), vocabulary.source_size or 0)


def _check_file_sizes(folder: Path, recorded_sizes: dict[str, int]) -> None:
    for name in _DATA_FILES:
        size = (folder / name).stat().st_size
        if size != recorded_sizes.get(name):
            raise ValueError(f"{name} has {size:,} bytes instead of the {recorded_sizes.get(name)} in {RECORD}")


def _map_side(folder: Path, side: str, vocabulary: Vocabulary) -> Side:
    ids = np.memmap(folder / f"train.{side}.ids", id_type(vocabulary), mode="r")
    offsets = np.memmap(folder / f"train.{side}.offsets", OFFSET_TYPE, mode="r")
    return Side(ids, offsets)


def _read_counts(record: dict[str, Any]) -> PartCounts:
    if "parts" not in record:
        return {}
    counts = {}
    for split in ("train", *HELD_OUT):
        parts = record["parts"][split]
        counts[split] = [(Origin(part["name"], part["source"], part["target"]), part["pairs"]) for part in parts]
    return counts


def _fingerprint(folder: Path, vocabulary: Vocabulary, source: str, target: str, counts: PartCounts) -> str:
    """A hash of everything that training and validation read."""
    content: list[object] = [
        source,
        target,
        vocabulary.digest,
        *manifest.compute_checksums(folder, _DATA_FILES).values(),
    ]
    if counts:
        content.append(counts)
    return hashlib.sha256(to_json(content).encode()).hexdigest()


def _damage_error(folder: Path, cause: str) -> NmtError:
    return DamagedFileError(
        f"The prepared data in {folder} is damaged: {cause}.",
        Message("Restore it from a copy, or delete the folder and run ", Call("prepare"), " again."),
    )
