"""Finding a table's titles, the columns to translate, and the columns for their translations."""

import re
import statistics
from collections.abc import Collection, Sequence
from typing import NamedTuple

from nmt.documents.document import Document
from nmt.documents.tables.cells import is_text
from nmt.errors import Argument, Message, NmtError
from nmt.text.languages import base_language, known_language, language_name, standard_tag
from nmt.text.normalizing import normalize
from nmt.text.words import ALPHABETIC, is_letter

MAX_COLUMNS = 16_384  # This is Excel's own limit.
SAMPLE_ROWS = 200  # The columns are judged by this many rows that are not blank.

Cells = dict[int, str]  # These are the cells of a row that are not blank, by their columns, which count from 0.

_MAX_HEADER_ROW = 20  # The titles are among this many rows that are not blank.
_MAX_TITLE_WORDS = 4  # Most titles have no more words than this.
_MIN_UNSPACED_LETTERS = 4  # In Chinese or Japanese, this many letters are about two words.
_MAX_CODE_LENGTH = 3  # A longer title spells out the name of a language, or adds a region.
_POSITION = re.compile(r"[A-Za-z]{1,3}|[1-9][0-9]{0,4}")
_MAX_LISTED_COLUMNS = 30
_MAX_QUOTED_LENGTH = 30


class TableSample(NamedTuple):
    """The beginning of a file or of a sheet."""

    name: str  # Messages call the table this.
    rows: dict[int, Cells]  # These are the first rows that are not blank, by their numbers.
    width: int  # Nothing in the whole table stands beyond this many columns.


class ColumnPlan(NamedTuple):
    """Where the translations of a table go."""

    header_row: int  # This is the number of the row with the titles, or 0 if there is none.
    targets: dict[int, int]  # This maps each column to translate to the column for its translations.
    new_titles: Cells  # These are the titles of the added columns.


class _Choice(NamedTuple):
    """The columns to translate, by the names that the user gave them."""

    header_row: int
    columns: dict[str, int]


def column_letters(column: int) -> str:
    """What a spreadsheet calls a column: `A` for 0, and `AA` for 26."""
    before, last = divmod(column, 26)
    return (column_letters(before - 1) if before else "") + chr(ord("A") + last)


def column_index(letters: str) -> int:
    """The inverse of `column_letters`."""
    number = 0
    for letter in letters.upper():
        number = 26 * number + ord(letter) - ord("A") + 1
    return number - 1


def plan_columns(document: Document, tables: Sequence[TableSample]) -> list[ColumnPlan]:
    """A plan for each table of a file. Every column that the user has named must be in at least one of them."""
    if document.columns:
        choices = [_choose_named(document, table) for table in tables]
        for name in document.columns:
            if not any(name in choice.columns for choice in choices):
                raise _columns_error(f"{document.file.name} has no column {name[:_MAX_QUOTED_LENGTH]!r}.", tables)
    else:
        choices = [_choose_running_text(document, table) for table in tables]
        if not any(choice.columns for choice in choices):
            raise _columns_error(f"No column of {document.file.name} plainly holds running text.", tables)

    plans = []
    for table, choice in zip(tables, choices, strict=True):
        if not choice.columns:
            document.file.warn(f"{table.name} is left as it is, since it has no column to translate.")
        plans.append(_plan(document, table, choice))
    return plans


def _guess_header_row(table: TableSample) -> int:
    """The first row that is as wide as most, or else the one above it, if it looks like titles. Otherwise it is 0."""
    extents = {number: max(cells) + 1 for number, cells in table.rows.items()}
    if not extents:
        return 0
    usual_extent = statistics.median_high(extents.values())
    first_full = next(number for number, extent in extents.items() if extent >= usual_extent)
    for number in (first_full, first_full - 1):
        if 2 * extents.get(number, 0) > usual_extent and _are_titles(table.rows[number]):
            return number
    return 0


def _are_titles(cells: Cells) -> bool:
    """Whether a row has a few words in each cell, and no sentence. Years may be titles beside others."""
    values = [value.strip() for value in cells.values()]
    titles = [value for value in values if not (len(value) == 4 and value.isdecimal() and value[:2] in ("19", "20"))]
    if not titles or not all(is_text(title) or title in ("#", "%") for title in titles):
        return False
    has_sentence = any(title.count(" ") > 1 and title.endswith((".", "!")) for title in titles)
    return not has_sentence and statistics.median_low(len(title.split()) for title in titles) <= _MAX_TITLE_WORDS


def _comparable(title: str) -> str:
    return normalize(title).casefold()


def _columns_by_title(titles: Cells) -> dict[str, int]:
    """The first column with each title."""
    return {_comparable(title): column for column, title in reversed(titles.items())}


def _choose_named(document: Document, table: TableSample) -> _Choice:
    """A name is a title if one matches, since `id` and `sku` spell columns too, and otherwise a letter or a number."""
    names = document.columns
    header_row = _guess_header_row(table)
    columns = _find_columns(table, header_row, names)
    if missing := {_comparable(name) for name in names if name not in columns and not _is_short_position(name)}:
        for number in list(table.rows)[:_MAX_HEADER_ROW]:
            if missing <= _columns_by_title(table.rows[number]).keys():
                return _Choice(number, _find_columns(table, number, names))
    if header_row and columns and _columns_by_title(table.rows[header_row]).keys().isdisjoint(map(_comparable, names)):
        if _may_be_data(document, table, header_row, columns.values()):
            return _Choice(0, columns)
        document.file.warn(
            f"In {table.name}, line {header_row} is read as the titles. If it is data, add titles above."
        )
    return _Choice(header_row, columns)


def _may_be_data(document: Document, table: TableSample, header_row: int, columns: Collection[int]) -> bool:
    """Whether a first row such as `greeting,Good morning` must be translated, since nothing shows that it has titles.

    If it has them after all, the new column has a translated title, and nothing is lost.
    """
    [(first_row, titles), *rows] = table.rows.items()
    if header_row != first_row or not all(_is_running_text(titles.get(column, "")) for column in columns):
        return False
    heads_numbers = any(column in cells and not is_text(cells[column]) for _, cells in rows[:1] for column in titles)
    new_titles = {column: _target_title(document, titles[column], column) for column in columns}
    names_language = any(not title.startswith(titles[column].strip()) for column, title in new_titles.items())
    has_new_column = any(_comparable(title) in _columns_by_title(titles) for title in new_titles.values())
    return not (heads_numbers or names_language or has_new_column)


def _is_short_position(name: str) -> bool:
    """Whether a name is one letter or a small number, which any cell might happen to hold."""
    return bool(_POSITION.fullmatch(name)) and (len(name) == 1 or (name.isdecimal() and len(name) < 4))


def _find_columns(table: TableSample, header_row: int, names: Sequence[str]) -> dict[str, int]:
    by_title = _columns_by_title(table.rows.get(header_row, {}))
    columns = {}
    for name in names:
        if _comparable(name) in by_title:
            columns[name] = by_title[_comparable(name)]
        elif _POSITION.fullmatch(name):
            column = int(name) - 1 if name.isdecimal() else column_index(name)
            if column < table.width:
                columns[name] = column
    return columns


def _choose_running_text(document: Document, table: TableSample) -> _Choice:
    """The one column of running text, if there is any. The translations of an earlier run do not count."""
    header_row = _guess_header_row(table)
    titles = table.rows.get(header_row, {})
    values: dict[int, list[str]] = {}
    for number, cells in table.rows.items():
        if number > header_row:
            for column, value in cells.items():
                values.setdefault(column, []).append(value)
    texts = [column for column, cells in values.items() if 3 * sum(map(_is_running_text, cells)) >= len(cells)]
    target_titles = {_comparable(_target_title(document, title, column)) for column, title in titles.items()}
    texts = [column for column in texts if _comparable(titles.get(column, "")) not in target_titles]
    if len(texts) > 1:
        raise _columns_error(f"Several columns of {table.name} hold running text.", [table])
    if not texts:
        return _Choice(header_row, {})
    if _may_be_data(document, table, header_row, texts):
        header_row, titles = 0, {}
    description = _describe(texts[0], titles)
    document.file.warn(
        Message(
            f"In {table.name}, column {description} is translated, as the only one with running text. ",
            "Name others with ",
            Argument("columns"),
            ".",
        )
    )
    return _Choice(header_row, {description: texts[0]})


def _is_running_text(value: str) -> bool:
    """Whether a value is mostly letters, and has several words. An address or an identifier has no spaces."""
    letters = "".join(ALPHABETIC.findall(value))
    if 2 * len(letters) < len(value.strip()):
        return False
    if sum(not is_letter(letter) for letter in letters[:100]) >= _MIN_UNSPACED_LETTERS:
        return True
    return sum(map(is_text, value.split())) > 1


def _target_title(document: Document, title: str, column: int) -> str:
    """The title above a column's translations: `name_de` for `name` or `name_en`, and `German` for `English`."""
    title = title.strip() or column_letters(column)
    if not document.target:
        return f"{title}_translated"
    target = standard_tag(document.target)
    source = base_language(document.source or "")
    if source and source != base_language(target):
        if known_language(title) == source:
            is_code = len(title) <= _MAX_CODE_LENGTH or "-" in title or "_" in title
            return target if is_code else language_name(target)
        if title.lower().endswith((f"_{source}", f"-{source}", f".{source}", f" {source}")):
            return title[: -len(source)] + target
    return f"{title}_{target}"


def _plan(document: Document, table: TableSample, choice: _Choice) -> ColumnPlan:
    titles = table.rows.get(choice.header_row, {})
    sources = dict.fromkeys(choice.columns.values())
    unused = _columns_by_title({column: title for column, title in titles.items() if column not in sources})
    plan = ColumnPlan(choice.header_row, {}, {})
    for source in sources:
        title = _target_title(document, titles.get(source, ""), source)
        target = unused.pop(_comparable(title), None)
        if target is None:
            target = table.width + len(plan.new_titles)
            plan.new_titles[target] = title
        if target >= MAX_COLUMNS:
            raise NmtError(f"{table.name} would have more than {MAX_COLUMNS:,} columns.", "Remove some.")
        plan.targets[source] = target
    return plan


def _describe(column: int, cells: Cells) -> str:
    letters = column_letters(column)
    return f"{letters} {cells[column].strip()[:_MAX_QUOTED_LENGTH]!r}" if column in cells else letters


def _columns_error(problem: str, tables: Sequence[TableSample]) -> NmtError:
    """The error with the columns that there are to choose from, by their titles or else by their first values."""
    for table in tables[:_MAX_LISTED_COLUMNS]:
        cells = table.rows.get(_guess_header_row(table)) or max(table.rows.values(), key=len, default={})
        listing = [_describe(column, cells) for column in list(cells)[:_MAX_LISTED_COLUMNS]]
        if len(cells) > _MAX_LISTED_COLUMNS:
            listing.append("…")
        problem += f" {table.name if len(tables) > 1 else 'It'} has: {', '.join(listing) or 'nothing'}."
    return NmtError(problem, Message("Name a column by its title, letter or number with ", Argument("columns"), "."))
