from collections import Counter
from random import Random

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import nmt
from nmt.corpus.prepared import PreparedData
from nmt.recipe.settings import TrainingSettings
from nmt.training.counted_embeddings import _aligned_counts, counted_embeddings
from nmt.training.data.batches import Sentences

SENTENCES = st.lists(st.integers(0, 5), min_size=1, max_size=5)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.tuples(SENTENCES, SENTENCES), min_size=1, max_size=5))
def test_the_counts_are_those_of_model_1_written_as_loops(pairs):
    probabilities = {(s, t): 1.0 for s in range(6) for t in range(6)}
    for _ in range(3):
        counts, totals = Counter(), Counter()
        for source, target in pairs:
            for j, t in enumerate(target):
                distances = [abs((i + 0.5) / len(source) - (j + 0.5) / len(target)) for i in range(len(source))]
                shares = [probabilities[s, t] * np.exp(-3 * d) for s, d in zip(source, distances, strict=True)]
                for s, share in zip(source, shares, strict=True):
                    counts[s, t] += share / sum(shares)
                    totals[s] += share / sum(shares)
        probabilities = {(s, t): count / totals[s] for (s, t), count in counts.items()}
    sources, targets, found = _aligned_counts(*(Sentences.from_lists(side) for side in zip(*pairs, strict=True)), 6)
    assert dict(zip(zip(sources, targets, strict=True), found, strict=True)) == pytest.approx(dict(counts))


@pytest.mark.parametrize("d_model", [24, 1000])
def test_a_word_starts_nearest_to_its_translation_and_an_unused_piece_at_zero(d_model):
    nouns = {"dog": "Hund", "fish": "Fisch", "bird": "Vogel", "tree": "Baum", "hat": "Hut", "chair": "Stuhl"}
    random = Random(0)
    rows = [random.choices(list(nouns), k=random.randint(3, 6)) for _ in range(300)]
    pairs = [(" ".join(row), " ".join(nouns[noun] for noun in row)) for row in rows]
    data = PreparedData.open(nmt.prepare(pairs, source="en", target="de", vocab_size=330, threads=1).folder)
    torch.manual_seed(0)
    vectors = counted_embeddings(data, TrainingSettings(), d_model)

    english, german = (
        [piece for [piece] in data.vocabulary.encode_target(list(side))] for side in (nouns, nouns.values())
    )
    assert (vectors[english] @ vectors[german].T).argmax(1).tolist() == list(range(6))
    used = {data.vocabulary.eos, *english, *german}
    assert vectors.norm(dim=1).tolist() == pytest.approx(
        [float(piece in used) for piece in range(len(vectors))], abs=1e-5
    )
