"""XML as a stream of small trees. Entities are never expanded and nothing is ever fetched."""

import functools
import itertools
import re
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from typing import Any

from nmt.errors import NmtError
from nmt.text.inputs import InputFile
from nmt.text.lines import LONGEST_LINE

DEEPEST = 200
LARGEST_UNIT = 4 * LONGEST_LINE  # bytes of one unit, tag or comment
XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"

Element = Any  # lxml's, which is imported only once a file needs it

# XML forbids most control characters, yet translation tools write them, bare or as references.
_CONTROL_BYTES = bytes(32 if byte < 32 and byte not in b"\t\n\r" else byte for byte in range(256))
_CONTROL_REFERENCE = re.compile(rb"&#(?:x0{0,4}(?:[0-8bcefBCEF]|1[0-9a-fA-F])|0{0,4}(?:[0-8]|1[124-9]|2\d|3[01]));")
# Java writes a character beyond the first plane as two references, one for each half of its UTF-16.
_HALF = rb"&#(?:x0*([dD][89a-fA-F][0-9a-fA-F]{2})|0*(5[5-7]\d{3}));"
_HALVES = re.compile(b"%s(?:%s)*" % (_HALF, _HALF))  # `re` searches far faster for a pattern with a literal start
_UNFINISHED = re.compile(rb"(?:&[#\w]{0,9};?)+\Z")  # references may go on in the next block


class BrokenXmlError(NmtError):
    pass


def elements(file: InputFile, units: Container[str]) -> Iterator[Element]:
    """Yield each element named in `units`, whole and within its ancestors. What came before it is forgotten."""
    return parse(file.name, _blocks(file), units, "utf-8")


def parse(
    name: str, blocks: Iterable[bytes], units: Container[str], encoding: str | None = None, keep: bool = False
) -> Iterator[Element]:
    """`elements` for any bytes. With `keep`, nothing is forgotten."""
    from lxml import etree

    # `recover` lets a prefix go undeclared, as tools do. Every other fault is in the log.
    parser = etree.XMLPullParser(
        ("start", "end"), encoding=encoding, resolve_entities=False, huge_tree=True, recover=True, strip_cdata=not keep
    )
    element: Element = None
    unit, depth, size = None, 0, 0
    for block in itertools.chain(filter(None, blocks), [b""]):
        with suppress(etree.XMLSyntaxError):
            parser.feed(block) if block else parser.close()
        size += len(block)
        for event, element in parser.read_events():
            depth += 1 if event == "start" else -1
            if depth > DEEPEST:
                raise NmtError(f"{name}, line {element.sourceline}: XML nests more than {DEEPEST} deep.", "Flatten it.")
            if unit is None and event == "start":
                unit, size = element if name_of(element) in units else None, 0
                if depth == 1 and (declared := element.getroottree().docinfo.internalDTD) and declared.entities():
                    raise _entity(name, declared.entities()[0].name)
            elif unit is None or unit is element:
                if unit is not None:
                    yield unit
                unit, size = None, 0
                while depth and not keep and element.getprevious() is not None:
                    del element.getparent()[0]
        _check(name, parser)
        if size > LARGEST_UNIT:
            if unit is not None or element is None or len(element.text or "") < LONGEST_LINE:
                raise NmtError(f"{name}: one unit or tag is larger than {LARGEST_UNIT:,} bytes.", "Split the text up.")
            size = 0  # text outside the units, such as the original document that Trados embeds


def name_of(element: Element) -> str:
    """Its name without namespace or prefix. A comment has none."""
    return _local(element.tag)


def children(element: Element, name: str) -> list[Element]:
    return [child for child in element if _local(child.tag) == name]


def child(element: Element, name: str) -> Element:
    return next((child for child in element if _local(child.tag) == name), None)


def descendants(element: Element, name: str) -> list[Element]:
    return [] if element is None else [found for found in element.iter() if _local(found.tag) == name]


def own(element: Element, attribute: str) -> str:
    """A tool's own attribute, in whichever namespace."""
    return next((value for key, value in element.items() if _local(key) == attribute), "")


def inherited(element: Element, attribute: str) -> str | None:
    while element is not None and attribute not in element.attrib:
        element = element.getparent()
    return None if element is None else element.get(attribute)


@functools.lru_cache(1000)
def _local(tag: object) -> str:
    return re.split("[}:]", tag)[-1] if isinstance(tag, str) else ""


def _entity(name: str, entity: str) -> NmtError:
    return NmtError(
        f"{name} uses the XML entity {entity[:40]!r}, and entities are never expanded.", "Write out its text."
    )


def _check(name: str, parser: Any) -> None:
    for fault in parser.feed_error_log:
        if fault.type_name == "WAR_UNDECLARED_ENTITY":
            raise _entity(name, fault.message.split("'")[1])
        if fault.level_name == "FATAL":
            raise BrokenXmlError(
                f"{name}, line {fault.line}, column {fault.column}: the XML is broken or cut short "
                f"({fault.message.strip():.100}).",
                "Mend it there, or export it again.",
            )


def _blocks(file: InputFile) -> Iterator[bytes]:
    """UTF-8 without forbidden characters."""
    held, started = b"", False
    for text in file.texts():
        block = held + (text if started else text.lstrip()).encode(errors="replace").translate(_CONTROL_BYTES)
        cut = found.start() if (found := _UNFINISHED.search(block, max(0, len(block) - 500))) else len(block)
        block, held, started = block[:cut], block[cut:], started or bool(block)
        yield _mended(block)
    yield _mended(held)


def _mended(block: bytes) -> bytes:
    def joined(run: re.Match[bytes]) -> bytes:
        halves = (chr(int(x, 16) if x else int(decimal)) for x, decimal in re.findall(_HALF, run[0]))
        return "".join(halves).encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()

    return _HALVES.sub(joined, _CONTROL_REFERENCE.sub(b" ", block))
