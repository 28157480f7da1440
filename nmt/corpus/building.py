"""From a corpus to a folder of prepared data, in three streaming passes: clean, sample, encode.

Only the first reads the user's files. It leaves the cleaned text in a spool for the other two.
"""

import logging
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from pathlib import Path

import numpy as np

from nmt.corpus.chunks import Chunk, SentencePair, Verdict, isin_sorted
from nmt.corpus.held_out import HeldOutSampler, held_out_hashes, held_out_keys, write_held_out_set
from nmt.corpus.ids import ChunkEncoder, write_ids
from nmt.corpus.inputs import Corpus
from nmt.corpus.noise.filtering import NoiseFilter
from nmt.corpus.overlap import SeenSentences
from nmt.corpus.parent import held_out_parts
from nmt.corpus.parts import merge_counts
from nmt.corpus.prepared import HELD_OUT, PartCounts, PreparedData, finalize_prepared_data
from nmt.corpus.provided_sets import ProvidedSet, shared_sentence_warnings
from nmt.corpus.spool import Spool
from nmt.corpus.statistics import CleaningStatistics
from nmt.errors import Argument, Message, MessageLike, NmtError
from nmt.vocabulary import Vocabulary
from nmt.vocabulary.direction import Direction

log = logging.getLogger(__name__)

_VOCABULARY_SAMPLE_CHARACTERS = 50_000_000
_COVERAGE_SAMPLE_PAIRS = 10_000
_MAX_DEFAULT_THOUSANDS = 32
_RESERVED_PIECES = 260  # Every vocabulary has the 256 bytes and the special tokens.


def default_vocab_size(characters: int, alphabet_size: int) -> int:
    """Twice the square root of the corpus's characters, in thousands up to 32,000, with room for a large alphabet."""
    thousands_for_text = min(round(2 * characters**0.5 / 1000), _MAX_DEFAULT_THOUSANDS)
    thousands_for_alphabet = (2 * alphabet_size + _RESERVED_PIECES) // 1000 + 1
    return 1000 * max(thousands_for_text, thousands_for_alphabet)


class DatasetBuilder:
    """Makes the passes over one corpus. Call `take`, `sample`, perhaps `adapt_vocabulary`, and then `encode`."""

    def __init__(
        self,
        corpus: Corpus,
        spool: Spool,
        statistics: CleaningStatistics,
        seen_by_parent: SeenSentences | None,
        cores: int,
    ) -> None:
        """`seen_by_parent` is what the model to be fine-tuned was trained on. None of it is held out."""
        self.corpus = corpus
        self._spool = spool
        self._cores = cores
        self._seen_by_parent = seen_by_parent
        self._origins = corpus.origins("train")
        self.statistics = statistics
        self.provided_sets = [self._provided_set(split) for split in HELD_OUT if corpus.held_out.get(split)]
        drawn_splits = [split for split in HELD_OUT if not corpus.held_out.get(split)]
        self.sampler = HeldOutSampler(drawn_splits, self._origins, seen_by_parent)

        # The passes fill these in.
        self.part_counts: PartCounts = {}
        self.split_sizes: dict[str, int] = {}
        self.warnings: list[MessageLike] = []
        self.unknown_share: float | None = None
        self.added_characters = ""

    def take(self, cleaned: Iterable[Chunk], noise: NoiseFilter | None) -> None:
        """Take in the corpus's chunks. Unless it is published, no sentence of a provided set stays in training."""
        for chunk in cleaned:
            was_kept = chunk.kept
            for provided in self.provided_sets:
                provided.record_overlap(chunk)
            # Pairs are dropped only now, so that a sentence which is in both sets counts for both.
            if not self.corpus.published:
                for provided in self.provided_sets:
                    provided.exclude_from(chunk, was_kept)
            self.statistics.record_chunk(chunk)
            self.sampler.observe(chunk)
            self._spool.write(chunk)
        if noise is not None:
            self.statistics.check_noise(noise.warnings)
            self.warnings += noise.warnings
        if not any(self.statistics.kept):
            raise self._no_pairs_error()
        if self._seen_by_parent is not None and self.sampler.splits and self.sampler.has_too_few:
            self._inherit_held_out_sets(self._seen_by_parent.data)

        for provided in self.provided_sets:
            if noise is not None:
                self.warnings += provided.noise_warnings(noise)
            if not self.corpus.published:
                self.warnings += provided.content_warnings()
            self.warnings += provided.misalignment_warnings()
        self.warnings += shared_sentence_warnings(self.provided_sets)

    def sample(self, *, for_vocabulary: bool) -> list[str]:
        """Collect the held-out pairs. With `for_vocabulary`, return text to learn pieces from."""
        vocabulary_text: list[str] = []
        for chunk in self._spool.read("Sampling"):
            self.statistics.record_drops(chunk, self.sampler.collect(chunk))
            self.sampler.exclude_from(chunk)
            if for_vocabulary:
                rows = np.flatnonzero(
                    chunk.sample_mask(_VOCABULARY_SAMPLE_CHARACTERS / self.statistics.kept_characters)
                )
                vocabulary_text += chunk.source.lines(rows) + chunk.target.lines(rows)
        return vocabulary_text

    def adapt_vocabulary(self, vocabulary: Vocabulary, *, extend: bool) -> Vocabulary:
        """Measure what a pretrained vocabulary cannot spell, and with `extend` add the characters that it lacks."""
        source_alphabet: set[str] = set()
        target_alphabet: set[str] = set()
        tags: set[str] = set()
        sampled_pieces: list[str] = []
        for chunk in self._spool.read("Checking the vocabulary"):
            self.sampler.exclude_from(chunk)
            rows = np.flatnonzero(chunk.kept)
            tagged_sources = [vocabulary.split_tag(line) for line in chunk.source.lines(rows)]
            tags.update(tag for tag, _ in tagged_sources)
            source_alphabet.update(*(text for _, text in tagged_sources))
            target_alphabet.update(*chunk.target.lines(rows))
            for pair in chunk.pairs(chunk.sample_mask(_COVERAGE_SAMPLE_PAIRS / sum(self.statistics.kept))):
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

    def _provided_set(self, split: str) -> ProvidedSet:
        return ProvidedSet(split, self.corpus.held_out[split], self.corpus.origins(split), self._seen_by_parent)

    def _inherit_held_out_sets(self, parent_data: PreparedData) -> None:
        """Take the parent's sets in place of drawn ones, since it has seen nearly all of the corpus."""
        parts = {split: held_out_parts(parent_data, split, self.corpus) for split in self.sampler.splits}
        if not all(parts.values()):
            return
        log.info(
            f"The model has seen nearly all of these pairs, so the held-out sets are those of {parent_data.folder}."
        )
        self.corpus.held_out.update(parts)
        self.provided_sets += map(self._provided_set, parts)
        self.provided_sets.sort(key=lambda provided: HELD_OUT.index(provided.split))
        self.sampler.splits = []

    def _write_training_pairs(
        self, folder: Path, vocabulary: Vocabulary, max_length: int, held_out: list[SentencePair]
    ) -> int:
        """Write the ids of the pairs that remain, and return the length in pieces of the longest sentence."""
        chunks = self._training_chunks(held_out)
        encoder = ChunkEncoder(vocabulary, [origin.languages for origin in self._origins])
        longest = 0
        for chunk, lengths in write_ids(folder, chunks, encoder, max_length=max_length, cores=self._cores):
            # The earlier passes have recorded their drops, so these are only the verdicts of this one.
            verdicts = np.zeros_like(chunk.verdicts)
            verdicts[chunk.kept & (lengths == 0)] = Verdict.EMPTY
            verdicts[chunk.kept & (lengths > max_length)] = Verdict.TOO_LONG
            verdicts[chunk.verdicts == Verdict.HELD_OUT_SENTENCE] = Verdict.HELD_OUT_SENTENCE
            self.statistics.record_drops(chunk, verdicts)

            written_lengths = lengths[chunk.kept & (verdicts == Verdict.KEPT)]
            self.statistics.written[chunk.part_index] += len(written_lengths)
            longest = max(longest, int(written_lengths.max(initial=0)))
        return longest

    def _training_chunks(self, held_out: list[SentencePair]) -> Iterator[Chunk]:
        """Yield the cleaned chunks, with every pair dropped that would give a held-out one away."""
        keys, hashes = held_out_keys(held_out), held_out_hashes(held_out)
        is_multilingual = len(self.corpus.directions) > 1
        for chunk in self._spool.read("Encoding"):
            self.sampler.exclude_from(chunk)
            if not self.corpus.published:
                chunk.verdicts[chunk.kept & chunk.has_sentence_in(keys)] = Verdict.HELD_OUT_SENTENCE
            elif is_multilingual:
                # Even in a published corpus, no side of a held-out pair may come in by another direction.
                for side in (chunk.source, chunk.target):
                    chunk.verdicts[chunk.kept & isin_sorted(side.hashes, hashes)] = Verdict.HELD_OUT_SENTENCE
            yield chunk

    def _no_pairs_error(self) -> NmtError:
        reasons = [Message("\n", reason) for reason in self.statistics.loss_warnings()]
        return NmtError(Message("No pairs are left to train on.", *reasons))
