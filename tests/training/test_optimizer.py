import copy

import pytest
import torch
from torch.testing import assert_close

from nmt.model.linear import Linear
from nmt.recipe.reading import load_recipe
from nmt.recipe.settings import TrainingSettings
from nmt.training.muon import Muon
from nmt.training.optimizer import Optimizer, learning_rate
from tests.helpers import random_network


@pytest.mark.parametrize(("name", "d_model"), [("base", 512), ("big", 1024)])
@pytest.mark.parametrize("step", [1, 2, 3999, 4000, 4001, 100_000, 300_000])
def test_the_papers_rate_is_equation_3(name, d_model, step):
    wanted = d_model**-0.5 * min(step**-0.5, step * 4000**-1.5)
    assert learning_rate(step, 300_000, load_recipe(name)) == pytest.approx(wanted)


def test_the_linear_rate_peaks_after_a_tenth_and_ends_just_above_zero():
    recipe = load_recipe("multi30k", ["training.learning_rate=0.91", "training.warmup_steps=null"])
    assert [learning_rate(step, 100, recipe) for step in (1, 10, 11, 100)] == pytest.approx([0.091, 0.91, 0.9, 0.01])


def give_gradients(*networks, scale=1.0):
    for parameters in zip(*(network.parameters() for network in networks), strict=True):
        gradient = torch.randn_like(parameters[0]) * scale
        for parameter in parameters:
            parameter.grad = gradient.clone()


def test_adam_follows_its_formula():
    network = random_network()
    optimizer, weight = Optimizer(network, TrainingSettings(), torch.float32), network.embeddings.weight
    wanted, first, second = weight.detach().clone(), 0, 0
    for step in range(1, 4):
        give_gradients(network)
        first, second = 0.9 * first + 0.1 * weight.grad, 0.98 * second + 0.02 * weight.grad**2
        wanted -= 0.01 * first / (1 - 0.9**step) / ((second / (1 - 0.98**step)).sqrt() + 1e-9)
        optimizer.step(0.01)
    assert_close(weight, wanted)


@pytest.mark.parametrize("size", [(24, 40), (40, 24)])
@pytest.mark.parametrize(("momentum", "iterations"), [(0.95, 5), (0.5, 3)])
def test_muon_matches_torchs(size, momentum, iterations):
    torch.manual_seed(0)
    ours = Linear(*size)
    ours.initialize()
    theirs, start = copy.deepcopy(ours), ours.weight.detach().clone()
    settings = TrainingSettings(weight_decay=0.1, muon_momentum=momentum, muon_iterations=iterations)
    muon = Muon([ours], settings, torch.float32)
    reference = torch.optim.Muon(
        [theirs.weight], 0.01, 0.1, momentum, ns_steps=iterations, adjust_lr_fn="match_rms_adamw"
    )
    for _ in range(4):
        give_gradients(ours, theirs)
        muon.step(0.01, torch.tensor(True))
        reference.step()
    assert (ours.weight - theirs.weight).norm() < 0.03 * (theirs.weight - start).norm()  # torch's is in bfloat16


@pytest.mark.parametrize("name", ["adam", "muon"])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_an_update_that_is_not_finite_changes_nothing(name, device):
    network = random_network().to(device)
    optimizer = Optimizer(network, TrainingSettings(optimizer=name, weight_decay=0.1, clip_norm=1.0), torch.float32)
    give_gradients(network)
    optimizer.step(0.01)
    before = copy.deepcopy(network.weights() | optimizer.state())
    give_gradients(network)
    network.encoder[0].feed_forward.expand.weight.grad[0, 0] = torch.nan
    optimizer.step(0.01)
    assert_close(network.weights() | optimizer.state(), before, atol=0, rtol=0)
    assert optimizer.skipped_in_a_row == 1


def test_float16_halves_its_loss_scale_on_overflow_and_divides_it_out_otherwise():
    network = random_network()
    optimizer = Optimizer(network, TrainingSettings(), torch.float16)
    scale = optimizer.loss_scale.item()
    give_gradients(network, scale=torch.inf)
    optimizer.step(0.01)
    assert optimizer.loss_scale == scale / 2
    give_gradients(network)
    wanted = network.embeddings.weight.grad / (scale / 2)
    optimizer.step(0.01)
    assert_close(optimizer.state()["embeddings.weight.exp_avg"], 0.1 * wanted, atol=0, rtol=1e-5)
