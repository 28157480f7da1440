"""Excel workbooks, through openpyxl."""

import io
import itertools
import re
import warnings
import weakref
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

from nmt.corpus.readers.columns import MOST_COLUMNS, ROWS_SURVEYED, Row, find_header, table_units
from nmt.corpus.readers.part import Unit, Wanted
from nmt.documents.parsing.xml_stream import BrokenXmlError, parse
from nmt.errors import NmtError, import_extra
from nmt.text import streams
from nmt.text.inputs import InputFile

_MOST_ROWS = 1 << 20  # Excel's own limit
_STRICT = b"http://purl.oclc.org/ooxml/"
_ERRORS = {"#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!"}


def read_xlsx(file: InputFile, wanted: Wanted, skipped: Counter[str]) -> Iterator[Unit]:
    """Read the visible sheets whose header names the columns or, if none does, the first that is not empty."""
    openpyxl = import_extra("openpyxl", "xlsx", f"Reading {file.name}")
    archive = streams.open_zip(file.seekable(), file.name)
    _check_parts(file, archive)
    with _reading(file):
        workbook = openpyxl.load_workbook(
            _transitional(file, archive), read_only=True, data_only=True, keep_links=False
        )
    samples = {
        sheet: sample
        for sheet in workbook.worksheets
        if sheet.sheet_state == "visible" and (sample := list(itertools.islice(_rows(file, sheet), ROWS_SURVEYED)))
    }
    chosen, problems = [], []
    for sheet, sample in samples.items():
        try:
            if find_header(file.name, sample, wanted):
                chosen.append(sheet)
        except NmtError as problem:  # a header, but with other languages or too many
            problems.append(problem)
    if problems and not chosen:
        raise problems[0]
    chosen = chosen or list(samples)[:1]
    for sheet in samples:
        if sheet in chosen:
            yield from table_units(file, _rows(file, sheet), wanted, skipped)
        else:
            file.warn(
                f"{file.name}: the sheet {sheet.title!r} is left out, as no header in it names the wanted columns."
            )


def _rows(file: InputFile, sheet: Any) -> Iterator[Row]:
    from openpyxl.utils.escape import unescape

    sheet.reset_dimensions()  # some programs state too small a size
    rows = itertools.islice(sheet.iter_rows(values_only=True), _MOST_ROWS)
    packed, unpacked = file.seekable().seek(0, io.SEEK_END), 0
    while True:
        with _reading(file):
            some = list(itertools.islice(rows, ROWS_SURVEYED))
        if not some:
            return
        for row in some:
            cells = ["" if cell is None or cell in _ERRORS else str(cell) for cell in row[:MOST_COLUMNS]]
            unpacked += len(row) + sum(map(len, cells))  # any number of cells can share one long string
            streams.check_expansion(file.name, packed, unpacked)
            if any(map(str.strip, cells)):
                yield [unescape(cell) for cell in cells]


def _transitional(file: InputFile, archive: zipfile.ZipFile) -> IO[bytes]:
    """The workbook or, for Strict Open XML, a copy in the usual namespaces, which are all that openpyxl knows."""
    if "xl/workbook.xml" not in archive.namelist() or _STRICT not in archive.read("xl/workbook.xml"):
        return file.seekable()
    copy = streams.spool((), file.name)
    weakref.finalize(file, copy.close)
    with zipfile.ZipFile(copy, "w") as rewritten:
        for member in archive.infolist():
            with rewritten.open(member.filename, "w", force_zip64=True) as part:
                for block in streams.member_blocks(archive, member, file.name):  # namespaces stand in the first
                    part.write(re.sub(_STRICT + rb"(\w+)/", rb"http://schemas.openxmlformats.org/\1/2006/", block))
    return copy


def _check_parts(file: InputFile, archive: zipfile.ZipFile) -> None:
    """openpyxl would expand entities, and nest without end."""
    for member in archive.infolist():
        with suppress(BrokenXmlError):  # a picture, or damage that openpyxl will meet too
            list(parse(file.name, streams.member_blocks(archive, member, file.name), ()))


@contextmanager
def _reading(file: InputFile) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which we do not read
            yield
    except Exception as error:  # openpyxl has no error of its own for damage
        raise NmtError(
            f"Cannot read {file.name} as an Excel workbook ({error!s:.200}).", "Save it as .xlsx or CSV."
        ) from error
