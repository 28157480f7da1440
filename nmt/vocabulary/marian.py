"""OPUS-MT's vocabulary: a SentencePiece model for each side, a JSON table, and tags such as `>>deu<<`."""

import json
from collections.abc import Set
from functools import cached_property

from nmt.text.languages import split_language_tag
from nmt.vocabulary import LanguageTokens, Vocabulary, processor
from nmt.vocabulary.imported import ImportedVocabulary, with_characters

SOURCE, TARGET, TABLE = "source.spm", "target.spm", "vocab.json"
TARGET_TABLE = "target_vocab.json"  # only where the target has a table of its own

# What OPUS-MT's training text had replaced before SentencePiece saw it.
_ASCII = {"…": "...", "–": "-", "—": "-", "━": "-", "。": ".", "、": ",", "【": "[", "】": "]", "〈": "<", "〉": ">"}
_ASCII |= dict.fromkeys("“”„‟«»「」『』《》", '"') | dict.fromkeys("‘’‚‛´", "'")
_ASCII |= dict(zip("，．：；！？（）％～", ",.:;!?()%~", strict=True))


class Marian(ImportedVocabulary):
    kind, FILES, OPTIONAL_FILES = "marian", (SOURCE, TARGET, TABLE), (TARGET_TABLE,)

    def __init__(self, files: dict[str, bytes], lowercase: bool = False, **ids: int) -> None:
        super().__init__(files, lowercase, **ids)
        self._models = processor(files[SOURCE]), processor(files[TARGET])
        source = json.loads(files[TABLE])
        self._tables = source, json.loads(files[TARGET_TABLE]) if TARGET_TABLE in files else source
        if not all(type(number) is int and number >= 0 for table in self._tables for number in table.values()):
            raise ValueError("its table has an id that is not a whole number")
        self.source_size = max(source.values()) + 1 if TARGET_TABLE in files else None
        self.unk, _ = self._tables[True]["<unk>"], source["<unk>"]
        # Marian starts its decoder from zeros, and never has a padding piece. The converter appends one for both uses.
        # An export of ours has the same files, but a start piece of its own and none of OPUS-MT's habits.
        self._is_opus = self.pad == self.bos != self.eos
        if self._is_opus:
            self.absent = (self.pad,)
        tags = (tag for tag in source if tag[:2] == ">>" and split_language_tag(tag) == (tag, ""))
        self.targets = sorted(tag[2:-2] for tag in tags if self._is_opus or tag[2].isalpha())

    def split_tag(self, line: str) -> tuple[str, str]:
        return split_language_tag(line) if self._is_opus or self.targets else ("", line)

    def languages_of(self, tag: str) -> tuple[str | None, str]:
        return None, tag[2:-2]

    def language_tokens(self, source: str | None, target: str | None) -> LanguageTokens:
        return LanguageTokens((self._tables[False][f">>{target}<<"],) if target else (), (self.bos,))

    def encode_line(self, line: str, *, target: bool) -> list[int]:
        tag, text = self.split_tag(line)
        if self._is_opus and not text.isascii():
            text = text.translate(self._replacements[target])
        table = self._tables[target]
        return [table.get(tag, table["<unk>"])] * bool(tag) + super().encode_line(text, target=target)

    def lacking(self, characters: Set[str], *, target: bool) -> set[str]:
        """A model that is to write the data's quotation marks needs them, though it could read them as plain ones."""
        replaced = {*map(chr, self._replacements[True])} if self._is_opus and target else set()
        return super().lacking(characters, target=target) | self._normalised(replaced & characters, target)

    def extended(self, characters: tuple[Set[str], Set[str]], source: str, target: str) -> Vocabulary:
        files = {
            name: with_characters(self.files[name], new) for name, new in zip((SOURCE, TARGET), characters, strict=True)
        }
        wanted = {TABLE: characters[0] | characters[1]}
        if self.source_size:
            wanted = {TABLE: characters[0], TARGET_TABLE: characters[1]}
        for (name, new), table in zip(wanted.items(), self._tables, strict=False):
            if added := sorted(new - table.keys()):
                ids = {piece: number for number, piece in enumerate(added, max(table.values()) + 1)}
                files[name] = json.dumps(table | ids).encode()
        return self._changed(files)

    @cached_property
    def _replacements(self) -> list[dict[int, str]]:
        """For each side, those of the characters that it would not know."""
        return [
            {ord(one): plain for one, plain in _ASCII.items() if not {*model.encode(one, out_type=str)} <= table.keys()}
            for model, table in zip(self._models, self._tables, strict=True)
        ]
