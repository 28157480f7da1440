"""T5's and MADLAD's vocabulary: one SentencePiece model, and a prompt before the source that names the languages."""

import re
from collections.abc import Set
from typing import Any

from nmt.text.languages import base_language
from nmt.vocabulary import LanguageTokens, Vocabulary, processor
from nmt.vocabulary.imported import ImportedVocabulary, numbered, pieces_of, with_characters

MODEL = "spiece.model"
_TAG = re.compile(r"<2([a-z]{2,3}(?:[-_][A-Za-z]{2,4})*)>")  # MADLAD's prompt is a piece, such as <2de>


class T5(ImportedVocabulary):
    kind, FILES, version = "t5", (MODEL,), 2

    def __init__(
        self, files: dict[str, bytes], *, prompts: list[list[str]], spare: int = 0, rows: int = 0, **settings: Any
    ) -> None:
        """Each of T5's `prompts` is a source, a target and the words that ask for them.

        The rows beyond the pieces are counted by `spare`, or follow from all the `rows`.
        """
        super().__init__(files, **settings)
        model = processor(files[MODEL])
        pieces, self.prompts = pieces_of(model), prompts
        self._spare = max(spare, rows - len(pieces))
        table = numbered(pieces, self._spare)
        self._models, self._tables, self.unk = (model, model), (table, table), table["<unk>"]
        tags = {tag[0]: tag[1] for piece in pieces if piece[:2] == "<2" and (tag := _TAG.fullmatch(piece))}
        self._textless = [*map(table.__getitem__, tags), *range(len(pieces), len(table))]
        self._languages: dict[str, tuple[str | None, str]] = {tag: (None, target) for tag, target in tags.items()}
        if not tags:
            self._languages = {words: (source, target) for source, target, words in prompts}
            self.pairs = [(source, target) for source, target, _ in prompts]
            self.prompted = bool(prompts)
        self._words = {languages: words for words, languages in self._languages.items()}
        self.sources = sorted({source for source, _ in self._words if source})
        self.targets = sorted({target for _, target in self._words})

    def split_tag(self, line: str) -> tuple[str, str]:
        if self.pairs:
            tag = next((words for words in self._languages if line.startswith(words)), "")
        else:
            tag = found[0] if self.targets and (found := _TAG.match(line)) else ""
        return tag, line[len(tag) :]

    def languages_of(self, tag: str) -> tuple[str | None, str]:
        return self._languages.get(tag, (None, tag[2:-1]))

    def language_tokens(self, source: str | None, target: str | None) -> LanguageTokens:
        words = self._words[source, target] if target else ""
        return LanguageTokens(tuple(self.encode_line(words, target=False)), (self.bos,))

    def extended(self, characters: tuple[Set[str], Set[str]], source: str, target: str) -> Vocabulary:
        """T5 learns a pair that it lacks under a new prompt."""
        pair, prompts = (base_language(source), base_language(target)), self.prompts
        if self.pairs and pair not in self.pairs:
            prompts = [*prompts, [*pair, "translate {} to {}:".format(*pair)]]
        return self._changed(
            {MODEL: with_characters(self.files[MODEL], characters[0] | characters[1])}, prompts=prompts
        )

    def _settings(self) -> dict[str, Any]:
        return super()._settings() | {"spare": self._spare, "prompts": self.prompts}
