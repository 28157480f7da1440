"""The files of a translation job, which are checked and counted before the model loads, and written atomically."""

import bz2
import gzip
import logging
import lzma
import os
import re
import stat
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from itertools import islice
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from nmt.documents.recognition import recognize, uncompressed
from nmt.documents.registry import FORMATS, kind_of
from nmt.errors import Argument, Message, NmtError
from nmt.system.outputs import atomic_file
from nmt.text.languages import is_written_alike
from nmt.text.lines import read_lines
from nmt.text.normalizing import normalize
from nmt.text.streams import display_name, open_binary, peek, raw_blocks, unpack
from nmt.text.words import INVISIBLE
from nmt.translating.pair_files import file_versions, paths_of

if TYPE_CHECKING:
    from nmt.translating.context import Context

STANDARD_STREAM = Path("-")  # This names standard input or standard output.
_OWN_JSON_LINE = re.compile(r'\{"line": ?1, ?"translations":')  # `layouts.py` begins its JSON lines like this.
_RECOGNITION_BYTES = 1 << 16
_COMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": lambda file: gzip.GzipFile(filename="", mode="wb", compresslevel=6, fileobj=file, mtime=0),
    ".bz2": lambda file: bz2.open(file, "wb"),  # noqa: SIM115
    ".xz": lambda file: lzma.open(file, "wb"),  # noqa: SIM115
}


def is_standard_output(out: Path) -> bool:
    """Whether a path is `-`, or leads to standard output as `/dev/stdout` does."""
    return out == STANDARD_STREAM or _is_same_file(out, sys.stdout)


def check_files(source: Path, force: list[Path], out: Path | None) -> None:
    """Refuse at once what would fail, or destroy an input, only after the model has loaded."""
    if [source, *force].count(STANDARD_STREAM) > 1:
        raise NmtError(
            "Two texts cannot both be standard input, which is read only once.", "Name a file for one of them."
        )
    if not out and sys.stdout is None:
        raise NmtError("Standard output is closed.", Message("Name a file with ", Argument("out"), "."))
    for path in (source, *force):
        if path == STANDARD_STREAM and sys.stdin is None:
            raise NmtError("Standard input is closed.", "Name a file instead.")
        if path != STANDARD_STREAM and not path.exists():
            raise NmtError(f"{path} does not exist.", "Name a file, or send the text to standard input.")
        if path != STANDARD_STREAM and path.is_dir():
            raise NmtError(f"{path} is a folder.", "Name a text file.")
        if not out and _is_regular(path) and _is_same_file(path, sys.stdout):
            raise NmtError("Standard output goes to the file that is also the input.", "Send it to another file.")


def glossary_and_memory_files(options: Mapping[str, Any]) -> list[Path]:
    """The paths of the glossary and of the memory, as far as the options give them as files."""
    return [path for name in ("glossary", "memory") for path in paths_of(options.get(name)) or ()]


def settings_key(context: "Context", options: Mapping[str, Any]) -> object:
    """What a job's results depend on: the options, the versions of the files that they name, and any corrections."""
    versions = file_versions(glossary_and_memory_files(options))
    return context.options, context.language_codes, versions, context.memory.corrections()


def catalogue_to_merge(source: Path, kind: str, out: Path | None) -> Path | None:
    """`out`, if a catalogue is there already. One that the translation cannot be merged into is refused."""
    if not (out and has_text(out)):
        return None
    beginning = _beginning(out)
    if kind == "text" and _OWN_JSON_LINE.match(beginning):
        return None
    existing = kind_of(uncompressed(out))
    if not existing or FORMATS[existing].shares_extension:
        existing = recognize(beginning) or (existing if existing == kind else None)
    if existing not in FORMATS and kind in FORMATS and FORMATS[kind].is_catalogue and not FORMATS[kind].beginning:
        existing = kind  # Nothing but its name shows such a catalogue, so the file is tried as one.
    if existing not in FORMATS or not FORMATS[existing].is_catalogue:
        return None
    if existing != kind:
        raise NmtError(
            f"{out} may hold people's translations, and {display_name(source)}, read as {kind}, "
            "cannot be merged into it.",
            Message("Name another place, or add ", Argument("kind", existing), " if the input is that too."),
        )
    return out


def check_named_language(source: Path, kind: str, catalogue: Path | None, target: str | None) -> None:
    """Refuse to add German to `fr.json`, whose name is all that shows its language. A name like the input's passes."""
    if catalogue is None or FORMATS[kind].holds_originals:  # Such a format names its language itself.
        return
    from nmt.corpus.readers.file_names import split_locale

    source_language, language = (split_locale("/".join(path.parts[-2:])).language for path in (source, catalogue))
    if language and target and language != source_language and not is_written_alike(language, target):
        raise NmtError(
            f"By its name, {catalogue} is for translations into {language}, and the model writes {target}.",
            "Use another model, or name another place.",
        )


def count_lines(source: Path, force: list[Path], encoding: str | None, chunks: Iterator[list[str]]) -> int | None:
    """Count the input's lines by reading everything ahead, so that a fault near the end of a file costs no work.

    Returns None unless all the inputs are regular files, because a pipe can be read only once.
    """
    paths = [source, *force]
    if not all(map(_is_regular, paths)):
        return None
    with ExitStack() as stack:
        if any(
            _is_same_file(path, STANDARD_STREAM) for path in paths
        ):  # /dev/stdin may share its position with sys.stdin.
            stack.callback(sys.stdin.buffer.seek, sys.stdin.buffer.tell())
        reader_log = logging.getLogger("nmt.text")
        stack.callback(reader_log.setLevel, reader_log.level)
        reader_log.setLevel(logging.ERROR)  # The second reading gives the warnings.
        return sum(len(lines) for lines, *_ in with_forced_lines(chunks, force, encoding))


def with_forced_lines(
    chunks: Iterator[list[str]], paths: list[Path], encoding: str | None
) -> Iterator[list[list[str]]]:
    """Turn each chunk of source lines into a list of columns: those lines, and as many lines from each of `paths`.

    The files must have the same number of lines, apart from blank lines at their ends.
    """
    column_chunks: Iterator[list[list[str]]] = ([lines] for lines in chunks)
    for path in paths:
        column_chunks = _add_column(path, column_chunks, encoding)
    return column_chunks


def _add_column(path: Path, chunks: Iterator[list[list[str]]], encoding: str | None) -> Iterator[list[list[str]]]:
    target_lines = read_lines(path, encoding=encoding)
    source_count = 0
    target_count = 0

    def mismatch_error() -> NmtError:
        source_total = source_count + sum(len(columns[0]) for columns in chunks)
        target_total = target_count + sum(1 for _ in target_lines)
        problem = f"The input has {source_total:,} lines, but {display_name(path)} has {target_total:,}."
        return NmtError(problem, "Give one for each.")

    for columns in chunks:
        sources = columns[0]
        targets = list(islice(target_lines, len(sources)))
        source_count += len(sources)
        target_count += len(targets)
        unpaired = sources[len(targets) :]
        if any(map(normalize, unpaired)):
            raise mismatch_error()
        yield [*columns, targets + [""] * len(unpaired)]
    for extra_line in target_lines:
        target_count += 1
        if normalize(extra_line):
            raise mismatch_error()


@contextmanager
def open_output(out: Path | None, *, private: bool = False) -> Iterator[Callable[[bytes], object]]:
    """Provide a function that writes bytes to `out`, or to standard output if that is None.

    A file is written whole or not at all, and compressed if its name says so. Standard output gets each part at once.
    """
    if out is None:
        yield _write_to_standard_output
        return
    compress = _COMPRESSORS.get(out.suffix.lower(), nullcontext)
    with atomic_file(out, private=private) as raw_file, compress(raw_file) as file:
        yield file.write


def check_output_is_not_wiped(empty_source: Path, out: Path | None) -> None:
    """Refuse to replace an output that has text with the translation of an empty input."""
    if has_text(out):
        raise NmtError(f"{display_name(empty_source)} is empty, so {out} is left as it is.", "Check the input.")


def has_text(path: Path | None) -> bool:
    """Whether `path` is a file with more than white space in it. A file that cannot be read counts as having text."""
    if path is None or not _is_regular(path):
        return False
    with suppress(NmtError), open_binary(path) as file:
        blocks = unpack(raw_blocks(file, str(path)), str(path))
        return not all(INVISIBLE.fullmatch(block.decode(errors="replace")) for block in blocks)
    return True


def _beginning(path: Path) -> str:
    """The ASCII at the beginning of a file, which is enough to recognise its format in any encoding."""
    with suppress(NmtError), open_binary(path) as file:
        head, _ = peek(unpack(raw_blocks(file, str(path)), str(path)), _RECOGNITION_BYTES)
        return head.decode("ascii", "ignore").replace("\0", "").replace("\r", "")
    return ""


def _write_to_standard_output(content: bytes) -> None:
    sys.stdout.buffer.write(content)
    sys.stdout.buffer.flush()


def _status(file: Path | IO[str]) -> os.stat_result | None:
    """The status of a path or a stream, or None if there is no such file. `-` means standard input."""
    file = sys.stdin if file == STANDARD_STREAM else file
    with suppress(OSError, ValueError, AttributeError):
        return file.stat() if isinstance(file, Path) else os.fstat(file.fileno())
    return None


def _is_same_file(path: Path, other: Path | IO[str]) -> bool:
    status = _status(path)
    other_status = _status(other)
    return bool(status and other_status and os.path.samestat(status, other_status))


def _is_regular(path: Path) -> bool:
    status = _status(path)
    return status is not None and stat.S_ISREG(status.st_mode)
