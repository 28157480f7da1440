"""The model against torch's own Transformer layers, and against the paper's formulas."""

import math
from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn.utils.rnn import pad_sequence
from torch.testing import assert_close

from nmt.engines.pytorch.attention import fused_attention
from nmt.model.attention import plain_attention
from nmt.model.embeddings import sinusoids
from nmt.model.sequences import Sequences
from nmt.model.transformer import Transformer
from tests.helpers import random_network, small_config

SOURCES = [[5, 6, 7, 8, 3], [9, 3], [4, 4, 11, 3]]
TARGETS = [[2, 12], [2, 13, 14, 15, 16, 17], [2]]


def as_torch(network):
    """torch's layers, and our parameters under torch's names."""
    config, pre = network.config, network.config.norm == "pre"
    sizes = config.d_model, config.heads, config.encoder_layers, config.decoder_layers, config.d_ff
    theirs = nn.Transformer(*sizes, dropout=0.0, batch_first=True, norm_first=pre, dtype=torch.float64)
    named = {}
    for stack in ("encoder", "decoder"):
        if pre:
            named |= {f"{stack}.norm.{k}": v for k, v in getattr(network, f"{stack}_norm").named_parameters()}
        else:
            getattr(theirs, stack).norm = None
        for index, layer in enumerate(getattr(network, stack)):
            residuals = [module for name, module in layer.named_children() if name.endswith("residual")]
            parts = {f"norm{n}.": residual.norm for n, residual in enumerate(residuals, 1)}
            parts |= {"linear1.": layer.feed_forward.expand, "linear2.": layer.feed_forward.contract}
            parts |= {"self_attn.in_proj_": layer.self_attention.project}
            parts |= {"self_attn.out_proj.": layer.self_attention.output}
            for kind in ("weight", "bias"):
                own = {f"{name}{kind}": getattr(module, kind) for name, module in parts.items()}
                if stack == "decoder":
                    cross = layer.source_attention
                    stacked = torch.cat([getattr(cross.query, kind), getattr(cross.key_value, kind)])
                    own[f"multihead_attn.in_proj_{kind}"] = stacked
                    own[f"multihead_attn.out_proj.{kind}"] = getattr(cross.output, kind)
                named |= {f"{stack}.layers.{index}.{name}": value for name, value in own.items()}
    return theirs, named


def torch_logits(network):
    theirs, named = as_torch(network)
    source, target = (pad_sequence([torch.tensor(s) for s in side], batch_first=True) for side in (SOURCES, TARGETS))
    table, positions = network.embeddings.weight, network.embeddings.positions
    inputs = tuple(table[ids] * math.sqrt(table.size(1)) + positions[: ids.size(1)] for ids in (source, target))
    masks = {
        "tgt_mask": torch.ones(target.size(1), target.size(1), dtype=torch.bool).triu(1),
        "src_key_padding_mask": source == 0,
        "memory_key_padding_mask": source == 0,
    }
    return torch.func.functional_call(theirs, named, inputs, masks, strict=True)[target != 0] @ table.T


@pytest.mark.filterwarnings("ignore:enable_nested_tensor")
@pytest.mark.parametrize("kernel", [fused_attention, plain_attention], ids=["fused", "as written"])
@pytest.mark.parametrize("options", [{}, {"norm": "pre"}, {"positions": "learned"}], ids=str)
def test_outputs_and_gradients_match_torch_transformer(options, kernel):
    network = random_network(**options).double()
    ours = network.output(network(Sequences.from_lists(SOURCES), Sequences.from_lists(TARGETS), kernel))
    theirs = torch_logits(network)
    assert_close(ours, theirs)

    direction, parameters = torch.randn_like(ours), list(network.parameters())
    assert_close(torch.autograd.grad(ours, parameters, direction), torch.autograd.grad(theirs, parameters, direction))


def test_heads_with_narrow_keys_follow_equation_1():
    attention = random_network(d_k=2, d_v=5).encoder[0].self_attention
    x, sentence = torch.randn(4, 12), Sequences.from_lists([[1, 2, 3, 4]])
    q, k, v = attention.project(x).split([6, 6, 15], dim=1)
    heads = [
        (q[:, 2 * h : 2 * h + 2] @ k[:, 2 * h : 2 * h + 2].T / math.sqrt(2)).softmax(1) @ v[:, 5 * h : 5 * h + 5]
        for h in range(3)
    ]
    ours = attention(x, partial(plain_attention, sentence, sentence, False))
    assert_close(ours, attention.output(torch.cat(heads, dim=1)))


@given(st.integers(0, 299), st.integers(0, 255))
def test_sinusoids_follow_the_formula(position, i):
    angle = position / 10000 ** (2 * i / 512)
    found = sinusoids(300, 512)[position, 2 * i : 2 * i + 2].tolist()
    assert found == pytest.approx([math.sin(angle), math.cos(angle)], abs=1e-6)


sentences = st.lists(st.integers(1, 28), min_size=1, max_size=7)


@given(st.lists(st.tuples(sentences, sentences), min_size=1, max_size=4))
def test_a_batch_equals_its_sentences_one_at_a_time(pairs):
    network = random_network(dropout=0.5)  # which evaluation must switch off
    together = network(*(Sequences.from_lists(side) for side in zip(*pairs, strict=True)))
    alone = [network(Sequences.from_lists([source]), Sequences.from_lists([target])) for source, target in pairs]
    assert_close(together, torch.cat(alone), atol=1e-5, rtol=1e-4)


def test_dropout_acts_on_embedding_sums_and_sublayer_outputs_only():
    network, calls = random_network(dropout=0.1).train(), []
    for name, module in network.named_modules():
        if isinstance(module, nn.Dropout) and module.p:
            module.register_forward_hook(lambda module, *_, name=name: calls.append((name.split(".")[-2], module.p)))
    network(Sequences.from_lists(SOURCES), Sequences.from_lists(TARGETS))
    encoder = ["self_residual", "feed_forward_residual"]
    decoder = ["self_residual", "source_residual", "feed_forward_residual"]
    assert calls == [(name, 0.1) for name in ["embeddings", *encoder * 2, "embeddings", *decoder * 3]]


@pytest.mark.parametrize(("key", "place"), [("attention_dropout", "formula"), ("activation_dropout", "feed_forward")])
@pytest.mark.parametrize("gated", [False, True])
def test_the_other_dropouts_act_on_attention_weights_and_on_activations(key, place, gated):
    network, inputs = random_network(gated=gated, **{key: 0.3}).train(), []
    for name, module in network.named_modules():
        if isinstance(module, nn.Dropout) and module.p:
            assert name.endswith(f"{place}.dropout") and module.p == 0.3
            module.register_forward_pre_hook(lambda _, given: inputs.extend(given))
    network(Sequences.from_lists(SOURCES), Sequences.from_lists(TARGETS), fused_attention)
    if key == "attention_dropout":
        assert len(inputs) == 2 + 2 * 3 and all(torch.allclose(x.sum(-1), torch.tensor(1.0)) for x in inputs)
    else:
        assert [x.size(1) for x in inputs] == [network.config.d_ff] * (2 + 3)


def test_loading_keeps_the_one_matrix_tied():
    network = Transformer(small_config()).load(random_network().weights())
    assert network.output.weight is network.embeddings.weight


@pytest.mark.parametrize(
    "options",
    [{}, {"norm": "pre", "positions": "learned", "d_k": 2, "d_v": 7}, {"output_bias": True, "source_vocab_size": 11}],
)
def test_a_shape_knows_its_parameter_count(options):
    config = small_config(**options)
    assert config.parameters == sum(parameter.numel() for parameter in Transformer(config).parameters())


def test_the_gains_scale_the_last_matrix_of_each_sublayer_or_the_embeddings_and_nothing_else():
    def first_weights(*gains):
        torch.manual_seed(0)
        return Transformer(small_config(encoder_layers=1, decoder_layers=1)).initialize(*gains).weights()

    plain = first_weights(1)
    last = ["encoder.0.self_attention.output", "encoder.0.feed_forward.contract", "decoder.0.self_attention.output"]
    last += ["decoder.0.source_attention.output", "decoder.0.feed_forward.contract"]
    assert_close(first_weights(0.25), plain | {f"{name}.weight": plain[f"{name}.weight"] / 4 for name in last})
    assert_close(first_weights(1, 0.5), plain | {"embeddings.weight": plain["embeddings.weight"] / 2})
