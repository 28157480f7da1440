"""What pretrained models' vocabularies share: SentencePiece cuts the text into pieces, and a table numbers them."""

import struct
from collections.abc import Iterable, Sequence, Set
from functools import cached_property
from typing import Any, Self

from sentencepiece import SentencePieceProcessor

from nmt.vocabulary import Vocabulary

PieceIds = dict[str, int]

_MAX_SPARE_ROWS = 1 << 20


class SideTokenizer:
    """The tokenizer of the source or of the target. In most families both sides have the same one."""

    def __init__(self, model: SentencePieceProcessor, ids: PieceIds) -> None:
        self.model = model
        self.ids = ids
        self.unk = ids["<unk>"]

    @cached_property
    def size(self) -> int:
        return max(self.ids.values()) + 1

    @cached_property
    def _pieces(self) -> dict[int, str]:
        return {number: piece for piece, number in self.ids.items()}

    def encode(self, line: str) -> list[int]:
        return [self.ids.get(piece, self.unk) for piece in self.model.encode(line, out_type=str)]

    def pieces(self, ids: Sequence[int]) -> list[str]:
        return [self._pieces.get(int(number), "<unk>") for number in ids]

    def unknown_after_normalizing(self, characters: Set[str]) -> set[str]:
        """The characters that SentencePiece turns these into before it cuts, as far as they have no piece."""
        normalized = {result for character in characters for result in self.model.normalize(character)} - {"▁"}
        unk = self.model.unk_id()
        return {piece for piece in normalized if piece not in self.ids or self.model.piece_to_id(piece) == unk}


class ImportedVocabulary(Vocabulary):
    """A subclass sets up both sides in its constructor."""

    _source: SideTokenizer
    _target: SideTokenizer

    def __len__(self) -> int:
        return self._target.size

    def encode_line(self, line: str, *, target: bool) -> list[int]:
        return self._side(target).encode(self._with_known_spaces(line))

    def source_pieces(self, ids: Sequence[int]) -> list[str]:
        return self._source.pieces(ids)

    def target_pieces(self, ids: Sequence[int]) -> list[str]:
        return self._target.pieces(ids)

    def missing_characters(self, characters: Set[str], *, target: bool) -> set[str]:
        side = self._side(target)
        unknown = {character for character in characters if side.unk in self.encode_line(character, target=target)}
        return side.unknown_after_normalizing(unknown)

    def is_extension_of(self, other: Vocabulary) -> bool:
        if not isinstance(other, ImportedVocabulary) or other.family != self.family:
            return False
        if self.files.keys() != other.files.keys() or (self.pad, self.bos, self.eos) != (
            other.pad,
            other.bos,
            other.eos,
        ):
            return False
        # `append_characters` leaves the beginning of a SentencePiece model as it is.
        models = [name for name in self.FILES if not name.endswith(".json")]
        return (
            all(self.files[name].startswith(other.files[name]) for name in models)
            and self._source.ids.keys() >= other._source.ids.keys()
            and self._target.ids.keys() >= other._target.ids.keys()
        )

    def _side(self, target: bool) -> SideTokenizer:
        return self._target if target else self._source

    @cached_property
    def _ids_to_skip(self) -> set[int]:
        return {self.pad, self.unk, self.bos, self.eos, *self._textless_ids()}

    def _decode_rows(self, rows: list[list[int]]) -> list[str]:
        return list(map(self._decode_row, rows))

    def _decode_row(self, ids: list[int]) -> str:
        pieces = self.target_pieces([number for number in ids if number not in self._ids_to_skip])
        if not pieces:
            return ""
        # A piece that only the source's model knows comes back as it is, with its marker.
        return self._target.model.decode(pieces).replace("▁", " ")

    def _target_id(self, piece: str) -> int:
        return self._target.ids.get(piece, self.unk)

    def _copy_with(self, files: dict[str, bytes], **settings: Any) -> Self:
        """A copy in which these files and settings replace the present ones."""
        present = {key: value for key, value in self.settings().items() if key != "kind"}
        return type(self)(self.files | files, **(present | settings))


def number_pieces(pieces: Sequence[str], spare: int = 0) -> PieceIds:
    """Ids for `pieces`, and for the `spare` rows after them with which a model rounds up its matrix."""
    if spare > _MAX_SPARE_ROWS:
        raise ValueError(f"{spare:,} rows have no piece")
    names = [*pieces, *(f"<unused {number}>" for number in range(spare))]
    ids = {piece: number for number, piece in enumerate(names)}
    if len(ids) < len(names):
        raise ValueError("it lists a piece twice")
    return ids


def pieces_of(model: SentencePieceProcessor) -> list[str]:
    return model.id_to_piece(list(range(len(model))))


def append_characters(model: bytes, characters: Iterable[str]) -> bytes:
    """A SentencePiece model that also has these pieces, after its own.

    The model is a protocol buffer, in which a field that is appended extends its list. Field 1 lists the pieces, and
    each piece has its text in field 1 and its score in field 2.
    """
    processor = SentencePieceProcessor(model_proto=model)
    score = struct.pack("<f", processor.get_score(len(processor) - 1))
    fields = []
    for character in sorted(characters):
        if processor.piece_to_id(character) == processor.unk_id():
            text = character.encode()
            piece = bytes([0x0A, len(text)]) + text + b"\x15" + score
            fields.append(bytes([0x0A, len(piece)]) + piece)
    return model + b"".join(fields)
