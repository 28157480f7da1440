"""gettext catalogues and templates. Only the empty translations, their flags and the header are rewritten."""

import itertools
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import polib

from nmt.documents.document import Document
from nmt.documents.parsing.po import Statement, parse_catalogue, plural_forms, read_statements
from nmt.documents.plain_text import multiline_inlines
from nmt.markup.arguments import BRACE_SIGNS, PRINTF_SIGNS, escape_stray_signs, number_arguments
from nmt.markup.inline import to_plain_text
from nmt.text.languages import base_language, standard_tag
from nmt.text.lines import MAX_LINE_LENGTH, too_long_error

_MAX_PLURAL_FORMS = 10
_MAX_INDENTATION = 200  # An entry further to the right is taken to share its line with another.
_ENGLISH_PLURAL_RULE = "nplurals=2; plural=(n != 1);"
_ENGLISH_FORM_OF_NUMBER = [0 if number == 1 else 1 for number in range(200)]

_FORMAT_FLAG = re.compile(r"(?<![\w+-])(?!no-)([\w+-]+)-format")
_FORMATS_WITH_PLAIN_PERCENT = re.compile("java|qt.*|kde.*|sh|lisp|scheme|librep")  # In these, `%%` is two signs.
_FORMATS_WITH_BRACES = re.compile(r"brace|csharp|c\+\+|rust")
_COMMENT_OR_BLANK = re.compile(r"\s*(#(?!~)|$)")  # A line with `#~` belongs to an obsolete entry.

Position = tuple[int, int]  # This is a line, counted from 1, and a column.


class _Edit(NamedTuple):
    """New text for the stretch between two positions."""

    start: Position
    end: Position
    text: str


class _PluralRule(NamedTuple):
    """How many plural forms a language has, and which form each number from 0 to 199 takes."""

    form_count: int
    form_of_number: list[int]


def rewrite(document: Document) -> str:
    """The catalogue with its empty translations filled in and marked as fuzzy."""
    if document.text.find("\n") > MAX_LINE_LENGTH:  # The reader would end lines at CR, and the edits only at LF.
        raise too_long_error(f"{document.file.name}, line 1")
    all_statements = list(read_statements(document.file))
    catalogue = parse_catalogue(document.file, all_statements)
    groups = list(group_by_entry(all_statements))
    separator = "\r" if "\r" in document.text and "\n" not in document.text else "\n"
    lines = ["", *document.text.split(separator)]  # The empty line makes the indices into line numbers.
    header = _complete_header(document, catalogue)
    plural_rule = _read_plural_rule(header.get("Plural-Forms", ""))

    edits: list[_Edit] = []
    entries = (entry for entry in catalogue if entry.msgid)
    message_groups = (group for group in groups if not has_empty_msgid(group))
    for entry, group in zip(entries, message_groups, strict=True):
        edits += _translate_entry(document, entry, group, lines, plural_rule)
    if header != catalogue.metadata:
        edits.append(_header_edit(header, groups))
    line_end = "\r\n" if lines[1].endswith("\r") else separator
    return _apply_edits(document.text, lines, edits, line_end)


def group_by_entry(all_statements: list[Statement]) -> Iterator[list[Statement]]:
    """The statements of each entry, without its comments."""
    group: list[Statement] = []
    for statement in all_statements:
        if group and is_msgstr(group[-1]) and not is_msgstr(statement):
            yield group
            group = []
        if not statement.text.startswith("#"):
            group.append(statement)
    if group:
        yield group


def is_msgstr(statement: Statement) -> bool:
    return statement.text.startswith("msgstr")


def has_empty_msgid(group: list[Statement]) -> bool:
    """Whether an entry has no original, as the header has none."""
    return any(statement.text == 'msgid ""' for statement in group)


def is_header(group: list[Statement]) -> bool:
    """Whether an entry has neither an original nor a context."""
    return group[0].text == 'msgid ""'


def has_translation(entry: Any) -> bool:
    """Whether one of polib's entries is translated in any of its forms."""
    return bool(entry.msgstr or any(entry.msgstr_plural.values()))


def line_offsets(lines: list[str]) -> list[int]:
    """The offset at which each line begins. `lines` has an empty line in front, which is not in the text."""
    return list(itertools.accumulate((len(line) + 1 for line in lines), initial=-1))


def _apply_edits(text: str, lines: list[str], edits: list[_Edit], line_end: str) -> str:
    offsets = line_offsets(lines)
    output: list[str] = []
    copied_up_to = 0
    # A new header and the flag of the first entry are inserted at the same position, and the header comes first.
    for edit in sorted(edits, key=lambda edit: (edit.start, not edit.text.startswith("msg"))):
        (start_line, start_column), (end_line, end_column) = edit.start, edit.end
        output.append(text[copied_up_to : offsets[start_line] + start_column])
        output.append(edit.text.replace("\n", line_end))
        copied_up_to = offsets[end_line] + end_column
    output.append(text[copied_up_to:])
    return "".join(output)


def _format_statement(keyword: str, text: str) -> str:
    """A keyword with its string, which is broken after each line end as gettext does it."""
    strings = [f'"{polib.escape(line)}"' for line in re.findall(r".*\n|.+", text)]
    if len(strings) != 1:
        strings.insert(0, '""')
    return f"{keyword} " + "\n".join(strings)


def _complete_header(document: Document, catalogue: Any) -> dict[str, str]:
    """The header with what a template leaves open filled in: the language, its plurals and the charset."""
    header = dict(catalogue.metadata)
    language = header.get("Language", "").replace("LANGUAGE", "")
    is_template = not any(map(has_translation, catalogue))
    if is_template and base_language(language) == base_language(document.source or "en") and document.target:
        language = ""  # The template names the language of its originals.
    document.check_target(language)
    if document.target and not language:
        header["Language"] = standard_tag(document.target, separator="_")

    if "Plural-Forms" in header or any(entry.msgid_plural for entry in catalogue):
        is_for_no_language = is_template and not language
        if is_for_no_language or not plural_forms(header.get("Plural-Forms", "")):
            header["Plural-Forms"] = _standard_plural_rule(header.get("Language", ""))

    charset = header.get("Content-Type", "").partition("charset=")[2].strip()
    if document.force_utf8 or charset in ("", "CHARSET"):
        header["Content-Type"] = "text/plain; charset=UTF-8"
    return header


def _header_edit(header: dict[str, str], groups: list[list[Statement]]) -> _Edit:
    """The edit that replaces the file's header, or adds one at the top."""
    msgstr = _format_statement("msgstr", "".join(f"{key}: {value}\n" for key, value in header.items()))
    for group in groups:
        if is_header(group):
            return _Edit(group[-1].start, group[-1].end, msgstr)
    return _Edit((1, 0), (1, 0), f'msgid ""\n{msgstr}\n\n')


def _standard_plural_rule(language: str) -> str:
    """The `Plural-Forms` header of a language, or that of English if Babel does not know the language."""
    from babel import UnknownLocaleError
    from babel.messages.plurals import get_plural

    for locale in language, base_language(language):
        with suppress(UnknownLocaleError, ValueError, TypeError):
            return get_plural(locale).plural_forms
    return _ENGLISH_PLURAL_RULE


def _read_plural_rule(rule: str) -> _PluralRule:
    """Parse a `Plural-Forms` header. Whatever it lacks is taken to be as in English."""
    match = re.search(r"nplurals\s*=\s*(\d{1,9})", rule)
    form_count = min(int(match[1]), _MAX_PLURAL_FORMS) if match else 2
    return _PluralRule(form_count, plural_forms(rule) or _ENGLISH_FORM_OF_NUMBER)


def _translate_entry(
    document: Document, entry: Any, group: list[Statement], lines: list[str], plural_rule: _PluralRule
) -> list[_Edit]:
    """The edits that fill in an entry's empty translations and mark it as fuzzy."""
    if entry.msgid_plural:
        forms = {f"msgstr[{form}]": form for form in range(plural_rule.form_count)}
        translations = {keyword: entry.msgstr_plural.get(form, "") for keyword, form in forms.items()}
        originals = {keyword: _original_for_form(entry, form, plural_rule) for keyword, form in forms.items()}
    else:
        translations = {"msgstr": entry.msgstr}
        originals = {"msgstr": entry.msgid}
    if all(translations.values()):
        return []

    start = group[0].start
    line_number, _ = start
    comments = _comment_lines(lines, start)
    flags = " ".join(lines[number] for number in comments if lines[number].lstrip().startswith("#,"))
    msgstrs = [
        _format_statement(keyword, translation or _translate_message(document, originals[keyword], flags, line_number))
        for keyword, translation in translations.items()
    ]
    first_msgstr = next(filter(is_msgstr, group))
    edits = [_Edit(first_msgstr.start, group[-1].end, "\n".join(msgstrs))]
    if not entry.fuzzy:
        edits.insert(0, _fuzzy_flag_edit(lines, comments, start))
    return edits


def _original_for_form(entry: Any, form: int, plural_rule: _PluralRule) -> str:
    """The singular or the plural original, whichever a plural form is translated from.

    The singular is for the form of 1. Where that is also the form of 21, the singular must show the number.
    """
    form_of_number = plural_rule.form_of_number
    if form != form_of_number[1] or form == form_of_number[5]:
        return entry.msgid_plural
    serves_larger_numbers = form_of_number.count(form) > 2  # Some languages use the singular for 0 and 1 alone.
    if serves_larger_numbers and _format_signs(entry.msgid) != _format_signs(entry.msgid_plural):
        return entry.msgid_plural
    return entry.msgid


def _format_signs(text: str) -> set[str]:
    return {*PRINTF_SIGNS.findall(text), *BRACE_SIGNS.findall(text)}


def _translate_message(document: Document, original: str, flags: str, line: int) -> str:
    inlines = document.memory_match(original) or document.translate(list(multiline_inlines(original)), line)
    translation = to_plain_text(inlines)
    format_flag = _FORMAT_FLAG.search(flags)
    if translation == original or not format_flag:
        return translation
    return _repair_format_string(translation, original, format_name=format_flag[1])


def _repair_format_string(translation: str, original: str, format_name: str) -> str:
    """Escape the signs that the model added to a format string, and keep right the arguments that it reordered."""
    if format_name == "java" and "{" in original:  # In a `MessageFormat`, a lone apostrophe begins a quotation.
        quotes_a_brace = re.search("'[{}]", original.replace("''", ""))
        return original if quotes_a_brace else re.sub("'+", "''", translation)
    if _FORMATS_WITH_PLAIN_PERCENT.fullmatch(format_name):
        return translation
    if _FORMATS_WITH_BRACES.search(format_name):
        return escape_stray_signs(translation, original, BRACE_SIGNS)
    translation = escape_stray_signs(translation, original, PRINTF_SIGNS)
    return number_arguments(translation, original, can_number=format_name != "python")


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
