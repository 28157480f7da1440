"""Beam search with a length penalty (§6.1, after Wu et al. 2016)."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from nmt.engines.beams import Beams, Candidates, Hypothesis, NBestLists
from nmt.engines.search_config import SearchConfig

FAST_MARGIN = 1.0  # With `fast`, a beam may fall this far behind its sentence's best, in log-probability.

Length = TypeVar("Length", int, np.ndarray)


def length_penalty(length: Length, alpha: float) -> Length:
    """A hypothesis scores its log-probability divided by this. `length` counts the end of the sentence."""
    return ((5 + length) / 6) ** alpha


def search(
    step: Callable[[Beams, int], Candidates], beams: Beams, caps: np.ndarray, eos: int, settings: SearchConfig
) -> list[list[Hypothesis]]:
    """The `n_best` translations of each sentence, best first, of at most `caps[sentence]` pieces.

    A log-probability only falls as a hypothesis grows, and the penalty is greatest at the cap. So a live hypothesis
    can never score more than its log-probability now over the penalty at the cap. It is dropped once that is no better
    than the n-th finished one, which changes no result, and a sentence is done when it has no live hypothesis left.
    """
    finished = NBestLists(len(caps), settings.n_best)
    unfinished = NBestLists(len(caps), settings.n_best)  # These reached the cap, and rank after all that finished.
    greatest_penalty = length_penalty(caps, settings.alpha)
    # Twice the beam size leaves enough candidates to go on with if every live hypothesis ends. A size of 1 is greedy.
    width = 2 * settings.beam if settings.beam > 1 else 1
    length = 0
    while len(beams):
        length += 1
        penalty = length_penalty(length, settings.alpha)
        candidates = step(beams, width)
        sentence, total = candidates.sentence, candidates.total

        ended = candidates.id == eos
        finished.add(candidates, ended, penalty)

        live = ~ended & ((~ended).cumsum(1) <= settings.beam)
        live &= total / greatest_penalty[sentence] > finished.score_to_beat[sentence]
        if settings.fast:
            live &= (total > total[:, :1] - FAST_MARGIN) & (total / penalty > finished.score_to_beat[sentence])

        at_cap = length == caps[sentence]
        unfinished.add(candidates, live & at_cap, penalty)
        beams = candidates.select(live & ~at_cap)
    return [(a + b)[: settings.n_best] for a, b in zip(finished.hypotheses, unfinished.hypotheses, strict=True)]
