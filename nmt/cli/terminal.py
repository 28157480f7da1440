"""What every command prints through: results go to stdout as UTF-8, everything else to stderr.

rich takes long to import, so it is loaded only once there is something for it to draw.
"""

import functools
import logging
import re
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from nmt.cli.wording import WORDING
from nmt.errors import Message
from nmt.system import Progress
from nmt.text.lines import read_batches

if TYPE_CHECKING:
    from rich.console import Console

# Control characters but for the line break, the bidirectional overrides, and the surrogates of undecodable names.
_UNPRINTABLE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_LONGEST_TYPED = 4095 if sys.platform == "linux" else 1023  # bytes of a line that a terminal passes on by itself
SECONDS_BETWEEN_PLAIN_LINES = 10


@functools.cache
def console() -> "Console":
    from rich.console import Console

    class Patient(Console):
        def on_broken_pipe(self) -> None:
            """That no one reads our messages any more is no reason to drop the work."""
            self.quiet = True

    return Patient(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def say(message: str, style: str | None = None) -> None:
    console().print(printable(message), style=style)


def warn(message: str) -> None:
    say(f"Warning: {message}", "yellow")


def result(line: str) -> None:
    """Write one line of results, untouched, whatever the locale."""
    sys.stdout.buffer.write(line.encode(errors="backslashreplace") + b"\n")
    sys.stdout.buffer.flush()


def table(rows: Iterable[Sequence[str]], header: Sequence[str] = ()) -> None:
    """Write results as aligned columns. Only a terminal's width wraps them."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    grid = Table(box=None, show_header=bool(header), pad_edge=False)
    cells = [[Text(printable(cell)) for cell in row] for row in rows]
    for title in header or [""] * max(map(len, cells), default=0):
        grid.add_column(Text(printable(title)), overflow="fold")
    for row in cells:
        grid.add_row(*row)
    screen = Console(width=None if sys.stdout.isatty() else 10_000)
    with screen.capture() as drawn:
        screen.print(grid)
    for line in drawn.get().rstrip("\n").split("\n"):
        result(line.rstrip())


@contextmanager
def progress() -> Iterator[Progress]:
    """Yield a callback `(stage, done, total)`: a bar on a terminal, an occasional plain line elsewhere."""
    if not (sys.stderr and sys.stderr.isatty()):
        printed = time.monotonic()

        def tell(stage: str, done: int, total: int | None) -> None:
            nonlocal printed
            if time.monotonic() - printed > SECONDS_BETWEEN_PLAIN_LINES:
                printed = time.monotonic()
                say(f"{stage}: {done / total:.0%}" if total else f"{stage}: {done:,}" if done else stage)

        yield tell
        return
    from rich import progress as rich

    def draw(stage: str, done: int, total: int | None) -> None:
        if not bar.tasks or bar.tasks[0].fields["stage"] != stage:
            for task in bar.task_ids:
                bar.remove_task(task)
            bar.add_task("", total=total, stage=stage)
        label = stage if total or not done else f"{stage}: {done:,}"
        bar.update(bar.task_ids[0], description=printable(label), completed=done, total=total)

    title = rich.TextColumn("{task.description}", markup=False)
    columns = title, rich.BarColumn(), rich.TaskProgressColumn(), rich.TimeRemainingColumn()
    with rich.Progress(*columns, console=console(), transient=True, redirect_stdout=False) as bar:
        yield draw


def typed(encoding: str | None) -> Iterator[list[str]]:
    """Prompt for lines. Readline lets them be edited and be of any length, but needs standard output to echo on."""
    say("Type a sentence and press Enter. Ctrl-D ends.")
    if not encoding and sys.stdout and sys.stdout.isatty() and find_spec("readline"):
        import readline  # noqa: F401 - `input` uses it once it is loaded

        sys.stdin.reconfigure(errors="replace")  # type: ignore[union-attr]
        with suppress(EOFError):
            while True:
                yield [input("> ")]
    else:
        console().print("> ", end="")
        for lines in read_batches(Path("-"), encoding=encoding, errors="replace"):
            if any(len(line.encode()) >= _LONGEST_TYPED for line in lines):
                warn(f"The terminal cuts a line off at {_LONGEST_TYPED:,} bytes. Put longer ones in a file.")
            yield lines
            console().print("> ", end="")
    say("")


class _LogHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        text = WORDING.render(record.msg) if isinstance(record.msg, Message) else record.getMessage()
        if record.levelno >= logging.WARNING:
            warn(text)
        else:
            say(text)


@contextmanager
def showing_log() -> Iterator[None]:
    """Show the notes and warnings that the library sends to the `nmt` logger."""
    logger, handler = logging.getLogger("nmt"), _LogHandler()
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
