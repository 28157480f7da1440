import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt.corpus.readers import pair_batches, sgml_segments
from nmt.errors import NmtError
from tests.corpus.readers.helpers import read, tmx, unit, zipped

PAIRS = [("one", "eins"), ("two", "zwei")]
EN, DE = "one\ntwo\n", "eins\nzwei\n"


@pytest.mark.parametrize(
    "pattern",
    ["train.{}", "{}.txt", "train.{}.txt", "train_{}.txt", "{}/train.txt", "europarl-v7.de-en.{}", "my_{}", "a.{}_XX"],
)
def test_languages_come_from_the_names(pattern):
    files = {pattern.format("en"): EN, pattern.format("de"): DE}
    assert read(files) == (PAIRS, "en-de", {})
    assert read(dict(reversed(files.items())), source="en") == (PAIRS, "en-de", {})


def test_names_without_languages_take_them_from_the_options():
    files = {"train.src": EN, "train.tgt": DE}
    assert read(files)[1] == "None-None"
    assert read(files, source="en", target="hsb")[:2] == (PAIRS, "en-hsb")
    assert read({"train.en": EN, "train.hsb": DE})[1] == "en-hsb"


def test_regions_of_one_language_stay_apart():
    assert read({"a.en-GB": "colour", "a.en-US": "color"}, source="en_us", target="en_gb")[:2] == (
        [("color", "colour")],
        "en-us-en-gb",
    )


def test_several_corpora_are_matched_by_name():
    assert read({"a.en": "one", "b.en": "two", "a.de": "eins", "b.de": "zwei"})[0] == PAIRS


def test_two_of_three_languages_must_be_chosen():
    files = {"a.de": DE, "a.en": EN, "a.fr": "un\ndeux\n"}
    assert read(files, source="en", target="de")[0] == PAIRS
    with pytest.raises(NmtError, match=r"de, en, fr.*--source"):
        read(files)


def test_an_archive_of_aligned_files_with_its_papers_is_read():
    members = {"README": "Hi", "LICENSE": "No", "C.de-en.de": DE, "C.de-en.en": EN, "C.de-en.ids": "1\t1\n2\t2\n"}
    members["C.de-en.xml"] = '<?xml version="1.0"?>\n<!DOCTYPE cesAlign PUBLIC "-//CES" "">\n<cesAlign/>'
    assert read({"de-en.txt.zip": zipped(members)}, source="en")[0] == PAIRS


def test_data_that_is_named_like_an_archives_papers_is_read(caplog):
    members = {name: tmx(unit(en=name, de="x")) for name in ("notices.tmx", "license_agreements.tmx", "readme.tmx")}
    others = {"notice.en": EN, "notice.de": DE, "docs/Readme.txt": "Hi", "LICENCE.html": "No", "_about.txt": "Us"}
    assert read({"a.zip": zipped(members | others)})[0] == [*((name, "x") for name in members), *PAIRS]
    assert caplog.messages == []


def test_a_side_is_text_even_if_it_looks_like_a_table_or_json():
    assert read({"a.en": "a\tb\nc\td\n", "a.de": '{"a": 1}\n{"b": 2}\n'})[0] == [
        ("a b", '{"a": 1}'),
        ("c d", '{"b": 2}'),
    ]


def test_blank_lines_keep_their_place_except_after_the_end():
    assert read({"a.en": "one\n\ntwo\n\n \n", "a.de": "eins\nleer\nzwei"})[0] == [PAIRS[0], ("", "leer"), PAIRS[1]]


def test_unequal_sides_report_both_counts():
    with pytest.raises(NmtError, match=r"a\.en has 2 lines and a\.de has 12,002"):
        read({"a.en": EN, "a.de": DE + "mehr\n" * 12_000})


@pytest.mark.parametrize("name", ["a.en", "a.txt"])
def test_a_lone_side_asks_for_its_partner(name):
    with pytest.raises(NmtError, match="translations too"):
        read({name: "Well, yes.\nNo.\nOne, two, three.\n"})


@given(st.integers(0, 30), st.integers(1, 7), st.integers(1, 7))
def test_batches_of_any_sizes_pair_line_for_line(count, left, right):
    lines = [str(number) for number in range(count)]
    cut = [[lines[start : start + size] for start in range(0, count, size)] for size in (left, right)]
    pairs = [pair for batch in pair_batches(*cut, "a", "b") for pair in zip(*batch, strict=True)]
    assert pairs == list(zip(lines, lines, strict=True))


def test_sgml_segments_are_not_xml():
    lines = ["<DOC docid=a>", '<seg id="1"> AT&T &amp; 1 < 2 </seg><SEG id=2>two', "lines</SEG>", "<seg id=3></seg>"]
    assert list(sgml_segments(lines)) == ["AT&T &amp; 1 < 2", "two lines", ""]
    for broken in (["<seg>a", "<seg>b</seg>"], ["<seg>a"], ["a</seg>"]):
        with pytest.raises(NmtError):
            list(sgml_segments(broken))


def test_sgml_is_matched_by_document_and_role():
    def document(name, text):
        return f'<doc docid="{name}">\n<seg id="1">{text}</seg>\n</doc>\n'

    source = '<srcset srclang="en">\n' + document("a", "one") + document("b", "two")
    reference = '<refset srclang="any" trglang="de">\n' + document("b", "zwei")
    assert read({"r.sgm": reference + document("a", "eins"), "s.sgm": source})[:2] == (PAIRS, "en-de")
    with pytest.raises(NmtError, match=r"document 'a' in s.sgm has no partner"):
        read({"r.sgm": reference, "s.sgm": source})


def test_files_named_for_their_roles_are_matched_and_an_archives_order_does_not_turn_them(caplog):
    files = {"a.src": EN, "b_source.txt": "three\n", "a.tgt": DE, "b_target.txt": "drei\n"}
    assert read(files)[0] == [*PAIRS, ("three", "drei")]
    assert read({"a.zip": zipped(dict(reversed(files.items())))})[0] == [("three", "drei"), *PAIRS]
    assert read({"a.tgt": DE, "a.src": EN})[0][0] == ("eins", "one")  # an order that the user chose
    assert caplog.text == ""
    assert read({"a.zip": zipped({"b.txt": EN, "a.txt": DE})})[0] == PAIRS
    assert "a.zip/b.txt is read as the source" in caplog.text
