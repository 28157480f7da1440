"""Reading lines of text, in the one way that all of the package shares."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from nmt.errors import NmtError
from nmt.text import streams
from nmt.text.decoding import TextDecoder, log

MAX_LINE_LENGTH = 4_000_000  # This many characters also bound a cell, a segment and a JSON record.

_BATCH_LINES = 10_000
_OTHER_SEPARATORS = "\r\x0b\x0c\x1c\x1d\x1e\x85\u2028\u2029"  # `str.splitlines` would end a line at each of these.
_BYTE_ORDER_MARK = "\ufeff"
_DOS_END_OF_FILE = "\x1a"


def read_lines(path: Path, **options: Any) -> Iterator[str]:
    """The lines of a file, or of standard input for `-`, without their ends. See `stream_batches` for the options."""
    return itertools.chain.from_iterable(read_batches(path, **options))


def read_batches(path: Path, **options: Any) -> Iterator[list[str]]:
    """Yield the lines of a file, or of standard input for `-`, in batches. See `stream_batches` for the options."""
    with streams.open_binary(path) as file:
        yield from stream_batches(file, streams.display_name(path), is_pipe=not file.seekable(), **options)


def stream_batches(
    stream: IO[bytes], name: str, *, max_lines: int = _BATCH_LINES, **options: Any
) -> Iterator[list[str]]:
    """Yield the lines that have arrived, up to `max_lines` at a time, never seeking or waiting on a pipe for more.

    Compression and line ends are recognised, and so is the encoding, by a `TextDecoder` that takes the `options`.
    """
    blocks = streams.unpack(streams.raw_blocks(stream, name), name)
    yield from split_lines(TextDecoder(name, **options).decode(blocks), name, max_lines)


def split_lines(chunks: Iterator[str], name: str, max_lines: int = _BATCH_LINES) -> Iterator[list[str]]:
    """Cut chunks of text into batches of lines. Separators that do not end a line become spaces."""
    unfinished_line = ""
    line_count = 0
    for chunk in unify_line_ends(chunks):
        if line_count == 0 and "\r" in chunk and chunk.count("\r") > 3 * chunk.count("\n"):
            log.warning(f"{name} has both kinds of line end, CR and LF. Only LF ends a line; each CR is a space.")
        for separator in _OTHER_SEPARATORS:
            if separator in chunk:
                chunk = chunk.replace(separator, " ")
        lines = chunk.split("\n")
        lines[0] = unfinished_line + lines[0]
        if _BYTE_ORDER_MARK in chunk:  # Marks stand inside the text where files that each had one were joined.
            lines = [line.removeprefix(_BYTE_ORDER_MARK) for line in lines]
        if len(lines[0]) > MAX_LINE_LENGTH:  # The other lines lie within one block, so they are short enough.
            raise too_long_error(f"{name}, line {line_count + 1}")
        unfinished_line = lines.pop()
        line_count += len(lines)
        for start in range(0, len(lines), max_lines):
            yield lines[start : start + max_lines]
    if unfinished_line and unfinished_line != _DOS_END_OF_FILE:
        yield [unfinished_line]


def too_long_error(subject: str) -> NmtError:
    """The error for a line or another text, described by `subject`, that is longer than `MAX_LINE_LENGTH`."""
    return NmtError(f"{subject} is longer than {MAX_LINE_LENGTH:,} characters.", "Split the text into sentences.")


def unify_line_ends(chunks: Iterator[str]) -> Iterator[str]:
    """Make every line end in LF. A lone CR ends lines only in text that has no LF at all, as on old Macs."""
    first_chunk = ""
    for chunk in chunks:
        first_chunk += chunk
        if "\n" in chunk or len(first_chunk) > MAX_LINE_LENGTH:
            break
    cr_ends_lines = "\n" not in first_chunk

    held_crs = ""
    for chunk in itertools.chain([first_chunk], chunks):
        if held_crs or "\r" in chunk:
            chunk = held_crs + chunk
            # Up to two CRs at the end are held back, since their LF may be in the next chunk.
            cut = max(len(chunk.rstrip("\r")), len(chunk) - 2)
            held_crs = chunk[cut:]
            chunk = chunk[:cut].replace("\r\n", "\n")
            # A second pass is for text that was converted for Windows twice, whose lines end in CR CR LF.
            chunk = chunk.replace("\r" if cr_ends_lines else "\r\n", "\n")
        yield chunk
    if held_crs:
        yield "\n" * len(held_crs) if cr_ends_lines else "\n"
