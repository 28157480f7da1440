"""From ids to hypotheses, in batches, on any engine."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from nmt.engines.beams import Beams, Candidates, Hypothesis
from nmt.engines.engine import Engine, Item, Result
from nmt.engines.rules import Rules, SearchRequest
from nmt.engines.search import length_penalty, search
from nmt.engines.settings import SearchConfig
from nmt.engines.threads import stop_if_abandoned
from nmt.vocabulary import Vocabulary

EXTRA_LENGTH = 50  # an output has at most this many pieces more than its input (§6.1)


class Forced(NamedTuple):
    """A source and a given translation."""

    source: tuple[int, ...]
    decoder_prompt: tuple[int, ...]  # as in `SearchRequest`
    target: tuple[int, ...]

    @property
    def read(self) -> tuple[int, ...]:
        """The decoder's input."""
        return self.decoder_prompt + self.target[:-1]


class Generator:
    """Each method yields its inputs with their results, a batch at a time, the longest first."""

    def __init__(self, engine: Engine, vocabulary: Vocabulary) -> None:
        self.engine, self.vocabulary = engine, vocabulary

    def search(
        self, requests: Sequence[SearchRequest], settings: SearchConfig
    ) -> Iterator[dict[SearchRequest, list[Hypothesis]]]:
        """The best translations or, when sampling, the one that the seed draws. All starts are equally long.

        With `allow_unknown`, a sentence gets none if `<unk>` took up a beam and did not win. It is to be searched
        again without, so that allowing `<unk>` changes only the translations that hold it.
        """
        lengths = {request: len(request.source) for request in requests}
        return self._in_batches(lambda batch: self._search(batch, settings), lengths, settings.beam)

    def score(self, pairs: Sequence[Forced], alpha: float) -> Iterator[dict[Forced, Hypothesis]]:
        """What the search would make of each target."""
        return self._in_batches(lambda batch: self._score(batch, alpha), _lengths(pairs), 1)

    def attend(self, pairs: Sequence[Forced]) -> Iterator[dict[Forced, np.ndarray]]:
        """[layers, heads, target, source]: where the decoder looks as it writes each id of the target."""
        return self._in_batches(self._attend, _lengths(pairs), 1)

    def _search(self, batch: list[SearchRequest], settings: SearchConfig) -> list[list[Hypothesis]]:
        *earlier, first = np.array([request.decoder_prompt for request in batch]).T
        caps = np.array([settings.max_length or len(request.source) - 1 + EXTRA_LENGTH for request in batch])
        caps = caps.clip(max=self.engine.max_positions - len(earlier))
        rules = Rules(self.vocabulary, self.engine.vocab_size, batch, caps, settings)
        advance = self.engine.begin([request.source for request in batch], settings.beam)
        met_unknown = np.zeros(len(batch), bool)

        def step(beams: Beams, width: int) -> Candidates:
            stop_if_abandoned()
            if settings.allow_unknown:
                met_unknown[beams.sentence[beams.last == self.vocabulary.unk]] = True
            return advance(beams, rules.allowed(beams), width)

        for ids in earlier:
            step(Beams.start(ids), 1)
        settings = replace(settings, n_best=1) if settings.sample else settings
        found = search(step, Beams.start(first), caps, self.vocabulary.eos, settings)
        for sentence in met_unknown.nonzero()[0]:
            if found[sentence] and self.vocabulary.unk not in found[sentence][0].ids:
                found[sentence] = []
        return found

    def _score(self, batch: list[Forced], alpha: float) -> list[Hypothesis]:
        read, written = [pair.read for pair in batch], [pair.decoder_prompt[1:] + pair.target for pair in batch]
        flat = self.engine.score([pair.source for pair in batch], read, written).tolist()
        ends = accumulate(map(len, read))
        rows = [flat[end - len(pair.target) : end] for pair, end in zip(batch, ends, strict=True)]
        return [
            Hypothesis(list(pair.target), row, sum(row) / length_penalty(len(row), alpha))
            for pair, row in zip(batch, rows, strict=True)
        ]

    def _attend(self, batch: list[Forced]) -> list[np.ndarray]:
        found = self.engine.attend([pair.source for pair in batch], [pair.read for pair in batch])
        return [weights[:, :, len(pair.decoder_prompt) - 1 :] for pair, weights in zip(batch, found, strict=True)]

    def _in_batches(
        self, work: Callable[[list[Item]], list[Result]], lengths: dict[Item, int], beam: int
    ) -> Iterator[dict[Item, Result]]:
        order, batches, start = sorted(lengths, key=lambda item: -lengths[item]), [], 0
        while start < len(order):
            batches.append(order[start : start + self.engine.batch_size(lengths[order[start]], beam, len(order))])
            start += len(batches[-1])
        return self.engine.map(lambda batch: dict(zip(batch, work(batch), strict=True)), batches)


def _lengths(pairs: Sequence[Forced]) -> dict[Forced, int]:
    return {pair: max(len(pair.source), len(pair.read)) for pair in pairs}
