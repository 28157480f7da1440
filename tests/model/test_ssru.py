"""The SSRU decoder, against its closed form, and step by step against whole sentences."""

import math
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.autograd import grad
from torch.testing import assert_close

from nmt.engines.pytorch.kernels import plain_matmul
from nmt.engines.pytorch.network import InferenceNetwork, SearchPaths
from nmt.model.sequences import Sequences
from nmt.model.ssru import recur_over_sentences
from nmt.recipe.reading import load_recipe
from nmt.recipe.settings import ModelSettings
from nmt.store.config import ModelConfig
from nmt.store.models import save_model
from tests.families.helpers import our_model
from tests.helpers import STUDENT, random_network


def closed_form(forget, value):
    """Each cell is a sum of the values so far, each weighted by its own 1 - f and by every later f."""
    return torch.stack(
        [
            sum(forget[s + 1 : t + 1].prod(0) * (1 - forget[s]) * value[s] for s in range(t + 1))
            for t in range(len(value))
        ]
    )


@given(st.lists(st.integers(1, 6), min_size=1, max_size=4))
def test_cells_and_their_gradients_follow_the_closed_form_in_each_sentence(lengths):
    torch.manual_seed(sum(lengths))
    forget = torch.rand(sum(lengths), 3, requires_grad=True)
    value = torch.randn(sum(lengths), 3, requires_grad=True)
    ours = recur_over_sentences(Sequences.from_lists([[0] * length for length in lengths]), forget, value)
    expected = torch.cat(list(map(closed_form, forget.split(lengths), value.split(lengths))))

    assert_close(ours, expected)
    assert_close(grad(ours.sin().sum(), (forget, value)), grad(expected.sin().sum(), (forget, value)))


@torch.no_grad()
def test_the_first_input_is_marians_position_zero_whatever_the_id():
    embeddings = random_network(**STUDENT).embeddings
    ids, positions = torch.tensor([5, 9, 9]), torch.tensor([0, 0, 2])
    first, other_first, third = embeddings(ids, positions)

    assert first.tolist() == other_first.tolist() == [0] * 6 + [1] * 6
    angles = [2 * 10000 ** (-i / 5) for i in range(6)]
    sinusoids = torch.tensor([*map(math.sin, angles), *map(math.cos, angles)])
    assert_close(third, sinusoids + math.sqrt(12) * embeddings.weight[9])
    assert_close(embeddings(ids, positions, source=True)[0], first + math.sqrt(12) * embeddings.weight[5])


@pytest.mark.parametrize("attention", ["fast", "plain"])
@pytest.mark.parametrize("norm", ["post", "pre"])
@torch.no_grad()
def test_steps_equal_the_whole_target_as_beams_fork_and_die(attention, norm):
    network, sources = random_network(norm=norm, **STUDENT), [[5, 6, 3], [7] * 18 + [3], [3]]
    searching = InferenceNetwork(random_network(norm=norm, **STUDENT), SearchPaths(attention, True), plain_matmul)
    decode = searching.start_decoding(Sequences.from_lists(sources), capacity=1)
    beams = [(ids, []) for ids in sources]
    for position in range(9):
        parents = torch.randint(len(beams), (20 if position == 2 else 4 + position % 2,))
        ids = torch.randint(29, parents.shape)
        beams = [(beams[row][0], [*beams[row][1], int(piece)]) for row, piece in zip(parents, ids, strict=True)]
        whole = network(*map(Sequences.from_lists, zip(*beams, strict=True)))
        states = decode(ids, torch.full_like(ids, position), parents)
        assert_close(states, whole[position :: position + 1], atol=1e-4, rtol=1e-4)


def test_the_recipe_key_brings_firefoxs_conventions_and_is_read_back_as_it_was_written():
    settings = ModelSettings(decoder="ssru", decoder_layers=2, d_k=64, d_v=64)
    config = ModelConfig.from_settings(settings, vocab_size=100)
    assert (config.positions, config.zero_start) == ("marian", True)
    assert config.to_settings() == settings

    paper = ModelConfig.from_settings(replace(settings, decoder="attention"), vocab_size=100)
    assert (paper.positions, paper.zero_start) == ("sinusoidal", False)


@pytest.mark.parametrize(
    ("changes", "millions"), [({}, 16.9), ({"d_model": 384, "d_k": 48, "d_v": 48, "decoder_layers": 4}, 31.3)]
)
def test_the_student_recipe_has_as_many_weights_as_mozillas_files_have_bytes(changes, millions):
    recipe = load_recipe("student")
    config = replace(ModelConfig.from_settings(recipe.model, recipe.data.vocab_size), **changes)
    assert config.parameters / 1e6 == pytest.approx(millions, abs=0.1)


def test_relative_positions_are_refused(cli):
    result = cli("info", "multi30k", "--set", "model.decoder=ssru", "--set", "model.positions=relative", status=1)
    assert "needs self-attention" in result.err


def test_pictures_show_the_attention_that_there_is(cli):
    save_model(Path("model"), our_model(max_positions=24, **STUDENT))
    cli("attend", "A dog.", "--model", "model", "--out", "page.html")
    assert '"decoder": {' not in Path("page.html").read_text()
    refused = cli("attend", "A dog.", "--model", "model", "--out", "other.html", "--kind", "decoder", status=1)
    assert "SSRU" in refused.err
    assert not Path("other.html").exists()
