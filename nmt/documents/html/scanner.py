"""Cutting HTML into inlines, and deciding from the open elements which of its text is translated."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from nmt.documents.document import Document, count_line_ends
from nmt.documents.html import elements
from nmt.documents.html.attributes import LANGUAGE_ATTRIBUTES, option_value, rewrite_tag, submits_its_text
from nmt.documents.html.events import HtmlEvent, HtmlSource
from nmt.documents.html.reading import cut_as_read
from nmt.documents.html.text import scan_text, to_html
from nmt.errors import NmtError
from nmt.markup.inline import Inline, standalone
from nmt.text.languages import base_language

_MAX_OPEN_ELEMENTS = 1000
# A page is translated in batches of inlines. A batch ends with a block, or at any place once it has the most.
_MIN_BATCH = 1000
_MAX_BATCH = 50_000
_ICON_NAME = re.compile(r"\s*+[a-z0-9][a-z0-9_-]*+\s*+")
_LANGUAGE_TAG = re.compile(r"(?!und\b|mul\b|x+\b)[A-Za-z]{2,3}(?:[-_]\w++)*+")  # Masked template code is all `x`.


class _OpenElement(NamedTuple):
    """An element whose end is still to come."""

    name: str
    is_inline: bool = False
    is_translatable: bool = True  # Neither it nor any element around it holds code, or asks to be left alone.
    is_other_language: bool = False
    is_foreign: bool = False  # It is an `svg` or a `math`, or lies inside one.
    is_icon: bool = False

    @property
    def is_translated(self) -> bool:
        return self.is_translatable and not self.is_other_language


_PAGE = _OpenElement("")


class HtmlScanner:
    """Cuts HTML into inlines, a fragment at a time, and remembers which elements are open."""

    def __init__(self, document: Document, ignored: Collection[str] = ()) -> None:
        """The `ignored` elements are treated as if they had `translate="no"`."""
        self.document = document
        self.ignored = ignored
        self.open_elements: list[_OpenElement] = []
        self._language = document.source  # If the model does not say what it reads, the page may.
        self._line = 1

    @property
    def is_translating(self) -> bool:
        """Whether text at the current position is to be translated."""
        return self._current.is_translated and not self._current.is_icon

    def translate(self, fragment: str, line: int) -> str:
        """The translation of a fragment that begins on `line`."""
        parts = []
        for batch in self._batches(fragment, line):
            inlines = cut_as_read(batch, self._language)
            parts.append(to_html(self.document.translate(inlines, line, counts_lines=True)))
            line += count_line_ends(batch)
        return "".join(parts)

    def scan(self, fragment: str, line: int) -> list[Inline]:
        """The inlines of a fragment that begins on `line`. The attributes of its tags are translated on the way."""
        return list(self._inlines(fragment, line))

    @property
    def _current(self) -> _OpenElement:
        return self.open_elements[-1] if self.open_elements else _PAGE

    def _batches(self, fragment: str, line: int) -> Iterator[list[Inline]]:
        batch: list[Inline] = []
        for inline in self._inlines(fragment, line):
            if len(batch) >= (_MIN_BATCH if inline.kind == "boundary" else _MAX_BATCH):
                yield batch
                batch = []
            batch.append(inline)
        yield batch

    def _inlines(self, fragment: str, line: int) -> Iterator[Inline]:
        self._line = line
        source = HtmlSource(fragment)
        for event in source.events(self.document.file.name, line):
            raw = fragment[event.start : event.end]
            if event.kind == "text":
                yield from self._text(source, event, raw)
            elif event.kind == "other":
                yield Inline("point" if raw.startswith("<!--") else "boundary", "", raw)
            elif event.kind == "end":
                yield self._end_tag(event.name, raw)
            else:
                yield self._start_tag(source, event, raw)
            self._line += raw.count("\n")

    def _text(self, source: HtmlSource, event: HtmlEvent, raw: str) -> Iterator[Inline]:
        element = self._current
        inlines = scan_text(raw, source.codes_between(event.start, event.end), event.start, element.is_translated)
        if element.name in ("script", "style") or (element.is_icon and _ICON_NAME.fullmatch(raw)):
            yield standalone("", raw)
        elif element.is_foreign and element.name in ("title", "desc"):  # These are no part of the sentence around.
            yield standalone("", to_html(self.document.translate(list(inlines), self._line)))
        else:
            yield from inlines

    def _start_tag(self, source: HtmlSource, tag: HtmlEvent, raw: str) -> Inline:
        name = tag.name
        while name in elements.ENDED_BY.get(self._current.name, ()):
            self.open_elements.pop()
        element = self._element(tag)
        if element.is_translated and (tag.attributes or name == "html"):
            raw = rewrite_tag(self.document, source, tag, self._line)
        if tag.kind == "empty" or name in elements.VOID_ELEMENTS:
            if element.is_inline:
                return standalone(" " if name == "br" else "", raw, name)
            return Inline("boundary", "", raw, name)

        if name in elements.VERBATIM_ELEMENTS:
            element = element._replace(is_translatable=False)
        elif element.is_translated and submits_its_text(tag):
            value = option_value(self.document, source, tag, self._line)
            if value is None:
                self.document.note("left for being submitted by a form", self._line)
                element = element._replace(is_translatable=False)
            else:
                raw = f"{raw[:-1]}{value}>"
        elif element.is_translatable and element.is_other_language and not self._current.is_other_language:
            self.document.note("left as marked for another language", self._line)
        elif name == "text" and element.is_foreign and not element.is_translatable:
            self.document.note("left for being part of a drawing", self._line)
        self._open(element)
        return Inline("open" if element.is_inline else "boundary", "", raw, name)

    def _element(self, tag: HtmlEvent) -> _OpenElement:
        """The element that a start tag begins, with what it inherits."""
        name, attributes = tag.name, tag.attributes
        parent = self._current
        is_translatable = elements.translate_setting(attributes)
        if is_translatable is None:
            is_translatable = parent.is_translatable
            if parent.name == "svg" and name in ("title", "desc"):  # These describe a drawing, as `alt` does.
                is_translatable = len(self.open_elements) == 1 or self.open_elements[-2].is_translatable
        return _OpenElement(
            name,
            is_inline=parent.is_foreign or (elements.is_inline(name) and not elements.is_shown_as_block(attributes)),
            is_translatable=is_translatable and name not in self.ignored,
            is_other_language=self._is_other_language(tag),
            is_foreign=parent.is_foreign or name in ("svg", "math"),
            is_icon=elements.is_icon(name, attributes),
        )

    def _is_other_language(self, tag: HtmlEvent) -> bool:
        """Whether an element is marked as not being in the language that is translated.

        The language of a whole page is often left as its template had it, so that one excludes nothing.
        """
        language = next(filter(None, map(tag.attributes.get, LANGUAGE_ATTRIBUTES)), "")
        if not _LANGUAGE_TAG.fullmatch(language):
            return self._current.is_other_language
        if tag.name in ("html", "body"):
            self._language = self._language or language
            return False
        if self._language:
            return base_language(language) != base_language(self._language)
        return base_language(language) == base_language(self.document.target or "")

    def _open(self, element: _OpenElement) -> None:
        if len(self.open_elements) == _MAX_OPEN_ELEMENTS:
            raise NmtError(
                f"{self.document.file.name} has {_MAX_OPEN_ELEMENTS:,} elements open at once.",
                f"Close its <{element.name[:20]}>.",
            )
        self.open_elements.append(element)

    def _end_tag(self, name: str, raw: str) -> Inline:
        """Close the innermost element of this name, with whatever is still open inside it."""
        is_inline = elements.is_inline(name)
        for depth in reversed(range(len(self.open_elements))):
            if self.open_elements[depth].name == name:
                is_inline = self.open_elements[depth].is_inline
                del self.open_elements[depth:]
                break
        return Inline("close" if is_inline else "boundary", "", raw, name)
