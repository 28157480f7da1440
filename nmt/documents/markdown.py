"""CommonMark with GitHub's extensions. The parser says where each element lies, so all else keeps its bytes."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import regex

from nmt.documents.document import Document, count_line_ends
from nmt.documents.html import HtmlScanner
from nmt.documents.markdown_events import EMPHASIS_TAGS, MarkdownEvent, parse_events
from nmt.documents.markdown_writing import to_markdown
from nmt.documents.plain_text import split_off_line_ends, text_inlines
from nmt.errors import NmtError
from nmt.markup import syntax
from nmt.markup.inline import Inline, standalone

_MAX_NESTING = 100
_MAX_MISSING_CELLS = 20_000  # The parser fills up short rows, so that a few lines can make a huge table.
_LITERAL_BLOCKS = ("CodeBlock", "MetadataBlock", "HtmlBlock")  # What these blocks hold is not Markdown.

# Templates, addresses and directives are text to CommonMark, but not to the sites that are built from it.
_DIRECTIVE = r"(?P<directive>^[ \t>]*+(?:!!!|\?\?\?|:::).*)"
_VERBATIM = regex.compile(f"{syntax.TEMPLATE}|{syntax.URL}|{_DIRECTIVE}", re.M)
_VERBATIM_PREFIX = "verbatim "  # The name of such a span's inline is this prefix and the offset of the span.


class _VerbatimSpan(NamedTuple):
    """A stretch of text that must not be translated, in bytes, as the parser counts."""

    start: int
    end: int
    is_directive: bool


def rewrite(document: Document) -> str:
    """The Markdown with the text of its paragraphs, headings, cells and HTML translated."""
    _check_tables(document)
    return _MarkdownRewriter(document).rewrite()


def _check_tables(document: Document) -> None:
    """Refuse a document whose tables lack too many cells. Every line of dashes and bars is taken to begin a table."""
    columns = 0
    missing_cells = 0
    lines, _ = split_off_line_ends(document.text)
    for number, line in enumerate(lines, 1):
        if not line.strip(" \t"):
            columns = 0
        bars = line.count("|")
        missing_cells += max(0, columns - bars - 1)
        if missing_cells > _MAX_MISSING_CELLS:
            raise NmtError(
                f"{document.file.name}, line {number}: the tables lack more than {_MAX_MISSING_CELLS:,} cells.",
                "Give each row as many cells as its header.",
            )
        if "-" in line and not line.strip(" \t>|:-"):
            columns = max(columns, bars - 1)


class _MarkdownRewriter:
    """Goes through a document once, taking its bytes in order as the parser's events reach them."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.html = HtmlScanner(document)
        self.data = document.text.encode()
        self.events = parse_events(document.text)
        self.verbatim_spans = list(_verbatim_spans(document.text))[::-1]  # The next span is at the end.
        self.position = 0  # All bytes before this offset have been taken.
        self.line = 1

    def rewrite(self) -> str:
        output: list[str] = []
        paragraph: list[Inline] = []
        open_before_paragraph = self.html.open_elements.copy()
        for event in self.events:
            if event.is_inline:
                if not paragraph:
                    output.append(self._take_before(event))
                self._add_inline(paragraph, event, depth=0)
                continue
            output.append(self._translate(paragraph))
            paragraph = []
            self.html.open_elements = open_before_paragraph  # A tag that a paragraph leaves open ends with it.
            if event.name in _LITERAL_BLOCKS:
                output.append(self._literal_block(event))
            open_before_paragraph = self.html.open_elements.copy()
        output.append(self._translate(paragraph))
        output.append(self._take(len(self.data)))
        return "".join(output)

    def _take(self, end: int) -> str:
        """Advance to the offset `end`, and return the text that was passed."""
        start = self.position
        self.position = max(start, end)
        self.line += self.data.count(b"\n", start, end)
        return self.data[start:end].decode()

    def _take_before(self, event: MarkdownEvent) -> str:
        """Advance to an event. The backslash that escapes the first sign of a text belongs to that text."""
        is_escaped = event.name == "Text" and event.start > self.position and self.data[event.start - 1] == ord("\\")
        return self._take(event.start - 1 if is_escaped else event.start)

    def _events_inside(self, name: str) -> Iterator[MarkdownEvent]:
        """Consume the events up to the end of the element `name`, and yield all but that end."""
        for event in self.events:
            if event.edge == "End" and event.name == name:
                return
            yield event

    def _translate(self, paragraph: list[Inline]) -> str:
        """The translation of the inlines that were taken last."""
        if not paragraph:
            return ""
        line = self.line - count_line_ends(paragraph)
        return to_markdown(self.document.translate(_join_verbatim_parts(paragraph), line))

    def _literal_block(self, block: MarkdownEvent) -> str:
        """Translate a block of HTML. Any other block is skipped, and its bytes are copied by the next `_take`."""
        content = "".join(event.details or "" for event in self._events_inside(block.name))
        if block.name != "HtmlBlock":
            return ""
        raw = self.data[block.start : block.end].decode()
        if content.strip().splitlines() != raw.strip().splitlines():
            return ""  # The markers of a quotation or the indentation of a list run through the HTML.
        before = self._take(block.start)
        line = self.line
        return before + self.html.translate(self._take(block.end), line)

    def _add_inline(self, inlines: list[Inline], event: MarkdownEvent, depth: int) -> None:
        """Add the inlines of one event and, if it opens a span, of all that the span holds."""
        name = event.name
        if gap := self._take_before(event):  # This is, for example, the `> ` of a quotation's next line.
            inlines[-1] = replace(inlines[-1], raw=inlines[-1].raw + gap)
        if name == "Text":
            self._add_text(inlines, event)
        elif name == "InlineHtml":
            inlines += self.html.scan(self._take(event.end), self.line)
        elif name == "SoftBreak":
            follows_boundary = inlines and inlines[-1].kind == "boundary"
            inlines.append(Inline("boundary" if follows_boundary else "text", " ", self._take(event.end), name))
        elif name == "Link" and event.details["link_type"] in ("Autolink", "Email"):
            list(self._events_inside(name))  # The text of such a link is its address.
            inlines.append(standalone(event.details["dest_url"], self._take(event.end)))
        elif event.edge:
            self._add_span(inlines, event, depth)
        elif name == "HardBreak":
            inlines.append(standalone(" ", self._take(event.end), name))
        elif name == "FootnoteReference":
            inlines.append(standalone("", self._take(event.end), name))
        else:  # This is code or a formula.
            inlines.append(standalone(event.details, self._take(event.end), name))

    def _add_text(self, inlines: list[Inline], event: MarkdownEvent) -> None:
        text = event.details
        is_entity = self.data[event.start : event.end] != text.encode()
        if is_entity:
            raw = self._take(event.end)
            inlines.append(Inline("text", text, raw) if self.html.is_translating else standalone(text, raw))
        while self.position < event.end:
            start = max(event.start, self.position)
            verbatim = self._next_verbatim_span()
            if verbatim is None:
                self._add_words(inlines, start, event.end)
            elif verbatim.start > start:
                self._add_words(inlines, start, min(event.end, verbatim.start))
            else:
                self._add_verbatim(inlines, verbatim, min(event.end, verbatim.end))

    def _next_verbatim_span(self) -> _VerbatimSpan | None:
        """The first span that has not been taken in full."""
        while self.verbatim_spans and self.verbatim_spans[-1].end <= self.position:
            self.verbatim_spans.pop()
        return self.verbatim_spans[-1] if self.verbatim_spans else None

    def _add_words(self, inlines: list[Inline], start: int, end: int) -> None:
        text = self.data[start:end].decode()
        raw = self._take(end)  # Unlike the text, this includes a backslash before `start`.
        if not self.html.is_translating:
            inlines.append(standalone(text, raw))
        elif raw == text:
            inlines += text_inlines(raw)
        else:
            inlines.append(Inline("text", text, raw))

    def _add_verbatim(self, inlines: list[Inline], span: _VerbatimSpan, end: int) -> None:
        """Add a span up to `end`. The parser may report it as several texts, whose inlines then share a name."""
        name = f"{_VERBATIM_PREFIX}{span.start}"
        raw = self._take(end)
        inlines.append(Inline("boundary" if span.is_directive else "placeholder", raw, raw, name))

    def _add_span(self, inlines: list[Inline], event: MarkdownEvent, depth: int) -> None:
        """Add an emphasis, a link or an image, with all that it holds."""
        if depth > _MAX_NESTING:
            raise NmtError(f"{self.document.file.name} nests emphasis more than {_MAX_NESTING} deep.", "Flatten it.")
        name = event.name
        marker_length = 2 if name in ("Strong", "Image") or self.data.startswith(b"~~", event.start) else 1
        span = [Inline("open", "", self._take(event.start + marker_length), name)]
        for inner in self._events_inside(name):
            self._add_inline(span, inner, depth + 1)
        closing = Inline("close", "", self._take(event.end), name)
        span.append(closing)
        if name not in EMPHASIS_TAGS and event.details["link_type"] in ("Shortcut", "Collapsed"):
            # The link's text is also its label, which must be spelt out once the text is translated.
            closing.text = f"][{event.details['id']}]"
        if name == "Image":  # An image's description is no part of the sentence around it.
            inlines.append(standalone("", self._translate(span)))
        else:
            inlines += span


def _join_verbatim_parts(inlines: list[Inline]) -> list[Inline]:
    """The inlines, with the neighbouring parts of each verbatim span joined into one."""
    joined: list[Inline] = []
    for name, group in groupby(inlines, lambda inline: inline.name):
        if name.startswith(_VERBATIM_PREFIX):
            *others, last = group
            beginning = "".join(part.raw for part in others)
            joined.append(replace(last, text=beginning + last.text, raw=beginning + last.raw))
        else:
            joined += group
    return joined


def _verbatim_spans(text: str) -> Iterator[_VerbatimSpan]:
    character_offset = 0
    byte_offset = 0
    for match in _VERBATIM.finditer(text):
        start = byte_offset + len(text[character_offset : match.start()].encode())
        character_offset = match.end()
        byte_offset = start + len(match[0].encode())
        yield _VerbatimSpan(start, byte_offset, is_directive=bool(match["directive"]))
