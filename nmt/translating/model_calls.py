"""A call of the model as a value, so that a server can send it to another process, or merge it with other calls."""

from collections.abc import Callable
from contextlib import closing
from typing import Any, Literal, NamedTuple

from nmt.engines.generator import Generator
from nmt.errors import Argument, Message, NmtError

OnBatch = Callable[[int], None]  # After every batch, this is called with the number of finished items.


class ModelCall(NamedTuple):
    """A method of a `Generator`, with all its arguments except the items to run it on.

    The items of equal calls may share a batch, because the result for an item does not depend on the other items.
    """

    method: Literal["search", "score", "attend"]
    arguments: tuple[Any, ...] = ()  # These follow the items.


# A runner takes a call and its items, and returns the result for each item, as `run_call` does.
CallRunner = Callable[[ModelCall, list[Any], OnBatch | None], dict[Any, Any]]


def run_call(
    generator: Generator, call: ModelCall, items: list[Any], on_batch: OnBatch | None = None
) -> dict[Any, Any]:
    """Run the model in this thread, and return the result for each item."""
    results: dict[Any, Any] = {}
    method = getattr(generator, call.method)
    try:
        with closing(method(items, *call.arguments)) as batches:
            for batch in batches:
                results.update(batch)
                if on_batch and batch:
                    on_batch(len(results))
    except MemoryError as error:
        raise _memory_error(generator.engine.device) from error
    return results


def _memory_error(device: str) -> NmtError:
    if device == "cpu":
        advice = Message("Lower ", Argument("beam"), " or ", Argument("threads"), ".")
        return NmtError("Translating ran out of memory on cpu.", advice)
    advice = Message("Free some of its memory, lower ", Argument("beam"), ", or give ", Argument("device", "cpu"), ".")
    return NmtError(f"Translating ran out of memory on {device}, even for a single sentence.", advice)
