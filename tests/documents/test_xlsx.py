"""Excel workbooks, read back with openpyxl."""

import datetime
import io
import re

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl.chart import BarChart, Reference
from openpyxl.styles import Font
from openpyxl.worksheet.table import Table

from nmt.errors import NmtError
from tests.documents.helpers import NOISE, always, backwards, careless, noisy, same, translated
from tests.documents.office import as_strict, changed_parts, excel_file, unzipped


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def saved(book):
    data = io.BytesIO()
    book.save(data)
    return data.getvalue()


def opened(data, **options):
    return openpyxl.load_workbook(io.BytesIO(data), **options)


def values(sheet):
    return [list(row) for row in sheet.iter_rows(values_only=True)]


def text_row(*texts, attributes=""):
    return f"<row {attributes}>" + "".join(f'<c t="inlineStr"><is><t>{text}</t></is></c>' for text in texts) + "</row>"


def test_only_the_sheet_changes_and_the_new_column_looks_like_its_original():
    book = workbook(Shop=[["Our shop"], [], ["name", "price"], ["old frog", 2], ["toad", "=B4*2"]])
    sheet = book["Shop"]
    sheet["A3"].font = Font(bold=True)
    sheet.column_dimensions["A"].width = 40
    sheet.column_dimensions.group("C", "Z", hidden=True)
    sheet.auto_filter.ref = "A3:B5"
    chart = BarChart()
    chart.add_data(Reference(sheet, 2, 4, 2, 5))
    sheet.add_chart(chart)
    source = saved(book)

    result = translated("a.xlsx", source, columns=["name"])
    assert changed_parts(source, result) == {"xl/worksheets/sheet1.xml"}
    sheet = opened(result, read_only=True)["Shop"]  # In this mode, openpyxl goes by the declared dimension.
    assert values(sheet)[2:] == [["name", "price", "name_de"], ["old frog", 2, "OLD FROG"], ["toad", "=B4*2", "TOAD"]]
    sheet = opened(result)["Shop"]
    assert [sheet[cell].font.bold for cell in ("C3", "C4")] == [True, False]
    assert (sheet.column_dimensions["C"].width, sheet.column_dimensions["C"].hidden) == (40, False)
    assert sheet.column_dimensions["D"].hidden
    assert sheet.auto_filter.ref == "A3:C5"
    assert translated("a.xlsx", result, always("other"), columns=["name"]) == result


def test_a_range_that_is_formatted_as_a_table_takes_in_the_new_column():
    book = workbook(Shop=[["name", "price"], ["old frog", 2], ["toad", 3]])
    book["Shop"].add_table(Table(displayName="Goods", ref="A1:B3"))
    table = opened(translated("a.xlsx", saved(book), columns=["name"]))["Shop"].tables["Goods"]
    assert table.ref == table.autoFilter.ref == "A1:C3"
    assert [(column.id, column.name) for column in table.tableColumns] == [(1, "name"), (2, "price"), (3, "name_de")]


def test_an_existing_column_keeps_its_cells_and_gets_the_missing_ones():
    rows = [["name_de", "name", "n"], ["Frosch", "frog", 1], [None, "toad", 2], ["=B4", "newt", 3], [" ", "eel", 4]]
    result = opened(translated("a.xlsx", saved(workbook(One=rows)), columns=["name"]))
    assert [row[0] for row in values(result["One"])] == ["name_de", "Frosch", "TOAD", "=B4", "EEL"]
    assert result["One"].max_column == 3


def test_numbers_dates_and_formulas_are_left_and_counted():
    rows = [["name"], [1.5], [datetime.date(2020, 5, 1)], ['="frog"'], [True], ["007"], ["frog"]]
    warnings = []
    result = opened(translated("a.xlsx", saved(workbook(One=rows)), columns=["name"], warnings=warnings))
    assert [row[1] for row in values(result["One"])] == ["name_de", None, None, None, None, None, "FROG"]
    assert "5 left empty beside a number" in warnings[0]


def test_each_visible_sheet_with_the_column_is_translated():
    rows = [["name"], ["frog"]]
    book = workbook(One=rows, Notes=[["note"], ["frog"]], Two=[["n", "name"], [1, "toad"]], Hidden=rows, Empty=[])
    book["Hidden"].sheet_state = "hidden"
    warnings = []
    result = opened(translated("a.xlsx", saved(book), columns=["name"], warnings=warnings))
    assert [values(sheet)[1:] for sheet in result] == [
        [["frog", "FROG"]],
        [["frog"]],
        [[1, "toad", "TOAD"]],
        [["frog"]],
        [],
    ]
    assert [re.search("'(.*)'", warning)[1] for warning in warnings] == ["Hidden", "Notes"]


def test_a_rich_string_keeps_its_formats_and_loses_its_phonetic_guide():
    rich = (
        '<r><t xml:space="preserve">an </t></r><r><rPr><b/></rPr><t>old</t></r><r><t xml:space="preserve"> frog</t></r>'
    )
    rows = text_row("name") + '<row><c t="s"><v>0</v></c></row>'
    source = excel_file(rows, f'<si>{rich}<rPh sb="0" eb="1"><t>x</t></rPh></si>')
    before, bold, after = opened(translated("a.xlsx", source, backwards), rich_text=True).active["B2"].value
    assert (before, bold.text, bold.font.b, after) == ("frog ", "old", True, " an")


def test_cells_need_not_state_their_places_and_merged_cells_cover_no_translation():
    rows = text_row("name", "note", attributes='r="2" spans="1:2"') + text_row("frog", "a")
    source = excel_file(rows, after='<mergeCells><mergeCell ref="B3:C3"/></mergeCells>')
    result = translated("a.xlsx", source, columns=["name"])
    assert values(opened(result).active)[1:] == [["name", "note", None, "name_de"], ["frog", "a", None, "FROG"]]
    assert b"spans" not in unzipped(result)["xl/sheet.xml"]
    assert b">FROG<" in unzipped(translated("a.xlsx", as_strict(source), columns=["name"]))["xl/sheet.xml"]


def test_excels_escapes_are_read_and_written():
    seen = []
    source = excel_file(text_row("name") + text_row("One._x000D_\nTw_x006F_."))
    xml = unzipped(translated("a.xlsx", source, always("_x0041_"), seen, columns=["A"]))["xl/sheet.xml"]
    assert seen == ["One.", "Two."]
    assert b">_x005F_x0041__x000D_\n_x005F_x0041_<" in xml


def test_a_translation_that_no_cell_can_hold_is_left_out_and_counted():
    warnings = []
    source = excel_file(text_row("name") + text_row("frog"))
    result = translated("a.xlsx", source, always("a" * 32_768), columns=["name"], warnings=warnings)
    assert values(opened(result).active)[1] == ["frog", None]
    assert "1 left empty because a cell holds only 32,767 characters (line 2)" in warnings[0]


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ('<row><c t="s"><v>7</v></c></row>', "a.xlsx, sheet 'One', row 2 is damaged: there is no shared string 7"),
        ('<row><c r="2B"/></row>', "'2B' names no cell"),
        ('<row r="x"/>', "'x' is no number"),
        ('<row><c r="XFD2"><v>1</v></c></row>', "would have more than 16,384 columns"),
    ],
)
def test_a_damaged_or_full_sheet_is_refused(row, problem):
    with pytest.raises(NmtError, match=re.escape(problem)):
        translated("a.xlsx", excel_file(text_row("name") + row), columns=["name"])


TEXTS = st.lists(st.sampled_from(["frog", " ", "\n", "&", "<b>a</b>", "ü", "-"]), max_size=4).map("".join)
CELLS = st.none() | st.integers(0, 9) | TEXTS.filter(str.strip)


@settings(max_examples=50, deadline=None, derandomize=True)
@given(
    st.lists(st.lists(CELLS, min_size=3, max_size=3), max_size=4),
    st.sampled_from([same, always("=1+1")]) | st.integers(0, 99).map(careless) | NOISE.map(noisy),
)
def test_whatever_a_model_writes_is_text_in_the_new_columns(rows, translate):
    source = saved(workbook(One=[["x", "y", "z"], *rows]))
    sheet = opened(translated("a.xlsx", source, translate, columns=["z", "x"]))["One"]
    assert [row[:3] for row in values(sheet)] == values(opened(source)["One"])
    assert values(sheet)[0][3:] == ["z_de", "x_de"]
    for x, _, z, z_de, x_de in sheet.iter_rows(min_row=2):
        for original, new in (x, x_de), (z, z_de):
            if not (isinstance(original.value, str) and any(map(str.isalpha, original.value))):
                assert new.value is None
            else:
                assert new.data_type == "s"
                assert translate is not same or new.value == original.value
