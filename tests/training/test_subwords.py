import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt.corpus.prepared import PreparedData
from nmt.recipe.settings import TrainingSettings
from nmt.training.data.batches import Updates
from nmt.training.data.subwords import SubwordDropout
from nmt.training.running.train import train
from tests.training.helpers import stop_after, weights

PIECES = ["<s>", "<", "s>", "a", "b", "ab", "ba", "aba", "abab", "c"]


def rows(ids, lengths):
    return [row.tolist() for row in np.split(ids, lengths.cumsum()[:-1])]


@given(st.lists(st.lists(st.integers(0, 9), max_size=8), min_size=1, max_size=6), st.floats(0, 1), st.integers(0, 99))
def test_a_sentence_keeps_its_spelling_and_its_special_pieces_and_still_fits(sentences, probability, seed):
    ids, lengths = np.array([i for row in sentences for i in row], np.int64), np.array([*map(len, sentences)])
    split = SubwordDropout(PIECES, max_length=8).split(ids, lengths, probability, np.random.default_rng(seed))
    for before, after in zip(sentences, rows(*split), strict=True):
        assert "".join(PIECES[i] for i in after) == "".join(PIECES[i] for i in before)
        assert after.count(0) == before.count(0)
        assert len(before) <= len(after) <= 8


def test_a_piece_is_split_with_the_given_probability_and_each_way_is_as_likely():
    ids, lengths = np.full(10_000, PIECES.index("aba")), np.ones(10_000, int)
    found = rows(*SubwordDropout(PIECES, max_length=2).split(ids, lengths, 0.4, np.random.default_rng(0)))
    ways = [[PIECES.index(piece) for piece in way.split()] for way in ("aba", "a ba", "ab a")]
    assert [found.count(way) for way in ways] == pytest.approx([6000, 2000, 2000], rel=0.06)


@pytest.mark.parametrize(("schedule", "last_split"), [("linear", 18), ("inverse_sqrt", 20)])
def test_updates_keep_their_text_and_a_linear_run_closes_on_whole_pieces(small_data, schedule, last_split):
    data, settings = PreparedData.open(small_data), {"steps": 20, "warmup_steps": 2, "schedule": schedule}
    plain, split = (
        Updates(data, TrainingSettings(**settings, subword_dropout=probability)) for probability in (0, 0.3)
    )
    for side in ("source", "target"):
        before, after = getattr(plain[1], side), getattr(split[1], side)
        assert len(after.ids) > len(before.ids)
        assert data.vocabulary.decode(rows(*after)) == data.vocabulary.decode(rows(*before))
    longer = [step for step in range(1, 21) if split[step].target_tokens > plain[step].target_tokens]
    assert longer == list(range(1, last_split + 1))


def test_a_run_with_no_position_to_spare_trains_and_resumes_exactly(tiny, small_data):
    positions = PreparedData.open(small_data).longest + 1
    overrides = ["training.subword_dropout=0.9", "training.batching=random", f"model.max_positions={positions}"]
    stop_after(3, tiny, overrides=overrides)
    assert weights(train(tiny, overrides=overrides).folder) == weights(train(tiny, out="b", overrides=overrides).folder)
