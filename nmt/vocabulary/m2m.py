"""M2M100's and NLLB's vocabulary: the source's tag starts the source, and the target's follows the decoder's start."""

import json
import re
from collections.abc import Set
from typing import Any

from nmt.vocabulary import LanguageTokens, Vocabulary, processor
from nmt.vocabulary.imported import ImportedVocabulary, numbered, pieces_of, with_characters

MODEL, TABLE = "sentencepiece.bpe.model", "vocab.json"
TAG = re.compile("__([a-z]{2,3})__|([a-z]{3}_[A-Z][a-z]{3})")  # M2M100's __de__, NLLB's deu_Latn


class M2M(ImportedVocabulary):
    """M2M100 numbers its pieces in a table. NLLB has none: its ids are SentencePiece's, with padding inserted."""

    kind, FILES, OPTIONAL_FILES, version = "m2m", (MODEL,), (TABLE,), 2
    tags_target = True

    def __init__(
        self, files: dict[str, bytes], *, tags: list[str], spare: int = 0, rows: int = 0, **settings: Any
    ) -> None:
        """The `tags` have the ids after the pieces'. Some, such as <mask>, may name no language."""
        super().__init__(files, **settings)
        model, self.tags = processor(files[MODEL]), tags
        if TABLE in files:
            listed = json.loads(files[TABLE])
            if sorted(listed.values()) != list(range(len(listed))):
                raise ValueError(f"{TABLE} does not number its pieces from 0")
            pieces = sorted(listed, key=listed.get)
        else:
            pieces = ["<s>", "<pad>", "</s>", "<unk>", *pieces_of(model)[3:]]
        self._pieces, self._spare = pieces, max(spare, rows - len(pieces) - len(tags))  # as in `T5`
        table = numbered([*pieces, *tags], self._spare)
        self._models, self._tables, self.unk = (model, model), (table, table), table["<unk>"]
        self._textless = [table["<s>"], *range(len(pieces), len(table))]
        self._ids = {found[1] or found[2]: table[tag] for tag in tags if (found := TAG.fullmatch(tag))}
        self.sources = self.targets = sorted(self._ids)

    def language_tokens(self, source: str | None, target: str | None) -> LanguageTokens:
        return LanguageTokens((self._ids[source or ""],), (self.bos, self._ids[target or ""]))

    def extended(self, characters: tuple[Set[str], Set[str]], source: str, target: str) -> Vocabulary:
        new = characters[0] | characters[1]
        files = {MODEL: with_characters(self.files[MODEL], new)}
        if TABLE in self.files and (added := sorted(new - self._tables[True].keys())):
            files[TABLE] = json.dumps(numbered([*self._pieces, *added])).encode()
        return self._changed(files)

    def _settings(self) -> dict[str, Any]:
        return super()._settings() | {"spare": self._spare, "tags": self.tags}
