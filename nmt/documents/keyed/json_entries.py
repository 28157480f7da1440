"""JSON as entries. Python's own decoder checks the text and reads the values, and this notes where each one stands."""

import json
import re
from collections import defaultdict
from typing import Any

from nmt.documents.document import Document
from nmt.documents.keyed.entries import MAX_DEPTH, Entry, insert_members, line_end_of, space_before
from nmt.errors import NmtError

_DECODER = json.JSONDecoder(strict=False, parse_int=float)  # Python refuses to convert a very long integer.
_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\]|\\.)*+"?|(?P<comment>//[^\r\n]*+|/\*.*?(?:\*/|\Z))', re.S)
_PUNCTUATION = re.compile(r"[\s,:]*+")


def parse_json(document: Document) -> tuple[Entry, Any]:
    """The root entry of a file, and its value. Every string is a message. Browser extensions allow comments."""
    text = _STRING_OR_COMMENT.sub(_blank_comment, document.text)
    try:
        value = _DECODER.decode(text)
        root = _read_value(text, "", 0, _skip_punctuation(text, 0), depth=0)
    except json.JSONDecodeError as error:
        place = f"{document.file.name}, line {error.lineno}, column {error.colno}"
        raise NmtError(f"{place} is not valid JSON ({error.msg}).", "Mend it there.") from None
    except RecursionError:
        raise NmtError(f"{document.file.name} nests more than {MAX_DEPTH} deep.", "Flatten it.") from None
    root.end = len(text)
    return root, value


def to_json(value: Any, *, ascii_only: bool = False, **layout: Any) -> str:
    """A value as JSON. Half of a surrogate pair can only be written as an escape."""
    return json.dumps(value, ensure_ascii=ascii_only, **layout).encode(errors="backslashreplace").decode()


def patch_json(text: str, entry: Entry, old: Any, new: Any, newline: str = "") -> str:
    """An entry whose value changes from `old` to `new`, which lacks no key. What is equal keeps its bytes.

    What is new is laid out as Xcode does it. `newline` is the line end and the indentation in front of the entry.
    """
    if old == new:
        return entry.spelling(text)
    if not (isinstance(old, dict) and isinstance(new, dict) and entry.children):
        return entry.with_value(text, _lay_out(new, newline or line_end_of(text)))

    inner_newline = entry.separator.removeprefix(",")
    children = {child.key: child for child in entry.children}
    changed: dict[Entry, str] = {}
    added: dict[Entry | None, list[str]] = defaultdict(list)
    previous = None
    for key, value in new.items():
        if key in children:
            previous = children[key]
            changed[previous] = patch_json(text, previous, old[key], value, inner_newline or " ")
        else:
            added[previous].append(f"{to_json(key)} : {_lay_out(value, inner_newline)}")
    return entry.with_value(text, insert_members(text, entry, changed, added))


def _lay_out(value: Any, newline: str) -> str:
    if "\n" not in newline:
        return to_json(value)
    return to_json(value, indent=2, separators=(",", " : ")).replace("\n", newline)


def _blank_comment(match: re.Match[str]) -> str:
    return re.sub(r"[^\r\n]", " ", match[0]) if match["comment"] else match[0]


def _skip_punctuation(text: str, offset: int) -> int:
    return next(_PUNCTUATION.finditer(text, offset)).end()


def _read_value(text: str, key: str, start: int, value_start: int, depth: int) -> Entry:
    """The entry that begins at `start`, in a text that is known to be valid."""
    if text[value_start] not in "[{":
        value, end = _DECODER.raw_decode(text, value_start)
        return Entry(key, start, value_start, end, end, text=value if isinstance(value, str) else None)
    if depth == MAX_DEPTH:
        raise RecursionError

    is_list = text[value_start] == "["
    children: list[Entry] = []
    offset = _skip_punctuation(text, value_start + 1)
    while text[offset] not in "]}":
        child_key, key_end = (str(len(children)), offset) if is_list else _DECODER.raw_decode(text, offset)
        children.append(_read_value(text, child_key, offset, _skip_punctuation(text, key_end), depth + 1))
        offset = _skip_punctuation(text, children[-1].end)
    separator = "," + space_before(text, children[-1].start) if children else ""
    return Entry(key, start, value_start, offset + 1, offset + 1, None, children, is_list, separator)
