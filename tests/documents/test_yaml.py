"""Rails' locale files, and other messages in YAML."""

import json
import shutil
import subprocess

import pytest
import yaml

from nmt import NmtError
from tests.documents.helpers import always, translated

SOURCE = """\
# A note
---
en:
  base: &base
    title: old frog  # Stays.
    name: &name 'green frog'
  page:
    <<: *base
    again: *name
    "yes": "still water"
    size: 3
    kind: :frog
    list: [~, old frog]
    text: |
      old frog

      Still water

    folded: >-
      old
      frog
    greeting: "%{who} saw %<count>d frogs"
  date:
    formats:
      long: "%B %d at noon"
    day_names:
      - still water
"""


def test_only_the_messages_and_the_language_change():
    expected = SOURCE.replace("en:", "de:").replace("old\n      frog", "old frog")
    for text in ("old frog", "green frog", "still water", "Still water", "saw", "frogs"):
        expected = expected.replace(text, text.upper())
    warnings = []
    assert translated("en.yml", SOURCE, warnings=warnings) == expected
    assert warnings == ["In en.yml: 1 left for being the format of a date or a number (line 25)."]


@pytest.mark.skipif(not shutil.which("ruby"), reason="Ruby is not installed")
@pytest.mark.parametrize("text", ["no", "1,000", ":frog", "Null", "a, b", "2020-01-01", "e1"])
def test_ruby_reads_the_translation_as_a_string(text):
    result = translated("en.yml", "en:\n  a: old, frog\n", always(text), target="no")
    script = "puts YAML.safe_load(STDIN.read).to_json"
    ruby = subprocess.run(["ruby", "-ryaml", "-rjson", "-e", script], input=result, capture_output=True, text=True)
    assert json.loads(ruby.stdout) == {"no": {"a": text}}


def test_plurals_get_the_categories_of_the_target():
    source = "en:\n  a:\n    zero: none\n    one: '%{count} frog'\n    other: '%{count} frogs' # Stays.\n  b: pond\n"
    assert (
        translated("en.yml", source, target="ja")
        == "ja:\n  a:\n    zero: NONE\n    other: '%{count} FROGS' # Stays.\n  b: POND\n"
    )
    assert list(yaml.safe_load(translated("en.yml", source, target="ru"))["ru"]["a"]) == [
        "zero",
        "one",
        "few",
        "many",
        "other",
    ]


def test_the_language_may_be_a_symbol_or_stand_beside_an_anchor():
    assert translated("en.yml", ":en:\n  a: old\n") == ":de:\n  a: OLD\n"
    assert translated("en.yml", "base: &b\n  a: old\nen:\n  <<: *b\n") == "base: &b\n  a: OLD\nde:\n  <<: *b\n"


def test_messages_may_stand_at_the_top():
    assert translated("messages.yaml", "nav:\n  home: old frog\n") == "nav:\n  home: OLD FROG\n"


def test_a_file_of_several_languages_gains_the_target_or_has_it_filled_in():
    source = "fr:\n  a: vieux\nen:\n  a: old\n  b: frog\n"
    assert yaml.safe_load(translated("a.yml", source)) == yaml.safe_load(source) | {"de": {"a": "OLD", "b": "FROG"}}
    assert translated("a.yml", source, target="fr") == source.replace("vieux\n", "vieux\n  b: FROG\n")


@pytest.mark.parametrize(
    ("existing", "expected"),
    [
        ("de: {}\n", "de:\n  a: OLD\n  b: |\n    FROG\n"),
        ("# Leer\n", "# Leer\nde:\n  a: OLD\n  b: |\n    FROG\n"),
        ("de-CH:\n    a: alt # Gut.\n    z: x\n", "de-CH:\n    a: alt # Gut.\n    b: |\n      FROG\n    z: x\n"),
        ("de:\n  a: # Offen.\n  b: '' # Auch.\n", "de:\n  a: OLD # Offen.\n  # Auch.\n  b: |\n    FROG\n"),
    ],
)
def test_an_existing_file_keeps_its_comments_and_its_indentation(existing, expected):
    assert translated("en.yml", "en:\n  a: old\n  b: |\n    frog\n", existing=existing) == expected


def test_an_existing_file_of_another_language_is_refused():
    with pytest.raises(NmtError, match=r"left as it is.*translations into fr"):
        translated("en.yml", "en:\n  a: old\n", existing="fr:\n  a: vieux\n")


def test_an_alias_is_added_only_where_its_anchor_will_be():
    source = "en:\n  a: &a\n    x: old\n  b:\n    <<: *a\n    z: frog\n  c: &c pond\n  d: *c\n"
    warnings = []
    result = translated("en.yml", source, existing="de:\n  a:\n    x: alt\n  b:\n    x: alt\n", warnings=warnings)
    assert yaml.safe_load(result)["de"] == {"a": {"x": "alt"}, "b": {"x": "alt", "z": "FROG"}, "c": "POND", "d": "POND"}
    assert warnings == ["In en.yml: 1 left for an anchor that the existing file lacks (line 5)."]


def test_tabs_may_stand_where_ruby_allows_them():
    assert translated("en.yml", "en:\n  a:\told frog\t\n") == "de:\n  a:\tOLD FROG\t\n"


def test_the_id_of_a_record_stays():
    assert translated("en.yml", "- id: Home\n  translation: Home\n") == "- id: Home\n  translation: HOME\n"
