"""Choosing the reader for a file. Its content decides, and its name only where the content cannot."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from nmt.corpus.readers.anki import ANKI_HEADER, read_anki
from nmt.corpus.readers.delimited import read_delimited
from nmt.corpus.readers.file_names import file_extension, split_language
from nmt.corpus.readers.headers import find_header
from nmt.corpus.readers.json_records import read_json
from nmt.corpus.readers.parquet import read_parquet
from nmt.corpus.readers.po import read_po
from nmt.corpus.readers.request import RawPair, Reader, ReadRequest
from nmt.corpus.readers.sgml import is_sgml
from nmt.corpus.readers.tmx import read_tbx, read_tmx
from nmt.corpus.readers.wmt_xml import read_wmt_xml
from nmt.corpus.readers.wordfast import WORDFAST_HEADER, read_wordfast
from nmt.corpus.readers.xliff import read_xliff
from nmt.corpus.readers.xlsx import read_xlsx
from nmt.documents.parsing.delimited import guess_separator, parse_sample
from nmt.errors import NmtError
from nmt.text import streams
from nmt.text.decoding import EncodingError
from nmt.text.inputs import InputFile
from nmt.text.languages import known_language


class _UnreadableFormat(NamedTuple):
    """A binary format that users may try, with a pattern for its first bytes."""

    magic: bytes
    description: str
    advice: str


_UNREADABLE_FORMATS = (
    _UnreadableFormat(rb"\xd0\xcf\x11\xe0", "an old or password-protected Office file", "Save it as .xlsx or CSV."),
    _UnreadableFormat(
        rb"\xde\x12\x04\x95|\x95\x04\x12\xde", "a compiled catalogue", "Give the .po file, which msgunfmt can restore."
    ),
    _UnreadableFormat(rb".{257}ustar[\0 ]", "a tar archive", "Unpack it first."),
    _UnreadableFormat(rb"\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a", "packed with zstd, 7-Zip or RAR", "Unpack it first."),
    _UnreadableFormat(rb"SQLite format 3\0", "a database", "Export it as TMX, or as text."),
    _UnreadableFormat(rb"%PDF-|\x89PNG|\xff\xd8\xff", "a PDF or a picture", "Give text that is aligned by sentence."),
)
_PARQUET_MAGIC = b"PAR1\x15"

_XML_ROOT = re.compile(
    r"\s*+(?:(?><\?.*?\?>|<!--.*?-->)\s*+)*+"  # Declarations and comments may come first.
    r"<(?:!DOCTYPE\s+)?(?:[\w.-]+:)?(?P<name>[\w.-]+)[\s>/\[]",  # The document type names the root as well.
    re.S,
)
_PO_START = re.compile(
    r'(?:\s*+(?:#.*+|domain\s*+"[^"\n]*+"))*+'  # Comments and domains may come first.
    r'\s*+(?:msgctxt|msgid)\s*"'
)
_JSON_RECORD_START = r'\s*+(?:\[\s*+)?\{\s*+"[^"\n]*"\s*:'  # This matches `{"key":` and `[{"key":`.
_JSON_ROW_START = r'\s*+(?:\[\s*+){1,2}"(?:[^"\\\n]|\\.)*+"\s*,\s*"'  # This matches `["text", "` and `[["text", "`.
_JSON_START = re.compile(f"{_JSON_RECORD_START}|{_JSON_ROW_START}")

_READER_BY_XML_ROOT: dict[str, Reader] = {
    "tmx": read_tmx,
    "xliff": read_xliff,
    "dataset": read_wmt_xml,
    "martif": read_tbx,
    "tbx": read_tbx,
}
_READER_BY_START: dict[re.Pattern[str], Reader] = {
    WORDFAST_HEADER: read_wordfast,
    ANKI_HEADER: read_anki,
    _PO_START: read_po,
    _JSON_START: read_json,
}
_READER_BY_EXTENSION: dict[str, Reader] = {
    **dict.fromkeys(("csv", "tsv", "tab"), read_delimited),
    **dict.fromkeys(("json", "jsonl", "ndjson"), read_json),
    **dict.fromkeys(("po", "pot"), read_po),
    **dict.fromkeys(("xlf", "xliff", "sdlxliff", "mqxliff", "mxliff", "txlf"), read_xliff),
    "tmx": read_tmx,
    "tbx": read_tbx,
}
_STRUCTURED_EXTENSIONS = {*_READER_BY_EXTENSION, "xlsx", "parquet", "xml", "zip"}

# Text without a header is a table if at least such a share of its rows have the same number of cells.
_MIN_TAB_SHARE = 0.8
_MIN_LONE_TAB_SHARE = 0.5
_MIN_LONE_OTHER_SHARE = 0.9
_HEADER_SAMPLE_LINES = 10


def reader_for(file: InputFile) -> Reader | None:
    """The reader for a file that holds pairs, or None for plain text or SGML, which are one side of a corpus.

    A file that cannot be read is an error, unless it is a member of an archive. Then its reader is `read_nothing`.
    """
    if reader := _reader_for_binary(file):
        return reader
    try:
        sample = file.sample()
    except EncodingError:
        if not file.archive or b"\0\0" not in file.head:
            raise
        return _reject(file, "not text")
    return _reader_for_text(file, sample)


def _reader_for_binary(file: InputFile) -> Reader | None:
    """The reader for a file whose first bytes show a binary format, or None if they show none."""
    if file.head.startswith(streams.ZIP_MAGIC):
        members = streams.open_zip(file.seekable(), file.name).namelist()
        if any(member.startswith("xl/") for member in members):
            return read_xlsx
        return _reject(file, "a document of another kind", "Save it as .xlsx or CSV if it is a table.")
    if file.head.startswith(_PARQUET_MAGIC):
        return read_parquet
    for magic, description, advice in _UNREADABLE_FORMATS:
        if re.match(magic, file.head, re.S):
            return _reject(file, description, advice)
    return None


def _reader_for_text(file: InputFile, sample: str) -> Reader | None:
    """The reader for a file whose text begins with `sample`, or None for one side of a corpus."""
    extension = file_extension(file.name)
    if not sample.strip() and extension in _STRUCTURED_EXTENSIONS:
        return _reject(file, "empty", "Export it again, or leave it out.")
    if is_sgml(sample):
        return None
    root = _XML_ROOT.match(sample)
    if root and root["name"] in _READER_BY_XML_ROOT:
        return _READER_BY_XML_ROOT[root["name"]]
    if extension.isalpha() and known_language(extension):
        return None
    for start, reader in _READER_BY_START.items():
        if start.match(sample):
            return reader

    named_reader = _READER_BY_EXTENSION.get(extension)
    if root and (sample.lstrip().startswith("<?xml") or named_reader in _READER_BY_XML_ROOT.values()):
        return _reject(file, f"XML of another kind (<{root['name']:.40}>)", "Export it as TMX or XLIFF.")
    if named_reader:
        return named_reader
    separator, share = guess_separator(sample)
    if (separator == "\t" and share >= _MIN_TAB_SHARE) or _has_header(file, sample, separator):
        return read_delimited
    return None


def reader_for_lone_text(file: InputFile) -> Reader | None:
    """The reader for plain text that has no partner to be aligned with, so that less evidence makes it a table."""
    sample = file.sample()
    if is_sgml(sample):
        return None
    separator, share = guess_separator(sample)
    min_share = _MIN_LONE_TAB_SHARE if separator == "\t" else _MIN_LONE_OTHER_SHARE
    if share >= min_share and not _has_language_extension(file):
        return read_delimited
    return None


def _has_language_extension(file: InputFile) -> bool:
    extension = file_extension(file.name)
    return split_language(file.name).language == extension and extension.isalpha()


def _has_header(file: InputFile, sample: str, separator: str) -> bool:
    """Whether the first lines hold a header, and end in three rows of equal width."""
    lines = sample.split("\n")[:_HEADER_SAMPLE_LINES]
    rows = [row for row in parse_sample(lines, separator) if "".join(row).strip()]
    if len({len(row) for row in rows[-3:]}) > 1:
        return False
    try:
        return find_header(file.name, rows, ReadRequest()) is not None
    except NmtError:  # There is a header, and it names more than two languages.
        return True


def read_nothing(*_: object) -> Iterator[RawPair]:
    """The reader for a member of an archive that cannot be read."""
    return iter(())


def _reject(file: InputFile, description: str, advice: str = "") -> Reader:
    """Raise an error for a file that the user named, but only warn of a member of an archive."""
    if not file.archive:
        raise NmtError(f"{file.name} is {description}.", advice)
    file.warn(f"{file.name} is left out: it is {description}. {advice}".rstrip())
    return read_nothing
