"""The one way every command reads lines of text."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from nmt.errors import NmtError
from nmt.text import streams
from nmt.text.decoding import TextDecoder, log

LONGEST_LINE = 4_000_000  # characters; also bounds a cell, a segment and a JSON record

_SEPARATORS = "\r\x0b\x0c\x1c\x1d\x1e\x85\u2028\u2029"


def read_lines(path: Path, **options: Any) -> Iterator[str]:
    """The lines of a file, or of standard input for `-`, without their ends."""
    return itertools.chain.from_iterable(read_batches(path, **options))


def read_batches(path: Path, **options: Any) -> Iterator[list[str]]:
    """`stream_batches` for a file, or for standard input if the path is `-`."""
    with streams.opened(path) as file:
        yield from stream_batches(file, streams.name_of(path), is_pipe=not file.seekable(), **options)


def stream_batches(stream: IO[bytes], name: str, *, most: int = 10_000, **options: Any) -> Iterator[list[str]]:
    """Yield the lines that have arrived, at most `most` at a time, never seeking or waiting on a pipe for more.

    Compression and line ends are recognised, and the encoding by a `TextDecoder`, which takes the `options`.
    """
    blocks = streams.unpack(streams.raw_blocks(stream, name), name)
    yield from split_lines(TextDecoder(name, **options).decode(blocks), name, most)


def split_lines(texts: Iterator[str], name: str, most: int = 10_000) -> Iterator[list[str]]:
    """Cut text into batches of lines. Separators that do not end a line become spaces."""
    rest, count = "", 0
    for text in unify_line_ends(texts):
        if not count and "\r" in text and text.count("\r") > 3 * text.count("\n"):
            log.warning(f"{name} has both kinds of line end, CR and LF. Only LF ends a line; each CR is a space.")
        for separator in _SEPARATORS:
            if separator in text:
                text = text.replace(separator, " ")
        lines = text.split("\n")
        lines[0] = rest + lines[0]
        if "\ufeff" in text:  # where files that each had a mark were joined
            lines = [line.removeprefix("\ufeff") for line in lines]
        if len(lines[0]) > LONGEST_LINE:  # the others lie within one block
            raise too_long(f"{name}, line {count + 1}")
        rest = lines.pop()
        count += len(lines)
        for start in range(0, len(lines), most):
            yield lines[start : start + most]
    if rest and rest != "\x1a":  # the end-of-file mark of DOS
        yield [rest]


def too_long(place: str) -> NmtError:
    return NmtError(f"{place} is longer than {LONGEST_LINE:,} characters.", "Split the text into sentences.")


def unify_line_ends(texts: Iterator[str]) -> Iterator[str]:
    """Make every line end in LF. A lone CR ends lines only in text that has no LF at all, as on old Macs."""
    held = ""
    for text in texts:
        held += text
        if "\n" in text or len(held) > LONGEST_LINE:
            break
    old_mac = "\n" not in held
    returns = ""
    for text in itertools.chain([held], texts):
        if returns or "\r" in text:
            text = returns + text
            cut = max(len(text.rstrip("\r")), len(text) - 2)  # their LF may be in the next piece
            text, returns = text[:cut].replace("\r\n", "\n"), text[cut:]
            text = text.replace("\r", "\n") if old_mac else text.replace("\r\n", "\n")  # converted twice: CR CR LF
        yield text
    if returns:
        yield "\n" * (len(returns) if old_mac else 1)
