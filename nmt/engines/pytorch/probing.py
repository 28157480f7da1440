"""Runs the probe through the plain network of `nmt/model/`, against which every fast path is checked."""

import threading
from collections.abc import Callable, Container, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from nmt.engines.probing.cases import RESULTS, ProbeCase, narrowed, probe_cases, probe_length, probe_weight
from nmt.engines.probing.reference import standard_result
from nmt.engines.pytorch import hardware
from nmt.model.arrays import build_network
from nmt.model.attention import DotProductAttention
from nmt.model.sequences import Sequences
from nmt.model.transformer import Transformer
from nmt.store.config import ModelConfig, WeightShapes
from nmt.store.models import TrainedModel
from nmt.store.probes import Probe, agree

_STORED_DECIMALS = 6
_settings_lock = threading.RLock()


class PlainRun(NamedTuple):
    """A network with the probe's weights, the cases, and what it gave for each."""

    network: Transformer
    cases: list[ProbeCase]
    results: list[np.ndarray]


def probe_model(model: TrainedModel, length: int | None = None) -> Probe:
    """What `nmt/model/` now computes for this model. By default the length is the longest that the model meets."""
    length = length or probe_length(model.config, model.metadata.longest_source)
    return probe_network(model.config, model.weight_shapes, length)


def probe_network(config: ModelConfig, shapes: WeightShapes, length: int) -> Probe:
    """What `nmt/model/` now computes for a model that has weights of these shapes."""
    with probing():
        network, cases, results = run_plain(config, length, shapes)
    is_standard = (
        shapes == config.weight_shapes
        and network.config == narrowed(config)
        and all(map(agree, results, (standard_result(network.config, case) for case in cases)))
    )
    values = [np.nan_to_num(result).astype(float).round(_STORED_DECIMALS).tolist() for result in results]
    return Probe(length, is_standard, values)


@contextmanager
def probing() -> Iterator[None]:
    """Compute in true float32 on one thread, whatever the host has set, and then restore its settings and its seed."""
    with _settings_lock, ExitStack() as stack:
        stack.enter_context(torch.random.fork_rng([]))
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.autocast("cpu", enabled=False))
        stack.enter_context(hardware.using_threads(1))
        stack.callback(setattr, torch.backends.mkldnn, "enabled", torch.backends.mkldnn.enabled)
        torch.backends.mkldnn.enabled = False  # type: ignore[assignment]  # It may be set to round float32 to 16 bits.
        yield


def run_plain(config: ModelConfig, length: int, names: Container[str] | None = None) -> PlainRun:
    """Run the cases, within `probing`. If `names` are given, every other parameter keeps its initial value."""
    with suppress(Exception):
        return _run_cases(narrowed(config), length, names)
    # An edit may work only at the model's real sizes. If it fails there too, its author gets that error.
    return _run_cases(config, length, names)


@torch.no_grad()
def _run_cases(config: ModelConfig, length: int, names: Container[str] | None) -> PlainRun:
    torch.default_generator.manual_seed(0)
    network = Transformer(config) if names is None else build_network(config, names)
    network.float().eval()
    for name, parameter in network.named_parameters():
        if names is None or name in names:
            parameter.copy_(torch.from_numpy(probe_weight(config, name, tuple(parameter.shape))))
    cases = probe_cases(length)
    return PlainRun(network, cases, [case_result(case, network.output(network(*case_inputs(case)))) for case in cases])


def case_inputs(case: ProbeCase) -> tuple[Sequences, Sequences]:
    return Sequences.from_lists(case.sources), Sequences.from_lists(case.targets)


def case_result(case: ProbeCase, logits: Tensor) -> np.ndarray:
    """The log-probabilities of the case's last labels, given the logits of all its tokens."""
    labels = torch.tensor(case.labels).view(-1, 1)
    return logits.log_softmax(1).gather(1, labels)[-RESULTS:, 0].numpy()


def passes(check: Callable[[], bool]) -> bool:
    """The result of a fast path's check. A fast path that cannot even run the network has failed it."""
    try:
        return check()
    except Exception:
        return False


def attention_has_weights(network: nn.Module) -> bool:
    """Whether an edit has given eq. 1 weights of its own. They may come to matter at values that the probe lacks."""
    return any(module.state_dict() for module in network.modules() if isinstance(module, DotProductAttention))


def output_has_more_weights(network: Transformer) -> bool:
    """The same for the output projection, whose fast paths know only a matrix and a bias."""
    return not network.output.state_dict().keys() <= {"weight", "bias"}
