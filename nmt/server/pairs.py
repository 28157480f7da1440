"""The pairs of languages that are served, each with its model, and how a request names one."""

import functools
import itertools
import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from babel import Locale

from nmt.errors import Argument, Message, NmtError
from nmt.families.loading import open_model
from nmt.server.limits import Refusal
from nmt.store.models import TrainedModel
from nmt.text.languages import best_matches, standard_tag
from nmt.translating.translator import Translator
from nmt.vocabulary.direction import offered_languages

log = logging.getLogger(__name__)

_LONGEST_CODE = 40


@dataclass(eq=False)
class LanguagePair:
    source: str  # as clients see it
    target: str
    translator: Translator
    beam: int
    options: dict[str, Any] = field(repr=False)  # of every call


class LanguagePairs:
    def __init__(self, pairs: Iterable[LanguagePair]) -> None:
        self.all = {(pair.source, pair.target): pair for pair in pairs}
        self.targets_of: dict[str, list[str]] = {code: [] for code in sorted({*itertools.chain(*self.all)})}
        for source, target in sorted(self.all):
            self.targets_of[source].append(target)
        self.sources = tuple(code for code, targets in self.targets_of.items() if targets)
        self.targets = tuple(sorted({target for _, target in self.all}))

    @classmethod
    def load(
        cls, names: Sequence[str | None], device: str, precision: str, threads: int, recase: bool = True
    ) -> "LanguagePairs":
        """A pair that several models offer goes to the first."""
        pairs: dict[tuple[str, str], LanguagePair] = {}
        for name in names:
            model = open_model(name)
            if not (new := {codes: own for codes, own in _offered(model, name).items() if codes not in pairs}):
                raise NmtError(
                    f"{name} adds no pair of languages to the models before it.", "Serve it on another port."
                )
            # The server's workers run batches side by side, so the translator need not.
            translator = Translator(model, device=device, precision=precision, threads=threads, workers=1)
            for codes, (source, target) in new.items():
                options = {"source": source, "target": target, "recase": recase, "quiet": True}
                pairs[codes] = LanguagePair(*codes, translator, model.metadata.beam, options)
        return cls(pairs.values())

    def find(self, source: str, target: str) -> LanguagePair:
        codes = spelt_as(source, self.sources, "source"), spelt_as(target, self.targets, "target")
        if codes not in self.all:
            choices = ", ".join(self.targets_of[codes[0]])
            raise Refusal(400, f"This server does not translate {codes[0]} to {codes[1]}, only to: {choices}.")
        return self.all[codes]

    def add(self, option: str, given: Iterable[str]) -> None:
        """Give pairs their glossary or memory, and read it now. Each is `FILE`, or `SOURCE:TARGET=FILE`."""
        for text in given:
            languages, _, path = text.partition("=")
            if ":" in languages and path:
                try:
                    pair = self.find(*languages.split(":", 1))
                except Refusal as error:
                    raise NmtError(Message(Argument(option, text), f": {error}")) from None
            elif len(self.all) == 1:
                [pair], path = self.all.values(), text
            else:
                example = Argument(option, "{}:{}={}".format(*next(iter(self.all)), text))
                raise NmtError(
                    "Several pairs of languages are served.", Message(f"Say which {text} is for, as in ", example, ".")
                )
            if option in pair.options:
                raise NmtError(
                    Message(Argument(option), f" is given twice for {pair.source} to {pair.target}."), "Join the files."
                )
            pair.options[option] = Path(path).absolute()
            pair.translator.translate([""], **pair.options)

    def warm_up(self) -> None:
        """Spare the first requests what a model does only once, and fail now if it cannot translate."""
        for pair in {pair.translator: pair for pair in reversed(self.all.values())}.values():
            pair.translator.search(["One. Two."], align=True, **pair.options)


def spelt_as(wanted: str, codes: tuple[str, ...], side: str) -> str:
    """The one of `codes` that a client means: `DE`, `de-AT` and `deu` all find `de`."""
    found = _matching(wanted[:_LONGEST_CODE], codes)
    if len(found) != 1:
        choices = ", ".join(found or codes)
        raise Refusal(400, f"{wanted[:_LONGEST_CODE]!r} is not a {side} language here. Give one of: {choices}.")
    return found[0]


_matching = functools.lru_cache(1000)(best_matches)


def language_name(code: str) -> str:
    language, *details = code.split("-")
    name = Locale("en").languages.get(language)
    return " ".join([name, *(f"({detail})" for detail in details)]) if name else code


def _offered(model: TrainedModel, name: str | None) -> dict[tuple[str, str], tuple[str, str]]:
    """A model's pairs: from the codes that clients see to those that the model is told."""
    sources, targets = offered_languages(model.vocabulary, model.metadata.languages)
    if not sources and model.vocabulary.targets:  # it is told only what to write, and reads any of those
        sources = targets
    if not (sources and targets):
        raise NmtError(f"{name or 'The model'} does not name its languages, so no client could ask for it.")
    pairs = list(model.vocabulary.pairs or itertools.product(sources, targets))
    pairs = [(source, target) for source, target in pairs if source != target] or pairs
    shown = {code: standard_tag(code) for code in {*itertools.chain(*pairs)}}
    return {(shown[source], shown[target]): (source, target) for source, target in pairs}
