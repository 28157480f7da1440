"""Finding how large the inputs of each matrix get, for another tool's engine that quantises them by fixed scales."""

from functools import partial

import torch
from torch import Tensor, nn

from nmt.engines.datastore import random_pairs
from nmt.model.arrays import load_network
from nmt.model.sequences import Sequences
from nmt.store.models import TrainedModel

_LENGTHS = (4, 12, 36)


@torch.no_grad()
def largest_inputs(model: TrainedModel) -> dict[str, float]:
    """The largest absolute input of each linear map, by the name of its module, on sentences of random pieces."""
    network = load_network(model)
    largest: dict[str, float] = {}

    def note(name: str, _module: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        largest[name] = max(largest.get(name, 0.0), float(inputs[0].abs().max()))

    for name, module in network.named_modules():
        if isinstance(module, nn.Linear):
            module.register_forward_pre_hook(partial(note, name))
    for length in _LENGTHS:
        pairs = random_pairs(model.config, model.vocabulary, min(length, model.config.max_positions))
        sources = Sequences.from_lists([pair.source for pair in pairs])
        states = network(sources, Sequences.from_lists([pair.decoder_input for pair in pairs]))
        note("output", network.output, (states,))
    return largest
