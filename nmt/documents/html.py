"""HTML. Python's parser says where each tag and text begins, so all else keeps its bytes."""

import html
import itertools
import re
from collections.abc import Collection, Iterable, Iterator
from html.parser import HTMLParser
from typing import Literal, NamedTuple

from nmt.documents.document import Document, has_new_text
from nmt.documents.plain_text import text_inlines
from nmt.errors import NmtError
from nmt.markup import syntax
from nmt.markup.inline import Inline, standalone
from nmt.text.languages import base_language


def _names(names: str) -> frozenset[str]:
    return frozenset(names.split())


_INLINE_ELEMENTS = _names(
    "a abbr acronym b bdi bdo big br cite code data del dfn em font i img input ins kbd mark math nobr q s samp small "
    "span strike strong sub sup svg time tt u var wbr"
)
_VOID_ELEMENTS = _names("area base br col embed hr img input link meta param source track wbr")
_VERBATIM_ELEMENTS = _names("code kbd math pre samp script style svg textarea tt var")
# The end tags of these elements may be left out. Each is listed with the start tags that end it.
_ENDED_BY = {
    "p": _names(
        "address article aside blockquote div dl fieldset figure footer form h1 h2 h3 h4 h5 h6 header hr main nav ol "
        "p pre section table ul li dt dd td th tr"
    ),
    "li": _names("li"),
    "option": _names("option optgroup"),
    "tr": _names("tr tbody tfoot"),
    **dict.fromkeys(("dt", "dd"), _names("dt dd")),
    **dict.fromkeys(("td", "th"), _names("td th tr tbody tfoot")),
}
_UNTRANSLATED_CLASSES = _names("notranslate mention hashtag")  # A link to a person or a tag must go on showing it.
_MAX_OPEN_ELEMENTS = 1000
_MAX_UNFINISHED_TAGS = 20  # For each of these, Python's parser may search all the rest of the text.

_ATTRIBUTE = re.compile(
    r"""(?<=[\s"'/])(?P<name>[^\s/>="']+)"""
    r"(?P<equals>\s*=\s*)"
    r"""(?P<value>"[^"]*"|'[^']*'|[^\s>]*)"""
)
_TAG_START = re.compile("<[A-Za-z/!?]")
_TEMPLATE = re.compile(f"({syntax.TEMPLATE})", re.S)

_EventKind = Literal["start", "empty", "end", "text", "other"]  # An empty tag is one like `<br/>`.


class _HtmlEvent(NamedTuple):
    """A tag, a run of text, or anything else that the parser reports."""

    kind: _EventKind
    offset: int
    name: str
    attributes: dict[str, str | None]


class _OpenElement(NamedTuple):
    """An element whose end is still to come."""

    name: str
    is_translated: bool
    is_foreign: bool  # It is an `svg` or a `math`, or lies inside one.


def rewrite(document: Document) -> str:
    """The page with its text, its `alt` and `title` attributes and its language changed."""
    return HtmlScanner(document).translate(document.text, line=1)


def to_html(inlines: Iterable[Inline]) -> str:
    """Join inlines into HTML or XML, escaping the new text."""
    return "".join(html.escape(inline.text, quote=False) if inline.raw is None else inline.raw for inline in inlines)


class HtmlScanner:
    """Cuts HTML into inlines, a fragment at a time, and remembers which elements are open."""

    def __init__(self, document: Document, ignored: Collection[str] = ()) -> None:
        """The `ignored` elements are treated as if they had `translate="no"`."""
        self.document = document
        self.ignored = ignored
        self.open_elements: list[_OpenElement] = []
        self._line = 1

    @property
    def is_translating(self) -> bool:
        """Whether text at the current position is to be translated."""
        return not self.open_elements or self.open_elements[-1].is_translated

    def translate(self, fragment: str, line: int) -> str:
        """The translation of a fragment that begins on `line`."""
        return to_html(self.document.translate(self.scan(fragment, line), line, counts_lines=True))

    def scan(self, fragment: str, line: int) -> list[Inline]:
        """The inlines of a fragment that begins on `line`. The attributes of its tags are translated on the way."""
        inlines: list[Inline] = []
        self._line = line
        for event, raw in _EventParser(self.document.file.name, fragment).events_with_raw():
            if event.kind == "text":
                inlines += _scan_text(raw, self.is_translating)
            elif event.kind == "other":
                inlines.append(Inline("point" if raw.startswith("<!--") else "boundary", "", raw))
            elif event.kind == "end":
                inlines.append(self._end_tag(event.name, raw))
            else:
                inlines.append(self._start_tag(event, raw))
            self._line += raw.count("\n")
        return inlines

    @property
    def _is_in_foreign_element(self) -> bool:
        return bool(self.open_elements) and self.open_elements[-1].is_foreign

    def _is_inline(self, name: str) -> bool:
        return name in _INLINE_ELEMENTS or self._is_in_foreign_element

    def _start_tag(self, event: _HtmlEvent, raw: str) -> Inline:
        name = event.name
        while self.open_elements and name in _ENDED_BY.get(self.open_elements[-1].name, ()):
            self.open_elements.pop()
        is_translated = name not in self.ignored and self._is_translated(event.attributes)
        raw = self._rewrite_attributes(name, raw, is_translated)
        is_inline = self._is_inline(name)
        is_empty = event.kind == "empty" or name in _VOID_ELEMENTS
        if not is_empty:
            is_foreign = name in ("svg", "math") or self._is_in_foreign_element
            self._open(_OpenElement(name, is_translated and name not in _VERBATIM_ELEMENTS, is_foreign))
        if is_inline and is_empty:
            return standalone(" " if name == "br" else "", raw, name)
        return Inline("open" if is_inline else "boundary", "", raw, name)

    def _open(self, element: _OpenElement) -> None:
        if len(self.open_elements) == _MAX_OPEN_ELEMENTS:
            raise NmtError(
                f"{self.document.file.name} has {_MAX_OPEN_ELEMENTS:,} elements open at once.",
                f"Close its <{element.name[:20]}>.",
            )
        self.open_elements.append(element)

    def _end_tag(self, name: str, raw: str) -> Inline:
        """Close the innermost element of this name, with whatever is still open inside it."""
        for depth in reversed(range(len(self.open_elements))):
            if self.open_elements[depth].name == name:
                del self.open_elements[depth:]
                break
        return Inline("close" if self._is_inline(name) else "boundary", "", raw, name)

    def _is_translated(self, attributes: dict[str, str | None]) -> bool:
        """Whether an element that begins here is to be translated. A `translate` without a value means yes."""
        setting = (attributes.get("translate", "inherit") or "yes").lower()
        if setting in ("yes", "no"):
            return setting == "yes"
        classes = (attributes.get("class") or "").split()
        return self.is_translating and _UNTRANSLATED_CLASSES.isdisjoint(classes)

    def _rewrite_attributes(self, element: str, tag: str, is_translated: bool) -> str:
        """A start tag with its descriptions translated and its language changed. `<html>` always gets a language."""
        if element == "html" and self.document.target and not re.search(r"\slang\s*=", tag, re.I):
            name_end = len("<html")
            tag = f'{tag[:name_end]} lang=""{tag[name_end:]}'
        if not is_translated:
            return tag
        return _ATTRIBUTE.sub(lambda attribute: self._rewrite_attribute(element, attribute), tag)

    def _rewrite_attribute(self, element: str, attribute: re.Match[str]) -> str:
        name, equals, value = attribute.groups()
        quote = ""
        if value.startswith(("'", '"')):
            quote, value = value[0], value[1:-1]

        source, target = self.document.source, self.document.target
        if name.lower() in ("lang", "xml:lang") and target:
            if element == "html" or (source and base_language(value) == base_language(source)):
                return f"{name}{equals}{quote}{html.escape(target)}{quote}"
        elif name.lower() in ("alt", "title"):
            inlines = self.document.translate(list(_scan_text(value, is_translated=True)), self._line)
            if has_new_text(inlines):
                quote = quote or '"'
                translation = to_html(inlines).replace(quote, html.escape(quote))
                return f"{name}{equals}{quote}{translation}{quote}"
        return attribute[0]


def _scan_text(raw: str, is_translated: bool) -> Iterator[Inline]:
    """The inlines of the text between two tags.

    A template's syntax keeps its bytes, `>` and `&` included, and no word may cross its `{% if %}`.
    """
    for index, part in enumerate(_TEMPLATE.split(raw)):
        is_template = index % 2 == 1
        if is_template:
            yield Inline("placeholder" if part.startswith(("{{", "<%=")) else "boundary", part, part)
            continue
        for inline in text_inlines(part, html.unescape):
            yield inline if is_translated or inline.text.isspace() else standalone(inline.text, inline.raw)


class _EventParser(HTMLParser):
    """Parses a fragment, and records the offset at which each event begins."""

    def __init__(self, file_name: str, text: str) -> None:
        super().__init__()
        self._file_name = file_name
        self._text = text
        self._line_starts = [0, *(line_end.end() for line_end in re.finditer("\n", text))]
        self._events = [_HtmlEvent("other", 0, "", {})]  # This covers whatever the parser skips at the start.
        self._is_closing = False
        self._unfinished_tags = 0
        try:
            self.feed(text)  # This stops at the first tag that never ends, and `close` reads such tags as text.
            self._is_closing = True
            self.close()
        except AssertionError as error:  # This is how the parser refuses a declaration such as `<![x`.
            line, _ = self.getpos()
            raise NmtError(f"{file_name}, line {line} is not valid HTML ({error}).", "Mend it there.") from None

    def events_with_raw(self) -> Iterator[tuple[_HtmlEvent, str]]:
        """Every event, with the text from its beginning up to the next event."""
        end_of_text = _HtmlEvent("other", len(self._text), "", {})
        for event, following in itertools.pairwise([*self._events, end_of_text]):
            if event.offset < following.offset:
                yield event, self._text[event.offset : following.offset]

    def _add(self, kind: _EventKind, name: str = "", attributes: Iterable[tuple[str, str | None]] = ()) -> None:
        if kind == "text" and self._events[-1].kind == "text":
            return  # The parser cuts a text in two at a bare `<`.
        self._events.append(_HtmlEvent(kind, self._event_offset(), name, dict(attributes)))

    def _event_offset(self) -> int:
        line, column = self.getpos()
        return self._line_starts[line - 1] + column

    def _count_unfinished_tag(self) -> None:
        self._unfinished_tags += 1
        if self._unfinished_tags > _MAX_UNFINISHED_TAGS:
            raise NmtError(
                f"{self._file_name} has more than {_MAX_UNFINISHED_TAGS} tags or comments that never end.",
                "End them, and write < in text as &lt;.",
            )

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._add("start", tag, attrs)

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._add("empty", tag, attrs)

    def handle_endtag(self, tag: str) -> None:
        self._add("end", tag)

    def handle_data(self, data: str) -> None:
        if self._is_closing and _TAG_START.match(self._text, self._event_offset()):
            self._count_unfinished_tag()
        self._add("text")

    def handle_comment(self, data: str) -> None:
        self._add("other")

    handle_decl = handle_pi = unknown_decl = handle_comment  # type: ignore[assignment]
