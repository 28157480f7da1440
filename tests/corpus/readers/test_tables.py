import json
from pathlib import Path

import pytest

from nmt.errors import NmtError
from tests.corpus.readers.helpers import PAIRS, parquet, read, table, workbook

NUMBERED = [(number, en, de, "a note") for number, (en, de) in enumerate(PAIRS)]


@pytest.mark.parametrize(
    ("titles", "languages"),
    [
        ("id,en,de,note", "en-de"),
        ("No,English (US),Deutsch,note", "en-de"),
        ("en_id,text_en,de_text,en_note", "en-de"),
        ("#,Source (EN-GB),Target (de),Source file", "en-de"),
        ("key,sourceString,targetString,comment", "None-None"),
        ("id,English,Translation,comment", "en-None"),
        ("id,text,translation,comment", "None-None"),
    ],
)
def test_columns_are_found_by_their_titles(titles, languages):
    rows = [titles.split(","), *NUMBERED]
    assert read({"a.csv": table(rows)}) == (PAIRS, languages, {})
    records = [dict(zip(rows[0], row, strict=True)) for row in NUMBERED]
    assert read({"a.json": json.dumps(records)}) == read({"a.parquet": parquet(records)}) == (PAIRS, languages, {})


def test_roles_outrank_the_order_of_columns():
    assert read({"a.csv": "target,source\neins,one\n"})[0] == [("one", "eins")]


def test_id_is_indonesian_where_it_holds_text():
    assert read({"a.csv": "id,en\nsatu,one\n"})[1] == "id-en"


@pytest.mark.parametrize("separator", ",;\t|")
def test_titles_empty_rows_and_repeated_headers_are_passed_over(separator):
    header = ("", "en", "de")
    rows = [("Our glossary, 2024",), ("Exported:", "May"), (), header, ("", "", "")]
    rows += [("", *pair) for pair in PAIRS] + [header]
    expected = PAIRS, "en-de", {"above the header": 2}
    assert read({"a.csv": table(rows, delimiter=separator)}) == read({"a.xlsx": workbook(Terms=rows)}) == expected


@pytest.mark.parametrize("start", ["Title,Terms\n\nen,de", "Source,English\nTarget,German\nen,de", "0,1", "en , de"])
def test_notes_as_wide_as_the_table_and_padding_are_not_pairs(start):
    assert read({"a.csv": start + '\n"one, two" , "eins "" , zwei" \n'})[0] == [("one, two", 'eins " , zwei')]


def test_excels_separator_line_is_obeyed():
    assert read({"a.csv": "sep=,\none; two,eins; zwei\n"})[0] == [("one; two", "eins; zwei")]


def test_short_words_in_a_glossary_are_not_a_header():
    assert read({"a.tsv": "I\tich\nit\tes\nis\tist\n"})[0] == [("I", "ich"), ("it", "es"), ("is", "ist")]


@pytest.mark.parametrize(
    "name", ["terms.en-de.tsv", "en_US-de_DE.txt", "English to German.tsv", "en2de.tsv", "c.en-de"]
)
def test_without_a_header_numbers_and_attributions_are_left_out(name):
    content = "".join(f"{n}\t{en}\t{de}\tCC-BY 2.0 #{n}\n" for n, (en, de) in enumerate(PAIRS))
    assert read({name: content}) == (PAIRS, "en-de", {})


def test_columns_that_cannot_be_told_apart_are_listed_and_can_be_chosen():
    rows = [("Topic", "Ours", "Theirs"), ("greeting", "Hello", "Hallo"), ("fruit", "Apple", "Apfel")]
    records = [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]
    for files in ({"a.csv": table(rows)}, {"a.xlsx": workbook(A=rows)}, {"a.json": json.dumps(records)}):
        with pytest.raises(NmtError, match=r"2 'Ours'.*--columns"):
            read(files)
        assert read(files, columns="theirs, Ours")[0] == [("Hallo", "Hello"), ("Apfel", "Apple")]
        assert read(files, columns="2,3")[0][-2:] == [("Hello", "Hallo"), ("Apple", "Apfel")]
        for wrong in ("Ours,Yours", "2,9", "0,1", "2", "2,2"):
            with pytest.raises(NmtError, match="--columns"):
                read(files, columns=wrong)


def test_rows_that_name_their_languages_are_turned_or_skipped():
    content = "src_lang,tgt_lang,source,target\nen,de,one,eins\nde,en,zwei,two\nen,fr,three,trois\n"
    assert read({"a.csv": content}) == ([("one", "eins"), ("two", "zwei")], "en-de", {"other languages": 1})


def test_a_bare_separator_never_shifts_text_into_the_wrong_side():
    content = "en,de\nYes, please,Ja bitte\nNo, thanks,Nein danke\none,eins\n"
    assert read({"a.csv": content}) == ([("one", "eins")], "en-de", {"too many columns": 2})


def test_a_single_column_is_not_split_at_its_commas():
    with pytest.raises(NmtError, match="one column"):
        read({"a.csv": "Hello.\nYes, please.\nGoodbye.\n"})


def test_a_note_beside_a_sheets_table_costs_no_pair():
    assert read({"a.xlsx": workbook(A=[("en", "de"), ("one", "eins", "check"), (2, 2), ("x", "#N/A")])}) == (
        [("one", "eins"), ("2", "2")],
        "en-de",
        {"untranslated": 1},
    )


@pytest.mark.parametrize(
    "rows",
    [
        [('"Go on.', '"Weiter.'), ("Yes.", "Ja."), ('Stop."', 'Halt."')],
        [('"Go on.', "Weiter."), ('Stop."', "Halt.")],
        [("Yes.", "Ja."), ("No.", "Nein."), ('"Go."', '"Geh."'), ('"Stop."', '"Halt."')],
    ],
)
def test_speech_in_a_tsv_keeps_its_quotes(rows):
    assert read({"a.tsv": "".join(f"{en}\t{de}\n" for en, de in rows)})[0] == rows


def test_a_tsv_from_a_spreadsheet_loses_its_quotes():
    assert read({"a.tsv": 'Yes\tJa\n"No, thanks"\t"Nein, danke"\n'})[0][1] == ("No, thanks", "Nein, danke")
    assert read({"a.tsv": 'Yes\tJa\n"two\nlines"\tzwei\n'})[0][1] == ("two lines", "zwei")


def test_an_unclosed_quote_is_placed_rather_than_swallowing_rows():
    with pytest.raises(NmtError, match="line 3: a quote"):
        read({"a.csv": 'en,de\none,eins\n"two,zwei\nthree,drei\n'})


def test_a_sheet_with_three_languages_is_asked_about_rather_than_passed_over():
    files = {"a.xlsx": workbook(About=[("Made by", "us")], A=[("en", "de", "fr"), ("one", "eins", "un")])}
    with pytest.raises(NmtError, match="holds en, de, fr"):
        read(files)
    assert read(files, source="fr", target="de")[0] == [("un", "eins")]


def test_every_sheet_with_a_header_is_read(caplog):
    book = workbook(About=[("Made by", "us")], A=[("en", "de"), ("one", "eins")], B=[("de", "en"), ("zwei", "two")])
    assert read({"a.xlsx": book})[0] == [("one", "eins"), ("two", "zwei")]
    assert caplog.text.count("'About' is left out") == 1


@pytest.mark.parametrize(
    "content",
    [
        '[["one", "eins"], ["two", "zwei"]]',
        '["one", "eins"]\n["two", "zwei"]\n',
        '{"version": 1, "data": [{"en": "one", "de": "eins"}, {"de": "zwei", "en": "two"}]}',
        '{"en": {"0": "one", "1": "two"}, "de": {"0": "eins", "1": "zwei"}}',
        '{"first": {"en": "one", "de": "eins"}, "second": {"en": "two", "de": "zwei"}}',
        '[{"original_target": "x", "source": "one", "target": "eins"}, {"source": "two", "target": "zwei"}]',
        '{"en": ["one", "two"], "de": ["eins", "zwei"]}',
        '{\n"a": "one",\n"b": "eins"\n}\n{\n"b": "zwei",\n"a": "two"\n}',
        '{"id": "a", "translation": {"en": "one", "hsb": "eins"}}{"translation": {"en": "two", "hsb": "zwei"}}',
    ],
)
def test_the_layouts_of_json_are_read(content):
    assert read({"a.json": content})[0] == [("one", "eins"), ("two", "zwei")]


def test_records_inside_one_object_are_streamed_at_any_length():
    records = [{"en": "one " * 100, "de": "eins " * 100}] * 3000
    content = json.dumps({"about": {"tags": ["a"]}, "train": records, "size": 12, "more": records})
    assert read({"a.json": content}) == ([(records[0]["en"].strip(), records[0]["de"].strip())] * 6000, "en-de", {})


def test_broken_json_is_placed():
    record = '{"en": "one", "de": "eins"}'
    with pytest.raises(NmtError, match="line 20001 is not valid JSON"):
        read({"a.jsonl": f"{record}\n" * 20_000 + '{"en": one}\n' + record})
    with pytest.raises(NmtError, match="ends before its array"):
        read({"a.json": f"[{record}, {record}"})


@pytest.mark.parametrize(
    ("name", "start", "options", "first", "warning"),
    [
        ("a.csv", "Phrase,Satz", {}, "Phrase", "is read as a pair. If it is the header, give --columns Phrase,Satz."),
        ("a.csv", "Phrase,Satz", {"columns": "Phrase,Satz"}, "dog", None),
        ("a.csv", "It rains.,Es regnet.", {}, "It rains.", None),
        ("a.csv", "cat,kat", {}, "dog", "'cat', 'kat' is read as the header"),
        ("a.csv", "cat,kat", {"source": "en", "target": "nl"}, "cat", "is read as a pair"),
        ("a.en-nl.csv", "cat,kat", {}, "cat", "is read as a pair"),
        ("a.csv", "cat,kat", {"source": "ca", "target": "ka"}, "dog", None),
        ("a.csv", "src,tgt", {"source": "en", "target": "nl"}, "dog", None),
        ("a.csv", "en,nl\ncat,kat", {}, "cat", None),
        ("a.csv", "Our terms\neng,nld", {}, "dog", None),
        ("a.csv", "Katze,chat\nda,de", {}, "dog", "'da', 'de' is read as the header"),
    ],
)
def test_a_row_that_may_be_a_header_or_a_pair_is_never_settled_in_silence(caplog, name, start, options, first, warning):
    assert read({name: f"{start}\ndog,hond\n"}, **options)[0][0][0] == first
    assert [warning in message for message in caplog.messages] == ([True] if warning else [])


def test_fields_that_are_taken_by_position_are_named(caplog):
    files = {"a.json": '[{"Satz": "Hund", "Phrase": "dog"}]'}
    assert (read(files, columns="Phrase,Satz")[0], caplog.text) == ([("dog", "Hund")], "")
    assert read(files)[0] == [("Hund", "dog")]
    assert "'Satz' is read as the source" in caplog.text


def test_a_header_with_no_rows_is_named_as_the_cause(cli):
    Path("a.csv").write_text("en,de\n")
    assert "a.csv has no entries, or only a header" in cli("prepare", "a.csv", "--dump", status=1).err


def test_an_object_of_texts_is_read_once_the_user_says_that_its_keys_are_sources():
    files = {"terms.json": json.dumps(dict(PAIRS))}
    with pytest.raises(NmtError, match=r"keys may be texts or only their names.*key,value"):
        read(files, source="en", target="de")
    assert read(files, source="en", target="de", columns="key,value")[0] == PAIRS
