"""Tables that one tool lays out in its own way: Wordfast's memories and Anki's notes."""

import html
import itertools
import re
from collections import Counter
from collections.abc import Iterator

from nmt.corpus.readers.columns import table_units
from nmt.corpus.readers.delimited import quoted_rows
from nmt.corpus.readers.part import Unit, Wanted
from nmt.documents.parsing.inline_codes import spacing
from nmt.markup import syntax
from nmt.text.inputs import InputFile

WORDFAST = re.compile(r"\s*%[^\t\n]*\t[^\t\n]*\t%?TU=", re.I)
ANKI = re.compile(r"\s*(#(separator|html|tags|columns|deck|notetype|guid|if matches)( column)?:.*\n+)+")

_WORDFAST_CODE = re.compile(r"&t[^;\s&]{1,3};|&'([0-9A-Fa-f]{2});")  # a tag or a tab (`&t9;`), or a byte
_ANKI_SEPARATORS = {"tab": "\t", "comma": ",", "semicolon": ";", "space": " ", "pipe": "|", "colon": ":"}
_ANKI_MEDIA = re.compile(r"\[sound:[^\]]*\]|\{\{c\d+::(.*?)(?:::[^{}]*)?\}\}")  # a cloze keeps its answer
_TAG = re.compile(syntax.TAG)


def read_wordfast(file: InputFile, wanted: Wanted, skipped: Counter[str]) -> Iterator[Unit]:
    """A row is a date, a user, a count, and then each side's language and text. An x in front marks a deletion."""

    def plain(code: re.Match[str]) -> str:
        return bytes.fromhex(code[1]).decode("cp1252", "replace") if code[1] else " " * (code[0] == "&t9;")

    for line in itertools.islice(filter(str.strip, file.lines()), 1, None):
        source_language, source, target_language, target = [*line.split("\t"), *[""] * 6][3:7]
        tags = source_language.strip() or None, target_language.strip() or None
        reason = "deleted" if line.startswith("x") else ""
        yield tags, _WORDFAST_CODE.sub(plain, source), _WORDFAST_CODE.sub(plain, target), reason


def read_anki(file: InputFile, wanted: Wanted, skipped: Counter[str]) -> Iterator[Unit]:
    """The first lines say how the notes are written, and which columns are no fields."""
    settings = dict(re.findall(r"#([^:\n]+):(.*)", found[0] if (found := ANKI.match(file.sample())) else ""))
    separator = settings.get("separator") or "tab"
    separator = _ANKI_SEPARATORS.get(separator.strip().lower(), separator[0])
    apart = {value.strip() for key, value in settings.items() if key.endswith(" column")}

    def plain(cell: str) -> str:
        if settings.get("html", "").strip() == "true":
            cell = html.unescape(_TAG.sub(lambda tag: spacing(tag[0]), cell))
        return _ANKI_MEDIA.sub(lambda found: found[1] or "", cell)

    notes = itertools.dropwhile(lambda row: not row or ANKI.match(row[0] + "\n"), quoted_rows(file, separator))
    rows = itertools.chain([settings.get("columns", "").split(separator)], notes)
    fields = (["" if str(place) in apart else plain(cell) for place, cell in enumerate(row, 1)] for row in rows)
    return table_units(file, fields, wanted, skipped)
