"""The rows and the cells of a sheet."""

import bisect
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from lxml import etree

from nmt.documents.office.package import OfficePackage, discard, namespace_of
from nmt.documents.office.runs import PLAIN
from nmt.documents.parsing.xml_stream import Element, local_name
from nmt.documents.tables.columns import SAMPLE_ROWS, Cells, TableSample, column_index, column_letters
from nmt.documents.xlsx.layout import merged_width
from nmt.documents.xlsx.strings import CellString, read_string, write_string
from nmt.errors import NmtError
from nmt.markup.inline import Inline

_NUMBER = re.compile("[0-9]{1,9}")
_CELL_REFERENCE = re.compile("([A-Za-z]{1,3})[0-9]+")
_SAMPLE_LENGTH = 1000  # A cell is judged by this many characters.
_CELL_BYTES = 100  # The tags of a new cell take about this many bytes.


class SheetCell(NamedTuple):
    """A cell that the sheet's XML has, if only for its style."""

    element: Element
    string: CellString | None  # A formula has none, whatever its result is.
    shown: str  # This is the beginning of the cell's text, number or result.
    is_filled: bool


class SheetRow(NamedTuple):
    """A row that the sheet's XML has."""

    element: Element
    number: int
    cells: dict[int, SheetCell]  # These are by their columns, which count from 0.


class Worksheet:
    """A sheet, to which cells can be added."""

    def __init__(
        self, package: OfficePackage, part: str, name: str, rows: list[Element], shared_strings: list[CellString]
    ) -> None:
        self.part = part
        self.root = rows[0].getroottree().getroot()
        self._package = package
        self._name = name
        self._rows = rows
        self._shared_strings = shared_strings
        self._namespace = namespace_of(rows[0])
        if not self._namespace.startswith("{"):
            raise NmtError(f"{name} is not in the format of Excel.", "Save the file as .xlsx.")
        self.sample = self._take_sample()

    def rows(self) -> Iterator[SheetRow]:
        """The rows in turn. A row or a cell that does not state its place follows the one before it."""
        number = 0
        for row in self._rows:
            number = self._number(row.get("r", str(number + 1)), number + 1)
            cells = {}
            column = -1
            for cell in row.iterchildren(f"{self._namespace}c"):
                column = self._column(cell.get("r"), number) if "r" in cell.attrib else column + 1
                cells[column] = self._read_cell(cell, number)
            yield SheetRow(row, number, cells)

    def write(self, row: SheetRow, new_cells: Mapping[int, tuple[CellString, SheetCell | None]]) -> None:
        """Write strings into the columns of a row. Each comes with the cell whose style it takes."""
        columns = sorted(row.cells)
        row.element.attrib.pop("spans", None)  # This optional hint would no longer cover the cells.
        for column in sorted(new_cells, reverse=True):
            string, model = new_cells[column]
            self._package.count_added(_CELL_BYTES + string.size)
            cell = etree.SubElement(row.element, f"{self._namespace}c", r=f"{column_letters(column)}{row.number}")
            style = model.element.get("s") if model else None
            if column in row.cells:
                empty = row.cells[column].element
                if column < self.sample.width:
                    style = empty.get("s", style)
                empty.addnext(cell)
            elif position := bisect.bisect(columns, column):
                row.cells[columns[position - 1]].element.addnext(cell)
            else:
                row.element.insert(0, cell)
            if style:
                cell.set("s", str(self._number(style, row.number)))
            write_string(cell, string)
        # The empty cells have stayed until now, since the new ones were placed by them.
        for column in new_cells.keys() & row.cells.keys():
            discard(row.cells[column].element)

    def _take_sample(self) -> TableSample:
        rows: dict[int, Cells] = {}
        width = 0
        for row in self.rows():
            filled = {column: cell.shown for column, cell in sorted(row.cells.items()) if cell.is_filled}
            if filled:
                width = max(width, max(filled) + 1)
                if len(rows) < SAMPLE_ROWS:
                    rows[row.number] = filled
        return TableSample(self._name, rows, max(width, merged_width(self.root)))

    def _read_cell(self, cell: Element, row_number: int) -> SheetCell:
        children = {local_name(node): node for node in cell}
        value = (children["v"].text or "").strip() if "v" in children else ""
        kind = cell.get("t")
        if "f" in children:
            return SheetCell(cell, None, value[:_SAMPLE_LENGTH], is_filled=True)
        if kind == "s" and value:
            index = self._number(value, row_number)
            if index >= len(self._shared_strings):
                raise self._damage_error(row_number, f"there is no shared string {index}")
            string = self._shared_strings[index]
        elif "is" in children:
            string = read_string(self._name, children["is"])
        elif kind == "str" and value:  # Some programs write plain text as if it were a formula's result.
            string = CellString([Inline("text", children["v"].text, PLAIN)])
        else:
            return SheetCell(cell, None, value[:_SAMPLE_LENGTH], is_filled=bool(value))
        shown = string.text[:_SAMPLE_LENGTH]
        return SheetCell(cell, string, shown, is_filled=string.is_text or bool(shown.strip()))

    def _number(self, text: str, row_number: int) -> int:
        if not _NUMBER.fullmatch(text):
            raise self._damage_error(row_number, f"{text[:20]!r} is no number")
        return int(text)

    def _column(self, reference: str, row_number: int) -> int:
        match = _CELL_REFERENCE.fullmatch(reference)
        if not match:
            raise self._damage_error(row_number, f"{reference[:20]!r} names no cell")
        return column_index(match[1])

    def _damage_error(self, row_number: int, cause: str) -> NmtError:
        return NmtError(f"{self._name}, row {row_number} is damaged: {cause}.", "Open the file, and save it again.")
