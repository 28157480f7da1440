import bz2
import gzip
import lzma
import sys
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt.corpus.readers import read_pairs
from nmt.errors import NmtError
from nmt.text import streams
from nmt.text.normalizing import normalize
from tests.corpus.readers.helpers import FORMATS, PAIRS, TEXT_FORMATS, encoded, pairs_of, read, save, zipped

SAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-be"),
    "old mac": lambda text: text.replace("\n", "\r").encode(),
    "windows": lambda text: text.replace("\n", "\r\n").encode("cp1252"),
    "decomposed": lambda text: unicodedata.normalize("NFD", text).encode(),
    "blank lines": lambda text: ("\n" + text.replace("\n", "\n\n")).encode(),
}
SCRIPTS = [("今天天气很好。", "今日はいい天気です。"), ("صباح الخير", "नमस्ते दुनिया"), ("A 👩\u200d🔬", "می\u200cخواهم")]


@pytest.mark.parametrize("name", FORMATS)
def test_a_format_is_read_whatever_its_name_and_packing(name):
    data = encoded(FORMATS[name](PAIRS + SCRIPTS))
    for files in (
        {name: data},
        {"export": data},
        {"export.txt": data},
        {f"{name}.gz": gzip.compress(data)},
        {f"{name}.bz2": bz2.compress(data)},
        {f"{name}.xz": lzma.compress(data)},
        {"a.zip": zipped({"README": "One, two\n", f"inner/{name}": data})},
    ):
        assert read(files) == (PAIRS + SCRIPTS, "en-de", {}), list(files)


@pytest.mark.parametrize("name", TEXT_FORMATS)
def test_a_file_as_people_save_it_equals_a_clean_one(name):
    for way, convert in SAVED.items():
        assert read({name: convert(TEXT_FORMATS[name](PAIRS))}) == (PAIRS, "en-de", {}), way


@pytest.mark.parametrize("name", FORMATS)
def test_the_languages_asked_for_decide_the_direction(name):
    files = {name: FORMATS[name](PAIRS)}
    assert read(files, source="DE-at")[:2] == read(files, target="eng")[:2] == ([p[::-1] for p in PAIRS], "de-en")
    with pytest.raises(NmtError, match=r"--source|--columns"):
        read(files, source="en", target="fr")


@pytest.mark.parametrize("name", FORMATS)
def test_untranslated_entries_are_counted_afresh_on_each_reading(name):
    [part] = read_pairs(save({name: FORMATS[name]([("Later", ""), *PAIRS])}))
    assert pairs_of([part]) == pairs_of([part]) == PAIRS
    assert part.skipped == {"untranslated": 1}


@pytest.mark.parametrize("name", TEXT_FORMATS)
def test_a_long_file_survives_being_cut_into_blocks(name, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_SIZE", 997)
    pairs = [(f"{en} {number}", f"{de} {number}") for number in range(400) for en, de in PAIRS]
    assert read({name: TEXT_FORMATS[name](pairs)})[0] == pairs


SENTENCE = st.text(st.one_of(st.sampled_from("\"',;|<>&\\ #[{n"), st.characters(categories=["L", "N", "P", "S"])))


@given(st.sampled_from(sorted(set(TEXT_FORMATS) - {"bare.tsv"})), st.lists(st.tuples(SENTENCE, SENTENCE), max_size=6))
def test_any_text_comes_back_as_it_was_written(name, pairs):
    pairs = PAIRS + [(normalize(en + "x"), normalize(de + "y")) for en, de in pairs]
    assert read({name: TEXT_FORMATS[name](pairs)})[0] == pairs


@given(st.sampled_from(sorted(FORMATS)), st.lists(st.tuples(st.floats(0, 1), st.integers(0, 9), st.binary(max_size=4))))
def test_a_damaged_file_is_read_or_refused_by_name(name, edits):
    data = bytearray(encoded(FORMATS[name](PAIRS)))
    for where, length, replacement in edits:
        start = int(where * len(data))
        data[start : start + length] = replacement
    try:
        pairs = read({name: bytes(data)})[0]
    except NmtError as error:
        assert name in str(error)
    else:
        assert len(pairs) <= len(PAIRS) + len(edits)


def test_mixed_files_all_follow_the_first():
    files = {
        "a.tmx": FORMATS["a.tmx"](PAIRS[:1]),
        "b.de": "zwei\n",
        "c.de-en.tsv": "drei\tthree\n",
        "b.en": "two\n",
        "d.csv": "four,vier\n",
    }
    assert read(files)[:2] == ([PAIRS[0], ("two", "zwei"), ("three", "drei"), ("four", "vier")], "en-de")
    with pytest.raises(NmtError, match=r"e\.csv holds en, fr.* to de"):
        read(files | {"e.csv": "en,fr\nfive,cinq\n"})


def test_standard_input_can_be_read_twice(monkeypatch):
    [path] = save({"piped": FORMATS["a.tmx"](PAIRS)})
    with path.open() as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        parts = read_pairs([path.with_name("-")])
    assert pairs_of(parts) == pairs_of(parts) == PAIRS


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [("a.xlsx", "openpyxl", "xlsx"), ("a.parquet", "pyarrow.parquet", "parquet")],
)
def test_a_missing_extra_is_named(name, module, extra, monkeypatch):
    files = {name: FORMATS[name](PAIRS)}
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(NmtError, match=rf"\[{extra}\]"):
        read(files)


@pytest.mark.parametrize(
    ("name", "content", "advice"),
    [
        ("a.xls", b"\xd0\xcf\x11\xe0\xa1\xb1", "Save it as .xlsx"),
        ("a.tgz", gzip.compress(bytes(257) + b"ustar\0"), "tar archive"),
        ("a.ods", zipped({"mimetype": "spreadsheet"}), "Save it as .xlsx"),
        ("pom.xml", '<?xml version="1.0"?><project/>', "Export it as TMX"),
        ("a.csv", "", "empty"),
        ("a.zip", zipped({"README": "Hello"}), "no pairs"),
    ],
)
def test_what_cannot_be_read_is_met_with_advice(name, content, advice):
    with pytest.raises(NmtError, match=advice):
        read({name: content})
