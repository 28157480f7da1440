"""Translating a program's message, whichever catalogue holds it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from nmt.documents.document import Document
from nmt.documents.plain_text import multiline_inlines
from nmt.markup.inline import Inline, to_plain_text


class MessageSyntax(NamedTuple):
    """What a catalogue knows about the program that will show a message."""

    formats: tuple[str, ...] = ()  # These are gettext's names for format strings, such as `c`, `java` and `qt`.
    placeholders: re.Pattern[str] | None = None  # These are placeholders too, such as `$NAME$` in a browser extension.


def translate_inlines(
    document: Document, inlines: Sequence[Inline], line: int, syntax: MessageSyntax, *, count: int | None = None
) -> list[Inline]:
    """Translate a message that has the catalogue's own markup among its text, as `Document.translate` does.

    The `raw` of text is None, or is the same as its `text`: the catalogue's escapes have been undone.
    If the message is a plural form, `count` is a number that it would be shown for.
    """
    return document.translate(inlines, line)


def translate_message(
    document: Document, text: str, line: int, syntax: MessageSyntax, *, count: int | None = None
) -> str:
    """Translate a message that is a plain string. It comes back equal if nothing in it was translated."""
    inlines = document.memory_match(text) or translate_inlines(
        document, list(multiline_inlines(text)), line, syntax, count=count
    )
    return to_plain_text(inlines)
