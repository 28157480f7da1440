"""Plain text whose sentences may be wrapped over several lines. The translation is wrapped over as many."""

import re

from nmt.documents.segments import Document, lines
from nmt.markup.inline import written
from nmt.text.wrapping import paragraphs, rewrap, unwrap


def rewrite(document: Document) -> str:
    parts = re.split(r"(\r*\n|\r)", document.text)
    rows, ends = parts[::2], [*parts[1::2], ""]
    for group in list(paragraphs(rows)):
        wrapped = rows[group.start : group.stop]
        pieces = document.translate(list(lines(unwrap(wrapped))), group.start + 1)
        if any(piece.raw is None for piece in pieces):
            rows[group.start : group.stop] = rewrap(written(pieces), wrapped)
    return "".join(row + end for row, end in zip(rows, ends, strict=True))
