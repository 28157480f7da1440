"""The error a user sees."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

_FLAGS = {"overrides": "set", "start_from": "from", "references": "ref", "kind": "as"}  # The others are alike.
_on_command_line = False


class NmtError(Exception):
    """A problem the user can put right. The message names the place, the cause and the way out."""


def named(argument: str, value: object = None) -> str:
    """An argument as this user would write it: `n_best` and `n_best=4` in Python, `--n-best 4` on the command line."""
    if not _on_command_line:
        return f"`{argument}`" if value is None else f"`{argument}={value!r}`"
    flag = "--" + _FLAGS.get(argument, argument).replace("_", "-")
    if value is False:
        return f"--no-{flag[2:]}"
    return flag if value is None or value is True else f"{flag} {value}"


def on_command_line() -> bool:
    return _on_command_line


@contextmanager
def naming_flags(wanted: bool = True) -> Iterator[None]:
    """Within this, `named` gives flags."""
    global _on_command_line
    before, _on_command_line = _on_command_line, wanted
    try:
        yield
    finally:
        _on_command_line = before


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise NmtError(
            f"{purpose} needs {package}, which could not be imported ({error}). "
            f'Install it with `pip install {package}`, or with `pip install ".[{extra}]"` in the checkout.'
        ) from error
