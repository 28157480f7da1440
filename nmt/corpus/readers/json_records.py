"""JSON lines and JSON arrays, which are decoded one value at a time."""

import itertools
import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from nmt.corpus.readers.headers import find_header
from nmt.corpus.readers.nesting import flatten, unwrap_records
from nmt.corpus.readers.records import read_records
from nmt.corpus.readers.request import RawPair, ReadRequest
from nmt.errors import NmtError
from nmt.text.inputs import SAMPLE_LENGTH, InputFile
from nmt.text.lines import MAX_LINE_LENGTH, unify_line_ends

_DECODER = json.JSONDecoder(strict=False, parse_int=str, parse_float=str)  # Numbers keep their spelling.
_VALUE_START = re.compile(r"[^\s,\ufeff\x1a]")  # Commas, byte order marks and the end mark of DOS are passed over.
_ARRAY_OF_RECORDS = re.compile(r"[\s\ufeff]*\[\s*[\[{\]]")
_KEY_WITH_RECORDS = re.compile(r'"\s*:\s*\[\s*\{')
_MAX_WRAPPER_PREFIX = 2000  # The array of a wrapper opens within this many characters.
_MAX_CUT_TOKEN_LENGTH = 20  # A syntax error this close to the end of the text may only be a token that was cut off.


def read_json(file: InputFile, request: ReadRequest, skipped: Counter[str]) -> Iterator[RawPair]:
    """The pairs in a series of JSON values, or in the records that a single value wraps."""
    values = _decode_values(file)
    return read_records(file, itertools.chain(_first_records(values), values), request, skipped)


def holds_records(file: InputFile) -> bool:
    """Whether a file holds rows, or records whose fields are named as the sides of a pair. A catalogue does not."""
    try:
        records = _first_records(_decode_values(file))
    except NmtError:  # The reader of catalogues takes comments and longer values, and names any other fault.
        return False
    if len(records) < 2:
        return False
    first, second = map(flatten, records[:2])
    if not first:
        return isinstance(records[0], list)
    titles = [key.rpartition(".")[2] for key in first]
    return first.keys() == second.keys() and find_header(file.name, [titles], ReadRequest()) is not None


def may_list_records(file: InputFile) -> bool:
    """Whether a file is an array, or has an array of objects near its start."""
    sample = file.sample()
    return not sample.lstrip().startswith("{") or bool(_KEY_WITH_RECORDS.search(sample[:_MAX_WRAPPER_PREFIX]))


def _first_records(values: Iterator[Any]) -> list[Any]:
    """The first two values, or all the records that the only value wraps."""
    first_values = list(itertools.islice(values, 2))
    return unwrap_records(first_values[0]) if len(first_values) == 1 else first_values


def _is_long_wrapper(sample: str) -> bool:
    """Whether the file is like `{"data": [{...}, ...]}`, and too long for its sample to hold it whole."""
    if len(sample) != SAMPLE_LENGTH or not sample.lstrip().startswith("{"):
        return False
    if not _KEY_WITH_RECORDS.search(sample[:_MAX_WRAPPER_PREFIX]):
        return False
    try:
        _DECODER.raw_decode(sample.lstrip())
    except (ValueError, RecursionError):
        return True
    return False


def _decode_values(file: InputFile) -> Iterator[Any]:
    """Yield each value of an array, or each of several values in a row, without holding more than one.

    The brackets of the outer array, and the punctuation of a long wrapper around it, are stepped over by hand.
    """
    chunks = unify_line_ends(file.text_chunks())
    is_wrapped = _is_long_wrapper(file.sample())
    has_array = is_wrapped or bool(_ARRAY_OF_RECORDS.match(file.sample()))
    is_array_open = False
    text = ""
    position = 0
    first_line = 1  # This is the line of the file on which `text` begins.
    while True:
        syntax_error = None
        while start := _VALUE_START.search(text, position):
            position = start.start()
            if has_array and text[position] == ("]" if is_array_open else "["):
                is_array_open = not is_array_open
                position += 1
                continue
            if is_wrapped and not is_array_open and text[position] in "{:}":
                position += 1
                continue
            try:
                value, position = _DECODER.raw_decode(text, position)
            except json.JSONDecodeError as error:  # As a rule, the value just goes on in the next chunk.
                syntax_error = error
                break
            except RecursionError:
                problem = f"{file.name}: the JSON is nested too deeply."
                raise NmtError(problem, "Write one flat record a line.") from None
            if not is_wrapped or (is_array_open and isinstance(value, dict)):
                yield value

        if syntax_error is None:
            position = len(text)
        is_overlong = len(text) - position > MAX_LINE_LENGTH
        chunk = None if is_overlong else next(chunks, None)
        if chunk is None:
            break
        first_line += text.count("\n", 0, position)
        text = text[position:] + chunk
        position = 0

    if syntax_error:
        raise _invalid_json_error(file, syntax_error, first_line, is_overlong)
    if is_array_open:
        raise NmtError(f"{file.name} ends before its array does.", "Get a whole copy.")


def _invalid_json_error(file: InputFile, error: json.JSONDecodeError, first_line: int, is_overlong: bool) -> NmtError:
    """The error for a value that could not be decoded, either for its syntax or because reading stopped inside it."""
    is_cut_off = error.msg.startswith("Unterminated") or error.pos > len(error.doc) - _MAX_CUT_TOKEN_LENGTH
    if is_overlong and is_cut_off:
        problem = f"{file.name}: one JSON value is longer than {MAX_LINE_LENGTH:,} characters."
        return NmtError(problem, "Write one pair a line.")
    line = first_line + error.lineno - 1
    return NmtError(f"{file.name}, line {line} is not valid JSON ({error.msg}).", "Mend it there.")
