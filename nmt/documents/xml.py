"""A fragment of any XML. Once expat has found it well formed, a pattern can cut it up, so all else keeps its bytes."""

import html
import re
from collections.abc import Collection
from xml.parsers import expat

from nmt.documents.document import Document
from nmt.documents.html import to_html
from nmt.documents.plain_text import multiline_inlines
from nmt.errors import NmtError
from nmt.markup.inline import STANDALONE, Inline, standalone

_PROLOGUE = re.compile(r"\s*(?:<\?xml[^>]*>\s*)?(?:<!DOCTYPE[^>\[]*>)?")
_WORD_END = re.compile(r"[\w.,:;!?)]")

_TEXT = r"(?P<text>[^<]+)"
_CDATA = r"<!\[CDATA\[(?P<cdata>.*?)\]\]>"
_COMMENT_OR_INSTRUCTION = r"<!--.*?-->|<\?.*?\?>"
_TAG = r"""<(?P<slash>/?)(?P<name>[^\s/>]+)(?:[^>"']|"[^"]*"|'[^']*')*+>"""
_TOKEN = re.compile(f"{_TEXT}|{_CDATA}|{_COMMENT_OR_INSTRUCTION}|{_TAG}", re.S)


def rewrite(document: Document, ignored: Collection[str] = ()) -> str:
    """The fragment with its text translated. What an `ignored` element holds is left as it is."""
    prologue = _PROLOGUE.findall(document.text)[0]
    fragment = document.text[len(prologue) :]
    _check_well_formed(document.file.name, "\n" * prologue.count("\n") + fragment)
    inlines = _scan(fragment, frozenset(ignored))
    _mark_structure_as_boundaries(inlines)
    _mark_ignored_elements_as_words(inlines)
    return prologue + to_html(document.translate(inlines, 1))


def _check_well_formed(name: str, fragment: str) -> None:
    parser = expat.ParserCreate()
    parser.UseForeignDTD()  # This lets `&nbsp;` pass. Nothing is fetched, and inside an element none can be declared.
    try:
        parser.Parse(f"<_>{fragment}</_>", True)
    except expat.ExpatError as error:
        raise NmtError(
            f"{name}, line {error.lineno} is not valid XML: {expat.ErrorString(error.code)}.",
            "Close each tag, and write & and < in text as &amp; and &lt;.",
        ) from None


def _scan(fragment: str, ignored: Collection[str]) -> list[Inline]:
    """The inlines of a fragment. An ignored element is one inline, and no other standalone inline has a name."""
    inlines: list[Inline] = []
    depth = 0
    # These are the depth and the index of the outermost ignored element, while that is open.
    ignored_depth: int | None = None
    ignored_start = 0
    for token in _TOKEN.finditer(fragment):
        raw, name = token[0], token["name"]
        if token["text"]:
            inlines += multiline_inlines(raw, html.unescape)
        elif token["cdata"]:
            inlines.append(Inline("text", token["cdata"], raw))
        elif not name or raw.endswith("/>"):
            inlines.append(standalone("", raw, name if name in ignored else ""))
        elif not token["slash"]:
            if ignored_depth is None and name in ignored:
                ignored_depth, ignored_start = depth, len(inlines)
            inlines.append(Inline("open", "", raw, name))
            depth += 1
        else:
            inlines.append(Inline("close", "", raw, name))
            depth -= 1
            if depth == ignored_depth:
                element = inlines[ignored_start:]
                text = "".join(inline.text for inline in element)
                inlines[ignored_start:] = [standalone(text, to_html(element), name)]
                ignored_depth = None
    return inlines


def _mark_structure_as_boundaries(inlines: list[Inline]) -> None:
    """An element is part of a sentence if it lies beside text, or in one that does. Any other becomes a boundary."""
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
    for inline in inlines:
        if inline.kind == "open" and parents[inline] in with_running_text:
            with_running_text.add(inline)
        elif inline.kind != "text" and parents[inline] not in with_running_text:
            inline.kind = "boundary"


def _mark_ignored_elements_as_words(inlines: list[Inline]) -> None:
    """Turn an ignored element such as `<x/>` into a placeholder, unless it touches a word and so stands for a tag."""
    texts = ["", *(inline.text for inline in inlines), ""]
    for before, inline, after in zip(texts[:-2], inlines, texts[2:], strict=True):
        is_ignored_element = inline.kind in STANDALONE and inline.name
        if is_ignored_element and not _WORD_END.match(before[-1:]) and not after[:1].isalnum():
            inline.kind = "placeholder"
            inline.text = inline.text or "X"
