"""How much memory training takes, worked out from the model's sizes."""

from dataclasses import dataclass

import torch

from nmt.store.config import ModelConfig


@dataclass(frozen=True)
class MemoryNeeds:
    """The bytes that one process needs for the tensors of an update."""

    fixed: int  # These do not depend on the size of a micro-batch.
    per_token: int  # These are the activations of one source and one target token.
    per_logit_row: int  # These are for each token in a chunk of the loss.

    def total(self, tokens: int, logit_rows: int) -> int:
        return self.fixed + tokens * self.per_token + logit_rows * self.per_logit_row


def memory_needs(config: ModelConfig, dtype: torch.dtype, device: torch.device, processes: int) -> MemoryNeeds:
    """What each of `processes` needs to train a model of `config`, with its matmuls in `dtype`."""
    is_mixed_precision = dtype != torch.float32

    bytes_per_parameter = 16  # These hold the weight, its gradient and Adam's two moments.
    if is_mixed_precision:
        bytes_per_parameter += 2
    if processes > 1:
        bytes_per_parameter += 4  # The gradients are copied into buckets, in which the processes exchange them.
    # The loss holds a gradient of the output matrix of its own, a term of it, and the matrix in `dtype`.
    loss_bytes = 10 * config.vocab_size * config.d_model

    # These count the values that the backward pass needs, rounded up.
    attention_values = 4 * config.heads * max(config.d_k, config.d_v) + 6 * config.d_model
    feed_forward_values = (4 if config.gated else 2) * config.d_ff
    encoder_values = config.encoder_layers * (attention_values + feed_forward_values)
    decoder_values = config.decoder_layers * (2 * attention_values + feed_forward_values)
    bytes_per_value = 3 if is_mixed_precision else 4  # Mixed precision keeps some of them in float32.

    # A chunk's logits are made while the gradient of the chunk before it still exists. A CPU's softmax works in place.
    logit_copies = 2 if device.type == "cpu" else 3
    bytes_per_logit = 2 if dtype == torch.bfloat16 else 4

    return MemoryNeeds(
        fixed=bytes_per_parameter * config.parameters + loss_bytes,
        per_token=(encoder_values + decoder_values) * bytes_per_value,
        per_logit_row=config.vocab_size * logit_copies * bytes_per_logit,
    )
