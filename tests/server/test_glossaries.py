"""The glossaries that DeepL's clients make."""

import sqlite3
from contextlib import closing
from pathlib import Path

import deepl
import pytest
from deepl.api_data import MultilingualGlossaryDictionaryEntries
from hypothesis import given
from hypothesis import strategies as st

from nmt.server.access import Access
from nmt.server.errors import RequestError
from nmt.server.glossaries import GlossaryStore, NewDictionary, default_path
from nmt.server.glossary_entries import format_entries, parse_entries
from tests.server.helpers import BREAD, BROT, MODEL

KEY = "sesame"
EN_DE = {"source_lang": "EN", "target_lang": "DE"}


def client_of(server, key=KEY):
    return deepl.DeepLClient(key, server_url=server.url)


def test_the_deepl_package_makes_uses_reads_and_deletes_a_glossary(serve):
    client = client_of(serve(key=KEY))
    assert [(pair.source_lang, pair.target_lang) for pair in client.get_glossary_languages()] == [("en", "de")]
    assert client.list_glossaries() == [] and not default_path(Access(KEY)).exists()
    entries = {"bread": "Suppe", '5" nail': 'Nagel, "groß"'}
    glossary = client.create_glossary("Küche", "EN", "DE", entries)
    assert (glossary.name, glossary.entry_count, glossary.ready) == ("Küche", 2, True)
    assert "Suppe" in client.translate_text_with_glossary(BREAD, glossary).text
    assert "Suppe" in client.translate_text_with_glossary(f"<p>{BREAD}</p>", glossary, tag_handling="html").text
    assert client.translate_text(BREAD, **EN_DE).text == BROT
    assert client.get_glossary_entries(glossary) == entries
    assert [one.glossary_id for one in client.list_glossaries()] == [glossary.glossary_id]
    client.delete_glossary(glossary)
    with pytest.raises(deepl.GlossaryNotFoundException):
        client.get_glossary(glossary.glossary_id)
    assert b"Suppe" not in default_path(Access(KEY)).read_bytes()


def test_the_deepl_package_edits_a_multilingual_glossary(serve, backwards):
    client, dictionary = client_of(serve(MODEL, backwards)), MultilingualGlossaryDictionaryEntries
    glossary = client.create_multilingual_glossary(
        "a", [dictionary("EN", "DE", {"bread": "Suppe", "milk": "Tee"}), dictionary("DE", "EN-GB", {"Brot": "soup"})]
    )

    def entries():
        return client.get_multilingual_glossary_entries(glossary, "EN", "DE").dictionaries[0].entries

    client.update_multilingual_glossary_dictionary(glossary, dictionary("EN", "DE", {"bread": "Milch", "a": "b"}))
    assert entries() == "bread\tMilch\nmilk\tTee\na\tb"
    assert "Milch" in client.translate_text(BREAD, **EN_DE, glossary=glossary).text
    assert (
        client.replace_multilingual_glossary_dictionary(glossary, dictionary("EN", "DE", {"c": "d"})).entry_count == 1
    )
    assert entries() == "c\td" and client.list_glossaries() == []
    client.update_multilingual_glossary_name(glossary, "b")
    client.delete_multilingual_glossary_dictionary(glossary, source_lang="EN", target_lang="DE")
    assert [(one.name, len(one.dictionaries)) for one in client.list_multilingual_glossaries()] == [("b", 1)]
    with pytest.raises(deepl.DeepLException, match="no entries for en to de"):
        client.translate_text(BREAD, **EN_DE, glossary=glossary.glossary_id)
    with pytest.raises(deepl.DeepLException, match="does not translate en to fr"):
        client.create_glossary("a", "EN", "FR", {"a": "b"})


def test_a_clients_terms_outrank_the_servers_and_its_first_glossary_its_second(serve):
    Path("terms.tsv").write_text("en\tde\nbread\tSuppe\nhungry\tkrank\n")
    client = client_of(serve(glossary=["terms.tsv"]))
    many = {f"word{number}": "Wort" for number in range(40_000)}  # Worker processes read so large a glossary.
    first = client.create_glossary("a", "EN", "DE", {"bread": "Milch"})
    second = client.create_glossary("b", "EN", "DE", many | {"bread": "Tee"})
    for glossaries, term in ([first], "Milch"), ([first, second], "Milch"), ([second, first], "Tee"), (None, "Suppe"):
        bread, anna = client.translate_text([BREAD, "Anna is hungry."], **EN_DE, glossary_ids=glossaries)
        assert term in bread.text and "krank" in anna.text


def test_a_model_that_rewrites_one_language_uses_a_glossary_too(serve, backwards):
    record = Path(backwards, "model.json")
    record.write_text(record.read_text().replace('"target_language": "en"', '"target_language": "de"'))
    client = client_of(serve(backwards))
    glossary = client.create_glossary("a", "DE", "DE", {"bread": "Suppe"})
    assert "Suppe" in client.translate_text_with_glossary(BREAD, glossary).text


def test_a_glossary_outlasts_its_server_and_is_hidden_from_one_with_another_key(serve):
    glossary = client_of(serve(key=KEY)).create_glossary("a", "EN", "DE", {"bread": "Suppe"})
    assert "Suppe" in client_of(serve(key=KEY)).translate_text_with_glossary(BREAD, glossary).text
    assert client_of(serve(key="other"), "other").list_glossaries() == client_of(serve()).list_glossaries() == []
    assert default_path(Access(KEY)).stat().st_mode & 0o077 == 0
    assert default_path(Access(is_open=True)) != default_path(Access())


def test_a_glossary_that_is_refused_leaves_nothing_behind(monkeypatch):
    store, good = GlossaryStore(Path("a/b.sqlite")), NewDictionary("en", "de", "a\tb", "tsv")
    monkeypatch.setattr("nmt.server.glossaries._MAX_GLOSSARIES", 1)
    with pytest.raises(RequestError, match="Line 1"):
        store.create("bad", [good, NewDictionary("de", "en", "a", "tsv")])
    kept = store.create("good", [good])
    with pytest.raises(RequestError, match="Too many glossaries"):
        store.create("more", [good])
    assert store.all() == [kept]


@pytest.mark.parametrize("statement", ["PRAGMA user_version = 2", "CREATE TABLE mine (a)", None])
def test_a_file_that_is_not_ours_is_refused_at_the_start_and_left_alone(cli, statement):
    path = Path("other.sqlite")
    if statement:
        with closing(sqlite3.connect(path)) as database:
            database.execute(statement)
    else:
        path.write_text("en\tde\nbread\tBrot\n")
    before = path.read_bytes()
    message = cli("serve", "--model", "none", "--client-glossaries", path, status=1).err
    assert "Cannot keep glossaries in" in message and path.read_bytes() == before


@pytest.mark.parametrize(
    ("entries_format", "text"),
    [
        ("tsv", "\ufeffa b\tc,d\r\n\r\ne \t f\t\r\na b\tc,d"),
        ("tsv", "a b\tc,d\re\tf\r"),
        ("csv", '\ufeff"a b", "c,d"\r\n,\r\ne,f,EN,de-CH\r\ng,h,en,fr\r\n'),
    ],
)
def test_entries_are_read_as_people_save_them(entries_format, text):
    assert parse_entries(text, entries_format, ("en", "de")) == {"a b": "c,d", "e": "f"}


@pytest.mark.parametrize(
    "line", ["c", "c,d", "\td", "c\td\te", "a\tz", "c\x07\td", "c\t" + "ü" * 513, "c\t" + "d" * 200_000]
)
def test_a_bad_entry_is_refused_by_its_line(line):
    with pytest.raises(RequestError, match="Line 2 of the glossary's entries"):
        parse_entries(f"a\tb\n{line}", "tsv")


@given(st.text('ab,"\t\n\r \ufeff'), st.sampled_from(["tsv", "csv"]))
def test_entries_that_are_accepted_come_back_from_the_store(text, entries_format):
    try:
        entries = parse_entries(text, entries_format)
    except RequestError as error:
        assert error.status == 400
    else:
        assert parse_entries(format_entries(entries), "tsv") == entries
