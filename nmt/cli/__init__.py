"""The `nmt` command. Each command is one function in a module of its own, and imports torch only when it runs."""

import importlib
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, NoReturn

import typer

from nmt import __version__
from nmt.cli import terminal
from nmt.cli.options import flag
from nmt.cli.wording import WORDING
from nmt.errors import NmtError

COMMANDS = (
    "prepare",
    "train",
    "translate",
    "score",
    "sweep",
    "compare",
    "info",
    "attend",
    "plot",
    "average",
    "export",
    "serve",
    "models",
)

_SIGNAL_STATUS_BASE = 128  # A shell reports an end by signal N as the exit status 128 + N.


def main() -> None:
    """Run a command. An error that the user can put right becomes one message and exit status 1."""
    with terminal.showing_log(), _exiting_on_signals():
        try:
            _create_app(_commands_to_load())(prog_name="nmt")
        except NmtError as error:
            _fail(WORDING.render(error.message))
        except MemoryError:
            _fail("There is not enough memory. Free some, or raise this process's limit.")
        except OSError as error:
            prefix = f"{error.filename}: " if error.filename else ""
            _fail(f"{prefix}{error.strerror or error}.")


def __getattr__(name: str) -> typer.Typer:
    """Provide `app`, which has every command, without loading them all whenever this module is imported."""
    if name != "app":
        raise AttributeError(name)
    return _create_app(COMMANDS)


def _commands_to_load() -> Sequence[str]:
    """The command that is about to run, which keeps start-up short, or every command if the arguments name none."""
    if len(sys.argv) > 1 and sys.argv[1] in COMMANDS:
        return [sys.argv[1]]
    return COMMANDS


def _create_app(command_names: Sequence[str]) -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode="markdown")
    app.callback()(_global_options)
    for name in command_names:
        module = importlib.import_module(f"nmt.cli.{name}")
        app.command(name)(getattr(module, name))
    return app


def _print_version(requested: bool) -> None:
    if requested:
        terminal.print_result(f"nmt {__version__}")
        raise typer.Exit


def _global_options(
    version: Annotated[
        bool, flag("--version", "Print the version and exit.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """Train and run the Transformer of "Attention Is All You Need".

    Try it: `nmt prepare demo`, `nmt train demo`, `nmt translate`, `nmt score`.
    """


@contextmanager
def _exiting_on_signals() -> Iterator[None]:
    """Make SIGTERM and SIGHUP end a command by an exception, as Ctrl-C does, so that it removes its partial files."""
    unhandled = [signum for signum in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(signum) == signal.SIG_DFL]
    for signum in unhandled:
        signal.signal(signum, _exit_on_signal)
    try:
        yield
    finally:
        for signum in unhandled:
            signal.signal(signum, signal.SIG_DFL)


def _exit_on_signal(signum: int, frame: object) -> NoReturn:
    sys.exit(_SIGNAL_STATUS_BASE + signum)


def _fail(message: str) -> NoReturn:
    terminal.print_message(f"Error: {message}", "red")
    sys.exit(1)
