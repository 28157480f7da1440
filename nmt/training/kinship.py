"""Whether two models share a start. The mean of two that do not is worse than either, and often translates nothing.

Nothing fixes which unit of a layer learns what, so the weights of unrelated models do not correspond. Records show
where a run began, but other models have none, so the weights themselves are asked too.
"""

import logging
from pathlib import Path

import numpy as np

from nmt.errors import Argument, Message, NmtError
from nmt.store import runs
from nmt.store.models import TrainedModel

log = logging.getLogger(__name__)

# These are similarities of weights. Two seeds have 0. Separate runs with one seed drift apart, and below the second
# figure their mean was worse than both, as docs/benchmarks.md reports.
_UNRELATED_BELOW = 0.1
_DRIFTED_BELOW = 0.7


def check_shared_start(first: TrainedModel, other: TrainedModel, names: tuple[Path, Path]) -> None:
    """Refuse two models of one shape whose weights do not correspond. `names` says where they were opened."""
    first_run, other_run = (runs.run_of(name) for name in names)
    if first_run and first_run == other_run:
        return
    similarity = weight_similarity(first, other)
    if similarity >= _DRIFTED_BELOW:
        return
    origins = _origin(first_run), _origin(other_run)
    pair, figure = f"{names[0]} and {names[1]}", f"the similarity of their weights is {max(0, similarity):.2f} of 1"
    ensemble = Message("To combine them, translate with an ensemble: ", Argument("model", list(map(str, names))), ".")
    if similarity < _UNRELATED_BELOW:
        raise NmtError(f"{pair} share no start ({figure}), so their mean would translate nothing.", ensemble)
    if None in origins:
        log.warning(Message(f"{pair} lie far apart ({figure}), so their mean may be worse than both. ", ensemble))
    elif origins[0] != origins[1]:
        problem = f"{pair} share no trained start, and have drifted apart ({figure}), so their mean would be worse."
        raise NmtError(problem, ensemble)


def weight_similarity(first: TrainedModel, other: TrainedModel) -> float:
    """The median cosine between corresponding matrices. Vectors are left out, since all norms start at 1."""
    cosines = []
    for name, matrix in first.weights.items():
        if matrix.ndim >= 2:
            other_matrix = other.weights[name]
            if norms := np.linalg.norm(matrix) * np.linalg.norm(other_matrix):
                cosines.append(np.vdot(matrix, other_matrix) / norms)
    return float(np.median(cosines))


def _origin(run: Path | None) -> Path | None:
    """The run from random weights that `run` is or descends from, or None if the records do not lead to one."""
    visited = set()
    while run and run not in visited:
        visited.add(run)
        try:
            parent = runs.read_recipe(run).training.start_from
        except NmtError:
            return None
        if not parent:
            return run
        run = runs.run_of(Path(parent))
    return None
