"""An XML file as elements that know their place in its text. Entities are never expanded."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.parsers import expat

from nmt.documents import xml
from nmt.documents.document import Document
from nmt.documents.keyed.entries import MAX_DEPTH, line_end_of, space_before
from nmt.errors import NmtError
from nmt.markup.inline import Inline

_ATTRIBUTE = re.compile(r"""\s(?P<name>[^\s=]++)\s*+=\s*+(?P<quote>["'])(?P<value>.*?)(?P=quote)""", re.S)


@dataclass(eq=False, slots=True)
class XmlNode:
    """An element. Its content is other elements, and inlines for text, entities and comments."""

    name: str
    start_tag: str
    start: int
    end_tag: str = ""  # An element such as `<br/>` has none.
    end: int = 0
    content: list["XmlNode | Inline"] = field(default_factory=list)

    @property
    def attributes(self) -> dict[str, str]:
        return {match["name"]: html.unescape(match["value"]) for match in _ATTRIBUTE.finditer(self.start_tag)}

    @property
    def attributes_end(self) -> int:
        """The offset of the `>` or `/>` that ends the start tag."""
        return self.start + len(self.start_tag) - len(">" if self.end_tag else "/>")

    @property
    def text(self) -> str:
        """All the text inside the element, at any depth."""
        return "".join(item.text for item in self.content)

    def children(self, name: str | None = None) -> Iterator["XmlNode"]:
        """The elements directly inside this one, or those of them that have a name."""
        return (item for item in self.content if isinstance(item, XmlNode) and name in (None, item.name))

    def child(self, name: str) -> "XmlNode | None":
        return next(self.children(name), None)

    def layout(self, text: str) -> tuple[str, int | None]:
        """What separates the element's children, and the offset at which a first one can be inserted."""
        children = list(self.children())
        if children:
            return space_before(text, children[-1].start), None
        content_end = self.start + len(text[self.start : self.end - len(self.end_tag)].rstrip())
        indentation = space_before(text, self.start).lstrip("\r\n")
        return f"{line_end_of(text)}{indentation}    ", content_end if self.end_tag else None


def parse_xml(document: Document, root_name: str, description: str) -> XmlNode:
    """The root element of a file, which must have `root_name` to be what `description` says."""
    name = document.file.name
    if document.text.lstrip().startswith("<"):
        _check_well_formed(document)
        root = _build_tree(document)
        if root.name == root_name:
            return root
    raise NmtError(f"{name} is not {description}, which begins with <{root_name}>.", "Extract its text first.")


def with_attribute(tag: str, name: str, value: str) -> str:
    """A start tag, or the beginning of one, in which an attribute has this value."""
    value = html.escape(value)
    for match in _ATTRIBUTE.finditer(tag):
        if match["name"] == name:
            return tag[: match.start("value")] + value + tag[match.end("value") :]
    head = tag.rstrip("/> \t\r\n")
    return f'{head} {name}="{value}"{tag[len(head) :]}'


def _check_well_formed(document: Document) -> None:
    """Parse the file as a whole, which `xml.scan` does not, since a fragment may have text around its elements."""
    parser = expat.ParserCreate()
    parser.DefaultHandler = len  # With any such handler, expat passes entities on without expanding them.
    text = document.text.lstrip()
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        line = document.line_at(len(document.text) - len(text)) + error.lineno - 1
        raise NmtError(
            f"{document.file.name}, line {line}, column {error.offset + 1} is not valid XML "
            f"({expat.ErrorString(error.code)}).",
            "Mend it there.",
        ) from None


def _build_tree(document: Document) -> XmlNode:
    prologue, inlines = xml.scan(document)
    offset = len(prologue)
    top = XmlNode("", "", 0)
    open_nodes = [top]
    for inline in inlines:
        end = offset + len(inline.raw)
        if inline.name == xml.CDATA_SECTION:
            pass  # The text between these delimiters has a name of its own.
        elif inline.kind == "close":
            node = open_nodes.pop()
            node.end_tag, node.end = inline.raw, end
        elif inline.kind != "text" and inline.name:
            node = XmlNode(inline.name, inline.raw, offset, end=end)
            open_nodes[-1].content.append(node)
            if inline.kind == "open":
                open_nodes.append(node)
        else:
            open_nodes[-1].content.append(inline)
        if len(open_nodes) > MAX_DEPTH:
            problem = f"{document.file.name}, line {document.line_at(offset)}: XML nests more than {MAX_DEPTH} deep."
            raise NmtError(problem, "Flatten it.")
        offset = end
    return next(top.children())
