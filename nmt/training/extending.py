"""Giving a model rows for the characters that `prepare` has added to its vocabulary."""

import unicodedata
from dataclasses import replace

import numpy as np

from nmt.store.models import TrainedModel
from nmt.vocabulary import Vocabulary

# These weights have a row for each piece. Their order decides which noise each gets.
_SOURCE_EMBEDDINGS = "embeddings.source_weight"
_WEIGHTS_BY_PIECE = (_SOURCE_EMBEDDINGS, "embeddings.weight", "output.bias", "output.weight")

_LOOKALIKES = {
    **dict.fromkeys("{<", "["),
    **dict.fromkeys("}>", "]"),
    **dict.fromkeys("“”„", '"'),
    **dict.fromkeys("‘’", "'"),
    **dict.fromkeys("–—", "-"),
    "\\": "/",
}
_NOISE = 0.2  # The noise on a new row has this fraction of the row's own standard deviation.


def extend_embeddings(model: TrainedModel, vocabulary: Vocabulary) -> TrainedModel:
    """Adapt `model` to an extension of its vocabulary. Every old piece keeps its rows, whatever its new id is."""
    if model.vocabulary.digest == vocabulary.digest:
        return model
    old_source, new_source = _source_pieces(model.vocabulary), _source_pieces(vocabulary)
    old_target, new_target = _target_pieces(model.vocabulary), _target_pieces(vocabulary)

    weights = dict(model.weights)
    rng = np.random.default_rng(0)
    for name in _WEIGHTS_BY_PIECE:
        if name not in weights:
            continue
        if name == _SOURCE_EMBEDDINGS:
            weights[name] = _extend_rows(weights[name], old_source, new_source, rng)
        else:
            weights[name] = _extend_rows(weights[name], old_target, new_target, rng)

    source_vocab_size = len(new_source) if model.config.source_vocab_size else None
    config = replace(model.config, vocab_size=len(vocabulary), source_vocab_size=source_vocab_size)
    return replace(model, config=config, weights=weights, vocabulary=vocabulary)


def _source_pieces(vocabulary: Vocabulary) -> list[str]:
    return vocabulary.source_pieces(range(vocabulary.source_size or len(vocabulary)))


def _target_pieces(vocabulary: Vocabulary) -> list[str]:
    return vocabulary.target_pieces(range(len(vocabulary)))


def _extend_rows(
    matrix: np.ndarray, old_pieces: list[str], new_pieces: list[str], rng: np.random.Generator
) -> np.ndarray:
    """Turn a matrix with a row for each of `old_pieces` into one with a row for each of `new_pieces`.

    The model has learnt to read and write `<unk>` where a new character stands, so a new row starts from that one.
    Mixing in a character that looks alike, and a little noise, tells the new characters apart from the first update.
    """
    old_ids = {piece: index for index, piece in enumerate(old_pieces)}
    rows = matrix[[old_ids.get(piece, old_ids["<unk>"]) for piece in new_pieces]]
    for index, piece in enumerate(new_pieces):
        if piece not in old_ids:
            mean = (rows[index] + matrix[_lookalike_id(piece, old_ids)]) / 2
            rows[index] = mean + _NOISE * np.std(mean) * rng.standard_normal(np.shape(mean))
    return rows


def _lookalike_id(piece: str, old_ids: dict[str, int]) -> int:
    """The id of an old piece that resembles `piece`, or else that of `<unk>`."""
    without_accents = unicodedata.normalize("NFD", piece)[0]
    for candidate in (_LOOKALIKES.get(piece), piece.swapcase(), without_accents):
        if candidate in old_ids:
            return old_ids[candidate]
    return old_ids["<unk>"]
