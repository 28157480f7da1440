"""The models that are released or cached for some languages: listing them, downloading them, and removing them."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from nmt.errors import Message, NmtError
from nmt.families.mozilla.listing import ReleasedModel
from nmt.families.mozilla.registry import Registry
from nmt.families.mozilla.routing import Pair, find_route, is_same_language, match_language
from nmt.system import Progress
from nmt.vocabulary.direction import check_language

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class InventoryRow:
    """The released model of a pair, or the cached one if the host is out of reach or no longer has the pair."""

    source: str
    target: str
    architecture: str
    size: int
    scores: dict[str, float]
    licence: str
    folder: Path | None  # This holds the pair's cached model, if there is one.
    is_outdated: bool  # The cached model is another than the released one.


@dataclass
class Inventory:
    """With both `sources` and `targets`, this covers the routes between them. With neither, it covers everything."""

    registry: Registry
    sources: Sequence[str]
    targets: Sequence[str]

    def __post_init__(self) -> None:
        for side, languages in ("source", self.sources), ("target", self.targets):
            for language in languages:
                check_language(side, language)

    def rows(self) -> list[InventoryRow]:
        """What is released and what is cached. If the host is out of reach, only the latter."""
        cached = self.registry.cached()
        try:
            models = cached | self.registry.released()
        except NmtError as error:
            if not cached:
                raise
            log.warning(Message(error.problem, " Only the cached models are listed."))
            return [self._row(cached[pair], cached) for pair in self._select_cached(cached)]
        return [self._row(models[pair], cached) for pair in self._select(models)]

    def download(self, progress: Progress) -> list[InventoryRow]:
        """Cache the released model of each pair in place of any other. With no languages, take the cached pairs."""
        cached = self.registry.cached()
        if not (self.sources or self.targets or cached):
            return []
        models = cached | self.registry.released()
        pairs = self._select(models if self.sources or self.targets else cached)
        for pair in pairs:
            self.registry.update(models[pair], progress)
        return [self._row(models[pair], models) for pair in pairs]

    def remove(self) -> list[InventoryRow]:
        """Delete cached models, without a request, and return what they were."""
        cached = self.registry.cached()
        pairs = self._select_cached(cached)
        for pair in pairs:
            self.registry.remove(pair)
        if not (self.sources or self.targets):
            self.registry.cache.remove_leftovers()
        return [self._row(cached[pair], cached) for pair in pairs]

    def _select_cached(self, cached: Collection[Pair]) -> list[Pair]:
        if not cached:
            return []
        return [pair for pair in self._select(self.registry.known()) if pair in cached]

    def _select(self, pairs: Collection[Pair]) -> list[Pair]:
        if self.sources and self.targets:
            wanted = list(product(self.sources, self.targets))
            # A list of languages may stand on both sides. If that leaves no pair, the first is refused.
            wanted = [(source, target) for source, target in wanted if not is_same_language(source, target)] or wanted
            return sorted({pair for source, target in wanted for pair in find_route(source, target, pairs)})
        sources = {match_language("source", language, pairs) for language in self.sources}
        targets = {match_language("target", language, pairs) for language in self.targets}
        return sorted(pair for pair in pairs if not (sources or targets) or pair[0] in sources or pair[1] in targets)

    def _row(self, model: ReleasedModel, cached: dict[Pair, ReleasedModel]) -> InventoryRow:
        at_hand = cached.get(model.pair)
        folder = self.registry.cache.folder(at_hand) if at_hand else None
        is_outdated = at_hand not in (None, model)
        return InventoryRow(
            model.source, model.target, model.architecture, model.size, model.scores, model.licence, folder, is_outdated
        )
