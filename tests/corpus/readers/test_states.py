"""Deleted, unconfirmed and fuzzy text is treated alike in every format."""

import json

import pytest

from tests.corpus.readers.helpers import parquet, po, read, sides, table, tmx, unit, workbook, xliff1, xliff2

GOOD, BAD = ("one", "eins"), ("two", "drei")
TOOL = 'xmlns:t="urn:tool"'


def units(good, bad, target=""):
    body = f"<trans-unit {TOOL} {good}>{sides(*GOOD)}</trans-unit>"
    return xliff1(f"{body}<trans-unit {TOOL} {bad}>{sides(*BAD, ' ' + target)}</trans-unit>")


def rows(title, good, bad):
    return [("en", "de", title), (*GOOD, good), (*BAD, bad)]


def records(*column):
    titles, *values = rows(*column)
    return [dict(zip(titles, row, strict=True)) for row in values]


def trados(mark):
    source, target = (f'<mrk mtype="seg" mid="1">{text}</mrk>' for text in BAD)
    bad = f'<seg-source>{source}</seg-source>{sides(BAD[0], target)}<t:seg-defs><t:seg id="1" {mark}/></t:seg-defs>'
    return xliff1(f"<trans-unit>{sides(*GOOD)}</trans-unit><trans-unit {TOOL}>{bad}</trans-unit>")


DOUBTED = {
    "pretranslated.mqxliff": (units('t:status="ManuallyConfirmed"', 't:status="PreTranslated"'), "unconfirmed"),
    "edited.mqxliff": (units('t:status="Proofread"', 't:status="PartiallyEdited"'), "unconfirmed"),
    "a.mxliff": (units('t:confirmed="1"', 't:confirmed="0"'), "unconfirmed"),
    "approved.xlf": (units('approved="yes"', 'approved="no"'), "unconfirmed"),
    "custom.xlf": (units("", "", 'state="x-draft"'), "unconfirmed"),
    "a.sdlxliff": (trados('origin="mt"'), "unconfirmed"),
    "a.tmx": (
        tmx(
            unit(en="one", de="eins")
            + unit(en="two", de="drei").replace(">", '><prop type="x-ConfirmationLevel">Draft</prop>', 1)
        ),
        "unconfirmed",
    ),
    "field.tmx": (
        tmx(
            unit(en="one", de="eins")
            + unit(en="two", de="drei").replace(">", '><prop type="x-Status:SinglePicklist">Draft</prop>', 1)
        ),
        "unconfirmed",
    ),
    "pandas.csv": (table(rows("fuzzy", "0.0", "1.0")), "fuzzy"),
    "flags.json": (json.dumps(records("flags", [], ["c-format", "fuzzy"])), "fuzzy"),
    "a.po": (po('msgid "one"\nmsgstr "eins"\n\n#, fuzzy\nmsgid "two"\nmsgstr "drei"\n'), "fuzzy"),
    "weblate.csv": (table(rows("fuzzy", "False", "True")), "fuzzy"),
    "flags.csv": (table(rows("Flags", "c-format", "c-format, fuzzy")), "fuzzy"),
    "a.xlsx": (workbook(A=rows("Translation status", "Approved", "Needs review")), "fuzzy"),
    "a.json": (json.dumps(records("confirmed", True, False)), "unconfirmed"),
    "a.parquet": (parquet(records("state", "final", "draft")), "unconfirmed"),
}


@pytest.mark.parametrize("name", DOUBTED)
def test_a_doubted_translation_is_counted_and_taken_only_on_request(name, caplog):
    content, reason = DOUBTED[name]
    assert read({name: content}) == ([GOOD], "en-de", {reason: 1})
    assert read({name: content}, unconfirmed=True) == ([GOOD, BAD], "en-de", {})
    assert caplog.text == ""


@pytest.mark.parametrize("column", [("is_deleted", "0", "1"), ("Status", "", "deleted")])
def test_a_deleted_row_is_never_taken(column):
    assert read({"a.csv": table(rows(*column))}, unconfirmed=True) == ([GOOD], "en-de", {"deleted": 1})


def test_a_column_of_other_states_costs_no_row():
    assert read({"a.csv": table(rows("State", "MT", "New York"))})[0] == [GOOD, BAD]


UNKNOWN = {
    "a.csv": table(rows("Status", "Signed off", "Entwurf")),
    "state.csv": table(rows("State", "final", "Entwurf")),
    "a.json": json.dumps(records("status", "valid", "Entwurf")),
    "a.tmx": DOUBTED["field.tmx"][0].replace("Draft", "Entwurf"),
    "a.xlf": units("", "", 'state="x-Entwurf"'),
}


@pytest.mark.parametrize("name", UNKNOWN)
def test_a_state_that_we_do_not_know_is_named_and_confirms_nothing(name, caplog):
    assert read({name: UNKNOWN[name]}, unconfirmed=True) == ([GOOD, BAD], "en-de", {})
    assert caplog.text == ""
    assert read({name: UNKNOWN[name]}) == ([GOOD], "en-de", {"unconfirmed": 1})
    [warning] = caplog.messages
    assert "Entwurf' are skipped" in warning and "unconfirmed" in warning


def test_an_unknown_state_far_down_a_table_is_named_too(caplog):
    content = table([*rows("Status", "Approved", "Approved"), *[(*GOOD, "Approved")] * 300, (*BAD, "Черновик")])
    assert read({"a.csv": content})[2] == {"unconfirmed": 1}
    assert "'Черновик' are skipped" in caplog.text


def test_where_nothing_is_confirmed_the_way_to_take_it_is_named(caplog):
    files = {"a.xlf": xliff2(f'<unit><segment state="initial">{sides(*BAD)}</segment></unit>')}
    assert read(files) == ([], "en-de", {"fuzzy": 1})
    assert "--unconfirmed takes them" in caplog.text


def test_a_suggestion_that_was_edited_is_a_translation():
    assert read({"a.txlf": units("", 't:editStatus="modified"', 'state-qualifier="mt-suggestion"')})[0] == [GOOD, BAD]


@pytest.mark.parametrize(
    "deletion",
    ['<mrk mtype="x-mq-tc" t:tctype="del">{}</mrk>', '<mrk type="t:deleted">{}</mrk>', "<t:del>{}</t:del>"],
)
def test_a_tracked_deletion_is_not_text(deletion):
    text = deletion.format("old") + '<mrk mtype="x-mq-tc" t:tctype="ins">new</mrk>'
    assert read({"a.xlf": xliff1(f"<trans-unit {TOOL}>{sides(text, text)}</trans-unit>")})[0] == [("new", "new")]
