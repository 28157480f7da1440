"""Finding the models that Firefox ships for two languages, and getting them onto this machine."""

import logging
import threading
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from pathlib import Path

from nmt.errors import Message, NmtError
from nmt.families.loading import open_model
from nmt.families.mozilla.cache import ModelCache
from nmt.families.mozilla.host import ModelHost
from nmt.families.mozilla.listing import ReleasedModel
from nmt.families.mozilla.routing import Pair, find_route
from nmt.store.models import TrainedModel
from nmt.system import Progress, ignore_progress
from nmt.system.disks import check_disk_space, format_size
from nmt.vocabulary.direction import check_language

log = logging.getLogger(__name__)


class Registry:
    """The models of Mozilla's host, or of a `mirror`, which is a URL or a folder. Several threads may use it at once.

    A cached model is used without a request, even if the host has a newer one by now. Only `update` replaces it.
    """

    def __init__(self, mirror: str | Path | None = None) -> None:
        self.host = ModelHost(mirror)
        self.cache = ModelCache(self.host.address)
        self._answer: dict[Pair, ReleasedModel] | NmtError | None = None
        self._lock = threading.Lock()
        self._checking = threading.Lock()  # Downloads that end together would otherwise all be in memory at once.

    def route(self, source: str, target: str) -> tuple[ReleasedModel, ...]:
        """One model for the pair, or else the two that go through English."""
        check_language("source", source)
        check_language("target", target)
        cached = self.cached()
        # The other known pairs show whether the cached models are the best ones, or only the nearest at hand.
        if route := _route_at_hand(source, target, self.known(), cached):
            return route
        try:
            models = self.released() | cached
        except NmtError:
            # Any cached route will do now. So will one from the host's last answer, to be fetched once it is back.
            for models in cached, _by_pair(self.cache.read_listing()) | cached:
                if route := _route_at_hand(source, target, models, models):
                    return route
            raise
        return tuple(models[pair] for pair in find_route(source, target, models))

    def released(self) -> dict[Pair, ReleasedModel]:
        """What the host offers. It is asked only once, so that a host which is out of reach costs only one wait."""
        with self._lock:
            if self._answer is None:
                try:
                    models, content = self.host.fetch_listing()
                    self.cache.save_listing(content)
                    self._answer = _by_pair(models)
                except NmtError as error:
                    self._answer = error
        if isinstance(self._answer, NmtError):
            raise self._answer
        return self._answer

    def cached(self) -> dict[Pair, ReleasedModel]:
        """The model of each pair that was downloaded last."""
        return _by_pair(self.cache.models())

    def known(self) -> set[Pair]:
        """The pairs that are cached, or that the host offered when it was last asked. This makes no request."""
        offered = self._answer if isinstance(self._answer, dict) else _by_pair(self.cache.read_listing())
        return {*offered, *self.cached()}

    def open(self, model: ReleasedModel, progress: Progress | None = None) -> TrainedModel:
        """Load a model, after downloading it if need be."""
        loaded = open_model(self.fetch(model, progress))
        metadata = replace(
            loaded.metadata, source_language=model.source, target_language=model.target, licence=model.licence
        )
        return replace(loaded, metadata=metadata)

    def fetch(self, model: ReleasedModel, progress: Progress | None = None) -> Path:
        """The folder of a model's verified files. They are downloaded if they are missing or damaged."""
        folder = self.cache.folder(model)
        if self.cache.is_whole(model):
            return folder
        with self.cache.lock(model):
            if self.cache.is_whole(model):  # Whoever held the lock has downloaded it.
                return folder
            if folder.exists():
                log.warning("%s is damaged, and is fetched again.", folder)
                self.cache.discard(model)
            advice = "Make room, or point XDG_CACHE_HOME elsewhere."
            check_disk_space([(folder, 2 * model.size)], advice)  # The packed file lies beside it for a while.
            log.info("Downloading %s, %s unpacked.", model, format_size(model.size))
            on_bytes = partial(progress or ignore_progress, f"Downloading {model.source} to {model.target}")
            with self.cache.adding(model) as (unpacked, parts):
                self.host.fetch_files(model, unpacked, parts, on_bytes)
                self._check_opens(model, unpacked)
        return folder

    def update(self, model: ReleasedModel, progress: Progress | None = None) -> None:
        """Fetch a model, and then remove any other of its pair."""
        self.fetch(model, progress)
        self.remove(model.pair, keep=model)

    def remove(self, pair: Pair, keep: ReleasedModel | None = None) -> None:
        """Delete the cached models of a pair."""
        for model in self.cache.models():
            if model.pair == pair and model != keep:
                with self.cache.lock(model):
                    self.cache.discard(model)

    def _check_opens(self, model: ReleasedModel, folder: Path) -> None:
        """The registry has no checksum for a vocabulary, so it must at least be one, and have the weights' size."""
        try:
            with self._checking:
                open_model(folder)
        except NmtError as error:
            raise NmtError(
                Message(f"The model for {model} from {self.host.address} cannot be used: ", error.problem),
                "If that is a mirror, copy the model's files to it again. Otherwise, upgrade nmt.",
            ) from error


def _route_at_hand(
    source: str, target: str, pairs: Collection[Pair], models: dict[Pair, ReleasedModel]
) -> tuple[ReleasedModel, ...]:
    """The best route among `pairs`, if there is one and `models` has all of it. Otherwise this is empty."""
    try:
        route = find_route(source, target, pairs)
    except NmtError:
        return ()
    return tuple(models[pair] for pair in route) if all(pair in models for pair in route) else ()


def _by_pair(models: list[ReleasedModel]) -> dict[Pair, ReleasedModel]:
    return {model.pair: model for model in models}
