"""The ways in which data sets nest their records, and how to flatten them into fields of text."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from nmt.documents.parsing.states import is_state_field

MAX_DEPTH = 8  # Records inside records are followed for this many levels.

_LANGUAGE_KEY = re.compile("(lang(uage)?|locale)(_?code)?", re.I)


def flatten(record: Any, prefix: str = "") -> dict[str, str]:
    """A record's fields as text. Those further down are named `outer.inner`."""
    fields = {}
    for key, value in as_mapping(record).items():
        if isinstance(value, str):
            fields[prefix + key] = value
        elif as_mapping(value) and prefix.count(".") < MAX_DEPTH:
            fields.update(flatten(value, f"{prefix}{key}."))
        elif isinstance(value, bool | float | list) and is_state_field(key):
            fields[prefix + key] = ",".join(map(str, value)) if isinstance(value, list) else str(value)
        else:
            fields[prefix + key] = as_text(value)
    return fields


def as_text(value: Any) -> str:
    """A string, an integer or binary text as a string. Any other value gives an empty string."""
    if isinstance(value, bytes):
        # Old writers of Parquet mark no column as text. Sound and pictures can be recognised by their NUL bytes.
        return "" if b"\0" in value else value.decode(errors="surrogateescape")
    return str(value) if type(value) in (str, int) else ""


def as_mapping(value: Any) -> dict[str, Any]:
    """A value as a mapping, which is empty unless the value has one of these forms.

    - An object.
    - Parquet's map, which comes as a list of tuples.
    - A list of texts with their languages: `[{"lang": "en", "text": "Yes"}, {"lang": "de", "text": "Ja"}]`.
    - Two parallel lists: `{"language": ["en", "de"], "translation": ["Yes", "Ja"]}`.
    """
    if isinstance(value, list):
        if value and isinstance(value[0], tuple):
            return {as_text(key): item for key, item in value}
        if all(map(_is_text_with_language, value)):
            return _texts_by_language(value)
    if not isinstance(value, dict):
        return {}
    if value.keys() == {"language", "translation"} and all(isinstance(item, list) for item in value.values()):
        return dict(zip(map(as_text, value["language"]), value["translation"], strict=False))
    return value


def _is_text_with_language(item: Any) -> bool:
    """Whether an item is like `{"lang": "de", "text": "Ja"}`."""
    return isinstance(item, dict) and len(item) == 2 and any(map(_LANGUAGE_KEY.fullmatch, item))


def _texts_by_language(items: list[dict[str, Any]]) -> dict[str, Any]:
    """The items' texts by their languages, provided that there are several and that no language is repeated."""
    texts = {}
    for item in items:
        language_key, text_key = item
        if not _LANGUAGE_KEY.fullmatch(language_key):
            language_key, text_key = text_key, language_key
        texts[as_text(item[language_key])] = item[text_key]
    return texts if len(texts) == len(items) > 1 else {}


def inner_records(records: Iterable[Any]) -> Iterator[dict[str, Any]]:
    """Yield the records one level further down, each with the plain fields of the record around it."""
    for record in records:
        outer_fields = {key: value for key, value in as_mapping(record).items() if not isinstance(value, dict | list)}
        for inner in unwrap_records(record, nested=True):
            if isinstance(inner, dict):
                yield outer_fields | inner


def unwrap_records(wrapper: Any, nested: bool = False) -> list[Any]:
    """The records that an object holds, whether as a list or a map of records, or as a list or a map for each column.

    An object that holds none is itself the only record. With `nested`, the objects among its values are returned then.
    """
    fields = wrapper.items() if isinstance(wrapper, dict) else ()
    lists = {key: value for key, value in fields if isinstance(value, list) and not as_mapping(value)}
    maps = {key: value for key, value in fields if isinstance(value, dict)}

    records = [item for items in lists.values() for item in items if isinstance(item, dict | list)]
    if records:
        return records
    if len(lists) > 1 and len(set(map(len, lists.values()))) == 1:  # Lists of equal length are columns.
        return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    if len(maps) == len(fields) > 1 and "translation" not in maps:
        rows = _transpose(maps)
        are_numbered_columns = all(map(str.isdecimal, rows))  # pandas writes `{"en": {"0": "Yes"}, ...}`.
        return list(rows.values() if are_numbered_columns else maps.values())
    return list(maps.values()) if nested else [wrapper]


def _transpose(columns: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """Turn `columns[title][row]` into `rows[row][title]`."""
    rows: dict[str, dict[str, Any]] = {}
    for title, column in columns.items():
        for row_key, value in column.items():
            rows.setdefault(row_key, {})[title] = value
    return rows
