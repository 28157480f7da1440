"""The running text of a TMX or XLIFF segment, without its inline codes and without what was deleted from it."""

import functools
import html
import re
from collections.abc import Mapping

from nmt.documents.parsing.xml_stream import Element, name_of
from nmt.text.normalizing import NO_BREAK_SPACES

CODES = {"bpt", "ept", "it", "ph", "ut", "x", "bx", "ex", "sc", "ec"}  # their content is the original's markup

Originals = Mapping[str, tuple[str, str]]  # markup that lies apart from its codes: by id, what opens and what closes

_BLOCKS = (
    "br|cr|lf|hr|tab|p|div|li|[ou]l|d[dlt]|t[dhr]|table|h[1-6]|blockquote|(fig)?caption|option|section|article|header"
    "|footer|newline|line[-_ ]?feed|(line|soft|page|column)?[-_ ]?break|(soft|hard|carriage)?[-_ ]?return"
)
_SPACING_KIND = re.compile(rf"(?!x-table$)(.*[-:_])?({_BLOCKS}|lb|pb|cb|space|nbsp|cell|row|para(graph)?)(_\d+)?", re.I)
_SPACING_MARKUP = re.compile(
    r"\A\s+\Z|\A[\s{]*\\(line|par|page|tab|cell|[nrt])\b"  # white space itself, or RTF's and C's escapes for it
    rf"|</?(\w+:)?({_BLOCKS}|text:s)(?![\w:-])|&(nbsp|ensp|emsp|thinsp|#(9|10|13|32|160|x0*(9|a|d|20|a0)));",
    re.I,
)
# The attributes that give a code's kind, its original where it opens, and its original where it closes.
_TELLING = ("type", "ctype", "subType", "equiv-text", "equiv", "disp", "equivStart", "dispStart", "equivEnd", "dispEnd")
_REFERENCE = re.compile(r"&(#x?[0-9a-f]{1,7}|\w+);", re.I)
_MEMOQ = re.compile(r'<mq:(\w+)\b[^>]*?\bval="([^"]*)"')  # wraps a character (`ch`) or a piece of markup
_DELETED = re.compile(r"(^|[-:])(del|deleted|deletion)$", re.I)


def inline_text(element: Element, originals: Originals | None = None) -> str:
    """Codes are left out, and the text that they format is kept."""
    if element is None:
        return ""
    pieces = [element.text or ""]
    for code in element:
        if (kind := name_of(code)) in CODES:
            pieces.append(gaps(code, originals or {})[0])
        elif kind and not is_deleted(code):
            opening, closing = gaps(code, originals or {})
            pieces += opening, inline_text(code, originals), closing
        pieces.append(code.tail or "")
    return "".join(pieces)


def is_deleted(code: Element) -> bool:
    """A tracked deletion: Trados's `mtype="x-sdl-deleted"`, memoQ's `tctype="del"`, or a `del` element."""
    kinds = (value for key, value in code.items() if key.endswith("type"))
    return any(map(_DELETED.search, (name_of(code), *kinds)))


def gaps(code: Element, originals: Originals) -> tuple[str, str]:
    """What a reader sees where the code opens and closes: a space if it parts words, and as a rule nothing."""
    attributes = dict(code.items())
    key = attributes.get("dataRef") or attributes.get("dataRefStart") or attributes.get("id", "")
    apart = originals.get(key, ("", ""))
    ending = originals.get(attributes.get("dataRefEnd", ""), apart)
    return _gaps(name_of(code), (code.text or "")[:1000], apart[0], ending[1], *map(attributes.get, _TELLING))


@functools.lru_cache(1000)  # a file has few different codes
def _gaps(kind: str, content: str, opening: str, closing: str, *telling: str | None) -> tuple[str, str]:
    values = [(value or "")[:1000] for value in telling]
    if kind in ("cp", "mrk"):  # XLIFF 2 spells out the characters that XML forbids, which are never text
        return " " * (kind == "cp"), ""
    if any(map(_SPACING_KIND.fullmatch, (kind, *values[:3]))):
        return " ", " "
    return spacing(content * (kind in CODES), opening, *values[3:-2]), spacing(closing, *values[-2:])


def spacing(*originals: str) -> str:
    """The white space, or the one character, that any of these pieces of markup stands for."""
    for original in filter(None, originals):
        if wrapped := _MEMOQ.match(original):
            original = html.unescape(wrapped[2])
            if wrapped[1] == "ch" and original.isprintable():
                return original
        if _REFERENCE.fullmatch(original) and len(original := html.unescape(original)) == 1 and original.isprintable():
            return original
        if _SPACING_MARKUP.search(original):
            return original if original in NO_BREAK_SPACES else " "
    return ""
