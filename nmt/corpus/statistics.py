"""The account of what became of each pair, and the warnings that follow from it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import BinaryIO

import numpy as np

from nmt.corpus.chunks import Chunk, SentencePair, Verdict
from nmt.corpus.diagnosis import MAX_EXAMPLES, format_examples
from nmt.corpus.misalignment import Misalignment, find_misalignments
from nmt.corpus.readers import Part
from nmt.corpus.report import FileCounts
from nmt.errors import Argument, Hint, Message, MessageLike, Topic
from nmt.system.records import to_json

_LARGE_SHARE = 0.1
# For each verdict, this says what the dropped pairs have in common, and what to do if they are many.
_DROP_EXPLANATIONS: dict[Verdict, MessageLike] = {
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


class CleaningStatistics:
    """Counts the pairs of each part, and writes the dropped ones to a file with their reason."""

    def __init__(self, parts: Sequence[Part], dropped_file: BinaryIO) -> None:
        self.read = [0] * len(parts)
        self.kept = [0] * len(parts)  # These passed cleaning, before any were held out or counted in pieces.
        self.written = [0] * len(parts)
        self.kept_characters = 0
        self._parts = parts
        self._dropped_file = dropped_file
        self._dropped: Counter[tuple[int, Verdict]] = Counter()  # The keys are a part's index and a verdict.
        self._examples: defaultdict[tuple[int, Verdict], list[SentencePair]] = defaultdict(list)
        self._length_features: list[list[np.ndarray]] = [[] for _ in parts]

    def record_chunk(self, chunk: Chunk) -> None:
        """Count a chunk that has just been cleaned."""
        self.read[chunk.part_index] += chunk.size
        self.kept[chunk.part_index] += int(chunk.kept.sum())
        self.kept_characters += sum(int(side.widths[chunk.kept].sum()) for side in (chunk.source, chunk.target))
        self._length_features[chunk.part_index].append(chunk.length_features)
        self.record_drops(chunk, chunk.verdicts)

    def record_drops(self, chunk: Chunk, verdicts: np.ndarray) -> None:
        """Count and write out the pairs of the chunk that `verdicts` does not keep."""
        name = self._parts[chunk.part_index].name
        is_dropped = verdicts != Verdict.KEPT
        for pair, verdict in zip(chunk.pairs(is_dropped), map(Verdict, verdicts[is_dropped].tolist()), strict=True):
            key = chunk.part_index, verdict
            self._dropped[key] += 1
            if self._dropped[key] <= MAX_EXAMPLES:
                self._examples[key].append(pair)
            record = {
                "reason": verdict.reason,
                "file": name,
                "line": pair.line,
                "source": pair.source,
                "target": pair.target,
            }
            self._dropped_file.write(to_json(record).encode(errors="backslashreplace") + b"\n")

    def dropped_by_reason(self) -> dict[str, int]:
        """The number of pairs that were dropped for each reason that occurred, in the order of `Verdict`."""
        totals: Counter[Verdict] = Counter()
        for (_, verdict), count in self._dropped.items():
            totals[verdict] += count
        return {verdict.reason: totals[verdict] for verdict in Verdict if totals[verdict]}

    def counts_by_file(self) -> list[FileCounts]:
        has_several_directions = len({(part.source, part.target) for part in self._parts}) > 1
        files = []
        for index, part in enumerate(self._parts):
            dropped = sum(self._dropped[index, verdict] for verdict in Verdict)
            counts = FileCounts(
                name=f"{part.name} ({part.source}-{part.target})" if has_several_directions else part.name,
                skipped=part.skipped.total(),
                read=self.read[index],
                dropped=dropped,
                held_out=self.read[index] - dropped - self.written[index],
                train=self.written[index],
            )
            files.append(counts)
        return files

    def loss_warnings(self) -> Iterator[MessageLike]:
        """Yield a warning wherever a large share of a file was dropped for one reason, or most of it was skipped."""
        for (index, verdict), count in sorted(self._dropped.items()):
            part, read = self._parts[index], self.read[index]
            if count > _LARGE_SHARE * read and not part.is_reversed:
                yield Message(
                    f"{part.name}: {count:,} of {read:,} pairs ({count / read:.0%}) were dropped because they ",
                    _DROP_EXPLANATIONS[verdict],
                    "." + format_examples(self._examples[index, verdict]),
                )
        for part, read in zip(self._parts, self.read, strict=True):
            gave_few_pairs = read == 0 or part.skipped.total() > read
            if gave_few_pairs and not part.is_reversed:
                reasons = "".join(f"; {count:,} skipped as {reason}" for reason, count in part.skipped.items())
                yield Message(f"{part.name} gave only {read:,} pairs{reasons}.", Hint(Topic.SEE_THE_PAIRS))

    def misalignments(self) -> Iterator[tuple[int, Misalignment]]:
        """Yield each misaligned stretch with the index of its part."""
        for index, features in enumerate(self._length_features):
            if features and not self._parts[index].is_reversed:
                for misalignment in find_misalignments(np.concatenate(features, axis=1)):
                    yield index, misalignment


def count_skipped(parts: Sequence[Part]) -> Counter[str]:
    """The entries that the readers of these parts have skipped, by reason."""
    return sum((part.skipped for part in parts), Counter[str]())
