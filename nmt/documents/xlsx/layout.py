"""What a sheet says about its columns outside its rows: their extent, their widths, its filter and its tables."""

import re
import string

from lxml import etree

from nmt.documents.office.package import discard, namespace_of
from nmt.documents.parsing.xml_stream import Element, child, children
from nmt.documents.tables.columns import MAX_COLUMNS, ColumnPlan, column_index, column_letters
from nmt.documents.xlsx.strings import escape_string

_RANGE = re.compile("(?P<start>[A-Z]{1,3}[0-9]{1,7}):(?P<column>[A-Z]{1,3})(?P<row>[0-9]{1,7})")
_LONE_CELL = re.compile("[A-Z]{1,3}[0-9]{1,7}")


def merged_width(sheet: Element) -> int:
    """The number of columns that merged cells reach over, and in which a new cell might be covered.

    A heading that is merged over the whole width of the sheet does not count.
    """
    merges = child(sheet, "mergeCells")
    ranges = (
        [] if merges is None else [_RANGE.fullmatch(merge.get("ref", "")) for merge in children(merges, "mergeCell")]
    )
    widths = [column_index(match["column"]) + 1 for match in ranges if match]
    return max((width for width in widths if width < MAX_COLUMNS), default=0)


def make_room(sheet: Element, plan: ColumnPlan, old_width: int) -> None:
    """Have the sheet's dimension and its filter take in the new columns, and make each as wide as its original."""
    if not plan.new_titles:
        return
    last_column = max(plan.new_titles)
    for name in ("dimension", "autoFilter"):
        element = child(sheet, name)
        reference = "" if element is None else element.get("ref", "")
        match = _RANGE.fullmatch(f"{reference}:{reference}" if _LONE_CELL.fullmatch(reference) else reference)
        min_column = old_width - 1 if name == "autoFilter" else 0  # A filter that stops short is meant to.
        if match and min_column <= column_index(match["column"]) < last_column:
            element.set("ref", f"{match['start']}:{column_letters(last_column)}{match['row']}")

    if (columns := child(sheet, "cols")) is not None:
        _copy_widths(columns, {target: source for source, target in plan.targets.items() if target in plan.new_titles})


def widen_table(table: Element, plan: ColumnPlan) -> bool:
    """Have a range that is formatted as a table take in the new columns beside it, so that they are sorted with it."""
    extent, columns = _RANGE.fullmatch(table.get("ref", "")), child(table, "tableColumns")
    if not extent or columns is None or column_index(extent["column"]) + 1 != min(plan.new_titles):
        return False
    # The names of a table's columns must be the titles in its first row, and a query would not know a new one.
    starts_at_titles = extent["start"].lstrip(string.ascii_uppercase) == str(plan.header_row)
    if not starts_at_titles or table.get("headerRowCount") == "0" or table.get("tableType", "worksheet") != "worksheet":
        return False

    old_columns = children(columns, "tableColumn")
    last_id = max((_bound(column, "id") + 1 for column in old_columns), default=0)
    for number, (_, title) in enumerate(sorted(plan.new_titles.items()), last_id + 1):
        name = escape_string(title).replace("\n", "_x000A_")
        etree.SubElement(columns, namespace_of(columns) + "tableColumn", id=str(number), name=name)
    columns.set("count", str(len(old_columns) + len(plan.new_titles)))
    for element in (table, child(table, "autoFilter")):
        if element is not None and (match := _RANGE.fullmatch(element.get("ref", ""))):
            element.set("ref", f"{match['start']}:{column_letters(max(plan.new_titles))}{match['row']}")
    return True


def _copy_widths(columns: Element, sources: dict[int, int]) -> None:
    """Give the new columns, which are neighbours, the settings of their `sources` in place of those that they had."""
    spans = [(_bound(span, "min"), _bound(span, "max"), span) for span in children(columns, "col")]
    first_new, last_new = min(sources), max(sources)
    before = [(first, min(last, first_new - 1), span) for first, last, span in spans if first < first_new]
    after = [(max(first, last_new + 1), last, span) for first, last, span in spans if last > last_new]
    new = []
    for target, source in sources.items():
        model = next((span for first, last, span in spans if first <= source <= last), None)
        if model is not None:
            new.append((target, target, model))
    for first, last, span in [*before, *new, *after]:
        etree.SubElement(columns, span.tag, {**span.attrib, "min": str(first + 1), "max": str(last + 1)})
    for _, _, span in spans:
        discard(span)
    if not (before or after):
        discard(columns)  # The element must not be empty.


def _bound(span: Element, name: str) -> int:
    """The first or the last column of a `col`, counted from 0."""
    value = span.get(name, "")
    return int(value) - 1 if value.isdecimal() and len(value) <= len(str(MAX_COLUMNS)) else -1
