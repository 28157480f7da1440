"""An ordered map over every core.

The standard pools do not fit. Forking is unsafe beside threads, spawning runs the caller's script again, and their
workers outlive a killed parent. These end as soon as their connection closes.
"""

import os
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain, cycle, islice
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import TypeVar

from nmt.errors import Argument, Message, NmtError

Item = TypeVar("Item")
Result = TypeVar("Result")

_WORTH_STARTING = 5  # fewer items are done before the workers would be up


def ordered_map(function: Callable[[Item], Result], items: Iterable[Item], cores: int) -> Iterator[tuple[Item, Result]]:
    """Yield each item with its result, reading only a little ahead. Each worker gets its own copy of `function`."""
    items = iter(items)
    first = list(islice(items, _WORTH_STARTING))
    if cores == 1 or len(first) < _WORTH_STARTING:
        yield from ((item, function(item)) for item in chain(first, items))
        return
    with ExitStack() as stack:
        workers = [stack.enter_context(_worker(function)) for _ in range(cores)]
        pending: deque[tuple[Item, Future[Result]]] = deque()
        for item, submit in zip(chain(first, items), cycle(workers)):
            pending.append((item, submit(item)))
            if len(pending) > 2 * cores:
                yield pending[0][0], pending.popleft()[1].result()
        yield from ((item, future.result()) for item, future in pending)


@contextmanager
def _worker(function: Callable[[Item], Result]) -> Iterator[Callable[[Item], Future[Result]]]:
    """A process, and a thread of ours that waits on it."""

    def call(item: Item) -> Result:
        try:
            ours.send(item)
            return ours.recv()
        except (OSError, EOFError) as error:
            raise NmtError(
                "A worker ended early, perhaps for lack of memory.", Message("Try fewer ", Argument("threads"), ".")
            ) from error

    ours, theirs = Pipe()
    start = f"import sys; sys.path.append({str(Path(__file__).parents[2])!r}); import {__name__} as w; w._serve()"
    command, env = [sys.executable, "-P", "-c", start], {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
    with theirs:  # in a group of its own, since Ctrl-C is for the parent to handle
        process = subprocess.Popen(command, stdin=theirs.fileno(), env=env, process_group=0)
    with ours, process, ThreadPoolExecutor(1) as thread:
        try:
            thread.submit(ours.send, function)
            yield lambda item: thread.submit(call, item)
        finally:
            process.kill()


def _serve() -> None:
    with Connection(sys.stdin.fileno()) as parent, suppress(EOFError, OSError):
        function = parent.recv()
        while True:
            parent.send(function(parent.recv()))
