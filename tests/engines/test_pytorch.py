"""Each fast path against the plain computation."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F
from torch.testing import assert_close

from nmt.engines.pytorch import cache, hardware, kernels
from nmt.engines.selection import resolve_device
from nmt.model.arrays import load_network
from nmt.model.sequences import Sequences
from tests.engines.helpers import LINES, log_probs, model, translator
from tests.helpers import STUDENT, random_network

CPU = torch.device("cpu")


@pytest.mark.parametrize("attention", [cache.SparseAttention, cache.GatheredAttention])
@pytest.mark.parametrize(
    "changes",
    [{}, {"d_k": 5, "d_v": 2}, {"norm": "pre", "positions": "learned", "activation": "gelu", "source_vocab_size": 40}],
)
@torch.no_grad()
def test_cached_steps_equal_the_whole_target_as_beams_fork_and_die(attention, changes, monkeypatch):
    monkeypatch.setattr(cache, "SparseAttention", attention)
    network, sources = random_network(**changes), [[5, 6, 3], [7] * 18 + [3], [3]]
    source = Sequences.from_lists(sources)
    kept = cache.KeyValueCache(source, network.project_keys_values(network.encode(source)), capacity=1)
    beams = [(ids, []) for ids in sources]
    for position in range(18):
        parents = torch.randint(len(beams), (20 if position == 2 else 4 + position % 2,))
        ids = torch.randint(29, parents.shape)
        beams = [
            (beams[parent][0], [*beams[parent][1], int(piece)]) for parent, piece in zip(parents, ids, strict=True)
        ]
        states = network.decode(ids, torch.full_like(ids, position), kept.advance(parents))
        whole = network(*map(Sequences.from_lists, zip(*beams, strict=True)))
        assert_close(states, whole[position :: position + 1], atol=1e-4, rtol=1e-4)


def native(precision):
    if resolve_device("cpu", precision)[1] != precision:
        pytest.skip(f"this processor has no {precision}")
    return precision


def relative_error(kernel, rows, inputs, outputs):
    """The worst row's, with rows of very different sizes, a row of zeros, and a bias."""
    torch.manual_seed(rows)
    x = (torch.randn(rows, inputs) + 1) * 10 ** torch.linspace(-1, 3, rows)[:, None]
    x[rows // 2] = 0
    weight, bias = torch.randn(outputs, inputs) * torch.rand(outputs, 1), torch.randn(outputs)
    weight[1] = 0
    exact = F.linear(x.double(), weight.double(), bias.double())
    return ((kernel(weight, bias)(x) - exact).norm(dim=1) / exact.norm(dim=1)).max()


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-5), ("bfloat16", 0.01)])
@given(st.integers(1, 40), st.sampled_from([9, 12, 36, 64]), st.integers(30, 70))
def test_each_product_is_close_to_the_exact_one(precision, tolerance, rows, inputs, outputs):
    kernel = kernels.choose_matmul(CPU, native(precision))
    assert relative_error(kernel, rows, inputs, outputs) < tolerance


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-3), ("bfloat16", 0.15)])
def test_log_probabilities_are_those_of_the_plain_model(precision, tolerance):
    trained = model(d_model=48, d_k=7, d_v=9, activation="swish", norm="pre")
    for [found] in translator(trained, precision=native(precision)).search(LINES, max_length=12):
        plain = log_probs(load_network(trained), found.source_ids, found.target_ids)
        assert (torch.tensor(found.log_probs) - torch.tensor(plain)).abs().mean() < tolerance
        assert found.score == pytest.approx(sum(found.log_probs) / ((5 + len(plain)) / 6) ** 0.6, rel=1e-5)


def test_without_the_private_operators_public_ones_give_the_same_translations(monkeypatch):
    expected = translator().translate(LINES)

    def missing(weight, bias):
        raise AttributeError("no such operator")

    monkeypatch.setattr(kernels, "packed_matmul", missing)
    assert kernels.choose_matmul(CPU, "float32") is kernels.plain_matmul
    assert translator().translate(LINES) == expected


def test_bfloat16_is_never_emulated(monkeypatch, caplog):
    monkeypatch.setattr(hardware, "has_native_bfloat16", lambda device: False)
    assert translator(precision="bfloat16").precision == "float32"
    assert "float32 in place of bfloat16" in caplog.text


@pytest.mark.gpu
@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-2), ("bfloat16", 0.3), ("float16", 0.05)])
@pytest.mark.parametrize("options", [{}, {"sample": True, "top_k": 5}, {"fast": True, "no_repeat_ngram": 2}])
@pytest.mark.parametrize("changes", [{}, STUDENT], ids=["attention", "ssru"])
def test_cuda_gives_the_log_probabilities_of_the_processor(precision, tolerance, options, changes):
    trained = model(d_model=48, **changes)
    on_gpu = translator(trained, device="cuda", precision=precision)
    for [found] in on_gpu.search(LINES, bare=True, max_length=12, **options):
        plain = log_probs(load_network(trained), found.source_ids, found.target_ids)
        assert (torch.tensor(found.log_probs) - torch.tensor(plain)).abs().mean() < tolerance
