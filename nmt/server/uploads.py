"""An uploaded file. Its name serves only for messages and for its extension, and never as a path."""

import re
from collections.abc import Mapping
from typing import Any

from nmt.documents.registry import FORMATS, kind_of
from nmt.server.limits import Limits, Refusal
from nmt.text.inputs import spooled
from nmt.translating.files.documents import translate_content
from nmt.translating.translator import Translator

_EXTENSIONS = ", ".join(f".{format.extensions[0]}" for format in FORMATS.values() if format.extensions)


def checked_name(sent: str) -> str:
    """A file's name without its folders, and with nothing that a header or a terminal would obey."""
    name = re.sub(r"[^\w .()+-]", "_", re.split(r"[/\\]", sent)[-1])[-100:]
    if not (kind_of(name) or name.lower().endswith(".txt")):
        raise Refusal(400, f"The file {name!r} is of a kind that is not translated. Send {_EXTENSIONS} or .txt.")
    return name


def translate_upload(
    translator: Translator, name: str, content: bytes, limits: Limits, options: Mapping[str, Any]
) -> bytes:
    """The translated file. An upload may be compressed, so the limit on its size also holds once it is unpacked."""
    file = spooled(name, iter([content]))
    file.is_quiet = True  # A warning would put the client's text into the server's log.
    size = 0
    for block in file.blocks():
        size += len(block)
        limits.check_bytes(size)
    return translate_content(translator, file, kind_of(name) or "prose", **options)
