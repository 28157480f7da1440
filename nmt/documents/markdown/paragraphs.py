"""Cutting a paragraph into inlines, from the parser's events and the spans of the sites' syntax."""

import re
from collections.abc import Iterator
from dataclasses import replace

from nmt.documents.document import Document, count_line_ends, has_new_text
from nmt.documents.html import HtmlScanner
from nmt.documents.markdown.events import EMPHASIS_TAGS, MarkdownEvent, parse_events
from nmt.documents.markdown.site_syntax import MaskedPage, SiteSpan, begins_line
from nmt.documents.markdown.strings import translate_title
from nmt.documents.markdown.writing import to_markdown
from nmt.documents.plain_text import text_inlines
from nmt.errors import NmtError
from nmt.markup.inline import Inline, standalone

_MAX_NESTING = 100
_MAX_PIECES = 200_000  # Each piece of a paragraph takes several hundred bytes while it is translated.
_INDENTATION = re.compile(r"[ \t]*")
_BLOCK_INDENTATION = 4  # The body of an admonition is indented by this much.


class MarkdownReader:
    """Holds the events of a page, and the position up to which its text has been taken."""

    def __init__(self, document: Document, page: MaskedPage, position: int) -> None:
        self.html = HtmlScanner(document)
        self.events = parse_events(page.masked)
        self.position = position
        self.line = 1 + page.text.count("\n", 0, position)
        self._document = document
        self._page = page
        self._spans = page.spans[::-1]  # The next span is at the end.
        self._pieces = 0

    def begin_paragraph(self) -> None:
        self._pieces = 0

    def take(self, end: int) -> str:
        """Advance to the offset `end`, and return the text that was passed."""
        text = self._page.text[self.position : end]
        self.position += len(text)
        self.line += text.count("\n")
        return text

    def start_of(self, event: MarkdownEvent) -> int:
        """Where an event begins. The backslash that escapes the first sign of a text belongs to that text."""
        is_escaped = event.name == "Text" and event.start > self.position and self._page.text[event.start - 1] == "\\"
        return event.start - 1 if is_escaped else event.start

    def events_inside(self, name: str) -> Iterator[MarkdownEvent]:
        """Consume the events up to the end of the element `name`, and yield all but that end."""
        for event in self.events:
            if event.edge == "End" and event.name == name:
                return
            yield event

    def next_titled_block(self, end: int) -> int:
        """Where the next admonition, tab or callout begins, or `end` if that comes first."""
        self._next_span()
        for span in reversed(self._spans):
            if span.start >= end or span.name == "block":
                return min(span.start, end)
        return end

    def translate(self, inlines: list[Inline]) -> list[Inline]:
        """The translation of the inlines that were taken last."""
        return self._document.translate(inlines, self.line - count_line_ends(inlines))

    def add_inlines(self, inlines: list[Inline], event: MarkdownEvent, depth: int = 0) -> None:
        """Add the inlines of one event and, if it opens a span, of all that the span holds."""
        self._count_piece()
        name = event.name
        if gap := self.take(self.start_of(event)):  # This is, for example, the `> ` of a quotation's next line.
            inlines[-1] = replace(inlines[-1], raw=inlines[-1].raw + gap)
        if name == "Text":
            self._add_text(inlines, event)
        elif name == "InlineHtml":
            inlines += self.html.scan(self.take(event.end), self.line)
        elif name == "SoftBreak":
            is_kept = (inlines and inlines[-1].kind == "boundary") or self._ends_block(event)
            inlines.append(Inline("boundary" if is_kept else "text", " ", self.take(event.end), name))
        elif name == "Link" and event.details["link_type"] in ("Autolink", "Email"):
            list(self.events_inside(name))  # The text of such a link is its address.
            inlines.append(standalone(event.details["dest_url"], self.take(event.end)))
        elif event.edge:
            self._add_element(inlines, event, depth)
        elif name == "HardBreak":
            inlines.append(standalone(" ", self.take(event.end), name))
        elif name == "FootnoteReference":
            inlines.append(standalone("", self.take(event.end), name))
        elif name == "DisplayMath" and begins_line(self._page.masked, event.start):
            inlines.append(Inline("boundary", "", self.take(event.end), name))
        else:  # This is code or a formula.
            inlines.append(standalone(event.details, self.take(event.end), name))

    def _count_piece(self) -> None:
        self._pieces += 1
        if self._pieces > _MAX_PIECES:
            raise NmtError(
                f"{self._document.file.name}, line {self.line} is in a paragraph with more than {_MAX_PIECES:,} "
                "pieces of text and markup.",
                "Divide it with blank lines.",
            )

    def _next_span(self) -> SiteSpan | None:
        """The first span that has not been taken in full."""
        while self._spans and self._spans[-1].end <= self.position:
            self._spans.pop()
        return self._spans[-1] if self._spans else None

    def _ends_block(self, line_end: MarkdownEvent) -> bool:
        """Whether a site ends a block at a line end that is only a space to CommonMark."""
        span = self._next_span()
        if span and span.kind == "boundary" and span.start < line_end.end:
            return True
        line_start = self._page.masked.rfind("\n", 0, line_end.start) + 1
        return self._indentation(line_start) - self._indentation(line_end.end) >= _BLOCK_INDENTATION

    def _indentation(self, line_start: int) -> int:
        match = _INDENTATION.match(self._page.text, line_start)
        return len(match[0].expandtabs(_BLOCK_INDENTATION)) if match else 0

    def _add_text(self, inlines: list[Inline], event: MarkdownEvent) -> None:
        is_entity = self._page.masked[event.start : event.end] != event.details
        if is_entity:
            raw = self.take(event.end)
            text = event.details
            inlines.append(Inline("text", text, raw) if self.html.is_translating else standalone(text, raw))
        while self.position < event.end:
            start = max(event.start, self.position)
            span = self._next_span()
            if span is None:
                self._add_words(inlines, start, event.end)
            elif span.start > start:
                self._add_words(inlines, start, min(event.end, span.start))
            else:
                self._add_site_span(inlines, span, self.take(min(event.end, span.end)))

    def _add_words(self, inlines: list[Inline], start: int, end: int) -> None:
        text = self._page.text[start:end]
        raw = self.take(end)  # Unlike the text, this includes a backslash before `start`.
        if not self.html.is_translating:
            inlines.append(standalone(text, raw))
        elif raw == text:
            inlines += text_inlines(raw)
        else:
            inlines.append(Inline("text", text, raw))

    def _add_site_span(self, inlines: list[Inline], span: SiteSpan, raw: str) -> None:
        self._count_piece()
        if span.name == "attributes" and inlines and inlines[-1].kind not in ("text", "open"):
            element = inlines[-1]  # The list belongs to the element before it, and must go where that goes.
            element.raw += raw
            if element.kind == "close" and element.text:
                element.text += raw
            return
        if span.name == "address" and span.start < self.position - len(raw) and inlines[-1].name == "address":
            inlines[-1].raw += raw  # The parser reports the signs at the end of an address apart.
            return
        if span.implied_title and self.html.is_translating:
            title = self._document.translate(text_inlines(span.implied_title), self.line)
            if has_new_text(title):
                has_bar = self._page.text[span.start] == "/"
                raw += f" | {to_markdown(title)}" if has_bar else f' "{to_markdown(title)}"'
        inlines.append(Inline(span.kind, raw if span.kind == "placeholder" else "", raw, span.name))

    def _add_element(self, inlines: list[Inline], event: MarkdownEvent, depth: int) -> None:
        """Add an emphasis, a link or an image, with all that it holds."""
        if depth > _MAX_NESTING:
            raise NmtError(
                f"{self._document.file.name}, line {self.line} nests emphasis more than {_MAX_NESTING} deep.",
                "Flatten it.",
            )
        name = event.name
        marker_length = 2 if name in ("Strong", "Image") or self._page.text.startswith("~~", event.start) else 1
        element = [Inline("open", "", self.take(event.start + marker_length), name)]
        for inner in self.events_inside(name):
            self.add_inlines(element, inner, depth + 1)
        element.append(Inline("close", "", self.take(event.end), name) if name in EMPHASIS_TAGS else self._end(event))
        if name == "Image":  # An image's description is no part of the sentence around it.
            inlines.append(standalone("", to_markdown(self.translate(element))))
        else:
            inlines += element

    def _end(self, link: MarkdownEvent) -> Inline:
        """The inline for what follows the text of a link or an image."""
        link_type = link.details["link_type"].removesuffix("Unknown")
        closing = Inline("close", "", self.take(link.end), link.name)
        if link_type == "Collapsed" and self._page.text.startswith("[]", link.end):
            closing.raw += self.take(link.end + len("[]"))
        if link_type in ("Shortcut", "Collapsed"):
            # The link's text is also its label, which must be spelt out once the text is translated.
            closing.text = f"][{self._page.unmask(link.details['id'], link.start, link.end)}]"
        elif link_type == "Inline" and link.details["title"] and self.html.is_translating:
            closing.raw = translate_title(self._document, closing.raw[:-1], self.line) + ")"
        return closing
