"""Converts between a network and the arrays that are stored. Neither direction copies what is on the CPU."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from nmt.model.pretrained import build_network
from nmt.model.transformer import Transformer
from nmt.store.models import TrainedModel


def load_network(model: TrainedModel) -> Transformer:
    """The model's network, in evaluation mode."""
    network = build_network(model.config).load(as_tensors(model.weights)).eval()
    network.output.absent = model.vocabulary.absent
    return network


def as_tensors(arrays: Mapping[str, np.ndarray]) -> dict[str, Tensor]:
    return {name: torch.from_numpy(array) for name, array in arrays.items()}


def as_arrays(tensors: Mapping[str, Tensor]) -> dict[str, np.ndarray]:
    return {name: tensor.cpu().contiguous().numpy() for name, tensor in tensors.items()}
