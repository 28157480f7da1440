"""A file that can be read any number of times, wherever it lies: on disk, in a pipe, or inside archives."""

import functools
import itertools
import logging
import os
import re
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from nmt.errors import MessageLike, NmtError
from nmt.text import streams
from nmt.text.decoding import TextDecoder
from nmt.text.lines import split_lines, unify_line_ends

log = logging.getLogger(__name__)

MOST_MEMBERS = 20_000
SAMPLE = 1 << 16  # characters by which a format is recognised

_NOT_DATA = re.compile(
    r"(^|/)(readme|licen[sc]e|copying|notice|_about)(\.(txt|text|rst|html?|rtf))?$|\.(md|pdf|ids|scores|dtd|pyc?)$",
    re.I,
)
_DECLARED = re.compile(
    rb"""(?:<\?xml[^>]{0,80}encoding|"Content-Type:[^"]{0,40}charset|\A\s*(?=<)(?s:.*?)<meta[^>]{0,80}charset)"""
    rb"""\s*=\s*["']?([\w.-]+)""",
    re.I,
)


@dataclass
class _NamedFile:
    """The file that the user named. Everything unpacked from it counts against its size."""

    name: str
    size: int
    encoding: str | None
    unpacked: int = 0
    members: int = 0


class InputFile:
    def __init__(
        self, name: str, raw: Callable[[], Iterator[bytes]], origin: _NamedFile, archive: "InputFile | None" = None
    ) -> None:
        self.name, self.archive, self._raw, self._origin = name, archive, raw, origin
        self.codec: str | None = None  # This is known once all the text was read, unless that was ASCII.
        self.is_quiet = False
        self._furthest = 0
        self._file: IO[bytes] | None = None
        self._warned: set[str] = set()

    def __str__(self) -> str:
        return self.name

    @property
    def outermost(self) -> "InputFile":
        return self.archive.outermost if self.archive else self

    def blocks(self) -> Iterator[bytes]:
        position = 0
        for block in streams.unpack(self._raw(), self.name, zips=False):
            position += len(block)
            self._origin.unpacked += max(0, position - self._furthest)
            self._furthest = max(position, self._furthest)
            streams.check_expansion(self._origin.name, self._origin.size, self._origin.unpacked)
            yield block

    def texts(self) -> Iterator[str]:
        """The text, in pieces that end anywhere."""
        decoder = TextDecoder(self.name, encoding=self._origin.encoding, declared=self.declared, warn=self.warn)
        yield from decoder.decode(self.blocks())
        self.codec = decoder.codec

    @property
    def declared(self) -> str | None:
        """The encoding that XML, HTML or a catalogue names for itself."""
        found = _DECLARED.search(self.head)
        return found[1].decode() if found else None

    def batches(self) -> Iterator[list[str]]:
        return split_lines(self.texts(), self.name)

    def lines(self) -> Iterator[str]:
        return itertools.chain.from_iterable(self.batches())

    @functools.cached_property
    def head(self) -> bytes:
        return streams.peek(self.blocks(), 4096)[0][:4096]

    def sample(self) -> str:
        start = ""
        for piece in unify_line_ends(self.texts()):
            start += piece
            if len(start) >= SAMPLE:
                break
        return start[:SAMPLE]

    def seekable(self) -> IO[bytes]:
        """The unpacked bytes as a file, for the formats that keep their index at the end."""
        if self._file is None:
            self._file = streams.spool(self.blocks(), self.name)
            weakref.finalize(self, self._file.close)
        return self._file

    def warn(self, message: MessageLike) -> None:
        """Say a thing once, however often the file is read."""
        if not self.is_quiet and str(message) not in self._warned:
            self._warned.add(str(message))
            log.warning(message)

    def members(self, depth: int = 0) -> Iterator["InputFile"]:
        """The files inside, if this is a zip archive other than a workbook; else itself."""
        if not self.head.startswith(streams.ZIP_MAGIC):
            yield self
            return
        if depth == streams.MOST_LAYERS:
            raise streams.too_many_layers(self._origin.name)
        archive = streams.open_zip(self.seekable(), self.name)
        if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
            yield self
            return
        self._origin.members += len(archive.infolist())
        if self._origin.members > MOST_MEMBERS:
            raise NmtError(f"{self._origin.name} holds more than {MOST_MEMBERS:,} files.", "Unpack those you need.")
        for member in streams.zip_members(archive):
            if not _NOT_DATA.search(member.filename):
                name = f"{self.name}/{member.filename}"
                raw = functools.partial(streams.member_blocks, archive, member, name)
                yield from InputFile(name, raw, self._origin, self).members(depth + 1)


def open_inputs(path: Path | InputFile, encoding: str | None) -> list[InputFile]:
    """The file, or the files inside it if it is an archive. A folder is read as an archive is."""
    if isinstance(path, InputFile):
        return [path]
    if str(path) == "-" or not path.is_dir():
        return list(open_input(path, encoding).members())
    folder = only_name(str(path))
    paths: list[Path] = []
    for parent, folders, names in os.walk(path):
        folders[:] = [name for name in folders if not streams.LITTER.search(f"{name}/x")]
        paths += [
            Path(parent, name) for name in names if not streams.LITTER.search(name) and not _NOT_DATA.search(name)
        ]
        if len(paths) > MOST_MEMBERS:
            raise NmtError(f"{path} holds more than {MOST_MEMBERS:,} files.", "Name those you need.")
    return [file for each in sorted(paths) if each.is_file() for file in open_input(each, encoding, folder).members()]


def only_name(name: str) -> InputFile:
    """Something that messages can name, and that has no bytes of its own."""
    return InputFile(name, lambda: iter(()), _NamedFile(name, 0, None))


def open_input(path: Path, encoding: str | None, folder: InputFile | None = None) -> InputFile:
    name = streams.name_of(path)
    with streams.opened(path) as stream:
        if str(path) == "-" or not path.is_file():
            return spooled(name, streams.raw_blocks(stream, name), encoding, folder)
        size = stream.seek(0, os.SEEK_END)

    def raw() -> Iterator[bytes]:
        with streams.opened(path) as stream:
            yield from streams.raw_blocks(stream, name)

    return InputFile(name, raw, _NamedFile(name, size, encoding), folder)


def spooled(
    name: str, blocks: Iterator[bytes], encoding: str | None = None, folder: InputFile | None = None
) -> InputFile:
    """For what can be read only once."""
    copy = streams.spool(blocks, name)
    size = copy.seek(0, os.SEEK_END)

    def raw() -> Iterator[bytes]:
        return (os.pread(copy.fileno(), streams.BLOCK, start) for start in range(0, size, streams.BLOCK))

    file = InputFile(name, raw, _NamedFile(name, size, encoding), folder)
    weakref.finalize(file, copy.close)
    return file
