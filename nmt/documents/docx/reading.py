"""Cutting a paragraph into inlines. The `raw` of each is a `RunFormat`, a `RunHolder`, or a list of `KeptElement`."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from nmt.documents.document import Document
from nmt.documents.docx.controls import ContentControls
from nmt.documents.docx.fields import OpenFields
from nmt.documents.office.runs import RunFormat, is_run_text, read_format
from nmt.documents.parsing.xml_stream import Element, any_attribute, child, descendants, local_name
from nmt.documents.segments import is_boundary
from nmt.markup.inline import Inline, Kind, find_partners, standalone

NO_BREAK_HYPHEN = "\u2011"

_PROPERTIES = ("pPr", "smartTagPr", "customXmlPr", "fldData")
_RUN_HOLDERS = ("hyperlink", "fldSimple", "sdt", "smartTag", "customXml", "ins", "moveTo", "dir", "bdo")
_RANGES = ("bookmark", "commentRange", "perm", "moveFromRange", "moveToRange")
# These describe the original's spelling and layout, so a translated paragraph does without them.
_OUTDATED = ("proofErr", "lastRenderedPageBreak", "softHyphen")
_SYMBOL_FONT = re.compile("Wingdings|Webdings|Symbol$")
# Word, LibreOffice and Pandoc use these styles.
_CODE_STYLE = re.compile("(?:HTMLCode|SourceText|VerbatimChar|[A-Za-z]+Tok)$")


class KeptElement(NamedTuple):
    """An element that comes through as it is, such as a picture or a bookmark's start."""

    element: Element
    run_format: RunFormat | None = None  # This is None if the element stands outside a run.


class RunHolder(NamedTuple):
    """An element around some runs, such as a link."""

    element: Element
    content: Element  # The runs are the children of this, which is the element itself except in a content control.


class RangeMark(NamedTuple):
    """The start or the end of a bookmark, of a comment's range, or the like."""

    range: str
    is_start: bool


def content_of(holder: Element) -> list[Element]:
    """The children of a paragraph or of another holder of runs, without those that describe it."""
    return [node for node in holder if local_name(node) not in _PROPERTIES]


def range_mark(inline: Inline) -> RangeMark | None:
    """The mark that an inline stands for, if it is one."""
    if not isinstance(inline.raw, list) or not inline.raw:
        return None
    element = inline.raw[0].element
    name = local_name(element)
    kind = name.removesuffix("Start").removesuffix("End")
    return RangeMark(f"{kind} {any_attribute(element, 'id')}", name.endswith("Start")) if kind in _RANGES else None


class ParagraphReader:
    """Reads one paragraph. The paragraphs in its text boxes are left to readers of their own."""

    def __init__(self, document: Document, fields: OpenFields, controls: ContentControls, number: int) -> None:
        self._document = document
        self._fields = fields
        self._controls = controls
        self._number = number
        self._inlines: list[Inline] = []
        self._notes: dict[str, None] = {}

    def read(self, paragraph: Element) -> list[Inline]:
        self._read_content(paragraph)
        for note in self._notes:
            self._document.note(note, self._number)
        _mark_wrapped_lines(self._inlines)
        _pair_ranges(self._inlines)
        return self._inlines

    def _add(self, kind: Kind, kept: KeptElement, text: str = "", name: str = "") -> Inline:
        self._inlines.append(Inline(kind, text, [kept], name))
        return self._inlines[-1]

    def _read_content(self, holder: Element) -> None:
        holds_data = self._controls.holds_data(holder)
        for element in content_of(holder):
            name = local_name(element)
            if name == "r":
                self._read_run(element, holds_data)
            elif name in _RUN_HOLDERS:
                self._read_holder(element, name)
            elif name == "oMath":
                self._add("placeholder", KeptElement(element), "x")
            elif name in ("del", "moveFrom"):
                self._notes["left for being tracked as deleted"] = None
                # A deleted field may be spread over several deletions, which must keep their order.
                self._add("boundary" if descendants(element, "fldChar") else "point", KeptElement(element))
            elif name not in _OUTDATED:
                self._add("boundary" if name == "oMathPara" else "point", KeptElement(element))

    def _read_holder(self, element: Element, name: str) -> None:
        content = child(element, "sdtContent") if name == "sdt" else element
        if content is None:
            self._add("point", KeptElement(element))
            return
        holder = RunHolder(element, content)
        pair_name = "a" if name == "hyperlink" else name
        self._inlines.append(Inline("open", "", holder, pair_name))
        if self._controls.is_list(element):  # The choice must read as it does in the list.
            self._inlines.append(Inline("boundary", "", []))
        outer_field_count = len(self._fields)
        if name == "fldSimple":
            field = self._fields.begin(self._inlines[-1])
            field.add_instruction(any_attribute(element, "instr"))
            field.has_separator = True
        self._read_content(content)
        while name == "fldSimple" and len(self._fields) > outer_field_count:
            self._end_field()
        self._inlines.append(Inline("close", "", holder, pair_name))

    def _read_run(self, run: Element, holds_data: bool) -> None:
        run_format = read_format(self._document.file.name, child(run, "rPr"))
        has_own_note_mark = False  # The next text is a note's mark, such as `*`, which must stay with its reference.
        for element in run:
            name = local_name(element)
            kept = KeptElement(element, run_format)
            if name == "t" and has_own_note_mark:
                self._inlines[-1].raw.append(kept)
            elif name in ("t", "noBreakHyphen", "ruby"):
                self._read_text(_text_of(element), kept, run_format, holds_data)
            elif name in ("fldChar", "instrText"):
                self._read_field_code(kept)
            elif name in ("tab", "ptab", "br", "cr"):
                self._add("boundary" if self._fields.is_prose else "break", kept, " ", name)
            elif name == "commentReference" and self._inlines and range_mark(self._inlines[-1]):
                self._inlines[-1].raw.append(kept)
            elif name != "rPr" and name not in _OUTDATED:
                self._add("point", kept)
            is_note = name in ("footnoteReference", "endnoteReference")
            has_own_note_mark = is_note and any_attribute(element, "customMarkFollows") in ("1", "true", "on")

    def _read_text(self, text: str, kept: KeptElement, run_format: RunFormat, holds_data: bool) -> None:
        if not text:
            return
        if self._fields:
            self._fields[-1].has_result = True
        if "vanish" in run_format.emphases:
            self._notes["left for being hidden"] = None
            self._add("point", kept)
        elif holds_data or not self._fields.is_prose:
            if any(map(str.isalpha, text)):
                self._notes["left for Word to fill in"] = None
            self._inlines.append(standalone(text, [kept]))
        elif _is_verbatim(run_format):
            self._inlines.append(standalone(text, [kept]))
        else:
            self._inlines.append(Inline("text", text, run_format))

    def _read_field_code(self, kept: KeptElement) -> None:
        """A complex field becomes a pair, whose `open` holds all that comes before the result."""
        mark = any_attribute(kept.element, "fldCharType")
        if mark == "begin":
            self._fields.begin(self._add("open", kept, name="field"))
            return
        if not self._fields:
            self._add("boundary", kept)
            return
        if mark == "end":
            self._end_field()
            self._add("close", kept, name="field")
            return

        field = self._fields[-1]
        if mark == "separate":
            field.has_separator = True
        else:
            field.add_instruction(kept.element.text or "")
        if self._inlines and self._inlines[-1] is field.beginning and isinstance(field.beginning.raw, list):
            field.beginning.raw.append(kept)
        else:
            # Something else stands within the instruction, and no translated word may get in among it.
            self._add("boundary" if field.is_prose else "point", kept)

    def _end_field(self) -> None:
        if self._fields.pop().lacks_its_number:
            self._inlines.append(Inline("placeholder", "1", []))


def _text_of(element: Element) -> str:
    """The text of a run's child. The phonetic guide above a word has no place in a translation."""
    if local_name(element) == "noBreakHyphen":
        return NO_BREAK_HYPHEN
    if local_name(element) == "ruby":
        return "".join(node.text or "" for node in descendants(child(element, "rubyBase"), "t"))
    return element.text or ""


def _is_verbatim(run_format: RunFormat) -> bool:
    """Whether a run is set as a program's code, or in a font whose letters are pictures."""
    if run_format.properties is None:
        return False
    style, fonts = (child(run_format.properties, name) for name in ("rStyle", "rFonts"))
    if style is not None and _CODE_STYLE.match(any_attribute(style, "val")):
        return True
    return fonts is not None and bool(_SYMBOL_FONT.match(any_attribute(fonts, "ascii")))


def _mark_wrapped_lines(inlines: list[Inline]) -> None:
    """A line break ends a sentence, unless it stands between a word and a small letter."""
    for before, inline, after in zip(inlines, inlines[1:], inlines[2:], strict=False):
        if inline.name in ("br", "cr") and is_run_text(before) and after.text.lstrip()[:1].islower():
            inline.kind = "break"


def _pair_ranges(inlines: list[Inline]) -> None:
    """Make a pair of each range that nests within a sentence. The marks of the other ranges stay points."""
    for start, end, name in list(_nested_ranges(inlines)):
        start.kind, end.kind = "open", "close"
        start.name = end.name = name


def _nested_ranges(inlines: list[Inline]) -> Iterator[tuple[Inline, Inline, str]]:
    partners = find_partners(inlines)
    starts_by_depth: list[dict[str, Inline]] = [{}]
    for inline in inlines:
        if is_boundary(inline, partners):
            starts_by_depth = [{}]
        elif inline.kind == "open":
            starts_by_depth.append({})
        elif inline.kind == "close":
            starts_by_depth.pop()
        elif mark := range_mark(inline):
            starts = starts_by_depth[-1]
            if mark.is_start:
                starts.setdefault(mark.range, inline)
            elif start := starts.get(mark.range):
                while mark.range in starts:  # The ranges that began within this one would cross it.
                    starts.popitem()
                yield start, inline, mark.range
