"""Leaving the host program's environment variables as they were."""

import os
from collections.abc import Iterator
from contextlib import contextmanager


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
