"""The formats of documents. A format's module is imported only when a document needs it, so this loads quickly."""

import importlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

_XML_DECLARATION = r"(?:<\?xml[^>]*+>\s*+)?"


class DocumentFormat(NamedTuple):
    module: str  # This module beside the registry has the function `rewrite(document) -> str`.
    extensions: tuple[str, ...] = ()
    beginning: str | None = None  # This pattern tells the format from the first lines, where there is no extension.
    # People translate in a catalogue, so one that exists is merged by `merging/MODULE.py`, and never replaced.
    is_catalogue: bool = False
    has_character_references: bool = False  # It can write any character in any encoding, as `&#228;`.
    takes_utf16: bool = True  # If its tools cannot read UTF-16 or a byte order mark, it is written without.

    def function(self, name: str = "rewrite", package: str = "nmt.documents") -> Callable[..., Any]:
        return getattr(importlib.import_module(f"{package}.{self.module}"), name)


FORMATS = {
    "prose": DocumentFormat("prose"),
    "po": DocumentFormat(
        "po",
        ("po", "pot"),
        beginning=r'(?:#[^\n]*+\n|\n)*+(?:msgctxt "[^\n]*+\n)?msgid "',
        is_catalogue=True,
        takes_utf16=False,
    ),
    "xliff": DocumentFormat(
        "xliff",
        ("xlf", "xliff", "sdlxliff", "mqxliff", "mxliff", "txlf"),
        beginning=rf"{_XML_DECLARATION}<xliff\b",
        is_catalogue=True,
        has_character_references=True,
    ),
    "srt": DocumentFormat("subtitles", ("srt",), beginning=r"\d++ *+\n\d++:\d\d:\d\d[,.]\d++ *+-->"),
    "vtt": DocumentFormat("subtitles", ("vtt",), beginning=r"WEBVTT\b"),
    "html": DocumentFormat(
        "html",
        ("html", "htm", "xhtml"),
        beginning=rf"{_XML_DECLARATION}(?i:<!doctype html|<html[\s>])",
        has_character_references=True,
    ),
    "markdown": DocumentFormat("markdown", ("md", "markdown")),
}


def kind_of(name: str | Path) -> str | None:
    """The key in `FORMATS` that a file's extension stands for, if any."""
    return next((kind for kind, format in FORMATS.items() if extension_of(name) in format.extensions), None)


def extension_of(name: str | Path) -> str | None:
    """What follows the last dot, in lower case. Unlike `Path.suffix`, this gives `env` for `.env`."""
    _, dot, extension = Path(name).name.lower().rpartition(".")
    return extension if dot else None
