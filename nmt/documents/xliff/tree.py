"""An XLIFF file as a tree, and the places in it where new elements and notes belong."""

from lxml import etree

from nmt.documents.document import Document
from nmt.documents.parsing.xliff import UNIT_NAMES
from nmt.documents.parsing.xml_stream import (
    MAX_PROLOGUE_BYTES,
    Element,
    check_attribute_count,
    child,
    local_name,
    parse_elements,
)
from nmt.errors import NmtError

UNIT_PARTS = ("segment", "ignorable")  # These hold the sources of a unit in version 2.
CONTENT_ELEMENTS = ("group", "trans-unit", "unit", "originalData", *UNIT_PARTS)  # Notes must come before these.

_BLOCK_BYTES = MAX_PROLOGUE_BYTES  # An overlong prologue is then never parsed in full.
_MAX_OUTER_COMMENTS = 1000  # lxml takes quadratic time to write the comments and instructions around the root.
# Names, and the values of these attributes, are read again for every unit or sentence that they apply to.
_SETTINGS = ("translate", "srcLang", "trgLang", "source-language", "target-language", "status")
_MAX_NAME_LENGTH = 200


def parse_units(document: Document) -> list[Element]:
    """The units of a document, still attached to the whole tree. XML of another kind has none."""
    data = document.text.lstrip().encode()
    blocks = (data[start : start + _BLOCK_BYTES] for start in range(0, len(data), _BLOCK_BYTES))
    units = list(parse_elements(document.file.name, blocks, UNIT_NAMES, "utf-8", keep_tree=True))
    if not units or local_name(root_of(units[0])) != "xliff":
        return []
    root = root_of(units[0])
    outer_comments = [*root.itersiblings(preceding=True), *root.itersiblings()]
    if len(outer_comments) > _MAX_OUTER_COMMENTS:
        problem = f"{document.file.name} has more than {_MAX_OUTER_COMMENTS:,} comments outside its <xliff>."
        raise NmtError(problem, "Remove them.")
    for element in root.iter(etree.Element):
        _check_element(document, element)
    return units


def root_of(element: Element) -> Element:
    return element.getroottree().getroot()


def is_version_2(unit: Element) -> bool:
    """Whether a unit is a `unit` of version 2, and not a `trans-unit` of version 1.2."""
    return local_name(unit) == "unit"


def enclosing_files(unit: Element) -> list[Element]:
    """The `file` elements around a unit, the nearest first. A valid document has exactly one."""
    return [ancestor for ancestor in unit.iterancestors() if local_name(ancestor) == "file"]


def insert_after(previous: Element, new: Element) -> Element:
    """Insert an element with the indentation of the one before it, and return the new element."""
    sibling = previous.getprevious()
    indentation = previous.getparent().text if sibling is None else sibling.tail
    new.tail = previous.tail
    previous.tail = indentation
    previous.addnext(new)
    return new


def add_note(element: Element, note: Element) -> None:
    """Add a note where the schema allows it. Version 2 has an element's notes together in `notes`."""
    if local_name(element) == "trans-unit":
        insert_after(element[-1], note)
        return
    note.tail = None
    if root_of(element).get("version", "1").startswith("1"):
        _insert_before_content(element, note)
        return
    notes = child(element, "notes")
    if notes is None:
        notes = new_element("notes", like=element)
        _insert_before_content(element, notes)
        notes.tail = element.text
    notes.append(note)


def _insert_before_content(parent: Element, new: Element) -> None:
    """Insert an element before the units or the segments that it is about."""
    index = next((index for index, part in enumerate(parent) if local_name(part) in CONTENT_ELEMENTS), len(parent))
    parent.insert(index, new)


def new_element(name: str, *, like: Element) -> Element:
    """A new element in the namespace of another."""
    return like.makeelement(etree.QName(etree.QName(like).namespace, name), nsmap=like.nsmap)


def _check_element(document: Document, element: Element) -> None:
    """Refuse an element with too many attributes, or with an overlong name or setting."""
    check_attribute_count(document.file.name, element, "Remove the unused ones.")
    attributes = {key.rpartition("}")[2]: value for key, value in element.items()}
    settings = (attributes.get(name, "") for name in _SETTINGS)
    longest = max(local_name(element), *attributes, *settings, key=len)
    if len(longest) > _MAX_NAME_LENGTH:
        raise NmtError(
            f"{document.file.name}, line {element.sourceline}: "
            f"{longest[:20]}… is longer than {_MAX_NAME_LENGTH} characters.",
            "Shorten it.",
        )
