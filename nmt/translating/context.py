"""What the steps of the pipeline share during one call of a translator: the model, the languages and the options."""

import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from nmt.engines.beams import Hypothesis
from nmt.engines.engine import SearchRequest
from nmt.engines.generator import ForcedPair, Generator
from nmt.engines.search_config import DEFAULT, SearchConfig
from nmt.errors import NmtError
from nmt.store.models import ModelMetadata, TrainedModel
from nmt.text.languages import base_language
from nmt.text.scripts import UNSPACED_LANGUAGES
from nmt.translating.alphabet import Alphabet
from nmt.translating.encoding import SourceEncoder
from nmt.translating.glossary import Glossary
from nmt.translating.memory import TranslationMemory
from nmt.translating.model_calls import CallRunner, ModelCall
from nmt.translating.options import Options, TranslationConfig
from nmt.translating.pair_files import file_language_codes, load_pairs
from nmt.vocabulary import LanguageTokens
from nmt.vocabulary.direction import Direction

_WITHOUT_MARGIN = DEFAULT._replace(margin=math.inf)


class AlignmentHeads:
    """A translator's cache of how far each attention head is trusted for word alignment. `heads.py` fills it."""

    def __init__(self, models: Sequence[TrainedModel]) -> None:
        self.fingerprints = [model.fingerprint for model in models]
        self.config = models[0].config
        self.weights: dict[LanguageTokens, np.ndarray] = {}
        self.lock = threading.Lock()


class Context:
    """The first argument of every step. The pipeline runs the model through `search`, `score` and `attend`."""

    def __init__(
        self,
        generator: Generator,
        metadata: ModelMetadata,
        alphabet: Alphabet,
        encode: SourceEncoder,
        heads: AlignmentHeads,
        options: TranslationConfig,
        runner: CallRunner | None,
    ) -> None:
        # The model is the same in every call of a translator.
        self.generator = generator
        self.vocabulary = generator.vocabulary
        self.alphabet = alphabet
        self.encode = encode
        self.heads = heads
        self.max_positions = generator.engine.max_positions
        self.max_source_length = max(1, min(metadata.longest_source, self.max_positions - 1))
        self._runner = runner

        # The options and the languages belong to this call.
        self.options = options
        self.search_config = options.search
        self.direction = Direction(self.vocabulary, options.source, options.target, metadata.languages)
        self.language_codes = file_language_codes(self.direction)
        source_code, target_code = self.language_codes
        self.source_language = base_language(source_code or "")  # An unknown language is the empty string.
        self.target_language = base_language(target_code or "")
        self.word_separator = "" if self.target_language in UNSPACED_LANGUAGES else " "
        self.glossary = load_pairs(Glossary, options.glossary, "glossary", self.direction)
        self.memory = load_pairs(TranslationMemory, options.memory, "memory", self.direction)

    def encoder_input(self, language_tokens: LanguageTokens, ids: Sequence[int]) -> tuple[int, ...]:
        """The ids that the encoder reads: those that name the languages, those of the text, and `eos`."""
        return (*language_tokens.source_prefix, *ids, self.vocabulary.eos)

    def forced_pair(
        self, language_tokens: LanguageTokens, source_ids: Sequence[int], target_ids: Sequence[int]
    ) -> ForcedPair:
        """A source and a fixed translation of it, in the form that `score` and `attend` take."""
        source = self.encoder_input(language_tokens, source_ids)
        return ForcedPair(source, language_tokens.decoder_prompt, tuple(target_ids))

    def fits_model(self, pair: ForcedPair) -> bool:
        """Whether the model has enough positions for both sides of a pair."""
        return max(len(pair.source), len(pair.decoder_input)) <= self.max_positions

    def search(
        self,
        requests: list[SearchRequest],
        search_config: SearchConfig,
        on_batch: Callable[[int], None] | None = None,
    ) -> dict[SearchRequest, list[Hypothesis]]:
        """The ranked hypotheses of each request. `on_batch` is called with the number of finished requests."""
        if search_config.results == 1 or search_config.stopping != DEFAULT:
            return self._run(ModelCall(self.generator, "search", (search_config,)), requests, on_batch)

        # The margin gives up what cannot come first, which would leave the lists short. So the others come from a
        # search without it, and asking for them never changes the first, even where one scores higher.
        results = self.search(requests, replace(search_config, n_best=1))
        found = [request for request in results if results[request]]
        others = self.search(found, replace(search_config, stopping=_WITHOUT_MARGIN), on_batch)
        for request in found:
            [first] = results[request]
            rest = [hypothesis for hypothesis in others[request] if hypothesis.ids != first.ids]
            results[request] = [first, *rest][: search_config.n_best]
        return results

    def score(self, pairs: list[ForcedPair], alpha: float) -> dict[ForcedPair, Hypothesis]:
        """The target of each pair, with the score that a search would give it under the length penalty `alpha`."""
        return self._run(ModelCall(self.generator, "score", (alpha,)), pairs)

    def attend(self, pairs: list[ForcedPair]) -> dict[ForcedPair, np.ndarray]:
        """The cross-attention of each pair, as [layers, heads, target, source]."""
        return self._run(ModelCall(self.generator, "attend"), pairs)

    def _run(self, call: ModelCall, items: list[Any], on_batch: Callable[[int], None] | None = None) -> dict[Any, Any]:
        """Run the model once on each distinct item, through the translator's runner if it has one."""
        if not items:
            return {}
        distinct = list(dict.fromkeys(items))
        if self._runner:
            return self._runner(call, distinct)
        return call(distinct, on_batch)


class ContextProvider(Protocol):
    """The part of a `Translator` that the code for whole files needs."""

    def context(self, options: Options) -> Context: ...


def broken_model_error() -> NmtError:
    """The error for a model that gives no usable probability to any translation."""
    return NmtError("The model gives no translation a chance.", "Its weights may hold NaN: try an older checkpoint.")
