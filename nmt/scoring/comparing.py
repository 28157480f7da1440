"""Whether two systems differ, and where."""

import heapq
import os
from dataclasses import dataclass

import numpy as np
from sacrebleu.metrics.base import Metric
from sacrebleu.significance import _compute_p_value, estimate_ci

from nmt.scoring.metrics import Scorer, total
from nmt.system import Progress

RESAMPLES = 1000


@dataclass(frozen=True)
class Difference:
    line: int  # from 1
    references: list[str]
    hypotheses: list[str]  # the baseline's, then the other system's
    chrf: list[float]  # of each


class Bootstrap:
    """sacrebleu's paired bootstrap, draw for draw, but with one resample in memory where it holds them all."""

    def __init__(self, metric: Metric) -> None:
        seed = os.environ.get("SACREBLEU_SEED", "12345").lower()
        self._metric, self._seed = metric, np.random.SeedSequence(None if seed == "none" else int(seed))
        self._first: tuple[float, np.ndarray] | None = None
        metric.n_bootstrap, metric.seed = RESAMPLES, seed  # for its signature

    def test(self, counts: np.ndarray, progress: Progress) -> tuple[float, float | None]:
        """Half of a system's 95% interval, and its p-value against the first system that was tested."""
        draws, rows, resampled = np.random.default_rng(self._seed), counts.astype(np.float32, copy=False), []
        for done in range(RESAMPLES):
            progress("Resampling", done, RESAMPLES)
            drawn = rows.take(draws.choice(len(rows), len(rows)), axis=0)
            resampled.append(self._metric._compute_score_from_stats(drawn.sum(0)).score)
        score, scores = total(self._metric, counts).score, np.array(resampled)
        interval = float(estimate_ci(scores)[1])
        if self._first is None:
            self._first = score, scores
            return interval, None
        gap, gaps = abs(score - self._first[0]), np.abs(scores - self._first[1])
        # sacrebleu counts the resamples that differ by more than the systems do, so equal systems would get 0.001.
        return interval, _compute_p_value(gaps - gaps.mean(), gap) if gap else 1.0


def largest_differences(scorer: Scorer, most: int) -> list[Difference]:
    """The sentences where two systems are furthest apart in chrF, which is steadier than BLEU on one sentence."""
    chrf = scorer.metrics["chrf"].sentence_score
    rows = (
        Difference(number, wanted, [first, second], [chrf(first, wanted).score, chrf(second, wanted).score])
        for number, (first, second, *wanted) in enumerate(zip(*scorer.systems, *scorer.references, strict=True), 1)
        if first != second
    )
    return heapq.nlargest(most, rows, key=lambda row: abs(row.chrf[0] - row.chrf[1]))
