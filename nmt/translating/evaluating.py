"""Scoring a model: where its test set comes from, and how it is translated."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, cast

from nmt.scoring.texts import Text, aligned, joined
from nmt.store import runs
from nmt.system import Progress
from nmt.translating.options import REMEDIES, Options

log = logging.getLogger(__name__)


@dataclass
class Evaluation:
    """The texts to score. A run and a model fill in what the user has not given."""

    systems: list[Text]
    references: list[Text]
    models: list[str]  # an ensemble, or none for the newest run
    sources: Text | None = None
    language: str | None = None  # the one that the model claims to write
    lowercase: bool = False  # whether the model's vocabulary is
    search: dict[str, Any] = field(default_factory=dict)  # the settings that the model translated with
    _asking: dict[str, Any] = field(default_factory=dict)  # the languages of held-out text, where a model has a choice

    def use_inputs(self, inputs: list[Text]) -> None:
        """Several inputs are one test set. With as many references, each has its own; else each covers them all."""
        if len(inputs) == len(self.references):
            pairs = [aligned(pair) for pair in zip(inputs, self.references, strict=True)]
            inputs, self.references = [source for source, _ in pairs], [joined([wanted for _, wanted in pairs])]
        self.sources = joined(inputs)

    def use_splits(self, splits: Iterable[str], source: str | None = None, target: str | None = None) -> None:
        """Take the sources, and the references unless there are some, from the first run's held-out text.

        Where that has several directions, `source` and `target` choose among them.
        """
        from nmt.corpus.parts import towards
        from nmt.corpus.prepared import data_of

        self.models = self.models or [str(runs.newest_run())]
        data, splits = data_of(Path(self.models[0])), list(dict.fromkeys(splits))
        name = f"the {' and '.join(splits)} set{'s' * (len(splits) > 1)} of {Path(self.models[0])}"
        texts, parts = {split: data.text(split) for split in splits}, {split: data.parts(split) for split in splits}
        if data.is_multilingual:
            parts = {split: towards(own, source, target, name) for split, own in parts.items()}
        sources, references = (
            Text(name, [texts[split][side][row] for split in splits for part in parts[split] for row in part.rows])
            for side in (0, 1)
        )
        self.sources, self.references = sources, self.references or [references]
        self._asking = data.asking_for(list(chain(*parts.values())))
        self.language, self.lowercase = self._asking.get("target", data.target_language), data.vocabulary.lowercase
        log.info(f"Using {name} ({len(sources):,} sentences).")

    def translate(
        self, progress: Progress, precision: str, search: dict[str, Any], target: str | None, **where: Any
    ) -> None:
        """Make the model's translations the system to score. `where` is the device and the threads."""
        from nmt.families.loading import open_model
        from nmt.translating.translator import Translator

        assert self.sources is not None
        sources = aligned([self.sources, *self.references])[0]
        models = [open_model(name) for name in self.models] or [open_model(None)]
        translator, metadata = Translator(models, precision=precision, **where), models[0].metadata
        self.language, self.lowercase = metadata.target_language or self.language, translator.vocabulary.lowercase
        if target and translator.vocabulary.targets:  # otherwise it only says how to score
            search = search | {"target": target}
        search = self._asking | search
        config = translator.context(cast(Options, search)).config
        beam, alpha, fast = config.search.beam, config.search.alpha, config.search.fast
        self.search = {"beam": beam, "alpha": alpha, "precision": translator.precision, "fast": fast}
        self.search |= {name: getattr(config, name) for name in REMEDIES} | search
        manner = f"{', fast' if fast else ''}{', bare' if config.bare else ''}"
        log.info(f"Translating with beam {beam}, alpha {alpha}, {translator.precision}{manner}.")

        def tell(stage: str, done: int, _: int | None) -> None:
            progress(stage, done, len(sources))

        found = chain.from_iterable(translator.stream(sources.chunks(), progress=tell, **search))
        self.systems = [Text(" + ".join(self.models) or "the model", (best.text for best, *_ in found))]
