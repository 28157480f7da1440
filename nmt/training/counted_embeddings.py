"""Initial embeddings from counts over the training data, which spare a short run its first lessons.

This departs from the paper, whose embeddings start at random. Pieces that have the same neighbours get similar vectors,
by factorising their mutual information (Levy and Goldberg 2014). Each piece is then drawn towards its translations, by
IBM Model 1 (Brown et al. 1993) with a preference for the diagonal (Dyer et al. 2013).
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from nmt.corpus.prepared import PreparedData
from nmt.recipe.settings import TrainingSettings
from nmt.training.data import random_streams
from nmt.training.data.batches import Sentences
from nmt.training.data.mixing import Mixture

_MAX_LINKS = 3_000_000  # A link joins a source token and a target token of one pair. This bounds the time and memory.
_ALIGNMENT_ITERATIONS = 3
_DIAGONAL_TENSION = 3.0
_CONTEXT_SMOOTHING = 0.75  # Raising the counts of contexts to this power keeps the rare ones from dominating.
_TRANSLATION_WEIGHT = 2.0  # A piece's translations together count this many times as much as the piece itself.


def counted_embeddings(data: PreparedData, settings: TrainingSettings, d_model: int) -> Tensor:
    """A vector of length 1 for each piece, or of length 0 for one that does not occur. This uses torch's generator."""
    size = len(data.vocabulary)
    source, target = _sample(data, settings)
    vectors = _factorize(_neighbour_counts([source, target], data.vocabulary.eos, size), d_model)

    source_ids, target_ids, counts = _aligned_counts(source, target, size)
    frequencies = np.bincount(np.concatenate([source.ids, target.ids]), minlength=size)
    strengths = counts / np.sqrt(frequencies[source_ids] * frequencies[target_ids])
    translations = _sparse(source_ids, target_ids, strengths, (size, size))
    return F.normalize(vectors + _TRANSLATION_WEIGHT * (translations @ vectors + translations.T @ vectors))


def _sample(data: PreparedData, settings: TrainingSettings) -> tuple[Sentences, Sentences]:
    """Random pairs of the first pass, which follows the weights of the parts."""
    rng = np.random.default_rng([settings.seed, random_streams.COUNTED_EMBEDDINGS])
    indices = rng.permutation(Mixture(data.parts("train"), settings).indices(0))
    links = np.cumsum(data.source.lengths()[indices].astype(np.int64) * data.target.lengths()[indices])
    indices = indices[: np.searchsorted(links, _MAX_LINKS) + 1]
    return Sentences.from_side(data.source, indices), Sentences.from_side(data.target, indices)


def _neighbour_counts(sides: list[Sentences], eos: int, size: int) -> Tensor:
    """How often each piece comes before each other piece, and then how often after it: [size, 2 * size]."""
    text = np.concatenate([[eos], *(side.ids_ending_with(eos) for side in sides)])
    first, second = text[:-1], text[1:]
    pieces, contexts = np.concatenate([first, second]), np.concatenate([second, first + size])
    return _sparse(pieces, contexts, np.ones(len(pieces)), (size, 2 * size))


def _factorize(counts: Tensor, d_model: int) -> Tensor:
    """Vectors of length 1 whose inner products approximate those of the rows' pointwise mutual information."""
    rows, columns = counts.indices()
    row_totals = torch.bincount(rows, counts.values(), len(counts))
    contexts = torch.bincount(columns, counts.values()) ** _CONTEXT_SMOOTHING
    information = torch.log1p(counts.values() / row_totals[rows] / (contexts / contexts.sum())[columns])
    information /= torch.bincount(rows, information**2).sqrt()[rows]

    # The first component is what all pieces have in common, and so is left out.
    rank = min(d_model + 1, len(counts))
    left, singular_values, _ = torch.svd_lowrank(_sparse(rows, columns, information, counts.shape), rank)
    components = (left * singular_values.sqrt())[:, 1:] * (row_totals > 0)[:, None]
    # A random rotation spreads the components evenly over the dimensions.
    return F.normalize(components @ torch.nn.init.orthogonal_(torch.empty(rank - 1, d_model)))


def _aligned_counts(source: Sentences, target: Sentences, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pairs of a source piece and a target piece, and how often the first is expected to have produced the second."""
    pair_of_token = np.repeat(np.arange(len(target.lengths)), target.lengths)
    linked = source.select(pair_of_token)  # This has the whole source again for each target token.
    token_of_link = np.repeat(np.arange(len(target.ids)), linked.lengths)
    distances = np.abs(_relative_positions(linked) - _relative_positions(target)[token_of_link])
    prior = np.exp(-_DIAGONAL_TENSION * distances)

    keys, key_of_link = np.unique(linked.ids * size + target.ids[token_of_link], return_inverse=True)
    source_ids, target_ids = np.divmod(keys, size)
    probabilities = np.ones(len(keys))
    for _ in range(_ALIGNMENT_ITERATIONS):
        shares = probabilities[key_of_link] * prior
        shares /= np.bincount(token_of_link, shares)[token_of_link]
        counts = np.bincount(key_of_link, shares)
        probabilities = counts / np.bincount(source_ids, counts)[source_ids]
    return source_ids, target_ids, counts


def _relative_positions(sentences: Sentences) -> np.ndarray:
    """Where each token stands in its sentence, from 0 to 1."""
    positions = np.arange(len(sentences.ids)) - np.repeat(sentences.starts, sentences.lengths)
    return (positions + 0.5) / np.repeat(sentences.lengths, sentences.lengths)


def _sparse(
    rows: np.ndarray | Tensor, columns: np.ndarray | Tensor, values: np.ndarray | Tensor, shape: tuple
) -> Tensor:
    """A sparse matrix, in which the values that have the same place are summed."""
    places = torch.stack([torch.as_tensor(rows), torch.as_tensor(columns)])
    return torch.sparse_coo_tensor(places, torch.as_tensor(values).float(), shape, check_invariants=False).coalesce()
