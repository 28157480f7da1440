"""The matmuls of translating, in float32 and bfloat16, each by the fastest kernel that this machine has."""

from collections.abc import Callable
from functools import cache, partial

import torch
from torch import Tensor
from torch.nn import functional as F

Matmul = Callable[[Tensor], Tensor]  # It takes x, and returns x Wᵀ + b.
MatmulFactory = Callable[[Tensor, Tensor], Matmul]  # It takes W and b.

_TYPICAL_ROWS = 256  # oneDNN lays the weights out for inputs of about this many rows.


def choose_matmul(device: torch.device, precision: str) -> MatmulFactory:
    """The function that makes the fastest matmuls for this device and precision."""
    if device.type != "cpu":
        return plain_matmul
    if precision == "bfloat16":
        return bfloat16_matmul
    return _fastest_on_cpu()


def plain_matmul(weight: Tensor, bias: Tensor) -> Matmul:
    """A matmul by torch's public operator."""
    return partial(F.linear, weight=weight, bias=bias)


def packed_matmul(weight: Tensor, bias: Tensor) -> Matmul:
    """A matmul by oneDNN, with the weights laid out once in the order in which it reads them."""
    packed = torch.ops.mkldnn._reorder_linear_weight(weight, _TYPICAL_ROWS)
    linear = torch.ops.mkldnn._linear_pointwise.default
    return lambda x: linear(x, packed, bias, "none", [], "")  # The last three arguments ask for no activation.


def bfloat16_matmul(weight: Tensor, bias: Tensor) -> Matmul:
    """A matmul in bfloat16 that takes and returns float32, so that nothing between two matmuls is rounded."""
    make_matmul = _fastest_on_cpu()
    matmul = make_matmul(weight.bfloat16(), bias.bfloat16())
    return lambda x: matmul(x.bfloat16()).float()


def _fastest_on_cpu() -> MatmulFactory:
    return packed_matmul if _works(packed_matmul) else plain_matmul


@cache
def _works(make_matmul: MatmulFactory) -> bool:
    """Whether a kernel that rests on torch's private operators exists in this torch, and gets a matmul right."""
    x = torch.linspace(-1, 2, 64).view(2, 32)
    weight = torch.linspace(2, -1, 512).view(16, 32)
    bias = x[0, :16]
    try:
        return torch.allclose(make_matmul(weight, bias)(x), F.linear(x, weight, bias), rtol=0.03, atol=0.3)
    except (AttributeError, RuntimeError, TypeError):
        return False
