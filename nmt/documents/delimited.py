"""CSV and TSV. Python's parser says where each row and cell ends, so all but the new cells keeps its bytes."""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from nmt.documents.document import Document
from nmt.documents.parsing.delimited import SEPARATOR_LINE, guess_separator, parse_csv, quotes_are_syntax
from nmt.documents.tables.cells import ALREADY_FILLED, NO_TEXT, is_text, translate_cell
from nmt.documents.tables.columns import MAX_COLUMNS, SAMPLE_ROWS, Cells, ColumnPlan, TableSample, plan_columns
from nmt.errors import NmtError

MAX_ROWS = 1 << 20  # This is Excel's own limit.

_MAX_PADDING = 100_000_000  # Short rows get empty cells up to the new column.
_MIN_SHARE_OF_ROWS = 0.4  # A separator that fits fewer rows is only a character in the text of a single column.
_LINE = re.compile(r"(?!\Z)[^\r\n]*+(?:\r\r\n|\r\n?|\n)?")
_QUOTED_CELL = re.compile(r' *+"((?:[^"]|"")*+)" *+')
_FORMULA = re.compile(r"""=(?:[-+(\d"'$]|[A-Za-z][\w.]*+[(!]|[A-Za-z]{1,3}\$?\d)""")
# A spreadsheet would compute a cell that begins like this. Some skip spaces first, or take full-width signs too.
_RISKY_START = re.compile(r"""[\t\r]|[\s"]*+[-=+@－＝＋＠]""")
_DOS_END_OF_FILE = "\x1a"


class _Dialect(NamedTuple):
    """How a file parts its cells."""

    separator: str
    has_quoting: bool  # Otherwise quotes are text, and every separator and line end counts.


class _Row(NamedTuple):
    """A row as the file spells it."""

    line: int
    cells: list[str]
    end: str


def rewrite(document: Document) -> str:
    """The table with the translations of the chosen columns in further ones."""
    dialect = _find_dialect(document)
    sample = _take_sample(document, dialect)
    [plan] = plan_columns(document, [sample])
    first_line = plan.header_row or min(sample.rows, default=1)
    title_count = max(sample.rows.get(plan.header_row, {}), default=sample.width) + 1

    output = []
    padding = 0
    for row in _read_rows(document, dialect):
        is_empty_line = len(row.cells) == 1 and not row.cells[0].strip().strip(_DOS_END_OF_FILE)
        if row.line >= first_line and not is_empty_line:
            if any(_value(cell).strip() for cell in row.cells[title_count:]):
                document.note("with more cells than there are titles", row.line)
            new_cells = _new_cells(document, row, plan, dialect)
            missing = max([*plan.new_titles, *new_cells], default=0) + 1 - len(row.cells)
            padding += max(0, missing)
            if padding > _MAX_PADDING:
                raise NmtError(
                    f"The rows of {document.file.name} lack more than {_MAX_PADDING:,} cells.",
                    "Remove the empty cells from its longest rows.",
                )
            row.cells.extend(['""' if _is_all_quoted(row) else ""] * missing)
            for column, cell in new_cells.items():
                row.cells[column] = cell
        output.append(dialect.separator.join(row.cells) + row.end)
    return "".join(output)


def _find_dialect(document: Document) -> _Dialect:
    sample = document.file.sample()
    guess = guess_separator(sample)
    if declaration := SEPARATOR_LINE.match(sample):
        separator = declaration[1]
    elif document.kind == "tsv":
        separator = "\t"
    else:
        separator = guess.separator if guess.share >= _MIN_SHARE_OF_ROWS else ","
    return _Dialect(separator, quotes_are_syntax(document.file, separator))


def _read_rows(document: Document, dialect: _Dialect) -> Iterator[_Row]:
    row_lines: list[str] = []

    def lines() -> Iterator[str]:
        for line in _LINE.finditer(document.text):
            row_lines.append(line[0])
            yield line[0].rstrip("\r\n")

    if dialect.has_quoting:
        rows = parse_csv(document.file.name, lines(), dialect.separator)
    else:
        rows = (line.split(dialect.separator) for line in lines())
    line = 1
    for number, values in enumerate(rows, 1):
        if number > MAX_ROWS:
            raise NmtError(f"{document.file.name} has more than {MAX_ROWS:,} rows.", "Split the table.")
        raw = "".join(row_lines)
        body = raw.rstrip("\r\n")
        cells = body.split(dialect.separator)
        if len(cells) > len(values) > 0:  # The separators within a value show how many pieces belong to its cell.
            pieces = iter(cells)
            counts = [value.count(dialect.separator) + 1 for value in values]
            cells = [dialect.separator.join(itertools.islice(pieces, count)) for count in counts]
        yield _Row(line, cells, raw[len(body) :])
        line += len(row_lines)
        row_lines.clear()


def _take_sample(document: Document, dialect: _Dialect) -> TableSample:
    rows: dict[int, Cells] = {}
    width = 0
    for row in _read_rows(document, dialect):
        if row.line == 1 and SEPARATOR_LINE.match(dialect.separator.join(row.cells)):
            continue
        width = max(width, len(row.cells))
        if width > MAX_COLUMNS:
            raise NmtError(
                f"{document.file.name}, line {row.line} has more than {MAX_COLUMNS:,} cells.", "Remove some."
            )
        if len(rows) < SAMPLE_ROWS:
            cells = {column: value for column, value in enumerate(map(_value, row.cells)) if value.strip()}
            if cells:
                rows[row.line] = cells
    return TableSample(document.file.name, rows, width)


def _new_cells(document: Document, row: _Row, plan: ColumnPlan, dialect: _Dialect) -> Cells:
    """The cells to write into a row, as the file will spell them."""
    new_cells = {}
    for source, target in plan.targets.items():
        original = row.cells[source] if source < len(row.cells) else ""
        text = _value(original)
        if row.line == plan.header_row:
            if target in plan.new_titles:
                new_cells[target] = _spell(plan.new_titles[target], original, dialect)
        elif not text.strip():
            continue
        elif target < len(row.cells) and _value(row.cells[target]).strip():
            document.note(ALREADY_FILLED, row.line)
        elif _FORMULA.match(text) or not is_text(text):
            document.note(NO_TEXT, row.line)
        else:
            new_cells[target] = _spell(translate_cell(document, text, row.line), original, dialect)
    return new_cells


def _value(cell: str) -> str:
    quoted = _QUOTED_CELL.fullmatch(cell)
    return quoted[1].replace('""', '"') if quoted else cell


def _is_all_quoted(row: _Row) -> bool:
    return all(map(_QUOTED_CELL.fullmatch, row.cells))


def never_a_formula(text: str) -> str:
    """The text, with an apostrophe before it if a spreadsheet would take it for a formula."""
    return f"'{text}" if _RISKY_START.match(text) else text


def _spell(text: str, original: str, dialect: _Dialect) -> str:
    """A new cell, which has quotes if it needs them or if the `original` has them, and which is never a formula."""
    text = never_a_formula(text)
    if _QUOTED_CELL.fullmatch(original):
        needs_quotes = True
    elif dialect.separator == "\t":
        # Many readers of TSV take quotes for text, and the others mind one only at the start of a cell.
        starts_with_new_quote = text.lstrip().startswith('"') and not original.lstrip().startswith('"')
        needs_quotes = starts_with_new_quote or any(character in text for character in "\t\r\n")
    else:
        needs_quotes = any(character in text for character in f'{dialect.separator};\t"\r\n')
    return '"' + text.replace('"', '""') + '"' if needs_quotes else text
