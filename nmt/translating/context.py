"""What every step of the pipeline needs in one call of a translator: the model, the languages and the options."""

import functools
import threading
from collections.abc import Callable, Sequence
from typing import Any, Literal, Protocol

import numpy as np

from nmt.engines.generator import Generator
from nmt.store.models import ModelMetadata, TrainedModel
from nmt.text.languages import base_language
from nmt.text.scripts import UNSPACED_LANGUAGES
from nmt.translating.alphabet import Alphabet
from nmt.translating.jobs import Job, JobRunner
from nmt.translating.options import Options, TranslationConfig
from nmt.translating.tables import Glossary, Memory, languages, open_table
from nmt.vocabulary import LanguageTokens
from nmt.vocabulary.direction import Direction

NO_CHANCE = "The model gives no translation a chance. Its weights may hold NaN: try an older checkpoint."


class ChosenHeads:
    """What a translator remembers of `heads.py`, which only an alignment needs."""

    def __init__(self, models: Sequence[TrainedModel]) -> None:
        self.fingerprints, self.shape = [model.fingerprint for model in models], models[0].config
        self.weights: dict[LanguageTokens, np.ndarray] = {}
        self.choosing = threading.Lock()


class Context:
    def __init__(
        self,
        generator: Generator,
        metadata: ModelMetadata,
        alphabet: Alphabet,
        heads: ChosenHeads,
        config: TranslationConfig,
        run: JobRunner | None,
    ) -> None:
        self.generator, self.vocabulary, self.config = generator, generator.vocabulary, config
        self.alphabet, self.heads, self._run = alphabet, heads, run
        self.direction = Direction(self.vocabulary, config.source, config.target, metadata.languages)
        self.languages = languages(self.direction)  # These are spelt as files spell them, or are None if unknown.
        self.source_language, self.target_language = (base_language(code or "") for code in self.languages)
        self.longest_source = max(1, min(metadata.longest_source, generator.engine.max_positions - 1))
        self.space = "" if self.target_language in UNSPACED_LANGUAGES else " "
        self.glossary = open_table(Glossary, config.glossary, "glossary", self.direction)
        self.memory = open_table(Memory, config.memory, "memory", self.direction)
        # Splitting counts the pieces of a sentence, and as a rule protecting then asks for the same ones.
        self.encode = functools.lru_cache(20_000)(functools.partial(self.vocabulary.encode_line, target=False))

    def source_with_tokens(self, language_tokens: LanguageTokens, ids: Sequence[int]) -> tuple[int, ...]:
        """The encoder's input: what names the languages, the text's ids, and the end of the sentence."""
        return (*language_tokens.source_prefix, *ids, self.vocabulary.eos)

    def call(
        self,
        method: Literal["search", "score", "attend"],
        items: list[Any],
        *arguments: Any,
        report: Callable[[int], None] = lambda done: None,
    ) -> dict[Any, Any]:
        """Run the model on each distinct item. Every use of the model goes through here."""
        if not items:
            return {}
        job, distinct = Job(self.generator, method, arguments), list(dict.fromkeys(items))
        return self._run(job, distinct) if self._run else job(distinct, report)


class ContextProvider(Protocol):
    """What the code for whole files needs of a `Translator`."""

    def context(self, options: Options) -> Context: ...
