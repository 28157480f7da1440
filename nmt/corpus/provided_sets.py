"""Validation and test sets that come with the corpus or from the user, and their overlap with other data."""

from collections.abc import Iterator, Sequence

import numpy as np

from nmt.corpus.chunks import Chunk, SentencePair, Verdict, isin_sorted
from nmt.corpus.diagnosis import FileSample, format_examples, misalignment_warning
from nmt.corpus.misalignment import EXAMPLE_OFFSET, find_misalignments
from nmt.corpus.parts import Origin
from nmt.corpus.prepared import HELD_OUT
from nmt.corpus.readers import Part
from nmt.corpus.statistics import count_skipped
from nmt.errors import Argument, Message, MessageLike, NmtError

_TITLES = {"valid": "validation", "test": "test"}
_VERDICTS = {"valid": Verdict.SOURCE_IN_VALIDATION_SET, "test": Verdict.SOURCE_IN_TEST_SET}
_SAMPLE_PAIRS = 300
_TOLERATED_OVERLAP = 0.01  # Two sets may share this much, which allows for the odd stock phrase.


class ProvidedSet:
    """A held-out set that is kept exactly as it came, since filtering it would change what a score means."""

    def __init__(self, split: str, parts: Sequence[Part], origins: Sequence[Origin]) -> None:
        """Read the whole set. `origins` has one entry for each of `parts`."""
        self.split = split
        self.name = ", ".join(dict.fromkeys(part.name for part in parts))
        files = [FileSample(origin, part.name, _read_part(part)) for origin, part in zip(origins, parts, strict=True)]
        self.pairs = [pair for file in files for pair in file.pairs]
        self.pairs_by_origin = [(file.origin, file.pairs) for file in files]
        self.chunk = _as_chunk(self.pairs)
        if not (self.chunk.source.widths.any() and self.chunk.target.widths.any()):
            raise NmtError(
                f"The {_TITLES[split]} set {self.name} is empty.",
                Message("Leave out ", Argument(split), " to draw one."),
            )

        # A reversed copy of a file would only repeat the warnings of its original.
        self._original_files = [file for file, part in zip(files, parts, strict=True) if not part.is_reversed]
        self._has_reversed_files = any(part.is_reversed for part in parts)
        self._skipped = count_skipped([part for part in parts if not part.is_reversed])
        self._sorted_source_hashes = np.sort(self.chunk.source.hashes)
        self._source_in_training = np.zeros(len(self.pairs), bool)
        self._pair_in_training = np.zeros(len(self.pairs), bool)

    def record_overlap(self, training: Chunk) -> None:
        """Note which of this set's sources, and which of its whole pairs, are among the chunk's kept pairs."""
        kept = training.kept
        self._source_in_training |= isin_sorted(self.chunk.source.hashes, np.sort(training.source.hashes[kept]))
        self._pair_in_training |= isin_sorted(self.chunk.hashes, np.sort(training.hashes[kept]))

    def exclude_from(self, training: Chunk) -> None:
        """Drop from the chunk every translation of this set's sources."""
        shares_source = isin_sorted(training.source.hashes, self._sorted_source_hashes)
        training.verdicts[training.kept & shares_source] = _VERDICTS[self.split]

    def overlap(self) -> tuple[int, int]:
        """How many of this set's sources, and how many of its whole pairs, were also in the training data."""
        return int(self._source_in_training.sum()), int(self._pair_in_training.sum())

    def samples(self) -> list[FileSample]:
        """The first pairs of each file."""
        return [file._replace(pairs=file.pairs[:_SAMPLE_PAIRS]) for file in self._original_files]

    def misalignment_warnings(self) -> Iterator[MessageLike]:
        for file in self._original_files:
            if not file.pairs:
                continue
            for misalignment in find_misalignments(_as_chunk(file.pairs).length_features):
                first_row = misalignment.first_line - 1
                yield misalignment_warning(file.name, misalignment, file.pairs[first_row + EXAMPLE_OFFSET :])

    def content_warnings(self) -> Iterator[MessageLike]:
        """Yield warnings about entries that were skipped, and about sentences that the training data had too."""
        title = _TITLES[self.split]
        for reason, count in self._skipped.items():
            if reason != "above the header":
                yield f"The {title} set is not all of {self.name}: {count:,} skipped as {reason}."

        shared_sources, shared_pairs = self.overlap()
        tolerated = 0 if self.split == "test" else _TOLERATED_OVERLAP * len(self.pairs)
        if shared_sources > tolerated:
            directions = ", counting both directions," if self._has_reversed_files else ""
            examples = format_examples(self.chunk.pairs(self._source_in_training))
            yield (
                f"{shared_sources:,} of the {len(self.pairs):,} {title} sentences{directions} were also in the "
                f"training data, {shared_pairs:,} of them with the same translation. Every training pair with such a "
                f"source was dropped, as it would inflate the scores.{examples}"
            )


def shared_sentence_warnings(provided_sets: Sequence[ProvidedSet]) -> Iterator[MessageLike]:
    """Yield a warning if both sets were provided, and the test set repeats the validation set."""
    if len(provided_sets) != len(HELD_OUT):
        return
    valid, test = provided_sets
    shared = test.chunk.pairs(np.isin(test.chunk.source.hashes, valid.chunk.source.hashes))
    if len(shared) > _TOLERATED_OVERLAP * len(test.pairs):
        yield Message(
            f"{len(shared):,} of the {len(test.pairs):,} test sentences ({test.name}) are also in the "
            f"validation set ({valid.name}). Settings are chosen on that set, so the test score would flatter "
            "the model. Give ",
            Argument("test"),
            f" other sentences.{format_examples(shared)}",
        )


def _read_part(part: Part) -> list[SentencePair]:
    rows = (row for sources, targets in part.batches() for row in zip(sources, targets, strict=True))
    return [SentencePair(source, target, line) for line, (source, target) in enumerate(rows, 1)]


def _as_chunk(pairs: Sequence[SentencePair]) -> Chunk:
    return Chunk.from_lines([pair.source for pair in pairs], [pair.target for pair in pairs])
