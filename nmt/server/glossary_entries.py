"""The entries of a client's glossary, as TSV or CSV without a header. These are DeepL's formats."""

import csv
import io
import re
from collections.abc import Iterator

from nmt.server.errors import RequestError
from nmt.text.languages import base_language

_MAX_TERM_BYTES = 1024
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029]")


def parse_entries(text: str, entries_format: str, languages: tuple[str, str] | None = None) -> dict[str, str]:
    """Each source term with its translation. A row of CSV may go on to name its languages, which must be these."""
    entries: dict[str, str] = {}
    for number, row in _rows(text.replace("\ufeff", ""), entries_format):
        cells = [cell.strip() for cell in row]
        while cells and not cells[-1]:  # A spreadsheet pads its rows.
            cells.pop()
        if not cells:
            continue
        if entries_format == "csv" and len(cells) == 4:
            if (base_language(cells[2]), base_language(cells[3])) != languages:
                continue
            del cells[2:]
        if len(cells) != 2 or not cells[0]:
            separator = "a comma" if entries_format == "csv" else "a tab"
            raise _entry_error(number, f"is not a term and its translation, with {separator} between them")
        source, target = cells
        if _CONTROL.search(source + target):
            raise _entry_error(number, "has a line break, a tab or another control character in a term")
        if max(len(source.encode()), len(target.encode())) > _MAX_TERM_BYTES:
            raise _entry_error(number, f"has a term of more than {_MAX_TERM_BYTES:,} bytes")
        if entries.setdefault(source, target) != target:
            raise _entry_error(number, "has another translation for the term of an earlier line")
    if not entries:
        raise RequestError(400, "The glossary has no entries for these languages.")
    return entries


def format_entries(entries: dict[str, str]) -> str:
    """The entries as TSV."""
    return "\n".join(f"{source}\t{target}" for source, target in entries.items())


def _rows(text: str, entries_format: str) -> Iterator[tuple[int, list[str]]]:
    """The cells of each row, with the number of its line. In TSV, quotation marks are part of a term."""
    lines = io.StringIO(text, newline="")
    if entries_format == "csv":
        reader = csv.reader(lines, skipinitialspace=True)
    else:
        reader = csv.reader(lines, delimiter="\t", quoting=csv.QUOTE_NONE)
    try:
        for row in reader:
            yield reader.line_num, row
    except csv.Error as error:
        raise _entry_error(reader.line_num, f"cannot be read: {error}") from None


def _entry_error(line: int, problem: str) -> RequestError:
    return RequestError(400, f"Line {line} of the glossary's entries {problem}.")
