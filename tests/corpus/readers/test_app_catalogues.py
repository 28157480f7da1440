"""Pairs from the catalogues of apps, for training and as a memory."""

import json
from pathlib import Path

import pytest

from nmt import NmtError
from nmt.corpus.readers import read_pairs
from nmt.corpus.readers.file_names import split_locale
from tests.documents.app_files import APP_FILES
from tests.translating.mirror import mirror

ENGLISH = {"b": "It's an old frog.", "a": "Green pond", "c": "Only here"}
GERMAN = {"a": "Grüner Teich", "b": "Es ist ein alter Frosch.", "z": "Nur hier"}
FRENCH = {"a": "Étang vert"}
PAIRS = [(ENGLISH["b"], GERMAN["b"]), (ENGLISH["a"], GERMAN["a"])]
NAMES = [
    ("nested.json", "l/en.json", "l/de.json", "l/fr.json"),
    ("compact.json", "l/en/apple_id.json", "l/de/apple_id.json", "l/fr/apple_id.json"),
    ("compact.json", "l/arb/app_en.arb", "l/arb/app_de_DE.arb", "l/arb/app_fr.arb"),
    ("extension.json", "l/en/messages.json", "l/de/messages.json", "l/fr/messages.json"),
    ("strings.xml", "l/values/strings.xml", "l/values-de-rAT/strings.xml", "l/values-b+fr/strings.xml"),
    ("messages.properties", "l/messages.properties", "l/messages_de.properties", "l/messages_fr.properties"),
    ("block.yml", "l/devise.en.yml", "l/devise.de.yml", "l/devise.fr.yml"),
]


def save(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    return Path(name)


def save_languages(kind, *names):
    write, _ = APP_FILES[kind]
    languages = zip(names, (ENGLISH, GERMAN, FRENCH), ("en", "de", "fr"), strict=False)
    return [save(name, write(messages, language)) for name, messages, language in languages]


def read(*paths, **options):
    [part] = read_pairs(list(map(Path, paths)), **options)
    pairs = [pair for batch in part.batches() for pair in zip(*batch, strict=True)]
    return pairs, f"{part.source}-{part.target}", dict(part.skipped)


@pytest.mark.parametrize("names", NAMES, ids=lambda names: names[1])
def test_two_languages_files_are_matched_by_key(names):
    english, german, _ = save_languages(*names)
    expected = PAIRS, "en-de", {"untranslated": 1, "without an original": 1}
    assert read(english, german) == expected
    assert sorted(read(german, english, source="en")[0]) == sorted(PAIRS)
    assert read("l", target="de") == expected
    assert read("l", source="de", target="fr")[0] == [(GERMAN["a"], FRENCH["a"])]
    with pytest.raises(NmtError, match="Choose two languages"):
        read("l")


@pytest.mark.parametrize("names", NAMES, ids=lambda names: names[1])
def test_two_languages_files_are_a_memory(names):
    english, german = save_languages(*names[:3])
    for memory in ([english, german], "l"):
        assert mirror().translate(["Green pond", "old frog"], memory=memory) == ["Grüner Teich", "frog old"]
    with pytest.raises(NmtError, match="other language's file"):
        mirror().translate(["Green pond"], memory=german)


def test_a_memory_that_is_a_folder_is_read_again_when_a_file_in_it_changes():
    save_languages(*NAMES[0][:3])
    assert mirror().translate(["Green pond"], memory="l") == ["Grüner Teich"]
    save("l/de.json", json.dumps({"page": {"a": "Weiher"}}))
    assert mirror().translate(["Green pond"], memory="l") == ["Weiher"]


def test_files_whose_names_show_no_language_go_by_their_order():
    assert read(save("x.properties", "a=Frosch"), save("y.properties", "a=Frog"), source="de", target="en")[:2] == (
        [("Frosch", "Frog")],
        "de-en",
    )


def test_a_string_catalogue_gives_its_confirmed_translations():
    def unit(value, state="translated"):
        return {"stringUnit": {"state": state, "value": value}}

    strings = {
        "Frog": {"localizations": {"de": unit("Frosch"), "fr": unit("Grenouille")}},
        "pond.title": {"localizations": {"de": unit("Teich", "needs_review"), "en": unit("Pond")}},
    }
    path = save("a.xcstrings", json.dumps({"sourceLanguage": "en", "strings": strings}))
    assert read(path, target="de") == ([("Frog", "Frosch")], "en-de", {"fuzzy": 1})
    assert read(path, target="de", unconfirmed=True)[0] == [("Frog", "Frosch"), ("Pond", "Teich")]


def test_a_qt_file_gives_its_finished_translations():
    path = save(
        "app_de.ts",
        """<TS><context><name>a</name>
        <message><source>Frog</source><translation>Frosch</translation></message>
        <message><source>Pond</source><translation type="unfinished">Teich</translation></message>
        <message><source>Old</source><translation type="vanished">Alt</translation></message>
        <message numerus="yes"><source>%n frog(s)</source>
        <translation><numerusform>%n Frosch</numerusform><numerusform>%n Frösche</numerusform></translation></message>
        </context></TS>""",
    )
    pairs = [("Frog", "Frosch"), ("%n frog", "%n Frosch"), ("%n frogs", "%n Frösche")]
    assert read(path) == (pairs, "en-de", {"unconfirmed": 1, "deleted": 1})


def test_json_that_holds_pairs_is_no_catalogue_although_its_name_has_a_language():
    for language in ("de", "fr"):
        save(f"l/{language}/train.json", json.dumps([{"en": "Frog", language: "x"}, {"en": "Pond", language: "y"}]))
    assert read("l", source="en", target="fr")[0] == [("Frog", "x"), ("Pond", "y")]


@pytest.mark.parametrize(
    ("name", "language"),
    [
        ("a/pt-BR.json", "pt-BR"),
        ("app_zh_Hans.arb", "zh_Hans"),
        ("messages_fr_CA.properties", "fr_CA"),
        ("locales/de/admin/users.yml", "de"),
        ("values-night/strings.xml", None),
        ("values-car/strings.xml", None),
        ("values-fil-v21/strings.xml", "fil"),
        ("de/app/values/strings.xml", None),
        ("package.json", None),
    ],
)
def test_the_language_in_a_catalogues_path(name, language):
    assert split_locale(name).language == language


def test_lists_of_different_lengths_give_no_pairs():
    english = save("en.json", json.dumps({"a": ["Old frog", "Green pond"], "b": ["Water"]}))
    german = save("de.json", json.dumps({"a": ["Grüner Teich"], "b": ["Wasser"]}))
    assert read(english, german)[0] == [("Water", "Wasser")]
