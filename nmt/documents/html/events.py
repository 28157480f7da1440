"""Cutting HTML into its tags and texts, a little at a time. The parser never sees the template code in them."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from html.parser import HTMLParser
from itertools import islice
from typing import Literal, NamedTuple

from nmt.documents.html.elements import Attributes
from nmt.documents.templates import TemplateCode, find_template_code
from nmt.errors import NmtError

_CHUNK_LENGTH = 65_536
_MAX_UNFINISHED_TAGS = 20  # For each of these, Python's parser may search all the rest of the text.
_MAX_ATTRIBUTES = 50_000  # The parser needs several hundred bytes for each attribute of a tag.
_OVERLONG_TAG = re.compile(
    rf"""<[A-Za-z](?:[^\s/>"']*+(?:"[^"]*+"\s*+|'[^']*+'\s*+|[\s/]++)){{{_MAX_ATTRIBUTES + 1}}}+"""
)
_TAG_START = re.compile("<[A-Za-z/!?]")
_SCRIPT_TAG = re.compile(r"<(?P<slash>/?)(?:script|style)\b", re.I)
_PHP_START = re.compile(r"<\?php(?<![\"'`]<\?php)\s")

EventKind = Literal["start", "empty", "end", "text", "other"]  # An empty tag is one like `<br/>`.


class HtmlEvent(NamedTuple):
    """A tag, a run of text, or anything else that the parser reports."""

    kind: EventKind
    name: str
    attributes: Attributes
    start: int
    end: int = -1


class HtmlSource:
    """A fragment of HTML, and where the template code in it lies."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.codes = _find_code(text)
        self.masked = self._mask()

    def events(self, file_name: str, line: int) -> Iterator[HtmlEvent]:
        """Events that cover the whole fragment, which begins on `line`."""
        pending = HtmlEvent("other", "", {}, 0)  # This covers whatever the parser skips at the start.
        for event in self._parse(file_name, line):
            if event.kind == pending.kind == "text":
                continue  # The parser cuts a text in two at a bare `<`, and at the end of a chunk.
            if pending.start < event.start:
                yield HtmlEvent(*pending[:-1], event.start)
            pending = event
        if pending.start < len(self.text):
            yield HtmlEvent(*pending[:-1], len(self.text))

    def codes_between(self, start: int, end: int) -> list[TemplateCode]:
        """The code that begins in a range of offsets."""
        return self.codes[bisect_left(self.codes, (start,)) : bisect_left(self.codes, (end,))]

    def _mask(self) -> str:
        """The text with letters in the place of each value, and spaces in that of other code. No offset changes."""
        parts = []
        position = 0
        for start, end, is_value in self.codes:
            parts += [self.text[position:start], ("x" if is_value else " ") * (end - start)]
            position = end
        return "".join([*parts, self.text[position:]])

    def _parse(self, file_name: str, line: int) -> Iterator[HtmlEvent]:
        def error_at(offset: int, problem: str, advice: str) -> NmtError:
            number = line + self.text.count("\n", 0, offset)
            return NmtError(f"{file_name}, line {number} {problem}.", advice)

        parser = _EventParser()
        position = 0
        try:
            while position < len(self.masked):
                # The parser reads an unfinished element again with each chunk, so the chunks then grow.
                end = position + max(_CHUNK_LENGTH, position - parser.offset_reached)
                parser.feed(self.masked[position:end].replace("\n", " "))
                position = end
                if not parser.cdata_elem and _OVERLONG_TAG.match(self.masked, parser.offset_reached):
                    raise error_at(
                        parser.offset_reached,
                        f"has a tag with more than {_MAX_ATTRIBUTES:,} attributes",
                        "End it, and write < in text as &lt;.",
                    )
                yield from parser.take_events()

            # The parser has stopped at the first tag that never ends, if there is one, and `close` reads it as text.
            later_tags = islice(_TAG_START.finditer(self.masked, parser.offset_reached), _MAX_UNFINISHED_TAGS, None)
            if not parser.cdata_elem and next(later_tags, None):
                raise error_at(
                    parser.offset_reached,
                    f"has a tag or a comment that never ends, with {_MAX_UNFINISHED_TAGS} or more tags after it",
                    "End it, and write < in text as &lt;.",
                )
            parser.close()
        except AssertionError as error:  # This is how the parser refuses a declaration such as `<![x`.
            raise error_at(parser.offset_reached, f"is not valid HTML ({error})", "Mend it there.") from None
        yield from parser.take_events()


def _find_code(text: str) -> list[TemplateCode]:
    """The template code of a page. Scripts have braces of their own, so what runs past the end of one is no code."""
    codes: list[TemplateCode] = []
    for code in find_template_code(text):
        tag = _SCRIPT_TAG.search(text, code.start, code.end)
        if tag and tag["slash"] and not text.startswith("<?", code.start):
            codes += find_template_code(text, tag.start(), code.end)
        else:
            codes.append(code)
    if php := _PHP_START.search(text, codes[-1].end if codes else 0):
        codes.append(TemplateCode(php.start(), len(text), is_value=False))  # The last block need not be closed.
    return codes


class _EventParser(HTMLParser):
    """Records the offset at which each event begins. It is fed no line ends, so that a column is an offset."""

    def __init__(self) -> None:
        super().__init__()
        self._events: list[HtmlEvent] = []

    @property
    def offset_reached(self) -> int:
        _, column = self.getpos()
        return column

    def take_events(self) -> list[HtmlEvent]:
        events, self._events = self._events, []
        return events

    def _add(self, kind: EventKind, name: str = "", attributes: Iterable[tuple[str, str | None]] = ()) -> None:
        self._events.append(HtmlEvent(kind, name, dict(attributes), self.offset_reached))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._add("start", tag, attrs)

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._add("empty", tag, attrs)

    def handle_endtag(self, tag: str) -> None:
        self._add("end", tag)

    def handle_data(self, data: str) -> None:
        self._add("text")

    def handle_comment(self, data: str) -> None:
        self._add("other")

    handle_decl = handle_pi = unknown_decl = handle_comment  # type: ignore[assignment]
