"""Text to ids and back, the same in every command. This is the interface, and each family has a file."""

import hashlib
import importlib
import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence, Set
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

from sentencepiece import SentencePieceProcessor

from nmt.errors import NmtError
from nmt.system.outputs import atomic_file
from nmt.system.records import Fields, read_record, write_record
from nmt.text.normalizing import NO_BREAK_SPACES, normalize

FORMAT_VERSION = 2
VOCABULARY_RECORD = "vocabulary.json"
_MODELS = "sentencepiece.model", "source.spm", "target.spm", "spiece.model", "sentencepiece.bpe.model"
VOCABULARY_FILES = (VOCABULARY_RECORD, *_MODELS, "vocab.json", "target_vocab.json")  # of any family

_FAMILIES = {"sentencepiece": "Learned", "marian": "Marian", "t5": "T5", "m2m": "M2M"}
_FIELDS: Fields = {"kind": Literal[*_FAMILIES], "lowercase": bool, "digest": str, "size": int}
_FIELDS |= {"pad": int, "bos": int, "eos": int, "spare?": int, "prompts?": list[list[str]], "tags?": list[str]}
_FIELDS |= {"pairs?": list[list[str]]}
_FACTS = {"format_version", "kind", "size", "digest"}  # the other keys of a record are settings
_CONTROL_BYTES = [f"<0x{byte:02X}>" for byte in (*range(0x20), 0x7F)]


class LanguageTokens(NamedTuple):
    """What tells a model the languages."""

    source_prefix: tuple[int, ...]  # goes before the source's ids
    decoder_prompt: tuple[int, ...]  # what the decoder reads before it writes: `bos`, and in some families a tag


class Vocabulary(ABC):
    """Encoding adds neither `bos` nor `eos`."""

    kind: str  # the family's name in the record
    version = 1  # of the record: the first that can hold the family
    FILES: tuple[str, ...]
    OPTIONAL_FILES: tuple[str, ...] = ()
    pad, unk, bos, eos = 0, 1, 2, 3
    source_size: int | None = None  # set only where the source has a table of its own
    wordwise = False  # whether a word has the same ids wherever it stands, on either side
    absent: tuple[int, ...] = ()  # ids that are left out before the softmax
    # The languages that the family has to be told, in its own codes. `Direction` chooses among them.
    sources: Sequence[str] = ()
    targets: Sequence[str] = ()
    pairs: Sequence[tuple[str, str]] = ()  # only where not every source goes with every target
    tags_target = False  # whether the output starts with a tag
    prompted = False  # Its tags are ordinary words, such as "translate English to German:", which any text may hold.

    def __init__(
        self, files: dict[str, bytes], lowercase: bool = False, pad: int = 0, bos: int = 2, eos: int = 3
    ) -> None:
        self.files, self.lowercase, self.pad, self.bos, self.eos = files, lowercase, pad, bos, eos

    @staticmethod
    def learn(
        lines: Iterable[str], size: int, lowercase: bool = False, pairs: Sequence[tuple[str, str]] = ()
    ) -> "Vocabulary":
        """Learn at most `size` pieces. All of `lines` is held in memory, so pass a sample of a large corpus.

        A model of several `pairs` of languages gets a tag for each target.
        """
        from nmt.vocabulary.learned import learn

        return learn(lines, size, lowercase, pairs)

    @classmethod
    def read(cls, folder: Path, **settings: Any) -> "Vocabulary":
        """Read this family's files. A record of ours, or another tool's configuration, gives the `settings`."""
        names = [*cls.FILES, *(name for name in cls.OPTIONAL_FILES if (folder / name).exists())]
        if missing := [name for name in names if not (folder / name).exists()]:
            raise NmtError(f"{folder / missing[0]} is missing. Restore it, or take it from the model's parent.")
        try:
            return cls({name: (folder / name).read_bytes() for name in names}, **settings)
        except (OSError, RuntimeError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise _damaged(folder, names, error) from error

    @staticmethod
    def load(folder: Path) -> "Vocabulary":
        record = read_record(folder / VOCABULARY_RECORD, FORMAT_VERSION, _FIELDS)
        name = _FAMILIES[record["kind"]]
        family = getattr(
            importlib.import_module(f"{__name__}.{name.lower()}"), name.replace("Learned", "LearnedVocabulary")
        )
        vocabulary = family.read(folder, **{key: record[key] for key in record.keys() - _FACTS})
        if (vocabulary.digest, len(vocabulary)) != (record["digest"], record["size"]):
            lost = "".join(f", or {name} is missing" for name in family.OPTIONAL_FILES if name not in vocabulary.files)
            raise _damaged(folder, vocabulary.files, f"changed since it was saved{lost}")
        return vocabulary

    def save(self, folder: Path) -> None:
        for name, content in self.files.items():
            with atomic_file(folder / name) as file:
                file.write(content)
        write_record(
            folder / VOCABULARY_RECORD, self.version, {**self._settings(), "size": len(self), "digest": self.digest}
        )

    @abstractmethod
    def __len__(self) -> int: ...

    def split_tag(self, line: str) -> tuple[str, str]:
        """The language tag that was typed at the start of `line`, in a family that has such tags, and the rest."""
        return "", line

    def languages_of(self, tag: str) -> tuple[str | None, str]:
        """The source, if it names one, and the target of a tag that `split_tag` found."""
        return None, tag

    def language_tokens(self, source: str | None, target: str | None) -> LanguageTokens:
        """For one of `sources` and one of `targets`, each None where there are none."""
        return LanguageTokens((), (self.bos,))

    def lacking(self, characters: Set[str], *, target: bool) -> set[str]:
        """The pieces of one character that a side would need to spell `characters`."""
        return set()

    def extended(self, characters: tuple[Set[str], Set[str]], source: str, target: str) -> "Vocabulary":
        """With what each side is `lacking`, to fine-tune on these languages. Pieces keep their names, not their ids."""
        return self

    def is_extension_of(self, other: "Vocabulary") -> bool:
        """Whether this is `other`, or came from it by `extended`."""
        return self.digest == other.digest

    def encode_source(self, lines: Iterable[str]) -> list[list[int]]:
        return [self.encode_line(normalize(line), target=False) for line in lines]

    def encode_target(self, lines: Iterable[str]) -> list[list[int]]:
        return [self.encode_line(normalize(line, target=True), target=True) for line in lines]

    @abstractmethod
    def encode_line(self, line: str, *, target: bool) -> list[int]:
        """Encode a line that has been through `normalize` already."""

    def decode(self, ids: Sequence[Sequence[int]]) -> list[str]:
        """One line for each row: byte pieces can spell line breaks, which become spaces."""
        return [normalize(self._text(list(map(int, row))), target=True) if len(row) else "" for row in ids]

    def source_pieces(self, ids: Sequence[int]) -> list[str]:
        return self.target_pieces(ids)

    @abstractmethod
    def target_pieces(self, ids: Sequence[int]) -> list[str]: ...

    @cached_property
    def banned(self) -> list[int]:
        """The ids that a search must never emit."""
        return sorted(self._never() - {self.eos})

    @cached_property
    def blank(self) -> list[int]:
        """The ids that decode to white space only."""
        spaces = ("<0x20>", *("▁" * count for count in range(1, 17)))  # 16 is the longest a piece can be
        return sorted(set(map(self._target_id, spaces)) - {self.unk})

    @cached_property
    def digest(self) -> str:
        """Equal digests mean that every id has the same meaning."""
        files = {name: hashlib.sha256(content).hexdigest() for name, content in self.files.items()}
        return hashlib.sha256(json.dumps([files, self._settings()], sort_keys=True).encode()).hexdigest()

    def _never(self) -> set[int]:
        return {self.pad, self.unk, self.bos, *map(self._target_id, _CONTROL_BYTES)}

    @abstractmethod
    def _text(self, ids: list[int]) -> str: ...

    @abstractmethod
    def _target_id(self, piece: str) -> int:
        """`unk` for a piece that is not there."""

    def _with_known_spaces(self, line: str) -> str:
        """A no-break space that has no piece was a plain one in the text that the model was trained on."""
        for space in NO_BREAK_SPACES:
            if space in line and self._target_id(space) == self.unk:
                line = line.replace(space, " ")
        return line

    def _settings(self) -> dict[str, Any]:
        return {"kind": self.kind, "lowercase": self.lowercase, "pad": self.pad, "bos": self.bos, "eos": self.eos}


def _damaged(folder: Path, names: Iterable[str], error: Exception | str) -> NmtError:
    cause = f"{error} is missing" if isinstance(error, KeyError) else str(error).strip()
    files = " or ".join([*names, *[VOCABULARY_RECORD] * (folder / VOCABULARY_RECORD).exists()])
    return NmtError(f"The vocabulary in {folder} cannot be read: {files} is damaged ({cause}). Restore it from a copy.")


def processor(model: bytes) -> SentencePieceProcessor:
    if not model:
        raise ValueError("its SentencePiece model is empty")
    return SentencePieceProcessor(model_proto=model)
