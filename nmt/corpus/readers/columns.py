"""Which two columns of a table hold the text, and in which languages. Shared by every tabular format."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from nmt.corpus.readers.names import pair_in_name
from nmt.corpus.readers.part import Tags, Unit, Wanted, choose_languages
from nmt.documents.parsing.states import doubt_under, is_state, is_unknown
from nmt.errors import Argument, Message, NmtError
from nmt.text.inputs import InputFile
from nmt.text.languages import base_language, full_tag, known_language, language_named
from nmt.text.normalizing import normalize

Row = Sequence[str]

ROWS_SURVEYED = 200
MOST_COLUMNS = 1000  # later ones are not looked at
_HEADER_WITHIN = 20  # rows that are not empty
_SOURCE = {"source", "src", "original", "input", "msgid", "quelle", "quelltext", "ausgangstext"}
_TARGET = {"target", "tgt", "trg", "translation", "translated", "output", "reference", "ref", "msgstr"}
_TARGET |= {"ziel", "zieltext", "übersetzung", "traduction", "traducción"}
_FILLER = {"text", "texts", "string", "sentence", "sentences", "segment", "phrase", "phrases", "term", "word", "words"}
_CODE = re.compile(r"[A-Za-z]{2,3}([-_]\w+)*")
_ROW_NUMBER = {"id", "no", "sl", "sr", "sn"}  # titles that are also the codes of languages


class ColumnsError(NmtError):
    pass


@dataclass
class Layout:
    columns: tuple[int, int]
    tags: Tags = (None, None)
    header: int | None = None  # its place among the rows
    language_columns: tuple[int, int] | None = None  # where each row names its own languages
    states: Sequence[tuple[int, str]] = ()  # the place and title of each column that says whether a row is confirmed


def table_units(
    file: InputFile, rows: Iterator[Row], wanted: Wanted, skipped: Counter[str], *, delimited: bool = False
) -> Iterator[Unit]:
    """Read the pairs of a table that may have a title, a header and empty rows.

    In a `delimited` table a separator left bare inside the text shifts the cells, so rows that are too wide are
    skipped, unless the user vouches for the columns.
    """
    rows = (row[:MOST_COLUMNS] for row in rows if "".join(row).strip())
    sample = list(itertools.islice(rows, ROWS_SURVEYED))
    if not sample:
        return
    layout = find_header(file.name, sample, wanted) or _without_header(file.name, sample, wanted)
    start = 0 if layout.header is None else layout.header + 1
    header = sample[start - 1] if start else None
    if start > 1:
        skipped["above the header"] += start - 1
    width, usual = (len(header), len(sample)) if header else Counter(map(len, reversed(sample))).most_common(1)[0]
    if delimited and (width == 1 or (2 * usual < len(sample) and not wanted.columns)):
        raise NmtError(
            Message(
                f"{file.name} has one column, or no steady number of them. Separate source and target with a tab, or "
                "name their columns with ",
                Argument("columns"),
                ".",
            )
        )
    _tell_doubts(file, sample, layout, wanted)
    tell_unknown_states(file, sample[start:], layout, wanted)
    for row in itertools.chain(sample[start:], rows):
        if len(row) > width and delimited and not wanted.columns and "".join(row[width:]).strip():
            skipped["too many columns"] += 1
        elif row != header:
            yield unit_of(row, layout)


def unit_of(row: Row, layout: Layout) -> Unit:
    tags = layout.tags
    if layout.language_columns:
        first, second = (_cell(row, place).strip() or None for place in layout.language_columns)
        tags = first, second
    reason = ""
    for place, title in layout.states:
        if place not in layout.columns:
            reason = reason or doubt_under(title, _cell(row, place))
    return tags, _cell(row, layout.columns[0]), _cell(row, layout.columns[1]), reason


def state_columns(header: Row) -> list[tuple[int, str]]:
    return [(place, title) for place, title in enumerate(header) if is_state(title)]


def tell_unknown_states(file: InputFile, rows: Sequence[Row], layout: Layout, wanted: Wanted) -> None:
    for place, title in () if wanted.unconfirmed else layout.states:
        unknown = [repr(value[:30]) for value in dict.fromkeys(_column(rows, place)) if is_unknown(title, value)]
        if unknown and place not in layout.columns:
            file.warn(
                f"{file.name}: rows whose {title.strip()} is {' or '.join(unknown[:5])} are read as confirmed. "
                "If they are not, remove them, or mark them as Draft."
            )


def find_header(name: str, sample: Sequence[Row], wanted: Wanted) -> Layout | None:
    """The first row that names both columns alike, or else one such as `Source, English`, which may be a note."""
    doubtful = None
    for place, row in enumerate(sample[:_HEADER_WITHIN]):
        if _could_be_header(name, sample, place, wanted):
            layout = read_header(name, row[:MOST_COLUMNS], sample[place + 1 :], wanted)
            if layout:
                layout.header = place
                if all(layout.tags) or not any(layout.tags):
                    return layout
                doubtful = doubtful or layout
    return doubtful


def read_header(name: str, header: Row, below: Sequence[Row], wanted: Wanted) -> Layout | None:
    """The layout that these titles describe, if they describe one."""
    titles = [_title(cell, wanted) for cell in header]
    tags = [tag for _, tag in titles]
    roles = {role: place for place, (role, _) in reversed(list(enumerate(titles)))}
    asked = {base_language(tag) for tag in (wanted.source, wanted.target) if tag}
    for place, column in enumerate(_column(below, place) if tag else [] for place, tag in enumerate(tags)):
        # Numbers are in no language, and a "title" that repeats down its column is a value.
        labels = len(column) > 1 and (set(column) == {header[place].strip()} or _is_language(column))
        keys = tags[place] in _ROW_NUMBER - asked and len(header) > 2 and not any(" " in cell for cell in column)
        if labels or keys or (column and not any(map(str.isalpha, "".join(column)))):
            tags[place] = None
    places = [place for place, tag in enumerate(tags) if tag]
    if len(common := [place for place in places if known_language(tags[place] or "") or tags[place] in asked]) > 1:
        places = common  # a title such as "Male" or "Bench" is then rather a word than a rare language
    bilingual = len({full_tag(tags[place] or "") for place in places}) > 1

    if wanted.columns:
        numbered = all(word.isdecimal() for word in _chosen(wanted))
        columns = _find_columns(header, wanted)
        if not columns or (numbered and not bilingual and not {"source", "target"} <= roles.keys()):
            return None
    elif bilingual:
        original = tags[roles["source"]] if "source" in roles else (pair_in_name(name) or (None,))[0]
        first, second = choose_languages(name, [tags[place] or "" for place in places], wanted, original)
        columns = places[first], places[second]
    else:
        lone = places[0] if len(places) == 1 else None  # as in "English, Translation"
        source, target = roles.get("source", roles.get("text") if lone is None else lone), roles.get("target", lone)
        if source is None or target is None or source == target:
            return None
        columns = source, target
    layout = Layout(columns, (tags[columns[0]], tags[columns[1]]), states=state_columns(header))
    if {"source language", "target language"} <= roles.keys() and not any(layout.tags):
        order = -1 if columns == (roles.get("target"), roles.get("source")) else 1
        first, second = (roles["source language"], roles["target language"])[::order]
        layout.language_columns = first, second
    return layout


def no_columns(name: str, row: Row, wanted: Wanted) -> ColumnsError:
    shown = ", ".join(f"{number} {cell[:30]!r}" for number, cell in enumerate(row[:12], 1))
    problem = f"has no columns {wanted.columns}" if wanted.columns else "does not say which two columns hold the text"
    return ColumnsError(
        f"{name} {problem}. It has: {shown}.",
        Message("Name two by title or number, as in ", Argument("columns", "1,2"), "."),
    )


def _could_be_header(name: str, sample: Sequence[Row], place: int, wanted: Wanted) -> bool:
    """Short words such as `it, es` are a glossary's entry below other full rows, or against the stated languages."""
    cells = [cell.strip().lower() for cell in sample[place] if cell.strip()]
    stated = _stated_languages(name, wanted)
    codes = [column for column, cell in enumerate(sample[place]) if _is_language([cell.strip()])]
    if len(codes) > 1 and len(cells) > 3:  # as in "en, Good night., de, Gute Nacht.", where each row names its own
        repeated = any(all(_is_language([_cell(row, column).strip()]) for column in codes) for row in sample[:place])
        if repeated or sum(" " in cell and cell[-1] in ".?!" for cell in cells) > 1:
            return False
    if stated and all(len(cell) == 3 and known_language(cell) not in {None, "en", *stated} for cell in cells):
        return False
    return (
        not _below_full_row(sample, place)
        or len(stated.union(base_language(tag or "") for tag in (wanted.source, wanted.target)) & set(cells)) > 1
        or any(cell in ("en", "de", "fr") or (len(cell) > 3 and any(_title(cell, wanted))) for cell in cells)
    )


def _tell_doubts(file: InputFile, sample: Sequence[Row], layout: Layout, wanted: Wanted) -> None:
    """Titles are words too. Where a row could be either a header or a pair, say which it was taken for."""
    pairs = ([_cell(row, place).strip() for place in layout.columns] for row in sample[layout.header or 0 :])
    cells = next(filter(all, pairs), None)
    if cells is None:
        return
    row = f"{file.name}: the row {cells[0][:40]!r}, {cells[1][:40]!r}"
    if layout.header is None:
        if all(map(_is_short, cells)) and not wanted.lookup:
            titles = ",".join(cells)
            file.warn(Message(f"{row} is read as a pair. If it is the header, give ", Argument("columns", titles), "."))
        return
    familiar = {"en", *_stated_languages(file.name, wanted)}
    codes = all(len(cell) <= 3 and known_language(cell) not in {None, *familiar} for cell in cells)
    half = sum(map(bool, layout.tags)) == 1 and not any(_title(cell, wanted)[0] for cell in cells)
    if codes or (half and not wanted.columns) or (_below_full_row(sample, layout.header) and not wanted.columns):
        file.warn(f"{row} is read as the header. If it is a pair, add a first row that names the two languages.")


def _stated_languages(name: str, wanted: Wanted) -> set[str]:
    return {base_language(tag) for tag in (*wanted.given, *(pair_in_name(name) or ())) if tag}


def _below_full_row(sample: Sequence[Row], place: int) -> bool:
    return any(_filled(row) >= _filled(sample[place]) for row in sample[:place])


def _without_header(name: str, sample: Sequence[Row], wanted: Wanted) -> Layout:
    widest = max(sample, key=_filled)
    body = [row for row in sample if _filled(row) > 1] or sample
    values = [_column(body[1:] or body, place) for place in range(len(widest))]
    if wanted.columns:
        columns = _find_columns([""] * len(widest), wanted)
    else:
        texts = [place for place, column in enumerate(values) if 2 * len(column) >= len(body) - 1 and any(column)]
        labels = [place for place in texts if _is_language(values[place])] if len(texts) > 2 else []
        texts = [place for place in texts if place not in labels]
        for step in (1, -1) if len(labels) == 2 else ():  # each language stands before its text, or after it
            if all(place + step in texts and _is_text(values[place + step]) for place in labels):
                return Layout((labels[0] + step, labels[1] + step), language_columns=(labels[0], labels[1]))
        for doubtful in (lambda column: not _is_text(column), _is_boilerplate):
            texts = [place for place in texts if not doubtful(values[place])] if len(texts) > 2 else texts
        columns = (texts[0], texts[1]) if len(texts) == 2 else None
    if not columns:
        raise no_columns(name, widest, wanted)
    # A word above a column of numbers is a title, even though it is not one that we know.
    titled = any(
        len(column) > 1 and not _is_text(column) and _is_text([_cell(body[0], place)])
        for place, column in enumerate(values)
    )
    titled = titled or [cell for cell in body[0] if cell] in (["0", "1"], ["0", "1", "2"])  # as pandas writes them
    # Beside the name of a language, a word or two are the name of another.
    first = [_cell(body[0], place).strip() for place in columns]
    tags = familiar_language(first[0], name, wanted), familiar_language(first[1], name, wanted)
    if sum(map(bool, tags)) == 1 and all(map(_is_short, first)):
        return Layout(columns, tags, sample.index(body[0]), states=state_columns(body[0]))
    states = state_columns(body[0]) if wanted.columns or titled else []
    return Layout(columns, header=sample.index(body[0]) if titled or states else None, states=states)


def familiar_language(title: str, name: str, wanted: Wanted) -> str | None:
    """The language that a title spells, if it could hardly be a word instead."""
    codes = {"en", "fr", *_stated_languages(name, wanted)}
    familiar = known_language(title) if len(title) > 3 else base_language(title) in codes
    return _title(title, wanted)[1] if familiar else None


def _is_short(cell: str) -> bool:
    return 0 < len(cell) < 40 and cell.count(" ") < 3 and cell[-1] not in ".?!。？！؟।"


def _chosen(wanted: Wanted) -> list[str]:
    words = [normalize(word).casefold() for word in (wanted.columns or "").split(",")]
    if len(words) != 2 or not all(words) or words[0] == words[1]:
        raise NmtError(
            Message(Argument("columns"), f" is {wanted.columns!r}."),
            Message("Give two titles or numbers, as in ", Argument("columns", "2,3"), "."),
        )
    return words


def _find_columns(header: Row, wanted: Wanted) -> tuple[int, int] | None:
    titles = [normalize(cell).casefold() for cell in header]
    places = []
    for word in _chosen(wanted):
        named = [place for place, title in enumerate(titles) if word in (title, title.partition(".")[2])]
        if word.isdecimal() and len(word) < 9:
            named = [int(word) - 1] if 0 < int(word) <= len(titles) else []
        if not named:
            return None
        places.append(named[0])
    return places[0], places[1]


def _title(cell: str, wanted: Wanted) -> tuple[str | None, str | None]:
    """The role and the language in a title such as `en-US`, `sourceString`, `text_de` or `Target (German)`."""
    if len(cell) > 60:
        return None, None
    if re.fullmatch(r"translation\.[a-z]{2,3}([-_]\w+)?", cell):
        return None, full_tag(cell.partition(".")[2])
    cell = normalize(cell).lstrip("# ")
    asked = {full_tag(tag) for tag in (wanted.source, wanted.target) if tag}
    if known_language(cell) or full_tag(cell) in asked:
        return None, full_tag(cell)
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell).lower())
    roles = [role for role, names in (("source", _SOURCE), ("target", _TARGET)) if names.intersection(words)]
    if len(roles) > 1:
        return None, None
    role = roles[0] if roles else None
    rest = "-".join(word for word in words if word not in _SOURCE | _TARGET | _FILLER)
    if role and rest in ("lang", "language", "locale", "lang-code", "language-code"):
        return f"{role} language", None
    if rest not in _ROW_NUMBER and (known_language(rest) or rest in asked):
        return role, full_tag(rest)
    if rest and (rare := language_named(rest, tuple(sorted(asked)))):
        return role, rare
    return None if rest else role or ("text" if words else None), None


def _cell(row: Row, place: int) -> str:
    return row[place] if place < len(row) else ""


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _column(rows: Sequence[Row], place: int) -> list[str]:
    return [cell for row in rows if (cell := _cell(row, place).strip())]


def _is_text(column: list[str]) -> bool:
    return 2 * sum(any(map(str.isalpha, cell)) for cell in column) > len(column)


def _is_language(column: list[str]) -> bool:
    """Whether it holds a few codes of languages, over and over."""
    codes = [cell for cell in column if _CODE.fullmatch(cell) and known_language(cell)]
    return 2 * len(codes) > len(column) and (len(set(codes)) <= 2 or 2 * len(set(codes)) <= len(codes))


def _is_boilerplate(column: list[str]) -> bool:
    """Attributions, addresses and labels all begin alike."""
    return len(column) > 1 and len({cell[:8] for cell in column}) == 1
