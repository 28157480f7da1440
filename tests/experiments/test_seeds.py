import math
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nmt.experiments.seeds import Measurement, over_seeds, welch_p_value

SAMPLES = st.lists(st.integers(0, 4000).map(lambda n: n / 100), min_size=2, max_size=6, unique=True)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(SAMPLES, SAMPLES)
def test_welchs_p_is_the_area_in_the_tails_of_students_density(first, second):
    a, b = (np.var(sample, ddof=1) / len(sample) for sample in (first, second))
    t = abs(np.mean(first) - np.mean(second)) / math.sqrt(a + b)
    degrees = (a + b) ** 2 / (a**2 / (len(first) - 1) + b**2 / (len(second) - 1))
    # With t = √ν tan θ, the density is proportional to cos(θ)^(ν - 1).
    angles = (np.arange(100_000) + 0.5) * math.pi / 200_000
    density = np.cos(angles) ** (degrees - 1)
    tails = density[angles > math.atan(t / math.sqrt(degrees))].sum() / density.sum()
    assert welch_p_value(first, second) == pytest.approx(tails, abs=1e-4)


def test_three_seeds_of_one_recipe_rarely_differ_from_three_others():
    random = Random(1)
    p_values = [welch_p_value(*([random.gauss(35, 0.4) for _ in range(3)] for _ in "ab")) for _ in range(600)]
    assert 0.01 < np.mean(np.array(p_values) < 0.05) < 0.06


def test_the_spread_is_the_sample_deviation_and_one_seed_has_none():
    assert over_seeds([1.0, 2.0, 3.0], None) == Measurement(2.0, deviation=1.0)
    assert over_seeds([1.0, 2.0, 3.0], [7.0]) == Measurement(2.0, deviation=1.0)
    assert over_seeds([7.0], [1.0, 2.0, 3.0]) == Measurement(7.0)
    assert over_seeds([0.0, 0.0], [0.0, 0.0]).p_value == 1
    assert over_seeds([0.0, 0.0], [1.0, 1.0]).p_value is None
    assert over_seeds([1e304, 2e304], [3.0, 4.0]).p_value == pytest.approx(1 - 2 * math.atan(3) / math.pi)
