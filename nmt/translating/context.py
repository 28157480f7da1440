"""What the steps of the pipeline share during one call of a translator: the model, the languages and the options."""

import functools
import logging
import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Protocol

import numpy as np

from nmt.engines.beams import Hypothesis
from nmt.engines.engine import ForcedPair, SearchRequest
from nmt.engines.search_config import DEFAULT, SearchConfig
from nmt.errors import NmtError
from nmt.families import get_family
from nmt.store.config import ModelConfig
from nmt.store.models import ModelMetadata
from nmt.text.languages import base_language, differ_in_script
from nmt.text.scripts import UNSPACED_LANGUAGES
from nmt.translating.alphabet import Alphabet
from nmt.translating.encoding import SourceEncoder
from nmt.translating.glossary import Glossary
from nmt.translating.memory.exact import MemoryStack, TranslationMemory
from nmt.translating.model_calls import CallRunner, ModelCall, OnBatch
from nmt.translating.options import Options, TranslationConfig
from nmt.translating.pair_files import file_language_codes, load_pairs
from nmt.vocabulary import LanguageTokens, Vocabulary
from nmt.vocabulary.direction import Direction

log = logging.getLogger(__name__)

# This gives the pairs that have been added for a source and a target language, which outrank the option `memory`.
Corrections = Callable[[tuple[str | None, str | None]], TranslationMemory]

_WITHOUT_MARGIN = DEFAULT._replace(margin=math.inf)


@dataclass
class ModelProfile:
    """All that the pipeline knows of a model. It holds no weights, so it can be sent to another process."""

    vocabulary: Vocabulary
    metadata: ModelMetadata
    config: ModelConfig
    fingerprints: list[str | None]  # An ensemble has one for each model. A model that was never saved has None.
    device: str
    precision: str
    max_positions: int

    def __post_init__(self) -> None:
        self.alphabet = Alphabet(self.vocabulary)
        self.encode = SourceEncoder(self.vocabulary)
        self.source_eos = self.vocabulary.eos
        # `heads.py` notes here how far each attention head is trusted for word alignment.
        self.head_weights: dict[LanguageTokens, np.ndarray] = {}
        self.head_weights_lock = threading.Lock()

    @property
    def legs(self) -> tuple["ModelProfile", ...]:
        """The models that a text goes through, in their order. `pivoting/` makes a profile that has two."""
        return (self,)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy begins with empty caches."""
        return type(self), tuple(getattr(self, field.name) for field in fields(self))


class Context:
    """The first argument of every step. The pipeline runs the model through `search`, `score` and `attend`."""

    def __init__(
        self, model: ModelProfile, runner: CallRunner, options: Options, corrections: Corrections | None = None
    ) -> None:
        """The options are checked here. Every call of the model is handed to `runner`."""
        # The model is the same in every call of a translator.
        metadata = model.metadata
        self.model = model
        self.vocabulary = model.vocabulary
        self.alphabet = model.alphabet
        self.encode = model.encode
        self.max_positions = model.max_positions
        self.max_source_length = max(1, min(metadata.longest_source, self.max_positions - 1))
        self._runner = runner

        # The options and the languages belong to this call.
        self.options = config = TranslationConfig.from_options(options, metadata.beam, metadata.alpha)
        self.search_config = replace(config.search, length_factor=get_family(model.config.family).length_factor)
        self.direction = Direction(self.vocabulary, config.source, config.target, metadata.languages)
        self.language_codes = file_language_codes(self.direction)
        source_code, target_code = self.language_codes
        if target_code and metadata.target_language and not self.vocabulary.targets:
            _warn_once_of_unconfirmed_script(target_code, metadata.target_language)
        self.source_language = base_language(source_code or "")  # An unknown language is the empty string.
        self.target_language = base_language(target_code or "")
        self.word_separator = "" if self.target_language in UNSPACED_LANGUAGES else " "
        self.glossary = load_pairs(Glossary, config.glossary, "glossary", self.direction)
        memories = [load_pairs(TranslationMemory, config.memory, "memory", self.direction)]
        if corrections:
            memories.append(corrections(self.language_codes))
        self.memory = MemoryStack(memories, self.source_language, self.target_language)

    def encoder_input(self, language_tokens: LanguageTokens, ids: Sequence[int]) -> tuple[int, ...]:
        """The ids that the encoder reads: those that name the languages, those of the text, and `eos`."""
        return (*language_tokens.source_prefix, *ids, self.model.source_eos)

    def forced_pair(
        self,
        language_tokens: LanguageTokens,
        source_ids: Sequence[int],
        target_ids: Sequence[int],
        stand_ins: tuple[str, ...] = (),
    ) -> ForcedPair:
        """A source and a fixed translation of it, in the form that `score` and `attend` take."""
        source = self.encoder_input(language_tokens, source_ids)
        return ForcedPair(source, language_tokens.decoder_prompt, tuple(target_ids), stand_ins)

    def fits_model(self, pair: ForcedPair) -> bool:
        """Whether the model has enough positions for both sides of a pair."""
        return pair.length <= self.max_positions

    def search(
        self, requests: list[SearchRequest], search_config: SearchConfig, on_batch: OnBatch | None = None
    ) -> dict[SearchRequest, list[Hypothesis]]:
        """The ranked hypotheses of each request. `on_batch` is called with the number of finished requests."""
        if search_config.results == 1 or search_config.stopping != DEFAULT:
            return self._run(ModelCall("search", (search_config,)), requests, on_batch)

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
        return self._run(ModelCall("score", (alpha,)), pairs)

    def attend(self, pairs: list[ForcedPair]) -> dict[ForcedPair, np.ndarray]:
        """The cross-attention of each pair, as [layers, heads, target, source]."""
        return self._run(ModelCall("attend"), pairs)

    def _run(self, call: ModelCall, items: list[Any], on_batch: OnBatch | None = None) -> dict[Any, Any]:
        """Run the model once on each distinct item."""
        if not items:
            return {}
        return self._runner(call, list(dict.fromkeys(items)), on_batch)


class ContextProvider(Protocol):
    """The part of a `Translator` that the code for whole files needs."""

    def context(self, options: Options) -> Context: ...


def broken_model_error() -> NmtError:
    """The error for a model that gives no usable probability to any translation."""
    return NmtError("The model gives no translation a chance.", "Its weights may hold NaN: try an older checkpoint.")


@functools.lru_cache(100)
def _warn_once_of_unconfirmed_script(wanted: str, recorded: str) -> None:
    if differ_in_script(wanted, recorded):
        log.warning("The model's target is on record only as %s. It is %s if its training data was.", recorded, wanted)
