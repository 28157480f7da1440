"""Subword dropout (after Provilkov et al. 2020), done on ids so that training never has to encode text."""

import numpy as np

from nmt.text.languages import split_language_tag


class SubwordDropout:
    """Splits pieces at random into two others that spell the same text. No sentence grows beyond `max_length`."""

    def __init__(self, pieces: list[str], max_length: float) -> None:
        ids = {piece: index for index, piece in enumerate(pieces)}
        splits_by_piece = [_possible_splits(piece, ids) for piece in pieces]
        self._max_length = max_length
        # All splits lie in one table, where those of a piece are `_split_counts[id]` rows from `_first_split[id]`.
        self._splits = np.array([split for splits in splits_by_piece for split in splits], np.int64).reshape(-1, 2)
        self._split_counts = np.array([len(splits) for splits in splits_by_piece])
        self._first_split = self._split_counts.cumsum() - self._split_counts

    def split(
        self, ids: np.ndarray, lengths: np.ndarray, probability: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Split each piece with `probability`, in a way that is sampled uniformly. Return the new ids and lengths.

        `ids` holds sentences of the given `lengths`, end to end. A sentence that would grow too long stays as it is.
        """
        sentence_of_token = np.repeat(np.arange(len(lengths)), lengths)
        is_split = (rng.random(len(ids)) < probability) & (self._split_counts[ids] > 0)
        new_lengths = lengths + np.bincount(sentence_of_token[is_split], minlength=len(lengths))
        fits = new_lengths <= self._max_length
        is_split &= fits[sentence_of_token]

        ids_to_split = ids[is_split]
        sampled_splits = self._first_split[ids_to_split] + rng.integers(self._split_counts[ids_to_split])
        repeats = np.where(is_split, 2, 1)
        new_ids = np.repeat(ids, repeats)
        new_ids[np.repeat(is_split, repeats)] = self._splits[sampled_splits].ravel()
        return new_ids, np.where(fits, new_lengths, lengths)


def _possible_splits(piece: str, ids: dict[str, int]) -> list[tuple[int, int]]:
    """Every way to write `piece` as two other pieces, as the ids of the two."""
    if piece.startswith("<"):  # Special pieces and bytes do not stand for their spelling, and neither do tags.
        return []
    language_tag, _ = split_language_tag(piece)
    if language_tag:
        return []
    return [
        (ids[piece[:cut]], ids[piece[cut:]])
        for cut in range(1, len(piece))
        if piece[:cut] in ids and piece[cut:] in ids
    ]
