"""What the search asks of whatever runs the network."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from nmt.engines.beams import Beams, Candidates

Ids = Sequence[int]
Item = TypeVar("Item")
Result = TypeVar("Result")


class Draw(NamedTuple):
    """Each beam goes on with one piece, drawn by chance."""

    chance: np.ndarray  # [rows], uniform in (0, 1]
    temperature: float
    top_k: int | None


class Allowed(NamedTuple):
    """What may follow each beam. Pieces that are left out change no other's log-probability."""

    never: np.ndarray  # ids
    bans: np.ndarray  # [2, bans]: rows, rising, and an id that may not follow each
    forced: np.ndarray | None = None  # [rows]: the only id that may follow, whatever else is said here; or -1
    draw: Draw | None = None


# Has the decoder read each beam's last id, and returns that many candidates for each sentence
Step = Callable[[Beams, Allowed, int], Candidates]


class Engine(Protocol):
    """One model, or several whose probabilities are averaged. Several threads may use it at once."""

    device: str
    precision: str
    max_positions: int
    vocab_size: int  # logits, which may be more than the vocabulary has pieces

    def batch_size(self, length: int, beam: int, sentences: int) -> int:
        """How many sentences of this length to take at once, out of so many in all."""

    def map(self, work: Callable[[Item], Result], batches: Sequence[Item]) -> Iterator[Result]:
        """`work` on each batch, in order, on this engine's threads. The methods below are for `work` to call."""

    def begin(self, sources: Sequence[Ids], beam: int) -> Step:
        """Encode the sources. The first step has one beam for each."""

    def score(self, sources: Sequence[Ids], read: Sequence[Ids], written: Sequence[Ids]) -> np.ndarray:
        """The log-probability of each id of `written` after the decoder has `read` up to its place, end to end."""

    def attend(self, sources: Sequence[Ids], read: Sequence[Ids]) -> list[np.ndarray]:
        """For each pair, the first model's attention to the source: [layers, heads, ids read, source ids]."""
