"""Records with named fields: JSON lines, JSON arrays and Parquet, flat or in Hugging Face's `translation` layout."""

import io
import itertools
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from nmt.corpus.readers.columns import (
    MOST_COLUMNS,
    ROWS_SURVEYED,
    ColumnsError,
    Layout,
    Row,
    familiar_language,
    no_columns,
    read_header,
    state_columns,
    table_units,
    tell_unknown_states,
    unit_of,
)
from nmt.corpus.readers.part import OtherLanguagesError, Unit, Wanted
from nmt.documents.parsing.states import is_state
from nmt.errors import Argument, Message, NmtError, import_extra
from nmt.text import streams
from nmt.text.inputs import SAMPLE, InputFile
from nmt.text.lines import LONGEST_LINE, unify_line_ends

_DEEPEST = 8  # levels of records inside records
_VALUE = re.compile(r"[^\s,\ufeff\x1a]")
_ARRAY_OF_RECORDS = re.compile(r"[\s\ufeff]*\[\s*[\[{\]]")
_WRAPPED_ARRAY = re.compile(r'"\s*:\s*\[\s*\{')
_LANGUAGE_KEY = re.compile("(lang(uage)?|locale)(_?code)?", re.I)
_DECODER = json.JSONDecoder(strict=False, parse_int=str, parse_float=str)


def read_json(file: InputFile, wanted: Wanted, skipped: Counter[str]) -> Iterator[Unit]:
    values = _json_values(file)
    first = list(itertools.islice(values, 2))
    records = itertools.chain(_unwrap(first[0]) if len(first) == 1 else first, values)
    return _record_units(file, records, wanted, skipped)


def read_parquet(file: InputFile, wanted: Wanted, skipped: Counter[str]) -> Iterator[Unit]:
    for unit in _record_units(file, _parquet_records(file), wanted, skipped):
        try:
            (unit[1] + unit[2]).encode()
        except UnicodeEncodeError as error:
            shown = error.object[max(0, error.start - 30) : error.start + 30].encode(errors="surrogateescape")
            raise NmtError(f"{file.name} has binary text that is not UTF-8: {shown!r}.", "Convert it.") from None
        yield unit


def _record_units(file: InputFile, records: Iterator[Any], wanted: Wanted, skipped: Counter[str]) -> Iterator[Unit]:
    if not (sample := list(itertools.islice(records, ROWS_SURVEYED))):
        return
    sample = _with_wanted_languages(file, sample, records, wanted, skipped)
    records = itertools.chain(sample, records)
    if isinstance(sample[0], list) and not _mapping(sample[0]):
        rows = (list(map(_text, record)) if isinstance(record, list) else [_text(record)] for record in records)
        yield from table_units(file, rows, wanted, skipped)
        return
    # Where the records hold no pairs themselves, lists inside them may. Any titles outrank any positions.
    levels = [sample]
    while len(levels) < _DEEPEST and (inner := list(itertools.islice(_inner(levels[-1]), ROWS_SURVEYED))):
        levels.append(inner)
    tables = [_table(level) for level in levels]
    layouts = (
        (depth, way(file, *table, wanted)) for way in (_by_title, _by_position) for depth, table in enumerate(tables)
    )
    depth, layout = next(((depth, layout) for depth, layout in layouts if layout), (-1, None))
    keys = tables[depth][0]
    if layout is None and len(sample) == 1 and _is_flat(sample[0]):
        if (wanted.columns or "").replace(" ", "") not in ("key,value", "value,key"):
            raise ColumnsError(
                f"{file.name} does not say which two columns hold the text: it is one object, whose keys may be texts "
                "or only their names.",
                Message(
                    "If they are the source texts, give ",
                    Argument("columns", "key,value"),
                    ". Otherwise write one record for each pair.",
                ),
            )
        yield from _record_units(file, ({"key": k, "value": v} for k, v in sample[0].items()), wanted, skipped)
        return
    if layout is None:
        raise no_columns(file.name, keys, wanted)
    tell_unknown_states(file, tables[depth][1], layout, wanted)
    for _ in range(depth):
        records = _inner(records)
    for record in map(_fields, records):
        yield unit_of([record.get(key, "") for key in keys], layout)


def _with_wanted_languages(
    file: InputFile, first: list[Any], records: Iterator[Any], wanted: Wanted, skipped: Counter[str]
) -> list[Any]:
    """The first records, or later ones if those are in other languages, as when two data sets were joined."""
    sample, refusal = first, None
    while sample:
        try:
            if _by_title(file, *_table(sample), wanted) or not refusal:
                return sample
        except OtherLanguagesError as error:
            refusal = refusal or error
        skipped["other languages"] += len(sample)
        sample = list(itertools.islice(records, ROWS_SURVEYED))
    assert refusal
    raise refusal


def _table(records: list[Any]) -> tuple[list[str], list[Row]]:
    fields = [_fields(record) for record in records]
    keys = list(dict.fromkeys(key for record in fields for key in record))[:MOST_COLUMNS]
    return keys, [[record.get(key, "") for key in keys] for record in fields]


def _by_title(file: InputFile, keys: list[str], rows: list[Row], wanted: Wanted) -> Layout | None:
    for titles in keys, [key.rpartition(".")[2] for key in keys]:
        layout = read_header(file.name, titles, rows, wanted)
        if layout and any(row[place] for row in rows for place in layout.columns):
            return layout
    return None


def _by_position(file: InputFile, keys: list[str], rows: list[Row], wanted: Wanted) -> Layout | None:
    """Fields whose names say nothing: two of them, or those that the user gives by number."""
    places = {str(place + 1): place for place in range(len(keys)) if any(row[place] for row in rows)}
    chosen = [places.get(word.strip()) for word in (wanted.columns or "1,2").split(",")]
    if chosen[0] is None or chosen[1] is None or (not wanted.columns and (len(keys) != 2 or "id" in keys)):
        return None
    layout = Layout((chosen[0], chosen[1]), states=state_columns(keys))
    if not wanted.columns:
        layout.tags = familiar_language(keys[0], file.name, wanted), familiar_language(keys[1], file.name, wanted)
        if not (any(layout.tags) and (wanted.source or wanted.target)):
            file.warn(
                Message(
                    f"{file.name}: {keys[0][:40]!r} is read as the source, being first. See ", Argument("columns"), "."
                )
            )
    return layout


def _inner(records: Iterable[Any]) -> Iterator[Any]:
    """The records inside these, each with the plain fields of the one around it."""
    for record in records:
        around = {key: value for key, value in _mapping(record).items() if not isinstance(value, dict | list)}
        yield from (around | inner for inner in _unwrap(record, nested=True) if isinstance(inner, dict))


def _mapping(value: Any) -> dict[str, Any]:
    """An object; Parquet's map, which comes as a list of tuples; or languages and texts, in two lists or in twos."""
    if isinstance(value, list) and value and isinstance(value[0], tuple):
        return {_text(key): item for key, item in value}
    if isinstance(value, list) and all(map(_is_variant, value)):
        twos = (sorted(item.items(), key=lambda field: not _LANGUAGE_KEY.fullmatch(field[0])) for item in value)
        texts = {_text(language): text for (_, language), (_, text) in twos}
        return texts if len(texts) == len(value) > 1 else {}
    if not isinstance(value, dict):
        return {}
    if value.keys() == {"language", "translation"} and all(isinstance(item, list) for item in value.values()):
        return dict(zip(map(_text, value["language"]), value["translation"], strict=False))
    return value


def _is_flat(record: Any) -> bool:
    """Such as `{"Yes": "Ja", "No": "Nein"}`."""
    return isinstance(record, dict) and bool(record) and all(isinstance(value, str) for value in record.values())


def _is_variant(item: Any) -> bool:
    """Such as `{"lang": "de", "text": "Ja"}`."""
    return isinstance(item, dict) and len(item) == 2 and any(map(_LANGUAGE_KEY.fullmatch, item))


def _fields(record: Any, prefix: str = "") -> dict[str, str]:
    """A record's fields, with those further down named `outer.inner`."""
    fields = {}
    for key, value in _mapping(record).items():
        if isinstance(value, str):
            fields[prefix + key] = value
        elif _mapping(value) and prefix.count(".") < _DEEPEST:
            fields |= _fields(value, f"{prefix}{key}.")
        elif isinstance(value, bool | float | list) and is_state(key):
            fields[prefix + key] = ",".join(map(str, value)) if isinstance(value, list) else str(value)
        else:
            fields[prefix + key] = _text(value)
    return fields


def _text(value: Any) -> str:
    if isinstance(value, bytes):  # old writers of Parquet mark no column as text; sound and pictures hold NULs
        return "" if 0 in value else value.decode(errors="surrogateescape")
    return str(value) if type(value) in (str, int) else ""


def _unwrap(document: Any, nested: bool = False) -> list[Any]:
    """The records inside an object: a list or a map of them, or one list or map for each column."""
    fields = document.items() if isinstance(document, dict) else ()
    lists = {key: value for key, value in fields if isinstance(value, list) and not _mapping(value)}
    maps = {key: value for key, value in fields if isinstance(value, dict)}
    if records := [item for value in lists.values() for item in value if isinstance(item, dict | list)]:
        return records
    if len(lists) > 1 and len(set(map(len, lists.values()))) == 1:
        return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    if len(maps) == len(fields) > 1 and "translation" not in maps:
        rows: dict[str, dict[str, Any]] = {}
        for key, column in maps.items():
            for number, value in column.items():
                rows.setdefault(number, {})[key] = value
        return list((rows if all(map(str.isdecimal, rows)) else maps).values())
    return list(maps.values()) if nested else [document]


def _is_long_wrapper(sample: str) -> bool:
    """Whether the file is like `{"data": [{...}, ...]}` and too long to be seen whole."""
    if len(sample) == SAMPLE and sample.lstrip().startswith("{") and _WRAPPED_ARRAY.search(sample[:2000]):
        try:
            _DECODER.raw_decode(sample.lstrip())
        except (ValueError, RecursionError):
            return True
    return False


def _json_values(file: InputFile) -> Iterator[Any]:
    """Each value of an array, or each of several values in a row, without holding more than one."""
    texts = unify_line_ends(file.texts())
    wrapped = _is_long_wrapper(file.sample())
    in_array = wrapped or bool(_ARRAY_OF_RECORDS.match(file.sample()))
    opened, text, position, line = False, "", 0, 1
    while True:
        fault = None
        while start := _VALUE.search(text, position):
            position = start.start()
            if in_array and text[position] == ("]" if opened else "["):
                opened, position = not opened, position + 1
                continue
            if wrapped and not opened and text[position] in "{:}":
                position += 1
                continue
            try:
                value, position = _DECODER.raw_decode(text, position)
            except json.JSONDecodeError as error:  # as a rule, the value goes on in the next piece
                fault = error
                break
            except RecursionError:
                raise NmtError(
                    f"{file.name}: the JSON is nested too deeply.", "Write one flat record a line."
                ) from None
            if not wrapped or (opened and isinstance(value, dict)):
                yield value
        position = position if fault else len(text)
        overlong = len(text) - position > LONGEST_LINE
        more = None if overlong else next(texts, None)
        if more is None:
            break
        line, text, position = line + text.count("\n", 0, position), text[position:] + more, 0
    if fault and overlong and (fault.msg.startswith("Unterminated") or fault.pos > len(text) - 20):
        raise NmtError(
            f"{file.name}: one JSON value is longer than {LONGEST_LINE:,} characters.", "Write one pair a line."
        )
    if fault:
        raise NmtError(
            f"{file.name}, line {line + fault.lineno - 1} is not valid JSON ({fault.msg}).", "Mend it there."
        )
    if opened:
        raise NmtError(f"{file.name} ends before its array does.", "Get a whole copy.")


def _parquet_records(file: InputFile) -> Iterator[Any]:
    parquet = import_extra("pyarrow.parquet", "parquet", f"Reading {file.name}")
    import pyarrow

    packed, unpacked = file.seekable().seek(0, io.SEEK_END), 0
    try:
        table = parquet.ParquetFile(file.seekable(), buffer_size=streams.BLOCK, pre_buffer=False)
        stated = sum(table.metadata.row_group(group).total_byte_size for group in range(table.num_row_groups))
        streams.check_expansion(file.name, packed, stated)
        # Few rows at a time, since each of them may repeat one huge value from the column's dictionary.
        for batch in table.iter_batches(batch_size=32, use_threads=False):
            unpacked += batch.nbytes
            streams.check_expansion(file.name, packed, unpacked)
            yield from batch.to_pylist()
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise NmtError(f"Cannot read {file.name} as Parquet ({error!s:.200}).", "Get a whole copy.") from error
