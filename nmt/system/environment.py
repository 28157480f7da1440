"""Environment variables: those of the host program, which stay as they were, and those of our own processes."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager


def child_environment() -> dict[str, str]:
    """The environment in which another Python imports what this one does, such as an edited copy of nmt."""
    return os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}


@contextmanager
def restoring_variable(name: str) -> Iterator[None]:
    """On leaving, give an environment variable the value that it had on entering, or remove it if it had none."""
    before = os.environ.get(name)
    try:
        yield
    finally:
        if before is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = before
