"""The JSON files that nmt stores. Each is a record, and carries the version of its format."""

import json
import math
import os
import re
from pathlib import Path
from typing import Any, TypedDict

from nmt.errors import NmtError
from nmt.system.checks import Count, check
from nmt.system.outputs import atomic_file

# `json` passes these on, though a terminal would obey or hide them: controls, direction marks, separators, and the
# surrogates that stand for undecodable bytes.
_UNPRINTABLE = re.compile("[\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2060-\u206f\ud800-\udfff\ufeff\ufff9-\ufffb]")
_RESTORE = "Restore it from a copy, or make the folder again."


class DamagedFileError(NmtError):
    """A stored file is missing, or is no longer as it was written."""


class NewerFormatError(NmtError):
    """A file was stored by a later release. Unlike damage, this is never a reason to fall back or to overwrite."""


class _Versioned(TypedDict):
    format_version: Count


def to_json(value: Any, indent: int | None = None) -> str:
    """Strict JSON that is safe to print. A number that is not finite becomes null, and a path becomes a string."""
    text = json.dumps(_without_nan(value), indent=indent, ensure_ascii=False, allow_nan=False, default=os.fspath)
    return _UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def write_record(path: Path, version: int, content: dict[str, Any]) -> None:
    text = to_json({"format_version": version, **content}, indent=2)
    with atomic_file(path) as file:
        file.write(text.encode(errors="backslashreplace") + b"\n")


def read_record(path: Path, max_version: int, schema: Any = _Versioned) -> dict[str, Any]:
    """Read a record, and check the fields that `schema`, a `TypedDict`, declares. It may have others too."""
    try:
        record = json.loads(path.read_bytes())
        version = check(record, _Versioned)["format_version"]
        if version <= max_version:
            check(record, schema)
    except OSError as error:
        raise DamagedFileError(f"{path}: {error.strerror}.", _RESTORE) from error
    except (ValueError, RecursionError) as error:
        raise damaged_file_error(path, error) from error
    if version > max_version:
        raise NewerFormatError(
            f"{path} has format version {version}, and this nmt reads up to version {max_version}.",
            "Upgrade nmt to open it.",
        )
    return record


def damaged_file_error(path: Path, cause: object) -> DamagedFileError:
    return DamagedFileError(f"{path} is damaged ({cause}).", _RESTORE)


def _without_nan(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nan(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_nan(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value
