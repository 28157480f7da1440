"""A fragment of any XML. Once expat has found it well formed, a pattern can cut it up, so all else keeps its bytes."""

import html
import re
from collections.abc import Collection, Iterable, Iterator
from html.entities import html5
from itertools import groupby, pairwise
from xml.parsers import expat

from nmt.documents.document import FORBIDDEN_IN_XML, Document
from nmt.errors import NmtError
from nmt.markup.inline import Inline, standalone

CDATA_TEXT = "#cdata-text"  # This is the name of the text in a CDATA section, whose `raw` is not escaped.
CDATA_SECTION = "#cdata"  # The delimiters of a section are a pair of this name.
_CDATA_START, _CDATA_END = "<![CDATA[", "]]>"

_COMMENT_OR_INSTRUCTION = r"<!--.*?-->|<\?.*?\?>"
QUOTED = r""""[^"]*+"|'[^']*+'"""
_INTERNAL_SUBSET = rf"""\[(?:[^\]<"']|{QUOTED}|{_COMMENT_OR_INSTRUCTION}|<!(?!--))*+\]"""
_DOCTYPE = rf"""<!DOCTYPE(?:[^>\["']|{QUOTED})*+(?:{_INTERNAL_SUBSET}\s*+)?>"""
# The prologue is never parsed, so no entity that it declares is ever expanded or fetched.
_PROLOGUE = re.compile(rf"\ufeff?(?:\s|{_COMMENT_OR_INSTRUCTION})*+(?:{_DOCTYPE})?", re.S)

_TEXT = r"(?P<text>[^<]+)"
_CDATA = r"<!\[CDATA\[(?P<cdata>.*?)\]\]>"
_TAG = rf"""<(?P<slash>/?)(?P<name>[^\s/>]+)(?:[^>"']|{QUOTED})*+>"""
_TOKEN = re.compile(f"{_TEXT}|{_CDATA}|{_COMMENT_OR_INSTRUCTION}|{_TAG}", re.S)

# Clients wrap any text in tags, so the control characters that XML forbids are passed through.
_CONTROLS_OR_ENTITY = re.compile(rf"{FORBIDDEN_IN_XML.pattern}++|&(?P<entity>[^#;&]++;)")


def scan(document: Document) -> tuple[str, list[Inline]]:
    """The prologue of a fragment, and the inlines of all that follows it."""
    prologue = next(_PROLOGUE.finditer(document.text))[0]
    fragment = document.text[len(prologue) :]
    _check_well_formed(document.file.name, "\n" * prologue.count("\n") + fragment)

    inlines: list[Inline] = []
    for token in _TOKEN.finditer(fragment):
        raw, name = token[0], token["name"]
        if token["text"]:
            inlines += _scan_text(raw)
        elif token["cdata"]:
            inlines.append(Inline("open", "", _CDATA_START, CDATA_SECTION))
            inlines.append(Inline("text", token["cdata"], token["cdata"], CDATA_TEXT))
            inlines.append(Inline("close", "", _CDATA_END, CDATA_SECTION))
        elif not name or raw.endswith("/>"):
            inlines.append(standalone("", raw, name or ""))
        else:
            inlines.append(Inline("close" if token["slash"] else "open", "", raw, name))
    return prologue, inlines


def to_xml(inlines: Iterable[Inline]) -> str:
    """Join inlines into XML. A CDATA section is interrupted for any markup that has been moved into it."""
    parts = []
    depth = 0  # This many sections have begun among the inlines, and have not ended.
    is_in_section = False  # The output has a section open.
    for is_new, group in groupby(inlines, lambda inline: inline.raw is None):
        for inline in [Inline("text", "".join(part.text for part in group))] if is_new else group:
            if inline.name == CDATA_SECTION:
                needs_section = inline.raw == _CDATA_START
                depth += 1 if needs_section else -1
                text = ""
            elif not is_new:
                needs_section, text = inline.name == CDATA_TEXT, inline.raw
            elif depth:
                needs_section, text = True, inline.text.replace(_CDATA_END, f"]]{_CDATA_END}{_CDATA_START}>")
            else:
                needs_section, text = False, html.escape(inline.text, quote=False)
            if needs_section != is_in_section:
                parts.append(_CDATA_START if needs_section else _CDATA_END)
            parts.append(text)
            is_in_section = needs_section
    return "".join(parts)


def mark_outline(inlines: list[Inline], non_splitting: Collection[str]) -> None:
    """Make boundaries of the elements that give a fragment its structure.

    An element is part of a sentence if it lies beside text, or in one that does, unless it is an item of a list.
    """
    # An element is known by its start tag, and None stands for the fragment as a whole.
    open_elements: list[Inline | None] = [None]
    parents: dict[Inline, Inline | None] = {}
    with_running_text: set[Inline | None] = set()
    for inline in inlines:
        if inline.kind == "close":
            open_elements.pop()
        parents[inline] = open_elements[-1]
        if inline.kind == "open":
            open_elements.append(inline)
        elif inline.kind == "text" and inline.text.strip():
            with_running_text.add(open_elements[-1])

    lists = {(parents[item], item.name) for item in _list_items(inlines)}
    for inline in inlines:
        is_beside_text = parents[inline] in with_running_text and (parents[inline], inline.name) not in lists
        if inline.kind == "open" and (is_beside_text or inline.name in non_splitting):
            with_running_text.add(inline)
        elif inline.kind != "text" and not is_beside_text and inline.name not in non_splitting:
            inline.kind = "boundary"


def _list_items(inlines: list[Inline]) -> Iterator[Inline]:
    """The start tags that directly follow an element of the same name, and are all that parts two words."""
    for (before, end_tag), (start_tag, after) in zip(pairwise(inlines), pairwise(inlines[2:]), strict=False):
        is_repeated = (end_tag.kind, start_tag.kind) == ("close", "open") and end_tag.name == start_tag.name
        if is_repeated and before.text[-1:].strip() and after.text[:1].isalnum():
            yield start_tag


def _check_well_formed(name: str, fragment: str) -> None:
    parser = expat.ParserCreate()
    parser.UseForeignDTD()  # This lets any entity pass. Nothing is fetched, and inside an element none can be declared.
    try:
        parser.Parse(f"<_>{FORBIDDEN_IN_XML.sub(' ', fragment)}</_>", True)
    except expat.ExpatError as error:
        raise NmtError(
            f"{name}, line {error.lineno} is not valid XML: {expat.ErrorString(error.code)}.",
            "Close each tag, and write & and < in text as &amp; and &lt;.",
        ) from None


def _scan_text(raw: str) -> Iterator[Inline]:
    """The inlines of the text between two tags. An entity that HTML lacks stands for a word, which is not known."""
    start = 0
    for match in _CONTROLS_OR_ENTITY.finditer(raw):
        if match["entity"] in html5:
            continue
        yield from _text_inlines(raw[start : match.start()])
        if match["entity"]:
            yield Inline("placeholder", match[0], match[0])
        else:
            parts_words = raw[match.start() - 1 : match.start()].strip() and raw[match.end() : match.end() + 1].strip()
            yield standalone(" " if parts_words else "", match[0])
        start = match.end()
    yield from _text_inlines(raw[start:])


def _text_inlines(raw: str) -> list[Inline]:
    return [Inline("text", html.unescape(raw), raw)] if raw else []
