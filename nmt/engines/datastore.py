"""How the stored pairs that resemble a sentence steer its search, after Khandelwal et al. 2021 and Dai et al. 2023.

The decoder is forced through each pair. Its last state at a position is a *key*, and the piece that comes next is that
key's *value*. At every step of the search, the keys nearest to a beam's state vote for their values:

    weight   = softmax(cosine / temperature), over the nearest keys
    share    = max_share · ramp(the best cosine, from min_cosine to 1)
    discount = min(1, tolerance · p(value | this beam) / p(value | the stored pair))
    vote     = share · weight · discount · the trust in the key's pair
    p'       = (1 - Σ votes) · p + the votes for the piece

The discount is not in those papers. A translator's choice of words surprises the model about as much in both sentences,
and so keeps its vote. A piece that the model expects far less now, such as a number that the source no longer has, or
the word after which a "not" is now due, loses it.

`pytorch/voting.py` and `compiled/core/voting.c` each compute this, and both are tested against these formulas.
"""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from nmt.engines.engine import ForcedPair, SteeringPair
from nmt.store.config import ModelConfig
from nmt.store.models import TrainedModel
from nmt.vocabulary import Vocabulary

VOTERS = 8  # This many keys vote. `core/voting.c` has the same number.

_CACHE_BYTES = 128 << 20
_MIN_LOG_PROB = -80.0
_SAMPLE_PAIRS = 24
_SAMPLE_LENGTH = 8
_MIN_DEVIATION = 1e-6


class VotingRule(NamedTuple):
    """The constants of the formulas above. `python -m benchmarks.memory --split valid` shows what they give."""

    temperature: float = 0.05
    min_cosine: float = 0.45
    max_share: float = 0.99
    tolerance: float = 2.0


class Datastore(NamedTuple):
    """A row for each piece of the targets of some pairs."""

    keys: np.ndarray  # [rows, d_model], standardised and of length 1
    values: np.ndarray  # [rows]
    log_probs: np.ndarray  # [rows], what the model gave each value in its own pair
    trust: np.ndarray  # [rows]


class _PairRows(NamedTuple):
    """What it takes a run of the model to know of one pair's rows."""

    keys: np.ndarray
    log_probs: np.ndarray


class Standardizer(NamedTuple):
    """Gives each dimension of the states a mean of 0 and a deviation of 1. Otherwise a few would swamp the cosine."""

    mean: np.ndarray  # [d_model]
    scale: np.ndarray  # [d_model]

    def keys(self, states: np.ndarray) -> np.ndarray:
        standardized = (states - self.mean) * self.scale
        return standardized / np.linalg.norm(standardized, axis=1, keepdims=True).clip(_MIN_DEVIATION)


# This gives the decoder's last states and the log-probabilities of the labels, with the pairs end to end.
ForceDecoder = Callable[[Sequence[ForcedPair]], tuple[np.ndarray, np.ndarray]]


class DatastoreBuilder:
    """Makes the datastores of one engine. A pair is run when it is first needed, and the latest ones are cached."""

    rule = VotingRule()

    def __init__(self, models: Sequence[TrainedModel], force: ForceDecoder, batch_size: Callable[[int], int]) -> None:
        length = min(_SAMPLE_LENGTH, *(model.config.max_positions for model in models))
        self._sample = partial(random_pairs, models[0].config, models[0].vocabulary, length)
        self._force = force
        self._batch_size = batch_size
        self._standardizer: Standardizer | None = None
        self._cache: LRUCache[ForcedPair, _PairRows] = LRUCache(_CACHE_BYTES, lambda rows: rows.keys.nbytes)
        self._lock = threading.Lock()

    @property
    def standardizer(self) -> Standardizer:
        """It is estimated on random pieces, so that it depends neither on the memory nor on what came first."""
        with self._lock:
            if self._standardizer is None:
                states, _ = self._force(self._sample())
                self._standardizer = Standardizer(states.mean(0), 1 / states.std(0).clip(_MIN_DEVIATION))
            return self._standardizer

    @property
    def cached_bytes(self) -> int:
        return int(self._cache.currsize)

    def build(self, neighbours: Sequence[Sequence[SteeringPair]]) -> list[Datastore | None]:
        """A datastore for each sentence, from its pairs. A sentence without any gets None."""
        with self._lock:
            found = {pair.ids: self._cache.get(pair.ids) for pairs in neighbours for pair in pairs}
        rows = {pair: cached for pair, cached in found.items() if cached}
        missing = sorted(found.keys() - rows.keys(), key=lambda pair: (pair.length, pair))
        while missing:
            count = self._batch_size(missing[-1].length)
            rows |= self._run(missing[-count:])
            del missing[-count:]
        return [_concatenate(rows, pairs) if pairs else None for pairs in neighbours]

    def _run(self, pairs: list[ForcedPair]) -> dict[ForcedPair, _PairRows]:
        standardizer = self.standardizer
        states, log_probs = self._force(pairs)
        rows = {}
        end = 0
        for pair in pairs:
            end += len(pair.decoder_input)
            target = slice(end - len(pair.target), end)  # The positions of the prompt are left out.
            rows[pair] = _PairRows(standardizer.keys(states[target]), log_probs[target].clip(_MIN_LOG_PROB))
        with self._lock:
            self._cache.update(rows)
        return rows


def _concatenate(rows: dict[ForcedPair, _PairRows], pairs: Sequence[SteeringPair]) -> Datastore:
    return Datastore(
        keys=np.concatenate([rows[pair.ids].keys for pair in pairs]),
        values=np.array([piece for pair in pairs for piece in pair.ids.target], np.int64),
        log_probs=np.concatenate([rows[pair.ids].log_probs for pair in pairs]),
        trust=np.array([pair.trust for pair in pairs for _ in pair.ids.target], np.float32),
    )


def random_pairs(config: ModelConfig, vocabulary: Vocabulary, length: int) -> list[ForcedPair]:
    """Pairs of random pieces, always the same. They follow Zipf's law, as ids come roughly in order of frequency."""
    random = np.random.default_rng(0)

    def sentences(vocab_size: int) -> list[tuple[int, ...]]:
        weights = 1 / np.arange(10, vocab_size + 10)
        rows = random.choice(vocab_size, (_SAMPLE_PAIRS, length - 1), p=weights / weights.sum())
        return [(*ids, vocabulary.eos) for ids in rows.tolist()]

    sources, targets = sentences(config.source_vocab_size or config.vocab_size), sentences(config.vocab_size)
    return [ForcedPair(source, (vocabulary.bos,), target) for source, target in zip(sources, targets, strict=True)]
