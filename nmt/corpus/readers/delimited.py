"""CSV (RFC 4180) with any usual separator, and TSV whose quotes are either syntax or text."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterator

from nmt.corpus.readers.columns import ROWS_SURVEYED, Row, table_units
from nmt.corpus.readers.names import suffix
from nmt.corpus.readers.part import Unit, Wanted
from nmt.errors import NmtError
from nmt.text.inputs import SAMPLE, InputFile
from nmt.text.lines import LONGEST_LINE

_SEPARATORS = "\t;|,"  # the rarer in running text, the earlier
_ANNOUNCED = re.compile(r'"?sep=([\t;|,])"?\s*$', re.M)  # Excel's first line


def read_delimited(file: InputFile, wanted: Wanted, skipped: Counter[str]) -> Iterator[Unit]:
    sample = file.sample()
    announced = _ANNOUNCED.match(sample)
    separator = announced[1] if announced else find_separator(sample, suffix(file.name))[0]
    rows = (
        quoted_rows(file, separator)
        if _is_quoted(file, separator)
        else (line.split(separator) for line in file.lines())
    )
    return table_units(file, itertools.islice(rows, 1 if announced else 0, None), wanted, skipped, delimited=True)


def find_separator(sample: str, extension: str = "") -> tuple[str, float]:
    """The separator that gives most rows the same number of cells, and the share of rows that have that number."""
    lines = [line for line in sample.split("\n")[:ROWS_SURVEYED] if line.strip()]
    shares = {}
    for separator in _SEPARATORS:
        shares[separator] = 0.0
        # Quotes are tried as text only where nothing is quoted whole, lest a separator inside quotes be counted.
        bare = separator == "\t" or not re.search(r'(^|[\t;|,])"[^"]*"([\t;|,]|$)', sample, re.M)
        for rows in (sample_rows(lines, separator), *([[line.split(separator) for line in lines]] if bare else [])):
            widths = Counter(len(row) for row in rows if len(row) > 1)
            shares[separator] = max(shares[separator], max(widths.values(), default=0) / max(1, len(rows)))
    if extension in ("tsv", "tab") and 2 * sum("\t" in line for line in lines) >= len(lines):
        return "\t", shares["\t"]
    return max(shares.items(), key=lambda item: item[1])


def sample_rows(lines: list[str], separator: str) -> list[list[str]]:
    return list(csv.reader((line.replace("\r", " ") for line in lines), delimiter=separator, skipinitialspace=True))


def _is_quoted(file: InputFile, separator: str) -> bool:
    """Whether quotes are syntax. In corpora they are text: speech, which may open in one line and close in another."""
    if separator == ",":
        return True
    before, text = 0, ""
    for line in file.lines():
        if text or '"' in line:
            text += line + "\n"
            if len(text) > 4 * SAMPLE:
                break
        elif line:
            before += 1
    edge = re.escape(separator) + r"\n"
    cell = re.compile(rf'(?<![^{edge}]) *+"((?:[^"]|"")*+)(?:" *+(?=[{edge}])|\Z)')
    quoted, rest = cell.findall(text), cell.sub("", text)
    if separator != "\t":
        return not re.search(rf'(?<![^{edge}])"', rest)
    if '"' in rest or (len(text) <= 4 * SAMPLE and text.count('"') % 2):
        return False
    # A writer quotes every cell, or those that need it; Excel adds those with a comma.
    # Speech would hold both a tab and a line end if it ran over into the next row.
    needed = any('""' in content or ("\n" in content) != ("\t" in content) for content in quoted)
    commas = bool(quoted) and all("," in content for content in quoted) and "," not in rest
    return needed or commas or (before < 2 < len(quoted) and not any(map(str.isalpha, rest)))


def quoted_rows(file: InputFile, separator: str) -> Iterator[Row]:
    # The csv module allows padding before a quoted cell, but not after it.
    padded = re.compile(rf'("(?:[^"]|"")*+")(?: ++(?={re.escape(separator)}))?')
    size, usual = 0, csv.field_size_limit()  # it is the whole process's, so only a long row raises it

    def lines() -> Iterator[str]:
        nonlocal size
        for line in file.lines():
            size += len(line) + 1
            if size > LONGEST_LINE:
                raise csv.Error(f"the row is longer than {LONGEST_LINE:,} characters")
            if size > usual:
                csv.field_size_limit(LONGEST_LINE)
            yield (padded.sub(r"\1", line) if f" {separator}" in line else line).rstrip(" ") + "\n"

    reader = csv.reader(lines(), delimiter=separator, skipinitialspace=True, strict=True)
    start = 1
    try:
        for row in reader:
            if size > usual:
                csv.field_size_limit(usual)
            yield row
            start, size = reader.line_num + 1, 0
    except csv.Error as error:
        csv.field_size_limit(usual)
        raise NmtError(
            f"{file.name}, line {start}: a quote is not closed where its cell ends ({error}).",
            'Put the whole cell in quotes, and write each quote inside it as "".',
        ) from error
