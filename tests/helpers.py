"""Small models for tests."""

import torch

from nmt.model.transformer import Transformer
from nmt.store.config import ModelConfig
from nmt.store.models import ModelMetadata

METADATA = ModelMetadata(source_language=None, target_language=None, longest_source=9, beam=1, alpha=0)
STUDENT = {"decoder": "ssru", "positions": "marian", "zero_start": True}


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
        for name, parameter in network.named_parameters():
            # Without eq. 1's scale, training makes up for it. Otherwise the softmax would magnify every rounding error.
            if not network.config.scale_attention and name.endswith(("project.weight", "query.weight")):
                parameter[: network.config.heads * network.config.d_k] *= network.config.d_k**-0.5
            if parameter.dim() == 1:
                parameter += 0.1 * torch.randn_like(parameter)
        # Training also makes up for embeddings that are not scaled. Otherwise the sublayers' errors would drown them.
        if not network.config.scale_embeddings and not network.config.tied:
            network.embeddings.weight *= network.config.d_model**0.5
    return network.eval()
