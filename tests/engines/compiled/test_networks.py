"""Whole networks of seeded random shapes, lengths and ids, against the torch engine."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nmt.engines.beams import Beams
from nmt.engines.compiled import engine, library, workspace
from nmt.engines.engine import Sampling, StepConstraints
from nmt.engines.generator import ForcedPair, Generator
from nmt.engines.rules import SearchRequest
from nmt.engines.search_config import SearchConfig
from nmt.engines.selection import choose_engine
from nmt.errors import NmtError
from nmt.model.arrays import as_arrays
from nmt.store.models import TrainedModel
from tests.engines.toy import best
from tests.helpers import random_network

T5 = {"norm_kind": "rms", "biases": False, "positions": "relative", "scale_attention": False, "norm": "pre"}
T5 |= {"relative_buckets": 8, "relative_distance": 9, "scale_embeddings": False}
VARIANTS = [
    {},
    {"norm": "pre", "positions": "learned"},
    {"activation": "swish", "output_bias": True, "source_vocab_size": 300},
    {"activation": "gelu", "scale_embeddings": False},
    {"norm": "pre", "positions": "m2m"},
    T5 | {"output_scale": 0.7},
    T5 | {"gated": True, "activation": "gelu_tanh", "tied": False},
]
SIZES = st.fixed_dictionaries(
    {
        "vocab_size": st.integers(8, 200),
        "d_model": st.integers(24, 140),
        "d_ff": st.integers(1, 150),
        "heads": st.sampled_from([1, 2, 3, 4, 6, 8, 12, 16]),
        "d_k": st.integers(1, 20),
        "d_v": st.integers(1, 70),
        "encoder_layers": st.integers(1, 2),
        "decoder_layers": st.integers(1, 2),
    }
)
NO_BANS = np.zeros((2, 0), int)


@dataclass
class Pieces:
    size: int
    eos, banned, blank, absent = 3, (0, 1, 2), (), (1,)

    def __len__(self):
        return self.size


def model(seed=0, **changes):
    network = random_network(seed, **{"d_model": 48, "max_positions": 24} | changes)
    return TrainedModel(network.config, as_arrays(network.weights()), Pieces(network.config.vocab_size), None)


def decoder(*models, precision="int8", threads=1, workers=None):
    return Generator(choose_engine(models, "cpu", precision, threads, workers), models[0].vocabulary)


def sentences(random, size, count):
    return [tuple(random.integers(2, size, random.integers(1, 24)).tolist()) for _ in range(count)]


def gathered(batches):
    return {key: value for batch in batches for key, value in batch.items()}


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    """So that a few rows fill the buffers to their ends."""
    monkeypatch.setattr(workspace, "_BLOCK_ROWS", 7)


@pytest.mark.parametrize("variant", VARIANTS, ids=lambda variant: "-".join(map(str, variant.values())))
@settings(max_examples=6)
@given(SIZES, st.integers(0, 999))
def test_scores_and_attention_are_close_to_torchs(level, variant, sizes, seed):
    trained, random = model(seed, **sizes, **variant), np.random.default_rng(seed)
    sources, targets = (sentences(random, sizes["vocab_size"], 4) for _ in range(2))
    pairs = [ForcedPair(source, (2,), target) for source, target in zip(sources, targets, strict=True)]
    ours, torchs = decoder(trained), decoder(trained, precision="float32")
    found, exact = (np.concatenate([h.log_probs for h in gathered(d.score(pairs, 0)).values()]) for d in (ours, torchs))
    assert np.abs(found - exact).mean() < 0.08 * max(exact.std(), 0.5)
    for found, exact in zip(*(gathered(d.attend(pairs)).values() for d in (ours, torchs)), strict=True):
        assert found.shape == exact.shape
        assert np.abs(found - exact).sum(-1).mean() < 0.1


@given(SIZES, st.sampled_from(VARIANTS), st.integers(0, 999), st.integers(1, 9), st.integers(1, 2))
def test_a_search_gives_exactly_the_scores_of_whole_targets(level, sizes, variant, seed, beam, members):
    models = [model(seed, **sizes, **variant), model(seed, vocab_size=sizes["vocab_size"])][:members]
    ours, random = decoder(*models), np.random.default_rng(seed)
    requests = [
        SearchRequest(source, (2, 4), source[: seed % 3]) for source in sentences(random, sizes["vocab_size"], 3)
    ]
    found = gathered(ours.search(requests, SearchConfig(beam=beam, alpha=0.6, n_best=beam, max_length=3 + seed % 30)))
    for request, ranked in found.items():
        pairs = [ForcedPair(request.source, request.decoder_prompt, tuple(hypothesis.ids)) for hypothesis in ranked]
        scored = gathered(ours.score(pairs, 0.6))
        assert [scored[pair].log_probs for pair in pairs] == [hypothesis.log_probs for hypothesis in ranked]
        assert all(pair.target[: len(request.prefix)] == request.prefix or 3 in request.prefix for pair in pairs)


def test_an_ensemble_averages_probabilities(level):
    models, pair = (
        [model(0), model(1, heads=4, decoder_layers=1), model(2, **T5)],
        ForcedPair((5, 6, 3), (2,), (7, 8, 9, 3)),
    )
    each = [gathered(decoder(one).score([pair], 0))[pair].log_probs for one in models]
    mixed = gathered(decoder(*models).score([pair], 0))[pair].log_probs
    assert mixed == pytest.approx(np.log(np.exp(each).mean(0)), abs=1e-4)


def first_step(ours, constraints, parents, totals, width):
    """The candidates for beams that all continue the first step of two sentences, each reading the id 5."""

    def work(_):
        step = ours.engine.start_search([(4, 3), (6, 7, 3)], max(len(parents), width))
        step(Beams.start(np.array([2, 2])), StepConstraints(np.zeros(0, int), NO_BANS), 1)
        beams = replace(Beams.start(np.full(len(parents), 5)), sentence=parents, parent=parents, total=totals)
        return step(beams, constraints, width)

    [found] = ours.engine.map(work, [None])
    return found


def distributions(ours, size):
    """What follows the id 5 in each of those sentences, by scoring every piece."""
    pairs = [[ForcedPair(source, (2, 5), (piece,)) for piece in range(size)] for source in ((4, 3), (6, 7, 3))]
    scored = gathered(ours.score([pair for row in pairs for pair in row], 0))
    return np.array([[scored[pair].log_probs[0] for pair in row] for row in pairs], np.float32)


@given(st.integers(8, 150), st.integers(1, 12), st.integers(1, 20), st.integers(0, 999))
def test_the_candidates_are_those_of_sorting_every_allowed_continuation(level, size, rows, width, seed):
    ours, random = decoder(model(vocab_size=size, decoder_layers=1)), np.random.default_rng(seed)
    parents, totals = np.sort(random.integers(2, size=rows)), -random.random(rows, np.float32)
    bans = np.stack([np.sort(random.integers(rows, size=seed % 50)), random.integers(size, size=seed % 50)])
    forced = np.where(random.random(rows) < 0.2, random.integers(2, size, size=rows), -1)
    found = first_step(ours, StepConstraints(np.array([0, 4]), bans, forced), parents, totals, width)

    every = distributions(ours, size)[parents]
    left = every.copy()
    left[:, [0, 4]] = left[*bans] = left[forced >= 0] = -np.inf
    left[forced >= 0, forced[forced >= 0]] = every[forced >= 0, forced[forced >= 0]]
    expected = best(found.beams, left, width)
    real = expected.total > -np.inf
    assert np.array_equal(found.total, expected.total) and np.array_equal(found.sentence, expected.sentence)
    assert np.array_equal(every[found.parent, found.id][real], expected.log_prob[real])


@pytest.mark.parametrize(("temperature", "top_k"), [(1, None), (0.4, None), (3, 5), (1e-30, None), (1e30, 1000)])
def test_even_chances_draw_each_piece_in_proportion(level, temperature, top_k):
    ours, rows = decoder(model(vocab_size=70, decoder_layers=1)), 400
    sampling = Sampling((np.arange(rows, dtype=np.float32) + 1) / rows, temperature, top_k)
    zeros = np.zeros(rows, int)
    found = first_step(
        ours, StepConstraints(np.array([0]), NO_BANS, None, sampling), zeros, zeros.astype(np.float32), rows
    )
    logits = distributions(ours, 70)[0].astype(float)
    logits[0] = -np.inf
    logits[logits < np.sort(logits)[-min(top_k or 70, 70)]] = -np.inf
    weights = np.exp((logits - logits.max()) / temperature)
    assert np.bincount(found.id[0], minlength=70) == pytest.approx(weights / weights.sum() * rows, abs=1.01)


def test_a_sentence_gets_the_same_bits_alone_in_a_batch_and_with_any_threads(level, monkeypatch):
    monkeypatch.setattr(engine, "_BYTES_PER_THREAD", 1)
    monkeypatch.setattr("nmt.engines.threads._BACKOFF_FACTOR", 0)
    trained, search = (
        model(vocab_size=700, d_model=130, d_ff=600),
        SearchConfig(beam=4, alpha=0.6, n_best=4, max_length=9),
    )
    requests = [SearchRequest(source, (2,)) for source in sentences(np.random.default_rng(0), 700, 14)]
    single = decoder(trained)
    alone = {request: gathered(single.search([request], search))[request] for request in requests}
    for threads, workers in ((1, 1), (3, 3), (3, 1), (4, 2)):
        assert gathered(decoder(trained, threads=threads, workers=workers).search(requests, search)) == alone


def test_the_levels_that_fuse_their_arithmetic_give_the_same_bits(monkeypatch):
    fused, found = [name for name in library.available_levels() if name != "portable"], []
    if len(fused) < 2:
        pytest.skip("this processor has only one such level")
    pairs = [ForcedPair(ids, (2,), ids) for ids in sentences(np.random.default_rng(0), 29, 9)]
    for name in fused:
        monkeypatch.setenv("NMT_CPU", name)
        found.append(gathered(decoder(model(d_model=130)).score(pairs, 0)))
    assert found[0] == found[1]


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e38])
def test_a_wild_weight_anywhere_gives_no_crash_and_nan_is_never_hidden(level, value):
    trained, request = model(decoder_layers=1, encoder_layers=1), SearchRequest((4, 5, 3), (2,))
    for name, weight in trained.weights.items():
        damaged = weight.copy()
        damaged.flat[0] = value
        with np.errstate(all="ignore"):
            ours = decoder(replace(trained, weights={**trained.weights, name: damaged}))
            for options in ({"beam": 2}, {"beam": 1, "sample": True, "top_k": 3}):
                found = gathered(ours.search([request], SearchConfig(alpha=0, max_length=3, **options)))[request]
                assert not (found and np.isnan(value)), name


@pytest.mark.parametrize("source", [(29, 3), (-1, 3), (), (4,) * 25, (2**40, 3)])
def test_ids_and_lengths_out_of_range_never_reach_the_core(source):
    ours = decoder(model())
    for pair in (ForcedPair(source, (2,), (3,)), ForcedPair((3,), (2,), source or (29,))):
        with pytest.raises(NmtError, match="outside"):
            gathered(ours.score([pair], 0))
    for request in (SearchRequest(source, (2,)), SearchRequest((3,), (29,)), SearchRequest((3,), (2,), (29,))):
        with pytest.raises(NmtError, match="outside"):
            gathered(ours.search([request], SearchConfig(beam=2, alpha=0)))
