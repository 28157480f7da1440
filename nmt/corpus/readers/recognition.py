"""Which reader a file needs: its content decides, and its name only where content cannot."""

import re
from collections.abc import Iterator
from contextlib import suppress

from nmt.corpus.readers.columns import find_header
from nmt.corpus.readers.delimited import find_separator, read_delimited, sample_rows
from nmt.corpus.readers.dialects import ANKI, WORDFAST, read_anki, read_wordfast
from nmt.corpus.readers.names import side_in_name, suffix
from nmt.corpus.readers.part import Reader, Unit, Wanted
from nmt.corpus.readers.po import read_po
from nmt.corpus.readers.records import read_json, read_parquet
from nmt.corpus.readers.sgml import is_sgml
from nmt.corpus.readers.tmx import read_tbx, read_tmx
from nmt.corpus.readers.wmt_xml import read_wmt_xml
from nmt.corpus.readers.xliff import read_xliff
from nmt.corpus.readers.xlsx import read_xlsx
from nmt.errors import NmtError
from nmt.text import streams
from nmt.text.decoding import EncodingError
from nmt.text.inputs import InputFile
from nmt.text.languages import known_language

_BY_ROOT: dict[str, Reader] = {"tmx": read_tmx, "xliff": read_xliff, "dataset": read_wmt_xml}
_BY_ROOT |= {"martif": read_tbx, "tbx": read_tbx}
_BY_SUFFIX: dict[str, Reader] = {
    **dict.fromkeys(("csv", "tsv", "tab"), read_delimited),
    **dict.fromkeys(("json", "jsonl", "ndjson"), read_json),
    **dict.fromkeys(("po", "pot"), read_po),
    **dict.fromkeys(("xlf", "xliff", "sdlxliff", "mqxliff", "mxliff", "txlf"), read_xliff),
    "tmx": read_tmx,
    "tbx": read_tbx,
}
_FOREIGN = {
    rb"\xd0\xcf\x11\xe0": "an old or password-protected Office file. Save it as .xlsx or CSV",
    rb"\xde\x12\x04\x95|\x95\x04\x12\xde": "a compiled catalogue. Give the .po file, which msgunfmt can restore",
    rb".{257}ustar[\0 ]": "a tar archive. Unpack it first",
    rb"\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a": "packed with zstd, 7-Zip or RAR. Unpack it first",
    rb"SQLite format 3\0": "a database. Export it as TMX, or as text",
    rb"%PDF-|\x89PNG|\xff\xd8\xff": "a PDF or a picture. Give text that is aligned by sentence",
}
_ROOT = re.compile(r"\s*+(?:(?><\?.*?\?>|<!--.*?-->)\s*+)*+<(?:!DOCTYPE\s+)?(?:[\w.-]+:)?([\w.-]+)[\s>/\[]", re.S)
_PO = re.compile(r'(?:\s*+(?:#.*+|domain\s*+"[^"\n]*+"))*+\s*+(?:msgctxt|msgid)\s*"')
_JSON = re.compile(r'\s*+(?:\[\s*+)?\{\s*+"[^"\n]*"\s*:|\s*+(?:\[\s*+){1,2}"(?:[^"\\\n]|\\.)*+"\s*,\s*"')


def reader_for(file: InputFile) -> Reader | None:
    """None stands for plain text or SGML, which are one side of a corpus."""
    if file.head.startswith(streams.ZIP_MAGIC):
        if any(name.startswith("xl/") for name in streams.open_zip(file.seekable(), file.name).namelist()):
            return read_xlsx
        return _unreadable(file, "a document of another kind. Save it as .xlsx or CSV if it is a table")
    if file.head.startswith(b"PAR1\x15"):
        return read_parquet
    for magic, kind in _FOREIGN.items():
        if re.match(magic, file.head, re.S):
            return _unreadable(file, kind)
    extension = suffix(file.name)
    try:
        sample = file.sample()
    except EncodingError:
        if not file.archive or b"\0\0" not in file.head:
            raise
        return _unreadable(file, "not text")
    if not sample.strip() and extension in (*_BY_SUFFIX, "xlsx", "parquet", "xml", "zip"):
        return _unreadable(file, "empty. Export it again, or leave it out")
    if is_sgml(sample):
        return None
    root = _ROOT.match(sample)
    if root and root[1] in _BY_ROOT:
        return _BY_ROOT[root[1]]
    if extension.isalpha() and known_language(extension):
        return None
    for start, reader in (WORDFAST, read_wordfast), (ANKI, read_anki), (_PO, read_po), (_JSON, read_json):
        if start.match(sample):
            return reader
    if root and (sample.lstrip().startswith("<?xml") or _BY_SUFFIX.get(extension) in _BY_ROOT.values()):
        return _unreadable(file, f"XML of another kind (<{root[1][:40]}>). Export it as TMX or XLIFF")
    if extension in _BY_SUFFIX:
        return _BY_SUFFIX[extension]
    separator, share = find_separator(sample)
    return read_delimited if (separator == "\t" and share >= 0.8) or _has_header(file, sample, separator) else None


def reader_for_lone_text(file: InputFile) -> Reader | None:
    """With no partner to be aligned with, less evidence makes a table."""
    sample = file.sample()
    if is_sgml(sample):
        return None
    separator, share = find_separator(sample)
    return read_delimited if share >= (0.5 if separator == "\t" else 0.9) and not _is_side(file) else None


def _is_side(file: InputFile) -> bool:
    return side_in_name(file.name)[1] == suffix(file.name) and suffix(file.name).isalpha()


def _has_header(file: InputFile, sample: str, separator: str) -> bool:
    rows = [row for row in sample_rows(sample.split("\n")[:10], separator) if "".join(row).strip()]
    if len({len(row) for row in rows[-3:]}) > 1:
        return False
    with suppress(NmtError):  # a header with more than two languages
        return find_header(file.name, rows, Wanted(None, None)) is not None
    return True


def left_out(*_: object) -> Iterator[Unit]:
    """The reader of a member of an archive that cannot be read."""
    return iter(())


def _unreadable(file: InputFile, kind: str) -> Reader:
    if not file.archive:
        raise NmtError(f"{file.name} is {kind}.")
    file.warn(f"{file.name} is left out: it is {kind}.")
    return left_out
