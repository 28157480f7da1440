"""Bytes out of files, pipes, compressed files and zip archives, in blocks and within limits."""

import bz2
import gzip
import io
import itertools
import lzma
import re
import sys
import tempfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any

from nmt.errors import NmtError

BLOCK = 1 << 18
MOST_LAYERS = 4  # of compression inside compression
MOST_EXPANSION = 500  # text shrinks about 3 times, a translation memory up to 50
FREE_EXPANSION = 16 << 20  # bytes that any file may unpack to
ZIP_MAGIC = b"PK\x03\x04", b"PK\x05\x06"
LITTER = re.compile(r"/$|(^|/)(__MACOSX/|\.[^./]|Thumbs\.db$|desktop\.ini$)")

_COMPRESSIONS = {rb"\x1f\x8b": gzip.open, rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open, rb"\xfd7zXZ\x00": lzma.open}
# zipfile raises RuntimeError for features it lacks, and ValueError for an impossible offset.
_DAMAGE = EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError, ValueError


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """Open a file, or standard input for `-`."""
    if str(path) == "-":
        if sys.stdin is None:
            raise NmtError("Standard input is closed.", "Name a file instead.")
        yield sys.stdin.buffer
        return
    try:
        file = path.open("rb")
    except OSError as error:
        raise NmtError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from error
    with file:
        yield file


def name_of(path: Path) -> str:
    return "standard input" if str(path) == "-" else str(path)


def raw_blocks(stream: IO[bytes], name: str) -> Iterator[bytes]:
    """Yield what has arrived, never waiting for a block to fill."""
    read = getattr(stream, "read1", stream.read)
    with _reading(name):
        yield from iter(lambda: read(BLOCK), b"")


def peek(blocks: Iterator[bytes], size: int, *, until: bytes | None = None) -> tuple[bytes, Iterator[bytes]]:
    """Return at least the first `size` bytes (fewer once `until` is among them), and all the blocks again."""
    head = bytearray()
    for block in blocks:
        head += block
        if len(head) >= size or (until and until in block):
            break
    return bytes(head), itertools.chain([bytes(head)], blocks)


def unpack(blocks: Iterator[bytes], name: str, *, zips: bool = True) -> Iterator[bytes]:
    """Undo every layer of gzip, bzip2 and xz, which are recognised by content, and of `zips` that hold one file."""
    sizes: Counter[int] = Counter()

    def metered(blocks: Iterator[bytes], layer: int) -> Iterator[bytes]:
        for block in blocks:
            sizes[layer] += len(block)
            check_expansion(name, sizes[0], sizes[layer])
            yield block

    for layer in range(MOST_LAYERS + 1):
        head, blocks = peek(metered(blocks, layer), 10, until=b"\n")
        if opener := next((opener for magic, opener in _COMPRESSIONS.items() if re.match(magic, head)), None):
            blocks = _decompressed(blocks, opener, name)
        elif zips and head.startswith(ZIP_MAGIC):
            blocks = _only_member(blocks, name)
        else:
            return blocks
    raise too_many_layers(name)


def too_many_layers(name: str) -> NmtError:
    return NmtError(f"{name} is packed more than {MOST_LAYERS} layers deep.", "Unpack it first.")


def check_expansion(name: str, packed: int, unpacked: int) -> None:
    if unpacked > max(FREE_EXPANSION, MOST_EXPANSION * packed):
        raise NmtError(
            f"{name} unpacks to more than {MOST_EXPANSION} times its size, which real text does not.",
            "If you trust it, unpack it first.",
        )


def spool(blocks: Iterable[bytes], name: str) -> IO[bytes]:
    """Copy blocks to a nameless temporary file, for what must be read twice or out of order."""
    try:
        file = tempfile.TemporaryFile()  # noqa: SIM115 - the caller closes it
        file.writelines(blocks)
        file.seek(0)
    except OSError as error:
        raise NmtError(f"Could not make a temporary copy of {name}: {error.strerror}.", "Set TMPDIR.") from error
    return file


def open_zip(file: IO[bytes], name: str) -> zipfile.ZipFile:
    """Open an archive to read from. Members are only ever streamed, so their names decide no path."""
    with _reading(name):
        archive = zipfile.ZipFile(file)
        check_expansion(name, file.seek(0, io.SEEK_END), sum(member.file_size for member in archive.infolist()))
    return archive


def zip_members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    """The files in an archive, without those that macOS and Windows add."""
    return [member for member in archive.infolist() if not LITTER.search(member.filename)]


def member_blocks(archive: zipfile.ZipFile, member: zipfile.ZipInfo, name: str) -> Iterator[bytes]:
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) or member.flag_bits & 1:
        # zipfile unpacks the other methods without a bound on memory.
        raise NmtError(f"{name} has a password, or is zipped by a method other than deflate.", "Unpack it first.")
    with _reading(name), archive.open(member) as file:
        yield from iter(lambda: file.read(BLOCK), b"")


def _only_member(blocks: Iterator[bytes], name: str) -> Iterator[bytes]:
    with spool(blocks, name) as file, open_zip(file, name) as archive:
        members = zip_members(archive)
        if len(members) != 1:
            names = ", ".join(PurePosixPath(member.filename).name for member in members[:5]) or "nothing"
            raise NmtError(
                f"{name} is a zip archive holding {names}, where one text file is needed.", "Unpack it first."
            )
        yield from member_blocks(archive, members[0], name)


def _decompressed(blocks: Iterator[bytes], opener: Any, name: str) -> Iterator[bytes]:
    with _reading(name), opener(io.BufferedReader(_BlockFile(blocks), BLOCK)) as file:
        yield from iter(lambda: file.read(BLOCK), b"")


class _BlockFile(io.RawIOBase):
    def __init__(self, blocks: Iterator[bytes]) -> None:
        self.blocks, self.rest = filter(None, blocks), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self.rest = self.rest or memoryview(next(self.blocks, b""))
        size = min(len(buffer), len(self.rest))
        buffer[:size], self.rest = self.rest[:size], self.rest[size:]
        return size


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise NmtError(f"Cannot read {name}: it is damaged or cut short ({error}).", "Get a whole copy.") from error
