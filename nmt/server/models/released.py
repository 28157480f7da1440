"""The models that Firefox ships for a list of languages, and the pairs that they give."""

import itertools
import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from nmt.engines.selection import resolve_device
from nmt.errors import Argument, Message, NmtError
from nmt.families.mozilla.listing import ReleasedModel
from nmt.families.mozilla.registry import Registry
from nmt.families.mozilla.routing import (
    PIVOT,
    SERBO_CROATIAN,
    SERBO_CROATIAN_MEMBERS,
    Pair,
    match_language,
    shortest_route,
)
from nmt.server.models.loaded import ModelOnDemand
from nmt.server.pairs import LanguagePair, LanguagePairs, pair_options
from nmt.system.disks import format_size
from nmt.text.languages import base_language, language_name
from nmt.translating.translator import Translator

log = logging.getLogger(__name__)

_ALL = "all"

Routes = dict[Pair, tuple[ReleasedModel, ...]]  # The keys are the codes that clients see.


class _ListedLanguage(NamedTuple):
    """A language's code for clients, and the registry's codes for reading and for writing it, if it has models."""

    code: str
    source: str | None
    target: str | None


def parse_languages(values: Sequence[str]) -> list[str]:
    """The languages in some values, each of which may list several."""
    names = ",".join(values).replace(",", " ").split()
    if values and not names:
        raise NmtError(Message(Argument("languages"), " is empty."), f"Give codes such as de,fr, or {_ALL}.")
    return names


def find_routes(registry: Registry, names: Sequence[str]) -> Routes:
    """The models for every pair among these languages and English. If they are all cached, the host is not asked."""
    cached = registry.cached()
    saved = {model.pair: model for model in registry.cache.read_listing()}
    with suppress(NmtError):  # The host may have a language by now that it lacked.
        routes = _routes_among(names, saved | cached)
        if saved and all(model.pair in cached for route in routes.values() for model in route):
            return routes
    try:
        released = registry.released()
    except NmtError as error:
        if not (saved or cached):
            raise
        log.warning(Message(error.problem, " Going by the models that were known before."))
        released = saved
    return _routes_among(names, released | cached)


def add_routes(
    pairs: LanguagePairs, routes: Routes, registry: Registry, device: str, precision: str, threads: int, recase: bool
) -> LanguagePairs:
    """These pairs, and after them the others that the routes give, whose models are loaded on demand."""
    routes = {codes: route for codes, route in routes.items() if codes not in pairs.by_codes}
    if not routes:
        return pairs
    device, resolved_precision = resolve_device(device, precision)

    def load(model: ReleasedModel) -> Translator:
        return Translator(registry.open(model), device=device, precision=precision, threads=threads, workers=1)

    indices = {model: index for index, model in enumerate(_models_of(routes), len(pairs.translators))}
    on_demand = {
        # The file has a byte for each parameter.
        index: ModelOnDemand(
            " to ".join(model.pair),
            model.size,
            resolved_precision,
            partial(registry.fetch, model),
            partial(load, model),
        )
        for model, index in indices.items()
    }
    added = [
        LanguagePair(*codes, tuple(indices[model] for model in route), pair_options(*codes, recase))
        for codes, route in routes.items()
    ]
    pairs = LanguagePairs([*pairs.by_codes.values(), *added], pairs.translators, on_demand)
    _log_choice(registry, routes)
    _log_gaps(pairs)
    return pairs


def _models_of(routes: Routes) -> list[ReleasedModel]:
    return sorted({model for route in routes.values() for model in route}, key=lambda model: model.pair)


def _log_choice(registry: Registry, routes: Routes) -> None:
    models = _models_of(routes)
    licences = " and ".join(sorted({model.licence for model in models}))
    log.info("Using Firefox's models, under the licence %s: %s.", licences, ", ".join(map(str, models)))
    if any(len(route) > 1 for route in routes.values()):
        log.info("Pairs that have no model of their own go through English.")
    if missing := set(models) - set(registry.cached().values()):
        size = format_size(sum(model.size for model in missing))
        log.info("Not cached yet: %d of them, %s. Each is fetched when a request first needs it.", len(missing), size)


def _log_gaps(pairs: LanguagePairs) -> None:
    """Name the languages that are only read, and those that are only written."""
    sources, targets = set(pairs.sources), set(pairs.targets)
    for way, codes in ("into", sources - targets), ("from", targets - sources):
        if codes:
            names = ", ".join(f"{language_name(code)} ({code})" for code in sorted(codes))
            log.info("No model translates %s %s.", way, names)


def _routes_among(names: Sequence[str], models: Mapping[Pair, ReleasedModel]) -> Routes:
    """The first pair is the page's default, so English comes first unless it is listed."""
    wanted = [code for name in names for code in (_all_codes(models) if name.lower() == _ALL else [name])]
    languages = list(dict.fromkeys(_find_language(name, models) for name in wanted))
    english = _ListedLanguage(PIVOT, PIVOT, PIVOT)
    if not any(language.code == PIVOT for language in languages):
        languages.insert(0, english)

    routes: Routes = {}
    for first, last in itertools.permutations(languages, 2):
        if first.source and last.target and first.code != last.code:
            pairs = shortest_route(first.source, last.target, models)
            if pairs:
                routes.setdefault((first.code, last.code), tuple(models[pair] for pair in pairs))
    if not routes:
        problem = Message(Argument("languages", ",".join(names)), " gives no pair of languages.")
        raise NmtError(problem, "Name a language besides English.")
    return routes


def _all_codes(models: Mapping[Pair, ReleasedModel]) -> list[str]:
    """English comes first. Neither clients nor the detector know the code of the model for three languages."""
    codes = {code for pair in models for code in pair}
    if SERBO_CROATIAN in codes:
        codes = (codes - {SERBO_CROATIAN}) | set(SERBO_CROATIAN_MEMBERS)
    return sorted(codes, key=lambda code: (code != PIVOT, code))


def _find_language(name: str, models: Mapping[Pair, ReleasedModel]) -> _ListedLanguage:
    first, _, second = name.partition("-")
    if first != second and {first, second} <= set(_all_codes(models)):
        problem = Message(Argument("languages"), f" has {name}, which looks like a pair and not like a language.")
        raise NmtError(problem, f"Give {first},{second}, or just {first}.")
    found = {}
    for side in "source", "target":
        with suppress(NmtError):
            found[side] = match_language(side, name, models)
    if not found:
        problem = Message(Argument("languages"), f" has {name}, for which Firefox has released no model.")
        raise NmtError(problem, f"Give {_ALL}, or some of: {', '.join(sorted(_all_codes(models)))}.")
    code = found.get("target") or found["source"]
    return _ListedLanguage(
        base_language(name) if code == SERBO_CROATIAN else code, found.get("source"), found.get("target")
    )
