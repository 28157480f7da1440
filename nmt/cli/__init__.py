"""The `nmt` command. Each command is one function in a module of its own, and imports torch only when it runs."""

import importlib
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated

import typer

from nmt import __version__
from nmt.cli import terminal
from nmt.cli.options import flag
from nmt.cli.wording import WORDING
from nmt.errors import Argument as Argument
from nmt.errors import Call as Call
from nmt.errors import Hint as Hint
from nmt.errors import Message as Message
from nmt.errors import MessageLike as MessageLike
from nmt.errors import NmtError
from nmt.errors import Topic as Topic

COMMANDS = ("prepare", "train", "translate", "score", "compare", "info", "attend", "plot", "average", "export", "serve")


def _application(names: Sequence[str]) -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode="markdown")
    app.callback()(_options)
    for name in names:
        app.command(name)(getattr(importlib.import_module(f"nmt.cli.{name}"), name))
    return app


def __getattr__(name: str) -> typer.Typer:
    """`app` has every command. `main` loads only the one that runs, which keeps start-up short."""
    if name != "app":
        raise AttributeError(name)
    return _application(COMMANDS)


def _print_version(wanted: bool) -> None:
    if wanted:
        terminal.result(f"nmt {__version__}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, flag("--version", "Print the version and exit.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """Train and run the Transformer of "Attention Is All You Need".

    Try it: `nmt prepare demo`, `nmt train demo`, `nmt translate`, `nmt score`.
    """


@contextmanager
def _tidy_termination() -> Iterator[None]:
    """SIGTERM and a hang-up end a command as Ctrl-C does, by an exception, so that it removes its partial files."""
    numbers = [number for number in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(number) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


def main() -> None:
    """Run a command. What the user can put right becomes one message and exit status 1."""
    with terminal.showing_log(), _tidy_termination():
        try:
            _application([name for name in sys.argv[1:2] if name in COMMANDS] or COMMANDS)(prog_name="nmt")
        except NmtError as error:
            terminal.say(f"Error: {WORDING.render(error.message)}", "red")
            sys.exit(1)
        except MemoryError:
            terminal.say("Error: There is not enough memory. Free some, or raise this process's limit.", "red")
            sys.exit(1)
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            terminal.say(f"Error: {place}{error.strerror or error}.", "red")
            sys.exit(1)
