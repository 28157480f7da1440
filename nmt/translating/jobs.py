"""A call of the model as a value, so that a caller can merge the work of several requests, or cut it into slices."""

from collections.abc import Callable
from contextlib import closing
from typing import Any, Literal, NamedTuple

from nmt.engines.generator import Generator
from nmt.errors import Argument, Message, NmtError


class Job(NamedTuple):
    """The items of equal jobs may share a batch. An item's result does not depend on the others."""

    generator: Generator
    method: Literal["search", "score", "attend"]
    arguments: tuple[Any, ...] = ()  # those after the items

    def __call__(self, items: list[Any], report: Callable[[int], None] = lambda done: None) -> dict[Any, Any]:
        found: dict[Any, Any] = {}
        try:
            with closing(getattr(self.generator, self.method)(items, *self.arguments)) as batches:
                for batch in batches:
                    found |= batch
                    report(len(found))
        except MemoryError as error:
            device = self.generator.engine.device
            raise NmtError(
                f"Translating ran out of memory on {device}.",
                Message("Lower ", Argument("beam"), " or ", Argument("threads"), "."),
            ) from error
        return found


JobRunner = Callable[[Job, list[Any]], dict[Any, Any]]  # stands in for `job(items)`
