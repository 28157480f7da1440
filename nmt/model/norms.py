"""Layer normalisation (§3.1), and the variant that a recipe may choose in its place."""

from torch import Tensor, nn
from torch.nn import functional as F

from nmt.store.config import ModelConfig


def build_norm(config: ModelConfig) -> nn.Module:
    if config.norm_kind == "rms":
        return RMSNorm(config.d_model, config.norm_epsilon)
    return nn.LayerNorm(config.d_model, config.norm_epsilon, bias=config.biases)


class RMSNorm(nn.RMSNorm):
    """x / √mean(x²), times a gain (Zhang and Sennrich 2019). torch's warns unless the gain has the type of x."""

    def forward(self, x: Tensor) -> Tensor:
        return F.rms_norm(x, self.normalized_shape, self.weight.to(x.dtype), self.eps)
