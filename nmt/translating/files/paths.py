"""The files of a translation job: checked and counted before the model loads, and written whole."""

import bz2
import gzip
import logging
import lzma
import os
import stat
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from itertools import islice
from pathlib import Path
from typing import IO, Any

from nmt.documents.recognition import recognize
from nmt.errors import Argument, Message, NmtError
from nmt.system.outputs import atomic_file
from nmt.text.lines import read_lines
from nmt.text.normalizing import normalize
from nmt.text.streams import name_of, opened, peek, raw_blocks, unpack
from nmt.text.words import INVISIBLE

STANDARD = Path("-")
_COMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": lambda file: gzip.GzipFile("", "wb", 6, file, mtime=0),
    ".bz2": lambda file: bz2.open(file, "wb"),  # noqa: SIM115
    ".xz": lambda file: lzma.open(file, "wb"),  # noqa: SIM115
}


def is_standard_output(out: Path) -> bool:
    return out == STANDARD or _same(out, sys.stdout)  # as /dev/stdout is


def check_files(source: Path, force: list[Path], out: Path | None) -> None:
    """Refuse at once what would fail, or destroy an input, only after the model has loaded."""
    if [source, *force].count(STANDARD) > 1:
        raise NmtError(
            "Two texts cannot both be standard input, which is read only once.", "Name a file for one of them."
        )
    if not out and sys.stdout is None:
        raise NmtError("Standard output is closed.", Message("Name a file with ", Argument("out"), "."))
    for path in (source, *force):
        if path == STANDARD and sys.stdin is None:
            raise NmtError("Standard input is closed.", "Name a file instead.")
        if path != STANDARD and not path.exists():
            raise NmtError(f"{path} does not exist.", "Name a file, or send the text to standard input.")
        if path != STANDARD and path.is_dir():
            raise NmtError(
                f"{path} is a folder.", Message("Name a text file, or give a model as ", Argument("model", path), ".")
            )
        if not out and _is_regular(path) and _same(path, sys.stdout):
            raise NmtError("Standard output goes to the file that is also the input. Send it to another file.")


def tables(options: Mapping[str, Any]) -> list[Path]:
    """The files among the options of a search."""
    return [Path(given) for name in ("glossary", "memory") if isinstance(given := options.get(name), str | os.PathLike)]


def count_lines(source: Path, force: list[Path], encoding: str | None, chunks: Iterator[list[str]]) -> int | None:
    """Read regular files ahead, so that a fault near their end costs no work. A pipe can be read only once."""
    paths = [source, *force]
    if not all(map(_is_regular, paths)):
        return None
    with ExitStack() as stack:
        if any(_same(path, STANDARD) for path in paths):  # /dev/stdin may share its position
            stack.callback(sys.stdin.buffer.seek, sys.stdin.buffer.tell())
        reader = logging.getLogger("nmt.text")
        stack.callback(reader.setLevel, reader.level)
        reader.setLevel(logging.ERROR)  # the second reading gives the warnings
        return sum(len(lines) for lines, *_ in paired(chunks, force, encoding))


def paired(chunks: Iterator[list[str]], paths: list[Path], encoding: str | None) -> Iterator[list[list[str]]]:
    """Each chunk, then as many lines of each of `paths`. They may differ only in the blank lines at their end."""
    rows: Iterator[list[list[str]]] = ([chunk] for chunk in chunks)
    for path in paths:
        rows = _with_lines_of(path, rows, encoding)
    return rows


def _with_lines_of(path: Path, rows: Iterator[list[list[str]]], encoding: str | None) -> Iterator[list[list[str]]]:
    targets, source_count, target_count = read_lines(path, encoding=encoding), 0, 0

    def mismatch() -> NmtError:
        counts = source_count + sum(len(row[0]) for row in rows), target_count + sum(1 for _ in targets)
        return NmtError(
            f"The input has {counts[0]:,} lines, but {name_of(path)} has {counts[1]:,}.", "Give one for each."
        )

    for sources, *earlier in rows:
        given = list(islice(targets, len(sources)))
        source_count, target_count = source_count + len(sources), target_count + len(given)
        if any(map(normalize, sources[len(given) :])):
            raise mismatch()
        yield [sources, *earlier, given + [""] * (len(sources) - len(given))]
    for extra in targets:
        target_count += 1
        if normalize(extra):
            raise mismatch()


@contextmanager
def writing(out: Path | None) -> Iterator[Callable[[bytes], object]]:
    """A file is written whole or not at all, and compressed if its name says so. Standard output gets each part now."""
    if out is None:
        yield _to_standard_output
        return
    with atomic_file(out) as plain, _COMPRESSORS.get(out.suffix.lower(), nullcontext)(plain) as file:
        yield file.write


def holds_text(path: Path | None) -> bool:
    """Whether this is a file with more than white space in it."""
    if path is None or not _is_regular(path):
        return False
    with suppress(NmtError), opened(path) as file:
        blocks = unpack(raw_blocks(file, str(path)), str(path))
        return not all(INVISIBLE.fullmatch(block.decode(errors="replace")) for block in blocks)
    return True


def recognize_file(path: Path) -> str | None:
    """What a file begins as, whatever its name."""
    with suppress(NmtError), opened(path) as file:
        head, _ = peek(unpack(raw_blocks(file, str(path)), str(path)), 1 << 16)
        return recognize(head.decode("ascii", "ignore").replace("\0", "").replace("\r", ""))
    return None


def _to_standard_output(content: bytes) -> None:
    sys.stdout.buffer.write(content)
    sys.stdout.buffer.flush()


def _status(file: Path | IO[str]) -> os.stat_result | None:
    """None for a path that is new, and for a stream that is closed or no file at all. `-` is standard input."""
    file = sys.stdin if file == STANDARD else file
    with suppress(OSError, ValueError, AttributeError):
        return file.stat() if isinstance(file, Path) else os.fstat(file.fileno())
    return None


def _same(one: Path, other: Path | IO[str]) -> bool:
    first, second = _status(one), _status(other)
    return bool(first and second and os.path.samestat(first, second))


def _is_regular(path: Path) -> bool:
    status = _status(path)
    return status is not None and stat.S_ISREG(status.st_mode)
