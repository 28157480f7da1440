"""What every command prints through: results go to stdout as UTF-8, and everything else goes to stderr.

rich takes long to import, so it is loaded only once there is something for it to draw.
"""

import functools
import logging
import os
import re
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from nmt.cli.wording import WORDING
from nmt.errors import Message, NmtError
from nmt.system import Progress
from nmt.system.outputs import is_disk_full
from nmt.text.lines import read_batches

if TYPE_CHECKING:
    from rich.console import Console

SECONDS_BETWEEN_PLAIN_LINES = 10

_CONTROLS_BUT_NEWLINE = "\x00-\x09\x0b-\x1f\x7f-\x9f"
_SEPARATORS_AND_BIDI_CONTROLS = "\u2028-\u202e\u2066-\u2069"
_SURROGATES = "\ud800-\udfff"  # These stand for the bytes of a file name that could not be decoded.
_UNPRINTABLE = re.compile(f"[{_CONTROLS_BUT_NEWLINE}{_SEPARATORS_AND_BIDI_CONTROLS}{_SURROGATES}]")

_PROMPT = "> "
_MAX_TYPED_BYTES = 4095 if sys.platform == "linux" else 1023  # Without readline, a terminal cuts a line off here.
_UNLIMITED_WIDTH = 10_000
_COLOR_VARIABLES = ("FORCE_COLOR", "TTY_COMPATIBLE")  # These can make rich treat any stream as a terminal.


@functools.cache
def console() -> "Console":
    """The one rich console on standard error, which messages and progress bars share."""
    from rich.console import Console

    class StderrConsole(Console):
        def on_broken_pipe(self) -> None:
            """Fall silent and go on, where rich would exit. The work matters even if no one reads the messages."""
            self.quiet = True

    return StderrConsole(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def printable(text: str) -> str:
    """Escape the characters that a terminal would obey."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def print_message(message: str, style: str | None = None) -> None:
    """Write a line for the user to standard error. `style` is one of rich's, such as `bold`."""
    text = printable(message)
    try:
        if _messages_need_rich():
            console().print(text, style=style)
        elif sys.stderr is not None:
            sys.stderr.write(f"{text}\n")
            sys.stderr.flush()
    except BrokenPipeError:
        console().on_broken_pipe()
    except OSError:  # The messages' disk may be full, and that of the work another.
        _discard_output(sys.stderr)


def _discard_output(stream: TextIO) -> None:
    """Lead a stream that has failed to nowhere. What is left in its buffer would otherwise fail again at the exit."""
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


def _messages_need_rich() -> bool:
    """Whether rich might write a message as anything but its plain text."""
    # Once the console exists, it may be drawing a bar that a message must go above, or it may have fallen silent.
    console_exists = console.cache_info().currsize > 0
    return console_exists or _stderr_is_terminal() or any(name in os.environ for name in _COLOR_VARIABLES)


def print_warning(message: str) -> None:
    print_message(f"Warning: {message}", "yellow")


def print_result(line: str) -> None:
    """Write one line of results to standard output, unescaped and in UTF-8 whatever the locale."""
    with writing_results():
        sys.stdout.buffer.write(line.encode(errors="backslashreplace") + b"\n")
        sys.stdout.buffer.flush()


@contextmanager
def writing_results() -> Iterator[None]:
    """Name standard output as the place if its disk is full. The system's own error names none."""
    try:
        yield
    except OSError as error:
        if error.filename or not is_disk_full(error):
            raise
        _discard_output(sys.stdout)
        problem = f"Could not write standard output: {error.strerror}."
        raise NmtError(problem, "Make room, or send it to another place.") from error


@contextmanager
def noting_replacement(out: Path) -> Iterator[None]:
    """Say so if the block has replaced a file that was not empty, since a slip of the hand may have named it."""
    old_size = os.path.getsize(out) if os.path.isfile(out) else 0
    yield
    if old_size:
        print_message(f"Replaced {out}, which held {old_size:,} bytes.")


def print_table(rows: Iterable[Sequence[str]], header: Sequence[str] = ()) -> None:
    """Write results as aligned columns. They wrap only on a terminal that is too narrow for them."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    text_rows = [[Text(printable(cell)) for cell in row] for row in rows]
    column_titles = header or [""] * max(map(len, text_rows), default=0)
    table = Table(box=None, show_header=bool(header), pad_edge=False)
    for title in column_titles:
        table.add_column(Text(printable(title)), overflow="fold")
    for row in text_rows:
        table.add_row(*row)

    stdout_console = Console(width=None if sys.stdout.isatty() else _UNLIMITED_WIDTH)
    with writing_results(), stdout_console.capture() as capture:
        stdout_console.print(table)
    for line in capture.get().rstrip("\n").split("\n"):
        print_result(line.rstrip())


@contextmanager
def progress() -> Iterator[Progress]:
    """Yield a callback `(stage, done, total)` that draws a bar on a terminal, and writes plain lines elsewhere."""
    if _stderr_is_terminal():
        with _progress_bar() as update:
            yield update
    else:
        yield _progress_lines()


def _stderr_is_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


def _progress_lines() -> Progress:
    """A progress callback that writes a line every few seconds, which suits a log file."""
    last_printed = time.monotonic()

    def update(stage: str, done: int, total: int | None) -> None:
        nonlocal last_printed
        if time.monotonic() - last_printed <= SECONDS_BETWEEN_PLAIN_LINES:
            return
        last_printed = time.monotonic()
        if total:
            print_message(f"{stage}: {done / total:.0%}")
        elif done:
            print_message(f"{stage}: {done:,}")
        else:
            print_message(stage)

    return update


@contextmanager
def _progress_bar() -> Iterator[Progress]:
    """Yield a progress callback that draws one bar, which starts again with each stage and vanishes at the end."""
    from rich import progress as rich_progress

    bar = rich_progress.Progress(
        rich_progress.TextColumn("{task.description}", markup=False),
        rich_progress.BarColumn(),
        rich_progress.TaskProgressColumn(),
        rich_progress.TimeRemainingColumn(),
        console=console(),
        transient=True,
        redirect_stdout=False,
    )

    def update(stage: str, done: int, total: int | None) -> None:
        if not bar.tasks or bar.tasks[0].fields["stage"] != stage:
            for task in bar.task_ids:
                bar.remove_task(task)
            bar.add_task("", total=total, stage=stage)
        label = f"{stage}: {done:,}" if done and not total else stage
        bar.update(bar.task_ids[0], description=printable(label), completed=done, total=total)

    with bar:
        yield update


def prompt_for_lines(encoding: str | None) -> Iterator[list[str]]:
    """Yield the lines that the user types, in batches, until the input ends."""
    print_message("Type a sentence and press Enter. Ctrl-D ends.")
    # With readline a line can be edited and be of any length, but readline needs standard output to echo on.
    if not encoding and sys.stdout and sys.stdout.isatty() and find_spec("readline"):
        yield from _prompt_with_readline()
    else:
        yield from _prompt_without_readline(encoding)
    print_message("")


def _prompt_with_readline() -> Iterator[list[str]]:
    import readline  # noqa: F401 - `input` uses it once it is loaded.

    sys.stdin.reconfigure(errors="replace")  # type: ignore[union-attr]
    with suppress(EOFError):
        while True:
            yield [input(_PROMPT)]


def _prompt_without_readline(encoding: str | None) -> Iterator[list[str]]:
    console().print(_PROMPT, end="")
    for lines in read_batches(Path("-"), encoding=encoding, errors="replace"):
        if any(len(line.encode()) >= _MAX_TYPED_BYTES for line in lines):
            print_warning(f"The terminal cuts a line off at {_MAX_TYPED_BYTES:,} bytes. Put longer ones in a file.")
        yield lines
        console().print(_PROMPT, end="")


class _LogHandler(logging.Handler):
    """Prints log records in the words of the command line."""

    def emit(self, record: logging.LogRecord) -> None:
        text = WORDING.render(record.msg) if isinstance(record.msg, Message) else record.getMessage()
        if record.levelno >= logging.WARNING:
            print_warning(text)
        else:
            print_message(text)


@contextmanager
def showing_log() -> Iterator[None]:
    """Show the notes and warnings that the library sends to the `nmt` logger."""
    logger = logging.getLogger("nmt")
    handler = _LogHandler()
    previous_level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(previous_level)
