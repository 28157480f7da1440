"""Checks the fast paths of training against the plain ones, by their values and their gradients.

Each check gives both paths the same inputs, and covers one operation. Over a whole network, a rounding error could
switch a ReLU, and its gradient with it. `probe_training` gives what a run stores of the code that trains it.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from nmt.engines.probing.cases import LOUDNESS, ProbeCase, narrowed, noise, short_case
from nmt.engines.pytorch.attention import fused_attention
from nmt.engines.pytorch.probing import (
    attention_has_weights,
    case_inputs,
    output_has_more_weights,
    passes,
    probing,
    run_plain,
)
from nmt.model.attention import DotProductAttention, Kernel, plain_attention
from nmt.model.sequences import Sequences
from nmt.model.transformer import Transformer
from nmt.store.config import ModelConfig
from nmt.store.probes import TrainingProbe, agree
from nmt.training.cpu_attention import MatmulAttention
from nmt.training.loss import FusedLoss, PlainLoss

_LOUD_QUERIES = 2 * LOUDNESS


def fast_kernel(device: torch.device) -> Kernel:
    """The fastest attention on this device. It serves one batch."""
    return MatmulAttention() if device.type == "cpu" else fused_attention


def check_fast_paths(config: ModelConfig, smoothing: float, device: torch.device, length: int) -> tuple[bool, bool]:
    """Whether the device's fast attention follows `nmt/model/` up to this length, and whether the fused loss does."""
    with probing():
        network, cases, _ = run_plain(config, length)
        network.train()
        checks = [partial(_attention_follows, network, case, fast_kernel(device)) for case in cases]
        return all(map(passes, checks)), passes(partial(_loss_follows, network, cases[-1], smoothing))


def probe_training(config: ModelConfig, smoothing: float) -> TrainingProbe:
    """What the present code computes in a first pass from its own initial weights."""
    with probing():
        with suppress(Exception):
            return _first_pass(narrowed(config), smoothing)
        return _first_pass(config, smoothing)  # An edit may work only at the model's real sizes.


@torch.enable_grad()
def _first_pass(config: ModelConfig, smoothing: float) -> TrainingProbe:
    torch.default_generator.manual_seed(0)
    generator = F.dropout(torch.randn(64).abs() + torch.empty(64).uniform_()).sum()
    network, case = Transformer(config).initialize().train(), short_case()
    labels = torch.tensor(case.labels).flatten()
    states = network(*case_inputs(case))
    loss = PlainLoss(smoothing, len(labels))(network.output, states, labels, torch.ones(len(labels)))
    loss.backward()
    gradients = [parameter.grad for parameter in network.parameters() if parameter.grad is not None]
    values = torch.tensor([len(gradients), loss.item(), torch.rand(()).item()])
    gradient_norm = torch.nn.utils.get_total_norm(gradients)
    return TrainingProbe(generator.item(), values.nan_to_num().tolist(), gradient_norm.nan_to_num().item())


def _attention_follows(network: Transformer, case: ProbeCase, kernel: Kernel) -> bool:
    """Compare the kernels at each call of attention in a forward pass."""
    results = [not attention_has_weights(network)]

    def both(
        queries: Sequences, keys: Sequences, causal: bool, formula: DotProductAttention, q: Tensor, k: Tensor, v: Tensor
    ) -> Tensor:
        fast, plain = (partial(each, queries, keys, causal, formula) for each in (kernel, plain_attention))
        inputs = [_input("q", q.shape, _LOUD_QUERIES), _input("k", k.shape), _input("v", v.shape)]
        results.append(_same_values_and_gradients(partial(fast, *inputs), partial(plain, *inputs), inputs))
        return plain(q, k, v)

    with torch.no_grad():
        network(*case_inputs(case), both)
    return all(results)


def _loss_follows(network: Transformer, case: ProbeCase, smoothing: float) -> bool:
    if output_has_more_weights(network):
        return False
    labels = torch.tensor(case.labels).flatten()
    states = _input("states", (len(labels), network.config.d_model), LOUDNESS)
    # The fused loss puts a floor under a label's probability, which a loud row's likeliest piece stays clear of.
    labels[1::2] = network.output(states)[1::2].argmax(1)
    parameters = [parameter for parameter in network.output.parameters() if parameter.requires_grad]
    arguments = network.output, states, labels, torch.ones(len(labels), dtype=torch.float32)
    fused, plain = (partial(kind(smoothing, len(labels)), *arguments) for kind in (FusedLoss, PlainLoss))
    return _same_values_and_gradients(fused, plain, [states, *parameters])


def _input(name: str, shape: Sequence[int], loudness: float = 1) -> Tensor:
    """Every other row is loud, which shows a clamp or a cap. The others show what a saturated softmax would hide."""
    values = noise(name, tuple(shape))
    values[1::2] *= loudness
    return torch.from_numpy(values).requires_grad_()


@torch.enable_grad()
def _same_values_and_gradients(
    fast: Callable[[], Tensor], plain: Callable[[], Tensor], inputs: Sequence[Tensor]
) -> bool:
    """Both must also use the same random numbers, which shows a dropout however seldom it drops anything."""
    outcomes, random_states = [], []
    for compute in (fast, plain):
        torch.default_generator.manual_seed(0)
        value = compute()
        random_states.append(torch.get_rng_state())
        direction = torch.from_numpy(noise("direction", tuple(value.shape)))
        outcomes.append([value.detach(), *torch.autograd.grad((value * direction).sum(), inputs)])
    agreements = (agree(found.numpy(), expected.numpy()) for found, expected in zip(*outcomes, strict=True))
    return torch.equal(*random_states) and all(agreements)
