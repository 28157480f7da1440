"""Apple's string catalogues."""

import json
from pathlib import Path

import pytest

from nmt import NmtError
from tests.documents.helpers import translated
from tests.translating.mirror import mirror


def as_xcode_writes(strings):
    catalogue = {"sourceLanguage": "en", "strings": strings, "version": "1.0"}
    return json.dumps(catalogue, indent=2, separators=(",", " : "), sort_keys=True, ensure_ascii=False)


def unit(value, state="translated"):
    return {"stringUnit": {"state": state, "value": value}}


def draft(value):
    return unit(value, "needs_review")


def string(**localizations):
    return {"localizations": localizations}


def plural(**forms):
    return {"variations": {"plural": forms}}


def translate(strings, existing=None, **options):
    existing = existing and as_xcode_writes(existing)
    return json.loads(translated("a.xcstrings", as_xcode_writes(strings), existing=existing, **options))["strings"]


def test_the_result_is_what_xcode_would_write():
    source = {"%lld frogs": {"comment": "A note"}, "b": string(ar=unit("x"), en=unit("pond"), fr=unit("étang"))}
    expected = {
        "%lld frogs": {"comment": "A note", **string(de=draft("%lld FROGS"))},
        "b": string(ar=unit("x"), de=draft("POND"), en=unit("pond"), fr=unit("étang")),
    }
    assert translated("a.xcstrings", as_xcode_writes(source)) == as_xcode_writes(expected)


def test_what_is_translated_or_must_not_be_stays():
    source = {
        "frog": string(de=unit("Frosch", "new")),
        "pond": {"shouldTranslate": False},
        "old": {"extractionState": "stale"},
        "menu.title": {},
        "": {},
    }
    warnings = []
    assert translate(source, warnings=warnings) == source
    assert warnings[0].count("1 left") == 3


def test_plurals_devices_and_substitutions_are_translated_in_place():
    def localization(make, spell, **more):
        frogs = plural(one=make(spell("%arg ", "frog")), other=make(spell("%arg ", "frogs")), **more)
        substitutions = {"frogs": {"argNum": 1, "formatSpecifier": "lld", **frogs}}
        return {"substitutions": substitutions, "variations": {"device": {"mac": make(spell("%#@frogs@ ", "jump"))}}}

    source = {"a": string(en=localization(unit, str.__add__))}
    expected = localization(draft, lambda start, word: start + word.upper(), many=draft("%arg FROGS"))
    assert translate(source, target="fr")["a"]["localizations"]["fr"] == expected


def test_a_translators_own_plural_is_completed():
    source = {"%lld frogs": string(de=plural(one=unit("Ein Frosch")))}
    assert translate(source) == {"%lld frogs": string(de=plural(one=unit("Ein Frosch"), other=draft("%lld FROGS")))}


def test_the_only_region_of_the_language_is_filled_in():
    assert list(translate({"a": string(**{"pt-BR": unit("x")}), "b": {}}, target="pt")["b"]["localizations"]) == [
        "pt-BR"
    ]


def test_a_model_that_names_no_target_is_refused():
    with pytest.raises(NmtError, match="names none"):
        translate({"a": {}}, target=None)


def test_an_existing_file_gives_its_translations_in_every_language():
    source = {"a": string(en=unit("old frog")), "b": string(en=unit("new pond"))}
    existing = {
        "a": string(de=unit("Frosch"), en=unit("old frog"), fr=unit("grenouille")),
        "b": string(de=unit("Teich"), en=unit("old pond")),
        "gone": string(de=unit("weg")),
    }
    assert translate(source, existing) == {
        "a": existing["a"],
        "b": string(de=draft("Teich"), en=unit("new pond")),
        "gone": {"extractionState": "stale", **existing["gone"]},
    }


def test_an_earlier_draft_never_replaces_what_someone_has_since_translated():
    source = {"frog": string(de=unit("Frosch"))}
    assert translate(source, {"frog": string(de=draft("FROG"))}) == source


def test_the_file_can_be_filled_in_place():
    path = Path("a.xcstrings")
    path.write_text(as_xcode_writes({"old frog": {}, "pond": string(de=unit("Teich"))}))
    mirror().translate_file(path, path)
    assert path.read_text() == as_xcode_writes(
        {"old frog": string(de=draft("frog old")), "pond": string(de=unit("Teich"))}
    )
