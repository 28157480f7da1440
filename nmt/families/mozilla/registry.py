"""Finding the models that Firefox ships for two languages, and getting them onto this machine."""

import logging
import threading
from dataclasses import replace
from functools import partial
from pathlib import Path

from nmt.errors import Message, NmtError
from nmt.families.loading import open_model
from nmt.families.mozilla.cache import ModelCache
from nmt.families.mozilla.host import ModelHost
from nmt.families.mozilla.listing import ReleasedModel
from nmt.families.mozilla.routing import Pair, check_language, find_route
from nmt.store.models import TrainedModel
from nmt.system import Progress, ignore_progress
from nmt.system.disks import check_disk_space, format_size

log = logging.getLogger(__name__)


class Registry:
    """The models of Mozilla's host, or of a `mirror`, which is a URL or a folder. Several threads may use it at once.

    A cached model is used without a request, even if the host has a newer one by now. Only `update` replaces it.
    """

    def __init__(self, mirror: str | Path | None = None) -> None:
        self.host = ModelHost(mirror)
        self.cache = ModelCache(self.host.address)
        self._released: dict[Pair, ReleasedModel] | None = None
        self._lock = threading.Lock()

    def route(self, source: str, target: str) -> tuple[ReleasedModel, ...]:
        """One model for the pair, or else the two that go through English."""
        check_language("source", source)
        check_language("target", target)
        cached = self.cached()
        # The saved listing shows whether a cached model is the best match, or only the nearest one at hand.
        known = (self._released or _by_pair(self.cache.read_listing())) | cached
        try:
            pairs = find_route(source, target, known)
            if all(pair in cached for pair in pairs):
                return tuple(cached[pair] for pair in pairs)
        except NmtError:
            pass  # The host may have the pair by now.
        models = self.released(or_saved=True) | cached
        return tuple(models[pair] for pair in find_route(source, target, models))

    def released(self, *, or_saved: bool = False) -> dict[Pair, ReleasedModel]:
        """What the host offers, which is asked once. With `or_saved`, its last answer will do if it gives none."""
        with self._lock:
            if self._released is None:
                try:
                    models, content = self.host.fetch_listing()
                    self.cache.save_listing(content)
                except NmtError as error:
                    models = self.cache.read_listing() if or_saved else []
                    if not models:
                        raise
                    log.warning(Message(error.problem, " Using the copy from before."))
                self._released = _by_pair(models)
            return self._released

    def cached(self) -> dict[Pair, ReleasedModel]:
        """The model of each pair that was downloaded last."""
        return _by_pair(self.cache.models())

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
            open_model(folder)
        except NmtError as error:
            raise NmtError(
                Message(f"The model for {model} from {self.host.address} cannot be used: ", error.problem),
                "If that is a mirror, copy the model's files to it again. Otherwise, upgrade nmt.",
            ) from error


def _by_pair(models: list[ReleasedModel]) -> dict[Pair, ReleasedModel]:
    return {model.pair: model for model in models}
