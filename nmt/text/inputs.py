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
from nmt.text.decoding import TextDecoder, is_escape_codec
from nmt.text.lines import split_lines, unify_line_ends

log = logging.getLogger(__name__)

SAMPLE_LENGTH = 1 << 16  # A text format is recognised by this many characters.

_HEAD_BYTES = 4096
_MAX_MEMBERS = 20_000
_DOCUMENT_MEMBERS = {"[Content_Types].xml", "mimetype"}  # A zip with one of these is an Office or OpenDocument file.

# Corpora are published with these files beside the data.
_NOT_DATA = re.compile(
    r"(^|/)(readme|licen[sc]e|copying|notice|_about)(\.(txt|text|rst|html?|rtf))?$"
    r"|\.(md|pdf|ids|scores|dtd|pyc?)$",
    re.I,
)

_XML_ENCODING = rb"<\?xml[^>]{0,80}encoding"
_PO_CHARSET = rb'"Content-Type:[^"]{0,40}charset'
_HTML_CHARSET = rb"\A\s*(?=<)(?s:.*?)<meta[^>]{0,80}charset"
_ENCODING_DECLARATION = re.compile(
    rb"""(?:%s|%s|%s)\s*=\s*["']?([\w.-]+)""" % (_XML_ENCODING, _PO_CHARSET, _HTML_CHARSET), re.I
)


@dataclass
class _RootFile:
    """The file that the user named. Everything that is unpacked from it counts against its limits."""

    name: str
    size: int
    encoding: str | None
    unpacked_size: int = 0
    member_count: int = 0


class InputFile:
    """An input whose bytes, text and lines can be streamed from the start again and again. Compression is undone.

    Attributes:
        name: What messages call the file.
        archive: The archive or folder that holds the file, or None if the user named the file itself.
        codec: The encoding of the text. It is known once all the text was read, unless that was ASCII.
        is_quiet: Whether warnings about the file are kept out of the log.
        warnings: Each warning so far, by its text.
    """

    def __init__(
        self, name: str, read_raw: Callable[[], Iterator[bytes]], root: _RootFile, archive: "InputFile | None" = None
    ) -> None:
        self.name = name
        self.archive = archive
        self.codec: str | None = None
        self.is_quiet = False
        self.warnings: dict[str, MessageLike] = {}
        self._read_raw = read_raw
        self._root = root
        self._counted_size = 0
        self._temporary_copy: IO[bytes] | None = None

    def __str__(self) -> str:
        return self.name

    @property
    def outermost(self) -> "InputFile":
        """What the user named: this file, or the outermost archive or folder around it."""
        return self.archive.outermost if self.archive else self

    @functools.cached_property
    def head(self) -> bytes:
        """The first bytes, by which a binary format is recognised."""
        head, _ = streams.peek(self.blocks(), _HEAD_BYTES)
        return head[:_HEAD_BYTES]

    @property
    def declared_encoding(self) -> str | None:
        """The encoding that XML, HTML or a gettext catalogue names for itself."""
        match = _ENCODING_DECLARATION.search(self.head)
        if not match or is_escape_codec(match[1].decode()):
            return None
        return match[1].decode()

    def blocks(self) -> Iterator[bytes]:
        """Yield the decompressed bytes. Each counts against the limit on expansion only the first time it is read."""
        position = 0
        for block in streams.unpack(self._read_raw(), self.name, unzip=False):
            position += len(block)
            if position > self._counted_size:
                self._root.unpacked_size += position - self._counted_size
                self._counted_size = position
            streams.check_expansion(self._root.name, self._root.size, self._root.unpacked_size)
            yield block

    def text_chunks(self) -> Iterator[str]:
        """Yield the decoded text, in chunks that may end anywhere."""
        decoder = TextDecoder(self.name, encoding=self._root.encoding, declared=self.declared_encoding, warn=self.warn)
        yield from decoder.decode(self.blocks())
        self.codec = decoder.codec

    def batches(self) -> Iterator[list[str]]:
        """The lines in batches, without their ends."""
        return split_lines(self.text_chunks(), self.name)

    def lines(self) -> Iterator[str]:
        """The lines one by one, without their ends."""
        return itertools.chain.from_iterable(self.batches())

    def sample(self) -> str:
        """The start of the text, with every line ending in LF."""
        text = ""
        for chunk in unify_line_ends(self.text_chunks()):
            text += chunk
            if len(text) >= SAMPLE_LENGTH:
                break
        return text[:SAMPLE_LENGTH]

    def seekable(self) -> IO[bytes]:
        """The decompressed bytes as a file, for the formats that keep their index at the end."""
        if self._temporary_copy is None:
            self._temporary_copy = streams.copy_to_temporary_file(self.blocks(), self.name)
            weakref.finalize(self, self._temporary_copy.close)
        return self._temporary_copy

    def warn(self, message: MessageLike) -> None:
        """Log a warning once, however often the file is read."""
        if not self.is_quiet and str(message) not in self.warnings:
            log.warning(message)
        self.warnings[str(message)] = message

    def members(self, depth: int = 0) -> Iterator["InputFile"]:
        """Yield the data files inside a zip archive, at any depth. Any other file, even a workbook, yields itself."""
        if not self.head.startswith(streams.ZIP_MAGIC):
            yield self
            return
        if depth == streams.MAX_LAYERS:
            raise streams.too_many_layers_error(self._root.name)
        archive = streams.open_zip(self.seekable(), self.name)
        if _DOCUMENT_MEMBERS.intersection(archive.namelist()):
            yield self
            return

        self._root.member_count += len(archive.infolist())
        if self._root.member_count > _MAX_MEMBERS:
            raise NmtError(f"{self._root.name} holds more than {_MAX_MEMBERS:,} files.", "Unpack those you need.")
        for member in streams.zip_members(archive):
            if not _NOT_DATA.search(member.filename):
                name = f"{self.name}/{member.filename}"
                read_raw = functools.partial(streams.member_blocks, archive, member, name)
                yield from InputFile(name, read_raw, self._root, archive=self).members(depth + 1)


def open_inputs(path: Path | InputFile, encoding: str | None) -> list[InputFile]:
    """The file at a path, or the files inside it if it is an archive or a folder."""
    if isinstance(path, InputFile):
        return [path]
    if streams.is_stdin(path) or not path.is_dir():
        return list(open_input(path, encoding).members())
    folder = empty_input(str(path))
    files: list[InputFile] = []
    for file_path in _data_paths(path):
        if file_path.is_file():
            files.extend(open_input(file_path, encoding, folder).members())
    return files


def _data_paths(folder: Path) -> list[Path]:
    """The sorted paths under a folder, without hidden files, system files and documentation."""
    paths: list[Path] = []
    for parent, subfolders, names in os.walk(folder):
        # The pattern matches the paths of files, so a folder is judged by a made-up file inside it.
        subfolders[:] = [name for name in subfolders if not streams.SYSTEM_FILE.search(f"{name}/x")]
        for name in names:
            if not streams.SYSTEM_FILE.search(name) and not _NOT_DATA.search(name):
                paths.append(Path(parent, name))
        if len(paths) > _MAX_MEMBERS:
            raise NmtError(f"{folder} holds more than {_MAX_MEMBERS:,} files.", "Name those you need.")
    return sorted(paths)


def open_input(path: Path, encoding: str | None, folder: InputFile | None = None) -> InputFile:
    """The file at a path, or standard input for `-`. A pipe is copied at once, since it cannot be read again."""
    name = streams.display_name(path)
    with streams.open_binary(path) as stream:
        if streams.is_stdin(path) or not path.is_file():
            return input_from_blocks(name, streams.raw_blocks(stream, name), encoding, folder)
        size = stream.seek(0, os.SEEK_END)

    def read_raw() -> Iterator[bytes]:
        with streams.open_binary(path) as stream:
            yield from streams.raw_blocks(stream, name)

    return InputFile(name, read_raw, _RootFile(name, size, encoding), folder)


def input_from_blocks(
    name: str, blocks: Iterator[bytes], encoding: str | None = None, folder: InputFile | None = None
) -> InputFile:
    """An input for bytes that can be iterated only once. They are kept in a temporary file for as long as it lives."""
    copy = streams.copy_to_temporary_file(blocks, name)
    size = copy.seek(0, os.SEEK_END)

    def read_raw() -> Iterator[bytes]:
        # `pread` leaves the file's position alone, so several readings can be under way at once.
        for start in range(0, size, streams.BLOCK_SIZE):
            yield os.pread(copy.fileno(), streams.BLOCK_SIZE, start)

    file = InputFile(name, read_raw, _RootFile(name, size, encoding), folder)
    weakref.finalize(file, copy.close)
    return file


def empty_input(name: str) -> InputFile:
    """An input without any bytes, for something that messages need to name, such as a folder."""
    return InputFile(name, lambda: iter(()), _RootFile(name, size=0, encoding=None))
