"""gettext catalogues and templates. Only the empty translations, their flags and the header are rewritten."""

import itertools
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import polib

from nmt.documents.parsing.po import Statement, parse, plural_forms, statements
from nmt.documents.segments import Document, lines
from nmt.markup.arguments import BRACE_SIGNS, PRINTF_SIGNS, escape_stray_signs, number_arguments
from nmt.markup.inline import written
from nmt.text.languages import base_language, standard_tag

_MOST_FORMS = 10
_PLAIN_PERCENT = re.compile("java|qt.*|kde.*|sh|lisp|scheme|librep")  # formats in which `%%` is two signs

Edit = tuple[tuple[int, int], tuple[int, int], str]  # from and to, as a line and a column, and what comes there


def rewrite(document: Document) -> str:
    found = list(statements(document.file))
    catalogue, groups = parse(document.file, found), list(entries(found))
    end = "\n" if "\n" in document.text or "\r" not in document.text else "\r"
    rows = ["", *document.text.split(end)]
    header = _header(document, catalogue)
    rule = header.get("Plural-Forms", "")
    forms, count = plural_forms(rule) or [1, 0, *[1] * 198], re.search(r"nplurals\s*=\s*(\d+)", rule)

    edits: list[Edit] = []
    named = [group for group in groups if not _is_nameless(group)]
    for entry, group in zip((entry for entry in catalogue if entry.msgid), named, strict=True):
        comments = _comments(rows, group[0].start)
        flags = " ".join(rows[number] for number in comments if rows[number].lstrip().startswith("#,"))
        given = {"msgstr": entry.msgstr}
        originals = {"msgstr": entry.msgid}
        if entry.msgid_plural:
            numbers = range(min(int(count[1]) if count else 2, _MOST_FORMS))
            given = {f"msgstr[{form}]": entry.msgstr_plural.get(form, "") for form in numbers}
            originals = {f"msgstr[{form}]": _original(entry, form, forms) for form in numbers}
        if not all(given.values()):
            line = group[0].start[0]
            texts = (_field(key, given[key] or _translated(document, originals[key], flags, line)) for key in given)
            first = next(statement for statement in group if statement.text.startswith("msgstr"))
            edits += [] if entry.fuzzy else [_flag(rows, comments, group[0].start)]
            edits.append((first.start, group[-1].end, "\n".join(texts)))
    if header != catalogue.metadata:
        text = _field("msgstr", "".join(f"{key}: {value}\n" for key, value in header.items()))
        old = next((group[-1] for group in groups if group[0].text == 'msgid ""' and _is_nameless(group)), None)
        edits.append((old.start, old.end, text) if old else ((1, 0), (1, 0), f'msgid ""\n{text}\n\n'))

    starts = list(itertools.accumulate((len(row) + 1 for row in rows), initial=-1))
    output, position = list[str](), 0
    for (line, column), (last_line, last_column), text in sorted(edits, key=lambda edit: (edit[0], edit[2][0] != "m")):
        output += (
            document.text[position : starts[line] + column],
            text.replace("\n", "\r\n" if rows[1].endswith("\r") else end),
        )
        position = starts[last_line] + last_column
    return "".join([*output, document.text[position:]])


def entries(found: list[Statement]) -> Iterator[list[Statement]]:
    group: list[Statement] = []
    for statement in found:
        if group and group[-1].text.startswith("msgstr") and not statement.text.startswith("msgstr"):
            yield group
            group = []
        group += [] if statement.text.startswith("#") else [statement]
    if group:
        yield group


def _is_nameless(group: list[Statement]) -> bool:
    return any(statement.text == 'msgid ""' for statement in group)


def _header(document: Document, catalogue: Any) -> dict[str, str]:
    """The header with what a template leaves open: the language, its plurals and the charset."""
    header = dict(catalogue.metadata)
    language = header.get("Language", "").replace("LANGUAGE", "")
    begun = any(entry.msgstr or any(entry.msgstr_plural.values()) for entry in catalogue)
    if not begun and base_language(language) == base_language(document.source or "en") and document.target:
        language = ""  # a template that names the language of its originals
    document.check_target(language)
    if document.target and not language:
        header["Language"] = standard_tag(document.target, separator="_")
    needed = "Plural-Forms" in header or any(entry.msgid_plural for entry in catalogue)
    if needed and not (plural_forms(header.get("Plural-Forms", "")) and (language or begun)):
        header["Plural-Forms"] = _plural_rule(header.get("Language", ""))
    charset = header.get("Content-Type", "").partition("charset=")[2].strip()
    if document.in_utf8 or charset in ("", "CHARSET"):
        header["Content-Type"] = "text/plain; charset=UTF-8"
    return header


def _plural_rule(language: str) -> str:
    from babel import UnknownLocaleError
    from babel.messages.plurals import get_plural

    for locale in language, base_language(language):
        with suppress(UnknownLocaleError, ValueError, TypeError):
            return get_plural(locale).plural_forms
    return "nplurals=2; plural=(n != 1);"


def _original(entry: Any, form: int, forms: list[int]) -> str:
    """The singular is for the form of 1. Where that is also the form of 21, it must show the number."""
    texts = entry.msgid, entry.msgid_plural
    one, several = ({*PRINTF_SIGNS.findall(text), *BRACE_SIGNS.findall(text)} for text in texts)
    singular = form == forms[1] != forms[5] and (forms.count(form) < 3 or one == several)
    return entry.msgid if singular else entry.msgid_plural


def _translated(document: Document, original: str, flags: str, line: int) -> str:
    """In a format string, a sign that the model adds is escaped, and arguments that it reorders stay right."""
    text = written(document.remembered(original) or document.translate(list(lines(original)), line))
    kinds = re.findall(r"(?<![\w-])(?!no-)([\w+-]+)-format", flags)
    if text != original and kinds[:1] == ["java"] and "{" in original:  # where a lone apostrophe begins a quotation
        return original if re.search("'[{}]", original.replace("''", "")) else re.sub("'+", "''", text)
    if text == original or not kinds or _PLAIN_PERCENT.fullmatch(kinds[0]):
        return text
    if re.search(r"brace|csharp|c\+\+|rust", kinds[0]):
        return escape_stray_signs(text, original, BRACE_SIGNS)
    text = escape_stray_signs(text, original, PRINTF_SIGNS)
    return number_arguments(text, original, can_number=kinds[0] != "python")


def _field(keyword: str, text: str) -> str:
    strings = [f'"{polib.escape(part)}"' for part in re.findall(r".*\n|.+", text)]
    return f"{keyword} " + "\n".join(strings if len(strings) == 1 else ['""', *strings])


def _comments(rows: list[str], start: tuple[int, int]) -> range:
    """The lines between an entry and the one before it, which may be obsolete."""
    first = start[0]
    while first > 1 and not rows[start[0]][: start[1]].strip() and re.match(r"\s*(#(?!~)|$)", rows[first - 1]):
        first -= 1
    return range(first, start[0])


def _flag(rows: list[str], comments: range, start: tuple[int, int]) -> Edit:
    """gettext writes the flags after the other comments, but before the previous original (`#|`)."""
    for number in comments:
        if rows[number].startswith("#,"):
            return (number, 2), (number, 2), " fuzzy,"
        if rows[number].startswith("#|"):
            return (number, 0), (number, 0), "#, fuzzy\n"
    return start, start, "#, fuzzy\n"
