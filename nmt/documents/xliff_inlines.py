"""The content of an XLIFF source as inlines, and translated inlines as the content of a target.

The `raw` of markup is the source's element, or a string for text and for the codes that Phrase writes as text.
"""

import copy
from collections.abc import Iterable, Iterator
from itertools import groupby

from lxml import etree

from nmt.documents.parsing.inline_codes import INLINE_CODES, inline_text, is_deleted, visible_text
from nmt.documents.parsing.xliff import PHRASE_CODE, is_from_phrase
from nmt.documents.parsing.xml_stream import Element, local_name
from nmt.documents.plain_text import multiline_inlines
from nmt.markup.inline import Inline, standalone, to_plain_text

# These codes come in pairs, and the text that they enclose lies between them.
_OPENING_CODES = {"bpt", "bx", "sc", "sm"}
_CLOSING_CODES = {"ept", "ex", "ec", "em"}
_PAIRED_CODES = _OPENING_CODES | _CLOSING_CODES
_PAIR_PREFIX = "pair "  # The name of such a code's inline is this prefix and the id of the pair.
_CONTAINER = "element"  # This names the inlines of an element that has its text inside it, as `<g>` does.


def read_inlines(source: Element) -> list[Inline]:
    """The inlines of a source. Version 2 may fence text off with `<sm translate="no"/>` and its `<em/>`."""
    inlines: list[Inline] = []
    open_fences: set[str] = set()
    for inline in _scan_content(source, is_from_phrase(source)):
        if inline.kind == "close":
            open_fences.discard(inline.name)
        elif inline.name.startswith(_PAIR_PREFIX) and inline.raw.get("translate") == "no":
            open_fences.add(inline.name)
        is_fenced = open_fences and inline.kind == "text"
        inlines.append(standalone(inline.text, inline.raw) if is_fenced else inline)
    return inlines


def write_inlines(target: Element, inlines: Iterable[Inline]) -> None:
    """Replace the content of a target. Its codes are copies of the source's."""
    clear_content(target)
    open_elements = [target]
    for is_text, run in groupby(inlines, lambda inline: inline.raw is None or isinstance(inline.raw, str)):
        if is_text:
            _set_last_text(open_elements[-1], to_plain_text(run))
            continue
        for inline in run:
            if inline.name == _CONTAINER and inline.kind == "close":
                open_elements.pop()
            elif inline.name == _CONTAINER:
                open_elements.append(etree.SubElement(open_elements[-1], inline.raw.tag, inline.raw.attrib))
            else:
                code = copy.deepcopy(inline.raw)
                code.tail = None
                open_elements[-1].append(code)


def clear_content(element: Element) -> None:
    """Remove an element's text and children, and leave its attributes."""
    element.text = None
    element[:] = []


def _set_last_text(parent: Element, text: str) -> None:
    """Set the text that follows all of an element's children."""
    last_child = next(reversed(parent), None)  # lxml's `len` would walk through all the children.
    if last_child is None:
        parent.text = text
    else:
        last_child.tail = text


def _scan_content(element: Element, has_phrase_codes: bool) -> Iterator[Inline]:
    scan_text = _scan_phrase_text if has_phrase_codes else multiline_inlines
    yield from scan_text(element.text or "")
    for code in element:
        yield from _scan_code(code, has_phrase_codes)
        yield from scan_text(code.tail or "")


def _scan_code(code: Element, has_phrase_codes: bool) -> Iterator[Inline]:
    """The inlines of one child of a source. A tracked deletion has none."""
    name = local_name(code)
    if not name:  # This is a comment or a processing instruction.
        yield standalone("", code)
        return
    gap = "".join(visible_text(code, {}))
    if name in _PAIRED_CODES and code.get("isolated") != "yes":
        pair_name = _PAIR_PREFIX + (code.get("rid") or code.get("startRef") or code.get("id") or "")
        if gap:
            yield Inline("boundary", "", code, pair_name)
        else:
            yield Inline("open" if name in _OPENING_CODES else "close", "", code, pair_name)
    elif name in INLINE_CODES or name == "cp":
        yield standalone(gap[:1] or _placeholder_text(code), code)
    elif code.get("translate") == "no" or code.get("mtype") == "protected":
        yield standalone(inline_text(code), code)
    elif not is_deleted(code):
        yield Inline("open", "", code, _CONTAINER)
        if gap:
            yield Inline("boundary", "", "")
        yield from _scan_content(code, has_phrase_codes)
        yield Inline("close", "", code, _CONTAINER)


def _placeholder_text(code: Element) -> str:
    """What a reader sees in the place of a code, which is nothing if the code stands for a tag."""
    original = code.get("equiv-text") or code.get("disp") or code.text or f"{{{code.get('id', 0)}}}"
    return "" if original.startswith("<") else original


def _scan_phrase_text(text: str) -> Iterator[Inline]:
    """The inlines of a text in which Phrase has written codes, such as `{1>`, `<1}` and `{2}`."""
    position = 0
    for code in PHRASE_CODE.finditer(text):
        yield from multiline_inlines(text[position : code.start()])
        opened, closed = code[1], code[2]
        if opened:
            yield Inline("open", "", code[0], opened)
        elif closed:
            yield Inline("close", "", code[0], closed)
        else:
            yield Inline("point", "", code[0])
        position = code.end()
    yield from multiline_inlines(text[position:])
