"""Which heads of cross-attention show a model's word alignment. Most show nothing of it, and each model has its own.

The model translates random rows of common words. A piece that comes out whenever a word goes in is that word's
translation, and a head is weighted by how often it looks most at that word. No text of the user's is involved, so a
line's alignment does not depend on what was translated first.
"""

import hashlib
from collections import Counter
from contextlib import suppress

import numpy as np

from nmt.engines.generator import Forced, Generator
from nmt.engines.rules import SearchRequest
from nmt.engines.settings import SearchConfig
from nmt.errors import NmtError
from nmt.system import cache_folder
from nmt.system.records import read_record, write_record
from nmt.translating.context import Context
from nmt.translating.jobs import Job
from nmt.vocabulary import LanguageTokens

FORMAT_VERSION = 1
_WORDS, _ROWS, _ROW_LENGTH = 64, 80, 8
_SHARPNESS = 8  # a head that is right nine times in ten weighs under half as much as one that always is


def weights_of(context: Context, language_tokens: LanguageTokens) -> np.ndarray:
    """One for each of `views`, summing to 1. They are chosen once for each pair of languages."""
    chosen = context.heads
    if language_tokens not in chosen.weights:
        with chosen.choosing:
            if language_tokens not in chosen.weights:
                stored = all(chosen.fingerprints)
                chosen.weights[language_tokens] = (
                    _cached(context, language_tokens) if stored else choose(context.generator, language_tokens)
                )
    return chosen.weights[language_tokens]


def _cached(context: Context, language_tokens: LanguageTokens) -> np.ndarray:
    """A cache that cannot be read or written only costs time."""
    name, shape = (
        repr((context.heads.fingerprints, context.generator.engine.precision, language_tokens)),
        context.heads.shape,
    )
    path = cache_folder() / "heads" / f"{hashlib.sha256(name.encode()).hexdigest()[:32]}.json"
    with suppress(NmtError, KeyError, TypeError, ValueError):
        stored = read_record(path, FORMAT_VERSION)["weights"]
        return np.array(stored, np.float32).reshape(2 * shape.decoder_layers * shape.heads)
    weights = choose(context.generator, language_tokens)
    with suppress(OSError, NmtError):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_record(path, FORMAT_VERSION, {"weights": weights.tolist()})
    return weights


def views(attention: np.ndarray) -> np.ndarray:
    """[2 × layers × heads, target, source], without the end of the target.

    Each head is seen at the step that writes a piece, and at the next, which reads it (Chen et al. 2020).
    """
    heads = attention.reshape(-1, *attention.shape[2:])
    return np.concatenate([heads[:, :-1], heads[:, 1:]])


def choose(generator: Generator, language_tokens: LanguageTokens) -> np.ndarray:
    vocabulary, eos, random = generator.vocabulary, generator.vocabulary.eos, np.random.default_rng(0)
    pieces = vocabulary.source_pieces(range(vocabulary.source_size or len(vocabulary)))
    # Pieces come roughly in the order of their frequency. Whole words are best, where the script has them.
    words = [number for number, piece in enumerate(pieces) if piece.lstrip("▁").isalpha()] or [vocabulary.unk]
    words.sort(key=lambda n: (pieces[n][0] != "▁" or len(pieces[n]) < 5, not pieces[n].islower()))
    words = words[: 4 * _WORDS : 4]
    room = max(
        1, generator.engine.max_positions - len(language_tokens.source_prefix) - len(language_tokens.decoder_prompt)
    )
    rows = [random.permutation(words)[: min(_ROW_LENGTH, room)].tolist() for _ in range(_ROWS)]
    requests = [
        SearchRequest((*language_tokens.source_prefix, *row, eos), language_tokens.decoder_prompt) for row in rows
    ]
    found = Job(generator, "search", (SearchConfig(beam=1, alpha=0, max_length=min(3 * _ROW_LENGTH, room)),))(requests)
    outputs = [[piece for best in found[request] for piece in best.ids if piece != eos] for request in requests]
    pairs = [
        Forced(request.source, language_tokens.decoder_prompt, (*ids, eos))
        for request, ids in zip(requests, outputs, strict=True)
    ]
    attention = Job(generator, "attend")(pairs)

    went_in = Counter(word for row in rows for word in row)
    came_out = Counter(piece for ids in outputs for piece in set(ids))
    both = Counter((word, piece) for row, ids in zip(rows, outputs, strict=True) for word in row for piece in set(ids))
    hits = np.ones(len(views(attention[pairs[0]])))
    for row, ids, pair in zip(rows, outputs, pairs, strict=True):
        looked_at = views(attention[pair])[..., len(language_tokens.source_prefix) : -1].argmax(2)
        for place, piece in enumerate(ids):
            dice = np.array([2 * both[word, piece] / (went_in[word] + came_out[piece]) for word in row])
            if dice.max() > 0.5 and ids.count(piece) == 1:
                hits += looked_at[:, place] == dice.argmax()
    weights = (hits / hits.max()) ** _SHARPNESS
    return (weights / weights.sum()).astype(np.float32)
