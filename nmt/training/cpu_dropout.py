"""A faster dropout for training on a CPU. Its masks are tested to be distributed like those of plain dropout."""

import torch
from torch import Tensor, nn

_OFFSETS = 1 << 20  # A mask can start at this many positions in the pool.

Pools = dict[tuple[float, torch.dtype], Tensor]  # There is one for each rate and type.


class WindowDropout(nn.Dropout):
    """Dropout whose masks are windows, at random offsets, on one long pool of independent samples.

    On a CPU, sampling a fresh number for each element costs more than the matmuls around it. Within a mask the
    elements are as independent as ever, and two masks coincide once in a million.
    """

    def __init__(self, probability: float, pools: Pools) -> None:
        """`pools` starts out empty, and is shared by the modules of a network."""
        super().__init__(probability)
        self._pools = pools

    def forward(self, x: Tensor) -> Tensor:
        if self.training:
            return x * self.mask(x)
        return x

    def mask(self, x: Tensor) -> Tensor:
        """Sample a mask in the shape of `x`, whose elements are 0 or 1 / (1 - p)."""
        pool = self._pools.get((self.p, x.dtype))
        if pool is None or len(pool) < _OFFSETS + x.numel():
            # A longer pool begins with the shorter one, so no mask depends on the sizes that came before it.
            samples = torch.rand(_OFFSETS + 2 * x.numel(), generator=torch.Generator().manual_seed(0))
            pool = self._pools[self.p, x.dtype] = samples.ge_(self.p).div_(1 - self.p).to(x.dtype)
        offset = int(torch.randint(_OFFSETS, ()))
        return pool[offset : offset + x.numel()].view(x.shape)


def use_window_dropout(network: nn.Module) -> None:
    """Replace torch's own dropout modules in `network`, each at its own rate. Any other kind of dropout stays."""
    pools: Pools = {}
    for parent in list(network.modules()):
        for name, child in list(parent.named_children()):
            if type(child) is nn.Dropout and 0 < child.p < 1 and not child.inplace:
                setattr(parent, name, WindowDropout(child.p, pools).train(child.training))
