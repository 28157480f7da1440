"""The interface between the search and whatever runs the network."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

import numpy as np

from nmt.engines.beams import Beams, Candidates, Hypothesis
from nmt.engines.search_config import SearchConfig

Ids = Sequence[int]

NOT_FORCED = -1


class ForcedPair(NamedTuple):
    """A source, and a translation that the decoder is forced to follow."""

    source: tuple[int, ...]
    decoder_prompt: tuple[int, ...]  # See `SearchRequest`.
    target: tuple[int, ...]
    stand_ins: tuple[str, ...] = ()  # See `SearchRequest`.

    @property
    def decoder_input(self) -> tuple[int, ...]:
        """The ids that the decoder is fed: the prompt, and the target without its last id."""
        return self.decoder_prompt + self.target[:-1]

    @property
    def labels(self) -> tuple[int, ...]:
        """The id that follows each of `decoder_input`."""
        return self.decoder_prompt[1:] + self.target

    @property
    def length(self) -> int:
        """The number of positions on the longer side."""
        return max(len(self.source), len(self.decoder_input))


class SteeringPair(NamedTuple):
    """A stored pair that resembles a sentence, and steers its search as `datastore.py` explains."""

    ids: ForcedPair
    trust: float  # This runs from 0 to 1.


class SearchRequest(NamedTuple):
    """One sentence to translate."""

    source: tuple[int, ...]  # It ends in `eos`.
    decoder_prompt: tuple[int, ...]  # The decoder reads this first: `bos`, and a language's tag in some families.
    prefix: tuple[int, ...] = ()  # The translation has to begin with this.
    seed: tuple[int, ...] = ()  # In sampling, each sentence has random numbers of its own.
    neighbours: tuple[SteeringPair, ...] = ()
    stand_ins: tuple[str, ...] = ()  # Engines ignore these. The first of two models in a row is forced to write them.


class Sampling(NamedTuple):
    """Asks for one sampled piece for each beam. The search supplies the random numbers, so engines need none."""

    uniform: np.ndarray  # [rows], random numbers in (0, 1]
    temperature: float
    top_k: int | None


class StepConstraints(NamedTuple):
    """What may follow each beam in one step. Banning a piece does not change the log-probability of any other."""

    banned: np.ndarray  # These ids may follow no beam.
    row_bans: np.ndarray  # [2, bans]: rows in rising order, and for each an id that may not follow it
    forced: np.ndarray | None = None  # [rows]: the only id that may follow, even if it is banned, or `NOT_FORCED`
    sampling: Sampling | None = None


# A step feeds each beam's last id to the decoder, and returns the given number of candidates for each sentence.
Step = Callable[[Beams, StepConstraints, int], Candidates]


class RunningBatch(Protocol):
    """Sentences that are searched together, a step at a time. Each leaves as soon as it is done.

    With `allow_unknown`, a request gets no translation if `<unk>` took up a beam and did not win. The caller is to
    search it again without that option, so that allowing `<unk>` changes only the translations that hold it.
    """

    def __len__(self) -> int:
        """How many sentences are being searched."""

    def room(self, length: int, beam: int) -> int:
        """How many sentences of this length may join before the next step. An empty batch has room for one at least."""

    def add(self, requests: Mapping[Any, SearchRequest], settings: SearchConfig) -> None:
        """Encode the sources, and begin their searches. The keys are the caller's names for the sentences."""

    def step(self) -> dict[Any, list[Hypothesis]]:
        """Take one step, or a few quick ones, and return the best translations of the sentences that are done."""


class Engine(Protocol):
    """Runs one model, or an ensemble whose probabilities are averaged. Several threads may use it at once."""

    device: str
    precision: str
    max_positions: int
    vocab_size: int  # This counts the logits, which may be more than the vocabulary has pieces.
    workers: int  # This many batches may run side by side.
    min_sentences_per_worker: int  # Fewer are not worth a batch of their own.
    is_small: bool  # A sentence takes about as long in the network as in the Python around it.

    @property
    def cached_bytes(self) -> int:
        """How much memory it keeps from batch to batch, besides the weights."""

    def using_workers(self, count: int) -> AbstractContextManager[object]:
        """Share the threads among `count` batches. The network may be run only within this."""

    def start_batch(self) -> AbstractContextManager[RunningBatch]:
        """An empty batch, for one thread to search with."""

    def batch_size(self, length: int) -> int:
        """How many pairs of this length to give to `score` or `attend` at once."""

    def score(self, sources: Sequence[Ids], decoder_inputs: Sequence[Ids], labels: Sequence[Ids]) -> np.ndarray:
        """The log-probability of every label under teacher forcing, with the sentences end to end."""

    def attend(self, sources: Sequence[Ids], decoder_inputs: Sequence[Ids]) -> list[np.ndarray]:
        """For each pair, the first model's attention to the source: [layers, heads, decoder input, source]."""
