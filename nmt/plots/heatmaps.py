"""Attention drawn as heat maps."""

import math
from pathlib import Path

import numpy as np

from nmt.plots.attention import Selection, SentenceAttention
from nmt.plots.figure import escape_label, saving_figure

_MAX_COLUMNS = 4
_LABEL_POINTS_PER_INCH = 50  # A label's font size is in proportion to the cell beside it.

# These sizes are in inches. The margins leave room for the labels, the titles and the colour bar.
_MAX_CELL_SIDE = 0.18
_MAX_PANEL_SIDE = 9.0
_PANEL_MARGIN_WIDTH = 0.3
_PANEL_MARGIN_HEIGHT = 1.3
_FIGURE_MARGIN_WIDTH = 2
_FIGURE_MARGIN_HEIGHT = 0.4
_MIN_FIGURE_WIDTH = 4


def write_heatmaps(attention: SentenceAttention, out: Path, selection: Selection) -> None:
    """Write the selected attention as a grid of heat maps. A row of a map is where one piece looks, and sums to 1."""
    attention.check_selection(selection)
    queries, keys, weights = attention.maps[selection.kind]
    panels = select_panels(weights, selection)

    rows = math.ceil(len(panels) / _MAX_COLUMNS)
    columns = math.ceil(len(panels) / rows)
    cell_side = min(_MAX_CELL_SIDE, _MAX_PANEL_SIDE / max(len(queries), len(keys)))
    width = columns * (cell_side * len(keys) + _PANEL_MARGIN_WIDTH) + _FIGURE_MARGIN_WIDTH
    height = rows * (cell_side * len(queries) + _PANEL_MARGIN_HEIGHT) + _FIGURE_MARGIN_HEIGHT

    with saving_figure(out, max(width, _MIN_FIGURE_WIDTH), height) as figure:
        figure.suptitle(f"{selection.kind.capitalize()} attention")
        for index, (title, matrix) in enumerate(panels.items()):
            axes = figure.add_subplot(rows, columns, index + 1)
            image = axes.imshow(matrix, cmap="Blues", vmin=0, vmax=1, interpolation="none")
            axes.set_title(title, size=10)
            axes.set_xticks(range(len(keys)), [escape_label(key) for key in keys], rotation=90)
            axes.set_yticks(range(len(queries)), [escape_label(query) for query in queries])
            is_first_column = index % columns == 0
            axes.tick_params(length=0, labelsize=_LABEL_POINTS_PER_INCH * cell_side, labelleft=is_first_column)
        figure.colorbar(image, ax=figure.axes, shrink=0.6, pad=0.02)


def select_panels(weights: np.ndarray, selection: Selection) -> dict[str, np.ndarray]:
    """The matrices to draw, by title.

    With no layer and no head selected, each layer has one matrix, the mean of its heads. Otherwise there is one for
    every layer and head that the selection leaves open.
    """
    layer_count, head_count, *_ = weights.shape
    layers = [selection.layer] if selection.layer else range(1, layer_count + 1)
    heads = [selection.head] if selection.head else range(1, head_count + 1)
    if not selection.layer and not selection.head:
        return {f"layer {layer}, mean of heads": weights[layer - 1].mean(0) for layer in layers}
    return {f"layer {layer}, head {head}": weights[layer - 1, head - 1] for layer in layers for head in heads}
