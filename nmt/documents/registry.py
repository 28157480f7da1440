"""The formats of documents. A format's module is imported only when a document needs it, so this loads quickly."""

import importlib
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from nmt.errors import NmtError

if TYPE_CHECKING:
    from nmt.documents.document import Document

_MIN_PYTHON = (3, 11, 5)  # Before this, `re` mismatches a possessive repeat of a group, which every format relies on.
_MAX_ARCHIVE_BYTES = 100_000_000  # `office/package.py` limits what an archive unpacks to.
_XML_DECLARATION = r"(?:<\?xml[^>]*+>\s*+)?"
_XML_PROLOGUE = rf"{_XML_DECLARATION}(?:(?><!--(?s:.*?)-->|<!DOCTYPE[^\[>]*+(?:\[[^\]]*+\]\s*+)?>)\s*+)*+"


class DocumentFormat(NamedTuple):
    """What must be known about a format before its module is imported."""

    module: str  # This module beside the registry has the function `rewrite(document) -> str`.
    extensions: tuple[str, ...] = ()
    beginning: str | None = None  # This pattern tells the format from the first lines, where there is no extension.
    is_catalogue: bool = False  # People translate in such a file, so one that exists is merged, and never replaced.
    holds_originals: bool = False  # The catalogue has its translations beside their originals, and not in their place.
    # This module's `merge(new, old)` runs before a catalogue is filled in. Without one, `rewrite` does the merging.
    merger: str | None = None
    shares_extension: bool = (
        False  # Other files have the extension too, as TypeScript has `.ts`, so `beginning` decides.
    )
    is_archive: bool = False  # The file is a zip, so `rewrite` reads `document.file` and returns bytes.
    is_table: bool = False  # The user names the columns to translate.
    has_character_references: bool = False  # The format can write any character in any encoding, as `&#228;`.
    max_bytes: int = 20_000_000  # A document is held in memory, and one of this size takes less than 4 GB.
    takes_utf16: bool = True  # If its tools cannot read UTF-16 or a byte order mark, it is written as plain UTF-8.

    def load_rewrite(self) -> "Callable[[Document], Any]":
        """Import the function that returns a document's text with its translations."""
        if sys.version_info < _MIN_PYTHON:
            raise NmtError(
                f"Python {sys.version.split()[0]} has a fault in its regular expressions, which garbles documents.",
                "Install nmt with Python 3.11.5 or newer. Plain lines can be translated with this one.",
            )
        return importlib.import_module(f"nmt.documents.{self.module}").rewrite

    def load_merge(self) -> "Callable[[Document, Document], str]":
        """Import the function `merge(new, old)`, which returns an old catalogue's text brought up to date."""
        return importlib.import_module(f"nmt.documents.{self.merger}").merge

    def load_optional(self, name: str) -> "Callable[[Document], Iterator[Any]] | None":
        """Import `read_texts`, which yields a catalogue's `StoredText`s, or `outgoing_links`, if the module has it."""
        return getattr(importlib.import_module(f"nmt.documents.{self.module}"), name, None)


FORMATS = {
    "prose": DocumentFormat("prose"),
    "po": DocumentFormat(
        "po",
        ("po", "pot"),
        beginning=r'(?:#[^\n]*+\n|\n)*+(?:msgctxt "[^\n]*+\n)?msgid "',
        is_catalogue=True,
        holds_originals=True,
        merger="merging.po",
        takes_utf16=False,
    ),
    "xliff": DocumentFormat(
        "xliff",
        ("xlf", "xliff", "sdlxliff", "mqxliff", "mxliff", "txlf"),
        beginning=rf"{_XML_DECLARATION}<xliff\b",
        is_catalogue=True,
        holds_originals=True,
        merger="merging.xliff",
        has_character_references=True,
    ),
    "xcstrings": DocumentFormat(
        "xcstrings",
        ("xcstrings",),
        beginning=r'\{\s*+"sourceLanguage"\s*+:',
        is_catalogue=True,
        holds_originals=True,
        merger="xcstrings",
    ),
    "qt": DocumentFormat(
        "qt",
        ("ts",),
        beginning=rf"{_XML_PROLOGUE}<TS\b",
        is_catalogue=True,
        holds_originals=True,
        shares_extension=True,
        has_character_references=True,
    ),
    "android": DocumentFormat(
        "android", ("xml",), beginning=rf"{_XML_PROLOGUE}<resources\b", is_catalogue=True, shares_extension=True
    ),
    "json": DocumentFormat("json_messages", ("json", "arb"), is_catalogue=True, max_bytes=10_000_000),
    "yaml": DocumentFormat("rails_yaml", ("yml", "yaml"), is_catalogue=True, max_bytes=10_000_000),
    "properties": DocumentFormat("properties", ("properties",), is_catalogue=True, max_bytes=10_000_000),
    "srt": DocumentFormat("subtitles", ("srt",), beginning=r"\d++ *+\n\d++:\d\d:\d\d[,.]\d++ *+-->"),
    "vtt": DocumentFormat("subtitles", ("vtt",), beginning=r"WEBVTT\b"),
    "html": DocumentFormat(
        "html",
        ("html", "htm", "xhtml"),
        beginning=rf"{_XML_DECLARATION}(?i:<!doctype html|<html[\s>])",
        has_character_references=True,
    ),
    "markdown": DocumentFormat("markdown", ("md", "markdown"), max_bytes=10_000_000),
    "docx": DocumentFormat("docx", ("docx", "docm", "dotx", "dotm"), is_archive=True, max_bytes=_MAX_ARCHIVE_BYTES),
    "xlsx": DocumentFormat(
        "xlsx", ("xlsx", "xlsm", "xltx", "xltm"), is_archive=True, max_bytes=_MAX_ARCHIVE_BYTES, is_table=True
    ),
    "csv": DocumentFormat("delimited", ("csv",), is_table=True),
    "tsv": DocumentFormat("delimited", ("tsv",), is_table=True),
}


def kind_of(name: str | Path) -> str | None:
    """The key in `FORMATS` that a file's extension stands for, if any."""
    extension = extension_of(name)
    return next((kind for kind, format in FORMATS.items() if extension in format.extensions), None)


def extension_of(name: str | Path) -> str | None:
    """What follows the last dot, in lower case. Unlike `Path.suffix`, this gives `env` for `.env`."""
    _, dot, extension = Path(name).name.lower().rpartition(".")
    return extension if dot else None
