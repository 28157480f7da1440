"""Pairs from CSV and TSV."""

import itertools
from collections import Counter
from collections.abc import Iterator

from nmt.corpus.readers.columns import Row
from nmt.corpus.readers.file_names import file_extension
from nmt.corpus.readers.request import RawPair, ReadRequest
from nmt.corpus.readers.tables import read_table
from nmt.documents.parsing.delimited import SEPARATOR_LINE, guess_separator, parse_csv, quotes_are_syntax
from nmt.text.inputs import InputFile


def read_delimited(file: InputFile, request: ReadRequest, skipped: Counter[str]) -> Iterator[RawPair]:
    """The pairs of a CSV or TSV file."""
    sample = file.sample()
    declaration = SEPARATOR_LINE.match(sample)
    separator = declaration[1] if declaration else guess_separator(sample, file_extension(file.name)).separator
    if quotes_are_syntax(file, separator):
        rows = read_csv_rows(file, separator)
    else:
        rows = (line.split(separator) for line in file.lines())
    if declaration:
        rows = itertools.islice(rows, 1, None)
    return read_table(file, rows, request, skipped, delimited=True)


def read_csv_rows(file: InputFile, separator: str) -> Iterator[Row]:
    """The rows of a file whose quotes are syntax."""
    return parse_csv(file.name, file.lines(), separator)
