"""Finding the header of a table, and reading the table's schema from it."""

from collections.abc import Sequence

from nmt.corpus.readers.columns import (
    MAX_COLUMNS,
    Row,
    TableSchema,
    cell_at,
    column_values,
    count_filled,
    find_requested_columns,
    find_state_columns,
    has_letters,
    holds_language_codes,
    requested_column_names,
)
from nmt.corpus.readers.file_names import pair_in_name
from nmt.corpus.readers.languages import choose_languages
from nmt.corpus.readers.request import ReadRequest
from nmt.corpus.readers.titles import MAX_CODE_LENGTH, ROW_NUMBER_TITLES, parse_title, stated_languages
from nmt.text.languages import base_language, full_tag, known_language

_MAX_HEADER_ROW = 20  # The header is among this many rows, not counting empty ones.


def find_header(name: str, sample: Sequence[Row], request: ReadRequest) -> TableSchema | None:
    """The schema that the header of a table describes, or None if no row of the sample is a header.

    The header is the first row that names the languages of both text columns or of neither. A row that names only
    one, such as `Source, English`, may be a note, so it counts only if there is no better row.
    """
    fallback = None
    for index, row in enumerate(sample[:_MAX_HEADER_ROW]):
        if not _could_be_header(name, sample, index, request):
            continue
        schema = schema_from_header(name, row[:MAX_COLUMNS], sample[index + 1 :], request)
        if schema:
            schema.header_index = index
            if all(schema.languages) or not any(schema.languages):
                return schema
            fallback = fallback or schema
    return fallback


def is_below_full_row(sample: Sequence[Row], index: int) -> bool:
    """Whether an earlier row fills at least as many cells as this one, which a mere heading or note would not."""
    return any(count_filled(row) >= count_filled(sample[index]) for row in sample[:index])


def _could_be_header(name: str, sample: Sequence[Row], index: int, request: ReadRequest) -> bool:
    """Whether a row is worth trying as the header.

    Short words such as `it, es` are rather a glossary's entry if they stand below other full rows, or if they go
    against the stated languages.
    """
    cells = [cell.strip().lower() for cell in sample[index] if cell.strip()]
    if _is_pair_with_codes(sample, index, cells):
        return False
    stated = stated_languages(name, request)
    if stated and all(len(cell) == 3 and known_language(cell) not in {None, "en", *stated} for cell in cells):
        return False
    if not is_below_full_row(sample, index):
        return True

    expected = stated.union(base_language(tag or "") for tag in request.direction)
    if len(expected.intersection(cells)) > 1:
        return True
    return any(_is_clearly_a_title(cell, request) for cell in cells)


def _is_pair_with_codes(sample: Sequence[Row], index: int, cells: list[str]) -> bool:
    """Whether a row, whose filled `cells` are given, is a pair such as `en, Good night., de, Gute Nacht.`"""
    code_columns = [column for column, cell in enumerate(sample[index]) if holds_language_codes([cell.strip()])]
    if len(code_columns) < 2 or len(cells) < 4:
        return False
    for earlier_row in sample[:index]:
        if all(holds_language_codes([cell_at(earlier_row, column).strip()]) for column in code_columns):
            return True
    sentences = [cell for cell in cells if " " in cell and cell[-1] in ".?!"]
    return len(sentences) > 1


def _is_clearly_a_title(cell: str, request: ReadRequest) -> bool:
    """Whether a cell is one of the commonest codes, or a title that is too long to be a code."""
    if len(cell) <= MAX_CODE_LENGTH:
        return cell in ("en", "de", "fr")
    title = parse_title(cell, request)
    return bool(title.role or title.language)


def schema_from_header(name: str, header: Row, rows: Sequence[Row], request: ReadRequest) -> TableSchema | None:
    """The schema that these titles describe for the `rows` below them, or None if they describe none."""
    requested = {base_language(tag) for tag in request.direction if tag}
    roles: dict[str, int] = {}  # This holds the first column with each role.
    languages: dict[int, str] = {}  # This holds the language of each column whose title names one.
    for column, cell in enumerate(header):
        role, language = parse_title(cell, request)
        if role:
            roles.setdefault(role, column)
        if language and _could_be_in_language(language, header, column, rows, requested):
            languages[column] = language

    text_columns = _choose_text_columns(name, header, roles, languages, requested, request)
    if text_columns is None:
        return None
    first, second = text_columns
    schema = TableSchema(
        text_columns, (languages.get(first), languages.get(second)), state_columns=find_state_columns(header)
    )
    if "source language" in roles and "target language" in roles and not any(schema.languages):
        if text_columns == (roles.get("target"), roles.get("source")):
            schema.language_columns = roles["target language"], roles["source language"]
        else:
            schema.language_columns = roles["source language"], roles["target language"]
    return schema


def _could_be_in_language(language: str, header: Row, column: int, rows: Sequence[Row], requested: set[str]) -> bool:
    """Whether the values of a column bear out a title that seems to name their language."""
    values = column_values(rows, column)
    # A "title" that repeats down its column, or stands above other codes, is a value.
    if len(values) > 1 and (set(values) == {header[column].strip()} or holds_language_codes(values)):
        return False
    # A third column called `id` holds keys and not Indonesian, unless its values have several words.
    if language in ROW_NUMBER_TITLES - requested and len(header) > 2 and not any(" " in value for value in values):
        return False
    # Numbers are in no language.
    return not values or has_letters("".join(values))


def _choose_text_columns(
    name: str, header: Row, roles: dict[str, int], languages: dict[int, str], requested: set[str], request: ReadRequest
) -> tuple[int, int] | None:
    """The two text columns: those that the user named, or else those that their languages or their roles point to."""
    candidates = {column: tag for column, tag in languages.items() if known_language(tag) or tag in requested}
    # Beside two common languages, a title such as "Male" or "Bench" is rather a word than a rare language.
    if len(candidates) < 2:
        candidates = languages
    is_bilingual = len(set(map(full_tag, candidates.values()))) > 1

    if request.columns:
        # Numbers fit any row, so then the titles have to show that this row is a header.
        are_numbers = all(map(str.isdecimal, requested_column_names(request)))
        if are_numbers and not is_bilingual and not ("source" in roles and "target" in roles):
            return None
        return find_requested_columns(header, request)

    columns = list(candidates)
    if is_bilingual:
        original = languages.get(roles["source"]) if "source" in roles else _source_in_name(name)
        first, second = choose_languages(name, list(candidates.values()), request, original)
        return columns[first], columns[second]

    source, target = roles.get("source", roles.get("text")), roles.get("target")
    if len(columns) == 1:  # A single language takes whichever role is missing, as in `English, Translation`.
        source, target = roles.get("source", columns[0]), roles.get("target", columns[0])
    if source is None or target is None or source == target:
        return None
    return source, target


def _source_in_name(name: str) -> str | None:
    pair = pair_in_name(name)
    return pair[0] if pair else None
