"""Uploaded files. A file's name serves only for messages and for its extension, and never as a path."""

import re
from collections.abc import Mapping
from typing import Any

from nmt.documents.registry import FORMATS, kind_of
from nmt.server.errors import RequestError
from nmt.server.limits import Limits
from nmt.text.inputs import input_from_blocks
from nmt.translating.files.documents import translate_content
from nmt.translating.translator import Translator

_EXTENSIONS = ", ".join(f".{format.extensions[0]}" for format in FORMATS.values() if format.extensions)
_PATH_SEPARATOR = re.compile(r"[/\\]")
_UNSAFE_CHARACTER = re.compile(r"[^\w .()+-]")
_MAX_NAME_LENGTH = 100


def safe_file_name(uploaded_name: str) -> str:
    """Return a file's name without its folders, and with nothing that a header or a terminal would obey.

    A file is refused if its extension is not that of a format which can be translated.
    """
    base_name = _PATH_SEPARATOR.split(uploaded_name)[-1]
    name = _UNSAFE_CHARACTER.sub("_", base_name)[-_MAX_NAME_LENGTH:]
    if not (kind_of(name) or name.lower().endswith(".txt")):
        raise RequestError(400, f"The file {name!r} is of a kind that is not translated. Send {_EXTENSIONS} or .txt.")
    return name


def translated_file_name(name: str, target: str) -> str:
    """The name for a file's translation, such as `notes.de.md` for `notes.md`. A gettext template becomes a PO file."""
    stem, _, extension = name.rpartition(".")
    if extension.lower() == "pot":
        extension = "po"
    return f"{stem}.{target}.{extension}"


def translate_upload(
    translator: Translator, name: str, content: bytes, limits: Limits, options: Mapping[str, Any]
) -> bytes:
    """Translate a file's content. It may be compressed, so the limit on its size also holds once it is unpacked."""
    file = input_from_blocks(name, iter([content]))
    file.is_quiet = True  # A warning would put the client's text into the server's log.
    size = 0
    for block in file.blocks():
        size += len(block)
        limits.check_bytes(size)
    return translate_content(translator, file, kind_of(name) or "prose", **options)
