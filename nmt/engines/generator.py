"""Searches, scores and records attention in batches, on any engine."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from nmt.engines.beams import Beams, Candidates, Hypothesis
from nmt.engines.engine import Engine, Item, Result
from nmt.engines.rules import SearchRequest, SearchRules
from nmt.engines.search import length_penalty, search
from nmt.engines.search_config import SearchConfig
from nmt.engines.threads import raise_if_cancelled
from nmt.vocabulary import Vocabulary

EXTRA_LENGTH = 50  # An output has at most this many pieces more than its input (§6.1).


class ForcedPair(NamedTuple):
    """A source, and a translation that the decoder is forced to follow."""

    source: tuple[int, ...]
    decoder_prompt: tuple[int, ...]  # See `SearchRequest`.
    target: tuple[int, ...]

    @property
    def decoder_input(self) -> tuple[int, ...]:
        """The ids that the decoder is fed: the prompt, and the target without its last id."""
        return self.decoder_prompt + self.target[:-1]


class Generator:
    """Sorts inputs into batches for an engine, the longest first.

    Every public method yields one dict for each batch, which maps the inputs to their results.
    """

    def __init__(self, engine: Engine, vocabulary: Vocabulary) -> None:
        self.engine = engine
        self.vocabulary = vocabulary

    def search(
        self, requests: Sequence[SearchRequest], settings: SearchConfig
    ) -> Iterator[dict[SearchRequest, list[Hypothesis]]]:
        """The best translations of each request, or one sample. All the decoder prompts must be equally long.

        With `allow_unknown`, a request gets no translation if `<unk>` took up a beam and did not win. The caller is to
        search it again without that option, so that allowing `<unk>` changes only the translations that hold it.
        """
        lengths = {request: len(request.source) for request in requests}
        return self._in_batches(lambda batch: self._search_batch(batch, settings), lengths, settings.beam)

    def score(self, pairs: Sequence[ForcedPair], alpha: float) -> Iterator[dict[ForcedPair, Hypothesis]]:
        """Each target as a hypothesis, with the log-probabilities and the score that a search would give it."""
        return self._in_batches(lambda batch: self._score_batch(batch, alpha), _pair_lengths(pairs), beam=1)

    def attend(self, pairs: Sequence[ForcedPair]) -> Iterator[dict[ForcedPair, np.ndarray]]:
        """The decoder's attention to the source as it writes each target: [layers, heads, target, source]."""
        return self._in_batches(self._attend_batch, _pair_lengths(pairs), beam=1)

    def _search_batch(self, batch: list[SearchRequest], settings: SearchConfig) -> list[list[Hypothesis]]:
        prompts = np.array([request.decoder_prompt for request in batch]).T  # [prompt length, sentences]
        caps = self._length_caps(batch, settings)
        rules = SearchRules(self.vocabulary, self.engine.vocab_size, batch, caps, settings)
        decode_step = self.engine.start_search([request.source for request in batch], settings.beam)
        had_unknown_beam = np.zeros(len(batch), bool)

        def step(beams: Beams, width: int) -> Candidates:
            raise_if_cancelled()
            if settings.allow_unknown:
                had_unknown_beam[beams.sentence[beams.last == self.vocabulary.unk]] = True
            return decode_step(beams, rules.constraints(beams), width)

        for ids in prompts[:-1]:  # These steps only fill the cache. The search starts from the prompt's last id.
            step(Beams.start(ids), 1)
        if settings.sample:
            settings = replace(settings, n_best=1)
        n_best_lists = search(step, Beams.start(prompts[-1]), caps, self.vocabulary.eos, settings)

        for sentence in had_unknown_beam.nonzero()[0]:
            n_best = n_best_lists[sentence]
            if n_best and self.vocabulary.unk not in n_best[0].ids:
                n_best_lists[sentence] = []
        return n_best_lists

    def _length_caps(self, batch: list[SearchRequest], settings: SearchConfig) -> np.ndarray:
        """The maximum length of each translation. A source's `eos` does not count, and the prompt takes positions."""
        caps = np.array([settings.max_length or len(request.source) - 1 + EXTRA_LENGTH for request in batch])
        return caps.clip(max=self.engine.max_positions - len(batch[0].decoder_prompt) + 1)

    def _score_batch(self, batch: list[ForcedPair], alpha: float) -> list[Hypothesis]:
        sources = [pair.source for pair in batch]
        decoder_inputs = [pair.decoder_input for pair in batch]
        labels = [pair.decoder_prompt[1:] + pair.target for pair in batch]
        all_log_probs = self.engine.score(sources, decoder_inputs, labels).tolist()

        hypotheses = []
        for pair, end in zip(batch, accumulate(map(len, labels)), strict=True):
            log_probs = all_log_probs[end - len(pair.target) : end]  # Those of the prompt are left out.
            score = sum(log_probs) / length_penalty(len(log_probs), alpha)
            hypotheses.append(Hypothesis(list(pair.target), log_probs, score))
        return hypotheses

    def _attend_batch(self, batch: list[ForcedPair]) -> list[np.ndarray]:
        attention = self.engine.attend([pair.source for pair in batch], [pair.decoder_input for pair in batch])
        return [weights[:, :, len(pair.decoder_prompt) - 1 :] for pair, weights in zip(batch, attention, strict=True)]

    def _in_batches(
        self, work: Callable[[list[Item]], list[Result]], lengths: dict[Item, int], beam: int
    ) -> Iterator[dict[Item, Result]]:
        """Cut the keys of `lengths` into batches of similar length, and have the engine run `work` on every batch."""
        items = sorted(lengths, key=lambda item: -lengths[item])
        batches = []
        start = 0
        while start < len(items):
            size = self.engine.batch_size(lengths[items[start]], beam, len(items))
            batches.append(items[start : start + size])
            start += size
        return self.engine.map(lambda batch: dict(zip(batch, work(batch), strict=True)), batches)


def _pair_lengths(pairs: Sequence[ForcedPair]) -> dict[ForcedPair, int]:
    """The length of each pair's longer side."""
    return {pair: max(len(pair.source), len(pair.decoder_input)) for pair in pairs}
