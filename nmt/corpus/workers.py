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

_MIN_ITEMS_FOR_WORKERS = 5  # Fewer items are done before the workers would be up.
_PENDING_PER_WORKER = 2


def ordered_map(function: Callable[[Item], Result], items: Iterable[Item], cores: int) -> Iterator[tuple[Item, Result]]:
    """Yield each item with its result, reading only a little ahead. Each worker gets its own copy of `function`."""
    items = iter(items)
    first_items = list(islice(items, _MIN_ITEMS_FOR_WORKERS))
    if cores == 1 or len(first_items) < _MIN_ITEMS_FOR_WORKERS:
        for item in chain(first_items, items):
            yield item, function(item)
        return
    with ExitStack() as stack:
        workers = [stack.enter_context(_worker(function)) for _ in range(cores)]
        pending: deque[tuple[Item, Future[Result]]] = deque()
        for item, submit in zip(chain(first_items, items), cycle(workers)):
            pending.append((item, submit(item)))
            if len(pending) > _PENDING_PER_WORKER * cores:
                oldest_item, future = pending.popleft()
                yield oldest_item, future.result()
        for item, future in pending:
            yield item, future.result()


@contextmanager
def _worker(function: Callable[[Item], Result]) -> Iterator[Callable[[Item], Future[Result]]]:
    """Start a worker process and a thread that waits on it, and yield a function that submits an item to them."""
    parent_end, child_end = Pipe()

    def call(item: Item) -> Result:
        try:
            parent_end.send(item)
            return parent_end.recv()
        except (OSError, EOFError) as error:
            advice = Message("Try fewer ", Argument("threads"), ".")
            raise NmtError("A worker ended early, perhaps for lack of memory.", advice) from error

    with child_end:
        process = _start_process(child_end)
    with parent_end, process, ThreadPoolExecutor(1) as thread:
        try:
            thread.submit(parent_end.send, function)
            yield lambda item: thread.submit(call, item)
        finally:
            process.kill()


def _start_process(connection: Connection) -> subprocess.Popen[bytes]:
    """Start a Python process that runs `_serve`, with the connection as its standard input."""
    package_parent = str(Path(__file__).parents[2])
    program = f"import sys; sys.path.append({package_parent!r}); import {__name__} as w; w._serve()"
    return subprocess.Popen(
        [sys.executable, "-P", "-c", program],
        stdin=connection.fileno(),
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
        process_group=0,  # The worker has a group of its own, since Ctrl-C is for the parent to handle.
    )


def _serve() -> None:
    """The program of a worker: receive a function, and apply it to each item until the connection closes."""
    with Connection(sys.stdin.fileno()) as parent, suppress(EOFError, OSError):
        function = parent.recv()
        while True:
            parent.send(function(parent.recv()))
