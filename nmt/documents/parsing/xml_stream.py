"""XML as a stream of small trees. Entities are never expanded and nothing is ever fetched."""

import functools
import itertools
import re
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from typing import Any

from nmt.errors import NmtError
from nmt.text.inputs import InputFile
from nmt.text.lines import MAX_LINE_LENGTH

XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
MAX_PROLOGUE_BYTES = 100_000  # libxml2 takes quadratic time for a DTD that declares many attributes.

Element = Any  # This is lxml's element. The package is imported only once a file needs it.

_MAX_DEPTH = 200
_MAX_ATTRIBUTES = 200  # lxml takes quadratic time to list an element's attributes.
# Many lookups in lxml go through all the namespaces in force, and each name that it returns spells one out.
_MAX_NAMESPACES = 200
_MAX_NAMESPACE_LENGTH = 1000
_MAX_UNIT_BYTES = 4 * MAX_LINE_LENGTH  # This also bounds a single tag or comment.

# XML forbids most control characters, yet translation tools write them, bare or as references.
_CONTROLS_TO_SPACES = bytes(ord(" ") if byte < ord(" ") and byte not in b"\t\n\r" else byte for byte in range(256))
_HEX_CONTROL = rb"x0{0,4}(?:[0-8bcefBCEF]|1[0-9a-fA-F])"
_DECIMAL_CONTROL = rb"0{0,4}(?:[0-8]|1[124-9]|2\d|3[01])"
_CONTROL_REFERENCE = re.compile(b"&#(?:%s|%s);" % (_HEX_CONTROL, _DECIMAL_CONTROL))

# Java writes a character beyond the first plane as two references, one for each surrogate of its UTF-16.
_SURROGATE_REFERENCE = rb"&#(?:x0*([dD][89a-fA-F][0-9a-fA-F]{2})|0*(5[5-7]\d{3}));"
# The first reference is spelt out because `re` searches far faster for a pattern with a literal start.
_SURROGATE_RUN = re.compile(b"%s(?:%s)*" % (_SURROGATE_REFERENCE, _SURROGATE_REFERENCE))

_TRAILING_REFERENCES = re.compile(rb"(?:&[#\w]{0,9};?)+\Z")
_MAX_HELD_BYTES = 500


class BrokenXmlError(NmtError):
    """The input is not well-formed XML."""


def stream_elements(file: InputFile, names: Container[str]) -> Iterator[Element]:
    """Yield each element with one of these names, whole and within its ancestors. What came before it is freed."""
    return parse_elements(file.name, _repaired_blocks(file), names, "utf-8")


def parse_elements(
    file_name: str, blocks: Iterable[bytes], names: Container[str], encoding: str | None = None, keep_tree: bool = False
) -> Iterator[Element]:
    """Like `stream_elements`, but for any bytes. With `keep_tree`, nothing is freed, and CDATA stays as written."""
    from lxml import etree

    # `recover` lets a prefix go undeclared, as tools do. Every other fault is still found, in the parser's log.
    parser = etree.XMLPullParser(
        ("start", "end", "start-ns", "end-ns"),
        encoding=encoding,
        resolve_entities=False,
        huge_tree=True,
        recover=True,
        strip_cdata=not keep_tree,
    )
    element: Element = None
    unit = None  # This is the element that will be yielded once it ends, if the parser is inside one.
    depth = 0
    namespace_count = 0
    unit_bytes = 0
    for block in itertools.chain(filter(None, blocks), [b""]):  # An empty block marks the end.
        with suppress(etree.XMLSyntaxError):
            if block:
                parser.feed(block)
            else:
                parser.close()
        unit_bytes += len(block)

        for event, subject in parser.read_events():
            if event == "start-ns":
                namespace_count += 1
                _check_namespace(file_name, subject, namespace_count)
                continue
            if event == "end-ns":
                namespace_count -= 1
                continue
            element = subject
            depth += 1 if event == "start" else -1
            if depth > _MAX_DEPTH:
                problem = f"{file_name}, line {element.sourceline}: XML nests more than {_MAX_DEPTH} deep."
                raise NmtError(problem, "Flatten it.")
            if unit is not None and element is not unit:
                continue
            unit_bytes = 0
            if event == "start":
                if depth == 1:
                    _refuse_declared_entities(file_name, element)
                if local_name(element) in names:
                    unit = element
            else:
                if unit is not None:
                    yield unit
                    unit = None
                while depth > 0 and not keep_tree and element.getprevious() is not None:
                    del element.getparent()[0]

        _raise_logged_errors(file_name, parser)
        if unit_bytes > _MAX_UNIT_BYTES:
            # Text outside the units may be of any length, since Trados embeds the whole original document.
            is_outer_text = unit is None and element is not None and len(element.text or "") >= MAX_LINE_LENGTH
            if not is_outer_text:
                problem = f"{file_name}: one unit or tag is larger than {_MAX_UNIT_BYTES:,} bytes."
                raise NmtError(problem, "Split the text up.")
            unit_bytes = 0
        if keep_tree and element is None and unit_bytes >= MAX_PROLOGUE_BYTES:
            problem = f"{file_name} has no element in its first {MAX_PROLOGUE_BYTES:,} bytes."
            raise NmtError(problem, "Remove its DTD or its comments.")


def check_attribute_count(file_name: str, element: Element, advice: str) -> None:
    """Refuse an element that has too many attributes to list or to copy."""
    if len(element.attrib) > _MAX_ATTRIBUTES:
        raise NmtError(f"{file_name}, line {element.sourceline}: a tag has over {_MAX_ATTRIBUTES} attributes.", advice)


def local_name(element: Element) -> str:
    """An element's name without its namespace or prefix. The name of a comment is empty."""
    return _strip_namespace(element.tag)


def children(element: Element, name: str) -> list[Element]:
    """The children that have this name, in any namespace."""
    return [node for node in element if _strip_namespace(node.tag) == name]


def child(element: Element, name: str) -> Element:
    """The first child that has this name, in any namespace, or None."""
    for node in element:
        if _strip_namespace(node.tag) == name:
            return node
    return None


def descendants(element: Element, name: str) -> list[Element]:
    """The elements with this name at any depth, including `element` itself, which may be None."""
    if element is None:
        return []
    return [node for node in element.iter() if _strip_namespace(node.tag) == name]


def any_attribute(element: Element, attribute: str) -> str:
    """The value of an attribute in whichever namespace a tool has put it, or an empty string."""
    for key, value in element.items():
        if _strip_namespace(key) == attribute:
            return value
    return ""


def inherited_attribute(element: Element, attribute: str) -> str | None:
    """The value of an attribute on the element or on its nearest ancestor that has it."""
    while element is not None and attribute not in element.attrib:
        element = element.getparent()
    return None if element is None else element.get(attribute)


@functools.lru_cache(1000)
def _strip_namespace(tag: object) -> str:
    return re.split("[}:]", tag)[-1] if isinstance(tag, str) else ""


def _check_namespace(file_name: str, prefix_and_uri: tuple[str, str], count: int) -> None:
    """Refuse the declaration of a namespace if it is too long, or if with it too many are in force."""
    if count > _MAX_NAMESPACES:
        raise NmtError(
            f"{file_name} has more than {_MAX_NAMESPACES} XML namespaces at once.", "Remove the unused ones."
        )
    if sum(map(len, prefix_and_uri)) > _MAX_NAMESPACE_LENGTH:
        raise NmtError(f"{file_name} has an XML namespace of over {_MAX_NAMESPACE_LENGTH:,} characters.", "Shorten it.")


def _refuse_declared_entities(file_name: str, root: Element) -> None:
    dtd = root.getroottree().docinfo.internalDTD
    if dtd and dtd.entities():
        raise _entity_error(file_name, dtd.entities()[0].name)


def _raise_logged_errors(file_name: str, parser: Any) -> None:
    """Raise an error for the first serious fault that the parser has recovered from."""
    for entry in parser.feed_error_log:
        if entry.type_name == "WAR_UNDECLARED_ENTITY":
            raise _entity_error(file_name, entry.message.split("'")[1])
        if entry.level_name == "FATAL":
            raise BrokenXmlError(
                f"{file_name}, line {entry.line}, column {entry.column}: the XML is broken or cut short "
                f"({entry.message.strip():.100}).",
                "Mend it there, or export it again.",
            )


def _entity_error(file_name: str, entity: str) -> NmtError:
    problem = f"{file_name} uses the XML entity {entity[:40]!r}, and entities are never expanded."
    return NmtError(problem, "Write out its text.")


def _repaired_blocks(file: InputFile) -> Iterator[bytes]:
    """Yield the file as UTF-8, without leading white space and without the characters that XML forbids."""
    held = b""
    has_started = False
    for text in file.text_chunks():
        if not has_started:
            text = text.lstrip()
            has_started = bool(text)
        block = held + text.encode(errors="replace").translate(_CONTROLS_TO_SPACES)
        # References at the very end are held back, since they may go on in the next block.
        trailing = _TRAILING_REFERENCES.search(block, max(0, len(block) - _MAX_HELD_BYTES))
        cut = trailing.start() if trailing else len(block)
        held = block[cut:]
        yield _repair_references(block[:cut])
    yield _repair_references(held)


def _repair_references(block: bytes) -> bytes:
    """Replace references to control characters with spaces, and references to surrogates with their characters."""
    return _SURROGATE_RUN.sub(_join_surrogates, _CONTROL_REFERENCE.sub(b" ", block))


def _join_surrogates(run: re.Match[bytes]) -> bytes:
    """The UTF-8 for a run of references to surrogates. One that lacks its partner becomes U+FFFD."""
    numbers = re.findall(_SURROGATE_REFERENCE, run[0])
    surrogates = "".join(chr(int(hexadecimal, 16) if hexadecimal else int(decimal)) for hexadecimal, decimal in numbers)
    return surrogates.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()
