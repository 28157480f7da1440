"""gettext catalogues and templates. Only the empty translations, their flags and the header are rewritten."""

import io
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import polib

from nmt.documents.document import Document
from nmt.documents.messages import MessageSyntax, singular_with_number, translate_message
from nmt.documents.messages.settings import LEFT_FOR_TRANSLATORS, why_not_text
from nmt.documents.parsing.po import Position, Statement, is_filled, line_offsets, read_entries
from nmt.documents.plurals import choose_source_forms, numbers_by_category
from nmt.documents.po_header import PoHeader, complete_header
from nmt.text.lines import MAX_LINE_LENGTH, too_long_error

_MAX_INDENTATION = 200  # An entry further to the right is taken to share its line with another.
_COMMENT_OR_BLANK = re.compile(r"\s*(#(?!~)|$)")  # A line with `#~` belongs to an obsolete entry.
_FORMAT_FLAG = re.compile(r"(?!no-|impossible-)(?:possible-)?(?P<name>[\w+-]+)-format")
_MAX_LENGTH_FLAG = re.compile(r"max-length:(?P<length>\d{1,9})")  # This flag and `read-only` are Weblate's.
_KDE_CREDITS = ("NAME OF TRANSLATORS", "EMAIL OF TRANSLATORS")


class _Edit(NamedTuple):
    """New text for the stretch between two positions."""

    start: Position
    end: Position
    text: str


class _Original(NamedTuple):
    """What a translation is made from."""

    text: str
    example: int | None = None  # A plural form is shown for this number.


def rewrite(document: Document) -> str:
    """The catalogue with its empty translations filled in and marked as fuzzy."""
    if document.text.find("\n") > MAX_LINE_LENGTH:  # The reader would end lines at CR, and the edits only at LF.
        raise too_long_error(f"{document.file.name}, line 1")
    separator = "\r" if "\r" in document.text and "\n" not in document.text else "\n"
    lines = ["", *document.text.split(separator)]  # The empty line makes the indices into line numbers.
    line_end = "\r\n" if lines[1].endswith("\r") else separator
    return _apply_edits(document.text, lines, _find_edits(document, lines), line_end)


def _find_edits(document: Document, lines: list[str]) -> Iterator[_Edit]:
    """All the edits, in the order of the file."""
    header = complete_header(document)
    if header.new_text and not header.statement:
        yield _Edit((1, 0), (1, 0), f'msgid ""\n{header.new_text}\n\n')
    for group, entry in read_entries(document.file):
        if entry is not None:
            yield from _translate_entry(document, entry, group, lines, header)
        elif header.new_text and group[-1] == header.statement:
            yield _Edit(group[-1].start, group[-1].end, header.new_text)


def _apply_edits(text: str, lines: list[str], edits: Iterable[_Edit], line_end: str) -> str:
    offsets = line_offsets(lines)
    output = io.StringIO()
    copied_up_to = 0
    for (start_line, start_column), (end_line, end_column), new_text in edits:
        output.write(text[copied_up_to : offsets[start_line] + start_column])
        output.write(new_text.replace("\n", line_end))
        copied_up_to = offsets[end_line] + end_column
    output.write(text[copied_up_to:])
    return output.getvalue()


def _format_statement(keyword: str, text: str) -> str:
    """A keyword with its string, which is broken after each line end as gettext does it."""
    strings = [f'"{polib.escape(line)}"' for line in re.findall(r".*\n|.+", text)]
    if len(strings) != 1:
        strings.insert(0, '""')
    return f"{keyword} " + "\n".join(strings)


def _translate_entry(
    document: Document, entry: Any, group: list[Statement], lines: list[str], header: PoHeader
) -> Iterator[_Edit]:
    """The edits that fill in an entry's empty translations and mark it as fuzzy."""
    line = group[0].line
    comments = _comment_lines(lines, group[0].start)
    flag_lines = (lines[number].lstrip()[2:] for number in comments if lines[number].lstrip().startswith(("#,", "#=")))
    flags = [flag.strip() for flag_line in flag_lines for flag in flag_line.split(",")]
    filled = {_keyword(statement): statement for statement in group if is_filled(statement)}
    keywords = list(header.numbers_by_form) if entry.msgid_plural else ["msgstr"]
    if all(keyword in filled for keyword in keywords):
        if "fuzzy" in flags:
            document.note("left for having a fuzzy translation", line)
        return
    if reason := _why_left(entry, flags):
        document.note(reason, line)
        return

    if "fuzzy" not in flags:
        yield _fuzzy_flag_edit(lines, comments, group[0].start)
        if filled:
            document.note("completed with a plural form, and so fuzzy and unused until reviewed", line)
    syntax = MessageSyntax(tuple(match["name"] for match in map(_FORMAT_FLAG.fullmatch, flags) if match))
    originals = _plural_originals(entry, header, syntax) if entry.msgid_plural else {"msgstr": _Original(entry.msgid)}
    translations = {
        keyword: translate_message(document, original.text, line, syntax, count=original.example)
        for keyword, original in originals.items()
        if keyword not in filled
    }
    for limit in filter(None, map(_MAX_LENGTH_FLAG.fullmatch, flags)):
        if max(map(len, translations.values())) > int(limit["length"]):
            document.note("longer than the catalogue allows", line)

    # A person's forms keep their spelling, even those beyond the header's number.
    statements = {keyword: _spelling(lines, statement) for keyword, statement in filled.items()}
    statements |= {keyword: _format_statement(keyword, text) for keyword, text in translations.items()}
    first = next(statement for statement in group if statement.is_translation)
    yield _Edit(first.start, group[-1].end, "\n".join(statements[keyword] for keyword in sorted(statements)))


def _keyword(statement: Statement) -> str:
    return statement.text.partition(" ")[0]


def _spelling(lines: list[str], statement: Statement) -> str:
    """A statement as the file has it."""
    (start_line, start_column), (end_line, end_column) = statement.start, statement.end
    if start_line == end_line:
        return lines[start_line][start_column:end_column]
    spelt = [lines[start_line][start_column:], *lines[start_line + 1 : end_line], lines[end_line][:end_column]]
    return "\n".join(line.removesuffix("\r") for line in spelt)


def _why_left(entry: Any, flags: list[str]) -> str | None:
    """The note under which an entry is counted if it must stay empty."""
    if "read-only" in flags:
        return "left for being read-only"
    if entry.msgctxt in _KDE_CREDITS:
        return LEFT_FOR_TRANSLATORS
    return why_not_text(entry.msgid)


def _plural_originals(entry: Any, header: PoHeader, syntax: MessageSyntax) -> dict[str, _Original]:
    """The original of each plural form. In any language, gettext's singular is for 1 alone, as it is in English."""
    numbered = singular_with_number(entry.msgid, entry.msgid_plural, syntax)
    texts = {"one": entry.msgid, "other": entry.msgid_plural}
    shows_number = {"one": numbered == entry.msgid, "other": True}
    originals = {}
    for form in choose_source_forms(shows_number, numbers_by_category("en"), header.numbers_by_form):
        text = texts[form.source_category]
        if numbered and form.example == 1 and form.source_category == "other":
            text = numbered
        originals[form.category] = _Original(text, form.example)
    return originals


def _comment_lines(lines: list[str], start: Position) -> range:
    """The numbers of the lines between the entry at `start` and the one before it, which may be obsolete."""
    line_number, column = start
    first = line_number
    begins_its_line = column <= _MAX_INDENTATION and not lines[line_number][:column].strip()
    while begins_its_line and first > 1 and _COMMENT_OR_BLANK.match(lines[first - 1]):
        first -= 1
    return range(first, line_number)


def _fuzzy_flag_edit(lines: list[str], comments: range, start: Position) -> _Edit:
    """The edit that adds `fuzzy`. gettext writes flags after other comments, but before the previous original."""
    for number in comments:
        if lines[number].startswith("#,"):
            after_marker = number, len("#,")
            return _Edit(after_marker, after_marker, " fuzzy,")
        if lines[number].startswith("#|"):
            return _Edit((number, 0), (number, 0), "#, fuzzy\n")
    return _Edit(start, start, "#, fuzzy\n")
