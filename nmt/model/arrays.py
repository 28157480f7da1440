"""Converts between a network and the arrays that are stored. Neither direction copies what is on the CPU."""

from collections.abc import Container, Mapping
from contextlib import suppress

import numpy as np
import torch
from torch import Tensor

from nmt.model.transformer import Transformer
from nmt.store.config import ModelConfig, WeightShapes
from nmt.store.models import TrainedModel, other_network_error
from nmt.store.tensors import Tensors

CPU = torch.device("cpu")


class LiveArrays(Tensors):
    """Tensors on any device, seen as arrays. One is copied to the host only when it is looked up.

    A network that is loaded from them on their own device shares them, so training can validate without a second copy.
    """

    def __init__(self, tensors: Mapping[str, Tensor]) -> None:
        shapes = {name: tuple(tensor.shape) for name, tensor in tensors.items()}
        super().__init__(shapes, lambda name: _as_array(tensors[name]), file_signature="")
        self.tensors = tensors


def load_network(
    model: TrainedModel, device: torch.device = CPU, dtype: torch.dtype = torch.float32, seed: int = 0
) -> Transformer:
    """The model's network, in evaluation mode. The weights go to the device one at a time."""
    network = build_network(model.config, model.weights, seed)
    stored, weights = model.weight_shapes, {}
    for name, shape in network_shapes(network).items():
        if name not in stored:
            continue
        if stored[name] != shape:
            raise other_network_error(model.folder, f"its {name} has the size {stored[name]}, and not {shape}")
        weights[name] = _as_tensor(model.weights, name).to(device, dtype)
    network.load(weights).to(device, dtype).eval()
    network.output.absent = model.vocabulary.absent
    return network


def build_network(config: ModelConfig, stored: Container[str], seed: int = 0) -> Transformer:
    """A network to load the `stored` weights into. Any other, which an edit has added, has its initial value."""
    network = Transformer(config)
    if all(name in stored for name in network.weights()):
        return network
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        return Transformer(config).initialize()


def network_shapes(network: Transformer) -> WeightShapes:
    return {name: tuple(tensor.shape) for name, tensor in network.weights().items()}


def planned_shapes(config: ModelConfig) -> WeightShapes:
    """The shapes of the weights that `nmt/model/` gives a new model. Unless an edit needs values, none is allocated."""
    with suppress(RuntimeError), torch.device("meta"):
        return network_shapes(Transformer(config))
    return network_shapes(Transformer(config))


def as_arrays(tensors: Mapping[str, Tensor]) -> dict[str, np.ndarray]:
    return {name: _as_array(tensor) for name, tensor in tensors.items()}


def _as_array(tensor: Tensor) -> np.ndarray:
    return tensor.cpu().contiguous().numpy()


def _as_tensor(arrays: Mapping[str, np.ndarray], name: str) -> Tensor:
    if isinstance(arrays, LiveArrays):
        return arrays.tensors[name]
    return torch.from_numpy(np.asarray(arrays[name]))  # Arithmetic turns an array without axes into a number.
