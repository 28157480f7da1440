"""Plain text whose sentences may be wrapped over several lines. The translation is wrapped over as many."""

from nmt.documents.document import Document, has_new_text
from nmt.documents.plain_text import multiline_inlines, split_off_line_ends
from nmt.markup.inline import to_plain_text
from nmt.text.wrapping import paragraphs, rewrap, unwrap


def rewrite(document: Document) -> str:
    """The text with its paragraphs translated, and with the line ends that it had."""
    lines, line_ends = split_off_line_ends(document.text)
    for paragraph in list(paragraphs(lines)):
        wrapped = lines[paragraph.start : paragraph.stop]
        inlines = document.translate(list(multiline_inlines(unwrap(wrapped))), paragraph.start + 1)
        if has_new_text(inlines):
            lines[paragraph.start : paragraph.stop] = rewrap(to_plain_text(inlines), wrapped)
    return "".join(line + line_end for line, line_end in zip(lines, line_ends, strict=True))
