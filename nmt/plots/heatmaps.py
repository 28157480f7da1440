"""Attention as heat maps."""

import math
from pathlib import Path

import numpy as np

from nmt.plots.attention import Recording, Selection
from nmt.plots.figure import figure_in, label

_COLUMNS = 4
_CELL, _LONGEST_SIDE = 0.18, 9.0  # inches


def write_heatmaps(attention: Recording, out: Path, selection: Selection) -> None:
    """Each row of a map is where one piece looks, and sums to 1."""
    queries, keys, weights = attention.select(selection)
    maps = panels(weights, selection)
    rows = math.ceil(len(maps) / _COLUMNS)
    columns = math.ceil(len(maps) / rows)
    cell = min(_CELL, _LONGEST_SIDE / max(len(queries), len(keys)))
    width, height = columns * (cell * len(keys) + 0.3) + 2, rows * (cell * len(queries) + 1.3) + 0.4
    with figure_in(out, max(width, 4), height) as figure:
        figure.suptitle(f"{selection.kind.capitalize()} attention")
        for number, (title, matrix) in enumerate(maps.items()):
            axes = figure.add_subplot(rows, columns, number + 1)
            image = axes.imshow(matrix, cmap="Blues", vmin=0, vmax=1, interpolation="none")
            axes.set_title(title, size=10)
            axes.set_xticks(range(len(keys)), list(map(label, keys)), rotation=90)
            axes.set_yticks(range(len(queries)), list(map(label, queries)))
            axes.tick_params(length=0, labelsize=50 * cell, labelleft=number % columns == 0)
        figure.colorbar(image, ax=figure.axes, shrink=0.6, pad=0.02)


def panels(weights: np.ndarray, selection: Selection) -> dict[str, np.ndarray]:
    """By title: a map for each layer, or for each head of the selected layer, or the one that is selected."""
    _, layer, head = selection
    layers = [layer] if layer else range(1, weights.shape[0] + 1)
    if not layer and not head:
        return {f"layer {n}, mean of heads": weights[n - 1].mean(0) for n in layers}
    heads = [head] if head else range(1, weights.shape[1] + 1)
    return {f"layer {n}, head {h}": weights[n - 1, h - 1] for n in layers for h in heads}
