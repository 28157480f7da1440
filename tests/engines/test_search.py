import itertools
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from nmt.engines.beams import Beams
from nmt.engines.engine import SearchRequest
from nmt.engines.generator import Generator
from nmt.engines.pytorch import candidates
from nmt.engines.pytorch.engine import TorchEngine
from nmt.engines.search import length_penalty, search
from nmt.engines.search_config import DEFAULT, EXACT, FAST, SearchConfig, StoppingRule
from nmt.model.arrays import as_arrays
from nmt.store.models import TrainedModel, save_model
from tests.engines.helpers import log_probs, model, penalty
from tests.engines.toy import best, gathered, toy
from tests.helpers import METADATA, random_network

EOS = 3


class ThreeWords:
    """A vocabulary small enough to try every sentence."""

    bos, eos, banned, blank, absent = 2, EOS, (0, 1, 2), (), ()

    def __len__(self):
        return 7


@pytest.mark.parametrize(("seed", "alpha"), [(0, 0.0), (1, 0.6), (2, 3.0)])
def test_a_wide_beam_finds_what_exhaustive_search_finds(seed, alpha):
    network, sources = random_network(seed, vocab_size=7, decoder_layers=1), [[4, 5, 6, 6, EOS], [5, EOS]]
    trained = TrainedModel(network.config, as_arrays(network.weights()), ThreeWords(), METADATA)
    decoder = Generator(TorchEngine([trained], "cpu", "float32", 1, 1), ThreeWords())
    settings = SearchConfig(beam=81, alpha=alpha, n_best=5, max_length=4, stopping=EXACT)
    requests = [SearchRequest(tuple(ids), (2,)) for ids in sources]
    found = gathered(decoder.search(requests, settings))

    everything = [[*words, EOS] for length in (1, 2, 3) for words in itertools.product((4, 5, 6), repeat=length)]
    for source, ranked in zip(sources, map(found.get, requests), strict=True):
        scored = [(sum(log_probs(network, source, ids)) / penalty(len(ids), alpha), ids) for ids in everything]
        scores, ids = zip(*sorted(scored, reverse=True)[:5], strict=True)
        assert [hypothesis.ids for hypothesis in ranked] == list(ids)
        assert [hypothesis.score for hypothesis in ranked] == pytest.approx(scores, abs=1e-4)


def run(next_piece, caps, **settings):
    """Our search's results, and how many beams it expanded."""
    expanded = []

    def step(beams, width):
        expanded.append(len(beams))
        return best(beams, np.stack(list(map(next_piece, beams.sentence, beams.ids.tolist()))), width)

    found = gathered(search(step, Beams.start(np.zeros(len(caps), int)), np.array(caps), EOS, SearchConfig(**settings)))
    return [found[sentence] for sentence in range(len(caps))], sum(expanded)


@given(st.integers(0, 999), st.sampled_from([4, 64, 700]), st.lists(st.integers(1, 5), min_size=1, max_size=4))
def test_looking_only_in_the_best_blocks_finds_the_best_candidates(seed, size, counts):
    random, sentence = np.random.default_rng(seed), np.arange(len(counts)).repeat(counts) * 2
    beams = Beams.start(sentence)
    beams.sentence, beams.total = sentence, random.normal(size=len(sentence)).astype(np.float32)
    rows = random.normal(size=(len(sentence), size)).astype(np.float32)
    padded = np.pad(rows, ((0, 0), (0, -size % candidates.BLOCK)), constant_values=-np.inf)
    found, expected = candidates.top_candidates(beams, torch.from_numpy(padded), 8), best(beams, rows, 8)
    real = expected.total > -np.inf
    assert np.array_equal(found.total, expected.total) and np.array_equal(found.sentence, expected.sentence)
    assert np.array_equal(found.id[real], expected.id[real])
    assert np.array_equal(found.parent[real], expected.parent[real])


def test_with_torch_blocked_a_model_folder_opens_and_the_search_runs_over_a_toy_engine(tmp_path, request):
    save_model(tmp_path, model())
    program = "import sys; sys.modules['torch'] = None; from tests.engines.toy import main; main(sys.argv[1])"
    command = [sys.executable, "-c", program, tmp_path]
    done = subprocess.run(command, cwd=request.config.rootpath, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("The frog jumps.\nWho was reading?\n", "")


def plain_search(next_piece, sentence, cap, beam, alpha):
    """Beam search that drops no beam early and always runs to the cap."""
    live, finished = [(0.0, [])], []
    for length in range(1, cap + 1):
        longer = [
            (total + p, [*ids, i]) for total, ids in live for i, p in enumerate(next_piece(sentence, ids).tolist())
        ]
        longer = sorted(longer, reverse=True)[: 2 * beam if beam > 1 else 1]
        finished += [(total / penalty(length, alpha), ids) for total, ids in longer if ids[-1] == EOS]
        live = [(total, ids) for total, ids in longer if ids[-1] != EOS][:beam]
    return [ids for _, ids in sorted(finished, reverse=True) + live]


@given(
    st.integers(0, 999),
    st.sampled_from([4, 9, 64, 700]),
    st.lists(st.integers(1, 7), min_size=1, max_size=3),
    st.integers(1, 5),
    st.integers(1, 5),
    st.sampled_from([0.0, 0.6, 2.0]),
)
def test_the_exact_rule_changes_no_result(seed, size, caps, beam, n_best, alpha):
    n_best = min(n_best, beam)
    found, _ = run(toy(seed, size), caps, beam=beam, alpha=alpha, n_best=n_best, stopping=EXACT)
    expected = [plain_search(toy(seed, size), *sentence, beam, alpha)[:n_best] for sentence in enumerate(caps)]
    assert [[hypothesis.ids for hypothesis in ranked] for ranked in found] == expected


def test_the_exact_search_stops_long_before_the_cap_and_the_other_rules_sooner_still():
    exact, default, fast = (
        run(toy(0, 30), [200] * 5, beam=4, alpha=0.6, stopping=rule)[1] for rule in (EXACT, DEFAULT, FAST)
    )
    assert fast < default < exact < 5 * 4 * 200 / 10


@pytest.mark.parametrize(
    ("rule", "wins"),
    [
        (EXACT, True),
        # The long one has ln 0.4 against ln 0.6, so it needs a penalty of 1.79, which it has from the 11th piece on.
        (StoppingRule(lookahead=10, margin=0.41), True),
        (StoppingRule(lookahead=9, margin=0.41), False),
        (StoppingRule(lookahead=10, margin=0.40), False),
    ],
)
def test_a_live_hypothesis_that_is_behind_can_win_by_its_length_if_the_rule_lets_it(rule, wins):
    def next_piece(sentence, prefix):
        chances = (
            [0.4, 1e-9, 1e-9, 0.6] if not prefix else [1, 1e-9, 1e-9, 1e-9] if len(prefix) < 15 else [1e-9] * 3 + [1]
        )
        return np.log(chances, dtype=np.float32)

    [[first]], _ = run(next_piece, [20], beam=2, alpha=0.6, stopping=rule)
    assert first.ids == [0] * 15 * wins + [EOS]


def test_the_length_penalty_is_that_of_gnmt():
    assert [length_penalty(n, 0.6) for n in (1, 10, 25, 50)] == pytest.approx([1, 1.732862, 2.626528, 3.778565])
