"""The bookkeeping of a search. Its arrays are small, so it stays on the processor, in numpy."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class Hypothesis(NamedTuple):
    ids: list[int]  # the last is the end of the sentence, unless the length cap came first
    log_probs: list[float]
    score: float


@dataclass
class Beams:
    """The live hypotheses of a batch, one to a row, all equally long, by sentence and then best first."""

    sentence: np.ndarray  # [rows]
    parent: np.ndarray  # [rows], the row that this one continues
    last: np.ndarray  # [rows], the id that the decoder reads next
    total: np.ndarray  # [rows], the sum of `log_probs`
    ids: np.ndarray  # [rows, length]
    log_probs: np.ndarray  # [rows, length]

    @classmethod
    def start(cls, first: np.ndarray) -> "Beams":
        """One empty hypothesis for each sentence, given the id that each begins by reading."""
        each, nothing = np.arange(len(first)), np.zeros((len(first), 0), np.float32)
        return cls(each, each, first, np.zeros(len(first), np.float32), nothing.astype(np.int64), nothing)

    def __len__(self) -> int:
        return len(self.sentence)


@dataclass
class Candidates:
    """The likeliest ways to continue each sentence's beams by one piece, best first.

    The arrays are [sentences that have beams, width]. Where a sentence has too few ways to go on, the total is -∞.
    """

    beams: Beams
    parent: np.ndarray  # a row of `beams`
    id: np.ndarray
    log_prob: np.ndarray

    def __post_init__(self) -> None:
        self.sentence = self.beams.sentence[self.parent[:, :1]]
        self.total = self.beams.total[self.parent] + self.log_prob

    def select(self, wanted: np.ndarray) -> Beams:
        parent, last = self.parent[wanted], self.id[wanted]
        ids = np.concatenate([self.beams.ids.take(parent, 0), last[:, None]], 1)
        log_probs = np.concatenate([self.beams.log_probs.take(parent, 0), self.log_prob[wanted][:, None]], 1)
        return Beams(self.beams.sentence[parent], parent, last, self.total[wanted], ids, log_probs)


class Best:
    """The `n` best hypotheses of each sentence so far."""

    def __init__(self, sentences: int, n: int) -> None:
        self.n = n
        self.hypotheses: list[list[Hypothesis]] = [[] for _ in range(sentences)]
        self.bar = np.full(sentences, -np.inf)  # the score to beat to be among them

    def offer(self, candidates: Candidates, which: np.ndarray, penalty: float) -> None:
        if not which.any():
            return
        beams = candidates.select(which & (candidates.total / penalty > self.bar[candidates.sentence]))
        rows = (x.tolist() for x in (beams.sentence, beams.ids, beams.log_probs, beams.total / penalty))
        for sentence, *hypothesis in zip(*rows, strict=True):
            kept = self.hypotheses[sentence]
            kept.append(Hypothesis(*hypothesis))
            kept.sort(key=lambda hypothesis: -hypothesis.score)
            del kept[self.n :]
            if len(kept) == self.n:
                self.bar[sentence] = kept[-1].score
