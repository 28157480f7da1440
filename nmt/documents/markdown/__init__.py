"""Markdown as sites use it: CommonMark, with the extensions of GitHub, MkDocs, Docusaurus, Jekyll, Hugo and others.

The parser says where each element lies, so all else keeps its bytes. It knows little more than CommonMark, so it is
given a copy of the page in which `site_syntax` has masked the rest.
"""

from collections.abc import Iterator

from nmt.documents.document import Document
from nmt.documents.markdown.anchors import link_destinations
from nmt.documents.markdown.front_matter import find_front_matter, translate_front_matter
from nmt.documents.markdown.rewriter import MarkdownRewriter
from nmt.documents.markdown.site_syntax import MaskedPage, mask_site_syntax
from nmt.documents.plain_text import split_off_line_ends
from nmt.errors import NmtError

_MAX_MISSING_CELLS = 20_000  # The parser fills up short rows, so that a few lines can make a huge table.


def rewrite(document: Document) -> str:
    """The Markdown with the text of its front matter, paragraphs, headings, cells, titles and HTML translated."""
    front_matter = find_front_matter(document.text)
    body = MarkdownRewriter(document, _masked_body(document, front_matter), len(front_matter))
    return translate_front_matter(document, front_matter) + body.rewrite()


def outgoing_links(document: Document) -> Iterator[str]:
    """The destinations of all the links in a page, as they are written."""
    return link_destinations(_masked_body(document, find_front_matter(document.text)))


def _masked_body(document: Document, front_matter: str) -> MaskedPage:
    _check_tables(document)
    return mask_site_syntax(document.text, len(front_matter))


def _check_tables(document: Document) -> None:
    """Refuse a document whose tables lack too many cells. Every line of dashes and bars is taken to begin a table."""
    columns = 0
    missing_cells = 0
    lines, _ = split_off_line_ends(document.text)
    for number, line in enumerate(lines, 1):
        if not line.strip(" \t"):
            columns = 0
        bars = line.count("|")
        missing_cells += max(0, columns - bars - 1)
        if missing_cells > _MAX_MISSING_CELLS:
            raise NmtError(
                f"{document.file.name}, line {number}: the tables lack more than {_MAX_MISSING_CELLS:,} cells.",
                "Give each row as many cells as its header.",
            )
        if "-" in line and not line.strip(" \t>|:-"):
            columns = max(columns, bars - 1)
