"""Scoring a model: where its test set comes from, and how it is translated."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, cast

from nmt.engines.search_config import EXACT, FAST
from nmt.scoring.texts import NamedText, concatenate_texts, trim_to_same_length
from nmt.store import runs
from nmt.system import Progress
from nmt.translating.options import ON_BY_DEFAULT, Options, TranslationConfig
from nmt.translating.progress import with_total

log = logging.getLogger(__name__)


@dataclass
class Evaluation:
    """The texts to score. A run and a model fill in what the user has not given."""

    systems: list[NamedText]
    references: list[NamedText]
    models: list[str]  # Several are an ensemble, and none means the newest run.
    sources: NamedText | None = None
    language: str | None = None  # This is the language that the model claims to write.
    lowercase: bool = False  # The model's vocabulary is in lower case.
    search: dict[str, Any] = field(default_factory=dict)  # The model translated with these options.
    # These options select the direction of the held-out text, in a model that has several.
    _language_options: dict[str, Any] = field(default_factory=dict)

    def use_inputs(self, inputs: list[NamedText]) -> None:
        """Join several inputs into one test set.

        If there are as many references as inputs, they are paired off. Otherwise each reference covers all the inputs.
        """
        if len(inputs) == len(self.references):
            pairs = [trim_to_same_length(pair) for pair in zip(inputs, self.references, strict=True)]
            inputs = [source for source, _ in pairs]
            self.references = [concatenate_texts([reference for _, reference in pairs])]
        self.sources = concatenate_texts(inputs)

    def use_splits(self, splits: Iterable[str], source: str | None = None, target: str | None = None) -> None:
        """Take the sources from the first run's held-out text, and the references too unless there are some already.

        If the text has several directions, `source` and `target` choose among them.
        """
        from nmt.corpus.parts import select_direction
        from nmt.corpus.prepared import open_training_data

        self.models = self.models or [str(runs.newest_run())]
        run = Path(self.models[0])
        data = open_training_data(run)
        splits = list(dict.fromkeys(splits))
        noun = "sets" if len(splits) > 1 else "set"
        name = f"the {' and '.join(splits)} {noun} of {run}"

        texts = {split: data.text(split) for split in splits}
        parts = {split: data.parts(split) for split in splits}
        if data.is_multilingual:
            parts = {split: select_direction(parts[split], source, target, name) for split in splits}
        sources, references = (
            NamedText(name, [texts[split][side][row] for split in splits for part in parts[split] for row in part.rows])
            for side in (0, 1)
        )
        self.sources = sources
        self.references = self.references or [references]
        self._language_options = data.language_options(list(chain(*parts.values())))
        self.language = self._language_options.get("target", data.target_language)
        self.lowercase = data.vocabulary.lowercase
        log.info(f"Using {name} ({len(sources):,} sentences).")

    def translate(
        self,
        progress: Progress,
        precision: str,
        search: dict[str, Any],
        target: str | None,
        mirror: str | None = None,
        **hardware: Any,
    ) -> None:
        """Translate the sources, and make the result the system to score. `hardware` is the device and the threads."""
        from nmt.translating.translator import Translator

        assert self.sources is not None
        sources = trim_to_same_length([self.sources, *self.references])[0]
        if target and "source" in search and not self.models:  # The two languages choose the model.
            search = search | {"target": target}
        translator = Translator.for_options(
            self.models or None, cast(Options, search), mirror, progress, precision=precision, **hardware
        )
        self.language = translator.profile.metadata.target_language or self.language
        self.lowercase = translator.vocabulary.lowercase
        if target and translator.vocabulary.targets:  # For any other model, the target only says how to score.
            search = search | {"target": target}
        search = self._language_options | search
        resolved = translator.context(cast(Options, search)).options
        self._record_options(resolved, search, translator.precision)

        chunks = translator.stream(sources.chunks(), progress=with_total(progress, len(sources)), **search)
        translations = (n_best[0].text for n_best in chain.from_iterable(chunks))
        self.systems = [NamedText(" + ".join(self.models) or "the model", translations)]

    def _record_options(self, resolved: TranslationConfig, requested: dict[str, Any], precision: str) -> None:
        """Store and log the options that the model translates with, including the defaults that affect a score."""
        search = resolved.search
        self.search = {
            "beam": search.beam,
            "alpha": search.alpha,
            "precision": precision,
            "exact": search.stopping == EXACT,
            "fast": search.stopping == FAST,
            **{name: getattr(resolved, name) for name in ON_BY_DEFAULT},
            **requested,
        }
        description = f"beam {search.beam}, alpha {search.alpha}, {precision}"
        if search.stopping == EXACT:
            description += ", exact"
        if search.stopping == FAST:
            description += ", fast"
        if resolved.bare:
            description += ", bare"
        log.info(f"Translating with {description}.")
