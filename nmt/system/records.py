"""The JSON that we store, with the version of its format, and the one check of its types."""

import dataclasses
import json
import math
import os
import re
from collections.abc import Callable, Container
from pathlib import Path
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

from nmt.errors import NmtError
from nmt.system.outputs import atomic_file

Fields = dict[str, Any]  # by name, a type or more `Fields`. A name that ends in "?" may be missing.

# What a terminal obeys or hides, and json passes on: controls, direction marks, separators, and undecodable bytes.
_UNSEEN = re.compile("[\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2060-\u206f\ud800-\udfff\ufeff\ufff9-\ufffb]")


def to_json(value: Any, indent: int | None = None) -> str:
    """Strict JSON that is safe to print: what is not finite becomes null, and paths become strings."""
    text = json.dumps(_finite(value), indent=indent, ensure_ascii=False, allow_nan=False, default=os.fspath)
    return _UNSEEN.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def write_record(path: Path, version: int, content: dict[str, Any]) -> None:
    """Store JSON together with the version of its format."""
    with atomic_file(path) as file:
        file.write(to_json({"format_version": version, **content}, indent=2).encode(errors="backslashreplace") + b"\n")


def read_record(path: Path, version: int, fields: Fields | None = None) -> dict[str, Any]:
    """Read what `write_record` stored, refusing a format newer than `version`, and content that is not as `fields`."""
    try:
        content = json.loads(path.read_bytes())
        check({"format_version": int}, content)
        if content["format_version"] <= version:
            check(fields or {}, content)
            return content
    except OSError as error:
        raise NmtError(f"{path}: {error.strerror}. Restore it from a copy, or make the folder again.") from error
    except (ValueError, RecursionError) as error:
        raise damaged(path, error) from error
    raise NewerFormatError(
        f"{path} has format version {content['format_version']}, and this nmt reads up to version {version}. "
        "Upgrade nmt to open it."
    )


def damaged(path: Path, cause: object) -> NmtError:
    return DamagedFileError(f"{path} is damaged ({cause}). Restore it from a copy, or make the folder again.")


def damage(read: Callable[..., object], *arguments: object) -> NmtError | None:
    """Why `read` fails, if it does. A newer format is no damage, and is raised."""
    try:
        read(*arguments)
    except NewerFormatError:
        raise
    except NmtError as error:
        return error
    return None


def fields_of(kind: Any, optional: Container[str] = ()) -> Fields:
    """Those of a dataclass."""
    return {field.name + "?" * (field.name in optional): field.type for field in dataclasses.fields(kind)}


def check(fields: Fields, content: Any, place: str = "") -> None:
    """Raise `ValueError` for the first field that is missing or of another type. Others than `fields` may be there."""
    if not isinstance(content, dict):
        raise ValueError(f"{place.rstrip('.') or 'it'} is not a JSON object")
    for key, kind in fields.items():
        if (name := key.removesuffix("?")) not in content:
            if name == key:
                raise ValueError(f"{place}{name} is missing")
        elif isinstance(kind, dict):
            check(kind, content[name], f"{place}{name}.")
        elif not _fits(kind, content[name]):
            raise ValueError(f"{place}{name} cannot be {json.dumps(content[name]):.40}")


def _fits(kind: Any, value: Any) -> bool:
    """Every number that we store is a count or a measure, so none is negative or infinite."""
    origin, parts = get_origin(kind), get_args(kind)
    if origin is Literal:
        return value in parts
    if origin in (Union, UnionType):
        return any(_fits(part, value) for part in parts)
    if origin in (list, dict):
        return type(value) is origin and all(_fits(parts[-1], x) for x in (value.values() if origin is dict else value))
    if kind in (int, float):
        return type(value) in (int, kind) and 0 <= value < (2**63 if kind is int else math.inf)
    return type(value) is kind


class DamagedFileError(NmtError):
    """Stored by us, and no longer as it was."""


class NewerFormatError(NmtError):
    """Stored by a later release. Unlike damage, this is never a reason to fall back or to overwrite."""


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
