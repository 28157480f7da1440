"""Muon (Jordan et al. 2024): momentum whose singular values are all pushed towards 1.

Torch has a Muon too, but it works on one matrix at a time and always in bfloat16, which many CPUs only emulate.
"""

import math
from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor

from nmt.model.linear import Linear
from nmt.recipe.settings import TrainingSettings

_NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.7750, 2.0315)
_MIN_NORM = 1e-7
# Muon's update is scaled to the usual root mean square of Adam's, so that one rate serves both (Liu et al. 2025).
_ADAM_UPDATE_RMS = 0.2


def orthogonalize(matrices: Tensor, iterations: int) -> Tensor:
    """Approximate U Vᵀ for each matrix U S Vᵀ of a stack, by Newton-Schulz iteration.

    `matrices` is [count, rows, columns], with no more rows than columns.
    """
    x = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=_MIN_NORM)
    a, b, c = _NEWTON_SCHULZ_COEFFICIENTS
    for _ in range(iterations):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)  # a X + (b G + c G²) X
    return x


class Muon:
    """Updates the weights of linear layers. Matrices of the same shape are stacked, and orthogonalised together."""

    def __init__(self, layers: Sequence[Linear], settings: TrainingSettings, dtype: torch.dtype) -> None:
        self.layers = layers
        self.settings = settings
        self.dtype = dtype
        self.momenta = [torch.zeros_like(layer.weight) for layer in layers]

    @torch.no_grad()
    def step(self, learning_rate: float, is_finite: Tensor) -> None:
        """Apply the gradients, or change nothing if `is_finite` is false.

        On an accelerator that choice is made by arithmetic, so that nothing waits for the device.
        """
        if is_finite.is_cpu and not is_finite:
            return
        matrices_by_shape = self._update_momenta(is_finite)
        rate = learning_rate if is_finite.is_cpu else learning_rate * is_finite
        iterations = self.settings.muon_iterations
        for (rows, columns), matrices in matrices_by_shape.items():
            stack = torch.stack([direction for _, direction in matrices])
            updates = orthogonalize(stack.mT, iterations).mT if rows > columns else orthogonalize(stack, iterations)
            updates = updates.contiguous().float().mul_(-_ADAM_UPDATE_RMS * math.sqrt(max(rows, columns)) * rate)
            for (weight, _), update in zip(matrices, updates, strict=True):
                weight.mul_(1 - self.settings.weight_decay * rate).add_(update)

    def _update_momenta(self, is_finite: Tensor) -> dict[torch.Size, list[tuple[Tensor, Tensor]]]:
        """Fold the gradients into the momenta. Return each weight matrix with its Nesterov direction, by shape."""
        beta = self.settings.muon_momentum
        matrices_by_shape = defaultdict(list)
        for layer, momentum in zip(self.layers, self.momenta, strict=True):
            gradient = layer.weight.grad
            if gradient is None:  # An edit has frozen this layer, or passes it by.
                continue
            if not is_finite.is_cpu:  # Averaging the momentum with itself leaves it unchanged.
                gradient = torch.where(is_finite, gradient, momentum)
            momentum.lerp_(gradient, 1 - beta)
            nesterov = gradient.lerp(momentum, beta).to(self.dtype)
            # A layer may fuse several projections, such as those of queries, keys and values. Each is its own matrix.
            for weight, direction in zip(layer.weight.split(layer.widths), nesterov.split(layer.widths), strict=True):
                matrices_by_shape[weight.shape].append((weight, direction))
        return matrices_by_shape
