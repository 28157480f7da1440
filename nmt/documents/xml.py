"""A fragment of any XML. Once expat has found it well formed, a pattern can cut it up, so all else keeps its bytes."""

import html
import re
from collections.abc import Collection
from xml.parsers import expat

from nmt.documents.html import written
from nmt.documents.segments import Document, lines
from nmt.errors import NmtError
from nmt.markup.inline import STANDALONE, Inline, standalone

_PROLOGUE = re.compile(r"\s*(?:<\?xml[^>]*>\s*)?(?:<!DOCTYPE[^>\[]*>)?")
_ENDING = re.compile(r"[\w.,:;!?)]")
_PART = re.compile(
    r"""(?P<text>[^<]+)|<!\[CDATA\[(?P<data>.*?)\]\]>|<!--.*?-->|<\?.*?\?>"""
    r"""|<(?P<end>/?)(?P<name>[^\s/>]+)(?:[^>"']|"[^"]*"|'[^']*')*+>""",
    re.S,
)


def rewrite(document: Document, ignored: Collection[str] = ()) -> str:
    """What an `ignored` element holds is left as it is."""
    prologue = _PROLOGUE.findall(document.text)[0]
    fragment = document.text[len(prologue) :]
    _check(document.file.name, "\n" * prologue.count("\n") + fragment)
    pieces = _with_boundaries(_pieces(fragment, frozenset(ignored)))
    # A placeholder such as `<x id="1"></x>` is a word, unless it touches one and so stands for a tag.
    texts = ["", *(piece.text for piece in pieces), ""]
    for before, piece, after in zip(texts, pieces, texts[2:], strict=False):
        if piece.kind in STANDALONE and piece.name and not (_ENDING.match(before[-1:]) or after[:1].isalnum()):
            piece.kind, piece.text = "placeholder", piece.text or "X"
    return prologue + written(document.translate(pieces, 1))


def _check(name: str, fragment: str) -> None:
    parser = expat.ParserCreate()
    parser.UseForeignDTD()  # so that `&nbsp;` passes. Nothing is fetched, and inside an element none can be declared.
    try:
        parser.Parse(f"<_>{fragment}</_>", True)
    except expat.ExpatError as error:
        raise NmtError(
            f"{name}, line {error.lineno} is not valid XML: {expat.ErrorString(error.code)}.",
            "Close each tag, and write & and < in text as &amp; and &lt;.",
        ) from None


def _pieces(fragment: str, ignored: Collection[str]) -> list[Inline]:
    """An ignored element is one piece, and the only one that stands alone and has a name."""
    pieces: list[Inline] = []
    depth, kept_from = 0, list[tuple[int, int]]()  # the depth and the place of the ignored element that is open
    for part in _PART.finditer(fragment):
        raw, name = part[0], part["name"]
        if part["text"] or part["data"]:
            pieces += lines(raw, html.unescape) if part["text"] else [Inline("text", part["data"], raw)]
        elif not name or raw.endswith("/>"):
            pieces.append(standalone("", raw, name if name in ignored else ""))
        elif not part["end"]:
            kept_from = kept_from or [(depth, len(pieces))] * (name in ignored)
            pieces.append(Inline("open", "", raw, name))
            depth += 1
        else:
            pieces.append(Inline("close", "", raw, name))
            depth -= 1
            if kept_from and kept_from[0][0] == depth:
                held = pieces[(start := kept_from.pop()[1]) :]
                pieces[start:] = [standalone("".join(piece.text for piece in held), written(held), name)]
    return pieces


def _with_boundaries(pieces: list[Inline]) -> list[Inline]:
    """An element is part of a sentence if it lies beside text, or in one that does. Any other is structure."""
    opened: list[Inline | None] = [None]
    parents, with_text = {}, set()
    for piece in pieces:
        if piece.kind == "close":
            opened.pop()
        parents[piece] = opened[-1]
        if piece.kind == "open":
            opened.append(piece)
        elif piece.kind == "text" and piece.text.strip():
            with_text.add(opened[-1])
    for piece in pieces:
        if piece.kind == "open" and parents[piece] in with_text:
            with_text.add(piece)
        elif piece.kind != "text" and parents[piece] not in with_text:
            piece.kind = "boundary"
    return pieces
