"""Lets short requests to a small model go through the pipeline together.

For such a model, a thread and a call of the translator cost more than translating a sentence does. Everything here runs
on the event loop, so nothing needs a lock.
"""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

Key = TypeVar("Key", bound=Hashable)

MAX_GROUP_CHARACTERS = 1000  # A request waits for the longest sentence of its group, so groups are kept small.


class _Request(NamedTuple):
    texts: list[str]
    future: asyncio.Future[list[Any]]  # It is cancelled if the client leaves.


@dataclass
class _Group:
    requests: list[_Request] = field(default_factory=list)
    characters: int = 0
    task: asyncio.Task[None] | None = None


class TextGroups(Generic[Key]):
    """Gathers the texts that arrive in one turn of the event loop. So none waits, and groups grow with the load."""

    def __init__(self, translate: Callable[[Key, list[str]], Awaitable[list[Any]]]) -> None:
        """`translate` returns a result for each text. Requests share a call of it if their keys are equal."""
        self._translate = translate
        self._gathering: dict[Key, _Group] = {}

    async def translate(self, key: Key, texts: list[str]) -> list[Any]:
        """Cancelling this ends the group's work, once no other request waits for it."""
        characters = sum(map(len, texts)) + len(texts)
        group = self._gathering.get(key)
        if group is None or group.characters + characters > MAX_GROUP_CHARACTERS:
            group = self._gathering[key] = _Group()
            group.task = asyncio.create_task(self._start(key, group))
        future = asyncio.get_running_loop().create_future()
        group.requests.append(_Request(texts, future))
        group.characters += characters
        try:
            return await future
        except asyncio.CancelledError:
            if group.task and all(request.future.done() for request in group.requests):
                self._stop_gathering(key, group)
                group.task.cancel()
            raise

    def _stop_gathering(self, key: Key, group: _Group) -> None:
        if self._gathering.get(key) is group:
            del self._gathering[key]

    async def _start(self, key: Key, group: _Group) -> None:
        self._stop_gathering(key, group)
        await self._run(key, group.requests)

    async def _run(self, key: Key, requests: list[_Request]) -> None:
        """If the call fails, each request is tried alone, so that an error or a delay reaches only its own."""
        requests = [request for request in requests if not request.future.done()]
        if not requests:
            return
        try:
            results = iter(await self._translate(key, [text for request in requests for text in request.texts]))
        except Exception as error:
            if len(requests) > 1:
                await asyncio.gather(*(self._run(key, [request]) for request in requests))
            elif not requests[0].future.done():
                requests[0].future.set_exception(error)
            return
        for texts, future in requests:
            own_results = [next(results) for _ in texts]
            if not future.done():
                future.set_result(own_results)
