"""Each fast path against the plain one."""

import copy
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F
from torch.testing import assert_close

from nmt.engines.pytorch import hardware
from nmt.errors import NmtError
from nmt.model.sequences import Sequences
from nmt.recipe.settings import TrainingSettings
from nmt.training.cpu_dropout import WindowDropout
from nmt.training.data.batches import Pairs, Sentences
from nmt.training.execution import choose_dtype, plan_execution
from nmt.training.learner import Learner
from nmt.training.optimizer import Optimizer
from nmt.training.trainer import prefetched
from tests.helpers import STUDENT, random_network, small_config

CPU = torch.device("cpu")
SPECIALS = SimpleNamespace(bos=2, eos=3)
SOURCES, TARGETS = [[5, 6, 7, 8], [9], [4, 4, 11], [20] * 9, [7, 8]], [[12], [13, 14, 15, 16, 17], [5, 5], [6], [9, 28]]


def plain_gradients(network, sources, targets):
    """One sentence at a time, with whole logits and torch's cross-entropy."""
    loss = sum(
        F.cross_entropy(
            network.output(network(Sequences.from_lists([[*source, 3]]), Sequences.from_lists([[2, *target]]))),
            torch.tensor([*target, 3]),
            label_smoothing=0.1,
            reduction="sum",
        )
        for source, target in zip(sources, targets, strict=True)
    )
    tokens = sum(len(target) + 1 for target in targets)
    return loss.detach(), torch.cat([g.flatten() for g in torch.autograd.grad(loss / tokens, [*network.parameters()])])


def tuned_gradients(network, sources, targets, device=CPU, **changes):
    settings = TrainingSettings(precision="float32")
    learner = Learner(
        copy.deepcopy(network), settings, replace(plan_execution(network.config, settings, device), **changes)
    )
    learner.optimizer.step = lambda rate: None
    pairs = Pairs(Sentences.from_lists(sources), Sentences.from_lists(targets), SPECIALS)
    loss = learner.update(1, pairs, 0.0)
    gradient = torch.cat([parameter.grad.flatten() for parameter in learner.network.parameters()])
    return loss.cpu(), (gradient / (learner.optimizer.loss_scale if learner.optimizer.scales_loss else 1)).cpu()


sentence = st.lists(st.integers(4, 28), min_size=1, max_size=9)


@given(
    pairs=st.lists(st.tuples(sentence, sentence), min_size=1, max_size=6),
    micro_batch_tokens=st.sampled_from([1, 17, 1000]),
    multiples=st.sampled_from([(1, 1, 1), (32, 4, 2), (8, 2, 8)]),
    options=st.sampled_from(
        [
            {},
            {"norm": "pre", "d_k": 2, "d_v": 5},
            {"output_bias": True, "source_vocab_size": 30},
            {"positions": "relative", "scale_attention": False, "gated": True, "tied": False},
        ]
    ),
)
def test_packing_filler_accumulation_and_kernels_leave_loss_and_gradients_unchanged(
    pairs, micro_batch_tokens, multiples, options
):
    network, sides = random_network(**options), list(zip(*pairs, strict=True))
    tuned = tuned_gradients(
        network, *sides, micro_batch_tokens=micro_batch_tokens, multiples=multiples, loss_chunk_size=5
    )
    assert_close(tuned, plain_gradients(network, *sides), atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize(
    ("device", "dtype"),
    [
        ("cpu", torch.bfloat16),
        ("cpu", torch.float16),
        *(
            pytest.param("cuda", dtype, marks=pytest.mark.gpu)
            for dtype in (torch.float32, torch.bfloat16, torch.float16)
        ),
    ],
)
@pytest.mark.parametrize("changes", [{}, STUDENT], ids=["attention", "ssru"])
def test_lower_precision_and_other_devices_stay_close_to_float32(device, dtype, changes):
    network = random_network(d_model=48, d_ff=64, activation="gelu", **changes)  # No rounding flips a smooth unit.
    loss, gradient = tuned_gradients(network, SOURCES, TARGETS, torch.device(device), dtype=dtype, multiples=(8, 2, 8))
    plain_loss, plain_gradient = plain_gradients(network, SOURCES, TARGETS)
    assert loss.item() == pytest.approx(plain_loss.item(), rel=0.01)
    assert (gradient - plain_gradient).norm() < 0.04 * plain_gradient.norm()


@pytest.mark.slow
def test_the_gpu_path_compiles_without_a_break_and_matches(monkeypatch, caplog):
    """Traces what a GPU would run, fused attention included, but executes the traced graphs on the CPU."""
    from nmt.engines.pytorch.attention import fused_attention

    compile = torch.compile
    monkeypatch.setattr(torch, "compile", lambda f, **kw: compile(f, **kw, backend="aot_eager", fullgraph=True))
    monkeypatch.setattr("nmt.training.learner.fast_kernel", lambda _: fused_attention)
    monkeypatch.setattr("nmt.training.learner.use_window_dropout", lambda *_: None)
    network = random_network()
    for repeats, stance in ((1, "default"), (3, "fail_on_recompile")):
        sides = [ids * repeats for ids in SOURCES] * repeats, TARGETS * repeats
        with torch.compiler.set_stance(stance):
            tuned = tuned_gradients(network, *sides, compiled=True, multiples=(8, 2, 8))
        assert_close(tuned, plain_gradients(network, *sides), atol=1e-5, rtol=1e-4)
    assert "uncompiled" not in caplog.text


@pytest.mark.parametrize("compiler", ["stand-in", pytest.param("inductor", marks=pytest.mark.slow)])
def test_when_compiling_fails_there_is_one_warning_and_the_same_gradients(compiler, monkeypatch, caplog, tmp_path):
    def fail(*_):
        raise RuntimeError("fatal error: Python.h: No such file or directory\n\nSet TORCHDYNAMO_VERBOSE=1")

    if compiler == "stand-in":
        monkeypatch.setattr(torch, "compile", lambda *_, **__: fail)
    else:
        torch.compiler.reset()
        monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
        monkeypatch.setattr("torch._inductor.config.cpp.cxx", (str(tmp_path / "absent"),))
    network = random_network()
    tuned = tuned_gradients(network, SOURCES, TARGETS, compiled=True, micro_batch_tokens=17)
    assert_close(tuned, plain_gradients(network, SOURCES, TARGETS), atol=1e-5, rtol=1e-4)
    (warning,) = (message for message in caplog.messages if "uncompiled" in message)
    assert ("Python.h" if compiler == "stand-in" else "C++ compiler") in warning
    assert "TORCHDYNAMO_VERBOSE" not in warning


def test_windowed_masks_are_distributed_like_dropout():
    torch.manual_seed(0)
    masks, x = WindowDropout(0.3, {}), torch.empty(50, 40)
    drawn = torch.stack([masks.mask(x).flatten() for _ in range(2000)])
    assert drawn.unique().tolist() == pytest.approx([0, 1 / 0.7])
    dropped = (drawn == 0).float()
    assert dropped.mean() == pytest.approx(0.3, abs=0.002)
    assert dropped.mean(0).std() == pytest.approx((0.3 * 0.7 / 2000) ** 0.5, rel=0.1)  # each unit, over time
    for first, second in ((dropped[1:], dropped[:-1]), (dropped[:, 1:], dropped[:, :-1])):
        assert abs(np.corrcoef(first.flatten(), second.flatten())[0, 1]) < 0.005


def test_a_mask_does_not_depend_on_the_sizes_before_it():
    fresh, grown = WindowDropout(0.3, {}), WindowDropout(0.3, {})
    grown.mask(torch.empty(100_001))
    drawn = []
    for masks in (fresh, grown):
        torch.manual_seed(0)
        drawn.append(masks.mask(torch.empty(333)))
    assert torch.equal(*drawn)


def test_prefetching_keeps_the_order():
    feed = prefetched(lambda step: step, 7)
    assert [next(feed) for _ in range(3)] == [7, 8, 9]


def test_bfloat16_is_never_used_where_it_is_emulated(monkeypatch):
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
    assert not hardware.has_native_bfloat16(CPU)
    assert choose_dtype("auto", CPU, small_config()) == torch.float32
    with pytest.raises(NmtError, match="only emulate"):
        choose_dtype("bfloat16", CPU, small_config())


def with_a_dying_unit(optimizer, updates):
    """A learner after `updates`, in which one hidden unit fired for the first update alone."""
    network = random_network()
    settings = TrainingSettings(precision="float32", optimizer=optimizer, adam_beta1=0.6, muon_momentum=0.6)
    learner = Learner(network, settings, plan_execution(network.config, settings, CPU))
    pairs = Pairs(Sentences.from_lists(SOURCES), Sentences.from_lists(TARGETS), SPECIALS)
    for step in range(1, updates + 1):
        network.encoder[0].feed_forward.expand.bias.data[0] = 3 if step == 1 else -100
        learner.update(step, pairs, 1e-4)
    return learner


def subnormal_count(learner):
    values = torch.cat([tensor.flatten() for tensor in learner.optimizer.state().values()]).abs()
    return int(((values > 0) & (values < torch.finfo(torch.float32).smallest_normal)).sum())


@pytest.mark.parametrize("optimizer", ["adam", "muon"])
def test_a_dead_unit_leaves_no_subnormal_numbers_and_the_weights_are_as_ever(optimizer, monkeypatch):
    tuned = with_a_dying_unit(optimizer, 190)
    monkeypatch.setattr(Optimizer, "flush_tiny_values", lambda self: None)
    plain = with_a_dying_unit(optimizer, 190)
    assert subnormal_count(tuned) == 0 < subnormal_count(plain)
    assert_close(tuned.network.weights(), plain.network.weights(), atol=0, rtol=0)
