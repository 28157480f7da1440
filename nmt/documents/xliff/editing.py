"""Writing the changes to a tree into the text that it was parsed from, so that all else keeps its bytes."""

import io
import re
from collections.abc import Mapping

from lxml import etree

from nmt.documents.keyed.entries import line_end_of
from nmt.documents.keyed.xml_nodes import with_attribute
from nmt.documents.parsing.xml_stream import XML_LANG, Element
from nmt.documents.xml import QUOTED

_NO_TAG = rf"""<!--.*?-->|<\?.*?\?>|<!\[CDATA\[.*?\]\]>|<!(?:[^>\["']++|{QUOTED})*+"""
_MARKUP = re.compile(rf"""{_NO_TAG}|</?(?P<name>[^\s/>]++)(?:[^>"']++|{QUOTED})*+>""", re.S)
_NAMESPACE = re.compile(r' xmlns(?::(?P<prefix>[^=]++))?="[^"]*+"')


class TreeEditor:
    """Notes what changes in a tree. A new element needs no note, since it is known by having no line in the file."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._line_end = line_end_of(text)
        self._changed_attributes: dict[Element, tuple[str, ...]] = {}
        self._refilled: set[Element] = set()

        self._tags = (markup for markup in _MARKUP.finditer(text) if markup["name"])
        self._output = io.StringIO()
        self._copied_up_to = 0
        self._read_up_to = 0

    def set(self, element: Element, attributes: Mapping[str, str]) -> None:
        """Set attributes of an element."""
        changed = [name for name, value in attributes.items() if element.get(name) != value]
        element.attrib.update(attributes)
        if changed and element.sourceline:
            self._changed_attributes[element] = (*self._changed_attributes.get(element, ()), *changed)

    def clear(self, element: Element) -> None:
        """Remove an element's text and children. Whatever it holds in the end is written anew."""
        element.text = None
        element[:] = []
        if element.sourceline:
            self._refilled.add(element)

    def write(self, root: Element) -> str:
        """The text with all the changes. This can be called once."""
        self._write_element(root)
        self._output.write(self._text[self._copied_up_to :])
        return self._output.getvalue()

    def _write_element(self, element: Element) -> None:
        """Read an element's tags, which are the next in the text, and write what has changed in it."""
        start = self._next_tag()
        is_empty = start[0].endswith("/>")
        tag = start[0]
        for name in self._changed_attributes.get(element, ()):
            tag = with_attribute(tag, _spell_attribute(element, name), element.get(name))

        if element in self._refilled or (is_empty and len(element)):
            self._skip_content(depth=0 if is_empty else 1)
            content = self._serialize(element).partition(">")[2].rpartition("</")[0]
            self._replace(start.start(), f"{tag.rstrip('/>')}>{content}</{start['name']}>")
            return
        if tag != start[0]:
            self._replace(start.start(), tag)
        for part in element.iterchildren(etree.Element):
            if part.sourceline:
                self._write_element(part)
            else:
                self._insert(part)
        if not is_empty:
            self._next_tag()

    def _insert(self, element: Element) -> None:
        """Write a new element after the last tag, without the namespaces that are in force there anyway."""
        parent, previous = element.getparent(), element.getprevious()
        before = (parent.text if previous is None else previous.tail) or ""
        indentation = before.replace("\n", self._line_end) if before.isspace() else ""
        tag, _, rest = self._serialize(element).partition(">")
        inherited = {prefix for prefix, _ in element.nsmap.items() & parent.nsmap.items()}
        tag = _NAMESPACE.sub(lambda match: "" if match["prefix"] in inherited else match[0], tag)
        self._replace(self._read_up_to, f"{indentation}{tag}>{rest}")

    def _serialize(self, element: Element) -> str:
        return etree.tostring(element, encoding="unicode", with_tail=False).replace("\n", self._line_end)

    def _next_tag(self) -> re.Match[str]:
        tag = next(self._tags)
        self._read_up_to = tag.end()
        return tag

    def _skip_content(self, depth: int) -> None:
        while depth:
            tag = self._next_tag()[0]
            if tag.startswith("</"):
                depth -= 1
            elif not tag.endswith("/>"):
                depth += 1

    def _replace(self, start: int, text: str) -> None:
        """Replace the file's text from `start` to the end of the last tag that was read."""
        self._output.write(self._text[self._copied_up_to : start])
        self._output.write(text)
        self._copied_up_to = self._read_up_to


def _spell_attribute(element: Element, name: str) -> str:
    """The name of an attribute as the file has it, with a prefix in the place of its namespace."""
    if name == XML_LANG:
        return "xml:lang"
    namespace, _, local = name.removeprefix("{").rpartition("}")
    prefix = next((prefix for prefix, uri in element.nsmap.items() if prefix and uri == namespace), None)
    return f"{prefix}:{local}" if prefix else local
