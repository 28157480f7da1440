"""What pretrained models' vocabularies share: SentencePiece cuts the text into pieces, and a table numbers them."""

import struct
from collections.abc import Iterable, Sequence, Set
from functools import cached_property
from typing import Any, Self

from sentencepiece import SentencePieceProcessor

from nmt.vocabulary import Vocabulary
from nmt.vocabulary.added import AddedToken, AddedTokenFinder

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

    def normalize(self, text: str) -> str:
        """The text as SentencePiece cuts it. The bars keep it from dropping the spaces at either end."""
        return self.model.normalize(f"|{text}|").removeprefix("▁")[1:-1].replace("▁", " ")

    def unknown_after_normalizing(self, characters: Set[str]) -> set[str]:
        """The characters that SentencePiece turns these into before it cuts, as far as they have no piece."""
        normalized = {result for character in characters for result in self.model.normalize(character)} - {"▁"}
        unk = self.model.unk_id()
        return {piece for piece in normalized if piece not in self.ids or self.model.piece_to_id(piece) == unk}


class ImportedVocabulary(Vocabulary):
    """A subclass sets up both sides in its constructor.

    The ids are those of the pieces, then of any `tags`, and then of spare rows, some of which hold `added` tokens.
    """

    _source: SideTokenizer
    _target: SideTokenizer
    piece_count: int
    tags: Sequence[str] = ()
    _spare = 0

    # These say how the family's tokenizer in transformers reads the text around an added token.
    has_fast_tokenizer = False
    keeps_space_before_added = False

    def __init__(
        self, files: dict[str, bytes], lowercase: bool = False, added: Sequence[Sequence[Any]] = (), **special_ids: int
    ) -> None:
        super().__init__(files, lowercase, **special_ids)
        self.added = [AddedToken(*token) for token in added]
        self.added_words = frozenset(token.content for token in self.added if len(token.content) > 1)

    def __len__(self) -> int:
        return self._target.size

    def settings(self) -> dict[str, Any]:
        """A vocabulary without added tokens has no key for them, and so keeps the digest that it always had."""
        return super().settings() | ({"added": self.added} if self.added else {})

    def with_added(self, tokens: Sequence[AddedToken], rows: int) -> Self:
        """A copy that has these added tokens, for an embedding matrix of this many rows."""
        return self._copy_with({}, added=tokens, spare=rows - self.piece_count - len(self.tags))

    def id_of(self, piece: str) -> int | None:
        return self._source.ids.get(piece)

    def encode_line(self, line: str, *, target: bool) -> list[int]:
        side, line = self._side(target), self._with_known_spaces(line)
        if not self.added:
            return side.encode(line)
        ids = []
        for text, token_id in self._finder.split(line):
            ids += side.encode(text)
            if token_id is not None:
                if self.keeps_space_before_added and text.endswith(" "):
                    ids.append(side.ids.get("▁", side.unk))
                ids.append(token_id)
        return ids

    def source_pieces(self, ids: Sequence[int]) -> list[str]:
        return self._source.pieces(ids)

    def target_pieces(self, ids: Sequence[int]) -> list[str]:
        return self._target.pieces(ids)

    def missing_characters(self, characters: Set[str], *, target: bool) -> set[str]:
        side = self._side(target)
        unknown = {character for character in characters if side.unk in self.encode_line(character, target=target)}
        return side.unknown_after_normalizing(unknown) - {token.content for token in self.added}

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
            and self.added == other.added
            and self._source.ids.keys() >= other._source.ids.keys()
            and self._target.ids.keys() >= other._target.ids.keys()
        )

    @cached_property
    def blank(self) -> list[int]:
        return sorted({*super().blank, *(number for number, text in self._added_texts.items() if not text.strip())})

    def _side(self, target: bool) -> SideTokenizer:
        return self._target if target else self._source

    def _number_rows(self, pieces: PieceIds, spare: int) -> PieceIds:
        """Ids for the `pieces`, the tags, and the `spare` rows with which a model rounds up its matrix."""
        if spare > _MAX_SPARE_ROWS:
            raise ValueError(f"{spare:,} rows have no piece")
        self.piece_count = max(pieces.values()) + 1
        names = [*self.tags, *(f"<unused {number}>" for number in range(spare))]
        for token in self.added:
            if token.row is not None:
                names[token.row] = token.content
        ids = pieces | {name: number for number, name in enumerate(names, self.piece_count)}
        if len(ids) < len(pieces) + len(names):
            raise ValueError("it lists a piece twice")
        return ids

    def _textless_ids(self) -> Iterable[int]:
        added = {self._target_id(token.content) for token in self.added}
        after_pieces = range(len(self) - len(self.tags) - self._spare, len(self))
        return [number for number in after_pieces if number not in added]

    @cached_property
    def _finder(self) -> AddedTokenFinder:
        normalize = self._source.normalize if self.has_fast_tokenizer else None
        return AddedTokenFinder(self.added, self._source.ids, normalize)

    @cached_property
    def _added_texts(self) -> dict[int, str]:
        """What each added token decodes to."""
        return {
            self._target_id(token.content): "" if token.special else self._finder.text_of(token) for token in self.added
        }

    @cached_property
    def _ids_to_skip(self) -> set[int]:
        special = [number for number, text in self._added_texts.items() if not text]
        return {self.pad, self.unk, self.bos, self.eos, *self._textless_ids(), *special}

    def _decode_rows(self, rows: list[list[int]]) -> list[str]:
        return list(map(self._decode_row, rows))

    def _decode_row(self, ids: list[int]) -> str:
        ids = [number for number in ids if number not in self._ids_to_skip]
        pieces = list(map(self._added_texts.get, ids, self.target_pieces(ids)))
        if not pieces:
            return ""
        # An added token, or a piece that only the source's model knows, comes back as it is, with its marker.
        return self._target.model.decode(pieces).replace("▁", " ")

    def _target_id(self, piece: str) -> int:
        return self._target.ids.get(piece, self.unk)

    def _copy_with(self, files: dict[str, bytes], **settings: Any) -> Self:
        """A copy in which these files and settings replace the present ones."""
        present = {key: value for key, value in self.settings().items() if key != "kind"}
        return type(self)(self.files | files, **(present | settings))


def number_pieces(pieces: Sequence[str]) -> PieceIds:
    ids = {piece: number for number, piece in enumerate(pieces)}
    if len(ids) < len(pieces):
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
