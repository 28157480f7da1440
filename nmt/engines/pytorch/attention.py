"""Two kernels for whole sentences besides the plain one: torch's fused kernel, and one that records the weights."""

import threading

from torch import Tensor, nn
from torch.nn import functional as F

from nmt.model.attention import DotProductAttention, plain_attention, visibility
from nmt.model.sequences import Sequences


def needs_plain_kernel(formula: DotProductAttention) -> bool:
    """Whether eq. 1 has a bias by position or a dropout, for which the fast kernels have no place."""
    return formula.position_bias is not None or (formula.training and formula.dropout.p > 0)


def fused_attention(
    queries: Sequences, keys: Sequences, causal: bool, formula: DotProductAttention, q: Tensor, k: Tensor, v: Tensor
) -> Tensor:
    """Eq. 1 by torch's fused kernel."""
    if needs_plain_kernel(formula):
        return plain_attention(queries, keys, causal, formula, q, k, v)
    visible = None if causal else visibility(keys, causal)
    heads = F.scaled_dot_product_attention(
        queries.pad(q), keys.pad(k), keys.pad(v), visible, is_causal=causal, scale=formula.scale
    )
    return queries.unpad(heads)


class RecordingAttention:
    """The plain kernel, which also keeps the weights of each layer, as [sentences, heads, queries, keys]."""

    def __init__(self) -> None:
        self.weights: dict[str, list[Tensor]] = {"encoder": [], "decoder": [], "cross": []}

    def __call__(
        self,
        queries: Sequences,
        keys: Sequences,
        causal: bool,
        formula: DotProductAttention,
        q: Tensor,
        k: Tensor,
        v: Tensor,
    ) -> Tensor:
        stack = "decoder" if causal else "encoder"
        recorded = self.weights[stack if queries is keys else "cross"]
        thread = threading.get_ident()

        def record(_formula: nn.Module, _inputs: object, outputs: tuple[Tensor, Tensor]) -> None:
            if threading.get_ident() == thread:  # Other threads may be running the same network.
                recorded.append(outputs[1])

        with formula.register_forward_hook(record):
            return plain_attention(queries, keys, causal, formula, q, k, v)
