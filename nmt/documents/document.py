"""The document that a format's module is given, through which it has its text translated."""

import bisect
import functools
import re
from array import array
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import groupby

from nmt.documents.matches import FROM_MEMORY, MatchKind, MatchLog, MemoryLookup
from nmt.documents.refilling import refill_pairs
from nmt.documents.rows import menu_cuts, with_cuts
from nmt.documents.segments import (
    Partners,
    SegmentKey,
    build_segment,
    has_letter,
    is_boundary,
    join_choices,
    repair_codes,
    segment_key,
    split_edges,
    tidy,
)
from nmt.documents.subscripts import join_scripts
from nmt.errors import Argument, Message, NmtError
from nmt.markup.inline import Inline, Segment, find_partners
from nmt.text.inputs import InputFile
from nmt.text.languages import base_language, differ_in_script, has_region, is_written_alike

FORBIDDEN_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_MAX_SEGMENTS = 1_000_000  # Each takes about a kilobyte, however short it is.
_MAX_REFERENCE_DIGITS = 100  # `html.unescape` fails on a number that Python refuses to convert.
_OVERLONG_REFERENCE = re.compile(f"&#[0-9]{{{_MAX_REFERENCE_DIGITS + 1}}}")

TOO_LONG = "longer than the catalogue allows"  # This note also counts as a problem.


@dataclass(slots=True)
class DistinctSegment:
    """A segment that is translated once, however often a document repeats it."""

    source: Segment
    line: int  # The segment first appears on this line of the file.
    translation: Segment | None = None


@dataclass
class Document:
    """The text of a file, and the segments that have been collected from it.

    A format rewrites a document at least twice. In the first pass `translate` only collects the segments, and returns
    its input. Once their translations have been filled in, it returns those.
    """

    file: InputFile
    kind: str  # This is the format's key in the registry.
    text: str  # An archive has none, and its format reads `file`.
    source: str | None
    target: str | None
    segments: dict[SegmentKey, DistinctSegment] = field(default_factory=dict)
    force_utf8: bool = False  # The result will be written as UTF-8, whatever encoding the document declares.
    memory_lookup: MemoryLookup | None = None
    columns: Sequence[str] = ()  # The user has named these columns of a table.
    existing: "Document | None" = None  # This catalogue is at the output, and its translations stay.
    linked_anchors: Collection[str] = ()  # Other files of a folder link to these fragments of this one.
    notes: dict[str, list[int]] = field(default_factory=dict)  # These are the lines of each note in the current pass.
    matches: MatchLog = field(default_factory=MatchLog)  # This too is for the current pass.

    def __post_init__(self) -> None:
        if reference := _OVERLONG_REFERENCE.search(self.text):
            line = self.line_at(reference.start())
            raise NmtError(
                f"{self.file.name}, line {line} has a character reference of more than {_MAX_REFERENCE_DIGITS} digits.",
                "Remove it.",
            )

    def translate(self, inlines: Sequence[Inline], line: int, *, counts_lines: bool = False) -> list[Inline]:
        """Translate the text among `inlines`. The markup comes back exactly once, and nested as well as before.

        A pair that held words still holds one. Translated text has no `raw`, and the format must escape it. The
        inlines begin on `line`. With `counts_lines`, every line end in them is also a line end of the file.
        """
        inlines, choice_parts = join_choices(inlines)
        cut = Inline("boundary", "", "")
        inlines = with_cuts(inlines, menu_cuts(inlines), cut)
        partners = find_partners(inlines)
        result: list[Inline] = []
        for are_boundaries, group in groupby(inlines, lambda inline: is_boundary(inline, partners)):
            run = list(group)
            first_line = line
            if counts_lines:
                first_word = next((index for index, inline in enumerate(run) if inline.text.strip()), 0)
                first_line += count_line_ends(run[:first_word])
                line += count_line_ends(run)
            result += run if are_boundaries else self._translate_run(run, partners, first_line)
        return [part for inline in result if inline is not cut for part in choice_parts.get(inline, [inline])]

    def note(self, what: str, line: int) -> None:
        """Count something that the user should know of, above all text that is left untranslated.

        `what` follows a number in the summary, as in "3 left for being locked". It must suit any number.
        """
        self.notes.setdefault(what, []).append(line)

    def line_at(self, offset: int) -> int:
        """The line on which a character of the text stands."""
        return bisect.bisect_left(self._line_ends, offset) + 1

    @functools.cached_property
    def _line_ends(self) -> Sequence[int]:
        return array("I", (line_end.start() for line_end in re.finditer("\n", self.text)))

    @contextmanager
    def merging_into(self, existing: InputFile) -> Iterator[None]:
        """Have any error say that the catalogue at the output is unharmed."""
        try:
            yield
        except NmtError as error:
            outcome = f"Cannot merge {self.file.name} into {existing.name}, which is left as it is. "
            raise NmtError(Message(outcome, error.problem), error.advice) from error

    def check_source(self, declared: str | None) -> None:
        """Warn of a file that declares a source language other than the model's."""
        if declared and self.source and base_language(declared) != base_language(self.source):
            self.file.warn(
                f"{self.file.name} says that its source is {declared[:20]}, and the model reads {self.source}. "
                "If the file is right, use another model."
            )

    def check_target(self, declared: str | None) -> None:
        """Refuse a file that declares a target language or script other than the model's."""
        if declared and self.target and not is_written_alike(declared, self.target):
            code = declared[:20]
            problem = f"{self.file.name} is for translations into {code}, and the model writes {self.target}."
            advice = Message("Use another model, or correct the language in the file.")
            if differ_in_script(declared, self.target) and not has_region(self.target):
                advice = Message(advice, " If you trained it on that script, give ", Argument("target", code), ".")
            raise NmtError(problem, advice)

    def _translate_run(self, run: list[Inline], partners: Partners, line: int) -> list[Inline]:
        """Translate the inlines between two boundaries."""
        leading, body, trailing = split_edges(run, partners)
        body, script_parts = join_scripts(body, partners)
        if not any(has_letter(inline) or inline.name == "choice" for inline in body):
            return run

        segment, markup_of_code = build_segment(body, partners)
        key = segment_key(segment)
        distinct = self.segments.setdefault(key, DistinctSegment(segment, line))
        if len(self.segments) > _MAX_SEGMENTS:
            raise NmtError(f"{self.file.name} has more than {_MAX_SEGMENTS:,} different texts.", "Split the document.")
        if distinct.translation is None:
            return run
        is_from_memory = any(inline.name == FROM_MEMORY for inline in distinct.translation)
        self.matches.kinds.append(MatchKind.ADAPTED if is_from_memory else MatchKind.NONE)
        if segment_key(tidy(distinct.translation)) == key:
            return run
        codes = [inline for inline in distinct.source if inline.kind != "text"]
        translation = repair_codes(distinct.translation, codes)
        if not any(inline.kind == "text" and inline.text.strip() for inline in translation):
            return run  # The text is better untranslated than gone.
        refilled = refill_pairs(translation)
        if refilled is None:
            self.note("left because the translation is too short to fill the markup", line)
            return run

        translated: list[Inline] = []
        for inline in refilled:
            if inline.kind == "text":
                translated.append(inline)
            else:
                for markup in markup_of_code[inline.raw]:
                    translated += script_parts.get(markup, [markup])
        return [*leading, *translated, *trailing]


def has_new_text(inlines: Iterable[Inline]) -> bool:
    """Whether `Document.translate` changed anything. If it did not, a format keeps the bytes that it had."""
    return any(inline.raw is None for inline in inlines)


def count_line_ends(inlines: Iterable[Inline]) -> int:
    """The number of line ends that these inlines have in the file."""
    return sum(inline.raw.count("\n") for inline in inlines)
