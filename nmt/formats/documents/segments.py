"""What a document hands to a translator: running text, with codes in the place of its markup."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, Literal

from nmt.errors import NmtError
from nmt.formats.inputs import Input
from nmt.text.languages import base_language

_SPACE = re.compile(r"[ \x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]+")  # and what no format can hold
_UNWRITABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")  # in XML
# A line end or a tab parts two segments, unless a sentence was only wrapped there.
_LINE_END = re.compile(r"(?<![ \r])([ \r]*+[\n\t][ \r\n\t]*+)")
CHOICE = re.compile(r"\{\s*[\w.]+\s*,\s*(?:plural|select|selectordinal)\s*,")  # ICU's, whose text stays as it is
_LINKS = ("a", "Link")


@dataclass(frozen=True)
class Code:
    """A piece of markup. The two that enclose something share their `id`, and no others in a segment do."""

    id: int
    kind: Literal["open", "close", "alone"]
    text: str = ""  # what a reader sees in its place: a space for a break, or text that must not be translated


Segment = list[str | Code]
Translate = Callable[[list[Segment]], list[Segment]]
Recall = Callable[[str], str | None]  # a translation memory


@dataclass(eq=False)
class Piece:
    """A piece of a document, as its format sees it. A `boundary` is one that no sentence runs across."""

    kind: Literal["text", "open", "close", "alone", "boundary"]
    raw: Any  # how the file has it; None for text from the translator, which the format must escape
    text: str = ""
    name: str = ""  # what an `open` and its `close` share


@dataclass
class Document:
    file: Input
    kind: str
    text: str
    source: str | None
    target: str | None
    translations: dict[tuple[str | Code, ...], Segment] = field(default_factory=dict)
    in_utf8: bool = False  # whether it is to be written so, whatever it declares
    recall: Recall | None = None

    def remembered(self, message: str) -> list[Piece] | None:
        """A message of several lines, which the translator would see only in parts, as the memory lays it out."""
        inner = message.strip()
        if not (self.recall and _LINE_END.search(inner) and (known := self.recall(inner))):
            return None
        before, _, after = message.partition(inner)
        return [Piece("text", None, before + _UNWRITABLE.sub(" ", known).strip() + after)]

    def translate(self, pieces: Sequence[Piece]) -> list[Piece]:
        """The same pieces of markup, each once and nested as well as before, around translated text."""
        pieces, choices = _with_choices_whole(pieces)
        partners = pair(pieces)
        result: list[Piece] = []
        for fixed, run in groupby(pieces, lambda piece: piece.kind not in ("text", "alone") and piece not in partners):
            some = list(run)
            result += some if fixed else self._run(some, partners)
        return [part for piece in result for part in choices.get(piece, [piece])]

    def check_target(self, declared: str | None) -> None:
        if declared and self.target and base_language(declared) != base_language(self.target):
            raise NmtError(
                f"{self.file.name} is for translations into {declared[:20]}, and the model writes {self.target}. "
                "Use another model, or correct the language in the file."
            )

    def _run(self, pieces: list[Piece], partners: dict[Piece, Piece]) -> list[Piece]:
        before, inner, after = peel(pieces, partners)
        if not any(_has_letter(piece) or piece.name == "choice" for piece in inner):
            return pieces
        if links := _menu(inner, partners):
            return [*before, *(piece for link in links for piece in self._run(link, partners)), *after]
        segment, meanings = _segment(inner, partners)
        translation = self.translations.setdefault(tuple(segment), segment)
        if translation == segment:
            return pieces
        items = _repaired(translation, list(meanings))
        if not any(isinstance(item, str) and item.strip() for item in items):  # better untranslated than gone
            return pieces
        new = (meanings[item] if isinstance(item, Code) else [Piece("text", None, item)] for item in items)
        return [*before, *(piece for some in new for piece in some), *after]


def pair(pieces: Sequence[Piece]) -> dict[Piece, Piece]:
    """Each piece's partner, for the pairs that nest properly and hold no boundary."""
    partners: dict[Piece, Piece] = {}
    opened: list[Piece] = []
    for piece in pieces:
        if piece.kind == "open":
            opened.append(piece)
        elif piece.kind == "close" and opened and opened[-1].name == piece.name:
            partners |= {piece: opened[-1], opened.pop(): piece}
        elif piece.kind in ("close", "boundary"):
            opened.clear()
    return partners


def peel(pieces: Sequence[Piece], partners: dict[Piece, Piece]) -> tuple[list[Piece], list[Piece], list[Piece]]:
    """Set apart what lies around the text: white space, codes that show nothing, and pairs that enclose it all."""
    start, stop = 0, len(pieces)

    def idle(piece: Piece) -> bool:
        return piece not in partners and not piece.text.strip()

    while start < stop:
        if idle(pieces[start]):
            start += 1
        elif idle(pieces[stop - 1]):
            stop -= 1
        elif partners.get(pieces[start]) is pieces[stop - 1]:
            start, stop = start + 1, stop - 1
        else:
            break
    return list(pieces[:start]), list(pieces[start:stop]), list(pieces[stop:])


def words(raw: str, decode: Callable[[str], str] = str) -> list[Piece]:
    """Text, with the white space at its ends as pieces of their own, so that it keeps its bytes."""
    inner = raw.strip()
    parts = raw.partition(inner) if inner else (raw,)
    return [Piece("text", part, decode(part)) for part in parts if part]


def lines(text: str, decode: Callable[[str], str] = str) -> Iterator[Piece]:
    """Plain text whose line ends and tabs matter."""
    parts = _LINE_END.split(text)
    for place, part in enumerate(parts):
        before, after = (parts[place - 1][-1:], parts[place + 1][:1]) if place % 2 else ("", "")
        indented = part.endswith((" ", "\t")) and before.isalpha() and after
        wrapped = part.count("\n") == 1 and before and (after.islower() or indented)
        yield from [Piece("boundary", part)] if place % 2 and not wrapped else words(part, decode)


def _with_choices_whole(pieces: Sequence[Piece]) -> tuple[list[Piece], dict[Piece, list[Piece]]]:
    """One piece for all those that an ICU choice runs through. Cut by a code or a line end, it would read as prose."""
    result: list[Piece] = []
    choices: dict[Piece, list[Piece]] = {}
    start, depth = 0, 0
    for piece in pieces:
        result.append(piece)
        found = None if depth else CHOICE.search(piece.text)
        if piece.kind == "text" and (depth or found):
            text, start = (piece.text[found.start() :], len(result) - 1) if found else (piece.text, start)
            depth = max(0, depth + text.count("{") - text.count("}"))
            if not depth and len(parts := result[start:]) > 1:
                result[start:] = [Piece("alone", "", "".join(part.text for part in parts), "choice")]
                choices[result[-1]] = parts
    return result, choices


def _menu(pieces: list[Piece], partners: dict[Piece, Piece]) -> list[list[Piece]]:
    """Links with no word between them are no sentence: cut them apart. Anything else gives no parts."""
    links: list[list[Piece]] = [[]]
    end = None
    for piece in pieces:
        if end is None and piece.kind == "open" and piece.name in _LINKS:
            end = partners[piece]
            links.append([])
        elif end is None and (_has_letter(piece) or piece in partners):
            return []
        links[-1].append(piece)
        if piece is end:
            end = None
            links.append([])
    return [link for link in links if link] if len(links) > 3 else []


def _has_letter(piece: Piece) -> bool:
    return piece.kind == "text" and any(map(str.isalpha, piece.text))


def _segment(pieces: list[Piece], partners: dict[Piece, Piece]) -> tuple[Segment, dict[Code, list[Piece]]]:
    """A pair around nothing to translate, such as `<code>x</code>`, becomes one code with all that it holds."""
    groups: list[list[Piece]] = []
    opened: dict[Piece, int] = {}
    last_letter = -1
    for piece in pieces:
        if piece.kind == "close" and last_letter < (start := opened[partners[piece]]):
            groups[start:] = [[*(each for group in groups[start:] for each in group), piece]]
        else:
            opened[piece], last_letter = len(groups), len(groups) if _has_letter(piece) else last_letter
            groups.append([piece])
    segment: Segment = []
    meanings: dict[Code, list[Piece]] = {}
    ids: dict[Piece, int] = defaultdict(lambda: len(ids) + 1)
    for group in groups:
        first = group[0]
        if first.kind == "text":
            segment.append(first.text)
            continue
        if len(group) > 1 or first.kind not in ("open", "close"):
            code = Code(ids[first], "alone", _SPACE.sub(" ", "".join(piece.text for piece in group)))
        else:
            code = Code(ids[first], "open") if first.kind == "open" else Code(ids[partners[first]], "close")
        segment.append(code)
        meanings[code] = group
    return _tidy(segment), meanings


def _tidy(segment: Segment) -> Segment:
    """With neighbouring strings joined, single spaces, and none at the ends."""
    tidy: Segment = []
    for is_text, group in groupby(segment, lambda item: isinstance(item, str)):
        items = list(group)
        tidy += [_SPACE.sub(" ", "".join(map(str, items)))] if is_text else items
    for place, strip in ((0, str.lstrip), (-1, str.rstrip)) if tidy else ():
        if isinstance(end := tidy[place], str):
            tidy[place] = strip(end)
    return [item for item in tidy if item != ""]


def _repaired(translation: Segment, codes: list[Code]) -> Segment:
    """With each code once and well nested. Those that are missing go to the end."""
    unused, opened = dict.fromkeys(codes), list[Code]()
    result: Segment = []
    for item in [*translation, *codes]:
        if isinstance(item, str):
            result.append(item)
        elif item.kind == "close":
            while item in opened:
                result.append(opened.pop())
        elif item in unused:
            del unused[item]
            result.append(item)
            opened += [Code(item.id, "close")] * (item.kind == "open")
    return _tidy(result)
