"""CSV (RFC 4180) with any usual separator, and TSV whose quotes are either syntax or text."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from nmt.errors import NmtError
from nmt.text.inputs import SAMPLE_LENGTH, InputFile
from nmt.text.lines import MAX_LINE_LENGTH

_SEPARATORS = "\t;|,"  # The earlier one wins a tie, so those that are rarer in running text come first.
SEPARATOR_LINE = re.compile(r'"?sep=([\t;|,])"?\s*$', re.M)  # Excel reads the separator from such a first line.

_SAMPLE_LINES = 200
_QUOTED_CELL = re.compile(r'(^|[\t;|,])"[^"]*"([\t;|,]|$)', re.M)
_QUOTED_CONTENT = r'(?:[^"]|"")*+'
_QUOTE_SAMPLE_LENGTH = 4 * SAMPLE_LENGTH


class SeparatorGuess(NamedTuple):
    """A separator, and the share of rows to which it gives one and the same number of cells."""

    separator: str
    share: float


def guess_separator(sample: str, extension: str = "") -> SeparatorGuess:
    """Find the separator that gives most rows the same number of cells."""
    lines = [line for line in sample.split("\n")[:_SAMPLE_LINES] if line.strip()]
    has_quoted_cells = _QUOTED_CELL.search(sample) is not None
    guesses = {}
    for separator in _SEPARATORS:
        share = _share_of_equal_rows(parse_sample(lines, separator))
        # Quotes are tried as text only where no cell is quoted whole, lest a separator inside quotes be counted.
        if separator == "\t" or not has_quoted_cells:
            share = max(share, _share_of_equal_rows([line.split(separator) for line in lines]))
        guesses[separator] = SeparatorGuess(separator, share)
    if extension in ("tsv", "tab") and 2 * sum("\t" in line for line in lines) >= len(lines):
        return guesses["\t"]
    return max(guesses.values(), key=lambda guess: guess.share)


def _share_of_equal_rows(rows: list[list[str]]) -> float:
    """The share of rows that have the commonest number of cells, where a single cell does not count."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(widths.values()) / len(rows) if widths else 0.0


def parse_sample(lines: list[str], separator: str) -> list[list[str]]:
    """Parse lines as CSV, leniently, since a sample may end anywhere and the separator may be the wrong one."""
    return list(csv.reader((line.replace("\r", " ") for line in lines), delimiter=separator, skipinitialspace=True))


def quotes_are_syntax(file: InputFile, separator: str) -> bool:
    """Whether quotes enclose cells. In corpora they are text, which may open in one line and close in another."""
    if separator == ",":
        return True
    plain_line_count, text = _text_from_first_quote(file)
    boundaries = re.escape(separator) + r"\n"
    cell_start = rf"(?<![^{boundaries}])"
    closing_quote = rf'(?:" *+(?=[{boundaries}])|\Z)'  # The sample may end inside a cell.
    quoted_cell = re.compile(rf'{cell_start} *+"({_QUOTED_CONTENT}){closing_quote}')
    cells = quoted_cell.findall(text)
    unquoted_text = quoted_cell.sub("", text)
    if separator != "\t":
        return not re.search(f'{cell_start}"', unquoted_text)

    reaches_end_of_file = len(text) <= _QUOTE_SAMPLE_LENGTH
    if '"' in unquoted_text or (reaches_end_of_file and text.count('"') % 2 == 1):
        return False
    # A writer quotes the cells that need it, or every cell, and Excel adds those with a comma.
    # Quoted speech would hold both a tab and a line end if it ran over into the next row.
    quotes_where_needed = any('""' in cell or ("\n" in cell) != ("\t" in cell) for cell in cells)
    quotes_commas = bool(cells) and all("," in cell for cell in cells) and "," not in unquoted_text
    quotes_every_cell = plain_line_count <= 1 and len(cells) > 2 and not any(map(str.isalpha, unquoted_text))
    return quotes_where_needed or quotes_commas or quotes_every_cell


def _text_from_first_quote(file: InputFile) -> tuple[int, str]:
    """The number of filled lines before the first line with a quote, and a sample of the text from that line on."""
    plain_line_count = 0
    text = ""
    for line in file.lines():
        if text or '"' in line:
            text += line + "\n"
            if len(text) > _QUOTE_SAMPLE_LENGTH:
                break
        elif line:
            plain_line_count += 1
    return plain_line_count, text


def parse_csv(file_name: str, lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    """The rows of a file whose quotes are syntax. A quote that is not closed properly is an error.

    The lines are given without their ends, and none is read before the row that it belongs to is asked for.
    """
    # The csv module allows padding before a quoted cell but not after it, so that padding is removed first.
    padded_cell = re.compile(rf'("{_QUOTED_CONTENT}")(?: ++(?={re.escape(separator)}))?')
    # The limit on a cell's size belongs to the whole process, so it is raised only while a long row is read.
    usual_limit = csv.field_size_limit()
    row_length = 0

    def unpadded_lines() -> Iterator[str]:
        nonlocal row_length
        for line in lines:
            row_length += len(line) + 1
            if row_length > MAX_LINE_LENGTH:
                raise csv.Error(f"the row is longer than {MAX_LINE_LENGTH:,} characters")
            if row_length > usual_limit:
                csv.field_size_limit(MAX_LINE_LENGTH)
            if f" {separator}" in line:
                line = padded_cell.sub(r"\1", line)
            yield line.rstrip(" ") + "\n"

    reader = csv.reader(unpadded_lines(), delimiter=separator, skipinitialspace=True, strict=True)
    row_start = 1
    try:
        for row in reader:
            if row_length > usual_limit:
                csv.field_size_limit(usual_limit)
            yield row
            row_start = reader.line_num + 1
            row_length = 0
    except csv.Error as error:
        csv.field_size_limit(usual_limit)
        raise NmtError(
            f"{file_name}, line {row_start}: a quote is not closed where its cell ends ({error}).",
            'Put the whole cell in quotes, and write each quote inside it as "".',
        ) from error
