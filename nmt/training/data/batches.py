"""Which pairs feed each update, and the tensors that they become (§5.1).

`Updates` maps a step to its `Pairs`, which are cut into micro-batches, each a `Batch`. An update is a function of the
data, the recipe and its step. So resuming needs no stored position, and any number of processes can share one update.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from random import Random
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nmt.corpus.prepared import PreparedData, Side
from nmt.model.sequences import Sequences, to_device
from nmt.recipe.settings import AUGMENTATIONS, TrainingSettings
from nmt.training.data import random_streams
from nmt.training.data.augmenting import Augmenter, max_source_length
from nmt.training.data.mixing import Mixture
from nmt.training.data.subwords import SubwordDropout
from nmt.vocabulary import Vocabulary

_SUBWORD_DROPOUT_UNTIL = 0.9  # With a linear schedule, subword dropout ends after this fraction of the run.


class BatchMultiples(NamedTuple):
    """The multiples to which the sizes of a batch are rounded up, for kernels that are compiled once per size."""

    tokens: int
    sentences: int
    length: int


NO_ROUNDING = BatchMultiples(tokens=1, sentences=1, length=1)


class Sentences(NamedTuple):
    """The source or the target side of some pairs."""

    ids: np.ndarray  # [tokens], the sentences end to end, without eos
    lengths: np.ndarray  # [sentences]

    @classmethod
    def from_spans(cls, ids: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> "Sentences":
        """Gather the spans of `ids` that have the given starts and lengths."""
        new_starts = lengths.cumsum() - lengths
        shifts = np.repeat(starts - new_starts, lengths)  # [tokens], from each token's new index to its old one
        return cls(np.asarray(ids)[shifts + np.arange(len(shifts))].astype(np.int64), lengths)

    @classmethod
    def from_side(cls, side: Side, indices: np.ndarray) -> "Sentences":
        """Read the sentences at `indices` from one side of the prepared data."""
        offsets = np.asarray(side.offsets)
        starts = offsets[indices]
        return cls.from_spans(side.ids, starts, offsets[indices + 1] - starts)

    @classmethod
    def from_lists(cls, sentences: list[list[int]]) -> "Sentences":
        ids = np.array([token for sentence in sentences for token in sentence], np.int64)
        return cls(ids, np.array([len(sentence) for sentence in sentences]))

    @property
    def ends(self) -> np.ndarray:
        return self.lengths.cumsum()

    @property
    def starts(self) -> np.ndarray:
        return self.ends - self.lengths

    def to_lists(self) -> list[list[int]]:
        return [ids.tolist() for ids in np.split(self.ids, self.ends[:-1])]

    def select(self, indices: np.ndarray) -> "Sentences":
        return self.from_spans(self.ids, self.starts[indices], self.lengths[indices])

    def ids_starting_with(self, token: int) -> np.ndarray:
        """The ids, with `token` inserted before every sentence."""
        return np.insert(self.ids, self.starts, token)

    def ids_ending_with(self, token: int) -> np.ndarray:
        """The ids, with `token` inserted after every sentence."""
        return np.insert(self.ids, self.ends, token)


@dataclass(frozen=True)
class Batch:
    """A micro-batch: the tensors that go through the model at once."""

    source: Sequences  # Each sentence ends with eos.
    target: Sequences  # Each sentence starts with bos.
    labels: Tensor  # [target tokens], the token that follows each one
    loss_mask: Tensor  # [target tokens], 0 for filler and 1 otherwise

    @property
    def padded_tokens(self) -> int:
        """The tokens of the larger side, counting its padding."""
        return max(self.source.grid.numel(), self.target.grid.numel())

    def to(self, device: torch.device) -> "Batch":
        return Batch(
            source=self.source.to(device),
            target=self.target.to(device),
            labels=to_device(self.labels, device),
            loss_mask=to_device(self.loss_mask, device),
        )


@dataclass(frozen=True)
class Pairs:
    """The sentence pairs of one update, or of a validation set."""

    source: Sentences
    target: Sentences
    vocabulary: Vocabulary

    @property
    def target_tokens(self) -> int:
        """The number of tokens that the model has to predict, which includes each sentence's eos."""
        return len(self.target.ids) + len(self.target.lengths)

    @property
    def longest(self) -> int:
        """The most tokens that any sentence has, with its bos or eos."""
        return int(max(self.source.lengths.max(), self.target.lengths.max())) + 1

    def select(self, indices: np.ndarray) -> "Pairs":
        return Pairs(self.source.select(indices), self.target.select(indices), self.vocabulary)

    def batches(
        self, max_tokens: int, multiples: BatchMultiples = NO_ROUNDING, shard: int = 0, num_shards: int = 1
    ) -> list[Batch]:
        """Cut one of `num_shards` equal shards of the pairs into batches, with the longest pairs first.

        A batch has about `max_tokens` tokens at most on each side, counting its padding.
        """
        lengths = np.maximum(self.source.lengths, self.target.lengths) + 1
        remaining = np.argsort(-lengths, kind="stable")[shard::num_shards]
        if len(remaining) == 0:
            # Every process has to take part in every update, so this one runs a pair that adds nothing to the loss.
            return [self._collate(np.zeros(1, int), multiples, is_dummy=True)]
        batches = []
        while len(remaining) > 0:
            # The remaining pairs are divided evenly, so that the last batch is not left with only a few.
            padded_tokens = len(remaining) * lengths[remaining[0]]
            batches_needed = math.ceil(padded_tokens / max_tokens)
            batch_size = math.ceil(len(remaining) / batches_needed)
            batches.append(self._collate(remaining[:batch_size], multiples))
            remaining = remaining[batch_size:]
        return batches

    def _collate(self, indices: np.ndarray, multiples: BatchMultiples, is_dummy: bool = False) -> Batch:
        """Build the tensors for the pairs at `indices`. In a dummy batch, no token counts towards the loss."""
        source = self.source.select(indices)
        target = self.target.select(indices)
        encoder_input = Sequences.pack(source.ids_ending_with(self.vocabulary.eos), source.lengths + 1, multiples)
        decoder_input = Sequences.pack(target.ids_starting_with(self.vocabulary.bos), target.lengths + 1, multiples)
        labels = target.ids_ending_with(self.vocabulary.eos)
        tokens_with_filler = len(decoder_input.ids)
        tokens_in_loss = 0 if is_dummy else len(labels)
        return Batch(
            source=encoder_input,
            target=decoder_input,
            labels=torch.from_numpy(np.pad(labels, (0, tokens_with_filler - len(labels)))),
            loss_mask=(torch.arange(tokens_with_filler) < tokens_in_loss).float(),
        )


class Updates:
    """The pairs of every update of a run, by step.

    An update has about `batch_tokens` tokens on each side. Each pass over the data takes the pairs in a new order.
    """

    def __init__(self, data: PreparedData, settings: TrainingSettings, max_positions: float = math.inf) -> None:
        self.data = data
        self.settings = settings
        self._max_length = max_positions - 1  # One position is needed for bos or eos.

        source_lengths = data.source.lengths()
        target_lengths = data.target.lengths()
        self._longer_side_lengths = np.maximum(source_lengths, target_lengths)
        self._pair_tokens = source_lengths.astype(np.uint32) + target_lengths + 2  # Each side has its eos.

        self.mixture = Mixture(data.parts("train"), settings)
        pairs_per_pass = sum(self.mixture.counts)
        tokens_per_side = self.mixture.sum_over_pass(self._pair_tokens) / 2
        self.steps_per_pass = min(pairs_per_pass, max(1, round(tokens_per_side / settings.batch_tokens)))
        self.steps = settings.steps or max(1, round((settings.passes or 0) * self.steps_per_pass))

        self._planned_pass: int | None = None
        self._planned_updates: list[np.ndarray] = []

    def __getitem__(self, step: int) -> Pairs:
        """The pairs of update `step`, counted from 1, after augmentation and subword dropout."""
        indices = self.indices(step)
        source = Sentences.from_side(self.data.source, indices)
        target = Sentences.from_side(self.data.target, indices)
        if any(getattr(self.settings, name) for name in AUGMENTATIONS):
            source, target = self._augment(source, target, step)
        if self.settings.subword_dropout and not self._is_final_phase(step):
            source, target = self._drop_subwords(source, target, step)
        return Pairs(source, target, self.data.vocabulary)

    def indices(self, step: int) -> np.ndarray:
        """The indices in the training data of the pairs of update `step`, counted from 1."""
        pass_index, update_index = divmod(step - 1, self.steps_per_pass)
        if pass_index != self._planned_pass:
            self._planned_updates = self._plan_pass(pass_index)
            self._planned_pass = pass_index
        return self._planned_updates[update_index]

    def _plan_pass(self, pass_index: int) -> list[np.ndarray]:
        """Divide the pairs of a pass into batches of nearly equal size, and deal those out to the updates."""
        rng = np.random.default_rng([self.settings.seed, random_streams.BATCH_ORDER, pass_index])
        order = self.mixture.indices(pass_index)
        rng.shuffle(order)
        batches_per_update = 1
        if self.settings.batching == "length":  # The sort is stable, so pairs of one length stay shuffled.
            order = order[np.argsort(self._longer_side_lengths[order], kind="stable")]
            batches_per_update = min(self.settings.batches_per_update, len(order) // self.steps_per_pass)

        batches = self._cut(order, self.steps_per_pass * batches_per_update)
        dealt = rng.permutation(len(batches)).reshape(self.steps_per_pass, batches_per_update)
        return [np.concatenate([batches[index] for index in indices]) for indices in dealt]

    def _cut(self, order: np.ndarray, count: int) -> list[np.ndarray]:
        """Cut the pairs in `order` into `count` batches, with nearly the same number of tokens in each."""
        cumulative_tokens = self._pair_tokens[order].cumsum(dtype=np.int64)
        tokens_per_batch = cumulative_tokens[-1] / count
        cut_numbers = np.arange(1, count)
        cuts = np.searchsorted(cumulative_tokens, (cut_numbers * tokens_per_batch).astype(np.int64), side="right")
        # Where a single pair outweighs a batch, two cuts coincide. Move them apart, so that no batch is empty.
        cuts = np.maximum.accumulate((cuts - cut_numbers).clip(0, len(order) - count)) + cut_numbers
        return np.split(order, cuts)

    def _augment(self, source: Sentences, target: Sentences, step: int) -> tuple[Sentences, Sentences]:
        rng = Random(f"{self.settings.seed} {step}")
        pairs = [self._augmenter(pair, rng) for pair in zip(source.to_lists(), target.to_lists(), strict=True)]
        return Sentences.from_lists([ids for ids, _ in pairs]), Sentences.from_lists([ids for _, ids in pairs])

    def _drop_subwords(self, source: Sentences, target: Sentences, step: int) -> tuple[Sentences, Sentences]:
        rng = np.random.default_rng([self.settings.seed, random_streams.SUBWORD_DROPOUT, step])
        probability = self.settings.subword_dropout
        source = Sentences(*self._source_dropout.split(source.ids, source.lengths, probability, rng))
        target = Sentences(*self._target_dropout.split(target.ids, target.lengths, probability, rng))
        return source, target

    def _is_final_phase(self, step: int) -> bool:
        """Whether a run with a planned end is so near it that it should train on the pieces it will meet in use."""
        if self.settings.schedule != "linear":
            return False
        # A time budget may still change `steps` after the updates up to this one have been fetched.
        last_provisional_step = (self.settings.warmup_steps or 0) + 1
        return step > max(_SUBWORD_DROPOUT_UNTIL * self.steps, last_provisional_step)

    @cached_property
    def _augmenter(self) -> Augmenter:
        max_length = min(self._max_length, max_source_length(self.settings, self.data.longest))
        return Augmenter(self.data.vocabulary, self.settings, max_length)

    @cached_property
    def _source_dropout(self) -> SubwordDropout:
        vocabulary = self.data.vocabulary
        pieces = vocabulary.source_pieces(range(vocabulary.source_size or len(vocabulary)))
        return SubwordDropout(pieces, self._max_length)

    @cached_property
    def _target_dropout(self) -> SubwordDropout:
        vocabulary = self.data.vocabulary
        return SubwordDropout(vocabulary.target_pieces(range(len(vocabulary))), self._max_length)


def count_updates(data: PreparedData, settings: TrainingSettings) -> int:
    """The length of a run. The lengths of all its pairs are read only if the recipe gives it in passes."""
    return settings.steps or Updates(data, settings).steps
