"""From a corpus to a folder of prepared data, in three streaming passes: clean, sample, encode.

Only the first reads the user's files. It leaves the cleaned text in a nameless file, the spool, for the other two.
"""

import pickle
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import IO, BinaryIO

import numpy as np

from nmt.corpus.chunks import Chunk, SentencePair, Verdict, isin_sorted
from nmt.corpus.cleaning import clean
from nmt.corpus.diagnosis import MAX_EXAMPLES, FileSample, diagnose, misalignment_warning
from nmt.corpus.held_out import HeldOutSampler, sentence_hashes, write_held_out_set
from nmt.corpus.ids import ChunkEncoder, write_ids
from nmt.corpus.inputs import Corpus
from nmt.corpus.misalignment import EXAMPLE_OFFSET, Misalignment
from nmt.corpus.parts import merge_counts
from nmt.corpus.prepared import HELD_OUT, PartCounts, finalize_prepared_data
from nmt.corpus.provided_sets import ProvidedSet, shared_sentence_warnings
from nmt.corpus.statistics import CleaningStatistics
from nmt.errors import Argument, Message, MessageLike, NmtError
from nmt.system import Progress
from nmt.vocabulary import Vocabulary
from nmt.vocabulary.direction import Direction

_VOCABULARY_SAMPLE_CHARACTERS = 50_000_000
_DIAGNOSIS_SAMPLE_PAIRS = 2000
_MIN_DIAGNOSIS_PAIRS_PER_PART = 100
_COVERAGE_SAMPLE_PAIRS = 10_000
_MAX_DEFAULT_THOUSANDS = 32
_RESERVED_PIECES = 260  # Every vocabulary has the 256 bytes and the special tokens.


def default_vocab_size(characters: int, alphabet_size: int) -> int:
    """Twice the square root of the corpus's characters, in thousands up to 32,000, with room for a large alphabet."""
    thousands_for_text = min(round(2 * characters**0.5 / 1000), _MAX_DEFAULT_THOUSANDS)
    thousands_for_alphabet = (2 * alphabet_size + _RESERVED_PIECES) // 1000 + 1
    return 1000 * max(thousands_for_text, thousands_for_alphabet)


class DatasetBuilder:
    """Makes the passes over one corpus. Call `clean`, `sample`, perhaps `adapt_vocabulary`, and then `encode`."""

    def __init__(
        self, corpus: Corpus, spool: IO[bytes], dropped_file: BinaryIO, cores: int, progress: Progress
    ) -> None:
        self.corpus = corpus
        self._spool = spool
        self._cores = cores
        self._progress = progress
        self._origins = corpus.origins("train")
        self.statistics = CleaningStatistics(corpus.train, dropped_file)
        self.provided_sets = [
            ProvidedSet(split, corpus.held_out[split], corpus.origins(split))
            for split in HELD_OUT
            if corpus.held_out.get(split)
        ]
        self.sampler = HeldOutSampler([split for split in HELD_OUT if not corpus.held_out.get(split)], self._origins)

        # The passes fill these in.
        self.part_counts: PartCounts = {}
        self.split_sizes: dict[str, int] = {}
        self.warnings: list[MessageLike] = []
        self.unknown_share: float | None = None
        self.added_characters = ""

    def clean(self, max_length: int, max_ratio: float) -> None:
        """Judge each pair. Unless the corpus is published, no source of a provided set stays in training."""
        for chunk in clean(self.corpus.train, max_length=max_length, max_ratio=max_ratio, cores=self._cores):
            for provided in self.provided_sets:
                provided.record_overlap(chunk)
            # Pairs are dropped only now, so that a sentence which is in both sets counts for both.
            if not self.corpus.published:
                for provided in self.provided_sets:
                    provided.exclude_from(chunk)
            self.statistics.record_chunk(chunk)
            self.sampler.observe(chunk)
            pickle.dump(chunk, self._spool)
            self._progress("Reading pairs", sum(self.statistics.read), None)
        if not any(self.statistics.kept):
            raise self._no_pairs_error()

    def sample(self, *, for_vocabulary: bool) -> list[str]:
        """Collect the held-out pairs and look for faults. With `for_vocabulary`, return text to learn pieces from."""
        parts = self.corpus.train
        is_trusted = self.corpus.published
        samples = [FileSample(origin, part.name, []) for origin, part in zip(self._origins, parts, strict=True)]
        misalignment_examples: dict[tuple[int, Misalignment], list[SentencePair]] = {}
        if not is_trusted:
            misalignment_examples = {key: [] for key in self.statistics.misalignments()}

        vocabulary_text: list[str] = []
        for chunk in self._read_spool("Sampling"):
            self.statistics.record_drops(chunk, self.sampler.collect(chunk))
            if not is_trusted and not parts[chunk.part_index].is_reversed:
                samples[chunk.part_index].pairs.extend(self._pairs_for_diagnosis(chunk))
            for (part_index, misalignment), examples in misalignment_examples.items():
                if part_index == chunk.part_index:
                    examples.extend(_examples_of(misalignment, chunk))
            self.sampler.exclude_from(chunk)
            if for_vocabulary:
                share = _VOCABULARY_SAMPLE_CHARACTERS / self.statistics.kept_characters
                rows = np.flatnonzero(_sample_mask(chunk, share))
                vocabulary_text += chunk.source.lines(rows) + chunk.target.lines(rows)

        for (part_index, misalignment), examples in misalignment_examples.items():
            self.warnings.append(misalignment_warning(parts[part_index].name, misalignment, examples))
        if not is_trusted:
            self.warnings += self._content_warnings(samples)
        for provided in self.provided_sets:
            self.warnings += provided.misalignment_warnings()
        self.warnings += shared_sentence_warnings(self.provided_sets)
        return vocabulary_text

    def adapt_vocabulary(self, vocabulary: Vocabulary, *, extend: bool) -> Vocabulary:
        """Measure what a pretrained vocabulary cannot spell, and with `extend` add the characters that it lacks."""
        source_alphabet: set[str] = set()
        target_alphabet: set[str] = set()
        tags: set[str] = set()
        sampled_pieces: list[str] = []
        for chunk in self._read_spool("Checking the vocabulary"):
            self.sampler.exclude_from(chunk)
            rows = np.flatnonzero(chunk.kept)
            tagged_sources = [vocabulary.split_tag(line) for line in chunk.source.lines(rows)]
            tags.update(tag for tag, _ in tagged_sources)
            source_alphabet.update(*(text for _, text in tagged_sources))
            target_alphabet.update(*chunk.target.lines(rows))
            for pair in chunk.pairs(_sample_mask(chunk, _COVERAGE_SAMPLE_PAIRS / sum(self.statistics.kept))):
                _, source = vocabulary.split_tag(pair.source)
                sampled_pieces += vocabulary.source_pieces(*vocabulary.encode_source([source]))
                sampled_pieces += vocabulary.target_pieces(*vocabulary.encode_target([pair.target]))
        self.unknown_share = sampled_pieces.count("<unk>") / max(1, len(sampled_pieces))

        if extend:
            for source_language, target_language in self.corpus.directions:
                source_missing = vocabulary.missing_characters(source_alphabet, target=False)
                target_missing = vocabulary.missing_characters(target_alphabet, target=True)
                vocabulary = vocabulary.extended((source_missing, target_missing), source_language, target_language)
                self.added_characters += "".join(sorted(source_missing | target_missing))
        self.check_languages(vocabulary, sorted(tags))
        return vocabulary

    def check_languages(self, vocabulary: Vocabulary, tags: Sequence[str] = ("",)) -> None:
        """Refuse a language that the model lacks here, before a worker meets it. An empty tag is a line without one."""
        targets = {target for _, target in self.corpus.directions}
        if len(targets) > 1 and not vocabulary.targets:
            problem = f" cannot be told which language to write, and the data has {', '.join(sorted(targets))}."
            raise NmtError(
                Message("The model of ", Argument("vocabulary"), problem),
                Message("Prepare one direction, or leave out ", Argument("vocabulary"), "."),
            )
        for tag, (source, target) in product(tags, self.corpus.directions):
            direction = Direction(vocabulary) if tag else Direction(vocabulary, source, target)
            direction.language_tokens(tag)

    def encode(self, folder: Path, vocabulary: Vocabulary, max_length: int) -> None:
        """Write the training ids, the held-out text, the vocabulary and the record into `folder`."""
        by_origin = self.sampler.sets() | {provided.split: provided.pairs_by_origin for provided in self.provided_sets}
        held_out = {split: [pair for _, pairs in by_origin[split] for pair in pairs] for split in HELD_OUT}

        longest = self._write_training_pairs(folder, vocabulary, max_length, held_out["valid"] + held_out["test"])
        if not any(self.statistics.written):
            raise self._no_pairs_error()
        self.split_sizes["train"] = sum(self.statistics.written)
        self.part_counts["train"] = merge_counts(zip(self._origins, self.statistics.written, strict=True))

        for split in HELD_OUT:
            write_held_out_set(folder, split, held_out[split])
            self.split_sizes[split] = len(held_out[split])
            self.part_counts[split] = merge_counts((origin, len(pairs)) for origin, pairs in by_origin[split])
        self.warnings += self.statistics.loss_warnings()
        source, target = self.corpus.source, self.corpus.target
        finalize_prepared_data(
            folder, vocabulary, source=source, target=target, counts=self.part_counts, longest=longest
        )

    def _write_training_pairs(
        self, folder: Path, vocabulary: Vocabulary, max_length: int, held_out: list[SentencePair]
    ) -> int:
        """Write the ids of the pairs that remain, and return the length in pieces of the longest sentence."""
        chunks = self._training_chunks(self._protected_hashes(held_out))
        encoder = ChunkEncoder(vocabulary, [origin.languages for origin in self._origins])
        leak = self._leak_verdict()
        longest = 0
        for chunk, lengths in write_ids(folder, chunks, encoder, max_length=max_length, cores=self._cores):
            # The earlier passes have recorded their drops, so these are only the verdicts of this one.
            verdicts = np.zeros_like(chunk.verdicts)
            verdicts[chunk.kept & (lengths == 0)] = Verdict.EMPTY
            verdicts[chunk.kept & (lengths > max_length)] = Verdict.TOO_LONG
            verdicts[chunk.verdicts == leak] = leak
            self.statistics.record_drops(chunk, verdicts)

            written_lengths = lengths[chunk.kept & (verdicts == Verdict.KEPT)]
            self.statistics.written[chunk.part_index] += len(written_lengths)
            longest = max(longest, int(written_lengths.max(initial=0)))
        return longest

    def _protected_hashes(self, held_out: list[SentencePair]) -> np.ndarray:
        """The sorted hashes of the held-out sentences that must not leak into training by way of another side."""
        if len(self.corpus.directions) > 1:
            # Published or not, no side of a held-out pair may come in by another direction.
            return sentence_hashes(line for pair in held_out for line in (pair.source, pair.target))
        if self.corpus.published:
            return sentence_hashes([])
        return sentence_hashes(pair.source for pair in held_out)

    def _leak_verdict(self) -> Verdict:
        """The verdict on a training pair that has one of the protected sentences."""
        if len(self.corpus.directions) > 1:
            return Verdict.HELD_OUT_IN_ANOTHER_DIRECTION
        return Verdict.HELD_OUT_PAIR_REVERSED

    def _training_chunks(self, protected_hashes: np.ndarray) -> Iterator[Chunk]:
        """Yield the cleaned chunks, with every pair dropped that would give a held-out one away."""
        is_multilingual = len(self.corpus.directions) > 1
        leak = self._leak_verdict()
        for chunk in self._read_spool("Encoding"):
            self.sampler.exclude_from(chunk)
            sides = [chunk.source, chunk.target] if is_multilingual else [chunk.target]
            for side in sides:
                chunk.verdicts[chunk.kept & isin_sorted(side.hashes, protected_hashes)] = leak
            yield chunk

    def _pairs_for_diagnosis(self, chunk: Chunk) -> list[SentencePair]:
        """The chunk's contribution to the sample of its part."""
        pairs_per_part = max(_MIN_DIAGNOSIS_PAIRS_PER_PART, _DIAGNOSIS_SAMPLE_PAIRS / len(self.corpus.train))
        share = pairs_per_part / max(1, self.statistics.kept[chunk.part_index])
        return chunk.pairs(_sample_mask(chunk, share))

    def _content_warnings(self, training_samples: list[FileSample]) -> Iterator[MessageLike]:
        """Yield warnings about the text of the training files and of the provided sets."""
        samples = training_samples + [sample for provided in self.provided_sets for sample in provided.samples()]
        for direction in self.corpus.directions:
            yield from diagnose([sample for sample in samples if sample.origin.languages == direction], *direction)
        for provided in self.provided_sets:
            yield from provided.content_warnings()

    def _read_spool(self, stage: str) -> Iterator[Chunk]:
        """Yield the chunks again as `clean` left them, and report progress under the name `stage`."""
        self._spool.seek(0)
        total = sum(self.statistics.read)
        done = 0
        while done < total:
            self._progress(stage, done, total)
            chunk = pickle.load(self._spool)
            done += chunk.size
            yield chunk

    def _no_pairs_error(self) -> NmtError:
        reasons = [Message("\n", reason) for reason in self.statistics.loss_warnings()]
        return NmtError(Message("No pairs are left to train on.", *reasons))


def _sample_mask(chunk: Chunk, share: float) -> np.ndarray:
    """A mask of about `share` of the kept pairs, which are chosen by their hashes."""
    return chunk.kept & ((chunk.hashes >> np.uint64(32)) < share * 2**32)


def _examples_of(misalignment: Misalignment, chunk: Chunk) -> list[SentencePair]:
    """The pairs that a warning about the misalignment shows, as far as they are in this chunk."""
    line_numbers = np.arange(chunk.size) + chunk.first_line
    first_example = misalignment.first_line + EXAMPLE_OFFSET
    return chunk.pairs((line_numbers >= first_example) & (line_numbers < first_example + MAX_EXAMPLES))
