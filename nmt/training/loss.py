"""Label-smoothed cross-entropy (§5.4): `PlainLoss` defines it, and `FusedLoss` is its fast path.

The logits, [tokens, vocabulary], would be by far the largest tensor in training. Their gradient is simply the softmax
minus the target distribution. So the fast path takes a chunk of tokens at a time, finishes its backward pass at once,
and never holds the logits of more than that chunk.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from nmt.model.embeddings import OutputProjection

_MIN_PROBABILITY = 1e-37  # Past a loss of 85 nats, the probability underflows in float32.


class PlainLoss:
    """Projects the decoder's states to logits and sums their cross-entropy, a chunk of tokens at a time."""

    def __init__(self, smoothing: float, chunk_size: int) -> None:
        self.smoothing = smoothing
        self.chunk_size = chunk_size

    def __call__(self, output: OutputProjection, states: Tensor, labels: Tensor, loss_mask: Tensor) -> Tensor:
        """The loss, summed over the tokens whose `loss_mask` is 1. `states` is [tokens, d_model]."""
        if len(states) <= self.chunk_size:
            return self._chunk_loss(output, states, labels, loss_mask)
        chunks = zip(*(x.split(self.chunk_size) for x in (states, labels, loss_mask)), strict=True)
        # The backward pass computes a chunk's logits again, so that they need not be kept.
        losses = [checkpoint(self._chunk_loss, output, *chunk, use_reentrant=False) for chunk in chunks]
        return torch.stack(losses).sum()

    def _chunk_loss(self, output: OutputProjection, states: Tensor, labels: Tensor, loss_mask: Tensor) -> Tensor:
        logits, labels = logits_and_labels(output, states, labels)
        losses = F.cross_entropy(logits, labels, label_smoothing=self.smoothing, reduction="none")
        return (losses * loss_mask).sum()


def logits_and_labels(output: OutputProjection, states: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """The logits in float32 without the pieces that the model never writes, and the labels as indices into them."""
    logits = output(states).float()
    for row in sorted(output.absent, reverse=True):
        logits = _without_row(logits.T, row).T
        labels = labels - (labels > row).long()
    return logits, labels


def softmax_gradient(logits: Tensor, labels: Tensor, smoothing: float) -> tuple[Tensor, Tensor]:
    """Return the negative log-likelihood of each label, and the gradient of the smoothed loss by the logits.

    `logits` is [tokens, vocabulary] and may be overwritten. `labels` is [tokens, 1].
    """
    probabilities = torch.softmax(logits, -1, out=logits if logits.is_cpu else None)
    label_probabilities = probabilities.gather(-1, labels).float()  # [tokens, 1]

    # The target distribution gives `uniform_mass` to every piece, and `1 - smoothing` more to the label.
    uniform_mass = smoothing / logits.size(-1)
    rows = torch.arange(len(labels), device=labels.device)[:, None]
    label_gradient = (label_probabilities - (1 - smoothing) - uniform_mass).to(probabilities.dtype)
    gradient = probabilities.sub_(uniform_mass)
    gradient[rows, labels] = label_gradient  # In bfloat16, `scatter_` would copy the whole tensor.

    nll = -label_probabilities.clamp(min=_MIN_PROBABILITY).log()
    return nll, gradient


class FusedLoss:
    """Computes what `PlainLoss` does, if the output projection is a matrix and a bias."""

    def __init__(self, smoothing: float, chunk_size: int) -> None:
        self.smoothing = smoothing
        self.chunk_size = chunk_size
        # This is an attribute so that a compiled version can take its place.
        self.softmax_gradient: Callable[..., tuple[Tensor, Tensor]] = softmax_gradient

    def __call__(self, output: OutputProjection, states: Tensor, labels: Tensor, loss_mask: Tensor) -> Tensor:
        weight: Tensor = output.weight
        bias: Tensor | None = output.bias
        for row in sorted(output.absent, reverse=True):  # A piece that the model never writes takes no probability.
            weight = _without_row(weight, row)
            labels = labels - (labels > row).long()
            if bias is not None:
                bias = _without_row(bias, row)

        device_type = states.device.type
        if torch.is_autocast_enabled(device_type):
            states = states.to(torch.get_autocast_dtype(device_type))
        with torch.autocast(device_type, enabled=False):
            return _ChunkedCrossEntropy.apply(states, weight, bias, labels, loss_mask, self)


class _ChunkedCrossEntropy(torch.autograd.Function):
    """Computes the gradients during the forward pass, so that the backward pass only has to scale them."""

    @staticmethod
    def forward(
        ctx: Any,
        states: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        labels: Tensor,
        loss_mask: Tensor,
        criterion: FusedLoss,
    ) -> Tensor:
        # The matmuls run in the precision of the states, and the sums in that of the weights.
        cast_weight = weight.to(states.dtype)
        cast_bias = None if bias is None else bias.to(states.dtype)
        loss = weight.new_zeros(())
        grad_states = torch.empty_like(states)
        grad_weight = grad_bias = None

        mean_logits = states.to(weight.dtype) @ weight.mean(0)  # [tokens], the mean over the vocabulary
        if bias is not None:
            mean_logits = mean_logits + bias.mean()

        for start in range(0, len(states), criterion.chunk_size):
            rows = slice(start, start + criterion.chunk_size)
            chunk_states = states[rows]  # [chunk, d_model]
            chunk_labels = labels[rows, None]  # [chunk, 1]
            chunk_mask = loss_mask[rows, None]  # [chunk, 1]
            logits = F.linear(chunk_states, cast_weight, cast_bias)  # [chunk, vocabulary]
            if logits.dtype == torch.float16:  # Its range is too narrow for small probabilities.
                logits = logits.float()

            # Smoothing needs the mean of -log P over the vocabulary. That exceeds the label's -log P by the same
            # margin as the label's logit exceeds the mean logit.
            margin = logits.gather(-1, chunk_labels) - mean_logits[rows, None]
            nll, grad_logits = criterion.softmax_gradient(logits, chunk_labels, criterion.smoothing)
            loss += ((nll + criterion.smoothing * margin) * chunk_mask).sum()

            if ctx.needs_input_grad[0]:
                grad_logits = grad_logits.to(states.dtype)
                chunk_mask = chunk_mask.to(states.dtype)
                torch.mul(grad_logits @ cast_weight, chunk_mask, out=grad_states[rows])
                grad_weight = _accumulate(grad_weight, grad_logits.T @ (chunk_states * chunk_mask), weight.dtype)
                if bias is not None:
                    grad_bias = _accumulate(grad_bias, (chunk_mask.T @ grad_logits)[0], bias.dtype)

        ctx.save_for_backward(grad_states, grad_weight, grad_bias)
        return loss

    @staticmethod
    def backward(ctx: Any, grad_loss: Tensor) -> tuple[Tensor | None, ...]:
        grad_states, grad_weight, grad_bias = (None if grad is None else grad * grad_loss for grad in ctx.saved_tensors)
        return grad_states, grad_weight, grad_bias, None, None, None


def _without_row(tensor: Tensor, row: int) -> Tensor:
    return torch.cat([tensor[:row], tensor[row + 1 :]])


def _accumulate(total: Tensor | None, term: Tensor, dtype: torch.dtype) -> Tensor:
    """Add `term` to a running total of `dtype`, which is None before the first term."""
    if total is None:
        return term.to(dtype)
    return total.add_(term)
