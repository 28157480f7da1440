"""The pairs of languages that are served, each with its models, and how a request names one."""

import functools
import gc
import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nmt.errors import Argument, Message, NmtError
from nmt.families.loading import open_model
from nmt.server.detection import ServedLanguages, rank_languages
from nmt.server.errors import RequestError
from nmt.server.jobs import Route
from nmt.server.models.loaded import ModelOnDemand
from nmt.store.models import TrainedModel
from nmt.text.languages import base_language, best_matches, language_name, standard_tag
from nmt.translating.translator import Translator
from nmt.vocabulary.direction import offered_languages

CodePair = tuple[str, str]  # These are the codes of a source and a target language.

_MAX_CODE_LENGTH = 40
_ALIASES = {"zt": "zh-Hant", "pb": "pt-BR"}  # These are older codes of LibreTranslate's.


@dataclass(eq=False)
class LanguagePair:
    """One direction that is served. `source` and `target` are the codes that clients see."""

    source: str
    target: str
    route: Route
    options: Any = field(repr=False)  # Every call of the translator gets these keywords.


class LanguagePairs:
    """All the directions that are served."""

    def __init__(
        self,
        pairs: Iterable[LanguagePair],
        translators: list[Translator],
        on_demand: Mapping[int, ModelOnDemand] | None = None,
    ) -> None:
        """The models' indices begin with the `translators`, which stay loaded, and go on with those `on_demand`."""
        self.translators = translators
        self.on_demand = on_demand or {}
        self.by_codes = {(pair.source, pair.target): pair for pair in pairs}
        self.sources = tuple(sorted({source for source, _ in self.by_codes}))
        self.targets = tuple(sorted({target for _, target in self.by_codes}))
        # A language that is only ever a target is here too, with an empty list.
        self.targets_by_language: dict[str, list[str]] = {code: [] for code in sorted({*self.sources, *self.targets})}
        for source, target in sorted(self.by_codes):
            self.targets_by_language[source].append(target)
        bases = {code: base_language(code) for code in self.targets_by_language}
        self.base_pairs = {(bases[source], bases[target]) for source, target in self.by_codes}  # These have no regions.

    @classmethod
    def load(
        cls, model_names: Sequence[str | None], device: str, precision: str, threads: int, recase: bool = True
    ) -> "LanguagePairs":
        """Load the models, of which `None` is the newest run. A pair that several models offer goes to the first."""
        pairs: dict[CodePair, LanguagePair] = {}
        translators: list[Translator] = []
        for name in model_names:
            model = open_model(name)
            offered = _offered_pairs(model, name)
            new_codes = [codes for codes in offered if codes not in pairs]
            if not new_codes:
                raise NmtError(
                    f"{name} adds no pair of languages to the models before it.", "Serve it on another port."
                )
            # The server's workers run batches side by side, so the translator need not.
            translators.append(Translator(model, device=device, precision=precision, threads=threads, workers=1))
            for codes in new_codes:
                model_source, model_target = offered[codes]
                options = pair_options(model_source, model_target, recase)
                pairs[codes] = LanguagePair(*codes, (len(translators) - 1,), options)
        return cls(pairs.values(), translators)

    def find(self, source: str, target: str) -> LanguagePair:
        """The pair that a client means by two language codes."""
        source = _resolve_language(source, self.sources, "source")
        target = self.find_target(target)
        if (source, target) not in self.by_codes:
            choices = ", ".join(self.targets_by_language[source])
            raise RequestError(400, f"This server does not translate {source} to {target}, only to: {choices}.")
        return self.by_codes[source, target]

    def find_codes(self, source: str, target: str) -> CodePair:
        """The codes of the pair that a client means, or one code twice if it names a served language twice."""
        served = tuple(self.targets_by_language)
        source_matches = _matches(source, served)
        if len(source_matches) == 1 and source_matches == _matches(target, served):
            return source_matches[0], source_matches[0]
        pair = self.find(source, target)
        return pair.source, pair.target

    def find_target(self, target: str) -> str:
        return _resolve_language(target, self.targets, "target")

    def served_for(self, target: str) -> ServedLanguages:
        sources = [source for source in self.sources if (source, target) in self.by_codes]
        return ServedLanguages(sources, target, reads_target=target in self.sources)

    def add_tables(self, option: str, specs: Iterable[str]) -> None:
        """Give pairs a `glossary` or a `memory`, as `option` says. A spec is `FILE` or `SOURCE:TARGET=FILE`."""
        for spec in specs:
            pair, path = self._parse_table_spec(option, spec)
            pair.options.setdefault(option, []).append(Path(path).absolute())
        for pair in self.by_codes.values():
            if option in pair.options:
                # This reads and indexes the files, before a request needs them.
                self._translator(pair).translate(["One."], **pair.options)
                if pair.route[0] in self.on_demand:
                    gc.collect()  # This unloads the models again.

    def check_memory(self, limit: int) -> None:
        """Refuse a limit in bytes that has no room for the models of some pair."""
        estimates = {index: model.estimate() for index, model in self.on_demand.items()}
        needs = {codes: sum(estimates.get(model, 0) for model in pair.route) for codes, pair in self.by_codes.items()}
        source, target = max(needs, key=needs.__getitem__)
        if needs[source, target] > limit:
            problem = f" is {limit:,} bytes, which is too little to translate {source} to {target}."
            megabytes = math.ceil(needs[source, target] / 1e6)
            raise NmtError(Message(Argument("max_model_memory"), problem), f"Give at least {megabytes}MB.")

    def warm_up(self) -> None:
        """Spare the first requests what is done only once, and fail now if a model cannot translate."""
        for found in rank_languages("One, two.", self.sources, self.targets):
            language_name(found.language)
        for model, translator in enumerate(self.translators):
            pair = next(pair for pair in self.by_codes.values() if pair.route == (model,))
            translator.search(["One. Two."], align=True, **pair.options)

    def _translator(self, pair: LanguagePair) -> Translator:
        """Models on demand are loaded just for the caller."""
        if pair.route[0] not in self.on_demand:
            return self.translators[pair.route[0]]
        return functools.reduce(Translator.chain, (self.on_demand[model].load() for model in pair.route))

    def _parse_table_spec(self, option: str, spec: str) -> tuple[LanguagePair, str]:
        """The pair that a glossary or a memory is for, and the path of its file."""
        languages, _, path = spec.partition("=")
        if ":" in languages and path:
            source, target = languages.split(":", 1)
            try:
                return self.find(source, target), path
            except RequestError as error:
                raise NmtError(Message(Argument(option, spec), f": {error}")) from None

        first_pair = next(iter(self.by_codes.values()))
        if len(self.by_codes) > 1:
            example = Argument(option, f"{first_pair.source}:{first_pair.target}={spec}")
            advice = Message(f"Say which {spec} is for, as in ", example, ".")
            raise NmtError("Several pairs of languages are served.", advice)
        return first_pair, spec


def pair_options(source: str, target: str, recase: bool) -> dict[str, Any]:
    """The options of a pair, given codes for its languages that its models accept."""
    return {"source": source, "target": target, "recase": recase, "quiet": True}


def _resolve_language(requested: str, codes: tuple[str, ...], side: str) -> str:
    """The one of `codes` that a client means as its source or its target, as `side` says."""
    matches = _matches(requested, codes)
    if len(matches) != 1:
        choices = ", ".join(matches or codes)
        quoted = repr(requested[:_MAX_CODE_LENGTH])
        raise RequestError(400, f"{quoted} is not a {side} language here. Give one of: {choices}.")
    return matches[0]


def _matches(requested: str, codes: tuple[str, ...]) -> list[str]:
    """Those of `codes` that a client may mean. `DE`, `de-AT` and `deu` all find `de`."""
    return _cached_matches(requested[:_MAX_CODE_LENGTH], codes)


@functools.lru_cache(1000)
def _cached_matches(requested: str, codes: tuple[str, ...]) -> list[str]:
    return best_matches(_ALIASES.get(requested.lower(), requested), codes)


def _offered_pairs(model: TrainedModel, name: str | None) -> dict[CodePair, CodePair]:
    """The pairs that a model translates, as a map from the codes that clients see to the model's codes."""
    sources, targets = offered_languages(model.vocabulary, model.metadata.languages)
    if not sources and model.vocabulary.targets:
        sources = targets  # Such a model is told only which language to write, and reads any of those.
    if not (sources and targets):
        raise NmtError(f"{name or 'The model'} does not name its languages, so no client could ask for it.")

    all_pairs = list(model.vocabulary.pairs or itertools.product(sources, targets))
    # A language is paired with itself only if the model does nothing else.
    pairs = [(source, target) for source, target in all_pairs if source != target] or all_pairs
    public_codes = {code: standard_tag(code) for code in set(itertools.chain.from_iterable(pairs))}
    return {(public_codes[source], public_codes[target]): (source, target) for source, target in pairs}
