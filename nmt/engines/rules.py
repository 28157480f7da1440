"""Works out which pieces may come next in a translation. In int8, `compiled/core/rules.c` applies the same bans."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nmt.engines.beams import Beams, Hypothesis
from nmt.engines.engine import NOT_FORCED, Sampling, SearchRequest, StepConstraints
from nmt.engines.search_config import SearchConfig
from nmt.vocabulary import Vocabulary

EXTRA_LENGTH = 50  # The paper's output has at most this many pieces more than its input (§6.1).

_NO_ROW_BANS = np.zeros((2, 0), np.int64)

# Within these bounds, a temperature is neither 0 nor ∞ in float32.
_MIN_TEMPERATURE = 1e-30
_MAX_TEMPERATURE = 1e30


class SearchRules:
    """Gives the constraints for each step in the search of one batch.

    Special pieces, control bytes and blank translations are always ruled out. The requests may add forced prefixes,
    and `settings` a minimum length, a ban on repeated n-grams, and sampling.
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        logit_count: int,
        batch: Sequence[SearchRequest],
        caps: np.ndarray,
        settings: SearchConfig,
    ) -> None:
        self._caps = caps
        self._settings = settings
        self._eos = vocabulary.eos
        self._banned = banned_ids(vocabulary, logit_count, settings.allow_unknown)
        self._banned_with_eos = np.append(self._banned, self._eos)
        self._prefixes = _padded_prefixes(batch)  # [sentences, longest prefix]
        self._blank_ids = np.array(vocabulary.blank, np.int64)
        self._is_blank = np.zeros(max(len(vocabulary), logit_count), bool)
        self._is_blank[self._blank_ids] = True
        self._has_blank_beams = True  # Once no beam is blank, no later one can be.
        if settings.sample:
            self._temperature = usable_temperature(settings)
            self._uniform = np.stack([uniform_numbers(request, caps.max()) for request in batch])  # [sentences, steps]

    def constraints(self, beams: Beams) -> StepConstraints:
        """What may follow each of these beams."""
        length = beams.ids.shape[1]
        banned = self._banned_with_eos if length < self._settings.min_length else self._banned
        forced = None
        if length < self._prefixes.shape[1]:
            forced = self._prefixes[beams.sentence, length]
        sampling = None
        if self._settings.sample:
            sampling = Sampling(self._uniform[beams.sentence, length], self._temperature, self._settings.top_k)
        return StepConstraints(banned, self._row_bans(beams), forced, sampling)

    def _row_bans(self, beams: Beams) -> np.ndarray:
        """The bans that depend on what a beam holds, as [2, bans]: rows in rising order, and an id for each."""
        length = beams.ids.shape[1]
        rows_and_ids = []

        # A beam that is blank so far may not end. At its last step, it may not take another blank piece either.
        if self._has_blank_beams:
            blank_rows = self._is_blank[beams.ids].all(1).nonzero()[0]
            self._has_blank_beams = len(blank_rows) > 0
            rows_and_ids.append([blank_rows, np.full_like(blank_rows, self._eos)])
            at_cap = blank_rows[self._caps[beams.sentence[blank_rows]] == length + 1]
            rows_and_ids.append([at_cap.repeat(len(self._blank_ids)), np.tile(self._blank_ids, len(at_cap))])

        # Where an earlier n-gram begins with the beam's last n - 1 ids, the id that completed it is banned.
        n = self._settings.no_repeat_ngram
        if 0 < n <= length:
            ngrams = sliding_window_view(beams.ids, n, axis=1)  # [rows, starts, n]
            rows, starts = (ngrams[:, :, :-1] == beams.ids[:, None, length - n + 1 :]).all(2).nonzero()
            rows_and_ids.append([rows, ngrams[rows, starts, -1]])

        if not rows_and_ids:
            return _NO_ROW_BANS
        bans = np.concatenate(rows_and_ids, 1)
        return bans.take(bans[0].argsort(), 1)


def banned_ids(vocabulary: Vocabulary, logit_count: int, allow_unknown: bool) -> np.ndarray:
    """The ids that no translation may hold: the vocabulary's banned pieces, and logits that stand for no piece."""
    banned = [piece for piece in vocabulary.banned if not (allow_unknown and piece == vocabulary.unk)]
    return np.array([*banned, *range(len(vocabulary), logit_count)], np.int64)


def length_cap(request: SearchRequest, settings: SearchConfig, max_positions: int) -> int:
    """The maximum length of a translation. The source's `eos` does not count, and the prompt takes positions."""
    cap = settings.max_length or settings.length_factor * (len(request.source) - 1) + EXTRA_LENGTH
    return min(cap, max_positions - len(request.decoder_prompt) + 1)


def usable_temperature(settings: SearchConfig) -> float:
    return min(max(settings.temperature, _MIN_TEMPERATURE), _MAX_TEMPERATURE)


def uniform_numbers(request: SearchRequest, steps: int) -> np.ndarray:
    """A random number in (0, 1] for each step, which depends on the request's seed alone."""
    return 1 - np.random.default_rng(request.seed).random(steps, np.float32)


def unless_unknown_lost(n_best: list[Hypothesis], unk: int) -> list[Hypothesis]:
    """What a request gets if `<unk>` took up one of its beams. `RunningBatch` gives the reason."""
    return n_best if n_best and unk in n_best[0].ids else []


def _padded_prefixes(batch: Sequence[SearchRequest]) -> np.ndarray:
    width = max(len(request.prefix) for request in batch)
    return np.array([request.prefix + (NOT_FORCED,) * (width - len(request.prefix)) for request in batch])
