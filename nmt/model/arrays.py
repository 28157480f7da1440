"""Converts between a network and the arrays that are stored. Neither direction copies what is on the CPU."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from nmt.model.transformer import Transformer
from nmt.store.models import TrainedModel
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


def load_network(model: TrainedModel, device: torch.device = CPU, dtype: torch.dtype = torch.float32) -> Transformer:
    """The model's network, in evaluation mode. The weights go to the device one at a time."""
    weights = {name: _as_tensor(model.weights, name).to(device, dtype) for name in model.weights}
    network = Transformer(model.config).load(weights).to(device, dtype).eval()
    network.output.absent = model.vocabulary.absent
    return network


def as_arrays(tensors: Mapping[str, Tensor]) -> dict[str, np.ndarray]:
    return {name: _as_array(tensor) for name, tensor in tensors.items()}


def _as_array(tensor: Tensor) -> np.ndarray:
    return tensor.cpu().contiguous().numpy()


def _as_tensor(arrays: Mapping[str, np.ndarray], name: str) -> Tensor:
    if isinstance(arrays, LiveArrays):
        return arrays.tensors[name]
    return torch.from_numpy(arrays[name])
