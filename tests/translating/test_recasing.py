"""Lines in capitals."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt.translating.protecting.recasing import needs_recasing, recase
from nmt.vocabulary.learned import learn_vocabulary
from tests.translating.mirror import mirror

TEXT = ["Ein Mann und ein Hund gehen auf der Straße. Der Mann sieht die NASA.", "Then I know it is in the river."]


@pytest.fixture(scope="module")
def known():
    return learn_vocabulary(TEXT * 20, 500, False, ())


@pytest.mark.parametrize("line", TEXT)
def test_each_word_gets_the_case_that_the_vocabulary_learnt(known, line):
    assert recase(line.upper().split(), known) == line.split()


def test_the_model_reads_ordinary_text_and_the_translation_is_in_capitals():
    translator = mirror()
    assert translator.translate(["OLD GREEN FROG", "old GREEN frog", "", "12"], recase=True) == [
        "FROG GREEN OLD",
        "frog GREEN old",
        "",
        "12",
    ]
    read = translator.vocabulary.decode([request.source for request in translator.generator.searched])
    assert read[:2] == ["Old green frog", "old GREEN frog"]


def test_a_short_sentence_is_read_as_text_but_an_abbreviation_is_not():
    assert [text for text in ("NO!", "WHY?", "I DO.", "OK", "U.S.", "A.", "No!") if needs_recasing(text)] == [
        "NO!",
        "WHY?",
        "I DO.",
    ]


def test_the_odd_small_letter_stays_and_each_sentence_is_judged_alone():
    translator = mirror()
    assert translator.translate(["OLD FROG 5 km GREEN"], recase=True) == ["GREEN km 5 FROG OLD"]
    assert translator.translate(["OLD FROG. Green frog."], recase=True, paragraphs=True) == ["FROG. OLD frog. Green"]
    read = translator.vocabulary.decode([request.source for request in translator.generator.searched])
    assert read == ["Old frog 5 km green", "Old frog.", "Green frog."]


def test_what_is_protected_or_remembered_keeps_its_case_and_terms_are_found():
    translator, options = mirror(), {"recase": True, "protect": True}
    assert translator.translate(["OLD <b>FROG</b> %s"], **options) == ["%s <b>FROG</b> OLD"]
    assert translator.translate(["OLD GREEN FROG"], glossary={"frog": "Frosch", "GREEN": "grün"}, **options) == [
        "FROSCH GRÜN OLD"
    ]
    assert translator.translate(
        ["OLD FROG. GREEN FROG."], memory={"OLD FROG.": "Alt."}, paragraphs=True, **options
    ) == ["Alt. FROG. GREEN"]


@given(st.text("ABFGORẞİΣ ß'.-1\xa0", max_size=20))
def test_a_model_that_copies_gives_back_the_letters(line):
    [plain], [found] = (mirror().translate([line], recase=recase, quiet=True) for recase in (False, True))
    assert found.casefold() == plain.casefold()
