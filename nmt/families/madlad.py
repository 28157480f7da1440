"""MADLAD-400 (Kudugunta et al. 2023): T5's network, with a piece such as `<2de>` that names the target language."""

import re
from collections.abc import Iterable
from pathlib import Path

from nmt.families.base import Json
from nmt.families.t5 import MODEL, T5, T5Vocabulary

_TAG = re.compile(r"<2([a-z]{2,3}(?:[-_][A-Za-z]{2,4})*)>")
_STORED_TAG = re.compile(_TAG.pattern.encode() + b"\x15")  # In a SentencePiece model, a piece's score follows its text.


class MadladVocabulary(T5Vocabulary):
    family = "madlad"

    def split_tag(self, line: str) -> tuple[str, str]:
        match = _TAG.match(line)
        return (match[0], line[match.end() :]) if match else ("", line)

    def languages_of(self, tag: str) -> tuple[str | None, str]:
        return None, tag.removeprefix("<2").removesuffix(">")

    def _set_languages(self) -> None:
        """The model reads any language, so only the targets are listed."""
        self.targets = sorted(match[1] for piece in self._target.ids if (match := _TAG.fullmatch(piece)))

    def _prompt(self, source: str | None, target: str) -> str:
        return f"<2{target}>"

    def _textless_ids(self) -> Iterable[int]:
        return [*super()._textless_ids(), *(self._target_id(self._prompt(None, target)) for target in self.targets)]


class Madlad(T5):
    title = "MADLAD"
    vocabulary_class = MadladVocabulary

    def recognizes(self, folder: Path, hf_config: Json) -> bool:
        return has_language_tags(folder)


def has_language_tags(folder: Path) -> bool:
    """Whether the SentencePiece model in `folder` has MADLAD's tags among its pieces."""
    return (folder / MODEL).is_file() and _STORED_TAG.search((folder / MODEL).read_bytes()) is not None
