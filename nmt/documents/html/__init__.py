"""HTML. Python's parser says where each tag and text begins, so all else keeps its bytes."""

import re

from nmt.documents.document import Document
from nmt.documents.html.scanner import HtmlScanner
from nmt.documents.html.text import to_html

__all__ = ["HtmlScanner", "rewrite", "to_html"]

_FRONT_MATTER = re.compile(r"---[ \t]*+\r?\n(?:\w[\w-]*+:.*?\n)??---[ \t]*+\r?\n", re.S)


def rewrite(document: Document) -> str:
    """The page with its text, the attributes that a person sees and its language changed."""
    match = _FRONT_MATTER.match(document.text)
    front_matter = match[0] if match else ""
    if ":" in front_matter:
        document.note("left because it is front matter", 1)
    page = document.text[len(front_matter) :]
    return front_matter + HtmlScanner(document).translate(page, line=1 + front_matter.count("\n"))
