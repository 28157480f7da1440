"""Beam search with a length penalty (§6.1, after Wu et al. 2016).

In int8, `compiled/core/search.c` takes the same steps without returning to Python, and is tested to give the same bits.
So a change to the search belongs there too.
"""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from nmt.engines.beams import Beams, Candidates, Hypothesis, NBestLists
from nmt.engines.search_config import SearchConfig

Length = TypeVar("Length", int, np.ndarray)


def length_penalty(length: Length, alpha: float) -> Length:
    """A hypothesis scores its log-probability divided by this. `length` counts the end of the sentence."""
    return ((5 + length) / 6) ** alpha


def search(
    step: Callable[[Beams, int], Candidates], beams: Beams, caps: np.ndarray, eos: int, settings: SearchConfig
) -> Iterator[dict[int, list[Hypothesis]]]:
    """After each step, yield the sentences that are done, with their best translations of at most `caps` pieces.

    A log-probability only falls as a hypothesis grows, while the penalty rises. So within the next few pieces, a live
    hypothesis cannot score more than its log-probability now over the penalty at the last of them. It is dropped once
    that is no better than the n-th finished one, or once it is far behind the best. A sentence is done when it has no
    live hypothesis left. With a lookahead that reaches the cap, and no margin, dropping changes no result.
    """
    finished = NBestLists(len(caps), settings.results)
    unfinished = NBestLists(len(caps), settings.results)  # These reached the cap, and rank after all that finished.
    penalties = length_penalty(np.arange(caps.max() + 1), settings.alpha)
    lookahead, margin = settings.stopping
    length = 0
    while len(beams):
        length += 1
        candidates = step(beams, settings.width)
        sentence, total = candidates.sentence, candidates.total

        ended = candidates.id == eos
        finished.add(candidates, ended, penalties[length])

        horizon = np.minimum(length + lookahead, caps[sentence]).astype(int)
        live = ~ended & ((~ended).cumsum(1) <= settings.beam)
        live &= total / penalties[horizon] > finished.score_to_beat[sentence]
        live &= total > total[:, :1] - margin

        at_cap = length == caps[sentence]
        unfinished.add(candidates, live & at_cap, penalties[length])
        beams = candidates.select(live & ~at_cap)

        done = set(sentence.ravel().tolist()) - set(beams.sentence.tolist())
        yield {index: (finished.hypotheses[index] + unfinished.hypotheses[index])[: finished.n] for index in done}
