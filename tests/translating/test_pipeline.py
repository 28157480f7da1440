"""With no options, a tidy sentence gets the paper's search, and an untidy line loses nothing."""

import re
from dataclasses import replace
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nmt.engines.engine import SearchRequest
from nmt.engines.generator import Generator
from nmt.engines.search_config import SearchConfig
from tests.engines.helpers import LINES, model, translator, vocabulary
from tests.engines.toy import gathered
from tests.translating.mirror import mirror

plain_mirror = cache(mirror)

NUMBERS = ["7", "42", "1999", "3.25", "-20"]
ADDRESSES = [
    "https://example.com/a?lang=en&b=2",
    "ann@example.org",
    "C:\\Users\\a_b.docx",
    "/etc/app.conf",
    "#tag",
    "@ann",
]
PLACEHOLDERS = ["%s", "%(name)d", "{count}", "{{ total }}", "${HOME}", "<x/>"]
UNSPELLABLE = [
    "50 µg",
    "10⁶",
    "½",
    "m²",
    "±",
    "¥",
    "≥",
    "👍",
    "👩\u200d🏫",
    "™",
    "Łódź",
    "Москва",
    "株式会社",
    "مرحبا",
    "नमस्ते",
]
FILLERS = [
    "The",
    "frog",
    "was",
    "reading",
    "and",
    "my",
    "teacher.",
    "OLD",
    "rivers,",
    "Who?",
    "-",
    "\t",
    "(",
    '"',
    "...",
]
MUST_SURVIVE = [*NUMBERS, *ADDRESSES, *PLACEHOLDERS, *UNSPELLABLE]
MIXED = st.lists(st.sampled_from(MUST_SURVIVE) | st.sampled_from(FILLERS), max_size=12)


def best(translating, line, **options):
    return translating.search([line], quiet=True, **options)[0][0]


def read_by(translating):
    return translating.vocabulary.decode([request.source for request in translating.generator.searched])


@settings(max_examples=40)
@given(MIXED)
def test_whatever_the_model_writes_nothing_is_lost_without_a_flag(babbler, items):
    found = best(babbler, " ".join(items), beam=2, max_length=16)
    lost = [item for item in MUST_SURVIVE if items.count(item) > found.text.count(item)]
    assert set(lost) <= set(NUMBERS)  # All else goes around the model.
    assert not lost or "number" in found.problems
    assert "\n" not in found.text and found.text.count("\t") == items.count("\t")


@given(MIXED)
def test_a_model_that_loses_nothing_has_nothing_taken_away(items):
    text = best(plain_mirror(), " ".join(items)).text
    assert [item for item in MUST_SURVIVE if items.count(item) > text.count(item)] == []


def test_a_tidy_sentence_without_problems_gets_exactly_the_search(babbler):
    found = [best(babbler, line, retry=False) for line in LINES]
    known = babbler.vocabulary
    requests = [SearchRequest((*ids, known.eos), (known.bos,)) for ids in known.encode_source(LINES)]
    searched = {
        request: ranked
        for batch in babbler.generator.search(requests, SearchConfig(3, 0.6))
        for request, ranked in batch.items()
    }
    assert [one.target_ids for one in found] == [searched[request][0].ids for request in requests]
    clean = [(line, one.text) for line, one in zip(LINES, found, strict=True) if not one.problems]
    assert clean and [best(babbler, line).text for line, _ in clean] == [text for _, text in clean]


def test_allowing_the_unknown_piece_changes_only_the_translations_that_hold_it():
    known, outcomes = vocabulary(), set()
    requests = [SearchRequest((*ids, known.eos), (known.bos,)) for ids in known.encode_source(LINES)]
    for bias in (tenths / 10 for tenths in range(0, 80, 4)):
        decoder = Generator(translator(model(biases={known.unk: bias})).engine, known)
        banned, allowed = (
            gathered(decoder.search(requests, SearchConfig(3, 0.6, allow_unknown=a))) for a in (False, True)
        )
        for request in requests:
            outcome = "again" if not allowed[request] else "unknown" if known.unk in allowed[request][0].ids else "same"
            assert outcome != "same" or allowed[request][0].ids == banned[request][0].ids
            outcomes.add(outcome)
    assert outcomes == {"again", "unknown", "same"}


@pytest.mark.parametrize(
    ("line", "read", "expected"),
    [
        ("Take 50 µg now", ["Take 17 now"], "now 50 µg Take"),
        ("Add ½ cup", ["Add 17 cup"], "cup ½ Add"),
        ("It holds 10⁶ cells", ["It holds 17 cells"], "cells 10⁶ holds It"),
        ("We met Dvořák here", ["We met X here"], "here Dvořák met We"),
        ("Old frog 👍", ["Old frog"], "frog Old 👍"),
        *((f"Old frog {sign}", ["Old frog"], f"frog Old {sign}") for sign in ["⏸", "⏭\ufe0f", "🈂", "🂡"]),
        ("    - Old frog", ["Old frog"], "    - frog Old"),
        ("\t2) Old frog", ["Old frog"], "\t2) frog Old"),
        ("> > Old frog", ["Old frog"], "> > frog Old"),
        ("Old frog\tGreen river", ["Old frog", "Green river"], "frog Old\triver Green"),
        ("Ask @ann about #frogs", ["Ask X about Y"], "#frogs about @ann Ask"),
        ("Open /etc/a.conf now", ["Open X now"], "now /etc/a.conf Open"),
        ("Hello <%= user.name %> there", ["Hello X there"], "there <%= user.name %> Hello"),
        ("\x1b[32mOld frog\x1b[0m", ["Old frog"], "\x1b[32mfrog Old\x1b[0m"),
        ("Done ✅ Failed ❌", ["Done", "Failed"], "Done ✅ Failed ❌"),
        ("Thanks!Old frog", ["Thanks!", "Old frog"], "Thanks! frog Old"),
        ("Old **green** frog", ["Old green frog"], "frog **green** Old"),
        ("Old frog    Green river", ["Old frog", "Green river"], "frog Old    river Green"),
        ("See example.is/about-us now", ["See X now"], "now example.is/about-us See"),
        ("Open /home/My Files/a.pdf now", ["Open X now"], "now /home/My Files/a.pdf Open"),
        ("It rains. We stay.", ["It rains.", "We stay."], "rains. It stay. We"),
        ("👍 ----- 12", [], "👍 ----- 12"),
    ],
)
def test_what_the_model_cannot_read_goes_around_it(line, read, expected):
    translating = mirror(lambda text: text)  # Its heads are chosen already.
    assert (best(translating, line).text, read_by(translating)) == (expected, read)


def test_each_remedy_can_be_turned_off():
    line = "OLD FROG. GREEN {a}"
    ways = {
        (): ["Old frog.", "Green X"],
        ("paragraphs",): ["Old frog. Green X"],
        ("recase",): ["OLD FROG.", "GREEN X"],
        ("protect", "recase"): ["OLD FROG.", "GREEN {a}"],
        ("paragraphs", "protect", "recase"): [line],
    }
    for off, read in ways.items():
        translating = mirror()
        best(translating, line, **dict.fromkeys(off, False))
        assert read_by(translating) == read


@pytest.mark.parametrize(
    ("line", "is_foreign"),
    [
        ("Das Wetter ist heute schön.", True),
        ("Merci beaucoup pour votre aide.", True),
        ("Лягушка прыгает через реку.", True),
        ("Zimmer sehr sauber", True),
        ("Rio de Janeiro", False),
        ("Kindergarten", False),
        ("We had a croissant in the café.", False),
        ("Ludwig van Beethoven", False),
    ],
)
def test_only_a_line_that_is_plainly_foreign_is_copied_and_flagged(line, is_foreign):
    translating = mirror(lambda _: "Der Frosch springt")
    found = best(translating, line)
    assert (found.text == line, "language" in found.problems, not read_by(translating)) == (is_foreign,) * 3


def test_a_translation_into_another_language_is_flagged():
    assert best(mirror(lambda _: "La porte est ouverte."), "The door is open.").problems == ["language"]
    assert best(mirror(lambda _: "Chambres sont gratuites"), "Rooms are free").problems == ["language"]


def test_a_sentence_that_the_model_cuts_short_is_translated_in_parts():
    line = "My old teacher was reading there, while a small green frog jumped over three rivers"
    forgetful = mirror(lambda text: " ".join(text.split()[:9]) if len(text.split()) > 9 else text)
    assert "omission" in best(forgetful, line, retry=False).problems
    found = best(forgetful, line)
    assert (sorted(re.findall(r"\w+", found.text.lower())), found.problems) == (
        sorted(re.findall(r"\w+", line.lower())),
        [],
    )


def test_a_loop_is_tried_again_with_a_ban_on_repeats():
    looping = translator(model(biases={300: 30, vocabulary().eos: 12}))
    assert "loop" in best(looping, "A frog.", retry=False).problems
    assert "loop" not in best(looping, "A frog.").problems


def test_a_retry_that_is_no_better_is_not_kept():
    stubborn = mirror(lambda _: "Der Frosch 5")
    found = best(stubborn, "The frog has 4.")
    assert (found.text, found.problems) == ("Der Frosch 5", ["number"])
    assert len(read_by(stubborn)) > 1


def test_forcing_a_term_never_returns_a_loop():
    translating = mirror()
    answer = translating.generator._answer

    def looping_after_a_prefix(request):
        found = answer(request)
        return found._replace(ids=found.ids[:-1] * 5 + found.ids[-1:]) if request.prefix else found

    translating.generator._answer = looping_after_a_prefix
    found = best(translating, "Old green frog", glossary={"green": "grün"})
    assert (found.text, found.problems) == ("frog grün Old", [])


def test_a_term_inside_another_word_does_not_count():
    translating = mirror(lambda text: text.replace("change", "Veränderung"))
    assert best(translating, "Old change here", glossary={"change": "Änderung"}).text == "here Änderung Old"


def test_a_run_ends_with_the_counts_and_first_lines_of_its_problems(caplog):
    lines = ["Old frog", *["The frog has 4."] * 7, "Das Wetter ist heute schön."]
    list(mirror(lambda text: text.replace("4", "5").replace("17", "5")).stream([lines[:3], lines[3:]]))
    assert caplog.messages == [
        "To review: 7 with a number, sign or unit changed (lines 2, 3, 4, 5, 6, …); "
        "1 with text in another language (line 9)."
    ]


def test_chinese_sentences_are_joined_without_spaces():
    chinese = translator(replace(model(), metadata=replace(model().metadata, target_language="zh-CN")))
    one_by_one = chinese.translate(LINES[:2], retry=False)
    assert chinese.translate([" ".join(LINES[:2])], retry=False) == ["".join(one_by_one)]


@given(st.text("ao .,?", max_size=200), st.integers(8, 30))
def test_a_line_longer_than_the_model_has_seen_is_cut_into_parts_that_fit(line, most):
    translating = mirror()
    translating.profile.metadata = replace(translating.profile.metadata, longest_source=most)
    text = best(translating, line, bare=True).text
    assert all(len(request.source) - 1 <= most for request in translating.generator.searched)
    assert sorted(re.findall("[ao]", text.lower())) == sorted(re.findall("[ao]", line))
