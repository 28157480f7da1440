"""The statistics of a score over the seeds of one recipe."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import mpmath


@dataclass(frozen=True)
class Measurement:
    """One metric in one row of a comparison."""

    mean: float
    deviation: float | None = None  # This is the sample standard deviation over the seeds, if there are several.
    interval: float | None = None  # Where no row has several seeds, this is half of the bootstrap's 95% interval.
    p_value: float | None = None  # This is from the test against the first row.


def over_seeds(values: Sequence[float], baseline: Sequence[float] | None) -> Measurement:
    """The mean and the spread of `values`. They are tested against `baseline` if both have several seeds."""
    if len(values) == 1 or not all(map(math.isfinite, values)):
        return Measurement(sum(values) / len(values))
    p_value = None
    if baseline is not None and len(baseline) > 1 and all(map(math.isfinite, baseline)):
        p_value = welch_p_value(values, baseline)
    return Measurement(statistics.mean(values), statistics.stdev(values), p_value=p_value)


def welch_p_value(first: Sequence[float], second: Sequence[float]) -> float | None:
    """The two-sided p of Welch's t-test. Samples with no spread at all have none, unless they are equal."""
    samples = (first, second)
    gap = statistics.mean(first) - statistics.mean(second)
    errors = [statistics.stdev(sample) / math.sqrt(len(sample)) for sample in samples]
    error = math.hypot(*errors)
    if gap == 0:
        return 1.0
    if error == 0:
        return None
    degrees = 1 / sum((own / error) ** 4 / (len(sample) - 1) for own, sample in zip(errors, samples, strict=True))
    t = mpmath.mpf(gap) / error
    # The two tails of Student's distribution are a regularised incomplete beta function.
    return float(mpmath.betainc(degrees / 2, 0.5, 0, degrees / (degrees + t**2), regularized=True))
