"""What single tools write: their codes, their tables and their packages."""

import io
import json
import zipfile
from pathlib import Path

import pytest

from nmt.corpus.readers import read_pairs
from nmt.errors import NmtError
from nmt.text import streams
from tests.corpus.readers.helpers import (
    FORMATS,
    PAIRS,
    pairs_of,
    parquet,
    po,
    read,
    save,
    sides,
    tmx,
    unit,
    xliff1,
    xliff2,
    zipped,
)

ONE = [("one", "eins")]


@pytest.mark.parametrize(
    ("marked", "text"),
    [
        ('one<x ctype="x-html-br"/>two', "one two"),
        ('<g ctype="x-html-td">one</g><g ctype="x-html-td">two</g>', "one two"),
        ('o<g ctype="x-html-b">n</g>e', "one"),
        ('one<ph>&lt;mq:ch val="&#9;" /></ph>two', "one two"),
        ('one<ph>&lt;mq:ch val="&#x2011;" /></ph>two', "one\u2011two"),
        ('one<ph>&lt;mq:rxt displaytext="x" val="&amp;lt;br&amp;gt;" /></ph>two', "one two"),
        ('one<ph>&lt;mq:rxt val="&amp;lt;b&amp;gt;" /></ph>two', "onetwo"),
        ("one<ph>&lt;text:line-break/></ph>two", "one two"),
        ('one<ph equiv="LINE_BREAK" disp="&lt;br/>"/>two', "one two"),
        ('one<x ctype="x-linefeed"/>two<ph>&lt;SoftReturn/></ph>three', "one two three"),
        ('<g ctype="x-html-caption">one</g>two', "one two"),
        ("one<ph>&amp;#x2028;</ph>two<ph>&amp;#xA0;</ph>three", "one two three"),
        ("R<ph>&amp;amp;</ph>D<ph>&amp;product;</ph>", "R&D"),
        ("o<!-- a note -->ne", "one"),
    ],
)
def test_a_code_of_any_dialect_parts_words_if_its_original_does(marked, text):
    files = {"a.xlf": xliff1(f"<trans-unit>{sides(marked, 'x')}</trans-unit>"), "b.tmx": tmx(unit(en=marked, de="x"))}
    assert read(files)[0] == [(text, "x")] * 2


def test_an_original_may_lie_apart_from_its_code():
    tags = '<tag id="7"><ph>&lt;br/></ph></tag><tag id="8"><bpt>&lt;b></bpt><ept>&lt;/b></ept></tag>'
    marked = '<g id="8">o</g>ne<x id="7"/>two'
    trados = xliff1(f"<tag-defs>{tags}</tag-defs><trans-unit>{sides(marked, 'x')}</trans-unit>")
    data = '<originalData><data id="a">&lt;b></data><data id="z">&lt;/b>&lt;/td></data></originalData>'
    marked = 'o<pc id="1" dataRefStart="a" dataRefEnd="z">ne</pc>two'
    second = xliff2(f"<unit>{data}<segment>{sides(marked, 'x')}</segment></unit>")
    assert read({"a.sdlxliff": trados, "b.xlf": second})[0] == [("one two", "x")] * 2


def test_codes_that_a_tool_writes_as_text_are_left_out_of_its_files_only():
    text, marks = "{b>o&lt;b}ne{1}two{2}", '<m:mark id="1"><m:content>&lt;w:br/></m:content></m:mark>'
    body = f"<trans-unit {{}}>{sides('TEXT', 'x')}<m:tunit-metadata>{marks}</m:tunit-metadata></trans-unit>"
    phrase, other = (xliff1(body.format(f'xmlns:m="{uri}"')) for uri in ("http://www.memsource.com/mxlf/2.0", "urn:x"))
    files = {"a.mxliff": phrase.replace("TEXT", text), "b.xlf": other.replace("TEXT", text)}
    assert read(files)[0] == [("one two", "x"), ("{b>o<b}ne{1}two{2}", "x")]
    memory = tmx(unit(en="&lt;f0>one&lt;/f0>&lt;br1/>two", de="x"))
    assert read({"a.tmx": memory.replace("<header", '<header creationtool="OmegaT"')})[0] == [("one two", "x")]


@pytest.mark.parametrize("block", [7, 1000])
def test_a_character_written_as_two_references_is_one(block, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_SIZE", block)
    content = tmx(" " * 5000 + unit(en="a &#xD83D;&#xDC4D;&#55357;&#56397; &#55000;", de="b &#xD83D;"))
    assert read({"a.tmx": content})[0] == [("a 👍👍 훘", "b \ufffd")]


def test_a_wordfast_memory():
    header = "%20200101~101010\t%User ID,AB\t%TU=00000002\t%EN-US\t%Wordfast TM\t%DE-DE\t%---\n"
    rows = "20200101~1\tAB\t0\tEN-US\t&tA;one&tB;\tDE-DE\teins\n20200101~2\tAB\t0\tDE-DE\tf&'FC;nf\tEN-US\tfive\n"
    rows += "xx200101~3\tAB\t0\tEN-US\ttwo\tDE-DE\tdrei\n"
    assert read({"a.txt": (header + rows).encode("utf-16")}) == ([*ONE, ("five", "fünf")], "en-de", {"deleted": 1})


def test_columns_of_languages_are_never_the_text():
    rows = "7;AB;EN-US;It is late.;DE-DE;Es ist spät.\n8;AB;DE-DE;Gute Nacht.;EN-US;Good night.\n"
    assert read({"a.csv": rows})[:2] == ([("It is late.", "Es ist spät."), ("Good night.", "Gute Nacht.")], "en-de")


def test_notes_from_anki():
    start = "#separator:Semicolon\n#html:{}\n#deck column:1\n#tags column:4\n"
    note = 'My deck;"<b>one</b><br>{{c1::two::hint}}";"eins&amp;zwei[sound:a.mp3]";easy\n'
    assert read({"a.txt": start.format("true") + note})[0] == [("one two", "eins&zwei")]
    assert read({"a.txt": start.format("false") + note})[0] == [("<b>one</b><br>two", "eins&amp;zwei")]


@pytest.mark.parametrize(
    ("root", "entry", "language", "term"),
    [("martif", "termEntry", "langSet", "tig"), ("tbx", "conceptEntry", "langSec", "termSec")],
)
def test_a_term_base_gives_each_synonym_the_best_target(root, entry, language, term):
    def side(tag, **terms):
        group = f'<{term}><term>{{}}</term><termNote type="administrativeStatus">{{}}Term-admn-sts</termNote></{term}>'
        return f'<{language} xml:lang="{tag}">{"".join(group.format(*each) for each in terms.items())}</{language}>'

    entries = [
        side("de", Karre="deprecated", Wagen="admitted", Auto="preferred") + side("en", car="preferred", auto="x"),
        side("en", cart="x") + side("de", Karre="superseded"),
    ]
    body = "".join(f"<{entry}>{sides}</{entry}>" for sides in entries)
    content = f'<{root} xml:lang="en"><text><body>{body}</body></text></{root}>'
    assert read({"terms": content}) == ([("car", "Auto"), ("auto", "Auto")], "en-de", {"rejected": 1})


def test_originals_that_are_keys_draw_a_warning(caplog):
    read({"a.po": po('msgid "Open"\nmsgstr "Öffnen"\nmsgid "Save as..."\nmsgstr "Speichern unter"\n')})
    assert caplog.text == ""
    read({"a.po": po('msgid "menu.open"\nmsgstr "Öffnen"\nmsgid "SAVE_AS"\nmsgstr "Speichern unter"\n')})
    assert "look like keys" in caplog.text


def test_a_package_gives_the_languages_that_are_asked_for(caplog):
    def member(language, text):
        languages = f'source-language="en-US" target-language="{language}"'
        return xliff1(f"<trans-unit>{sides('one', text)}</trans-unit>", languages)

    members = {"fr-FR/a.sdlxliff": member("fr-FR", "un"), "de-DE/a.sdlxliff": member("de-DE", "eins")}
    members |= {
        "tm/a.sdltm": b"SQLite format 3\0",
        "a.bin": b"\x81\0\0\0\1",
        "a.docx": zipped({"[Content_Types].xml": ""}),
    }
    files = {"a.sdlrpx": zipped(members)}
    assert read(files, target="de")[:2] == (ONE, "en-de")
    assert "other languages: a.sdlrpx/fr-FR/a.sdlxliff" in caplog.text
    with pytest.raises(NmtError, match="Choose one with --source and --target"):
        read(files)
    with pytest.raises(NmtError, match="pairs to es are wanted"):
        read(files, target="es")


def test_a_locale_tree_may_be_given_as_a_folder(caplog):
    texts = {"de": "eins", "en_GB": "one!", "fr": "un", "pt": "um", "pt_BR": "um!"}
    for tag, text in texts.items():
        catalogue = po(f'msgid "one"\nmsgstr "{text}"\n', f"Language: {tag}")
        save({f"locale/{tag}/LC_MESSAGES/a.po": catalogue, f"locale/{tag}/LC_MESSAGES/a.mo": b"\xde\x12\x04\x95\0"})
    save({"locale/.git/a.tsv": "a\tb", "locale/de/formats.py": "A, B = 1, 2", "locale/LINGUAS": "de", "locale/x": "y"})

    def pairs(source, target, *paths):
        return pairs_of(read_pairs(paths or [Path("locale")], source=source, target=target))

    assert pairs("en", "de") == pairs(None, "de") == ONE
    assert pairs("de", "en") == [("eins", "one")]
    assert pairs("en", "pt-BR") == [("one", "um!")]
    assert pairs(None, None, *Path("locale/de/LC_MESSAGES").iterdir()) == ONE
    assert ".mo" not in caplog.text
    with pytest.raises(NmtError, match="are wanted"):
        pairs("de", "fr")


def test_a_member_with_no_columns_of_text_is_left_out_unless_there_is_no_other(caplog):
    about = {"info.json": json.dumps({"name": "Terms", "version": "1", "homepage": "none"})}
    assert read({"a.zip": zipped(about | {"a.csv": "en,de\none,eins"})})[0] == ONE
    assert "Left out: a.zip/info.json does not say which two columns" in caplog.text
    with pytest.raises(NmtError, match="does not say which two columns"):
        read({"a.zip": zipped(about)})


def test_a_strict_workbook():
    with zipfile.ZipFile(io.BytesIO(FORMATS["a.xlsx"](PAIRS))) as book:
        members = {name: book.read(name).decode() for name in book.namelist()}
    for kind in "spreadsheetml", "officeDocument":
        usual, strict = f"schemas.openxmlformats.org/{kind}/2006/", f"purl.oclc.org/ooxml/{kind}/"
        members = {name: content.replace(usual, strict) for name, content in members.items()}
    assert read({"a.xlsx": zipped(members)})[0] == PAIRS


def test_parquets_binary_and_map_types():
    import pyarrow.parquet

    assert read({"a.parquet": parquet([{"en": b"five", "de": "fünf".encode()}])})[0] == [("five", "fünf")]
    assert read({"a.parquet": parquet([{"en": "one", "de": "eins", "md5": b"\xff\xd8"}])})[0] == ONE
    with pytest.raises(NmtError, match="not UTF-8"):
        read({"a.parquet": parquet([{"en": b"five", "de": "fünf".encode("cp1252")}])})
    column = pyarrow.array([[("en", "one"), ("de", "eins")]], pyarrow.map_(pyarrow.string(), pyarrow.string()))
    pyarrow.parquet.write_table(pyarrow.table({"translation": column}), "map.parquet")
    assert pairs_of(read_pairs([Path("map.parquet")])) == ONE


@pytest.mark.parametrize(
    "record",
    [
        {"id": "a", "title": "Lunch", "turns": [{"no": 1, "en_sentence": "one", "de_sentence": "eins"}]},
        {"title": "Lunch", "scenes": [{"turns": [{"en": "one", "de": "eins"}]}]},
        {"en": "one", "de": "eins", "earlier": [{"en": "two", "de": "zwei"}]},
        {"id": 1, "data": {"texts": {"en": "one", "de": "eins"}}},
        {"id": 1, "en": ["one"], "de": ["eins"]},
        {"id": 1, "translation": {"language": ["en", "de"], "translation": ["one", "eins"]}},
        {"id": 1, "texts": [{"lang": "en", "text": "one"}, {"lang": "de", "text": "eins"}]},
        {"variants": [{"value": "one", "languageCode": "en"}, {"value": "eins", "languageCode": "de"}]},
    ],
)
def test_pairs_are_found_at_any_depth_of_a_record(record):
    for files in {"a.json": json.dumps([record] * 2)}, {"a.parquet": parquet([record] * 2)}:
        assert read(files)[:2] == (ONE * 2, "en-de")


def test_columns_reach_nested_records():
    files = {"a.json": json.dumps([{"id": 1, "turns": [{"who": "A", "said": "one", "gesagt": "eins"}]}] * 2)}
    with pytest.raises(NmtError, match="3 'said', 4 'gesagt'"):
        read(files)
    assert read(files, columns="said,gesagt")[0] == read(files, columns="3,4")[0] == ONE * 2


@pytest.mark.parametrize(
    ("name", "header", "source", "target"),
    [
        ("a.csv", "Bambara,French", "fr", "bm"),
        ("a.csv", "Bambara,French", "fr", "bam"),
        ("a.csv", "bam,fra", "fr", "bm"),
        ("a.csv", "Tommo So,French", "fr", "dto"),
        ("a.csv", "Bambara,Upper Sorbian", "hsb", "bm"),
        ("a.csv", "Английский,Русский", "ru", "en"),
        ("a.bm-fr.csv", "", "fr", "bm"),
    ],
)
def test_a_rare_language_in_a_header_or_a_name_sets_the_direction(name, header, source, target):
    assert read({name: f"{header}\nI ni ce.,Merci.\n"}, source=source, target=target)[0] == [("Merci.", "I ni ce.")]


def test_one_known_language_among_two_fields_sets_the_direction(caplog):
    files = {"a.jsonl": json.dumps({"dagbani": "Dasiba.", "english": "Good morning."})}
    assert read(files, source="en", target="dag")[0] == [("Good morning.", "Dasiba.")]
    assert caplog.text == ""


def test_aligned_files_in_rare_languages_follow_the_stated_direction():
    assert read({"a.bm": "kelen", "a.hsb": "jedyn"}, source="hsb", target="bm")[0] == [("jedyn", "kelen")]


def test_each_reference_in_sgml_gives_a_pair():
    document = '<doc docid="d" sysid="{}">\n<seg id="1">{}</seg>\n</doc>\n'
    files = {"s.sgm": '<srcset srclang="en">\n' + document.format("src", "car")}
    files["r.sgm"] = '<refset trglang="de">\n' + document.format("A", "Auto") + document.format("B", "Wagen")
    assert read(files)[0] == [("car", "Auto"), ("car", "Wagen")]
