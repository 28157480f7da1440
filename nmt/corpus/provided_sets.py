"""Validation and test sets that come with the corpus or from the user, and their overlap with other data."""

from collections.abc import Iterator, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from nmt.corpus.chunks import Chunk, SentencePair, Verdict, isin_sorted
from nmt.corpus.diagnosis import format_examples, misalignment_warning, swap_warnings, text_warnings
from nmt.corpus.held_out import held_out_keys
from nmt.corpus.misalignment import find_misalignments
from nmt.corpus.noise.filtering import NoiseFilter
from nmt.corpus.overlap import SeenSentences
from nmt.corpus.parts import Origin
from nmt.corpus.prepared import HELD_OUT
from nmt.corpus.readers import Part
from nmt.corpus.statistics import count_skipped
from nmt.errors import Argument, Message, MessageLike, NmtError

_TITLES = {"valid": "validation", "test": "test"}
_VERDICTS = {"valid": Verdict.SENTENCE_IN_VALIDATION_SET, "test": Verdict.SENTENCE_IN_TEST_SET}
_EXAMPLE_OFFSET = 3  # The examples in a warning begin this many lines after a misalignment does.
_TOLERATED_OVERLAP = 0.01  # Two sets may share this much, which allows for the odd stock phrase.


class _SetFile(NamedTuple):
    """The pairs of one file, or of two aligned files."""

    origin: Origin
    name: str
    pairs: list[SentencePair]


class ProvidedSet:
    """A held-out set that is not cleaned, since that would change what a score means."""

    def __init__(
        self, split: str, parts: Sequence[Part], origins: Sequence[Origin], seen_by_parent: SeenSentences | None
    ) -> None:
        """Read the set, without what a model to be fine-tuned has seen. `origins` has one entry for each of `parts`."""
        self.split = split
        self.name = ", ".join(dict.fromkeys(part.name for part in parts))
        files = [_SetFile(origin, part.name, _read_part(part)) for origin, part in zip(origins, parts, strict=True)]
        whole = _as_chunk([pair for file in files for pair in file.pairs])
        if not (whole.source.widths.any() and whole.target.widths.any()):
            raise NmtError(
                f"The {_TITLES[split]} set {self.name} is empty.",
                Message("Leave out ", Argument(split), " to draw one."),
            )

        self.pairs_by_origin = [(file.origin, _unseen_pairs(file.pairs, seen_by_parent)) for file in files]
        self.pairs = [pair for _, pairs in self.pairs_by_origin for pair in pairs]
        if not self.pairs:
            raise NmtError(
                f"The model to be fine-tuned was trained on all of the {_TITLES[split]} set {self.name}.",
                Message("Give ", Argument(split), " other sentences, or leave it out to draw some."),
            )
        self._left_out = whole.size - len(self.pairs)
        self.chunk = _as_chunk(self.pairs) if self._left_out else whole

        # A reversed copy of a file would only repeat the warnings of its original.
        self._original_files = [file for file, part in zip(files, parts, strict=True) if not part.is_reversed]
        self._has_reversed_files = any(part.is_reversed for part in parts)
        self._skipped = count_skipped([part for part in parts if not part.is_reversed])
        self._sorted_keys = held_out_keys(self.pairs)
        self._sentence_in_training = np.zeros(len(self.pairs), bool)
        self._source_in_training = np.zeros(len(self.pairs), bool)
        self._pair_in_training = np.zeros(len(self.pairs), bool)

    def record_overlap(self, training: Chunk) -> None:
        """Note which of this set's sources, and which of its whole pairs, are among the chunk's kept pairs."""
        kept = training.kept
        self._source_in_training |= isin_sorted(self.chunk.source.hashes, np.sort(training.source.hashes[kept]))
        self._pair_in_training |= isin_sorted(self.chunk.hashes, np.sort(training.hashes[kept]))

    def exclude_from(self, training: Chunk, was_kept: np.ndarray) -> None:
        """Drop every pair that shares a sentence with this set. `was_kept` is from before any other set did so."""
        is_leak = was_kept & training.has_sentence_in(self._sorted_keys)
        leaked_keys = np.union1d(training.source.keys[is_leak], training.target.keys[is_leak])
        self._sentence_in_training |= self.chunk.has_sentence_in(leaked_keys)
        training.verdicts[training.kept & is_leak] = _VERDICTS[self.split]

    def overlap(self) -> tuple[int, int]:
        """How many of this set's sources, and how many of its whole pairs, were also in the training data."""
        return int(self._source_in_training.sum()), int(self._pair_in_training.sum())

    def misalignment_warnings(self) -> Iterator[MessageLike]:
        for file in self._original_files:
            if not file.pairs:
                continue
            for misalignment in find_misalignments(_as_chunk(file.pairs).length_features):
                examples = file.pairs[misalignment.first_line - 1 + _EXAMPLE_OFFSET :]
                yield misalignment_warning(file.name, misalignment, was_dropped=False) + format_examples(examples)

    def noise_warnings(self, noise: NoiseFilter) -> Iterator[MessageLike]:
        """Yield warnings about what would be noise in the training data. A swapped file is refused."""
        for file in self._original_files:
            if judge := noise.judge_for(*file.origin.languages):
                yield from swap_warnings(file.name, file.pairs, judge.side_odds)
            yield from text_warnings(file.name, file.pairs)

    def content_warnings(self) -> Iterator[MessageLike]:
        """Yield warnings about entries that were left out, and about sentences that the training data had too."""
        title = _TITLES[self.split]
        for reason, count in self._skipped.items():
            if reason != "above the header":
                yield f"The {title} set is not all of {self.name}: {count:,} skipped as {reason}."
        if self._left_out:
            yield (
                f"The {title} set is not all of {self.name}: {self._left_out:,} left out, since the model to be "
                "fine-tuned was trained on one of their sides."
            )

        shared = int(self._sentence_in_training.sum())
        tolerated = 0 if self.split == "test" else _TOLERATED_OVERLAP * len(self.pairs)
        if shared > tolerated:
            directions = ", counting both directions," if self._has_reversed_files else ""
            examples = format_examples(self.chunk.pairs(self._sentence_in_training))
            yield (
                f"{shared:,} of the {len(self.pairs):,} {title} pairs{directions} had a side in the training data, "
                f"and {int(self._pair_in_training.sum()):,} were there whole. Every training pair with such a "
                f"sentence was dropped, as it would inflate the scores.{examples}"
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


def _unseen_pairs(pairs: list[SentencePair], seen: SeenSentences | None) -> list[SentencePair]:
    if seen is None:
        return pairs
    is_seen = seen.has_either_side([pair.source for pair in pairs], [pair.target for pair in pairs])
    return list(compress(pairs, ~is_seen))


def _as_chunk(pairs: Sequence[SentencePair]) -> Chunk:
    return Chunk.from_lines([pair.source for pair in pairs], [pair.target for pair in pairs])
