"""Small models for tests."""

import torch

from nmt.model.pretrained import build_network
from nmt.store.config import ModelConfig

PRETRAINED = {"norm_kind", "norm_epsilon", "biases", "scale_attention", "gated", "tied", "output_scale"}


def is_of_the_paper(sizes):
    return sizes["positions"] in ("sinusoidal", "learned")


def small_config(**changes):
    sizes = {"vocab_size": 29, "encoder_layers": 2, "decoder_layers": 3, "d_model": 12, "d_ff": 20, "heads": 3}
    sizes |= {"dropout": 0.0, "norm": "post", "positions": "sinusoidal", "max_positions": 256} | changes
    sizes.setdefault("family", "paper" if changes.keys().isdisjoint(PRETRAINED) and is_of_the_paper(sizes) else "t5")
    width = sizes["d_model"] // sizes["heads"]
    return ModelConfig(**{"d_k": width, "d_v": width} | sizes)


def random_network(seed=0, **changes):
    """Biases and norms are random too, so that a path which ignores one fails."""
    torch.manual_seed(seed)
    network = build_network(small_config(**changes)).initialize()
    with torch.no_grad():
        for parameter in network.parameters():
            if parameter.dim() == 1:
                parameter += 0.1 * torch.randn_like(parameter)
    return network.eval()
