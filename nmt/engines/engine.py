"""The interface between the search and whatever runs the network."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from nmt.engines.beams import Beams, Candidates

Ids = Sequence[int]
Item = TypeVar("Item")
Result = TypeVar("Result")

NOT_FORCED = -1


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


class Engine(Protocol):
    """Runs one model, or an ensemble whose probabilities are averaged. Several threads may use it at once."""

    device: str
    precision: str
    max_positions: int
    vocab_size: int  # This counts the logits, which may be more than the vocabulary has pieces.

    def batch_size(self, length: int, beam: int, sentences: int) -> int:
        """How many sentences of this length to put in a batch, when there are `sentences` in all."""

    def map(self, work: Callable[[Item], Result], batches: Sequence[Item]) -> Iterator[Result]:
        """Call `work` on each batch, on this engine's threads, and yield the results in order.

        The methods below may be called only from within `work`.
        """

    def start_search(self, sources: Sequence[Ids], beam: int) -> Step:
        """Encode the sources, and return the function that decodes a step. The first step has one beam for each."""

    def score(self, sources: Sequence[Ids], decoder_inputs: Sequence[Ids], labels: Sequence[Ids]) -> np.ndarray:
        """The log-probability of every label under teacher forcing, with the sentences end to end."""

    def attend(self, sources: Sequence[Ids], decoder_inputs: Sequence[Ids]) -> list[np.ndarray]:
        """For each pair, the first model's attention to the source: [layers, heads, decoder input, source]."""
