"""Lets short requests to a small model go through the pipeline together.

For such a model, a thread and a call of the translator cost more than translating a sentence does. Everything here runs
on the event loop, so nothing needs a lock.
"""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)

MAX_GROUP_CHARACTERS = 1000  # A request waits for the longest sentence of its group, so groups are kept small.


@dataclass
class _Group:
    """The lines of some requests, and the futures that get their results."""

    requests: list[tuple[list[str], asyncio.Future[list[Any]]]] = field(default_factory=list)
    characters: int = 0


class LineGroups(Generic[Key]):
    """Gathers the lines that arrive in one turn of the event loop. So none waits, and groups grow with the load."""

    def __init__(self, translate: Callable[[Key, list[str]], Awaitable[list[Any]]]) -> None:
        """`translate` returns a result for each line. Requests share a call of it if their keys are equal."""
        self._translate = translate
        self._gathering: dict[Key, _Group] = {}
        self._tasks: set[asyncio.Task[None]] = set()  # The loop itself keeps no task alive.

    async def translate(self, key: Key, lines: list[str]) -> list[Any]:
        characters = sum(map(len, lines)) + len(lines)
        group = self._gathering.get(key)
        if group is None or group.characters + characters > MAX_GROUP_CHARACTERS:
            group = self._gathering[key] = _Group()
            task = asyncio.create_task(self._start(key, group))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        future = asyncio.get_running_loop().create_future()
        group.requests.append((lines, future))
        group.characters += characters
        return await future

    async def _start(self, key: Key, group: _Group) -> None:
        if self._gathering.get(key) is group:
            del self._gathering[key]
        await self._run(key, group.requests)

    async def _run(self, key: Key, requests: list[tuple[list[str], asyncio.Future[list[Any]]]]) -> None:
        """If the call fails, each request is tried alone, so that an error reaches only the request that caused it."""
        try:
            results = iter(await self._translate(key, [line for lines, _ in requests for line in lines]))
        except Exception as error:
            if len(requests) > 1:
                await asyncio.gather(*(self._run(key, [request]) for request in requests))
            elif not requests[0][1].done():
                requests[0][1].set_exception(error)
            return
        for lines, future in requests:
            own_results = [next(results) for _ in lines]
            if not future.done():  # Otherwise the client has left.
                future.set_result(own_results)
