"""Chooses the fastest way to translate in torch that computes what the plain network does."""

from functools import partial

import torch
from torch import Tensor

from nmt.engines.probing.cases import ProbeCase, probe_length
from nmt.engines.pytorch.kernels import plain_matmul
from nmt.engines.pytorch.network import InferenceNetwork, SearchPaths
from nmt.engines.pytorch.probing import (
    PlainRun,
    attention_has_weights,
    case_inputs,
    case_result,
    output_has_more_weights,
    passes,
    probing,
    run_plain,
)
from nmt.store.models import TrainedModel
from nmt.store.probes import agree

_FASTEST_FIRST = [
    SearchPaths("fast", swaps_modules=True),
    SearchPaths("fast", swaps_modules=False),
    SearchPaths("plain", swaps_modules=True),
    SearchPaths("plain", swaps_modules=False),
    SearchPaths("uncached", swaps_modules=True),
]
_PLAIN = SearchPaths("uncached", swaps_modules=False)


def choose_search_paths(model: TrainedModel) -> SearchPaths:
    length = probe_length(model.config, model.metadata.longest_source)
    with probing():
        for paths in _FASTEST_FIRST:
            run = run_plain(model.config, length, model.weights)  # A check changes this network.
            if passes(partial(_follows, paths, run)):
                return paths
    return _PLAIN


@torch.inference_mode()
def _follows(paths: SearchPaths, run: PlainRun) -> bool:
    """Whether these paths give the plain results, for the short case step by step, and for the long one as a whole."""
    if paths.attention == "fast" and attention_has_weights(run.network):
        return False
    if paths.swaps_modules and output_has_more_weights(run.network):
        return False
    network = InferenceNetwork(run.network, paths, plain_matmul)
    short, long = run.cases
    stepped = case_result(short, network.output(_decode_stepwise(network, short)))
    scored = case_result(long, network.output(network.states(*case_inputs(long))))
    return all(map(agree, (stepped, scored), run.results))


def _decode_stepwise(network: InferenceNetwork, case: ProbeCase) -> Tensor:
    source, target = case_inputs(case)
    decode = network.start_decoding(source, capacity=len(target.ids))
    columns = torch.tensor(case.targets).T.contiguous()  # [length, sentences]
    parents = torch.arange(columns.size(1))
    states = [decode(ids, torch.full_like(ids, position), parents) for position, ids in enumerate(columns)]
    return torch.stack(states, 1).flatten(0, 1)
