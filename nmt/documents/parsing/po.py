"""Parsing gettext catalogues. They are cut into statements here, and polib parses runs of those into entries."""

import gettext
import itertools
import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from nmt.errors import NmtError
from nmt.text.inputs import InputFile
from nmt.text.lines import MAX_LINE_LENGTH, too_long_error

_TOKEN = re.compile(
    r"(?P<keyword>(?:domain|msgctxt|msgid_plural|msgid)\b|msgstr\b(?:\s*\[\s*\d\s*\])?)"
    r'|"(?P<string>(?:[^"\\]++|\\.)*+)"'
    r"|(?P<comment>#.*)"
    r"|\S"  # Anything else is a syntax error.
)
# polib would leave escaped bytes as text. In Shift JIS, a plain letter may end the character that they begin.
_ESCAPED_BYTE = r"(?:[0-7]{1,3}|x[0-9a-fA-F]{2}|a)[@-\[\]-~]?"
_ESCAPE = re.compile(rf"\\(?:(?P<bytes>{_ESCAPED_BYTE}(?:\\{_ESCAPED_BYTE})*)|.)")

_ENTRIES_AT_ONCE = 1000
_PLURAL_NUMBERS = range(200)
_MAX_HEADER_LENGTH = 100_000  # polib takes quadratic time for a field of many lines.

Position = tuple[int, int]  # These are a line, counted from 1, and a column, counted from 0.


class Statement(NamedTuple):
    """A keyword with its whole string, rewritten as one line, and where it starts and ends in the file."""

    text: str
    start: Position
    end: Position

    @property
    def line(self) -> int:
        """The number of the line on which the statement starts."""
        return self.start[0]

    @property
    def is_translation(self) -> bool:
        return self.text.startswith("msgstr")


def read_statements(file: InputFile) -> Iterator[Statement]:
    """Yield each keyword with its whole string. gettext takes any layout, but polib only one statement to a line.

    Of the comments, some of which polib refuses, only the flag `fuzzy` is kept. Domains only group entries, so they
    are dropped.
    """
    # A statement is complete once the next keyword is met. So the file is read as if it began and ended with a domain.
    keyword = "domain"
    parts = [""]  # A keyword's string may be written in several parts.
    length = 0
    start = end = (0, 0)
    is_fuzzy = False
    for number, line in enumerate(itertools.chain(file.lines(), ["domain"]), 1):
        for token in _TOKEN.finditer(line):
            if comment := token["comment"]:
                if comment.startswith("#~"):  # An obsolete entry takes its flag with it.
                    is_fuzzy = False
                elif comment.startswith(("#,", "#=")) and "fuzzy" in comment:
                    is_fuzzy = True
            elif token["string"] is not None:
                parts.append(token["string"])
                length += len(parts[-1])
                end = number, token.end()
                if length > MAX_LINE_LENGTH:
                    raise too_long_error(f"{file.name}, line {number}: an entry")
            elif not token["keyword"]:
                raise _syntax_error(file, number)
            elif not parts:  # The previous keyword has no string.
                previous_line, _ = start
                raise _syntax_error(file, previous_line)
            else:
                if keyword != "domain":
                    string = "".join(parts)
                    yield Statement(f'{keyword} "{string}"', start, end)
                # The flag is held back until the next entry begins.
                if is_fuzzy and keyword.startswith(("msgstr", "domain")) and token[0] in ("msgctxt", "msgid"):
                    yield Statement("#, fuzzy", (number, 0), (number, 0))
                    is_fuzzy = False
                keyword = "".join(token[0].split())
                parts = []
                length = 0
                start = number, token.start()


def group_by_entry(statements: Iterable[Statement]) -> Iterator[list[Statement]]:
    """The statements of each entry, without its comments."""
    group: list[Statement] = []
    for statement in statements:
        if group and group[-1].is_translation and not statement.is_translation:
            yield group
            group = []
        if not statement.text.startswith("#"):
            group.append(statement)
    if group:
        yield group


def has_empty_msgid(group: list[Statement]) -> bool:
    """Whether an entry has no original, as the header has none."""
    return any(statement.text == 'msgid ""' for statement in group)


def is_header(group: list[Statement]) -> bool:
    """Whether an entry has neither an original nor a context."""
    return group[0].text == 'msgid ""'


def read_entries(file: InputFile) -> Iterator[tuple[list[Statement], Any]]:
    """The statements of each entry, with polib's entry, which is None if there is no original.

    polib takes much memory, so it gets a few entries at a time.
    """
    groups = group_by_entry(read_statements(file))
    while chunk := list(itertools.islice(groups, _ENTRIES_AT_ONCE)):
        catalogue = parse_catalogue(file, [statement for group in chunk for statement in group])
        entries = (entry for entry in catalogue if entry.msgid)
        for group in chunk:
            yield group, None if has_empty_msgid(group) else next(entries)


def is_filled(statement: Statement) -> bool:
    """Whether a statement is a translation that is not empty."""
    return statement.is_translation and statement.text.partition(" ")[2] != '""'


def line_offsets(lines: list[str]) -> Sequence[int]:
    """The offset at which each line begins. `lines` has an empty line in front, which is not in the text."""
    return array("q", itertools.accumulate((len(line) + 1 for line in lines), initial=-1))


def parse_catalogue(file: InputFile, chunk: list[Statement]) -> Any:
    """polib's catalogue for a run of the file's statements, which must make up whole entries."""
    import polib

    charset = (file.declared_encoding or "CHARSET").replace(
        "CHARSET", "utf-8"
    )  # A template has this word for its charset.

    def decode_bytes(escape: re.Match[str]) -> str:
        if not escape["bytes"]:
            return escape[0]
        try:
            raw = escape[0].encode().decode("unicode_escape").encode("latin-1")
            return polib.escape(raw.decode(charset))
        except (ValueError, LookupError):
            problem = f"{file.name}: the escapes {escape[0][:40]} spell no text in its charset."
            raise NmtError(problem, "Correct `charset=` in its header.") from None

    if chunk and not chunk[-1].is_translation:
        raise _syntax_error(file, chunk[-1].line)
    _check_header_length(file, chunk)
    # The first line is empty, so that polib cannot take the text for the name of a file.
    text = "\n".join(["", *(statement.text for statement in chunk), ""])
    try:
        return polib.pofile(_ESCAPE.sub(decode_bytes, text), encoding="utf-8")
    except (OSError, ValueError, IndexError) as error:
        raise _syntax_error(file, _statement_at_fault(chunk, error).line) from error


def _check_header_length(file: InputFile, chunk: list[Statement]) -> None:
    for previous, statement in itertools.pairwise(chunk):
        if previous.text == 'msgid ""' and len(statement.text) > _MAX_HEADER_LENGTH:
            problem = (
                f"{file.name}, line {statement.line}: the header is longer than {_MAX_HEADER_LENGTH:,} characters."
            )
            raise NmtError(problem, "Shorten it.")


def _statement_at_fault(chunk: list[Statement], polib_error: Exception) -> Statement:
    """The statement on the line that polib complains of, or the last one if polib names no line."""
    match = re.search(r"line (\d+)", str(polib_error))
    if not match:
        return chunk[-1]
    index = int(match[1]) - 2  # polib counts from 1, and its first line is the empty one.
    return chunk[min(index, len(chunk) - 1)]


def _syntax_error(file: InputFile, line: int) -> NmtError:
    return NmtError(f"{file.name}, line {line} is not valid in a PO file.", "`msgfmt --check` says what is wrong.")


def plural_forms(rule: str) -> list[int] | None:
    """The form that a `Plural-Forms` header gives each number from 0 to 199, or None if the header holds no rule."""
    expression = rule.partition("plural=")[2].partition(";")[0]
    try:
        form_of = gettext.c2py(expression)  # This accepts nothing but arithmetic.
        return [int(form_of(number)) for number in _PLURAL_NUMBERS]
    except (ValueError, ArithmeticError, SyntaxError):
        return None
