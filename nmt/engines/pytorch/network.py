"""The model made ready to translate: the same layers, with faster parts swapped in."""

import math
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nmt.engines.pytorch.candidates import BLOCK
from nmt.engines.pytorch.kernels import Product, choose_multiplier
from nmt.model.attention import SelfAttention
from nmt.model.layers import FeedForward, Residual
from nmt.model.pretrained import build_network
from nmt.model.transformer import Transformer


class Network:
    """A copy of a Transformer. It never changes the original."""

    def __init__(self, original: Transformer, device: torch.device, precision: str) -> None:
        self.config, self.device = original.config, device
        self.weight_bytes = self.config.parameters * {"bfloat16": 2, "float32": 4}[precision]
        self._multiplier = choose_multiplier(device, precision)
        dtype = torch.bfloat16 if precision == "bfloat16" and device.type != "cpu" else torch.float32
        # What stays is copied: one view into a mapped file would keep in memory the matrices that are replaced.
        weights = {
            n: w.clone() if w.dim() == 1 or n.startswith("embeddings") else w for n, w in original.weights().items()
        }
        self._absent = list(original.output.absent)
        self.layers = build_network(self.config).load(weights).requires_grad_(False).eval().to(device, dtype)
        for module in reversed(list(self.layers.modules())):
            for name, child in list(module.named_children()):
                if faster := self._replacement(child):
                    delattr(module, name)
                    setattr(module, name, faster)
        self.output = self._projection()

    def _projection(self) -> Product:
        """States to logits, followed by -∞ up to a whole number of blocks."""
        weight: Tensor = self.layers.output.weight
        bias = weight.new_zeros(len(weight)) if self.layers.output.bias is None else self.layers.output.bias
        bias = bias.index_fill(0, torch.tensor(self._absent, dtype=torch.long, device=self.device), -math.inf)
        if missing := -len(weight) % BLOCK:
            weight, bias = F.pad(weight, (0, 0, 0, missing)), F.pad(bias, (0, missing), value=-math.inf)
        return self._multiplier(weight, bias)

    def _replacement(self, module: nn.Module) -> Callable[..., Tensor] | None:
        """A plain function for a part of the model. Calling a module costs as much as a small operator does."""
        if isinstance(module, nn.Linear):
            bias = module.weight.new_zeros(len(module.weight)) if module.bias is None else module.bias
            return self._multiplier(module.weight, bias)
        if isinstance(module, nn.LayerNorm):
            size, weight, bias = module.normalized_shape, module.weight, module.bias
            return partial(torch.layer_norm, normalized_shape=size, weight=weight, bias=bias, eps=module.eps)
        if isinstance(module, Residual | SelfAttention | FeedForward):
            return module.forward
        return (lambda x: x) if isinstance(module, nn.Dropout) else None
