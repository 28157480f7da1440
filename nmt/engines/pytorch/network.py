"""Makes a model ready to translate: it keeps the same layers, with faster parts swapped in."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nmt.engines.pytorch.candidates import BLOCK
from nmt.engines.pytorch.kernels import Matmul, choose_matmul, plain_matmul
from nmt.model.arrays import LiveArrays, load_network
from nmt.model.attention import SelfAttention
from nmt.model.layers import FeedForward, Residual
from nmt.store.models import TrainedModel


class InferenceNetwork:
    """A faster form of a model's Transformer, which can only translate. The model's weights are never changed."""

    def __init__(self, model: TrainedModel, device: torch.device, precision: str) -> None:
        self.config = model.config
        # Weights that are being trained are used where they lie. A CPU's faster kernel would copy them, and would keep
        # hundreds of megabytes of code for the sizes that it has met, for as long as the run lasts.
        is_live = isinstance(model.weights, LiveArrays)
        self._make_matmul = plain_matmul if is_live else choose_matmul(device, precision)
        # On the CPU, only the matmuls are in bfloat16, and they convert their own weights.
        dtype = torch.float32 if device.type == "cpu" else getattr(torch, precision)
        self.transformer = load_network(model, device, dtype).requires_grad_(False)
        self._replace_modules()
        self.output = self._output_projection(model.vocabulary.absent)

    def _replace_modules(self) -> None:
        """Swap modules for plain functions, the innermost first. Calling a module costs as much as a small operator."""
        for parent in reversed(list(self.transformer.modules())):
            for name, child in list(parent.named_children()):
                function = self._as_function(child)
                if function is not None:
                    delattr(parent, name)  # Otherwise torch would accept only another module under this name.
                    setattr(parent, name, function)

    def _as_function(self, module: nn.Module) -> Callable[..., Tensor] | None:
        """A function that computes what the module does, or None if the module is to stay."""
        if isinstance(module, nn.Linear):
            return self._make_matmul(module.weight, _bias_or_zeros(module.weight, module.bias))
        if isinstance(module, nn.LayerNorm):
            return partial(
                torch.layer_norm,
                normalized_shape=module.normalized_shape,
                weight=module.weight,
                bias=module.bias,
                eps=module.eps,
            )
        if isinstance(module, Residual | SelfAttention | FeedForward):
            return module.forward
        if isinstance(module, nn.Dropout):
            return lambda x: x
        return None

    def _output_projection(self, absent_ids: Sequence[int]) -> Matmul:
        """The matmul from states to logits. It gives -∞ for absent ids, and pads with -∞ up to whole blocks."""
        weight: Tensor = self.transformer.output.weight
        absent = torch.tensor(list(absent_ids), dtype=torch.long, device=weight.device)
        bias = _bias_or_zeros(weight, self.transformer.output.bias).index_fill(0, absent, -math.inf)
        padding = -len(weight) % BLOCK
        if padding:
            weight = F.pad(weight, (0, 0, 0, padding))
            bias = F.pad(bias, (0, padding), value=-math.inf)
            self._replace_output_matrix(weight[:-padding])
        return self._make_matmul(weight, bias)

    def _replace_output_matrix(self, view: Tensor) -> None:
        """Let the network use a view of the padded matrix, so that its largest matrix is not held twice."""
        self.transformer.output.weight = nn.Parameter(view, requires_grad=False)
        if self.config.tied:
            self.transformer.embeddings.weight = self.transformer.output.weight


def _bias_or_zeros(weight: Tensor, bias: Tensor | None) -> Tensor:
    return weight.new_zeros(len(weight)) if bias is None else bias
