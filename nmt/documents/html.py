"""HTML. Python's parser says where each tag and text begins, so all else keeps its bytes."""

import html
import itertools
import re
from collections.abc import Iterable, Iterator
from html.parser import HTMLParser

from nmt.documents.segments import Document, words
from nmt.errors import NmtError
from nmt.markup import syntax
from nmt.markup.inline import Inline, standalone
from nmt.text.languages import base_language


def _names(names: str) -> frozenset[str]:
    return frozenset(names.split())


_INLINE = _names(
    "a abbr acronym b bdi bdo big br cite code data del dfn em font i img input ins kbd mark math nobr q s samp small "
    "span strike strong sub sup svg time tt u var wbr"
)
_VOID = _names("area base br col embed hr img input link meta param source track wbr")
_VERBATIM = _names("code kbd math pre samp script style svg textarea tt var")
_BLOCKS = "address article aside blockquote div dl fieldset figure footer form h1 h2 h3 h4 h5 h6 header hr main nav ol"
_ENDED_BY = {  # elements whose end tag may be left out
    "p": _names(f"{_BLOCKS} p pre section table ul li dt dd td th tr"),
    "li": _names("li"),
    "option": _names("option optgroup"),
    "tr": _names("tr tbody tfoot"),
    **dict.fromkeys(("dt", "dd"), _names("dt dd")),
    **dict.fromkeys(("td", "th"), _names("td th tr tbody tfoot")),
}
_ATTRIBUTE = re.compile(r"""(?<=[\s"'/])([^\s/>="']+)(\s*=\s*)("[^"]*"|'[^']*'|[^\s>]*)""")
_TEMPLATE = re.compile(f"({syntax.TEMPLATE})", re.S)
_UNTRANSLATED_CLASSES = _names("notranslate mention hashtag")  # A link to a person or a tag must go on showing it.

Event = tuple[str, str, dict[str, str | None]]  # what it is, a tag's name, its attributes


def rewrite(document: Document) -> str:
    return written(document.translate(Page(document).pieces(document.text, 1), 1, counts_lines=True))


def written(pieces: Iterable[Inline]) -> str:
    return "".join(html.escape(piece.text, quote=False) if piece.raw is None else piece.raw for piece in pieces)


def _text(raw: str, translated: bool) -> Iterator[Inline]:
    """A template's syntax keeps its bytes, `>` and `&` included, and no word may cross its `{% if %}`."""
    for place, part in enumerate(_TEMPLATE.split(raw)):
        if place % 2:
            yield Inline("placeholder" if part.startswith(("{{", "<%=")) else "boundary", part, part)
            continue
        for piece in words(part, html.unescape):
            yield piece if translated or piece.text.isspace() else standalone(piece.text, piece.raw)


class Page:
    """Cuts HTML into pieces, a fragment at a time, and remembers which elements are open."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.open: list[tuple[str, bool]] = []  # each with whether its text is translated
        self.line = 1

    @property
    def translated(self) -> bool:
        return not self.open or self.open[-1][1]

    def pieces(self, fragment: str, line: int) -> list[Inline]:
        pieces: list[Inline] = []
        self.line = line
        for (kind, name, attributes), raw in _Events(self.document.file.name, fragment).with_bytes():
            if kind == "text":
                pieces += _text(raw, self.translated)
            elif kind == "other":
                pieces.append(Inline("point" if raw.startswith("<!--") else "boundary", "", raw))
            elif kind == "end":
                depth = next((depth for depth in range(len(self.open))[::-1] if self.open[depth][0] == name), None)
                self.open = self.open if depth is None else self.open[:depth]
                pieces.append(Inline("close" if self._is_inline(name) else "boundary", "", raw, name))
            else:
                pieces.append(self._start(name, attributes, raw, empty=kind == "empty" or name in _VOID))
            self.line += raw.count("\n")
        return pieces

    def _is_inline(self, name: str) -> bool:
        return name in _INLINE or any(outer in ("svg", "math") for outer, _ in self.open)

    def _start(self, name: str, attributes: dict[str, str | None], raw: str, empty: bool) -> Inline:
        while self.open and name in _ENDED_BY.get(self.open[-1][0], ()):
            self.open.pop()
        said = (attributes.get("translate", "inherit") or "yes").lower()
        refused = said == "no" or not _UNTRANSLATED_CLASSES.isdisjoint((attributes.get("class") or "").split())
        translated = said == "yes" or (self.translated and not refused)
        raw, inline = self._with_attributes(name, raw, translated), self._is_inline(name)
        if not empty:
            if len(self.open) == 1000:
                raise NmtError(
                    f"{self.document.file.name} has 1,000 elements open at once.", f"Close its <{name[:20]}>."
                )
            self.open.append((name, translated and name not in _VERBATIM))
        if inline and empty:
            return standalone(" " if name == "br" else "", raw, name)
        return Inline("open" if inline else "boundary", "", raw, name)

    def _with_attributes(self, name: str, tag: str, translated: bool) -> str:
        source, target = self.document.source, self.document.target

        def attribute(found: re.Match[str]) -> str:
            key, quote = found[1].lower(), found[3][:1] if found[3].startswith(("'", '"')) else ""
            value = found[3][1:-1] if quote else found[3]
            if key in ("lang", "xml:lang") and target and translated:
                ours = name == "html" or (source and base_language(value) == base_language(source))
                return f"{found[1]}{found[2]}{quote}{html.escape(target)}{quote}" if ours else found[0]
            if key not in ("alt", "title") or not translated:
                return found[0]
            pieces = self.document.translate(list(_text(value, True)), self.line)
            if all(piece.raw is not None for piece in pieces):
                return found[0]
            value = written(pieces).replace(quote or '"', html.escape(quote or '"'))
            return f"{found[1]}{found[2]}{quote}{value}{quote}" if quote else f'{found[1]}{found[2]}"{value}"'

        if name == "html" and target and not re.search(r"\slang\s*=", tag, re.I):
            tag = f'{tag[:5]} lang=""{tag[5:]}'
        return _ATTRIBUTE.sub(attribute, tag)


class _Events(HTMLParser):
    def __init__(self, name: str, text: str) -> None:
        super().__init__()
        self.text = text
        self.line_starts = [0, 0, *(end.end() for end in re.finditer("\n", text))]
        self.events: list[tuple[int, Event]] = [(0, ("other", "", {}))]
        try:
            self.feed(text)
            self.close()
        except AssertionError as error:  # how the parser refuses a declaration such as `<![x`
            raise NmtError(f"{name}, line {self.getpos()[0]} is not valid HTML ({error}).", "Mend it there.") from None

    def with_bytes(self) -> Iterable[tuple[Event, str]]:
        for (start, event), (stop, _) in itertools.pairwise([*self.events, (len(self.text), self.events[0][1])]):
            if start < stop:
                yield event, self.text[start:stop]

    def _add(self, kind: str, name: str = "", attributes: Iterable[tuple[str, str | None]] = ()) -> None:
        if kind != "text" or self.events[-1][1][0] != "text":  # a bare `<` cuts text in two
            line, column = self.getpos()
            self.events.append((self.line_starts[line] + column, (kind, name, dict(attributes))))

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
