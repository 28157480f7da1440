"""Whole networks of seeded random shapes, lengths and ids, against the torch engine."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from nmt.engines.compiled import batch, engine, library, workspace
from nmt.engines.engine import ForcedPair, SearchRequest
from nmt.engines.generator import Generator
from nmt.engines.probing.verdict import NetworkVerdict
from nmt.engines.pytorch.candidates import ConstraintMask
from nmt.engines.pytorch.network import SearchPaths
from nmt.engines.search_config import DEFAULT, EXACT, FAST, SearchConfig, StoppingRule
from nmt.engines.selection import choose_engine
from nmt.errors import NmtError
from nmt.model.arrays import as_arrays
from nmt.store.models import TrainedModel
from tests.engines.toy import Stepwise, best, gathered
from tests.helpers import METADATA, STUDENT, random_network

T5 = {"norm_kind": "rms", "biases": False, "positions": "relative", "scale_attention": False, "norm": "pre"}
T5 |= {"relative_buckets": 8, "relative_distance": 9, "scale_embeddings": False}
VARIANTS = [
    {},
    {"norm": "pre", "positions": "learned"},
    {"activation": "swish", "output_bias": True, "source_vocab_size": 300},
    {"activation": "gelu", "scale_embeddings": False},
    {"norm": "pre", "positions": "m2m"},
    {"norm_kind": "rms", "gated": True, "activation": "swish", "positions": "relative"},
    {"biases": False, "tied": False, "norm_epsilon": 0.1},
    STUDENT | {"output_bias": True},
    {"decoder": "ssru", "norm": "pre", "biases": False},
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


@dataclass
class Pieces:
    size: int
    unk, bos, eos, banned, blank, absent = 0, 2, 3, (0, 1, 2), (6,), (1,)

    def __len__(self):
        return self.size


def model(seed=0, **changes):
    network = random_network(seed, **{"d_model": 48, "max_positions": 24} | changes)
    return TrainedModel(network.config, as_arrays(network.weights()), Pieces(network.config.vocab_size), METADATA)


def decoder(*models, precision="int8", threads=1, workers=None):
    return Generator(choose_engine(models, "cpu", precision, threads, workers), models[0].vocabulary)


def sentences(random, size, count):
    return [tuple(random.integers(2, size, random.integers(1, 24)).tolist()) for _ in range(count)]


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    """So that a few rows fill the buffers to their ends."""
    monkeypatch.setattr(workspace, "_BLOCK_ROWS", 7)


@pytest.fixture(autouse=True)
def _no_probe(monkeypatch):
    """The probe has tests of its own, and would take longer than the hundreds of models here."""
    monkeypatch.setattr("nmt.engines.selection.judge", lambda _: NetworkVerdict(is_standard=True, is_as_trained=True))
    monkeypatch.setattr("nmt.engines.pytorch.engine.choose_search_paths", lambda _: SearchPaths("fast", True))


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
    for found, exact in zip(*(map(gathered(d.attend(pairs)).get, pairs) for d in (ours, torchs)), strict=True):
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


class ByScoring(Stepwise):
    """Lets `search.py` and `rules.py` search with the core's own probabilities, by scoring every piece at each step."""

    def __init__(self, ours):
        super().__init__(ours.vocabulary, ours.engine.vocab_size, ours.engine.max_positions)
        self.ours = ours

    def following(self, source, ids):
        pairs = [ForcedPair(source, tuple(ids), (piece,)) for piece in range(self.vocab_size)]
        scored = gathered(self.ours.score(pairs, 0))
        return np.array([scored[pair].log_probs[0] for pair in pairs], np.float32)

    def start_search(self, sources, beam, neighbours):
        read = [[] for _ in sources]

        def step(beams, constraints, width):
            read[:] = [[*read[parent], last] for parent, last in zip(beams.parent, beams.last.tolist(), strict=True)]
            every = np.stack([self.following(sources[s], ids) for s, ids in zip(beams.sentence, read, strict=True)])
            return best(beams, ConstraintMask()(torch.from_numpy(every), constraints).numpy(), width)

        return step


RULES = [EXACT, DEFAULT, FAST, StoppingRule(2, 0.3)]
SEARCHES = st.builds(
    SearchConfig,
    beam=st.integers(1, 5),
    alpha=st.sampled_from([0, 0.6, 1.2, 3]),
    n_best=st.integers(1, 4),
    stopping=st.sampled_from(RULES),
    no_repeat_ngram=st.integers(0, 3),
    min_length=st.sampled_from([0, 0, 3]),
    max_length=st.integers(1, 9),
    allow_unknown=st.booleans(),
)


@settings(max_examples=40)
@given(SEARCHES, st.sampled_from([7, 12, 70]), st.sampled_from([(2,), (2, 4, 5)]), st.integers(0, 999))
def test_the_search_in_c_gives_the_bits_of_the_search_in_python(level, search, size, prompt, seed):
    ours, random = (
        decoder(model(seed, vocab_size=size, encoder_layers=1, decoder_layers=1)),
        np.random.default_rng(seed),
    )
    requests = [SearchRequest(source[:4], prompt, source[4 : 4 + seed % 3]) for source in sentences(random, size, 2)]
    plain = Generator(ByScoring(ours), ours.vocabulary)
    assert gathered(ours.search(requests, search)) == gathered(plain.search(requests, search))


@pytest.mark.parametrize(("temperature", "top_k"), [(1, None), (0.4, None), (3, 5), (1e-30, None), (1e30, 1000)])
def test_even_chances_draw_each_piece_in_proportion(level, temperature, top_k, monkeypatch):
    ours, count = decoder(model(vocab_size=70, decoder_layers=1)), 400
    monkeypatch.setattr(batch, "uniform_numbers", lambda request, steps: np.float32(request.seed) / count)
    requests = [SearchRequest((4, 3), (2, 5), seed=(1 + number,)) for number in range(count)]
    search = SearchConfig(beam=1, alpha=0, max_length=1, sample=True, temperature=temperature, top_k=top_k)
    drawn = [sample.ids[0] for [sample] in gathered(ours.search(requests, search)).values()]

    logits = ByScoring(ours).following((4, 3), (2, 5)).astype(float)
    logits[[*Pieces.banned, *Pieces.blank, Pieces.eos]] = -np.inf
    logits[logits < np.sort(logits)[-min(top_k or 70, 70)]] = -np.inf
    weights = np.exp((logits - logits.max()) / temperature)
    assert np.bincount(drawn, minlength=70) == pytest.approx(weights / weights.sum() * count, abs=1.01)


@given(st.lists(st.tuples(SEARCHES, st.integers(0, 4)), min_size=2, max_size=8), st.sampled_from([{}, T5]))
def test_a_sentence_that_joins_a_running_batch_gets_the_bits_that_it_gets_alone(level, monkeypatch, arrivals, variant):
    monkeypatch.setattr(batch, "_TURN_MICROSECONDS", 0)
    monkeypatch.setattr(batch, "_MIN_CACHE_BYTES", 0)  # So the cache has to grow while sentences are in it.
    ours, found = decoder(model(**variant)), {}
    sources = sentences(np.random.default_rng(len(arrivals)), 29, len(arrivals))
    requests = [SearchRequest(source, (2, 4)[: 1 + len(source) % 2], source[:1]) for source in sources]
    with ours.engine.start_batch() as running:
        for number, (search, steps) in enumerate(arrivals):
            running.add({number: requests[number]}, search)
            for _ in range(steps):
                found |= running.step() if running else {}
        while running:
            found |= running.step()
        assert running._search.used == 0  # Every slot of the cache is free again.
    for number, (search, _) in enumerate(arrivals):
        assert found[number] == gathered(ours.search([requests[number]], search))[requests[number]]


def test_a_short_sentence_overtakes_a_long_one_and_the_cache_is_used_again(monkeypatch):
    monkeypatch.setattr(batch, "_TURN_MICROSECONDS", 0)
    request = SearchRequest((4, 5, 3), (2,))
    with decoder(model()).engine.start_batch() as running:
        running.add({"long": request}, SearchConfig(beam=2, alpha=0, min_length=22))
        for number in range(10):
            running.add({number: request}, SearchConfig(beam=4, alpha=0, min_length=2, max_length=2))
            assert [list(running.step()) for _ in range(2)] == [[], [number]]
        assert len(running) == 1 and running._search.untouched < 2 * 22 + 20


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
