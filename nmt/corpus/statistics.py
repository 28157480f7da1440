"""The account of what became of each pair, and the warnings that follow from it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import BinaryIO

import numpy as np

from nmt.corpus.chunks import Chunk, Mending, SentencePair, Verdict
from nmt.corpus.diagnosis import MAX_EXAMPLES, format_examples
from nmt.corpus.noise import KEEP_AS_IT_IS
from nmt.corpus.readers import Part
from nmt.corpus.report import FileCounts
from nmt.errors import Argument, Hint, Message, MessageLike, NmtError, Topic
from nmt.system.records import to_json

_LARGE_SHARE = 0.1
_TOKENIZED_FILE_SHARE = 0.5
_MAX_NOISE_PER_KEPT_PAIR = 3
_MIN_PAIRS_TO_REFUSE = 5
_NOISE = (Verdict.GARBLED, Verdict.TOKENISED, Verdict.COPY, Verdict.WRONG_LANGUAGE, Verdict.MISALIGNED)
# For each verdict, this says what the dropped pairs have in common, and what to do if they are many.
_DROP_EXPLANATIONS: dict[Verdict, MessageLike] = {
    Verdict.EMPTY: Message("have an empty side. Check that the right files and ", Argument("columns"), " were read"),
    Verdict.TOO_LONG: Message("are too long. Split them into sentences, or raise ", Argument("max_length")),
    Verdict.LENGTH_RATIO: Message(
        "have sides of very different length. Check the alignment, or raise ", Argument("max_ratio")
    ),
    Verdict.REPEATED: "repeat an earlier pair, so the corpus is smaller than it looks",
    Verdict.GARBLED: Message("have garbled characters. Check ", Argument("encoding"), ", or export the file again"),
    Verdict.TOKENISED: "are tokenised already. Give the raw text",
    Verdict.COPY: "have the same text on both sides",
    Verdict.WRONG_LANGUAGE: "have a side in another language",
    Verdict.MISALIGNED: "have sides that do not translate each other",
    Verdict.HELD_OUT_SOURCE: Message(
        "share their source with a held-out pair. Give ", Argument("valid"), " and ", Argument("test"), " to keep them"
    ),
    Verdict.HELD_OUT_SENTENCE: "share a sentence with a held-out pair, which would inflate the scores",
    Verdict.SENTENCE_IN_VALIDATION_SET: Message(
        "share a sentence with the validation set. Give ", Argument("valid"), " other sentences"
    ),
    Verdict.SENTENCE_IN_TEST_SET: Message(
        "share a sentence with the test set. Give ", Argument("test"), " other sentences"
    ),
}


class CleaningStatistics:
    """Counts the pairs of each part, and writes the dropped ones and the cleaned ones to files with their reasons."""

    def __init__(self, parts: Sequence[Part], dropped_file: BinaryIO, cleaned_file: BinaryIO) -> None:
        self.read = [0] * len(parts)
        self.kept = [0] * len(parts)  # These passed cleaning, before any were held out or counted in pieces.
        self.written = [0] * len(parts)
        self.kept_characters = 0
        self._parts = parts
        self._dropped_file = dropped_file
        self._dropped: Counter[tuple[int, Verdict]] = Counter()  # The keys are a part's index and a verdict.
        self._examples: defaultdict[tuple[int, Verdict], list[SentencePair]] = defaultdict(list)
        self._cleaned_file = cleaned_file
        self._cleaned: Counter[tuple[int, Mending]] = Counter()

    def record_chunk(self, chunk: Chunk) -> None:
        """Count a chunk that has just been cleaned."""
        self.read[chunk.part_index] += chunk.size
        self.kept[chunk.part_index] += int(chunk.kept.sum())
        self.kept_characters += chunk.kept_characters
        self._record_repairs(chunk)
        self.record_drops(chunk, chunk.verdicts)

    def record_drops(self, chunk: Chunk, verdicts: np.ndarray) -> None:
        """Count and write out the pairs of the chunk that `verdicts` does not keep."""
        is_dropped = verdicts != Verdict.KEPT
        for pair, verdict in zip(chunk.pairs(is_dropped), map(Verdict, verdicts[is_dropped].tolist()), strict=True):
            key = chunk.part_index, verdict
            self._dropped[key] += 1
            if self._dropped[key] <= MAX_EXAMPLES:
                self._examples[key].append(pair)
            self._write(self._dropped_file, verdict.reason, chunk, pair)

    def cleaned_by_reason(self) -> dict[str, int]:
        """The number of pairs that were cleaned of each fault that occurred. Some may have been dropped afterwards."""
        totals: Counter[Mending] = Counter()
        for (_, mending), count in self._cleaned.items():
            totals[mending] += count
        return {mending.value: totals[mending] for mending in Mending if totals[mending]}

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
                yield self._describe_drops(index, verdict)
        for index, part in enumerate(self._parts):
            swapped, read = self._cleaned[index, Mending.SWAPPED_SIDES], self.read[index]
            if swapped > _LARGE_SHARE * read and not part.is_reversed:
                yield f"{part.name}: {swapped:,} of {read:,} pairs had their sides swapped, and were turned round."
        for part, read in zip(self._parts, self.read, strict=True):
            gave_few_pairs = read == 0 or part.skipped.total() > read
            if gave_few_pairs and not part.is_reversed:
                reasons = "".join(f"; {count:,} skipped as {reason}" for reason, count in part.skipped.items())
                yield Message(f"{part.name} gave only {read:,} pairs{reasons}.", Hint(Topic.SEE_THE_PAIRS))

    def check_noise(self, warnings: Sequence[MessageLike]) -> None:
        """Refuse a file that is tokenised, or a corpus that is mostly noise. What is left of either is no better."""
        for index, part in enumerate(self._parts):
            tokenized = self._dropped[index, Verdict.TOKENISED]
            if tokenized >= max(_MIN_PAIRS_TO_REFUSE, _TOKENIZED_FILE_SHARE * (tokenized + self.kept[index])):
                examples = format_examples(self._examples[index, Verdict.TOKENISED])
                raise NmtError(
                    f"{part.name} is tokenised already. The model would write and expect such text, and its BLEU "
                    "would not compare with others'.",
                    Message("Give the raw text. ", KEEP_AS_IT_IS, examples),
                )
        noise = Counter({key: count for key, count in self._dropped.items() if key[1] in _NOISE})
        if noise.total() >= max(_MIN_PAIRS_TO_REFUSE, _MAX_NOISE_PER_KEPT_PAIR * sum(self.kept)):
            [(commonest, _)] = noise.most_common(1)
            details = [Message("\n", line) for line in (*warnings[:1], self._describe_drops(*commonest))]
            raise NmtError("Most of the pairs are noise.", Message("Mend the files. ", KEEP_AS_IT_IS, *details))

    def _describe_drops(self, index: int, verdict: Verdict) -> Message:
        count, read = self._dropped[index, verdict], self.read[index]
        return Message(
            f"{self._parts[index].name}: {count:,} of {read:,} pairs ({count / read:.0%}) were dropped because they ",
            _DROP_EXPLANATIONS[verdict],
            "." + format_examples(self._examples[index, verdict]),
        )

    def _record_repairs(self, chunk: Chunk) -> None:
        rows = np.array([repair.row for repair in chunk.repairs])
        sides = chunk.source.lines(rows), chunk.target.lines(rows)
        for repair, source, target in zip(chunk.repairs, *sides, strict=True):
            self._cleaned[chunk.part_index, repair.mending] += 1
            pair = SentencePair(source, target, chunk.first_line + repair.row)
            before = {"source_before": repair.source, "target_before": repair.target}
            self._write(self._cleaned_file, repair.mending.value, chunk, pair, **before)

    def _write(self, file: BinaryIO, reason: str, chunk: Chunk, pair: SentencePair, **more: str) -> None:
        name = self._parts[chunk.part_index].name
        record = {"reason": reason, "file": name, "line": pair.line, "source": pair.source, "target": pair.target}
        file.write(to_json(record | more).encode(errors="backslashreplace") + b"\n")


def count_skipped(parts: Sequence[Part]) -> Counter[str]:
    """The entries that the readers of these parts have skipped, by reason."""
    return sum((part.skipped for part in parts), Counter[str]())
