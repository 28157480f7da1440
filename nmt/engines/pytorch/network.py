"""Makes a model ready to translate: it keeps the same layers, with faster parts swapped in."""

import math
from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nmt.engines.pytorch.attention import fused_attention
from nmt.engines.pytorch.cache import KeyValueCache
from nmt.engines.pytorch.candidates import BLOCK
from nmt.engines.pytorch.cells import CellCache
from nmt.engines.pytorch.kernels import Matmul, MatmulFactory, choose_matmul, plain_matmul
from nmt.engines.pytorch.plain_decoding import PlainAttentionDecoder, UncachedDecoder
from nmt.model.arrays import LiveArrays, load_network
from nmt.model.attention import SelfAttention, plain_attention
from nmt.model.layers import FeedForward, Residual
from nmt.model.sequences import Sequences
from nmt.model.ssru import SSRU
from nmt.model.transformer import Transformer
from nmt.store.models import TrainedModel

# It takes each hypothesis's newest id, that id's position and the hypothesis's parent, and returns their states.
Decode = Callable[[Tensor, Tensor, Tensor], Tensor]


class SearchPaths(NamedTuple):
    """The fast paths that a network translates with. An unedited one has them all."""

    attention: Literal["fast", "plain", "uncached"]
    swaps_modules: bool

    @property
    def bypassed(self) -> list[str]:
        """The names of the fast paths that are not used."""
        is_used = {
            "the search's attention": self.attention == "fast",
            "the search's cache": self.attention != "uncached",
            "the search's matmuls": self.swaps_modules,
        }
        return [name for name, used in is_used.items() if not used]


class InferenceNetwork:
    """A faster form of a Transformer, which can only translate. The values of its weights are never changed."""

    def __init__(self, transformer: Transformer, paths: SearchPaths, make_matmul: MatmulFactory) -> None:
        self.config = transformer.config
        self.paths = paths
        self.transformer = transformer.requires_grad_(False)
        self._make_matmul = make_matmul
        self._absent = torch.tensor(
            transformer.output.absent, dtype=torch.long, device=transformer.embeddings.weight.device
        )
        # This maps states to logits. It gives -∞ for absent ids, and pads with -∞ up to whole blocks.
        self.output: Matmul = self._plain_output
        if paths.swaps_modules:
            self._replace_modules()
            self.output = self._fast_output()

    @classmethod
    def load(cls, model: TrainedModel, paths: SearchPaths, device: torch.device, precision: str) -> "InferenceNetwork":
        # Weights that are being trained are used where they lie. A CPU's faster kernel would copy them, and would keep
        # hundreds of megabytes of code for the sizes that it has met, for as long as the run lasts.
        is_live = isinstance(model.weights, LiveArrays)
        make_matmul = plain_matmul if is_live else choose_matmul(device, precision)
        # On the CPU, only the matmuls are in bfloat16, and they convert their own weights.
        dtype = torch.float32 if device.type == "cpu" else getattr(torch, precision)
        return cls(load_network(model, device, dtype), paths, make_matmul)

    def states(self, source: Sequences, target: Sequences) -> Tensor:
        """The decoder's states for whole targets."""
        return self.transformer(source, target, fused_attention if self.paths.attention == "fast" else plain_attention)

    def start_decoding(self, source: Sequences, capacity: int) -> Decode:
        """Run the encoder. `capacity` is the number of target tokens expected over all hypotheses and steps."""
        transformer = self.transformer
        if self.paths.attention == "uncached":
            return UncachedDecoder(transformer, source)
        cells = CellCache(self.config.decoder_layers) if self.config.decoder == "ssru" else None
        if self.paths.attention == "plain":
            return PlainAttentionDecoder(transformer, source, cells)
        memory = transformer.encode(source, fused_attention)
        cache = KeyValueCache(source, transformer.project_keys_values(memory), capacity, cells)
        return lambda ids, positions, parents: transformer.decode(ids, positions, cache.advance(parents))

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
        if isinstance(module, Residual | SelfAttention | SSRU | FeedForward):
            return module.forward
        if isinstance(module, nn.Dropout):
            return lambda x: x
        return None

    def _plain_output(self, states: Tensor) -> Tensor:
        logits = self.transformer.output(states).index_fill(1, self._absent, -math.inf)
        return F.pad(logits, (0, -logits.size(1) % BLOCK), value=-math.inf)

    def _fast_output(self) -> Matmul:
        weight: Tensor = self.transformer.output.weight
        bias = _bias_or_zeros(weight, self.transformer.output.bias).index_fill(0, self._absent, -math.inf)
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
