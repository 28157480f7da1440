"""A vocabulary as Firefox's engine needs it, with the end at id 0, the unknown piece at 1, and a round size.

A SentencePiece model is a protocol buffer. Field 1 is repeated for each piece, and field 2 has the trainer's settings.
Of two values for one field the later holds, so a value is changed by appending the new one.
"""

import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from sentencepiece import SentencePieceProcessor

from nmt.errors import NmtError
from nmt.vocabulary import load_sentencepiece
from nmt.vocabulary.imported import pieces_of

_SIZE_MULTIPLE = 8  # The engine multiplies by this many columns at a time.

_PIECE, _TRAINER = 1, 2  # These are fields of the model.
_TEXT, _SCORE, _TYPE = 1, 2, 3  # These are fields of a piece.
_VOCAB_SIZE, _UNK_ID, _BOS_ID, _EOS_ID, _PAD_ID = 4, 40, 41, 42, 43  # These are fields of the trainer's settings.
_CONTROL = 3  # No text is cut into a piece of this type, and it decodes to nothing.
_VARINT, _DELIMITED, _FLOAT = 0, 2, 5


class Renumbered(NamedTuple):
    model: bytes
    old_ids: list[int]  # For each new id, this has the piece's old one. The pieces that round up the size have `unk`.


def renumber(content: bytes, is_bpe: bool) -> Renumbered:
    """The same tokenizer with Firefox's ids. Only the pieces that must move do so."""
    processor = load_sentencepiece(content)
    if not is_bpe and (processor.eos_id(), processor.unk_id(), len(processor) % _SIZE_MULTIPLE) == (0, 1, 0):
        return Renumbered(content, list(range(len(processor))))  # With the same bytes, it is its parent's vocabulary.
    fields = list(_split_fields(content))
    pieces = [body for number, body in fields if number == _PIECE]
    if is_bpe:
        scores = _scores_for_any_reader(processor)
        pieces = [piece + _key(_SCORE, _FLOAT) + struct.pack("<f", scores[old]) for old, piece in enumerate(pieces)]

    old_ids = list(range(len(pieces)))
    for new, old in enumerate((processor.eos_id(), processor.unk_id())):
        place = old_ids.index(old)
        old_ids[new], old_ids[place] = old, old_ids[new]
    pieces = [pieces[old] for old in old_ids]
    while len(pieces) % _SIZE_MULTIPLE:
        pieces.append(_delimited(_TEXT, f"<unused{len(pieces)}>".encode()) + _integer(_TYPE, _CONTROL))
        old_ids.append(processor.unk_id())

    settings = {_VOCAB_SIZE: len(pieces), _UNK_ID: 1, _BOS_ID: -1, _EOS_ID: 0, _PAD_ID: -1}
    trainer = b"".join(body for number, body in fields if number == _TRAINER)
    trainer += b"".join(_integer(number, value) for number, value in settings.items())
    others = [(number, body) for number, body in fields if number not in (_PIECE, _TRAINER)]
    fields = [*((_PIECE, piece) for piece in pieces), (_TRAINER, trainer), *others]
    return Renumbered(b"".join(_delimited(number, body) for number, body in fields), old_ids)


def _scores_for_any_reader(processor: SentencePieceProcessor) -> list[float]:
    """New scores for a byte-pair encoding, in the same order, which is all that SentencePiece takes from them.

    Firefox's own vocabularies are unigram models, and some readers of its files take the scores of any vocabulary for
    log-probabilities. The old ones are 0, -1, -2 and so on. With the new ones, such a reader cuts a word into the
    fewest pieces, and prefers early merges, which for most words gives what the merges give.
    """
    _, ranks = np.unique(np.negative(processor.get_score(list(range(len(processor))))), return_inverse=True)
    # A single character comes from no merge, so its score is free. It does best as the highest.
    ranks[[len(piece) == 1 for piece in pieces_of(processor)]] = 0
    return (-10 - ranks / len(processor)).tolist()


def _split_fields(message: bytes) -> Iterator[tuple[int, bytes]]:
    """The number and the content of each field of a model, all of which are messages."""
    position = 0
    while position < len(message):
        key, position = _read_varint(message, position)
        if key & 7 != _DELIMITED:
            raise NmtError("The model's vocabulary has a field that SentencePiece never writes.", "Copy it again.")
        length, position = _read_varint(message, position)
        yield key >> 3, message[position : position + length]
        position += length


def _read_varint(message: bytes, position: int) -> tuple[int, int]:
    """The number at `position`, and the position after it. Each byte has seven bits, and the last is below 128."""
    end = position
    while message[end] >= 0x80:
        end += 1
    return sum((byte & 0x7F) << 7 * index for index, byte in enumerate(message[position : end + 1])), end + 1


def _varint(value: int) -> bytes:
    value %= 1 << 64
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)


def _key(number: int, wire_type: int) -> bytes:
    return _varint(number << 3 | wire_type)


def _integer(number: int, value: int) -> bytes:
    return _key(number, _VARINT) + _varint(value)


def _delimited(number: int, body: bytes) -> bytes:
    return _key(number, _DELIMITED) + _varint(len(body)) + body
