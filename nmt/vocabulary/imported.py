"""What other tools' vocabularies share: SentencePiece cuts the text into pieces, and a table numbers them."""

import struct
from collections.abc import Iterable, Sequence, Set
from functools import cached_property
from typing import Any

from sentencepiece import SentencePieceProcessor

from nmt.vocabulary import Vocabulary

Table = dict[str, int]


class ImportedVocabulary(Vocabulary):
    """Pairs are of the source's and the target's, so that a bool `target` picks one."""

    _models: tuple[SentencePieceProcessor, SentencePieceProcessor]
    _tables: tuple[Table, Table]
    _textless: Sequence[int] = ()  # the ids of tags and of rows that have no piece

    def __len__(self) -> int:
        return self._size

    def encode_line(self, line: str, *, target: bool) -> list[int]:
        table = self._tables[target]
        unk = table["<unk>"]
        return [
            table.get(piece, unk) for piece in self._models[target].encode(self._with_known_spaces(line), out_type=str)
        ]

    def source_pieces(self, ids: Sequence[int]) -> list[str]:
        return [self._by_id[False].get(int(piece), "<unk>") for piece in ids]

    def target_pieces(self, ids: Sequence[int]) -> list[str]:
        return [self._by_id[True].get(int(piece), "<unk>") for piece in ids]

    def lacking(self, characters: Set[str], *, target: bool) -> set[str]:
        unk = self._tables[target]["<unk>"]
        return self._normalised({one for one in characters if unk in self.encode_line(one, target=target)}, target)

    def is_extension_of(self, other: Vocabulary) -> bool:
        return (
            isinstance(other, type(self))
            and self.files.keys() == other.files.keys()
            and (self.pad, self.bos, self.eos) == (other.pad, other.bos, other.eos)
            and all(self.files[n].startswith(other.files[n]) for n in self.FILES if not n.endswith(".json"))
            and all(own.keys() >= theirs.keys() for own, theirs in zip(self._tables, other._tables, strict=True))
        )

    @cached_property
    def _size(self) -> int:
        return max(self._tables[True].values()) + 1

    @cached_property
    def _by_id(self) -> list[dict[int, str]]:
        return [{number: piece for piece, number in table.items()} for table in self._tables]

    @cached_property
    def _silent(self) -> set[int]:
        return {self.pad, self.unk, self.bos, self.eos, *self._textless}

    def _normalised(self, characters: Set[str], target: bool) -> set[str]:
        """What SentencePiece makes of these characters before it cuts, as far as that has no piece."""
        model, table = self._models[target], self._tables[target]
        found = {one for text in characters for one in model.normalize(text)} - {"▁"}
        return {one for one in found if one not in table or model.piece_to_id(one) == model.unk_id()}

    def _never(self) -> set[int]:
        return super()._never() | {*self._textless}

    def _text(self, ids: list[int]) -> str:
        pieces = self.target_pieces([piece for piece in ids if piece not in self._silent])
        # A piece that only the source's model knows comes back as it is, marker included.
        return self._models[True].decode(pieces).replace("▁", " ") if pieces else ""

    def _target_id(self, piece: str) -> int:
        return self._tables[True].get(piece, self.unk)

    def _changed(self, files: dict[str, bytes], **settings: Any) -> "ImportedVocabulary":
        kept = {key: value for key, value in self._settings().items() if key != "kind"}
        return type(self)(self.files | files, **kept | settings)


def numbered(pieces: Sequence[str], spare: int = 0) -> Table:
    """Ids for `pieces`, and for the `spare` rows after them with which a model rounds up its matrix."""
    if spare > 1 << 20:
        raise ValueError(f"{spare:,} rows have no piece")
    table = {piece: number for number, piece in enumerate([*pieces, *(f"<unused {n}>" for n in range(spare))])}
    if len(table) < len(pieces) + spare:
        raise ValueError("it lists a piece twice")
    return table


def pieces_of(model: SentencePieceProcessor) -> list[str]:
    return model.id_to_piece(list(range(len(model))))


def with_characters(model: bytes, characters: Iterable[str]) -> bytes:
    """A SentencePiece model that has these pieces too, after its own.

    It is a protocol buffer, in which a field that is appended extends its list. Field 1 lists the pieces, and each has
    its text in field 1 and its score in field 2.
    """
    known = SentencePieceProcessor(model_proto=model)
    score = struct.pack("<f", known.get_score(len(known) - 1))
    texts = [one.encode() for one in sorted(characters) if known.piece_to_id(one) == known.unk_id()]
    return model + b"".join(bytes([0x0A, len(text) + 7, 0x0A, len(text)]) + text + b"\x15" + score for text in texts)
