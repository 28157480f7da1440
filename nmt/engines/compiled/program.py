"""Programs, which are lists of operations that the core runs over the rows of a batch."""

from dataclasses import dataclass

import numpy as np

from nmt.engines.compiled.structures import Operation, OperationKind

# Operations pass their results to each other through these buffers, which hold one row for each token.
STATE = 0  # This is the residual stream.
NORMED = 1  # This is the input of a pre-norm sub-layer.
WIDE = 2  # This holds queries, keys and values, an SSRU's values, or the inner layer of a feed-forward network.
HEADS = 3  # This is the output of attention, before its projection, or an SSRU's forget gates.
LOGITS = 4
MIXED = 5  # This is the mean distribution of an ensemble.
BUFFERS = (STATE, NORMED, WIDE, HEADS, LOGITS, MIXED)


@dataclass
class OperationSpec:
    """An `Operation` that holds arrays in place of pointers. `core/core.h` says which kinds use which fields."""

    kind: OperationKind
    read: int = STATE
    out: int = STATE
    inputs: int = 0
    outputs: int = 0
    weights: np.ndarray | None = None
    scales: np.ndarray | None = None
    bias: np.ndarray | None = None
    table: np.ndarray | None = None
    constant: float = 0.0
    activation: int = 0
    gated: bool = False
    adds: bool = False
    zero_start: bool = False
    centres: bool = False
    finishes: bool = False
    view: int = 0
    layer: int = 0
    skip: int = 0
    heads: int = 0
    reach: int = 0
    gates: int = STATE

    def to_structure(self) -> Operation:
        """The operation in the core's form, which is valid only while the arrays here are alive."""
        operation = Operation()
        for name, value in vars(self).items():
            setattr(operation, name, value.ctypes.data if isinstance(value, np.ndarray) else value)
        return operation


class Program:
    """An array of operations in the core's form, and the sizes of the buffers that they need."""

    def __init__(self, specs: list[OperationSpec]) -> None:
        self._specs = specs  # This keeps the arrays alive, since the core has only their addresses.
        self.operations = (Operation * len(specs))(*(spec.to_structure() for spec in specs))
        self.buffer_widths = [
            max((spec.outputs for spec in specs if spec.out == buffer), default=0) for buffer in BUFFERS
        ]
        self.max_matmul_inputs = max(spec.inputs for spec in specs if spec.kind == OperationKind.MATMUL)
