"""A call of the model as a value, so that a server can merge the work of several requests, or cut it into slices."""

from collections.abc import Callable
from contextlib import closing
from typing import Any, Literal, NamedTuple

from nmt.engines.generator import Generator
from nmt.errors import Argument, Message, NmtError


class ModelCall(NamedTuple):
    """A method of a `Generator`, with all its arguments except the items to run it on.

    The items of equal calls may share a batch, because the result for an item does not depend on the other items.
    """

    generator: Generator
    method: Literal["search", "score", "attend"]
    arguments: tuple[Any, ...] = ()  # These follow the items.

    def __call__(self, items: list[Any], on_batch: Callable[[int], None] | None = None) -> dict[Any, Any]:
        """The result for each item. After every batch, `on_batch` is called with the number of finished items."""
        results: dict[Any, Any] = {}
        method = getattr(self.generator, self.method)
        try:
            with closing(method(items, *self.arguments)) as batches:
                for batch in batches:
                    results.update(batch)
                    if on_batch and batch:
                        on_batch(len(results))
        except MemoryError as error:
            raise _memory_error(self.generator.engine.device) from error
        return results


def _memory_error(device: str) -> NmtError:
    if device == "cpu":
        advice = Message("Lower ", Argument("beam"), " or ", Argument("threads"), ".")
        return NmtError("Translating ran out of memory on cpu.", advice)
    advice = Message("Free some of its memory, lower ", Argument("beam"), ", or give ", Argument("device", "cpu"), ".")
    return NmtError(f"Translating ran out of memory on {device}, even for a single sentence.", advice)


# A runner takes a call and its items, and returns what `call(items)` would.
CallRunner = Callable[[ModelCall, list[Any]], dict[Any, Any]]
