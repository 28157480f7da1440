"""Going through a page's blocks, and putting their translations between the bytes that stay."""

import re

import regex

from nmt.documents.document import Document
from nmt.documents.html.elements import is_custom
from nmt.documents.markdown.anchors import Heading, Slugs, has_own_id, keep_anchors
from nmt.documents.markdown.events import MarkdownEvent, parse_definitions
from nmt.documents.markdown.lines import cut_paragraph
from nmt.documents.markdown.paragraphs import MarkdownReader
from nmt.documents.markdown.site_syntax import MYST_TITLED, MaskedPage
from nmt.documents.markdown.strings import translate_title
from nmt.documents.markdown.writing import to_markdown
from nmt.markup.inline import Inline

_NEXT_DEFINITION = re.compile(r"[ \t]*+(?:\r?\n[ \t>]*+(?=\r?\n))?\r?\n(?P<indentation>[ \t>]*+)[:~][ \t]")
_NEW_LINE = re.compile(r"(?:\r\n?+|\n)(?!\Z)(?P<blank>(?=[\r\n]))?")
_HTML_HEADING = regex.compile(r"<h[1-6]\b[^<>]*+>\K((?:(?!</?h[1-6]\b).)++)(?=</h)", regex.I | regex.S)
_TAG_START = re.compile(r"<[A-Za-z]")
_MYST_FENCE = re.compile(rf"[`~]{{3,}}+ *+\{{(?:{MYST_TITLED}|attention|error|seealso|figure|list-table)\}}")
_TEXT_ARGUMENT = re.compile(r"""\b(?:title|alt|alt-text|caption|label|summary|content|text)=["'][^"'\n]*?[^\W\d]""")


class MarkdownRewriter:
    """Goes through a page once, taking its text in order as the parser's events reach it."""

    def __init__(self, document: Document, page: MaskedPage, body_start: int) -> None:
        self._document = document
        self._page = page
        self._reader = MarkdownReader(document, page, body_start)
        self._output: list[str] = []
        self._headings: list[Heading] = []
        # The next definition is at the end. One that leads nowhere is a comment, as in `[//]: # (To do)`.
        self._titled_definitions = [
            definition
            for definition in parse_definitions(page.masked)
            if definition.details["title"] and definition.details["dest"] not in ("", "#")
        ][::-1]

    def rewrite(self) -> str:
        reader = self._reader
        paragraph: list[Inline] = []
        open_before_paragraph = reader.html.open_elements.copy()
        for event in reader.events:
            if event.is_inline:
                if not paragraph:
                    self._copy(reader.start_of(event))
                    reader.begin_paragraph()
                reader.add_inlines(paragraph, event)
                continue
            if paragraph:
                self._add_paragraph(paragraph, event)
                paragraph = []
            reader.html.open_elements = open_before_paragraph  # A tag that a paragraph leaves open ends with it.
            if event.name == "HtmlBlock":
                self._add_html(event)
            elif event.name == "CodeBlock":
                self._note_prose_in_code(event)
                list(reader.events_inside(event.name))
            open_before_paragraph = reader.html.open_elements.copy()
        self._copy(len(self._page.text))
        self._note_arguments()
        keep_anchors(self._document, self._page, self._headings, self._output)
        return "".join(self._output)

    def _copy(self, end: int) -> None:
        """Copy what lies between blocks of text, but translate the titles of the links that are defined there."""
        reader = self._reader
        while self._titled_definitions and self._titled_definitions[-1].end <= end:
            definition = self._titled_definitions.pop()
            self._output.append(reader.take(definition.start))
            self._output.append(translate_title(self._document, reader.take(definition.end), reader.line))
        self._output.append(reader.take(end))

    def _add_paragraph(self, paragraph: list[Inline], following: MarkdownEvent) -> None:
        """Add the text of a paragraph, a heading, a cell or an item, which the `following` event has ended."""
        if definition := _NEXT_DEFINITION.match(self._page.text, self._reader.position):
            for inline in paragraph:  # Each line before a definition is a term, unless it is indented further.
                if inline.name == "SoftBreak" and inline.raw.endswith("\n" + definition["indentation"]):
                    inline.kind = "boundary"
        translation = self._reader.translate(cut_paragraph(paragraph, self._document.source))
        is_heading = (following.edge, following.name) == ("End", "Heading")
        is_mask = is_heading and self._page.text[following.start] != "#" == self._page.masked[following.start]
        if is_heading and not is_mask and not has_own_id(paragraph):
            self._headings.append(Heading(len(self._output), Slugs.of(paragraph), Slugs.of(translation)))
        follows_hashes = is_heading and self._page.text[following.start] == "#"
        self._output.append(to_markdown(translation, at_line_start=not follows_hashes))

    def _add_html(self, block: MarkdownEvent) -> None:
        """Add a block of HTML. The markers of a quotation or the indentation of a list may run through its lines."""
        reader = self._reader
        text = self._page.text
        self._copy(block.start)
        line = reader.line
        end = reader.next_titled_block(block.end)
        if end < block.end:
            self._document.note("left because no blank line parts a titled block from the HTML before it", line)
        if unfinished_tag := _TAG_START.search(text, max(block.start, text.rfind(">", block.start, end)), end):
            end = unfinished_tag.start()  # A browser reads on in search of its end.

        content = []
        markers = ""
        position = block.start
        for event in reader.events_inside(block.name):
            if event.name != "Html" or event.start >= end:
                continue
            start = event.start - 1 if text[event.start - 1 : event.end] == "\r\n" else event.start
            stop = min(event.end, end)
            if position == block.start or text[position - 1] not in "\r\n":
                start = position
            elif not markers and text[start:stop].strip():
                markers = text[position:start]
            content.append(text[start:stop])
            position = stop

        source = "".join(content)
        translation = reader.html.translate(source, line)
        raw = reader.take(position)
        self._add_around_headings(raw, raw if translation == source else _with_markers(translation, markers))

    def _add_around_headings(self, source: str, translation: str) -> None:
        """Add a block of HTML, with the text of each heading as a part of its own, so that it can get an anchor."""
        parts = _HTML_HEADING.split(translation)
        for old, index in zip(_HTML_HEADING.findall(source), range(1, len(parts), 2), strict=False):
            slugs = Slugs.of_html(old), Slugs.of_html(parts[index])
            self._headings.append(Heading(len(self._output) + index, *slugs, is_html=True))
        self._output += parts

    def _note_prose_in_code(self, block: MarkdownEvent) -> None:
        """Count a block that is code to CommonMark, and text to MyST or to MDX."""
        open_elements = self._reader.html.open_elements
        if _MYST_FENCE.match(self._page.text, block.start):
            self._document.note("left as directives in fences of code", self._document.line_at(block.start))
        elif block.details == "Indented" and open_elements and is_custom(open_elements[-1].name):
            self._document.note("left for being indented like code", self._document.line_at(block.start))

    def _note_arguments(self) -> None:
        """Count the text that stays because it is part of a site's syntax."""
        text = self._page.text
        for span in self._page.spans:
            line = self._document.line_at(span.start)
            if span.name in ("template", "attributes") and _TEXT_ARGUMENT.search(text, span.start, span.end):
                self._document.note("left as arguments of shortcodes, directives or attribute lists", line)
            elif span.name == "wiki_link" and span.kind == "placeholder":
                self._document.note("left as wiki links, which name their pages", line)
            elif span.name == "wiki_link" and "#" in text[span.start : span.end]:
                self._document.note("left as wiki links to headings, which may have been translated", line)


def _with_markers(html: str, markers: str) -> str:
    """The HTML with the markers of its quotations and lists before each line but the first."""
    return _NEW_LINE.sub(lambda line: line[0] + (markers if line["blank"] is None else markers.rstrip()), html)
