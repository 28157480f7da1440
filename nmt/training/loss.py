"""Label-smoothed cross-entropy (§5.4), fused with the output projection.

The logits, [tokens, vocabulary], would be the largest tensor in training by far. Their gradient is just
softmax - target, so we take a chunk of tokens at a time, finish its backward pass at once, and keep none of it.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from nmt.model.embeddings import OutputProjection


def softmax_gradient(logits: Tensor, labels: Tensor, smoothing: float) -> tuple[Tensor, Tensor]:
    """-log P of each of `labels` [tokens, 1], and the smoothed loss's gradient. It may overwrite `logits`."""
    gradient, even = torch.softmax(logits, -1, out=logits if logits.is_cpu else None), smoothing / logits.size(-1)
    gold = gradient.gather(-1, labels).float()
    rows = torch.arange(len(labels), device=labels.device)[:, None]  # in bfloat16, `scatter_` would copy everything
    gradient.sub_(even)[rows, labels] = (gold - (1 - smoothing) - even).to(gradient.dtype)
    return -gold.clamp(min=1e-37).log(), gradient  # past 85 nats the probability underflows


class FusedLoss:
    """The loss, summed over the counted tokens, `chunk` tokens at a time."""

    def __init__(self, smoothing: float, chunk: int) -> None:
        self.smoothing, self.chunk = smoothing, chunk
        self.softmax_gradient: Callable[..., tuple[Tensor, Tensor]] = softmax_gradient

    def __call__(self, output: OutputProjection, states: Tensor, labels: Tensor, counted: Tensor) -> Tensor:
        device = states.device.type
        weight: Tensor = output.weight
        bias: Tensor | None = output.bias
        for row in sorted(output.absent, reverse=True):
            weight, labels = torch.cat([weight[:row], weight[row + 1 :]]), labels - (labels > row).long()
            bias = None if bias is None else torch.cat([bias[:row], bias[row + 1 :]])
        if torch.is_autocast_enabled(device):
            states = states.to(torch.get_autocast_dtype(device))
        with torch.autocast(device, enabled=False):
            return _Chunked.apply(states, weight, bias, labels, counted, self)


class _Chunked(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, states: Tensor, weight: Tensor, bias: Tensor | None, labels: Tensor, counted: Tensor, how: FusedLoss
    ) -> Tensor:
        matrix, offset = weight.to(states.dtype), None if bias is None else bias.to(states.dtype)
        loss, d_states, d_weight, d_bias = weight.new_zeros(()), torch.empty_like(states), None, None
        mean_logits = states.to(weight.dtype) @ weight.mean(0) + (0 if bias is None else bias.mean())
        for start in range(0, len(states), how.chunk):
            rows = slice(start, start + how.chunk)
            x, gold, keep = states[rows], labels[rows, None], counted[rows, None]
            logits = F.linear(x, matrix, offset)
            if logits.dtype == torch.float16:  # too narrow for small probabilities
                logits = logits.float()
            # The mean -log P over the vocabulary exceeds the label's by as much as its logit exceeds the mean logit.
            lead = logits.gather(-1, gold) - mean_logits[rows, None]
            gold_loss, d_logits = how.softmax_gradient(logits, gold, how.smoothing)
            loss += ((gold_loss + how.smoothing * lead) * keep).sum()
            if ctx.needs_input_grad[0]:
                d_logits, keep = d_logits.to(x.dtype), keep.to(x.dtype)
                torch.mul(d_logits @ matrix, keep, out=d_states[rows])
                d_weight = _accumulate(d_weight, d_logits.T @ (x * keep), weight)
                if bias is not None:
                    d_bias = _accumulate(d_bias, (keep.T @ d_logits)[0], bias)
        ctx.save_for_backward(d_states, d_weight, d_bias)
        return loss

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        return *(None if gradient is None else gradient * scale for gradient in ctx.saved_tensors), *[None] * 3


def _accumulate(total: Tensor | None, part: Tensor, like: Tensor) -> Tensor:
    return part.to(like.dtype) if total is None else total.add_(part)
