"""An uploaded file. It lies in a private folder, under a name of ours, only while it is being translated."""

import re
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from nmt.documents.recognition import kind_of
from nmt.errors import NmtError
from nmt.server.limits import Limits, Refusal
from nmt.text.decoding import decode
from nmt.text.inputs import InputFile, open_input
from nmt.translating.translator import Translator

_KINDS = ".txt, .html, .md, .po, .pot, .xlf, .srt or .vtt"


def checked_name(sent: str) -> str:
    """A file's name without its folders, and with nothing that a header or a terminal would obey."""
    name = re.sub(r"[^\w .()+-]", "_", re.split(r"[/\\]", sent)[-1])[-100:]
    if not (kind_of(name) or name.lower().endswith(".txt")):
        raise Refusal(400, f"The file {name!r} is of a kind that is not translated. Send {_KINDS}.")
    return name


def translate_upload(
    translator: Translator, name: str, content: bytes, limits: Limits, options: Mapping[str, Any]
) -> bytes:
    with tempfile.TemporaryDirectory(prefix="nmt-") as folder:
        path, out = Path(folder, "upload"), Path(folder, "translation")
        path.write_bytes(content)
        try:
            _check(open_input(path, None), limits)
            translator.translate_file(path, out, kind=kind_of(name) or "prose", **options)
        except NmtError as error:
            raise NmtError(str(error).replace(str(path), name)) from None
        return out.read_bytes()


def _check(file: InputFile, limits: Limits) -> None:
    """It may be compressed, or not be text. A client cannot name an encoding, so it is told to save the file anew."""
    size = 0
    for block in file.blocks():
        limits.check_bytes(size := size + len(block))
    for _ in decode(file.blocks(), file.name, legacy=file.declared, remedy="save it as UTF-8"):
        pass
