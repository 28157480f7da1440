"""The cells that a search keeps from one step to the next, if the decoder has SSRUs."""

from functools import partial

import torch
from torch import Tensor

from nmt.model.ssru import Recur, next_cell


class CellCache:
    """Each decoder layer's latest cell for every hypothesis."""

    def __init__(self, layers: int) -> None:
        self._cells: list[Tensor | None] = [None] * layers  # Each is [hypotheses, d_model] after the first step.

    def advance(self, parents: Tensor) -> list[Recur]:
        """Each layer's `Recur` for the next step, in which hypothesis `i` continues the last step's `parents[i]`."""
        return [partial(self._recur, layer, parents) for layer in range(len(self._cells))]

    def _recur(self, layer: int, parents: Tensor, forget: Tensor, value: Tensor) -> Tensor:
        stored = self._cells[layer]
        before = torch.zeros_like(value) if stored is None else stored.index_select(0, parents)
        cells = self._cells[layer] = next_cell(before, forget, value)
        return cells
