"""The dialects of messages in JSON."""

import json
import re

import pytest

from nmt import NmtError
from tests.documents.helpers import backwards, on_text, same, translated, upper


def translate(messages, target="de", name="en.json", **options):
    return json.loads(translated(name, json.dumps(messages, indent=2), target=target, **options))


def test_only_the_messages_change():
    source = '\ufeff// A note\r\n{ "a" : "old frog", /* "b" */ "n": [1.50, 1e3, null, "pond"],\r\n'
    source += '"frog":{"\\u0041":true}}\r\n'
    assert translated("en.json", source) == source.replace("old frog", "OLD FROG").replace("pond", "POND")


@pytest.mark.parametrize(
    ("target", "keys"),
    [
        ("de", "one other"),
        ("fr", "one many other"),
        ("ru", "one few many other"),
        ("ja", "other"),
        ("ar", "zero one two few many other"),
    ],
)
def test_plural_keys_follow_the_target(target, keys):
    result = translate({"a": "b", "frog_one": "{{count}} frog", "frog_other": "{{count}} frogs", "z": "c"}, target)
    assert list(result) == ["a", *(f"frog_{key}" for key in keys.split()), "z"]
    assert result["frog_other"] == "{{count}} FROGS"
    assert result.get("frog_one", "{{count}} FROG") == "{{count}} FROG"
    assert list(translate({"frog": {"one": "a frog", "other": "{n} frogs"}}, target)["frog"]) == keys.split()


def test_a_plural_may_have_a_description_among_its_forms():
    result = translate({"a": {"description": "b", "one": "a frog", "other": "{{.n}} frogs"}}, "ja")
    assert list(result["a"]) == ["description", "other"]


def test_a_singular_that_also_serves_21_shows_the_number():
    messages = {"a_one": "One frog", "a_other": "{{count}} frogs"}
    assert translate(messages)["a_one"] == "ONE FROG"
    assert translate(messages, "ru")["a_one"] == "{{count}} FROG"
    assert translate(messages | {"a_one": "The last frog"}, "ru")["a_one"] == "{{count}} FROGS"


def test_the_form_for_zero_stays_in_any_language():
    result = translate({"a_zero": "no frogs", "a_one": "a frog", "a_other": "{{count}} frogs"}, "ja")
    assert result == {"a_zero": "NO FROGS", "a_other": "{{count}} FROGS"}


def test_ordinals_have_their_own_categories():
    source = {f"a_ordinal_{key}": f"{{{{count}}}} {key}" for key in ("one", "two", "few", "other")}
    assert list(translate(source)) == ["a_ordinal_other"]
    assert list(translate(source, "fr")) == ["a_ordinal_one", "a_ordinal_other"]


@pytest.mark.parametrize("keys", ["gender_other", "step_one step_two step_other", "one two other", "page_one"])
def test_keys_that_only_look_like_plurals_stay(keys):
    assert list(translate(dict.fromkeys(keys.split(), "frog"), "ja")) == keys.split()


@pytest.mark.parametrize(("target", "keys"), [("fr", "a a_plural"), ("pl", "a_0 a_1 a_2"), ("ja", "a_0")])
def test_the_older_i18next_numbers_its_forms(target, keys):
    result = translate({"a": "{{count}} frog", "a_plural": "{{count}} frogs"}, target)
    assert list(result) == keys.split()
    assert result[keys.split()[-1]] == "{{count}} FROGS"


def test_arb_gets_its_locale_and_keeps_its_metadata():
    metadata = {"description": "A note", "placeholders": {"n": {"type": "int", "example": "two"}}}
    source = {"@@locale": "en", "@@author": "Ann", "a": "{n, plural, one{a frog} other{{n} frogs}}", "@a": metadata}
    result = translate(source, "pt-BR", "app_en.arb")
    assert (result["@@locale"], result["@@author"], result["@a"]) == ("pt_BR", "Ann", metadata)
    assert re.search(r"other ?\{\{n\} FROGS\}", result["a"])


def test_an_arb_of_another_language_is_not_added_to():
    with pytest.raises(NmtError, match=r"left as it is.*translations into fr"):
        translated("en.arb", '{"a": "b"}', existing='{"@@locale": "fr"}')


def test_an_extension_has_only_its_messages_translated():
    fields = {"description": "A note", "placeholders": {"who": {"content": "$1", "example": "Ann"}}}
    assert translate({"a": {"message": "hello $who$ and $2", **fields}}) == {
        "a": {"message": "HELLO $who$ AND $2", **fields}
    }


def test_a_description_is_a_message_where_the_file_is_no_extension():
    assert translate({"a": {"message": "b", "description": "c"}, "d": "e"})["a"]["description"] == "C"


def test_identifiers_and_the_language_are_no_messages():
    warnings = []
    result = translate({"lang": "en", "type": "Type", "steps": [{"id": "intro", "text": "frog"}]}, warnings=warnings)
    assert result == {"lang": "de", "type": "TYPE", "steps": [{"id": "intro", "text": "FROG"}]}
    assert warnings == ["In en.json: 1 left for looking like an identifier (line 6)."]


def test_new_entries_are_laid_out_like_the_existing_file():
    source = '{\n  "a": "old",\n  "b": {\n    "c": "frog"\n  },\n  "d": {\n    "e": "pond"\n  }\n}\n'
    existing = '{\n    "gone": "weg", // Stays.\n    "d": {},\n    "a": "alt"\n}\n'
    assert translated("en.json", source, existing=existing) == (
        '{\n    "gone": "weg", // Stays.\n    "d": {\n      "e": "POND"\n    },\n    "a": "alt",\n'
        '    "b": {\n      "c": "FROG"\n    }\n}\n'
    )


def test_what_an_existing_file_keeps_from_being_translated_is_counted():
    warnings = []
    existing = '{"a": "OK", "b": ["x"], "c": "y"}'
    source = '{"a": "OK",\n"b": ["old", "frog"],\n"c": {"d": "pond"}}'
    assert translated("en.json", source, existing=existing, warnings=warnings) == existing
    assert re.search(
        "1 .*same as the source .line 1.*1 .*another length .line 2.*1 .*another kind .line 3", warnings[0]
    )


def test_a_real_extension_keeps_its_bytes_and_its_placeholders(corpora):
    source = (corpora / "documents/twp.messages.json").read_bytes()
    assert translated("messages.json", source, same) == source
    original = json.loads(source)
    for translator in (upper, backwards):
        for key, entry in json.loads(translated("messages.json", source, translator)).items():
            assert entry | {"message": ""} == original[key] | {"message": ""}
            placeholders = (sorted(re.findall(r"\$\w+\$", each["message"])) for each in (entry, original[key]))
            assert next(placeholders) == next(placeholders)


def test_an_ampersand_is_a_mnemonic_only_in_a_file_with_a_menu():
    seen = []
    translate({"a": "use drag&drop"}, seen=seen)
    translate({"a": "&File", "b": "E&xit"}, seen=seen)
    assert seen == ["use drag&drop", "File", "Exit"]


def test_flutter_gets_no_quoted_hash():
    source = {"a": "pond #{id} has {n, plural, one{a frog} other{frogs}}"}
    assert translate(source, name="en.arb") == {"a": "POND #{id} HAS {n, plural, one{A FROG} other{FROGS}}"}


def test_an_ordinal_gets_the_ending_of_the_target():
    endings = {"one": "st", "two": "nd", "few": "rd", "other": "th"}
    source = {f"a_ordinal_{key}": f"the {{{{count}}}}{ending} frog" for key, ending in endings.items()}
    result = translate(source, translate=on_text(lambda text: re.sub(r"(?<=\d)(st|nd|rd|th)", ".", text)))
    assert result == {"a_ordinal_other": "the {{count}}. frog"}


def test_descriptions_stay_although_one_entry_is_unusual():
    source = {
        "a": {"message": "old $USER$", "description": "a note", "placeholders": {"user": {"example": "Bob"}}},
        "b": {"message": "frog", "meaning": "an animal"},
        "c": {},
    }
    assert translate(source) == source | {
        "a": source["a"] | {"message": "OLD $USER$"},
        "b": source["b"] | {"message": "FROG"},
    }


def test_a_key_without_a_text_is_counted():
    warnings = []
    translate({"Save the frog": "", "spacer": ""}, warnings=warnings)
    assert warnings == ["In en.json: 1 left for having a key and no text (line 2)."]
