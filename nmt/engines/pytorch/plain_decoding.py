"""Two slower ways to decode a step, for an edited network that `KeyValueCache` does not follow."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from nmt.engines.pytorch.cells import CellCache
from nmt.model.attention import DotProductAttention, plain_attention
from nmt.model.layers import DecoderAttention
from nmt.model.sequences import Sequences
from nmt.model.transformer import Transformer


class PlainAttentionDecoder:
    """Keeps the queries as well as the keys and values, and runs eq. 1 on each whole hypothesis, as training does.

    So it follows any edit to eq. 1, also one that depends on positions. The other layers see only the newest token.
    """

    def __init__(self, transformer: Transformer, source: Sequences, cells: CellCache | None) -> None:
        self._transformer = transformer
        self._source = source
        self._cells = cells
        self._source_keys_values = transformer.project_keys_values(transformer.encode(source))
        nothing = source.ids[:0]
        self._target = Sequences(nothing, nothing, nothing, source.grid[:, :0], source.visible[:, :0])
        self._stored: dict[tuple[int, str], Tensor] = {}  # Each is [the tokens of all steps, heads, d].

    def __call__(self, ids: Tensor, positions: Tensor, parents: Tensor) -> Tensor:
        """The state after each of `ids`. Hypothesis `i` continues the last step's `parents[i]`."""
        source, target = self._source, self._target
        hypotheses = torch.arange(len(ids), device=ids.device)
        grid = torch.cat([target.grid[parents], len(target.ids) + hypotheses[:, None]], 1)
        self._source = replace(source, grid=source.grid[parents], visible=source.visible[parents])
        self._target = Sequences(
            ids=torch.cat([target.ids, ids]),
            positions=torch.cat([target.positions, positions]),
            slots=(hypotheses + 1) * grid.size(1) - 1,  # Only the newest tokens are taken out of the grid.
            grid=grid,
            visible=torch.ones_like(grid, dtype=torch.bool),
        )
        layers = range(len(self._source_keys_values))
        to_targets: Sequence[Callable[..., Tensor]] = [partial(self._attend_to_target, layer) for layer in layers]
        if self._cells:
            to_targets = self._cells.advance(parents)
        attentions = [DecoderAttention(to_targets[layer], partial(self._attend_to_source, layer)) for layer in layers]
        return self._transformer.decode(ids, positions, attentions)

    def _attend_to_target(self, layer: int, formula: DotProductAttention, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        q, k, v = self._append(layer, "q", q), self._append(layer, "k", k), self._append(layer, "v", v)
        return plain_attention(self._target, self._target, True, formula, q, k, v)

    def _attend_to_source(self, layer: int, formula: DotProductAttention, q: Tensor) -> Tensor:
        k, v = self._source_keys_values[layer]
        return plain_attention(self._target, self._source, False, formula, self._append(layer, "source q", q), k, v)

    def _append(self, layer: int, name: str, x: Tensor) -> Tensor:
        stored = self._stored[layer, name] = torch.cat([self._stored.get((layer, name), x[:0]), x])
        return stored


class UncachedDecoder:
    """Runs the whole network on the whole pair at every step, and so follows any edit at all."""

    def __init__(self, transformer: Transformer, source: Sequences) -> None:
        self._transformer = transformer
        self._sources = [ids.tolist() for ids in source.ids.cpu().split(source.visible.cpu().sum(1).tolist())]
        self._targets: list[list[int]] = [[] for _ in self._sources]

    def __call__(self, ids: Tensor, positions: Tensor, parents: Tensor) -> Tensor:
        rows = parents.cpu().tolist()
        self._sources = [self._sources[row] for row in rows]
        self._targets = [[*self._targets[row], piece] for row, piece in zip(rows, ids.cpu().tolist(), strict=True)]
        source, target = (Sequences.from_lists(side).to(ids.device) for side in (self._sources, self._targets))
        length = len(self._targets[0])
        return self._transformer(source, target)[length - 1 :: length]
