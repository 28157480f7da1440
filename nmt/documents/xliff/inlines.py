"""The content of an XLIFF source as inlines, and translated inlines as the content of a target.

The `raw` of markup is the source's element, or a string for text that is fenced off and for Phrase's codes.
"""

import copy
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby

from lxml import etree

from nmt.documents.messages.ordering import FIXED_ORDER
from nmt.documents.parsing.inline_codes import INLINE_CODES, inline_text, is_deleted, visible_text
from nmt.documents.parsing.xliff import PHRASE_CODE, is_from_phrase
from nmt.documents.parsing.xml_stream import Element, inherited_attribute, local_name
from nmt.markup.inline import Inline, standalone, to_plain_text
from nmt.markup.syntax import ICU_CHOICE

# These codes come in pairs, and the text that they enclose lies between them.
_OPENING_CODES = {"bpt", "bx", "sc", "sm"}
_CLOSING_CODES = {"ept", "ex", "ec", "em"}
_PAIRED_CODES = _OPENING_CODES | _CLOSING_CODES
_CONTAINER = "<element>"  # The name ends like this for an element that has its text inside it, as `<g>` does.

# Angular and others write each tag of a pair as a code that stands alone, and tell which it is in an attribute.
_ANGULAR_TAG = re.compile(r"(?:START|(?P<closes>CLOSE))_(?P<name>\w+?)(?:_\d+)?")
_HTML_TAG = re.compile(r"<(?P<closes>/)?(?P<name>[A-Za-z][\w:.-]*+)(?:\s.*)?(?<!/)>", re.S)


class SourceReader:
    """Reads the sources of one unit in their order, and follows the markers that say what is to be translated."""

    def __init__(self, unit: Element) -> None:
        self._has_phrase_codes = is_from_phrase(unit)
        # This has the markers that are open, and whether each allows translation. The last one counts.
        self._markers: dict[object, bool] = {unit: inherited_attribute(unit, "translate") != "no"}

    def read(self, source: Element) -> list[Inline]:
        """The inlines of a source, which may be None."""
        if source is None:
            return []
        inlines = list(self._scan_content(source))
        _pair_tags(inlines)
        if any(code.get("canReorder") == "no" for code in source.iter(etree.Element)):
            for inline in inlines:
                inline.name = FIXED_ORDER + inline.name if inline.kind != "text" else ""
        return inlines

    def _scan_content(self, element: Element) -> Iterator[Inline]:
        yield from self._scan_text(element.text or "")
        for code in element:
            yield from self._scan_code(code)
            yield from self._scan_text(code.tail or "")

    def _scan_text(self, text: str) -> Iterator[Inline]:
        """The inlines of a text, in which Phrase may have written codes such as `{1>`, `<1}` and `{2}`."""
        if text.strip() and not next(reversed(self._markers.values())):
            leading, fenced, trailing = text.partition(text.strip())
            yield from (*_as_text(leading), standalone(fenced, fenced), *_as_text(trailing))
            return
        position = 0
        for code in PHRASE_CODE.finditer(text) if self._has_phrase_codes else ():
            yield from _as_text(text[position : code.start()])
            if code["opening"]:
                yield Inline("open", "", code[0], code["opening"])
            elif code["closing"]:
                yield Inline("close", "", code[0], code["closing"])
            else:
                yield Inline("point", "", code[0])
            position = code.end()
        yield from _as_text(text[position:])

    def _scan_code(self, code: Element) -> Iterator[Inline]:
        """The inlines of one child of a source. A tracked deletion has none."""
        name = local_name(code)
        if not name:  # This is a comment or a processing instruction.
            yield standalone("", code)
            return
        gap = "".join(visible_text(code, {}))
        if name in _PAIRED_CODES and code.get("isolated") != "yes":
            pair_name = "pair " + (code.get("rid") or code.get("startRef") or code.get("id") or "")
            if name in _CLOSING_CODES:
                self._markers.pop(pair_name, None)
            elif "translate" in code.attrib:
                self._markers[pair_name] = code.get("translate") != "no"
            if gap:
                yield Inline("boundary", "", code, pair_name)
            else:
                yield Inline("open" if name in _OPENING_CODES else "close", "", code, pair_name)
        elif name in INLINE_CODES or name == "cp":
            yield standalone(gap[:1] or _placeholder_text(code), code)
        elif _is_protected(code) and not has_translatable_mark(code):
            yield standalone(inline_text(code), code)
        elif not is_deleted(code):
            if _is_protected(code) or "translate" in code.attrib:
                self._markers[code] = not _is_protected(code)
            yield Inline("open", "", code, _CONTAINER)
            if gap:
                yield Inline("boundary", "", "")
            yield from self._scan_content(code)
            yield Inline("close", "", code, _CONTAINER)
            self._markers.pop(code, None)


def has_translatable_mark(element: Element) -> bool:
    """Whether a marker inside an element says `translate="yes"`, which overrules the element's own "no"."""
    return any(mark.get("translate") == "yes" for mark in element.iterdescendants("{*}mrk", "{*}sm"))


def write_inlines(target: Element, inlines: Iterable[Inline]) -> list[Element]:
    """Fill an empty target. Its codes are copies of the source's, and those that were copied whole are returned."""
    open_elements = [target]
    codes = []
    for is_text, group in groupby(inlines, lambda inline: inline.raw is None or isinstance(inline.raw, str)):
        run = list(group)
        if is_text:
            _set_last_text(open_elements[-1], to_plain_text(run))
            continue
        for inline in run:
            if not inline.name.endswith(_CONTAINER):
                codes.append(copy.deepcopy(inline.raw))
                codes[-1].tail = None
                open_elements[-1].append(codes[-1])
            elif inline.kind == "close":
                open_elements.pop()
            else:
                open_elements.append(etree.SubElement(open_elements[-1], inline.raw.tag, inline.raw.attrib))
    return codes


def number_copies(target: Element) -> None:
    """Give each repeat of a code its own id, as version 2 demands. The branches of a choice may repeat one."""
    seen: Counter[str] = Counter()
    for code in target.iterdescendants(etree.Element):
        for attribute in "id", "startRef":
            if original := code.get(attribute):
                seen[f"{attribute} {original}"] += 1
                if (count := seen[f"{attribute} {original}"]) > 1:
                    code.set(attribute, f"{original}-copy{count}")
                    has_data = any(name.startswith("dataRef") for name in code.attrib)
                    if local_name(code) in ("ph", "pc", "sc") and not has_data:
                        code.set("copyOf", original)


def _as_text(text: str) -> list[Inline]:
    return [Inline("text", text, text)] if text else []


def _is_protected(code: Element) -> bool:
    return code.get("translate") == "no" or code.get("mtype") == "protected"


def _pair_tags(inlines: list[Inline]) -> None:
    """Make pairs of the codes that stand alone, but are the two tags of one element."""
    open_tags: dict[str, list[Inline]] = {}
    for inline in inlines:
        if isinstance(inline.raw, str) or local_name(inline.raw) not in ("x", "ph"):
            continue
        code = inline.raw
        tag = _ANGULAR_TAG.fullmatch(code.get("equiv") or code.get("id", "")) or _HTML_TAG.fullmatch(_original(code))
        if not tag:
            continue
        if not tag["closes"]:
            open_tags.setdefault(tag["name"], []).append(inline)
        elif open_tags.get(tag["name"]):
            opening = open_tags[tag["name"]].pop()
            # No sentence runs across a paragraph's tags, nor across Angular's `@if` and `@else`.
            is_block = inline.kind == "break" or tag["name"].startswith("BLOCK_")
            opening.kind, inline.kind = ("boundary", "boundary") if is_block else ("open", "close")
            opening.text = inline.text = ""
            opening.name = inline.name = f"tag {tag['name']}"


def _set_last_text(parent: Element, text: str) -> None:
    """Set the text that follows all of an element's children."""
    last_child = next(reversed(parent), None)  # lxml's `len` would walk through all the children.
    if last_child is None:
        parent.text = text
    else:
        last_child.tail = text


def _original(code: Element) -> str:
    """What a code stands for, if it says so."""
    return code.get("equiv-text") or code.get("disp") or code.text or ""


def _placeholder_text(code: Element) -> str:
    """What a reader sees in the place of a code, which is nothing if the code stands for a tag."""
    original = _original(code)
    if not original or ICU_CHOICE.search(original):  # Angular has each choice in a unit of its own.
        return f"{{{code.get('id', 0)}}}"
    return "" if original.startswith("<") else original
