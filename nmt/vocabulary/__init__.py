"""Text to ids and back, the same in every command. This is the interface, and each family has a subclass."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence, Set
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, NotRequired, Self, TypedDict

from sentencepiece import SentencePieceProcessor

from nmt.system.checks import Count
from nmt.system.outputs import atomic_file
from nmt.system.records import DamagedFileError, read_record, write_record
from nmt.text.normalizing import NO_BREAK_SPACES, normalize

FORMAT_VERSION = 4
VOCABULARY_RECORD = "vocabulary.json"

_NOT_SETTINGS = {"format_version", "family", "kind", "size", "digest"}  # The other keys go to the constructor.
_CONTROL_BYTES = [f"<0x{byte:02X}>" for byte in (*range(0x20), 0x7F)]
_MAX_PIECE_LENGTH = 16  # SentencePiece makes no longer piece.


class _VocabularyRecord(TypedDict):
    """The digest covers the settings that a family adds to these, so they need no check of their own."""

    family: NotRequired[str]  # Versions 1 and 2 have none.
    kind: str
    lowercase: bool
    pad: Count
    bos: Count
    eos: Count
    size: Count
    digest: str


class LanguageTokens(NamedTuple):
    """The ids that tell a model which languages to translate between."""

    source_prefix: tuple[int, ...]  # These go before the ids of the source.
    decoder_prompt: tuple[int, ...]  # The decoder reads these before it writes: `bos`, and in some families a tag.


class Vocabulary(ABC):
    """A tokenizer. Encoding adds neither `bos` nor `eos`."""

    family: str  # This is the name of the family whose tokenizer this is.
    kind: str  # This names the format of its files, which several families may share.
    FILES: tuple[str, ...]
    OPTIONAL_FILES: tuple[str, ...] = ()

    pad = 0
    unk = 1
    bos = 2
    eos = 3
    source_size: int | None = None  # This is set only where the source has a table of its own.
    wordwise = False  # This is true if a word has the same ids wherever it stands, on either side.
    absent: tuple[int, ...] = ()  # These ids are left out before the softmax.
    added_words: frozenset[str] = frozenset()  # A fine-tuner added these tokens, and the model reads each as a whole.

    # These are the languages that the model has to be told, in its own codes. `Direction` chooses among them.
    sources: Sequence[str] = ()
    targets: Sequence[str] = ()
    pairs: Sequence[tuple[str, str]] = ()  # This is set only where not every source goes with every target.
    tags_target = False  # This is true if the output starts with a tag.
    prompted = False  # This is true if its tags are ordinary words, such as "translate English to German:".

    def __init__(
        self, files: dict[str, bytes], lowercase: bool = False, pad: int = 0, bos: int = 2, eos: int = 3
    ) -> None:
        self.files = files
        self.lowercase = lowercase
        self.pad, self.bos, self.eos = pad, bos, eos

    @classmethod
    def read(cls, folder: Path, **settings: Any) -> Self:
        """Read this family's files. A record of ours, or another tool's configuration, gives the `settings`."""
        names = [*cls.FILES, *(name for name in cls.OPTIONAL_FILES if (folder / name).exists())]
        for name in names:
            if not (folder / name).exists():
                advice = "Restore it, or take it from the model's parent."
                raise DamagedFileError(f"{folder / name} is missing.", advice)
        try:
            return cls({name: (folder / name).read_bytes() for name in names}, **settings)
        except KeyError as error:
            raise _damaged_error(folder, names, f"{error} is missing") from error
        except (OSError, RuntimeError, ValueError, TypeError, AttributeError) as error:
            raise _damaged_error(folder, names, str(error).strip()) from error

    @classmethod
    def from_record(cls, folder: Path, record: dict[str, Any]) -> Self:
        """Read the vocabulary that `save` stored, and verify that every id still means the same."""
        vocabulary = cls.read(folder, **{key: record[key] for key in record.keys() - _NOT_SETTINGS})
        if (vocabulary.digest, len(vocabulary)) != (record["digest"], record["size"]):
            absent = "".join(f", or {name} is missing" for name in cls.OPTIONAL_FILES if name not in vocabulary.files)
            raise _damaged_error(folder, vocabulary.files, f"changed since it was saved{absent}")
        return vocabulary

    def save(self, folder: Path) -> None:
        self.write_files(folder)
        record = {"family": self.family, **self.settings(), "size": len(self), "digest": self.digest}
        write_record(folder / VOCABULARY_RECORD, FORMAT_VERSION, record)

    def write_files(self, folder: Path) -> None:
        """Write the family's own files, without the record that only nmt reads."""
        for name, content in self.files.items():
            with atomic_file(folder / name) as file:
                file.write(content)

    def settings(self) -> dict[str, Any]:
        """What it takes besides the files to make it again. The digest hashes it, so it must not change."""
        return {"kind": self.kind, "lowercase": self.lowercase, "pad": self.pad, "bos": self.bos, "eos": self.eos}

    @cached_property
    def digest(self) -> str:
        """A hash that is equal for two vocabularies if every id has the same meaning in both."""
        files = {name: hashlib.sha256(content).hexdigest() for name, content in self.files.items()}
        return hashlib.sha256(json.dumps([files, self.settings()], sort_keys=True).encode()).hexdigest()

    @abstractmethod
    def __len__(self) -> int: ...

    def split_tag(self, line: str) -> tuple[str, str]:
        """The language tag that was typed at the start of `line`, in a family that has such tags, and the rest."""
        return "", line

    def languages_of(self, tag: str) -> tuple[str | None, str]:
        """The source and the target that a tag from `split_tag` names. Most tags name no source."""
        return None, tag

    def language_tokens(self, source: str | None, target: str | None) -> LanguageTokens:
        """The ids that ask for one of `sources` and one of `targets`. Where there are none, the language is None."""
        return LanguageTokens(source_prefix=(), decoder_prompt=(self.bos,))

    def missing_characters(self, characters: Set[str], *, target: bool) -> set[str]:
        """The pieces of one character that a side lacks, and would need to spell `characters`."""
        return set()

    def extended(self, characters: tuple[Set[str], Set[str]], source: str, target: str) -> "Vocabulary":
        """A copy for fine-tuning on these languages, with each side's `missing_characters`. Ids may move."""
        return self

    def is_extension_of(self, other: "Vocabulary") -> bool:
        """Whether this is `other`, or was made from it by `extended`."""
        return self.digest == other.digest

    def encode_source(self, lines: Iterable[str]) -> list[list[int]]:
        return [self.encode_line(normalize(line), target=False) for line in lines]

    def encode_target(self, lines: Iterable[str]) -> list[list[int]]:
        return [self.encode_line(normalize(line, target=True), target=True) for line in lines]

    @abstractmethod
    def encode_line(self, line: str, *, target: bool) -> list[int]:
        """Encode a line that has been through `normalize` already."""

    def decode(self, ids: Sequence[Sequence[int]]) -> list[str]:
        """One line for each row. Byte pieces can spell line breaks, which become spaces."""
        rows = [list(map(int, row)) for row in ids]
        return [normalize(line, target=True) for line in self._decode_rows(rows)] if rows else []

    def source_pieces(self, ids: Sequence[int]) -> list[str]:
        return self.target_pieces(ids)

    @abstractmethod
    def target_pieces(self, ids: Sequence[int]) -> list[str]: ...

    @cached_property
    def banned(self) -> list[int]:
        """The ids that a search must never write."""
        special = {self.pad, self.unk, self.bos, *self._textless_ids(), *map(self._target_id, _CONTROL_BYTES)}
        return sorted(special - {self.eos})

    @cached_property
    def blank(self) -> list[int]:
        """The ids that decode to white space only."""
        spaces = ["<0x20>", *("▁" * count for count in range(1, _MAX_PIECE_LENGTH + 1))]
        return sorted(set(map(self._target_id, spaces)) - {self.unk})

    def _textless_ids(self) -> Iterable[int]:
        """The ids of the family's language tags, and of any rows that have no piece."""
        return ()

    @abstractmethod
    def _decode_rows(self, rows: list[list[int]]) -> list[str]: ...

    @abstractmethod
    def _target_id(self, piece: str) -> int:
        """The id of a piece of the target side, or `unk` if there is no such piece."""

    def _with_known_spaces(self, line: str) -> str:
        """A no-break space that has no piece was a plain one in the text that the model was trained on."""
        for space in NO_BREAK_SPACES:
            if space in line and self._target_id(space) == self.unk:
                line = line.replace(space, " ")
        return line


def read_vocabulary_record(folder: Path) -> dict[str, Any]:
    return read_record(folder / VOCABULARY_RECORD, FORMAT_VERSION, _VocabularyRecord)


def load_sentencepiece(model: bytes) -> SentencePieceProcessor:
    if not model:
        raise ValueError("its SentencePiece model is empty")
    return SentencePieceProcessor(model_proto=model)


def _damaged_error(folder: Path, names: Iterable[str], cause: str) -> DamagedFileError:
    suspects = list(names)
    if (folder / VOCABULARY_RECORD).exists():
        suspects.append(VOCABULARY_RECORD)
    return DamagedFileError(
        f"The vocabulary in {folder} cannot be read: {' or '.join(suspects)} is damaged ({cause}).",
        "Restore it from a copy.",
    )
