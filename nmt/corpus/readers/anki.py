"""Notes that Anki has exported as text. The first lines say how they are written, and which columns are metadata."""

import html
import itertools
import re
from collections import Counter
from collections.abc import Iterator

from nmt.corpus.readers.delimited import read_csv_rows
from nmt.corpus.readers.request import RawPair, ReadRequest
from nmt.corpus.readers.tables import read_table
from nmt.documents.parsing.inline_codes import markup_as_text
from nmt.markup import syntax
from nmt.text.inputs import InputFile

ANKI_HEADER = re.compile(r"\s*(#(separator|html|tags|columns|deck|notetype|guid|if matches)( column)?:.*\n+)+")

_SETTING = re.compile(r"#([^:\n]+):(.*)")
_SEPARATORS = {"tab": "\t", "comma": ",", "semicolon": ";", "space": " ", "pipe": "|", "colon": ":"}
_SOUND = r"\[sound:[^\]]*\]"
_CLOZE = r"\{\{c\d+::(?P<answer>.*?)(?:::[^{}]*)?\}\}"  # This matches `{{c1::answer::hint}}`.
_SOUND_OR_CLOZE = re.compile(f"{_SOUND}|{_CLOZE}")
_HTML_TAG = re.compile(syntax.TAG)


def read_anki(file: InputFile, request: ReadRequest, skipped: Counter[str]) -> Iterator[RawPair]:
    """The pairs in the fields of the notes."""
    header = ANKI_HEADER.match(file.sample())
    settings = dict(_SETTING.findall(header[0])) if header else {}
    separator_name = settings.get("separator") or "tab"
    separator = _SEPARATORS.get(separator_name.strip().lower(), separator_name[0])
    is_html = settings.get("html", "").strip() == "true"
    # A setting such as `#deck column:3` gives the number of a column that is not a field.
    metadata_columns = {number.strip() for key, number in settings.items() if key.endswith(" column")}

    titles = settings.get("columns", "").split(separator)
    notes = itertools.dropwhile(lambda row: not row or ANKI_HEADER.match(row[0] + "\n"), read_csv_rows(file, separator))
    rows = (
        ["" if str(number) in metadata_columns else _plain_text(cell, is_html) for number, cell in enumerate(row, 1)]
        for row in itertools.chain([titles], notes)
    )
    return read_table(file, rows, request, skipped)


def _plain_text(field: str, is_html: bool) -> str:
    """A field without its markup and its sounds. A cloze is replaced by its answer."""
    if is_html:
        field = html.unescape(_HTML_TAG.sub(lambda tag: markup_as_text(tag[0]), field))
    return _SOUND_OR_CLOZE.sub(lambda match: match["answer"] or "", field)
