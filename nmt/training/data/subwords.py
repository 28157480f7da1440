"""Subword dropout (after Provilkov et al. 2020), done on ids so that training never has to encode text."""

import numpy as np

from nmt.text.languages import split_language_tag


class Splitter:
    """Knows every way to write one of `pieces` as two others. No sentence grows beyond `longest` pieces."""

    def __init__(self, pieces: list[str], longest: float) -> None:
        ids = {piece: index for index, piece in enumerate(pieces)}
        halves = [
            []
            if piece.startswith("<") or split_language_tag(piece)[0]  # these do not stand for their spelling
            else [
                (ids[piece[:at]], ids[piece[at:]])
                for at in range(1, len(piece))
                if piece[:at] in ids and piece[at:] in ids
            ]
            for piece in pieces
        ]
        self._longest = longest
        self._counts = np.array([len(ways) for ways in halves])
        self._firsts = self._counts.cumsum() - self._counts
        self._halves = np.array([way for ways in halves for way in ways], np.int64).reshape(-1, 2)

    def split(
        self, ids: np.ndarray, lengths: np.ndarray, chance: float, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """The same sentences in more pieces: each is split, with the given chance, in one of its ways."""
        sentence = np.repeat(np.arange(len(lengths)), lengths)
        chosen = (random.random(len(ids)) < chance) & (self._counts[ids] > 0)
        grown = lengths + np.bincount(sentence[chosen], minlength=len(lengths))
        fits = grown <= self._longest
        chosen &= fits[sentence]
        ways = self._firsts[ids[chosen]] + random.integers(self._counts[ids[chosen]])
        split = np.repeat(ids, 1 + chosen)
        split[np.repeat(chosen, 1 + chosen)] = self._halves[ways].ravel()
        return split, np.where(fits, grown, lengths)
