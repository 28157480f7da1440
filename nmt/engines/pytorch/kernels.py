"""Matrix products for translating: float32 and bfloat16, each by the fastest kernel that this machine has."""

from collections.abc import Callable
from functools import cache, partial

import torch
from torch import Tensor
from torch.nn import functional as F

Product = Callable[[Tensor], Tensor]  # x -> x Wᵀ + b
Multiplier = Callable[[Tensor, Tensor], Product]  # W, b -> their product


def choose_multiplier(device: torch.device, precision: str) -> Multiplier:
    if precision == "bfloat16" and device.type == "cpu":
        return bfloat16_product
    return packed_product if device.type == "cpu" and _works(packed_product) else plain_product


def plain_product(weight: Tensor, bias: Tensor) -> Product:
    return partial(F.linear, weight=weight, bias=bias)


def packed_product(weight: Tensor, bias: Tensor) -> Product:
    """oneDNN, with the weights laid out once in the order in which it reads them."""
    packed, multiply = torch.ops.mkldnn._reorder_linear_weight(weight, 256), torch.ops.mkldnn._linear_pointwise.default
    return lambda x: multiply(x, packed, bias, "none", [], "")


def bfloat16_product(weight: Tensor, bias: Tensor) -> Product:
    """Only the product is rounded: what lies between two of them stays in float32."""
    multiply = (packed_product if _works(packed_product) else plain_product)(weight.bfloat16(), bias.bfloat16())
    return lambda x: multiply(x.bfloat16()).float()


@cache
def _works(kernel: Multiplier) -> bool:
    """Whether a kernel that rests on torch's private operators exists in this torch, and gets a product right."""
    x, weight = torch.linspace(-1, 2, 64).view(2, 32), torch.linspace(2, -1, 512).view(16, 32)
    try:
        return torch.allclose(kernel(weight, x[0, :16])(x), F.linear(x, weight, x[0, :16]), rtol=0.03, atol=0.3)
    except (AttributeError, RuntimeError, TypeError):
        return False
