"""Small models for tests."""

import torch

from nmt.model.transformer import Transformer
from nmt.store.config import ModelConfig


def small_config(**changes):
    sizes = {"vocab_size": 29, "encoder_layers": 2, "decoder_layers": 3, "d_model": 12, "d_ff": 20, "heads": 3}
    sizes |= {"dropout": 0.0, "norm": "post", "positions": "sinusoidal", "max_positions": 256} | changes
    width = sizes["d_model"] // sizes["heads"]
    return ModelConfig(**{"d_k": width, "d_v": width} | sizes)


def random_network(seed=0, **changes):
    """Biases and norms are random too, so that a path which ignores one fails."""
    torch.manual_seed(seed)
    network = Transformer(small_config(**changes)).initialize()
    with torch.no_grad():
        for parameter in network.parameters():
            if parameter.dim() == 1:
                parameter += 0.1 * torch.randn_like(parameter)
    return network.eval()
