"""Reading bytes from files, pipes, compressed files and zip archives, in blocks and within limits."""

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
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any

from nmt.errors import NmtError

BLOCK_SIZE = 1 << 18
MAX_LAYERS = 4  # This limits compression inside compression.
ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")  # The second begins an empty archive.
# This matches an archive's entries for folders, hidden files, and the files that macOS and Windows add.
SYSTEM_FILE = re.compile(r"/$|(^|/)(__MACOSX/|\.[^./]|Thumbs\.db$|desktop\.ini$)")

_MAX_EXPANSION = 500  # Text shrinks about 3 times, and a translation memory up to 50 times.
_ALWAYS_ALLOWED_BYTES = 16 << 20  # Any file may unpack to this size, however small it is.
# Compressed data hardly shrinks again, unless it is padding, which takes long to read and unpacks to nothing.
_MAX_INNER_EXPANSION = 2
_ALWAYS_ALLOWED_INNER_BYTES = 1 << 20

_OPENER_BY_MAGIC: dict[bytes, Callable[..., Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
_MAX_MAGIC_BYTES = 10
_ZIP_ENCRYPTED_FLAG = 1
_MAX_LISTED_MEMBERS = 5

# zipfile raises RuntimeError for features that it lacks, and ValueError for an impossible offset.
_DAMAGE_ERRORS = (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError, ValueError)


def is_stdin(path: Path) -> bool:
    """Whether the path is `-`, which stands for standard input."""
    return str(path) == "-"


def display_name(path: Path) -> str:
    """What messages call the input at this path."""
    return "standard input" if is_stdin(path) else str(path)


@contextmanager
def open_binary(path: Path) -> Iterator[IO[bytes]]:
    """Open a file to read its bytes, or standard input for `-`, which is left open afterwards."""
    if is_stdin(path):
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


def raw_blocks(stream: IO[bytes], name: str) -> Iterator[bytes]:
    """Yield the bytes that have arrived, never waiting for a block to fill."""
    read = getattr(stream, "read1", stream.read)
    with _reporting_damage(name):
        yield from iter(lambda: read(BLOCK_SIZE), b"")


def peek(blocks: Iterator[bytes], size: int, *, until: bytes | None = None) -> tuple[bytes, Iterator[bytes]]:
    """Return at least the first `size` bytes (fewer once `until` is among them), and all the blocks again."""
    head = bytearray()
    for block in blocks:
        head += block
        if len(head) >= size or (until and until in block):
            break
    return bytes(head), itertools.chain([bytes(head)], blocks)


def unpack(blocks: Iterator[bytes], name: str, *, unzip: bool = True) -> Iterator[bytes]:
    """Undo every layer of gzip, bzip2 and xz, which are recognised by their content.

    With `unzip`, a zip archive counts as a layer too, and must hold exactly one file.
    """
    size_by_layer: Counter[int] = Counter()

    def checked(blocks: Iterator[bytes], layer: int) -> Iterator[bytes]:
        for block in blocks:
            size_by_layer[layer] += len(block)
            check_expansion(name, size_by_layer[0], size_by_layer[layer])
            yield block

    def checked_inner(blocks: Iterator[bytes], layer: int) -> Iterator[bytes]:
        for block in blocks:
            if size_by_layer[layer] > _ALWAYS_ALLOWED_INNER_BYTES + _MAX_INNER_EXPANSION * size_by_layer[0]:
                raise NmtError(
                    f"{name} unpacks to compressed data of more than {_MAX_INNER_EXPANSION} times its size.",
                    "If you trust it, unpack it first.",
                )
            yield block

    for layer in range(MAX_LAYERS + 1):
        # Peeking stops at a line's end, so that a short line in a pipe is not kept waiting for more.
        head, blocks = peek(checked(blocks, layer), _MAX_MAGIC_BYTES, until=b"\n")
        if opener := _opener_for(head):
            if layer > 0:
                blocks = checked_inner(blocks, layer)
            blocks = _decompress(blocks, opener, name)
        elif unzip and head.startswith(ZIP_MAGIC):
            blocks = _unzip_single_member(blocks, name)
        else:
            return blocks
    raise too_many_layers_error(name)


def is_compressed(data: bytes) -> bool:
    """Whether these bytes begin as those of gzip, bzip2 or xz do."""
    return _opener_for(data[:_MAX_MAGIC_BYTES]) is not None


def too_many_layers_error(name: str) -> NmtError:
    return NmtError(f"{name} is packed more than {MAX_LAYERS} layers deep.", "Unpack it first.")


def check_expansion(name: str, packed_size: int, unpacked_size: int) -> None:
    """Refuse a file that unpacks to far more than real text does, as a decompression bomb would."""
    if unpacked_size > max(_ALWAYS_ALLOWED_BYTES, _MAX_EXPANSION * packed_size):
        raise NmtError(
            f"{name} unpacks to more than {_MAX_EXPANSION} times its size, which real text does not.",
            "If you trust it, unpack it first.",
        )


def copy_to_temporary_file(blocks: Iterable[bytes], name: str) -> IO[bytes]:
    """Copy blocks to a nameless temporary file, for input that must be read twice or out of order."""
    try:
        file = tempfile.TemporaryFile()  # noqa: SIM115 - The caller closes it.
        file.writelines(blocks)
        file.seek(0)
    except OSError as error:
        raise NmtError(f"Could not make a temporary copy of {name}: {error.strerror}.", "Set TMPDIR.") from error
    return file


def open_zip(file: IO[bytes], name: str) -> zipfile.ZipFile:
    """Open an archive to read from. Members are only ever streamed, so their names never become paths on disk."""
    with _reporting_damage(name):
        archive = zipfile.ZipFile(file)
        declared_size = sum(member.file_size for member in archive.infolist())
        check_expansion(name, file.seek(0, io.SEEK_END), declared_size)
    return archive


def zip_members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    """The files in an archive, without those that macOS and Windows add."""
    return [member for member in archive.infolist() if not SYSTEM_FILE.search(member.filename)]


def member_blocks(archive: zipfile.ZipFile, member: zipfile.ZipInfo, name: str) -> Iterator[bytes]:
    """Yield the unpacked bytes of one file in an archive."""
    # zipfile unpacks any other method without a bound on memory.
    can_be_streamed = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
    if not can_be_streamed or member.flag_bits & _ZIP_ENCRYPTED_FLAG:
        raise NmtError(f"{name} has a password, or is zipped by a method other than deflate.", "Unpack it first.")
    with _reporting_damage(name), archive.open(member) as file:
        yield from iter(lambda: file.read(BLOCK_SIZE), b"")


def _unzip_single_member(blocks: Iterator[bytes], name: str) -> Iterator[bytes]:
    with copy_to_temporary_file(blocks, name) as file, open_zip(file, name) as archive:
        members = zip_members(archive)
        if len(members) != 1:
            listing = ", ".join(PurePosixPath(member.filename).name for member in members[:_MAX_LISTED_MEMBERS])
            problem = f"{name} is a zip archive holding {listing or 'nothing'}, where one text file is needed."
            raise NmtError(problem, "Unpack it first.")
        yield from member_blocks(archive, members[0], name)


def _opener_for(head: bytes) -> Callable[..., Any] | None:
    """The function that opens a compressed file with these first bytes, or None if they show no compression."""
    for magic, opener in _OPENER_BY_MAGIC.items():
        if re.match(magic, head):
            return opener
    return None


def _decompress(blocks: Iterator[bytes], opener: Callable[..., Any], name: str) -> Iterator[bytes]:
    with _reporting_damage(name), opener(io.BufferedReader(_BlockFile(blocks), BLOCK_SIZE)) as file:
        yield from iter(lambda: file.read(BLOCK_SIZE), b"")


class _BlockFile(io.RawIOBase):
    """Blocks of bytes as a readable file, which is what the decompressors take."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks = filter(None, blocks)  # An empty block would look like the end of the file.
        self._unread = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._unread:
            self._unread = memoryview(next(self._blocks, b""))
        size = min(len(buffer), len(self._unread))
        buffer[:size] = self._unread[:size]
        self._unread = self._unread[size:]
        return size


@contextmanager
def _reporting_damage(name: str) -> Iterator[None]:
    """Turn the exceptions that damaged input causes into a message."""
    try:
        yield
    except _DAMAGE_ERRORS as error:
        raise NmtError(f"Cannot read {name}: it is damaged or cut short ({error}).", "Get a whole copy.") from error
