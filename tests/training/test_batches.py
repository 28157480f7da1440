from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt.corpus.parts import Origin, parts_from_counts
from nmt.corpus.prepared import Side
from nmt.recipe.settings import TrainingSettings
from nmt.training.data.batches import Updates


def fake_data(lengths):
    sides = [Side(np.arange(sum(side)), np.cumsum([0, *side])) for side in zip(*lengths, strict=True)]
    parts = parts_from_counts([(Origin("all", "en", "de"), len(lengths))])
    return SimpleNamespace(source=sides[0], target=sides[1], parts=lambda _: parts, vocabulary=None)


@pytest.mark.parametrize("batching", ["length", "random"])
@given(st.lists(st.tuples(st.integers(1, 60), st.integers(1, 60)), min_size=1, max_size=60), st.integers(1, 300))
def test_each_pass_takes_every_pair_once_and_no_update_is_empty(batching, lengths, batch_tokens):
    updates = Updates(fake_data(lengths), TrainingSettings(batch_tokens=batch_tokens, batching=batching))
    for first in (1, 1 + updates.steps_per_pass):
        taken = [updates.indices(first + place) for place in range(updates.steps_per_pass)]
        assert all(map(len, taken))
        assert sorted(np.concatenate(taken)) == list(range(len(lengths)))


@pytest.mark.parametrize("batches", [1, 8])
def test_the_papers_updates_hold_25000_tokens_a_side_in_batches_of_one_length_each(batches):
    random = np.random.default_rng(0)
    source = random.integers(5, 80, 40_000)
    lengths = np.stack([source, source + random.integers(-3, 4, len(source))], axis=1)
    updates = Updates(fake_data(lengths.tolist()), TrainingSettings(batches_per_update=batches))
    distinct_lengths, spreads = [], []
    for step in range(1, updates.steps_per_pass + 1):
        chosen = lengths[updates.indices(step)]
        assert (chosen + 1).sum(0).tolist() == pytest.approx([25_000, 25_000], rel=0.05)
        distinct_lengths.append(len(set(chosen.max(1))))
        spreads.append(np.ptp(chosen.max(1)))
    assert np.median(distinct_lengths) == pytest.approx(batches, abs=1)
    assert max(spreads) <= 10 if batches == 1 else min(spreads) > 10


def test_a_random_update_has_the_lengths_of_the_whole_corpus():
    lengths = np.arange(20_000) // 500 + 1  # a file that is sorted by length
    updates = Updates(fake_data([(n, n) for n in lengths]), TrainingSettings(batch_tokens=10_000, batching="random"))
    for step in range(1, updates.steps_per_pass + 1):
        chosen = lengths[updates.indices(step)]
        assert (chosen + 1).sum() == pytest.approx(10_000, rel=0.01)
        assert (chosen.mean(), chosen.std()) == pytest.approx((lengths.mean(), lengths.std()), rel=0.1)


def test_the_order_is_a_function_of_seed_and_pass():
    data = fake_data([(n % 7 + 1, n % 5 + 1) for n in range(200)])
    one, same, other = (Updates(data, TrainingSettings(batch_tokens=50, seed=seed)) for seed in (1, 1, 2))
    later = one.steps_per_pass + 3
    assert one.indices(3).tolist() != other.indices(3).tolist()
    assert one.indices(3).tolist() != one.indices(later).tolist() == same.indices(later).tolist()
