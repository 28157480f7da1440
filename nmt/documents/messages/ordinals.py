"""Translating "#th" as "11th", since an ordinal's ending belongs to the language."""

import re

from nmt.documents.document import Document
from nmt.documents.plurals import MIN_ORDINAL_EXAMPLE
from nmt.markup.inline import Inline

ORDINAL_ENDING = r"(?:st|nd|rd|th)\b"


def restore_counter(document: Document, translation: list[Inline], example: int, counter: str, line: int) -> bool:
    """Spell the `example` in a translation as the `counter` again. If that fails, the translation cannot be used."""
    number = re.compile(rf"(?<!\d){example}(?!\d)")
    places = [inline for inline in translation if inline.kind == "text" for _ in number.finditer(inline.text)]
    if len(places) == 1:
        places[0].text = number.sub(counter, places[0].text)
    elif example >= MIN_ORDINAL_EXAMPLE:  # A lower one has a form to itself, and may well be a word.
        document.note("with an ordinal that stays in the source's language", line)
        return False
    return True
