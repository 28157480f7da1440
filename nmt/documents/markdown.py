"""CommonMark with GitHub's extensions. pulldown-cmark says where each piece lies, so all else keeps its bytes."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import pyromark
import regex

from nmt.documents.html import Page, written
from nmt.documents.segments import Document, words
from nmt.errors import NmtError
from nmt.markup import syntax
from nmt.markup.inline import Inline, standalone

_EXTENSIONS = "TABLES FOOTNOTES STRIKETHROUGH TASKLISTS GFM MATH HEADING_ATTRIBUTES"
_EXTENSIONS += " YAML_STYLE_METADATA_BLOCKS PLUSES_DELIMITED_METADATA_BLOCKS"
_OPTIONS = pyromark.Options(sum(pyromark.Options[f"ENABLE_{name}"] for name in _EXTENSIONS.split()))
_STYLES = {"Emphasis": "em", "Strong": "strong", "Strikethrough": "del"}
_DEEPEST = 100

# What is text to CommonMark, but not to the sites that are built from it: addresses, templates, and directives.
_VERBATIM = regex.compile(rf"{syntax.TEMPLATE}|{syntax.URL}|(?P<line>^[ \t>]*+(?:!!!|\?\?\?|:::).*)", re.M)
_SYNTAX = re.compile(r"[\\*`\[\]<|~]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)|\$(?=\S)|(?<=\s)#(?=#*\s*$)")
_BLOCK_START = re.compile(r"^(\s*\d{1,9}(?=[.)](?:\s|$))|\s*(?=[#>=:+-]))")

Event = tuple[str, str, Any, int, int]  # Start, End or ""; what it is; its details; its first byte and the next


def rewrite(document: Document) -> str:
    return _Rewriter(document).text()


def _events(text: str) -> Iterator[Event]:
    def named(value: Any) -> tuple[str, Any]:
        return (value, None) if isinstance(value, str) else next(iter(value.items()))

    # The parser does not see front matter whose lines end in a lone carriage return.
    for event, place in pyromark.events_with_range(re.sub(r"\r(?!\n)", "\n", text), options=_OPTIONS):
        name, details = named(event)
        edge, (name, details) = (name, named(details)) if name in ("Start", "End") else ("", (name, details))
        yield edge, name, details, place["start"], place["end"]


class _Verbatim(NamedTuple):
    start: int  # The parser counts bytes.
    end: int
    is_line: bool


def _verbatim(text: str) -> Iterator[_Verbatim]:
    position = size = 0
    for found in _VERBATIM.finditer(text):
        start = size + len(text[position : found.start()].encode())
        position, size = found.end(), start + len(found[0].encode())
        yield _Verbatim(start, size, bool(found["line"]))


class _Rewriter:
    def __init__(self, document: Document) -> None:
        self.document, self.page = document, Page(document)
        self.data, self.events, self.position = document.text.encode(), _events(document.text), 0
        self.verbatim, self.line = list(_verbatim(document.text))[::-1], 1

    def text(self) -> str:
        output: list[str] = []
        run: list[Inline] = []
        around = self.page.open.copy()
        for edge, name, details, start, end in self.events:
            if name in ("CodeBlock", "MetadataBlock", "HtmlBlock") or not _is_inline(edge, name):
                output.append(self._written(run))
                run, self.page.open = [], around  # a tag that a paragraph leaves open ends with it
                if name in ("CodeBlock", "MetadataBlock", "HtmlBlock"):
                    block = "".join(text or "" for _, _, text, _, _ in self._until(name))
                    if name == "HtmlBlock" and _lines(block) == _lines(self.data[start:end].decode()):
                        output += self._take(start), self._html_block(end)
                around = self.page.open.copy()
            else:
                output.append("" if run else self._take(start - self._is_escaped(name, start)))
                self._inline(run, (edge, name, details, start, end), 0)
        return "".join([*output, self._written(run), self._take(len(self.data))])

    def _html_block(self, end: int) -> str:
        line = self.line
        return written(self.document.translate(self.page.pieces(self._take(end), line), line, counts_lines=True))

    def _until(self, name: str) -> Iterator[Event]:
        return iter(lambda: None if (event := next(self.events))[:2] == ("End", name) else event, None)

    def _take(self, end: int) -> str:
        start, self.position = self.position, max(self.position, end)
        self.line += self.data.count(b"\n", start, end)
        return self.data[start:end].decode()

    def _is_escaped(self, name: str, start: int) -> bool:
        return name == "Text" and start > self.position and self.data[start - 1] == ord("\\")

    def _inline(self, run: list[Inline], event: Event, depth: int) -> None:
        """Add the pieces of one inline event and, if it opens a span, of all that the span holds."""
        edge, name, details, start, end = event
        if gap := self._take(start - self._is_escaped(name, start)):  # such as the `> ` of a quotation's next line
            run[-1] = replace(run[-1], raw=run[-1].raw + gap)
        if name == "Text":
            self._text(run, details, start, end)
        elif name == "InlineHtml":
            run += self.page.pieces(self._take(end), self.line)
        elif name == "SoftBreak":
            fixed = run and run[-1].kind == "boundary"
            run.append(Inline("boundary" if fixed else "text", " ", self._take(end), name))
        elif name == "Link" and details["link_type"] in ("Autolink", "Email"):
            list(self._until(name))
            run.append(standalone(details["dest_url"], self._take(end)))
        elif edge:
            self._span(run, event, depth)
        else:
            shown = " " if name == "HardBreak" else "" if name == "FootnoteReference" else details
            run.append(standalone(shown, self._take(end), name))

    def _text(self, run: list[Inline], text: str, start: int, end: int) -> None:
        if self.data[start:end] != text.encode():  # an entity
            raw = self._take(end)
            run.append(Inline("text", text, raw) if self.page.translated else standalone(text, raw))
        while self.position < end:
            while self.verbatim and self.verbatim[-1].end <= self.position:
                self.verbatim.pop()
            kept = self.verbatim[-1] if self.verbatim else None
            first = max(start, self.position)
            if kept and kept.start <= first:
                raw = self._take(min(end, kept.end))
                if run and run[-1].name == f"kept {kept.start}":
                    raw = run.pop().raw + raw
                run.append(Inline("boundary" if kept.is_line else "placeholder", raw, raw, f"kept {kept.start}"))
            else:
                stop = min(end, kept.start) if kept else end
                shown, raw = self.data[first:stop].decode(), self._take(stop)
                if not self.page.translated:
                    run.append(standalone(shown, raw))
                else:  # a backslash before it is in `raw` alone
                    run += words(raw) if raw == shown else [Inline("text", shown, raw)]

    def _span(self, run: list[Inline], event: Event, depth: int) -> None:
        _, name, details, start, end = event
        if depth > _DEEPEST:
            raise NmtError(f"{self.document.file.name} nests emphasis more than {_DEEPEST} deep. Flatten it.")
        double = name in ("Strong", "Image") or self.data[start : start + 2] == b"~~"
        pieces = [Inline("open", "", self._take(start + 1 + double), name)]
        for inner in self._until(name):
            self._inline(pieces, inner, depth + 1)
        pieces.append(Inline("close", "", self._take(end), name))
        if name not in _STYLES and details["link_type"] in ("Shortcut", "Collapsed"):  # its text is also its label
            pieces[-1].text = f"][{details['id']}]"
        # A picture's description is no part of the sentence around it.
        run += [standalone("", self._written(pieces))] if name == "Image" else pieces

    def _written(self, run: list[Inline]) -> str:
        pieces = self.document.translate(run, self.line - sum(piece.raw.count("\n") for piece in run))
        if all(piece.raw is not None for piece in pieces):
            return "".join(piece.raw for piece in pieces)
        # Whether `*` marks emphasis depends on its neighbours. Where it would not, HTML's tags do.
        pieces = _hugging(pieces)
        text, expected = _joined(pieces, False), [piece.name for piece in pieces if piece.name in _STYLES]
        found = [name for _, name, *_ in _events(_joined(pieces, False, bare=True)) if name in _STYLES]
        return text if found == expected else _joined(pieces, True)


def _lines(text: str) -> list[str]:
    return text.strip().splitlines()


def _is_inline(edge: str, name: str) -> bool:
    return name in (*_STYLES, "Link", "Image") if edge else name not in ("Rule", "TaskListMarker")


def _hugging(pieces: list[Inline]) -> list[Inline]:
    """With the spaces at the ends of an emphasis moved outside it."""
    result: list[Inline] = []
    for piece in pieces:
        for part in [piece] if piece.raw is not None else _split_at_ends(piece.text):
            place = len(result)
            while place and _swaps(result[place - 1], part):
                place -= 1
            result.insert(place, part)
    return result


def _split_at_ends(text: str) -> list[Inline]:
    return [Inline("text", part) for part in re.split(r"(^\s+|\s+$)", text) if part]


def _swaps(first: Inline, second: Inline) -> bool:
    style, space = (first, second) if first.kind == "open" else (second, first)
    inside = first.kind == "open" or second.kind == "close"
    return inside and style.name in _STYLES and space.raw is None and space.text.isspace()


def _joined(pieces: list[Inline], with_tags: bool, bare: bool = False) -> str:
    """`bare` leaves out the emphasis that pictures hold, for checking the rest."""
    text, at_start = "", True
    for piece in pieces:
        if piece.raw is None:
            new = _SYNTAX.sub(r"\\\g<0>", piece.text)
            new = _BLOCK_START.sub(r"\1\\", new) if at_start else new
            new = "\\" + new if text.endswith("]") and new.startswith(("(", ":")) else new
        elif with_tags and piece.name in _STYLES:
            new = f"<{'/' * (piece.kind == 'close')}{_STYLES[piece.name]}>"
        else:
            new = (
                "![]()" if bare and piece.raw.startswith("![") else (piece.kind == "close" and piece.text) or piece.raw
            )
            if new.startswith("[") and re.search(r"(?<!\\)(\\\\)*!$", text[-99:]):  # which would make a picture
                text = text[:-1] + "\\!"
        text += new
        at_start = piece.name.endswith("Break") or (at_start and new.isspace())
    return text
