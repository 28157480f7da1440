"""The account of what became of each pair, and the warnings that follow from it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from nmt.corpus.alignment import Slip, find_slips
from nmt.corpus.cleaning import Chunk, Pair, Verdict
from nmt.corpus.diagnosis import examples
from nmt.corpus.readers import Part
from nmt.errors import Argument, Call, Hint, Message, MessageLike, Topic
from nmt.system.records import to_json

_LARGE_SHARE = 0.1
# For each verdict, what the dropped pairs have in common, and what to do if they are many.
_LARGE_DROPS: dict[Verdict, MessageLike] = {
    Verdict.EMPTY: Message("have an empty side. Check that the right files and ", Argument("columns"), " were read"),
    Verdict.TOO_LONG: Message("are too long. Split them into sentences, or raise ", Argument("max_length")),
    Verdict.LENGTH_RATIO: Message(
        "have sides of very different length. Check the alignment, or raise ", Argument("max_ratio")
    ),
    Verdict.REPEATED: "repeat an earlier pair, so the corpus is smaller than it looks",
    Verdict.HELD_OUT_SOURCE: Message(
        "share their source with a held-out pair. Give ", Argument("valid"), " and ", Argument("test"), " to keep them"
    ),
    Verdict.SOURCE_IN_VALIDATION_SET: Message(
        "share their source with the validation set. Give ", Argument("valid"), " other sentences"
    ),
    Verdict.SOURCE_IN_TEST_SET: Message(
        "share their source with the test set. Give ", Argument("test"), " other sentences"
    ),
    Verdict.HELD_OUT_PAIR_REVERSED: "have a held-out source as their target, which would inflate the scores",
    Verdict.HELD_OUT_IN_ANOTHER_DIRECTION: "share a sentence with a held-out pair, which would inflate the scores",
}


@dataclass(frozen=True)
class FileCounts:
    """What became of the pairs of one file, or of two that are aligned: `read` is the sum of the last three."""

    name: str
    skipped: int
    read: int
    dropped: int
    held_out: int
    train: int


@dataclass(frozen=True)
class PrepareReport:
    """What `prepare` made. Every pair that was `read` is in `pairs["train"]`, `held_out` or `dropped`."""

    folder: Path
    source_language: str
    target_language: str
    read: int
    skipped: dict[str, int]  # entries that were no pairs, such as fuzzy ones, by reason
    dropped: dict[str, int]  # by reason
    held_out: int  # pairs taken out of those read, for a validation or test set that was not given
    pairs: dict[str, int]  # in train, valid and test
    overlap: dict[str, tuple[int, int]]  # for a given set: how many of its sources, and whole pairs, were `read` too
    vocabulary_size: int
    warnings: list[str]
    next_step: Call  # How to train on this data.
    files: list[FileCounts]  # for each of the training files
    parts: dict[str, int]  # the training pairs, under the names that `training.weights` takes
    unknown_share: float | None = None  # of the pieces in a sample, by a pretrained vocabulary as it came
    added_characters: str = ""  # that it gained


class Ledger:
    """Counts the pairs of each part, and saves the dropped ones with their reason."""

    def __init__(self, parts: Sequence[Part], file: BinaryIO) -> None:
        self.parts, self.file = parts, file
        self.read, self.kept, self.written = ([0] * len(parts) for _ in range(3))
        self.characters = 0
        self.dropped: Counter[tuple[int, Verdict]] = Counter()
        self._examples: defaultdict[tuple[int, Verdict], list[Pair]] = defaultdict(list)
        self._shapes: list[list[np.ndarray]] = [[] for _ in parts]

    def enter(self, chunk: Chunk) -> None:
        self.read[chunk.part] += len(chunk.verdicts)
        self.kept[chunk.part] += int(chunk.kept.sum())
        self.characters += sum(int(side.widths[chunk.kept].sum()) for side in (chunk.source, chunk.target))
        self._shapes[chunk.part].append(chunk.shapes)
        self.drop(chunk, chunk.verdicts)

    def drop(self, chunk: Chunk, verdicts: np.ndarray) -> None:
        for pair, verdict in zip(chunk.pairs(verdicts > 0), map(Verdict, verdicts[verdicts > 0].tolist()), strict=True):
            self.dropped[chunk.part, verdict] += 1
            if self.dropped[chunk.part, verdict] <= 2:
                self._examples[chunk.part, verdict].append(pair)
            place = {"reason": verdict.reason, "file": self.parts[chunk.part].name, "line": pair.line}
            record = to_json({**place, "source": pair.source, "target": pair.target})
            self.file.write(record.encode(errors="backslashreplace") + b"\n")

    def by_reason(self) -> dict[str, int]:
        counts = {verdict.reason: sum(n for (_, v), n in self.dropped.items() if v == verdict) for verdict in Verdict}
        return {reason: count for reason, count in counts.items() if count}

    def by_file(self) -> list[FileCounts]:
        files, several = [], len({(part.source, part.target) for part in self.parts}) > 1
        for number, (part, read, written) in enumerate(zip(self.parts, self.read, self.written, strict=True)):
            dropped = sum(self.dropped[number, verdict] for verdict in Verdict)
            name = f"{part.name} ({part.source}-{part.target})" if several else part.name
            files.append(FileCounts(name, part.skipped.total(), read, dropped, read - dropped - written, written))
        return files

    def skipped(self) -> Counter[str]:
        return sum((part.skipped for part in self.parts), Counter())

    def large_drops(self) -> Iterator[MessageLike]:
        for (part, verdict), count in sorted(self.dropped.items()):
            if count > _LARGE_SHARE * self.read[part] and not self.parts[part].is_turned:
                yield Message(
                    f"{self.parts[part].name}: {count:,} of {self.read[part]:,} pairs ({count / self.read[part]:.0%}) "
                    "were dropped because they ",
                    _LARGE_DROPS[verdict],
                    "." + examples(self._examples[part, verdict]),
                )
        for each, read in zip(self.parts, self.read, strict=True):
            if not (each.is_turned or (read and each.skipped.total() <= read)):
                reasons = "".join(f"; {count:,} skipped as {reason}" for reason, count in each.skipped.items())
                yield Message(f"{each.name} gave only {read:,} pairs{reasons}.", Hint(Topic.SEE_THE_PAIRS))

    def slips(self) -> list[tuple[int, Slip]]:
        shapes = ((part, np.concatenate(shapes, axis=1)) for part, shapes in enumerate(self._shapes) if shapes)
        return [(part, slip) for part, shape in shapes if not self.parts[part].is_turned for slip in find_slips(shape)]


def slip_warning(name: str, slip: Slip, pairs: Sequence[Pair]) -> str:
    if slip.shift is None:
        symptom = "the lengths of the two sides no longer agree"
    else:
        lines = f"{abs(slip.shift)} line{'s' * (abs(slip.shift) > 1)}"
        symptom = f"each translation seems to stand {lines} {'below' if slip.shift > 0 else 'above'} its source"
    extent = f"to about line {slip.last_line:,}" if slip.last_line else "on"
    return (
        f"{name}: the sides slip out of alignment near line {slip.line:,}. From there {extent}, {symptom}. "
        f"Look for a missing or extra line, and prepare the data again.{examples(pairs)}"
    )
