"""Translating text that is cut into runs, each with its whole format, as Word and Excel store it.

Runs do not nest, and are cut for reasons that no reader sees. So runs that look alike are joined, the plainest format
is taken for that of the sentence, and only text in another format is enclosed in a pair of codes.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from nmt.documents.document import Document, has_new_text
from nmt.documents.parsing.xml_stream import Element, local_name
from nmt.documents.plain_text import multiline_inlines
from nmt.documents.segments import is_boundary
from nmt.errors import NmtError
from nmt.markup.inline import Inline, find_partners
from nmt.text.lines import MAX_LINE_LENGTH, too_long_error

XML_SPACE = "{http://www.w3.org/XML/1998/namespace}space"

# Word changes these from run to run by itself. The last three repeat `b`, `i` and `sz` for other scripts.
_UNSEEN_PROPERTIES = ("lang", "noProof", "kern", "bCs", "iCs", "szCs")
_UNSEEN_ATTRIBUTES = ("hint", "id")
_EMPHASES = frozenset(
    ("b", "i", "u", "strike", "dstrike", "caps", "smallCaps", "vertAlign", "highlight", "shd", "rStyle", "vanish")
)
_SEEN_ON_SPACES = frozenset(("u", "strike", "dstrike", "highlight", "shd"))
_SCRIPT_NAMES = {"subscript": "sub", "superscript": "sup"}  # A document knows a formula's pairs by these names.
_ORDINAL_ENDINGS = ("st", "nd", "rd", "th", "er", "ère", "ème")  # Word raises these as they are typed.
_WIDE_GAP = re.compile(r"([ \xa0]{3,})")  # People lay out a line with spaces, and underline them for a blank.
_OFF = ("0", "false", "off", "none", "baseline")
# A converted PDF adjusts the spacing of single letters, by less than this many twentieths of a point.
_MIN_SEEN_SPACING = 20
_MAX_FORMAT_BYTES = 10_000  # A format is compared and copied for each text that has it.


@dataclass(frozen=True, slots=True)
class RunFormat:
    """The format of a run. Formats that look alike are equal."""

    key: str = ""
    properties: Element = field(default=None, compare=False)  # This is the run's `rPr`, if it has one.
    emphases: frozenset[str] = field(default=frozenset(), compare=False)  # These properties are on, such as `b`.
    size: int = field(default=0, compare=False)  # A copy of the properties takes about this many bytes.
    script: str = field(default="", compare=False)  # This is "sub" or "sup" for lowered or raised text.


PLAIN = RunFormat()


def read_format(file_name: str, properties: Element) -> RunFormat:
    """The format that an `rPr` describes, which may be None."""
    if properties is None:
        return PLAIN
    seen = []
    emphases = set()
    size = 0
    script = ""
    for node in properties.iterdescendants():
        name = local_name(node)
        attributes = {key.rpartition("}")[2]: value for key, value in node.items()}
        size += len(f"<w:{name} {attributes}/>{node.text or ''}{node.tail or ''}")
        if size > _MAX_FORMAT_BYTES:
            problem = f"{file_name} has text whose format takes more than {_MAX_FORMAT_BYTES:,} bytes."
            raise NmtError(problem, "Clear its formatting.")
        value = attributes.get("val", "")
        if name in _UNSEEN_PROPERTIES or (name == "spacing" and _is_slight(value)):
            continue
        if name in _EMPHASES and value not in _OFF and node.getparent() is properties:
            emphases.add(name)
            script = _SCRIPT_NAMES.get(value, script)
        values = sorted(item for item in attributes.items() if item[0] not in _UNSEEN_ATTRIBUTES)
        if values or name != "rFonts":  # An `rFonts` may hold nothing but a hint.
            seen.append(f"{name}{values}")
    return RunFormat("".join(seen), properties, frozenset(emphases), size, script)


def is_run_text(inline: Inline) -> bool:
    """Whether an inline is the text of a run, in which case its `raw` is its format."""
    return isinstance(inline.raw, RunFormat)


def translate_runs(document: Document, inlines: Sequence[Inline], line: int) -> list[Inline] | None:
    """Translate text whose `raw` is its format, among any other inlines. The new text has a format as its `raw` too.

    Returns None if nothing has changed.
    """
    if sum(len(inline.text) for inline in inlines) > MAX_LINE_LENGTH:
        raise too_long_error(f"{document.file.name}, line {line}")
    inlines = list(_join_runs(inlines))
    _mark_gaps_in_sentences(inlines)
    partners = find_partners(inlines)
    result: list[Inline] = []
    has_changed = False
    for are_boundaries, group in groupby(inlines, lambda inline: is_boundary(inline, partners)):
        if are_boundaries:
            result += group
            continue
        original = list(group)
        paired, formats = _pair_formats(original)
        translation = document.translate(paired, line)
        if has_new_text(translation):
            has_changed = True
            result += _apply_formats(translation, formats)
        else:
            result += original
    return result if has_changed else None


def _is_slight(spacing: str) -> bool:
    digits = spacing.removeprefix("-")
    return digits.isdecimal() and len(digits) <= 2 and int(digits) < _MIN_SEEN_SPACING


def _join_runs(inlines: Sequence[Inline]) -> Iterator[Inline]:
    """Join neighbouring texts of one format, and cut them where a line ends and at wide gaps."""
    for run_format, group in groupby(inlines, lambda inline: inline.raw if is_run_text(inline) else None):
        if run_format is None:
            yield from group
            continue
        for index, text in enumerate(_WIDE_GAP.split("".join(inline.text for inline in group))):
            if index % 2:
                yield Inline("boundary", text, run_format, "gap")
            else:
                yield from (Inline(part.kind, part.raw, run_format) for part in multiline_inlines(text))


def _mark_gaps_in_sentences(inlines: list[Inline]) -> None:
    """A wide gap ends a sentence, unless a small letter follows it."""
    next_character = ""
    for inline in reversed(inlines):
        if inline.name == "gap" and next_character.islower():
            inline.kind = "break"
        next_character = inline.text.lstrip()[:1] or next_character


def _has_own_format(inline: Inline) -> bool:
    """Whether an inline is text whose format shows, and would mean the same in a translation."""
    if not is_run_text(inline) or (inline.raw.script == "sup" and inline.text in _ORDINAL_ENDINGS):
        return False
    return bool(inline.text.strip() or inline.raw.emphases & _SEEN_ON_SPACES)


def _base_formats(inlines: list[Inline]) -> dict[Inline | None, RunFormat]:
    """The format of the text within each pair, by its `open`, and of the text outside them all, by None.

    It is the least emphasised format that has letters on the baseline, and among several the one with the most.
    """
    letters: dict[Inline | None, Counter[RunFormat]] = {}
    open_pairs: list[Inline | None] = [None]
    for inline in inlines:
        if inline.kind == "open":
            open_pairs.append(inline)
        elif inline.kind == "close":
            open_pairs.pop()
        elif is_run_text(inline):
            count = 0 if inline.raw.script else sum(map(str.isalpha, inline.text))
            letters.setdefault(open_pairs[-1], Counter())[inline.raw] += count
    return {pair: _plainest(counts) for pair, counts in letters.items()}


def _plainest(letters: Counter[RunFormat]) -> RunFormat:
    return min(letters, key=lambda one: (not letters[one], len(one.emphases), -letters[one]))


def _pair_formats(inlines: list[Inline]) -> tuple[list[Inline], dict[Inline, RunFormat]]:
    """Enclose well nested inlines in a pair for their base format, and each text of another format in one of its own.

    Returns the new inlines, and for each `open` the format of new text within it. The added codes have "" as `raw`.
    """
    bases = _base_formats(inlines)
    fallback = next(iter(bases.values()), PLAIN)
    outermost = Inline("open", "", "", "format")
    formats = {outermost: bases.get(None) or _without_emphasis(fallback)}
    result = [outermost]
    base_stack = [formats[outermost]]
    current = base_stack[-1]
    held: list[Inline] = []  # Spaces and points wait here, and join a pair only if its format goes on after them.
    for inline in [*inlines, Inline("close", "", "", "format")]:
        if inline.kind not in ("open", "close") and not _has_own_format(inline):
            held.append(inline)
            continue
        wanted = inline.raw if is_run_text(inline) else base_stack[-1]
        if wanted != current and current != base_stack[-1]:
            result.append(Inline("close", "", "", current.script or "format"))
        result += held
        held = []
        if wanted != current and wanted != base_stack[-1]:
            result.append(Inline("open", "", "", wanted.script or "format"))
            formats[result[-1]] = wanted
        result.append(inline)
        current = wanted
        if inline.kind == "open":
            formats[inline] = current = bases.get(inline, current)
            base_stack.append(current)
        elif inline.kind == "close" and len(base_stack) > 1:
            base_stack.pop()
            current = base_stack[-1]
    return result, formats


def _without_emphasis(run_format: RunFormat) -> RunFormat:
    """The format for words that a translation sets beside a link, where the original had none."""
    return PLAIN if run_format.emphases else run_format


def _apply_formats(translation: list[Inline], formats: dict[Inline, RunFormat]) -> Iterator[Inline]:
    """Give new text the format of the pair around it, and drop the codes that stood for formats."""
    stack: list[RunFormat] = []
    for inline in translation:
        if inline.kind == "open":
            stack.append(formats[inline])
        elif inline.kind == "close":
            stack.pop()
        if inline.raw is None:
            yield Inline("text", inline.text, stack[-1])
        elif inline.raw != "":
            yield inline
