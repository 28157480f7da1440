"""The bookkeeping of a search. Its arrays are small, so it stays on the CPU, in numpy."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class Hypothesis(NamedTuple):
    """A translation as ids, with the log-probability of each id, and their sum over the length penalty."""

    ids: list[int]  # The last id is `eos`, unless the length cap came first.
    log_probs: list[float]
    score: float


@dataclass
class Beams:
    """The live hypotheses of a batch, one to a row. They are equally long, and sorted by sentence, then best first."""

    sentence: np.ndarray  # [rows]
    parent: np.ndarray  # [rows], the row of the previous step that this one continues
    last: np.ndarray  # [rows], the id that the decoder reads next
    total: np.ndarray  # [rows], the sum of `log_probs`
    ids: np.ndarray  # [rows, length]
    log_probs: np.ndarray  # [rows, length]

    @classmethod
    def start(cls, first_ids: np.ndarray) -> "Beams":
        """One empty hypothesis for each sentence, given the id that the decoder reads first for that sentence."""
        count = len(first_ids)
        rows = np.arange(count)
        return cls(
            sentence=rows,
            parent=rows,
            last=first_ids,
            total=np.zeros(count, np.float32),
            ids=np.zeros((count, 0), np.int64),
            log_probs=np.zeros((count, 0), np.float32),
        )

    def __len__(self) -> int:
        return len(self.sentence)


@dataclass
class Candidates:
    """The likeliest ways to continue each sentence's beams by one piece, best first.

    The arrays are [sentences that have beams, width]. Where a sentence has too few ways to go on, the total is -∞.
    """

    beams: Beams
    parent: np.ndarray  # These are rows of `beams`.
    id: np.ndarray
    log_prob: np.ndarray

    def __post_init__(self) -> None:
        self.sentence = self.beams.sentence[self.parent[:, :1]]  # [sentences, 1]
        self.total = self.beams.total[self.parent] + self.log_prob

    def select(self, mask: np.ndarray) -> Beams:
        """The candidates where `mask` is true, as beams that are one piece longer than their parents."""
        parent = self.parent[mask]
        last = self.id[mask]
        ids = np.concatenate([self.beams.ids.take(parent, 0), last[:, None]], 1)
        log_probs = np.concatenate([self.beams.log_probs.take(parent, 0), self.log_prob[mask][:, None]], 1)
        return Beams(self.beams.sentence[parent], parent, last, self.total[mask], ids, log_probs)


class NBestLists:
    """The `n` best hypotheses of each sentence so far, best first."""

    def __init__(self, sentences: int, n: int) -> None:
        self.n = n
        self.hypotheses: list[list[Hypothesis]] = [[] for _ in range(sentences)]
        self.score_to_beat = np.full(sentences, -np.inf)  # This is the score of the n-th, once there are n.

    def add(self, candidates: Candidates, mask: np.ndarray, penalty: float) -> None:
        """Add the candidates where `mask` is true, if they score well enough under this length penalty."""
        if not mask.any():
            return
        beams = candidates.select(mask & (candidates.total / penalty > self.score_to_beat[candidates.sentence]))
        scores = beams.total / penalty
        rows = zip(beams.sentence.tolist(), beams.ids.tolist(), beams.log_probs.tolist(), scores.tolist(), strict=True)
        for sentence, ids, log_probs, score in rows:
            n_best = self.hypotheses[sentence]
            n_best.append(Hypothesis(ids, log_probs, score))
            n_best.sort(key=lambda hypothesis: -hypothesis.score)
            del n_best[self.n :]
            if len(n_best) == self.n:
                self.score_to_beat[sentence] = n_best[-1].score
