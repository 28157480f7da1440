"""How a job's calls of the model reach the batchers."""

import threading
from concurrent.futures import CancelledError, Future
from typing import Any, NamedTuple

from nmt.server.batching import Batcher
from nmt.translating.model_calls import ModelCall, OnBatch


class ModelQueues(NamedTuple):
    """The batchers of one model. Nothing long enters the quick one, so it always has room soon."""

    quick: Batcher
    other: Batcher


class SlowGroupError(Exception):
    """A job for several requests has used up its quick calls. One costly request is not to hold up the others."""


class QueueRunner:
    """The `CallRunner` of one job for one model. It blocks the job's thread while the call waits in a batcher."""

    def __init__(self, queues: ModelQueues, quick_tokens: int, is_group: bool) -> None:
        """The calls are quick ones until they add up to `quick_tokens`. Only a job that is no group's goes on then."""
        self._is_group = is_group
        self._queues = queues
        self._quick_tokens = quick_tokens
        self._is_cancelled = threading.Event()
        self._latest: Future | None = None

    def __call__(self, call: ModelCall, items: list[Any], _: OnBatch | None) -> dict[Any, Any]:
        if self._is_cancelled.is_set():
            raise CancelledError
        self._quick_tokens -= sum(len(item.source) for item in items)
        if call.method == "search":
            self._quick_tokens -= sum(len(item.prefix) for item in items)
        if self._is_group and self._quick_tokens < 0:
            raise SlowGroupError
        batcher = self._queues.quick if self._quick_tokens >= 0 else self._queues.other
        results = self._latest = batcher.submit(call, items)
        if self._is_cancelled.is_set():
            results.cancel()
        return results.result()

    def cancel(self) -> None:
        """Make the current call and any later one raise an error, which ends the job."""
        self._is_cancelled.set()
        if self._latest is not None:
            self._latest.cancel()
