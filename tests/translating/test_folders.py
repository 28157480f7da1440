"""Translating a folder into another."""

import json
import logging
import os
import resource
from pathlib import Path

import pytest

from nmt import NmtError
from tests.translating.mirror import mirror


def make(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content)


def contents(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in Path(folder).rglob("*") if path.is_file()}


def test_documents_are_translated_and_other_files_are_copied(caplog):
    copied = {
        "logo.svg": "<svg>old frog</svg>",
        "mkdocs.yml": "name: old frog\n",
        "package.json": '{"name": "old frog"}',
        "requirements.txt": "old frog\n",
        "app.ts": "const a = 'old frog';\n",
        "layout.xml": "<a>old frog</a>",
        "shop.csv": "name\nold frog\n",
        "locales/fr.json": '{"a": "old frog"}',
    }
    documents = {
        "index.md": "# old frog\n",
        "a/b/page.html": "<p>old frog</p>",
        "notes.txt": "old frog\n",
        "locales/en.json": '{"a": "old frog"}',
        "values/strings.xml": '<resources><string name="a">old frog</string></resources>',
    }
    make({f"docs/{name}": text for name, text in (copied | documents | {".git/a.md": "a", "~$a.docx": "a"}).items()})
    with caplog.at_level(logging.INFO):
        mirror().translate_file("docs", "docs-de")
    assert contents("docs-de") == copied | {
        name: text.replace("old frog", "frog old") for name, text in documents.items()
    }
    assert "copied where docs-de lacked them: 8 (app.ts, " in caplog.text


def test_the_documents_share_one_search_and_a_repeated_sentence_is_translated_once():
    make({f"docs/{number}.md": f"old frog\n\ngreen pond {number}\n" for number in range(5)})
    translator = mirror()
    search, calls = translator.generator.search, []
    translator.generator.search = lambda requests, settings: calls.append(len(requests)) or search(requests, settings)
    translator.translate_file("docs", "out")
    assert calls == [6]


def test_a_large_folder_is_translated_in_groups(monkeypatch):
    monkeypatch.setattr("nmt.translating.files.folder._GROUP_BYTES", 15)
    make({f"docs/{number}.md": "old frog\n" for number in range(5)})
    mirror().translate_file("docs", "out")
    assert contents("out") == {f"{number}.md": "frog old\n" for number in range(5)}


def test_a_second_run_keeps_peoples_translations_and_pictures():
    make({"en/app.json": '{"a": "old frog", "b": "green pond"}', "en/logo.svg": "frog"})
    make({"de/app.json": '{"a": "Frosch"}', "de/logo.svg": "Frosch", "de/own.md": "Teich"})
    mirror().translate_file("en", "de")
    assert json.loads(Path("de/app.json").read_text()) == {"a": "Frosch", "b": "pond green"}
    assert contents("de").items() >= {"logo.svg": "Frosch", "own.md": "Teich"}.items()


def test_a_file_that_does_not_parse_is_named_and_the_others_are_written(caplog):
    make({"en/a.json": "{", "en/b.md": "old frog", "en/c.json": "\n["})
    with pytest.raises(NmtError, match=r"c\.json, line 2.*not written: 2"):
        mirror().translate_file("en", "out")
    assert "a.json, line 1" in caplog.text
    assert contents("out") == {"b.md": "frog old"}


def test_an_empty_document_never_wipes_its_translation():
    make({"en/a.md": "", "de/a.md": "Frosch"})
    with pytest.raises(NmtError, match="is empty"):
        mirror().translate_file("en", "de")
    assert contents("de") == {"a.md": "Frosch"}


def test_many_small_catalogues_are_merged_with_few_open_files():
    make({f"{folder}/{number}.po": 'msgid "frog"\nmsgstr ""\n' for folder in ("in", "out") for number in range(300)})
    translator, limits = mirror(), resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/dev/fd")) + 200, limits[1]))
    try:
        translator.translate_file("in", "out")
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert all('msgstr "frog"' in text for text in contents("out").values())


def test_an_output_inside_the_input_is_not_translated_again():
    make({"docs/a.md": "old frog"})
    for _ in range(2):
        mirror().translate_file("docs", "docs/de")
    assert contents("docs") == {"a.md": "old frog", "de/a.md": "frog old"}


@pytest.mark.parametrize(
    ("out", "cause"), [("site/docs", "holds the input"), ("site", "holds the input"), ("f", "is a file")]
)
def test_an_output_that_would_lose_the_input_or_a_file_is_refused(out, cause):
    make({"site/docs/a.md": "old frog", "f": "pond"})
    with pytest.raises(NmtError, match=cause):
        mirror().translate_file("site/docs", out)
    assert contents(".") == {"site/docs/a.md": "old frog", "f": "pond"}


def test_a_link_in_the_output_never_leads_a_translation_into_the_input():
    make({"docs/a.md": "old frog", "docs/b.md": "green pond"})
    Path("out").mkdir()
    Path("out/a.md").symlink_to("../docs/b.md")
    with pytest.raises(NmtError, match="input"):
        mirror().translate_file("docs", "out")
    assert contents("docs") == {"a.md": "old frog", "b.md": "green pond"}


def test_a_private_file_stays_private():
    make({"docs/a.md": "old frog", "docs/key.pem": "secret"})
    for name in contents("docs"):
        os.chmod(f"docs/{name}", 0o600)
    mirror().translate_file("docs", "out")
    assert {path.stat().st_mode & 0o777 for path in Path("out").iterdir()} == {0o600}


@pytest.mark.parametrize("address", ["guide/setup.md", "guide/setup/", "/guide/setup.html"])
def test_a_link_from_another_page_still_reaches_its_heading(address):
    make({"docs/index.md": f"[see]({address}#old-frog)\n", "docs/guide/setup.md": "# old frog\n\n# green pond\n"})
    mirror().translate_file("docs", "out")
    page = Path("out/guide/setup.md").read_text()
    assert "frog old" in page
    assert "old-frog" in page
    assert "green-pond" not in page


def test_tables_are_translated_where_a_column_is_named():
    make({"shop/a.csv": "id,name\n1,old frog\n"})
    mirror().translate_file("shop", "out", columns="name")
    assert contents("out")["a.csv"].endswith("\n1,old frog,frog old\n")


def test_an_android_language_gets_no_copy_of_the_colours():
    strings = '<resources><string name="a">old frog</string></resources>'
    make({"values/strings.xml": strings, "values/colors.xml": '<resources><color name="a">#fff</color></resources>'})
    mirror().translate_file("values", "values-de")
    assert contents("values-de") == {"strings.xml": strings.replace("old frog", "frog old")}


@pytest.mark.parametrize(("source", "out"), [("en/app.json", "fr/app.json"), ("en", "fr")])
def test_german_is_never_added_to_a_catalogue_that_is_named_french(source, out):
    make({"en/app.json": '{"a": "old frog", "b": "pond"}', "fr/app.json": '{"a": "grenouille"}'})
    with pytest.raises(NmtError, match=r"By its name.*into fr"):
        mirror().translate_file(source, out)
    assert contents("fr") == {"app.json": '{"a": "grenouille"}'}
