"""CSV and TSV, read back with Python's csv."""

import csv
import io
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nmt.errors import NmtError
from tests.documents.helpers import NOISE, always, careless, noisy, same, translated

SHOP = 'sku,name,price\nA-1,"Old frog, green",19.99\nB-2,Small toad,5\n'


def read(text, delimiter=","):
    return list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True))


@pytest.mark.parametrize("columns", [["name"], [" NAME"], ["b"], ["2"], ["name", "B"], []])
def test_a_column_is_named_by_its_title_its_letter_or_its_number(columns):
    expected = 'sku,name,price,name_de\nA-1,"Old frog, green",19.99,"OLD FROG, GREEN"\nB-2,Small toad,5,SMALL TOAD\n'
    assert translated("a.csv", SHOP, columns=columns) == expected


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("\ufeffid;name\r\n1,5;frog\r\n", "\ufeffid;name;name_de\r\n1,5;frog;FROG\r\n"),
        ("sep=|\nid|name\n1|frog", "sep=|\nid|name|name_de\n1|frog|FROG"),
        ("id,name\r1,frog\r\r2,\r", "id,name,name_de\r1,frog,FROG\r\r2,,\r"),
        ('"id","name"\n"1",""\n"2","a ""b"""\n', '"id","name","name_de"\n"1","",""\n"2","a ""b""","A ""B"""\n'),
        (
            "Our shop\nDate:,today\n\nid,name,n\n1,frog,2\n",
            "Our shop\nDate:,today\n\nid,name,n,name_de\n1,frog,2,FROG\n",
        ),
        ("id,name,n\n1,frog\n2,toad,3,4\n5\n", "id,name,n,,name_de\n1,frog,,,FROG\n2,toad,3,4,TOAD\n5,,,,\n"),
        ('id, name\n1, "a, b" \n', 'id, name,name_de\n1, "a, b" ,"A, B"\n'),
        ('name\n"a, b"\nc; d\ne\n', 'name,name_de\n"a, b","A, B"\nc; d,"C; D"\ne,E\n'),
        ('name,n\n"One.\r\n\r\nTwo.",1\r\n', 'name,n,name_de\n"One.\r\n\r\nTwo.",1,"ONE.\r\n\r\nTWO."\r\n'),
        ("name,Name_DE,n\nfrog,Frosch,1\ntoad, ,2\nnewt\n", "name,Name_DE,n\nfrog,Frosch,1\ntoad,TOAD,2\nnewt,NEWT\n"),
    ],
)
def test_all_but_the_new_cells_keeps_its_bytes(source, expected):
    assert translated("a.csv", source, columns=["name"]) == expected
    assert translated("a.csv", expected, always("other"), columns=["name"]) == expected


@pytest.mark.parametrize(
    ("title", "expected"), [("name_en", "name_de"), ("en", "de"), ("English", "German"), ("Garden", "Garden_de")]
)
def test_the_new_title_names_the_target_language(title, expected):
    assert read(translated("a.csv", f"id,{title}\n1,frog\n", columns=["2"]))[0] == ["id", title, expected]


def test_a_title_comes_before_a_letter_and_several_columns_come_in_the_order_asked():
    assert translated("a.csv", "b,a\nx,y\n", columns=["a", "b"]) == "b,a,a_de,b_de\nx,y,Y,X\n"


@pytest.mark.parametrize(("column", "expected"), [("2", 1), ("day", 0)])
def test_a_guess_at_the_titles_is_reported(column, expected):
    warnings = []
    translated("a.csv", "hello,Day\nbye,See you\n", columns=[column], warnings=warnings)
    assert warnings == ["In a.csv, line 1 is read as the titles. If it is data, add titles above."] * expected


def test_a_table_without_titles_gets_none():
    assert translated("a.csv", "1,old frog\n2,toad\n", columns=["2"]) == "1,old frog,OLD FROG\n2,toad,TOAD\n"


@pytest.mark.parametrize("columns", [[], ["B"]])
@pytest.mark.parametrize(
    ("source", "first_cell"),
    [
        ("hello,Good day\nbye,See you\n", "GOOD DAY"),
        ("id,Long text\n1,See you\n", "Long text_de"),
        ("key,Text en\nbye,See you\n", "Text de"),
        ("key,Long text,Long text_de\nbye,See you,\n", "Long text_de"),
    ],
)
def test_a_first_row_that_may_be_data_is_translated(source, first_cell, columns):
    assert read(translated("a.csv", source, columns=columns))[0][2:] == [first_cell]


def test_a_line_end_may_be_spelt_with_a_backslash():
    source = "text\nA frog.\\nA toad %s\n"
    assert read(translated("a.csv", source, columns=["text"]))[1][1] == r"A FROG.\nA TOAD %s"


def test_quotes_in_tsv_may_be_text():
    source = 'id\ttext\n1\t"Hi," he said\n2\ta 5" frog, green\n'
    expected = 'id\ttext\ttext_de\n1\t"Hi," he said\t"HI," HE SAID\n2\ta 5" frog, green\tA 5" FROG, GREEN\n'
    assert translated("a.tsv", source, columns=["text"]) == expected


@pytest.mark.parametrize("text", ["=1+1", "+a", "- a", "@a", "＝a", '"=a'])
def test_text_that_would_be_a_formula_stays_text(text):
    assert read(translated("a.csv", "name\nfrog\n", always(text), columns=["name"]))[1] == ["frog", f"'{text}"]


def test_numbers_dates_and_formulas_are_left_and_counted():
    values = ["-5", "1.5E+10", "2024-03-01T09:00:00Z", "1-Mar-24", "9:30 PM", "=SUM(A1:A2)", "=A1", "TRUE"]
    warnings = []
    result = translated("a.csv", "\n".join(["name", *values, "= is equal"]), columns=["name"], warnings=warnings)
    assert [row[1] for row in read(result)] == ["name_de", *[""] * 8, "'= IS EQUAL"]
    assert "8 left empty beside a number, a date or a formula (lines 2, 3," in warnings[0]


def test_html_in_a_cell_keeps_its_tags_and_its_new_text_is_escaped():
    source = 'body\n"<p class=""big"">old frog</p><style>p {}</style>"\n'
    result = read(translated("a.csv", source, always("a < b"), columns=["body"]))
    assert result[1][1] == '<p class="big">a &lt; b</p><style>p {}</style>'


def test_the_only_column_of_running_text_is_translated_with_a_warning():
    warnings = []
    source = "id,url,day,text\nab_1,http://a.org/b-c,5 May 2020,古い蛙です\n"
    once = translated("a.csv", source, always("old frog"), warnings=warnings)
    assert read(once)[1][4] == "old frog"
    assert warnings[0].startswith("In a.csv, column D 'text' is translated")
    assert translated("a.csv", once) == once


@pytest.mark.parametrize(
    ("source", "columns", "problem"),
    [
        (SHOP, ["nme"], "a.csv has no column 'nme'. It has: A 'sku', B 'name', C 'price'."),
        (SHOP, ["name", "4"], "a.csv has no column '4'."),
        ("a,b\nold frog,old toad\n", [], "Several columns of a.csv hold running text. It has: A 'a', B 'b'."),
        ("a,b\n1,2\n", [], "No column of a.csv plainly holds running text."),
        ("", ["name"], "It has: nothing."),
        ('name,n\nfrog,1\n"toad,2\n', ["name"], "a.csv, line 3: a quote is not closed"),
        ("name" + "," * 16_384, ["name"], "line 1 has more than 16,384 cells"),
    ],
    ids=range(7),
)
def test_an_unclear_table_is_refused(source, columns, problem):
    with pytest.raises(NmtError, match=re.escape(problem)):
        translated("a.csv", source, columns=columns)


CELLS = st.lists(st.sampled_from(["frog", " ", ",", ";", '"', "\n", "\r\n", "ü", "1", "-", "<b>a</b>"]), max_size=5)


@settings(max_examples=200, deadline=None, derandomize=True)
@given(
    st.lists(st.lists(CELLS.map("".join), min_size=3, max_size=3), max_size=4),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.just(same) | st.integers(0, 99).map(careless) | NOISE.map(noisy),
)
def test_whatever_a_model_writes_is_one_cell_and_no_formula(rows, delimiter, quoting, translate):
    rows = [["id", "name", "n"], *rows]
    output = io.StringIO()
    csv.writer(output, delimiter=delimiter, quoting=quoting).writerows(rows)
    name = "a.tsv" if delimiter == "\t" else "a.csv"
    result = read(translated(name, output.getvalue(), translate, columns=["name"]), delimiter)

    assert [row[:-1] for row in result] == rows
    assert result[0][-1] == "name_de"
    for _, source, _, translation in result[1:]:
        assert not translation.lstrip().startswith(tuple("=+-@"))
        assert bool(translation) == any(map(str.isalpha, source))
        if translation and translate is same:
            assert translation.removeprefix("'") == source
