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

from nmt.corpus.readers.columns import MAX_COLUMNS, SAMPLE_ROWS, Row
from nmt.corpus.readers.headers import find_header
from nmt.corpus.readers.request import RawPair, ReadRequest
from nmt.corpus.readers.tables import read_table
from nmt.documents.parsing.xml_stream import BrokenXmlError, parse_elements
from nmt.errors import NmtError, import_extra
from nmt.text import streams
from nmt.text.inputs import InputFile

_MAX_ROWS = 1 << 20  # This is Excel's own limit.
_ERROR_VALUES = {"#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!"}
_STRICT_PREFIX = b"http://purl.oclc.org/ooxml/"
_STRICT_NAMESPACE = re.compile(_STRICT_PREFIX + rb"(\w+)/")
_TRANSITIONAL_NAMESPACE = rb"http://schemas.openxmlformats.org/\1/2006/"

_Sheet = Any  # This is openpyxl's worksheet. The package is optional, and imported only once a file needs it.


def read_xlsx(file: InputFile, request: ReadRequest, skipped: Counter[str]) -> Iterator[RawPair]:
    """The pairs of the visible sheets whose header names the columns or, if none does, of the first that has rows."""
    samples = {}
    for sheet in _open_workbook(file).worksheets:
        if sheet.sheet_state == "visible":
            sample = list(itertools.islice(_read_rows(file, sheet), SAMPLE_ROWS))
            if sample:
                samples[sheet] = sample

    chosen_sheets = _sheets_with_header(file, samples, request) or list(samples)[:1]
    for sheet in samples:
        if sheet in chosen_sheets:
            yield from read_table(file, _read_rows(file, sheet), request, skipped)
        else:
            file.warn(
                f"{file.name}: the sheet {sheet.title!r} is left out, as no header in it names the wanted columns."
            )


def _open_workbook(file: InputFile) -> Any:
    """Open a workbook for streaming its values, once its XML has been found safe to parse."""
    openpyxl = import_extra("openpyxl", "xlsx", f"Reading {file.name}")
    archive = streams.open_zip(file.seekable(), file.name)
    _check_xml(file, archive)
    with _reporting_damage(file):
        return openpyxl.load_workbook(_as_transitional(file, archive), read_only=True, data_only=True, keep_links=False)


def _sheets_with_header(file: InputFile, samples: dict[_Sheet, list[Row]], request: ReadRequest) -> list[_Sheet]:
    """The sheets whose header names the requested columns. It is an error if all headers name something else."""
    sheets = []
    errors = []
    for sheet, sample in samples.items():
        try:
            if find_header(file.name, sample, request):
                sheets.append(sheet)
        except NmtError as error:  # There is a header, but it names other languages or too many.
            errors.append(error)
    if errors and not sheets:
        raise errors[0]
    return sheets


def _read_rows(file: InputFile, sheet: _Sheet) -> Iterator[Row]:
    """Yield a sheet's rows that are not blank, as text. A cell whose formula failed is empty."""
    from openpyxl.utils.escape import unescape

    sheet.reset_dimensions()  # Some programs declare too small a size.
    rows = itertools.islice(sheet.iter_rows(values_only=True), _MAX_ROWS)
    packed_size = file.seekable().seek(0, io.SEEK_END)
    unpacked_size = 0
    while True:
        with _reporting_damage(file):
            batch = list(itertools.islice(rows, SAMPLE_ROWS))
        if not batch:
            return
        for row in batch:
            cells = ["" if cell is None or cell in _ERROR_VALUES else str(cell) for cell in row[:MAX_COLUMNS]]
            unpacked_size += len(row) + sum(map(len, cells))  # Any number of cells can share one long string.
            streams.check_expansion(file.name, packed_size, unpacked_size)
            if any(map(str.strip, cells)):
                yield [unescape(cell) for cell in cells]


def _as_transitional(file: InputFile, archive: zipfile.ZipFile) -> IO[bytes]:
    """The workbook or, for Strict Open XML, a copy in the usual namespaces, which are all that openpyxl knows."""
    is_strict = "xl/workbook.xml" in archive.namelist() and _STRICT_PREFIX in archive.read("xl/workbook.xml")
    if not is_strict:
        return file.seekable()
    copy = streams.copy_to_temporary_file((), file.name)
    weakref.finalize(file, copy.close)
    with zipfile.ZipFile(copy, "w") as rewritten:
        for member in archive.infolist():
            with rewritten.open(member.filename, "w", force_zip64=True) as output:
                # The namespaces stand in the first block, so none is cut in two.
                for block in streams.member_blocks(archive, member, file.name):
                    output.write(_STRICT_NAMESPACE.sub(_TRANSITIONAL_NAMESPACE, block))
    return copy


def _check_xml(file: InputFile, archive: zipfile.ZipFile) -> None:
    """Run every member through our own parser, since openpyxl would expand entities and nest without end."""
    for member in archive.infolist():
        with suppress(BrokenXmlError):  # The member is a picture, or has damage that openpyxl will meet too.
            list(parse_elements(file.name, streams.member_blocks(archive, member, file.name), names=()))


@contextmanager
def _reporting_damage(file: InputFile) -> Iterator[None]:
    """Turn any exception into a message, since openpyxl has no error of its own for a damaged file."""
    try:
        with warnings.catch_warnings(action="ignore"):  # They are about styles and extensions, which we do not read.
            yield
    except Exception as error:
        problem = f"Cannot read {file.name} as an Excel workbook ({error!s:.200})."
        raise NmtError(problem, "Save it as .xlsx or CSV.") from error
