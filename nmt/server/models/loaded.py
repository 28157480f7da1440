"""A model with the threads of its batches, and how much memory that takes."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from nmt.engines.compiled.engine import CompiledEngine
from nmt.server.batching import Batcher
from nmt.server.runner import ModelQueues
from nmt.translating.translator import Translator

# These cover a piece in SentencePiece's tables and in Python's, and the pipeline's caches of words when they are full.
_BYTES_PER_PIECE = 400
_PIPELINE_BYTES = 8_000_000
_BYTES_PER_THREAD = 200_000
# Until a model is loaded, only the number of its parameters is known.
_USUAL_PIECES = 32_000
_MIN_WORKSPACE_BYTES = 26_000_000
_BATCHERS = 2


class ModelOnDemand(NamedTuple):
    """A model that is loaded only while there is room for it."""

    name: str  # Clients see this.
    parameters: int
    precision: str
    fetch: Callable[[], object]  # This puts the model's files on the disk, if they are not there.
    load: Callable[[], Translator]

    def estimate(self, batches: int = 1) -> int:
        """The bytes that it is likely to hold once it has run this many batches at a time. Loading takes no more."""
        pieces = min(_USUAL_PIECES, self.parameters // 500)
        workspace = _MIN_WORKSPACE_BYTES + 3 * self.parameters // 2
        return _fixed_bytes(self.parameters, self.precision, pieces, _BATCHERS * batches) + batches * workspace

    def max_workers(self, threads: int, limit: int) -> int:
        """As many workers for each batcher as half of the limit has room for, since a route may have two models."""
        fitting = (count for count in range(threads, 1, -1) if 2 * self.estimate(_BATCHERS * count) <= limit)
        return next(fitting, 1)


class LoadedModel:
    def __init__(self, translator: Translator, workers: int, on_join: Callable[[int], None]) -> None:
        self.profile = profile = translator.profile
        self.is_small = translator.engine.is_small
        self._engine = translator.engine
        # The compiled core runs batches side by side. Torch shares one batch among all its threads.
        is_compiled = translator.precision == "int8"
        new_batcher = partial(Batcher, translator.generator, on_join=on_join)
        quick = new_batcher(workers=workers if is_compiled else 1)
        self.queues = ModelQueues(quick, new_batcher(workers=workers) if is_compiled else quick)
        pieces = profile.config.vocab_size + (profile.config.source_vocab_size or 0)
        self._fixed_bytes = _fixed_bytes(profile.config.parameters, translator.precision, pieces, _BATCHERS * workers)

    @property
    def size(self) -> int:
        """The bytes that it holds at most, until its workspaces or its cache of neighbours grow."""
        return self._fixed_bytes + self._engine.cached_bytes

    def shrink(self) -> None:
        """Free the workspaces that only a heavy load needs. Requests may be running."""
        if isinstance(self._engine, CompiledEngine):
            self._engine.free_spare_workspaces()

    def close(self) -> None:
        """End the threads. Only the batches that are running are waited for."""
        for batcher in set(self.queues):
            batcher.close()


def _fixed_bytes(parameters: int, precision: str, pieces: int, threads: int) -> int:
    weights = parameters if precision == "int8" else 4 * parameters
    return weights + pieces * _BYTES_PER_PIECE + _PIPELINE_BYTES + threads * _BYTES_PER_THREAD
