"""Which pairs feed each update, and the tensors they become (§5.1).

An update is a function of the data, the recipe and its step. So resuming needs no stored position, and any number
of processes can share out the same update.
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
from nmt.model.sequences import Sequences, send
from nmt.recipe.settings import AUGMENTATIONS, TrainingSettings
from nmt.training.data.augmenting import Augmenter, longest_source
from nmt.training.data.mixing import Mixture
from nmt.training.data.subwords import Splitter
from nmt.vocabulary import Vocabulary

Multiples = tuple[int, int, int]  # see Sequences.pack


class Sentences(NamedTuple):
    """One side of some pairs."""

    ids: np.ndarray  # end to end, without eos
    lengths: np.ndarray

    @classmethod
    def gather(cls, ids: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> "Sentences":
        shifts = np.repeat(starts - (lengths.cumsum() - lengths), lengths)
        return cls(np.asarray(ids)[shifts + np.arange(len(shifts))].astype(np.int64), lengths)

    @classmethod
    def read(cls, side: Side, pairs: np.ndarray) -> "Sentences":
        offsets = np.asarray(side.offsets)
        return cls.gather(side.ids, offsets[pairs], offsets[pairs + 1] - offsets[pairs])

    @classmethod
    def of(cls, sentences: list[list[int]]) -> "Sentences":
        return cls(np.array([i for ids in sentences for i in ids], np.int64), np.array([*map(len, sentences)]))

    def lists(self) -> list[list[int]]:
        return [ids.tolist() for ids in np.split(self.ids, self.lengths.cumsum()[:-1])]

    def select(self, rows: np.ndarray) -> "Sentences":
        return self.gather(self.ids, (self.lengths.cumsum() - self.lengths)[rows], self.lengths[rows])

    def starting_with(self, token: int) -> np.ndarray:
        return np.insert(self.ids, self.lengths.cumsum() - self.lengths, token)

    def ending_with(self, token: int) -> np.ndarray:
        return np.insert(self.ids, self.lengths.cumsum(), token)


@dataclass(frozen=True)
class Batch:
    """What goes through the model at once."""

    source: Sequences  # each ends with eos
    target: Sequences  # each starts with bos
    labels: Tensor  # [target tokens], the token that follows
    counted: Tensor  # [target tokens], 0 for filler and 1 otherwise

    def to(self, device: torch.device) -> "Batch":
        return Batch(
            self.source.to(device), self.target.to(device), send(self.labels, device), send(self.counted, device)
        )


@dataclass(frozen=True)
class Pairs:
    """The pairs of one update, or of a validation set."""

    source: Sentences
    target: Sentences
    vocabulary: Vocabulary

    @property
    def target_tokens(self) -> int:
        return len(self.target.ids) + len(self.target.lengths)

    def batches(self, tokens: int, multiples: Multiples = (1, 1, 1), share: int = 0, shares: int = 1) -> list[Batch]:
        """One of several equal shares of the pairs, cut into batches of about `tokens` tokens at most, with padding."""
        widths = np.maximum(self.source.lengths, self.target.lengths) + 1
        rows = np.argsort(-widths, kind="stable")[share::shares]
        if not len(rows):  # every process has to take part in every update
            return [self._batch(np.zeros(1, int), multiples, counts=False)]
        batches = []
        while len(rows):
            size = math.ceil(len(rows) / math.ceil(len(rows) * widths[rows[0]] / tokens))
            batches.append(self._batch(rows[:size], multiples))
            rows = rows[size:]
        return batches

    def _batch(self, rows: np.ndarray, multiples: Multiples, counts: bool = True) -> Batch:
        source, target = self.source.select(rows), self.target.select(rows)
        inputs = Sequences.pack(target.starting_with(self.vocabulary.bos), target.lengths + 1, multiples)
        labels = target.ending_with(self.vocabulary.eos)
        return Batch(
            source=Sequences.pack(source.ending_with(self.vocabulary.eos), source.lengths + 1, multiples),
            target=inputs,
            labels=torch.from_numpy(np.pad(labels, (0, len(inputs.ids) - len(labels)))),
            counted=(torch.arange(len(inputs.ids)) < len(labels) * counts).float(),
        )


class Updates:
    """The pairs, about `batch_tokens` tokens on each side at a time, in a new order on each pass."""

    def __init__(self, data: PreparedData, settings: TrainingSettings, max_positions: float = math.inf) -> None:
        self.data, self.settings, self._longest = data, settings, max_positions - 1
        source, target = data.source.lengths(), data.target.lengths()
        self._widths = np.maximum(source, target)
        self._sizes = source.astype(np.uint32) + target + 2  # both sides, each with its eos
        self.mixture = Mixture(data.parts("train"), settings)
        tokens = self.mixture.total(self._sizes)
        self.per_pass = min(sum(self.mixture.counts), max(1, round(tokens / 2 / settings.batch_tokens)))
        self.steps = settings.steps or max(1, round((settings.passes or 0) * self.per_pass))
        self._planned: tuple[int, list[np.ndarray]] = (-1, [])

    def indices(self, step: int) -> np.ndarray:
        """The pairs of update `step`, counted from 1."""
        epoch, place = divmod(step - 1, self.per_pass)
        if self._planned[0] != epoch:
            self._planned = (epoch, self._plan(epoch))
        return self._planned[1][place]

    def __getitem__(self, step: int) -> Pairs:
        sides = [Sentences.read(side, self.indices(step)) for side in (self.data.source, self.data.target)]
        if any(getattr(self.settings, key) for key in AUGMENTATIONS):
            chances = Random(f"{self.settings.seed} {step}")
            changed = [self._augmenter(pair, chances) for pair in zip(sides[0].lists(), sides[1].lists(), strict=True)]
            sides = [Sentences.of([pair[side] for pair in changed]) for side in (0, 1)]
        if (chance := self.settings.subword_dropout) and not self._closing(step):
            random = np.random.default_rng([self.settings.seed, 1, step])
            sides = [
                Sentences(*splitter.split(side.ids, side.lengths, chance, random))
                for splitter, side in zip(self._splitters, sides, strict=True)
            ]
        return Pairs(sides[0], sides[1], self.data.vocabulary)

    @cached_property
    def _augmenter(self) -> Augmenter:
        longest = min(self._longest, longest_source(self.settings, self.data.longest))
        return Augmenter(self.data.vocabulary, self.settings, longest)

    @cached_property
    def _splitters(self) -> list[Splitter]:
        vocabulary = self.data.vocabulary
        source = vocabulary.source_pieces(range(vocabulary.source_size or len(vocabulary)))
        target = vocabulary.target_pieces(range(len(vocabulary)))
        return [Splitter(pieces, self._longest) for pieces in (source, target)]

    def _closing(self, step: int) -> bool:
        """A run with a planned end closes on the pieces that it will meet in use."""
        unsettled = (self.settings.warmup_steps or 0) + 1  # `steps` may be refitted after this one is fetched
        return self.settings.schedule == "linear" and step > max(0.9 * self.steps, unsettled)

    def _plan(self, epoch: int) -> list[np.ndarray]:
        random = np.random.default_rng([self.settings.seed, 0, epoch])
        order = self.mixture.pairs(epoch)
        random.shuffle(order)
        if self.settings.batching == "length":  # and at random within a length
            order = order[np.argsort(self._widths[order], kind="stable")]
        totals = self._sizes[order].cumsum(dtype=np.int64)
        ranks = np.arange(1, self.per_pass)
        cuts = np.searchsorted(totals, (ranks * (totals[-1] / self.per_pass)).astype(np.int64), side="right")
        # Where a single pair outweighs an update, two cuts coincide. Move them apart, so that no update is empty.
        cuts = np.maximum.accumulate((cuts - ranks).clip(0, len(order) - self.per_pass)) + ranks
        updates = np.split(order, cuts)
        return [updates[place] for place in random.permutation(self.per_pass)]
