"""Give a model rows for the characters that `prepare` added to its vocabulary."""

import unicodedata
from dataclasses import replace

import numpy as np

from nmt.store.models import TrainedModel
from nmt.vocabulary import Vocabulary

_ALIKE = dict(zip("{}<>“”„‘’–—\\", '[][]"""\'\'--/', strict=True))


def with_vocabulary(model: TrainedModel, vocabulary: Vocabulary) -> TrainedModel:
    """`vocabulary` is an extension of the model's. Every piece keeps its rows, wherever it now stands."""
    old, config = model.vocabulary, model.config
    if old.digest == vocabulary.digest:
        return model
    weights, random = dict(model.weights), np.random.default_rng(0)
    targets = old.target_pieces(range(len(old))), vocabulary.target_pieces(range(len(vocabulary)))
    sources = tuple(each.source_pieces(range(each.source_size or len(each))) for each in (old, vocabulary))
    for name in sorted(
        weights.keys() & {"embeddings.weight", "embeddings.source_weight", "output.weight", "output.bias"}
    ):
        before, after = sources if "source" in name else targets
        weights[name] = _rows(weights[name], before, after, random)
    source_size = len(sources[1]) if config.source_vocab_size else None
    config = replace(config, vocab_size=len(vocabulary), source_vocab_size=source_size)
    return replace(model, config=config, weights=weights, vocabulary=vocabulary)


def _rows(matrix: np.ndarray, before: list[str], after: list[str], random: np.random.Generator) -> np.ndarray:
    """A model has learnt to read and write `<unk>` where a new character stands, so that is where its row starts.

    Mixing in a character that looks alike, and a little noise, tells the new ones apart from the first update.
    """
    ids = {piece: number for number, piece in enumerate(before)}
    rows = matrix[[ids.get(piece, ids["<unk>"]) for piece in after]]
    for number, piece in enumerate(after):
        if piece not in ids:
            alike = (_ALIKE.get(piece), piece.swapcase(), unicodedata.normalize("NFD", piece)[0])
            mean = (rows[number] + matrix[next((ids[one] for one in alike if one in ids), ids["<unk>"])]) / 2
            rows[number] = mean + 0.2 * np.std(mean) * random.standard_normal(np.shape(mean))
    return rows
