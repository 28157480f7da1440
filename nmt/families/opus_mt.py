"""OPUS-MT (Tiedemann and Thottingal 2020): models that Marian trained, converted for transformers."""

from collections.abc import Sequence, Set
from functools import cached_property
from pathlib import Path
from typing import Any

from nmt.families.base import Json
from nmt.families.marian import Marian, MarianVocabulary
from nmt.text.languages import split_language_tag
from nmt.vocabulary.added import AddedToken
from nmt.vocabulary.imported import SideTokenizer

# OPUS-MT's training text had these characters replaced before SentencePiece saw it.
_ASCII_FOR = {
    **{"…": "...", "–": "-", "—": "-", "━": "-", "。": ".", "、": ",", "【": "[", "】": "]", "〈": "<", "〉": ">"},
    **dict.fromkeys("“”„‟«»「」『』《》", '"'),
    **dict.fromkeys("‘’‚‛´", "'"),
    **dict(zip("，．：；！？（）％～", ",.:;!?()%~", strict=True)),
}


class OpusMtVocabulary(MarianVocabulary):
    """Marian starts its decoder from zeros, and has no padding piece. The converter appends one row for both uses."""

    family = "opus-mt"

    def __init__(self, files: dict[str, bytes], lowercase: bool = False, **settings: Any) -> None:
        super().__init__(files, lowercase, **settings)
        self.absent = (self.pad,)

    def split_tag(self, line: str) -> tuple[str, str]:
        return split_language_tag(line)

    def missing_characters(self, characters: Set[str], *, target: bool) -> set[str]:
        """A model that is to write the data's quotation marks needs them, though it could read them as plain ones."""
        missing = super().missing_characters(characters, target=target)
        if target:
            replaced = set(map(chr, self._target_replacements))
            missing |= self._target.unknown_after_normalizing(replaced & characters)
        return missing

    def _names_a_language(self, tag: str) -> bool:
        return True

    def _as_in_training(self, text: str, target: bool) -> str:
        if text.isascii():
            return text
        return text.translate(self._target_replacements if target else self._source_replacements)

    @cached_property
    def _source_replacements(self) -> dict[int, str]:
        return _replacements_for(self._source, self.added)

    @cached_property
    def _target_replacements(self) -> dict[int, str]:
        return _replacements_for(self._target, self.added)


class OpusMt(Marian):
    title = "OPUS-MT"
    vocabulary_class = OpusMtVocabulary
    length_factor = 2

    def recognizes(self, folder: Path, hf_config: Json) -> bool:
        """The converter's decoder starts from the padding row. An export of ours has a start piece of its own."""
        return hf_config["decoder_start_token_id"] == hf_config["pad_token_id"] != hf_config["eos_token_id"]


def _replacements_for(side: SideTokenizer, added: Sequence[AddedToken]) -> dict[int, str]:
    """A table for `str.translate`, with those of the characters that this side does not know."""
    in_added_tokens = "".join(token.content for token in added)
    return {
        ord(character): plain
        for character, plain in _ASCII_FOR.items()
        if character not in in_added_tokens
        and any(piece not in side.ids for piece in side.model.encode(character, out_type=str))
    }
