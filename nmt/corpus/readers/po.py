"""Pairs from gettext catalogues."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from nmt.corpus.readers.names import language_in_name, pair_in_name
from nmt.corpus.readers.part import Tags, Unit, Wanted
from nmt.documents.parsing.po import Statement, parse, plural_forms, statements
from nmt.text.inputs import InputFile
from nmt.text.languages import base_language
from nmt.text.lines import LONGEST_LINE, too_long


def read_po(file: InputFile, wanted: Wanted, skipped: Counter[str]) -> Iterator[Unit]:
    tags = None
    for catalogue in _catalogues(file):
        if tags is None:
            tags = _languages(file, catalogue.metadata, wanted)
            rule = plural_forms(catalogue.metadata.get("Plural-Forms", ""))
            singular, plural = (rule[1], rule[5]) if rule else (0, 1)  # in Arabic they are not the first two
        for entry in filter(lambda entry: entry.msgid, catalogue):
            reason = "fuzzy" if entry.fuzzy else ""
            if entry.msgid_plural and any((forms := entry.msgstr_plural).values()):
                yield tags, entry.msgid, forms.get(singular, ""), reason
                if not reason or wanted.unconfirmed:  # a skipped entry counts once
                    yield tags, entry.msgid_plural, forms.get(plural, ""), reason
            else:
                yield tags, entry.msgid, entry.msgstr, reason


def _catalogues(file: InputFile) -> Iterator[Any]:
    some: list[Statement] = []
    size = 0
    for statement in statements(file):
        if size > 100_000 and some[-1].text.startswith("msgstr") and not statement.text.startswith("msgstr"):
            yield parse(file, some)
            some, size = [], 0
        some.append(statement)
        size += len(statement.text)
        if size > 2 * LONGEST_LINE:
            raise too_long(f"{file.name}, line {statement.start[0]}: an entry")
    yield parse(file, some)


def _languages(file: InputFile, header: dict[str, str], wanted: Wanted) -> Tags:
    """By gettext's convention the originals are English, unless the header, the name or the user says otherwise."""
    source, target = header.get("X-Source-Language") or None, header.get("Language") or None
    if pair_in_name(file.name):
        return source, target
    target = target or language_in_name(file.name)
    translated = {base_language(target or ""), *(wanted.catalogued if file.archive else ())}
    others = [tag for tag in wanted.given if tag and base_language(tag) not in translated]
    english = not others if target else not wanted.given[0]
    return source or ("en" if english and translated != {"en"} else None), target
