"""What may come next in a translation."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nmt.engines.beams import Beams
from nmt.engines.engine import Allowed, Draw
from nmt.engines.settings import SearchConfig
from nmt.vocabulary import Vocabulary

_NO_BANS = np.zeros((2, 0), np.int64)


class SearchRequest(NamedTuple):
    """One sentence to translate."""

    source: tuple[int, ...]  # ends in `eos`
    decoder_prompt: tuple[
        int, ...
    ]  # what the decoder reads before it writes: `bos`, and a language's tag in some families
    prefix: tuple[int, ...] = ()  # what the translation has to begin with
    seed: tuple[int, ...] = ()  # of a sample: each sentence has random numbers of its own


class Rules:
    """No special pieces or control bytes, no blank translation, and what the requests and `settings` add."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        logits: int,
        batch: Sequence[SearchRequest],
        caps: np.ndarray,
        settings: SearchConfig,
    ) -> None:
        self.caps, self.settings, self.eos = caps, settings, vocabulary.eos
        banned = [piece for piece in vocabulary.banned if not (settings.allow_unknown and piece == vocabulary.unk)]
        self.never = np.array([*banned, *range(len(vocabulary), logits)], np.int64)
        self.blank = np.array(vocabulary.blank, np.int64)
        self.is_blank = np.zeros(max(len(vocabulary), logits), bool)
        self.is_blank[self.blank] = True
        self.any_blank = True  # once no beam is blank, none that follows can be
        longest = max(len(request.prefix) for request in batch)
        self.prefixes = np.array([request.prefix + (-1,) * (longest - len(request.prefix)) for request in batch])
        if settings.sample:
            self.chance = 1 - np.stack([np.random.default_rng(r.seed).random(caps.max(), np.float32) for r in batch])

    def allowed(self, beams: Beams) -> Allowed:
        length, draw = beams.ids.shape[1], None
        forced = self.prefixes[beams.sentence, length] if length < self.prefixes.shape[1] else None
        if self.settings.sample:
            temperature = min(max(self.settings.temperature, 1e-30), 1e30)  # neither 0 nor ∞ in float32
            draw = Draw(self.chance[beams.sentence, length], temperature, self.settings.top_k)
        never = np.append(self.never, self.eos) if length < self.settings.min_length else self.never
        return Allowed(never, self._bans(beams), forced, draw)

    def _bans(self, beams: Beams) -> np.ndarray:
        length, n, found = beams.ids.shape[1], self.settings.no_repeat_ngram, []
        if self.any_blank:
            blank = self.is_blank[beams.ids].all(1).nonzero()[0]
            self.any_blank = len(blank) > 0
            last_chance = blank[self.caps[beams.sentence[blank]] == length + 1]
            found.append([blank, np.full_like(blank, self.eos)])
            found.append([last_chance.repeat(len(self.blank)), np.tile(self.blank, len(last_chance))])
        if 0 < n <= length:
            ngrams = sliding_window_view(beams.ids, n, axis=1)  # [beams, places, n]
            rows, places = (ngrams[:, :, :-1] == beams.ids[:, None, length - n + 1 :]).all(2).nonzero()
            found.append([rows, ngrams[rows, places, -1]])
        if not found:
            return _NO_BANS
        bans = np.concatenate(found, 1)
        return bans.take(bans[0].argsort(), 1)
