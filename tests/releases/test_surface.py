"""Whatever a release let its users name is still there, and means the same. Additions are free."""

import functools
from pathlib import Path

import pytest

import nmt
from tests.releases import pin

# For each keyword of a search: a value for it, with the keywords that it needs.
SEARCHES = {
    "beam": {"beam": 2},
    "alpha": {"alpha": 1.0},
    "n_best": {"n_best": 2},
    "fast": {"fast": True},
    "no_repeat_ngram": {"no_repeat_ngram": 3},
    "min_length": {"min_length": 1},
    "max_length": {"max_length": 40},
    "sample": {"sample": True, "top_k": 1},
    "temperature": {"sample": True, "temperature": 0.001},
    "top_k": {"sample": True, "top_k": 1},
    "seed": {"sample": True, "top_k": 1, "seed": 7},
    "paragraphs": {"paragraphs": True},
    "quiet": {"quiet": True},
}


def test_flags_and_arguments(surface):
    today = pin.commands()
    assert sorted(surface["commands"].keys() - today.keys()) == []
    for name, old in surface["commands"].items():
        new = today[name]
        assert new["takes_value"] == old["takes_value"], name
        assert new["required"] <= old["required"] and new["repeats"] >= old["repeats"], name
        both_off = not (old["takes_value"] or old["default"] or new["default"])  # None or False
        assert old["required"] or both_off or new["default"] == old["default"], name
        assert not new["choices"] or set() < set(old["choices"]) <= set(new["choices"]), name


def test_recipe_keys_and_their_defaults(surface, cli):
    Path("empty.yaml").write_text("{}")
    today = pin.recipe_defaults(cli("info", "empty.yaml", "--data", "data", "--json").out)
    assert {key: today.get(key, "gone") for key in surface["recipe"]} == surface["recipe"]


def test_fields_of_json_output(surface, cli):
    today = pin.json_fields(lambda *arguments: cli(*arguments).out)
    gone = [
        (command, name) for command, names in surface["json"].items() for name in names if name not in today[command]
    ]
    assert gone == []


def test_names_and_signatures(surface):
    assert set(surface["names"]) <= set(nmt.__all__)
    for name, old in surface["signatures"].items():
        new = pin.parameters(functools.reduce(getattr, name.split("."), nmt))
        for parameter, was in old.items():
            if was["kind"] != "VAR_KEYWORD":  # those are called below, however they are declared
                assert was.items() <= new.get(parameter, {}).items(), f"{name}({parameter})"
        added = [new[parameter] for parameter in new.keys() - old.keys()]
        assert all("default" in about or about["kind"].startswith("VAR_") for about in added), name


def test_search_keywords(surface, expected):
    translator = nmt.Translator.load("finished", precision="float32", threads=1)
    rows = zip(expected["sources"], expected["finished"], expected["greedy"], strict=True)
    line, text = min(((line, text) for line, best, text in rows if best["text"] == text), key=lambda row: len(row[0]))
    for keyword in surface["search_keywords"]:
        options = SEARCHES[keyword]
        assert translator.translate([line], **options) == [text], keyword
        assert translator.search([line], **options)[0][0].text == text, keyword
        assert next(translator.stream([[line]], **options))[0][0].text == text, keyword
    with pytest.raises((TypeError, nmt.NmtError)):  # so the keywords above were not merely swallowed
        translator.translate([line], beams=2)


def test_attributes_of_what_is_returned(surface):
    today = pin.returned_objects("finished")
    gone = [(kind, n) for kind, names in surface["attributes"].items() for n in names if not hasattr(today[kind], n)]
    assert gone == []
