"""The training pairs of prepared data, turned from ids into text again."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from nmt.corpus.parts import Origin
from nmt.corpus.prepared import SIDES, PreparedData, Side
from nmt.corpus.readers import Part
from nmt.vocabulary import Vocabulary

_BATCH_PAIRS = 5000
_BYTE_PIECES = {f"<0x{byte:02X}>": bytes([byte]) for byte in range(0x20, 0x100)}


class Speller:
    """Spells the ids of one side, without language tokens. It is much quicker than `Vocabulary.decode`."""

    def __init__(self, vocabulary: Vocabulary, *, target: bool) -> None:
        self._vocabulary = vocabulary
        has_own_table = not target and vocabulary.source_size is not None
        if has_own_table:
            pieces = vocabulary.source_pieces(range(vocabulary.source_size or 0))
        else:
            pieces = vocabulary.target_pieces(range(len(vocabulary)))
        textless = set() if has_own_table else set(vocabulary.banned)
        self._spellings = [
            b"" if number in textless or piece == "<unk>" else _BYTE_PIECES.get(piece, piece.replace("▁", " ").encode())
            for number, piece in enumerate(pieces)
        ]

    def line(self, ids: Sequence[int]) -> str:
        text = b"".join(map(self._spellings.__getitem__, ids)).decode(errors="replace")
        _, untagged = self._vocabulary.split_tag(text.strip())
        return untagged.strip()

    def lines(self, side: Side, rows: range) -> list[str]:
        """The sentences of `side` that have the indices `rows`."""
        offsets = np.array(side.offsets[rows.start : rows.stop + 1])
        ids = side.ids[offsets[0] : offsets[-1]].tolist()
        return [self.line(ids[start:end]) for start, end in pairwise((offsets - offsets[0]).tolist())]


def training_parts(data: PreparedData) -> list[Part]:
    """The training pairs as inputs of `prepare`. All are called after the folder."""
    data.check()

    def make_part(origin: Origin, rows: range) -> Part:
        # A language that nothing named is stored under the name of its side.
        source, target = (None if language in SIDES else language for language in origin.languages)
        return Part(str(data.folder), source, target, lambda _: training_batches(data, rows))

    return [make_part(part.origin, part.rows) for part in data.parts("train")]


def training_batches(data: PreparedData, rows: range) -> Iterator[tuple[list[str], list[str]]]:
    """Yield the sources and the targets of the training pairs with the indices `rows`, a batch at a time."""
    source_speller, target_speller = Speller(data.vocabulary, target=False), Speller(data.vocabulary, target=True)
    for start in range(0, len(rows), _BATCH_PAIRS):
        batch = rows[start : start + _BATCH_PAIRS]
        yield source_speller.lines(data.source, batch), target_speller.lines(data.target, batch)
