"""The options of a search."""

import math
from dataclasses import dataclass
from typing import NamedTuple


class StoppingRule(NamedTuple):
    """When the search gives a live hypothesis up. `search.py` applies it."""

    lookahead: float  # It is given up if it could not win by ending, at no cost, within this many more pieces.
    margin: float  # It is also given up if its log-probability is this far below that of the sentence's best.


EXACT = StoppingRule(lookahead=math.inf, margin=math.inf)  # This gives the result of searching on to the length cap.
DEFAULT = StoppingRule(lookahead=6, margin=4)  # `python -m benchmarks.stopping` shows how seldom this differs from it.
FAST = StoppingRule(lookahead=0, margin=1)

_MAX_ALPHA_FOR_DEFAULT = 1.3


def default_rule(alpha: float, model_alpha: float, min_length: int) -> StoppingRule:
    """`DEFAULT`, unless a steep penalty or a forced length often lets a hypothesis win from far behind.

    A penalty is also steep if it is above the model's own, `model_alpha`.
    """
    is_steep = alpha > min(model_alpha, _MAX_ALPHA_FOR_DEFAULT)
    return EXACT if is_steep or min_length else DEFAULT


@dataclass(frozen=True)
class SearchConfig:
    """How to search or sample."""

    beam: int
    alpha: float  # This is the exponent of the length penalty.
    n_best: int = 1
    stopping: StoppingRule = DEFAULT
    no_repeat_ngram: int = 0
    min_length: int = 0
    max_length: int | None = None
    length_factor: int = 1  # Without a `max_length`, the cap is this many times the source's length, plus 50.
    allow_unknown: bool = False  # The model may write `<unk>`, as it learnt to for a letter that it has no piece for.
    sample: bool = False
    temperature: float = 1.0
    top_k: int | None = None
    seed: int = 0

    @property
    def results(self) -> int:
        """How many hypotheses a request gets. Each sample is a request of its own."""
        return 1 if self.sample else self.n_best

    @property
    def width(self) -> int:
        """How many candidates a step considers. Twice the beam leaves enough to go on with if every hypothesis ends."""
        return 2 * self.beam if self.beam > 1 else 1
