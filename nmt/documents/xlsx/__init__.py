"""Excel workbooks. Only the XML of a sheet is edited, since a library that saves a workbook drops what it lacks."""

from nmt.documents.document import Document
from nmt.documents.office.package import OfficePackage
from nmt.documents.office.runs import PLAIN, translate_runs
from nmt.documents.parsing.xml_stream import any_attribute
from nmt.documents.tables.cells import ALREADY_FILLED, NO_TEXT, is_html, translate_cell
from nmt.documents.tables.columns import ColumnPlan, plan_columns
from nmt.documents.xlsx.layout import make_room, widen_table
from nmt.documents.xlsx.sheets import SheetCell, Worksheet
from nmt.documents.xlsx.strings import CellString, read_string
from nmt.errors import NmtError
from nmt.markup.inline import Inline

_MAX_CELL_LENGTH = 32_767  # Excel takes a file with a longer cell for damaged.


def rewrite(document: Document) -> bytes:
    """The workbook with the translations of the chosen columns in further ones, on each visible sheet."""
    package = OfficePackage(document.file)
    sheets = _read_sheets(document, package)
    plans = plan_columns(document, [sheet.sample for sheet in sheets])
    translations: dict[CellString, CellString] = {}  # Any number of cells can share one string.
    for sheet, plan in zip(sheets, plans, strict=True):
        if plan.targets and _fill_columns(document, sheet, plan, translations):
            make_room(sheet.root, plan, sheet.sample.width)
            package.replace(sheet.part, sheet.root)
            if plan.new_titles:
                _widen_tables(package, sheet, plan)
    return package.to_bytes()


def _widen_tables(package: OfficePackage, sheet: Worksheet, plan: ColumnPlan) -> None:
    for link in package.links(sheet.part):
        for table in package.parse(link.part, ("table",)) if link.kind == "table" else ():
            if widen_table(table, plan):
                package.replace(link.part, table)


def _read_sheets(document: Document, package: OfficePackage) -> list[Worksheet]:
    """The visible sheets that are not empty."""
    name = document.file.name
    workbook = package.main_part()
    links = package.links(workbook)
    parts = {link.id: link.part for link in links if link.kind == "worksheet"}
    if not parts or workbook.endswith(".bin"):
        raise NmtError(f"{name} is no Excel workbook with sheets in XML.", "Save it as .xlsx.")
    shared_strings = []
    for link in links:
        if link.kind == "sharedStrings":
            shared_strings = [read_string(name, item) for item in package.parse(link.part, ("si",))]

    sheets = []
    for entry in package.parse(workbook, ("sheet",)):
        part = parts.pop(any_attribute(entry, "id"), None)
        sheet_name = f"{name}, sheet {entry.get('name', '')[:40]!r}"
        if entry.get("state", "visible") != "visible":
            document.file.warn(f"{sheet_name} is left as it is, since it is hidden.")
        elif part and (rows := package.parse(part, ("row",))):
            sheets.append(Worksheet(package, part, sheet_name, rows, shared_strings))
    return [sheet for sheet in sheets if sheet.sample.rows]


def _fill_columns(
    document: Document, sheet: Worksheet, plan: ColumnPlan, translations: dict[CellString, CellString]
) -> bool:
    """Write the titles and the translations, and return whether there were any."""
    has_changed = False
    for row in sheet.rows():
        if row.number < plan.header_row:
            continue
        new_cells = {}
        for source, target in plan.targets.items():
            original = row.cells.get(source)
            if row.number == plan.header_row:
                if target in plan.new_titles:
                    new_cells[target] = CellString([Inline("text", plan.new_titles[target], PLAIN)]), original
            elif not original or not original.is_filled:
                continue
            elif target in row.cells and row.cells[target].is_filled:
                document.note(ALREADY_FILLED, row.number)
            elif translation := _translate(document, original, row.number, translations):
                new_cells[target] = translation, original
        if new_cells:
            sheet.write(row, new_cells)
            has_changed = True
    return has_changed


def _translate(
    document: Document, cell: SheetCell, row_number: int, translations: dict[CellString, CellString]
) -> CellString | None:
    """The translation of a cell, or None if it gets none."""
    string = cell.string
    if string is None or not string.is_text:
        document.note(NO_TEXT, row_number)
        return None
    if string not in translations:
        if len(string.text) > _MAX_CELL_LENGTH:
            translations[string] = string
        elif len(string.runs) == 1 or is_html(string.text):
            text = translate_cell(document, string.text, row_number)
            translations[string] = CellString([Inline("text", text, string.runs[0].raw)])
        else:
            translations[string] = CellString(translate_runs(document, string.runs, row_number) or string.runs)
    if len(translations[string].text) > _MAX_CELL_LENGTH:
        document.note(f"left empty because a cell holds only {_MAX_CELL_LENGTH:,} characters", row_number)
        return None
    return translations[string]
