"""XLIFF 1.2 and 2. Empty targets are filled, and marked for review in the way of the tool that wrote the file."""

import copy
import re
from collections.abc import Iterator

from lxml import etree

from nmt.documents.parsing.inline_codes import CODES, gaps, inline_text, is_deleted
from nmt.documents.parsing.xliff import PHRASE_CODE, UNITS, is_phrase, languages_of, sentences, why_no_pair
from nmt.documents.parsing.xml_stream import (
    XML_LANG,
    Element,
    child,
    children,
    descendants,
    inherited,
    name_of,
    own,
    parse,
)
from nmt.documents.segments import Document, lines
from nmt.errors import NmtError
from nmt.markup.inline import Inline, standalone
from nmt.text.languages import base_language

_OPENING, _CLOSING = {"bpt", "bx", "sc", "sm"}, {"ept", "ex", "ec", "em"}  # empty elements that come in pairs
_YES = ("true", "yes", "1", "locked")
_PROLOGUE = re.compile(r"\A\s*(?:<\?xml.*?\?>\s*)?", re.S)


def rewrite(document: Document) -> str:
    units = units_of(document)
    if not units:
        raise NmtError(f"{document.file.name} has no XLIFF units to translate.", "Export it as XLIFF 1.2 or 2.")
    for unit in units:
        check_language(document, unit)
        if not why_no_pair(unit) and own(unit, "locked") not in _YES and unit.get("approved") != "yes":
            (_version_2 if name_of(unit) == "unit" else _version_1)(document, unit)
    return written(units[0].getroottree(), document)


def units_of(document: Document) -> list[Element]:
    """The units, each in its place in the whole tree. XML of another kind has none."""
    units = list(parse(document.file.name, [document.text.lstrip().encode()], UNITS, "utf-8", keep=True))
    return units if units and name_of(units[0].getroottree().getroot()) == "xliff" else []


def written(tree: Element, document: Document) -> str:
    """The tree as text, with the declaration and the line ends that the document has."""
    text = etree.tostring(tree, encoding="unicode")
    text = text.replace("\n", "\r\n") if "\r\n" in document.text[:10_000] else text
    return _PROLOGUE.findall(document.text)[0] + text + document.text[len(document.text.rstrip()) :]


def check_language(document: Document, unit: Element) -> None:
    source, target = languages_of(unit)
    if source and document.source and base_language(source) != base_language(document.source):
        document.file.warn(
            f"{document.file.name} says that its source is {source[:20]}, and the model reads {document.source}. "
            "If the file is right, use another model."
        )
    if target and target != source:  # some extractors write the source's language twice
        document.check_target(target)
    elif document.target and name_of(unit) == "unit":
        unit.getroottree().getroot().set("trgLang", document.target)
    elif document.target:
        for file in (each for each in unit.iterancestors() if name_of(each) == "file"):
            file.set("target-language", document.target)


def _version_2(document: Document, unit: Element) -> None:
    for segment in children(unit, "segment"):
        source, target = child(segment, "source"), child(segment, "target")
        if segment.get("state") != "final" and _is_open(source, target, segment.get("state") == "initial"):
            _fill(document, source, _target(document, source, target))
            segment.attrib.update({"state": "translated", "subState": "nmt:needs-review"})


def _version_1(document: Document, unit: Element) -> None:
    source, target = child(unit, "source"), child(unit, "target")
    state = "" if target is None else target.get("state", "")
    if state in ("final", "signed-off"):
        return
    marked, whole = child(unit, "seg-source"), _is_open(source, target, state in ("new", "needs-translation"))
    definitions = {mark.get("id"): mark for mark in descendants(unit, "seg")}  # Trados has a state for each sentence
    if originals := sentences(marked):
        if whole and not sentences(target):
            target = _target(document, marked, target)
            target.text, target[:] = marked.text, map(copy.deepcopy, marked)
            for mark in sentences(target).values():
                mark.text, mark[:] = None, []
        places = [
            (originals[mid], mark, definitions.get(mid)) for mid, mark in sentences(target).items() if mid in originals
        ]
        places = [
            place
            for place in places
            if _is_open(*place[:2], whole) and (place[2] is None or place[2].get("locked") not in _YES)
        ]
    else:
        target = _target(document, source if marked is None else marked, target) if whole else target
        places = [(source, target, None)] * whole
    for original, place, definition in places:
        _fill(document, original, place)
        if definition is None:
            target.attrib.update({"state": "needs-review-translation", "state-qualifier": "mt-suggestion"})
        else:
            definition.attrib.update({"conf": "Draft", "origin": "mt"})
        for key in unit.attrib:
            if key.endswith("}status") and unit.get(key) == "NotStarted":  # memoQ
                unit.set(key, "PreTranslated")


def _is_open(source: Element, target: Element, untranslated: bool) -> bool:
    """Whether there is a source, and a target that is empty or a copy which is marked as `untranslated`."""
    if source is None or not (len(source) or (source.text or "").strip()):
        return False
    text = inline_text(target).strip()
    if not text:
        return bool(inline_text(source).strip()) or target is None or not len(target)
    return untranslated and text == inline_text(source).strip()


def _target(document: Document, previous: Element, target: Element) -> Element:
    """The target, made and indented like the element before it if there is none."""
    if target is None:
        target = etree.SubElement(previous.getparent(), re.sub("(seg-)?source$", "target", previous.tag))
        target.attrib.update({key: value for key, value in previous.items() if key.endswith("}space")})
        earlier = previous.getprevious()
        target.tail, previous.tail = previous.tail, previous.getparent().text if earlier is None else earlier.tail
        previous.addnext(target)
    if document.target and XML_LANG in target.attrib:
        target.set(XML_LANG, inherited(target, "target-language") or document.target)
    return target


def _fill(document: Document, source: Element, target: Element) -> None:
    pieces = None if len(source) else document.remembered(source.text or "")
    pieces = pieces or document.translate(
        list(_obeying_markers(_pieces(source, is_phrase(source)))), source.sourceline or 1
    )
    target.text, target[:] = None, []
    holders = [target]
    for piece in pieces:
        holder = holders[-1]
        if piece.raw is None or isinstance(piece.raw, str):
            text = piece.text if piece.raw is None else piece.raw
            if len(holder):
                holder[-1].tail = (holder[-1].tail or "") + text
            else:
                holder.text = (holder.text or "") + text
        elif piece.name == "element" and piece.kind == "close":
            holders.pop()
        elif piece.name == "element":
            holders.append(etree.SubElement(holder, piece.raw.tag, piece.raw.attrib))
        else:
            holder.append(copy.deepcopy(piece.raw))
            holder[-1].tail = None


def _obeying_markers(pieces: Iterator[Inline]) -> Iterator[Inline]:
    """Version 2 may also fence text off with `<sm translate="no"/>` and its `<em/>`."""
    fences: set[str] = set()
    for piece in pieces:
        if piece.kind == "close":
            fences.discard(piece.name)
        elif piece.name.startswith("pair") and piece.raw.get("translate") == "no":
            fences.add(piece.name)
        yield standalone(piece.text, piece.raw) if fences and piece.kind == "text" else piece


def _pieces(element: Element, phrase: bool) -> Iterator[Inline]:
    yield from _text(element.text or "", phrase)
    for code in element:
        kind = name_of(code)
        gap = "".join(gaps(code, {})) if kind else ""
        if kind in _OPENING | _CLOSING and code.get("isolated") != "yes":
            partner = code.get("rid") or code.get("startRef") or code.get("id") or ""
            yield Inline("boundary" if gap else "open" if kind in _OPENING else "close", "", code, f"pair {partner}")
        elif kind in CODES or kind in ("", "cp"):
            original = code.get("equiv-text") or code.get("disp") or code.text or f"{{{code.get('id', 0)}}}"
            yield standalone(gap[:1] or ("" if not kind or original.startswith("<") else original), code)
        elif code.get("translate") == "no" or code.get("mtype") == "protected":
            yield standalone(inline_text(code), code)
        elif not is_deleted(code):
            edge = [Inline("boundary", "", "")] if gap else []
            yield from (
                Inline("open", "", code, "element"),
                *edge,
                *_pieces(code, phrase),
                Inline("close", "", code, "element"),
            )
        yield from _text(code.tail or "", phrase)


def _text(text: str, phrase: bool) -> Iterator[Inline]:
    position = 0
    for code in PHRASE_CODE.finditer(text) if phrase else ():
        yield from lines(text[position : code.start()])
        yield Inline("open" if code[1] else "close" if code[2] else "point", "", code[0], code[1] or code[2] or "")
        position = code.end()
    yield from lines(text[position:])
