"""Each of DeepL's options is honoured or refused."""

from pathlib import Path

import pytest

from nmt.server.formatting import with_source_formatting
from tests.server.helpers import ANNA, BREAD, BROT, HUNGRIG


@pytest.fixture
def ask(serve):
    Path("memory.tsv").write_text(f"en\tde\nshe bought bread\t{BROT}\nGood night.\tSchlaf gut.\nHi!\tServus!\n")
    server = serve(memory=["memory.tsv"])

    def ask(text, status=200, **options):
        asked = {"text": [text], "source_lang": "EN", "target_lang": "DE"} | options
        reply = server.post("/v2/translate", status, json=asked)
        return reply["translations"][0] if status == 200 else reply["message"]

    return ask


def test_what_cannot_be_honoured_is_refused_by_name(ask):
    for name, value in [
        ("formality", "less"),
        ("formality", "more"),
        ("formality", "bogus"),
        ("context", "A bakery."),
        ("model_type", "quality_optimized"),
        ("custom_instructions", ["Be brief."]),
        ("style_id", "1"),
        ("translation_memory_id", "1"),
        ("split_sentences", "2"),
        ("splitting_tags", ["li"]),
        ("glossary_ids", list("abcdef")),
        ("option_of_next_year", 1),
    ]:
        assert f"The parameter {name} " in ask(BREAD, 400, **{name: value})
    assert "no glossary with this id" in ask(BREAD, 404, glossary_ids=["1"])
    assert "needs the source language" in ask(BREAD, 400, glossary_id="1", source_lang=None)


def test_what_asks_for_nothing_or_only_prefers_passes(ask):
    for formality in "default", "prefer_less", "prefer_more", "":
        unused = {"context": "", "custom_instructions": [], "glossary_id": None, "ignore_tags": ""}
        assert ask(BREAD, formality=formality, **unused)["text"] == BROT
    assert ask(BREAD, model_type="prefer_quality_optimized", show_billed_characters=False) == {
        "detected_source_language": "EN",
        "text": BROT,
        "model_type_used": "latency_optimized",
    }


@pytest.mark.parametrize("tag_handling", [None, "xml", "html"])
def test_split_sentences_says_what_is_read_as_one(ask, tag_handling):
    def words(text, split):
        return ask(text, split_sentences=split, tag_handling=tag_handling)["text"].split()

    wrapped = "She bought\nbread. Good night."
    assert words(wrapped, "nonewlines") == f"{BROT} Schlaf gut.".split()
    apart = [*words("She bought", "1"), *words("bread. Good night.", "1")]
    assert words(wrapped, "1") == words(wrapped, True) == apart != words(wrapped, "nonewlines")
    assert words("Hi!\nHi!", "0") == words("Hi! Hi!", 0) != words("Hi! Hi!", "nonewlines") == ["Servus!"] * 2


def test_without_splitting_at_line_breaks_they_still_come_back(ask):
    found = ask(f"{ANNA}\r\nShe bought\nbread.\n\n{ANNA}\n", split_sentences="nonewlines")["text"]
    assert found == f"{HUNGRIG}\r\nSie hat Brot\ngekauft.\n\n{HUNGRIG}\n"


def test_preserve_formatting_keeps_a_small_letter_and_a_missing_stop(ask):
    assert ask("she bought bread")["text"] == BROT
    assert ask("she bought bread", preserve_formatting="1")["text"] == "sie hat Brot gekauft"
    tagged = ask("<p>she bought bread</p>", preserve_formatting=True, tag_handling="html")
    assert tagged["text"] == "<p>sie hat Brot gekauft</p>"


@pytest.mark.parametrize(
    ("source", "translation", "expected"),
    [
        ("the dog runs", "Der Hund rennt.", "der Hund rennt"),
        ("“The dog runs! ", "„der Hund rennt ", "„Der Hund rennt! "),
        ("ask Anna", "Anna fragen", "Anna fragen"),
        ("the EU", "EU-Rat", "EU-Rat"),
        ("12", "12", "12"),
        ("", "", ""),
    ],
)
def test_formatting_follows_the_source_but_spares_names(source, translation, expected):
    assert with_source_formatting(translation, source) == expected


def test_the_lists_of_tags_reach_the_fragment(ask):
    text = f"<doc>{ANNA[:-1]}.<li>{BREAD}</li></doc>"
    assert ask(text, tag_handling="xml", splitting_tags=["a,li"])["text"] == f"<doc>{HUNGRIG}<li>{BROT}</li></doc>"
    halves = "<par>She bought </par><par>bread.</par>"
    for options in {"non_splitting_tags": ["par"]}, {"outline_detection": "0"}:
        found = ask(halves, tag_handling="xml", **options)["text"]
        assert found.count("<par>") == 2 and found.replace("<par>", "").replace("</par>", "") == BROT
