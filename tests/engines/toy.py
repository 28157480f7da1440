"""Engines and distributions that need no network, and no torch."""

import math
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from nmt.engines.beams import Candidates
from nmt.engines.engine import SearchRequest
from nmt.engines.generator import Generator
from nmt.engines.search_config import SearchConfig
from nmt.engines.stepwise import StepwiseBatch
from nmt.families.loading import load_model


def toy(seed, size, eos=3):
    """A made-up distribution over the next piece, for any sentence and prefix."""

    def next_piece(sentence, prefix):
        logits = 3 * np.random.default_rng([seed, sentence, len(prefix), *prefix]).normal(size=size)
        logits[eos] += math.log(size)
        return (logits - np.logaddexp.reduce(logits)).astype(np.float32)

    return next_piece


def gathered(batches):
    return {key: value for batch in batches for key, value in batch.items()}


def best(beams, log_probs, width):
    """Each sentence's candidates, by sorting them all."""
    padded = np.pad(log_probs, ((0, 0), (0, width)), constant_values=-np.inf)
    found = []
    for sentence in np.unique(beams.sentence):
        rows = np.flatnonzero(beams.sentence == sentence)
        order = np.argsort(-(padded[rows] + beams.total[rows, None]), axis=None, kind="stable")[:width]
        parent, piece = rows[order // padded.shape[1]], order % padded.shape[1]
        found.append((parent, piece, padded[parent, piece]))
    return Candidates(beams, *map(np.stack, zip(*found, strict=True)))


class Stepwise:
    """What an engine needs besides `start_search`, to be searched by `search.py`."""

    workers = min_sentences_per_worker = 1
    using_workers = nullcontext

    def __init__(self, vocabulary, vocab_size, max_positions=64):
        self.vocabulary, self.vocab_size, self.max_positions = vocabulary, vocab_size, max_positions

    def batch_size(self, length, beam):
        return 100

    def start_batch(self):
        return nullcontext(StepwiseBatch(self, self.vocabulary))


class Copier(Stepwise):
    """An engine that likes best to repeat its source."""

    def start_search(self, sources, *_):
        def step(beams, constraints, width):
            log_probs, place = np.full((len(beams), self.vocab_size), -9, np.float32), beams.ids.shape[1]
            log_probs[range(len(beams)), [sources[s][min(place, len(sources[s]) - 1)] for s in beams.sentence]] = -0.1
            log_probs[:, constraints.banned] = log_probs[*constraints.row_bans] = -np.inf
            return best(beams, log_probs, width)

        return step


def main(folder):
    model = load_model(Path(folder))
    vocabulary = model.vocabulary
    decoder = Generator(Copier(vocabulary, len(model.weights["embeddings.weight"])), vocabulary)
    sources = vocabulary.encode_source(["The frog jumps.", "Who was reading?"])
    requests = [SearchRequest((*ids, vocabulary.eos), (vocabulary.bos,)) for ids in sources]
    found = gathered(decoder.search(requests, SearchConfig(beam=4, alpha=0.6)))
    print(*vocabulary.decode([found[request][0].ids for request in requests]), sep="\n")
