"""What a document hands to a translator: running text, with a code in the place of each piece of its markup.

A format cuts its file into pieces, which are `Inline`s whose `raw` is how the file has them. The `raw` of a code is
only its number in the segment, so that equal sentences with different markup share one translation.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from nmt.errors import NmtError
from nmt.markup import syntax
from nmt.markup.inline import STANDALONE, Inline, Segment, pair, standalone
from nmt.text.inputs import InputFile
from nmt.text.languages import base_language

_SPACE = re.compile(r"[ \x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]+")  # and what no format can hold
_UNWRITABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")  # in XML
# A line end or a tab parts two segments, unless a sentence was only wrapped there.
_LINE_END = re.compile(r"(?<![ \r])([ \r]*+[\n\t][ \r\n\t]*+)")
_LINKS = ("a", "Link")

# It takes the segments and the line on which each first stands. It returns text, and the codes that it was given.
Translate = Callable[[list[Segment], list[int]], list[Segment]]
Recall = Callable[[str], str | None]  # This asks a translation memory.


@dataclass
class Entry:
    """A distinct segment of a document."""

    segment: Segment
    line: int
    translation: Segment | None = None


@dataclass
class Document:
    file: InputFile
    kind: str
    text: str
    source: str | None
    target: str | None
    entries: dict[tuple, Entry] = field(default_factory=dict)
    in_utf8: bool = False  # It is to be written so, whatever it declares.
    recall: Recall | None = None

    def remembered(self, message: str) -> list[Inline] | None:
        """A message of several lines, which the translator would see only in parts, as the memory lays it out."""
        inner = message.strip()
        if not (self.recall and _LINE_END.search(inner) and (known := self.recall(inner))):
            return None
        before, _, after = message.partition(inner)
        return [Inline("text", before + _UNWRITABLE.sub(" ", known).strip() + after)]

    def translate(self, pieces: Sequence[Inline], line: int, *, counts_lines: bool = False) -> list[Inline]:
        """The same pieces of markup, each once and nested as well as before, around translated text.

        The pieces begin on `line`. With `counts_lines`, each line end in them is one of the file.
        """
        pieces, choices = _with_choices_whole(pieces)
        partners = pair(pieces)
        result: list[Inline] = []
        for is_fixed, group in groupby(pieces, lambda piece: _is_fixed(piece, partners)):
            run = list(group)
            first_word = next((place for place, piece in enumerate(run) if piece.text.strip()), 0)
            start = line + _line_ends(run[:first_word]) if counts_lines else line
            result += run if is_fixed else self._translate_run(run, partners, start)
            if counts_lines:
                line += _line_ends(run)
        return [part for piece in result for part in choices.get(piece, [piece])]

    def check_target(self, declared: str | None) -> None:
        if declared and self.target and base_language(declared) != base_language(self.target):
            raise NmtError(
                f"{self.file.name} is for translations into {declared[:20]}, and the model writes {self.target}.",
                "Use another model, or correct the language in the file.",
            )

    def _translate_run(self, pieces: list[Inline], partners: dict[Inline, Inline], line: int) -> list[Inline]:
        before, inner, after = peel(pieces, partners)
        if not any(_has_letter(piece) or piece.name == "choice" for piece in inner):
            return pieces
        if links := _menu(inner, partners):
            return [*before, *(piece for link in links for piece in self._translate_run(link, partners, line)), *after]
        segment, meanings = _segment(inner, partners)
        entry = self.entries.setdefault(_key(segment), Entry(segment, line))
        if entry.translation is None or _key(_tidy(entry.translation)) == _key(segment):
            return pieces
        translation = _repaired(entry.translation, [inline for inline in entry.segment if inline.kind != "text"])
        if not any(inline.kind == "text" and inline.text.strip() for inline in translation):
            return pieces  # It is better untranslated than gone.
        new = ([inline] if inline.kind == "text" else meanings[inline.raw] for inline in translation)
        return [*before, *(piece for some in new for piece in some), *after]


def peel(pieces: Sequence[Inline], partners: dict[Inline, Inline]) -> tuple[list[Inline], list[Inline], list[Inline]]:
    """Set apart what lies around the text: white space, codes that show nothing, and pairs that enclose it all."""
    start, stop = 0, len(pieces)

    def idle(piece: Inline) -> bool:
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


def words(raw: str, decode: Callable[[str], str] = str) -> list[Inline]:
    """Text, with the white space at its ends as pieces of their own, so that it keeps its bytes."""
    inner = raw.strip()
    parts = raw.partition(inner) if inner else (raw,)
    return [Inline("text", decode(part), part) for part in parts if part]


def lines(text: str, decode: Callable[[str], str] = str) -> Iterator[Inline]:
    """Plain text whose line ends and tabs matter."""
    parts = _LINE_END.split(text)
    for place, part in enumerate(parts):
        before, after = (parts[place - 1][-1:], parts[place + 1][:1]) if place % 2 else ("", "")
        indented = part.endswith((" ", "\t")) and before.isalpha() and after
        wrapped = part.count("\n") == 1 and before and (after.islower() or indented)
        yield from [Inline("boundary", "", part)] if place % 2 and not wrapped else words(part, decode)


def _is_fixed(piece: Inline, partners: dict[Inline, Inline]) -> bool:
    """Whether this is a boundary, or a tag without its partner, which counts as one."""
    return piece.kind != "text" and piece.kind not in STANDALONE and piece not in partners


def _line_ends(pieces: list[Inline]) -> int:
    return sum(piece.raw.count("\n") for piece in pieces)


def _with_choices_whole(pieces: Sequence[Inline]) -> tuple[list[Inline], dict[Inline, list[Inline]]]:
    """One piece for all those that an ICU choice runs through. Cut by a code or a line end, it would read as prose."""
    result: list[Inline] = []
    choices: dict[Inline, list[Inline]] = {}
    start, depth = 0, 0
    for piece in pieces:
        result.append(piece)
        found = None if depth else syntax.ICU_CHOICE.search(piece.text)
        if piece.kind == "text" and (depth or found):
            text, start = (piece.text[found.start() :], len(result) - 1) if found else (piece.text, start)
            depth = max(0, depth + text.count("{") - text.count("}"))
            if not depth and len(parts := result[start:]) > 1:
                raw = "".join(part.written for part in parts)
                result[start:] = [standalone("".join(part.text for part in parts), raw, "choice")]
                choices[result[-1]] = parts
    return result, choices


def _menu(pieces: list[Inline], partners: dict[Inline, Inline]) -> list[list[Inline]]:
    """Links with no word between them are no sentence: cut them apart. Anything else gives no parts."""
    links: list[list[Inline]] = [[]]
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


def _has_letter(piece: Inline) -> bool:
    return piece.kind == "text" and any(map(str.isalpha, piece.text))


def _segment(pieces: list[Inline], partners: dict[Inline, Inline]) -> tuple[Segment, list[list[Inline]]]:
    """The segment, and the pieces that each of its codes stands for.

    A pair around nothing to translate, such as `<code>x</code>`, becomes one code with all that it holds.
    """
    groups: list[list[Inline]] = []
    opened: dict[Inline, int] = {}
    last_letter = -1
    for piece in pieces:
        if piece.kind == "close" and last_letter < (start := opened[partners[piece]]):
            groups[start:] = [[*(each for group in groups[start:] for each in group), piece]]
        else:
            opened[piece], last_letter = len(groups), len(groups) if _has_letter(piece) else last_letter
            groups.append([piece])
    segment: Segment = []
    meanings: list[list[Inline]] = []
    names: dict[Inline, str] = {}
    for group in groups:
        first = group[0]
        if first.kind == "text":
            segment.append(first)
            continue
        name = names.setdefault(partners[first] if first.kind == "close" else first, str(len(names) + 1))
        if len(group) == 1 and first.kind in ("open", "close"):
            segment.append(Inline(first.kind, "", len(meanings), name))
        else:
            segment.append(standalone(_SPACE.sub(" ", "".join(piece.text for piece in group)), len(meanings), name))
        meanings.append(group)
    return _tidy(segment), meanings


def _key(segment: Segment) -> tuple:
    return tuple((inline.kind, inline.text, inline.raw) for inline in segment)


def _tidy(segment: Segment) -> Segment:
    """With neighbouring texts joined as new text, single spaces, and none at the ends."""
    tidy: Segment = []
    for is_text, group in groupby(segment, lambda inline: inline.kind == "text"):
        run = list(group)
        tidy += [Inline("text", _SPACE.sub(" ", "".join(inline.text for inline in run)))] if is_text else run
    if tidy and tidy[0].kind == "text":
        tidy[0].text = tidy[0].text.lstrip()
    if tidy and tidy[-1].kind == "text":
        tidy[-1].text = tidy[-1].text.rstrip()
    return [inline for inline in tidy if inline.text or inline.kind != "text"]


def _repaired(translation: Segment, codes: Segment) -> Segment:
    """With each code once and well nested. Those that are missing go to the end."""
    unused, partners = set(codes), pair(codes)
    result: Segment = []
    closing: Segment = []
    for inline in [*translation, *codes]:
        if inline.kind == "text":
            result.append(inline)
        elif inline.kind == "close":
            while inline in closing:
                result.append(closing.pop())
        elif inline in unused:
            unused.remove(inline)
            result.append(inline)
            if inline.kind == "open":
                closing.append(partners[inline])
    return _tidy(result)
