"""Converting between our weights and another tool's, which differ in their names and in how matrices are stacked."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from nmt.errors import NmtError
from nmt.store.config import ModelConfig
from nmt.store.tensors import Tensors

# Each maps the name of one of our modules or weights to theirs. Where ours stacks several of their matrices by rows,
# it maps to a list. A module's name is completed with `.weight` or `.bias`.
NameTable = Mapping[str, str | list[str]]

_IN_A_LAYER = re.compile(r"(?P<stack>encoder|decoder)\.(?P<layer>\d+)\.(?P<module>.+)")
# These weights have the d_model features in their columns. All others have them in their rows.
_READS_FEATURES = re.compile(r"embeddings|output\.|.*\.(project|query|key_value|expand)\.")


@dataclass(frozen=True)
class WeightNames:
    """What another tool calls each of our weights."""

    outside_layers: NameTable
    layer_prefix: str  # This has the fields `{stack}` and `{layer}`.
    encoder_layer: NameTable
    decoder_layer: NameTable
    row_vectors: tuple[str, ...] = ()  # They store these vectors as matrices of one row.

    def of(self, ours: str) -> list[str]:
        """The names of their tensors that make up our weight."""
        if ours in self.outside_layers:
            return _as_list(self.outside_layers[ours])
        module, _, parameter = ours.rpartition(".")
        match = _IN_A_LAYER.fullmatch(module)
        if not match:
            return [f"{name}.{parameter}" for name in _as_list(self.outside_layers[module])]
        prefix = self.layer_prefix.format(stack=match["stack"], layer=match["layer"])
        table = self.encoder_layer if match["stack"] == "encoder" else self.decoder_layer
        return [f"{prefix}.{name}.{parameter}" for name in _as_list(table[match["module"]])]


def to_their_layout(
    weights: Mapping[str, np.ndarray], names: WeightNames, feature_order: np.ndarray | None = None
) -> dict[str, np.ndarray]:
    """Our weights under their names."""
    tensors = {}
    for ours in weights:
        theirs = names.of(ours)
        parts = np.split(_reorder_features(ours, weights[ours], feature_order), len(theirs))
        for name, part in zip(theirs, parts, strict=True):
            tensors[name] = part[None] if name in names.row_vectors else part
    return tensors


def from_their_layout(
    tensors: Tensors, config: ModelConfig, names: WeightNames, feature_order: np.ndarray | None = None
) -> Tensors:
    """Their tensors as our weights. Names and shapes are checked now, and each weight is made when it is asked for."""
    shapes = config.weight_shapes
    _check_shapes(tensors, config, names)
    our_order = None if feature_order is None else feature_order.argsort()

    def read(ours: str) -> np.ndarray:
        theirs = names.of(ours)
        parts = [tensors[name] for name in theirs]
        if any(part.dtype != np.float32 for part in parts):
            raise NmtError(f"{theirs[0]} is quantised, or holds no weights.", "Use the model's original checkpoint.")
        weight = np.concatenate(parts) if len(parts) > 1 else parts[0].reshape(shapes[ours])
        return _reorder_features(ours, weight, our_order)

    return Tensors(shapes, read, tensors.file_signature)


def _check_shapes(tensors: Tensors, config: ModelConfig, names: WeightNames) -> None:
    unplaced = set(tensors)
    for ours, (rows, *columns) in config.weight_shapes.items():
        theirs = names.of(ours)
        for name in theirs:
            expected = (1, rows) if name in names.row_vectors else (rows // len(theirs), *columns)
            if tensors.shapes[name] != expected:
                raise ValueError(f"{name} has the size {tensors.shapes[name]}, and its configuration says {expected}")
            unplaced.discard(name)
    if unplaced:
        raise ValueError(f"its configuration has no place for its tensor {min(unplaced)}")


def _reorder_features(name: str, weight: np.ndarray, order: np.ndarray | None) -> np.ndarray:
    if order is None:
        return weight
    if not _READS_FEATURES.match(name):
        return weight.take(order, axis=0)
    if weight.ndim == 2:
        return weight.take(order, axis=1)
    return weight  # This is the bias of a map that reads the features, so it has none of them.


def _as_list(names: str | list[str]) -> list[str]:
    return [names] if isinstance(names, str) else names
