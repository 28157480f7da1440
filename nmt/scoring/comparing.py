"""Whether two systems differ, and where."""

import heapq
import os
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from sacrebleu.metrics.base import Metric
from sacrebleu.significance import _compute_p_value, estimate_ci

from nmt.scoring.metrics import Scorer, corpus_score
from nmt.system import Progress

RESAMPLES = 1000
_DEFAULT_SEED = "12345"  # This is sacrebleu's default too.


@dataclass(frozen=True)
class Difference:
    """A sentence that two systems translate differently."""

    line: int  # Lines are counted from 1.
    references: list[str]
    hypotheses: list[str]  # The baseline's comes first, and then the other system's.
    chrf: list[float]  # Each hypothesis has one score.


class Bootstrap:
    """sacrebleu's paired bootstrap, with the same random samples, but with only one resample in memory at a time."""

    def __init__(self, metric: Metric) -> None:
        seed = os.environ.get("SACREBLEU_SEED", _DEFAULT_SEED).lower()
        self._metric = metric
        self._seed = np.random.SeedSequence(None if seed == "none" else int(seed))
        self._baseline: tuple[float, np.ndarray] | None = None  # This is its score, and those of its resamples.
        # The metric's signature reports these two.
        metric.n_bootstrap = RESAMPLES
        metric.seed = seed

    def test(self, statistics: np.ndarray, progress: Progress) -> tuple[float, float | None]:
        """Half of a system's 95% interval, and its p-value. The first system to be tested is the baseline."""
        resampled_scores = self._resample(statistics, progress)
        score = corpus_score(self._metric, statistics).score
        _, half_interval = estimate_ci(resampled_scores)
        if self._baseline is None:
            self._baseline = score, resampled_scores
            return float(half_interval), None

        baseline_score, baseline_resampled_scores = self._baseline
        gap = abs(score - baseline_score)
        if gap == 0:
            # sacrebleu counts the resamples that differ by more than the systems do, so equal systems would get 0.001.
            return float(half_interval), 1.0
        resampled_gaps = np.abs(resampled_scores - baseline_resampled_scores)
        return float(half_interval), _compute_p_value(resampled_gaps - resampled_gaps.mean(), gap)

    def _resample(self, statistics: np.ndarray, progress: Progress) -> np.ndarray:
        """The scores of test sets that are sampled with replacement. Every system gets the same sets."""
        generator = np.random.default_rng(self._seed)
        rows = statistics.astype(np.float32, copy=False)
        scores = []
        for done in range(RESAMPLES):
            progress("Resampling", done, RESAMPLES)
            sample = rows.take(generator.choice(len(rows), len(rows)), axis=0)
            scores.append(self._metric._compute_score_from_stats(sample.sum(0)).score)
        return np.array(scores)


def largest_differences(scorer: Scorer, count: int) -> list[Difference]:
    """The sentences where two systems are furthest apart in chrF, which is steadier than BLEU on one sentence."""

    def chrf_gap(difference: Difference) -> float:
        baseline_chrf, other_chrf = difference.chrf
        return abs(baseline_chrf - other_chrf)

    return heapq.nlargest(count, _differences(scorer), key=chrf_gap)


def _differences(scorer: Scorer) -> Iterator[Difference]:
    chrf = scorer.metrics["chrf"].sentence_score
    rows = zip(*scorer.systems, *scorer.references, strict=True)
    for line, (baseline, other, *references) in enumerate(rows, 1):
        if baseline != other:
            scores = [chrf(baseline, references).score, chrf(other, references).score]
            yield Difference(line, references, [baseline, other], scores)
