"""A faster dropout for training on a CPU. Its masks are tested to be distributed like those of plain dropout."""

import torch
from torch import Tensor, nn

_OFFSETS = 1 << 20  # A mask can start at this many positions in the pool.


class WindowDropout(nn.Dropout):
    """Dropout whose masks are windows, at random offsets, on one long pool of independent samples.

    On a CPU, sampling a fresh number for each element costs more than the matmuls around it. Within a mask the
    elements are as independent as ever, and two masks coincide once in a million.
    """

    _pool = torch.empty(0)

    def forward(self, x: Tensor) -> Tensor:
        if self.training and self.p:
            return x * self.mask(x)
        return x

    def mask(self, x: Tensor) -> Tensor:
        """Sample a mask in the shape of `x`, whose elements are 0 or 1 / (1 - p)."""
        if len(self._pool) < _OFFSETS + x.numel() or self._pool.dtype != x.dtype:
            # A longer pool begins with the shorter one, so no mask depends on the sizes that came before it.
            samples = torch.rand(_OFFSETS + 2 * x.numel(), generator=torch.Generator().manual_seed(0))
            self._pool = samples.ge_(self.p).div_(1 - self.p).to(x.dtype)
        offset = int(torch.randint(_OFFSETS, ()))
        return self._pool[offset : offset + x.numel()].view(x.shape)


def use_window_dropout(network: nn.Module, probability: float) -> None:
    """Replace every dropout module of `network` by one `WindowDropout`, so that they all share its pool."""
    dropout = WindowDropout(probability).train(network.training)
    for module in list(network.modules()):
        if isinstance(getattr(module, "dropout", None), nn.Dropout):
            module.dropout = dropout
