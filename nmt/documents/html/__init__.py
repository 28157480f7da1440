"""HTML. Python's parser says where each tag and text begins, so all else keeps its bytes."""

from nmt.documents.document import Document
from nmt.documents.html.scanner import HtmlScanner
from nmt.documents.html.text import to_html

__all__ = ["HtmlScanner", "rewrite", "to_html"]


def rewrite(document: Document) -> str:
    """The page with its text, the attributes that a person sees and its language changed."""
    front_matter = translation = ""
    if document.text.startswith(("---", "+++")):  # The sources of a static site have front matter, as Markdown does.
        from nmt.documents.markdown.front_matter import find_front_matter, translate_front_matter

        front_matter = find_front_matter(document.text)
        translation = translate_front_matter(document, front_matter)
    page = document.text[len(front_matter) :]
    return translation + HtmlScanner(document).translate(page, line=1 + front_matter.count("\n"))
