"""A real model on model-written lines of the kinds that a bare search damages."""

import functools

import pytest

from nmt import Translator

pytestmark = pytest.mark.slow

CASES = {
    "The pump is broken. Do not use it. Call the technician. He comes on Monday.": [
        "Pumpe",
        "nicht",
        "Techniker",
        "Montag",
    ],
    "Take 50 µg every day, and ½ cup of water.": ["50 µg", "½ Tasse"],
    "Mr Dvořák met Ms Çelik in Łódź 👍": ["Herr Dvořák", "Frau Çelik", "Łódź", "👍"],
    "See https://example.com/help?lang=en for details.": ["https://example.com/help?lang=en", "Sie"],
    "DO NOT OPEN THE DOOR.": ["TÜR", "NICHT"],
    "translate English to French: The house is small.": ["Französisch", "Das Haus ist klein."],
    "translate to French: the door is open.": ["Tür"],
    "Austria changes the oil.": ["Österreich", "Öl"],
    "The economists bought apples.": ["Ökonomen", "Äpfel"],
    "The balance is −20 euros.": ["−20"],
    "The meeting is at 3:30 pm.": ["15"],
    "Sure, how many people?": [", wie viele"],
}


@functools.cache
def t5(precision):
    return Translator.load("google-t5/t5-small", precision=precision)


@pytest.mark.parametrize("precision", ["auto", "float32"])
def test_nothing_is_lost_and_nothing_is_flagged(precision):
    found = [best for [best] in t5(precision).search(list(CASES), target="de")]
    missing = [word for one, words in zip(found, CASES.values(), strict=True) for word in words if word not in one.text]
    assert (missing, [one.text for one in found if one.problems]) == ([], [])


def test_dictated_speech_is_translated_to_its_end():
    line = (
        "so yesterday we went to the market and bought some bread and then my uncle called to say that his car had "
        "broken down near the bridge so we drove there with the tools and spent two hours fixing the engine while the "
        "children played by the river and after that everyone was hungry so we stopped at a small restaurant where the "
        "owner told us about the history of the village and when we finally got home the neighbours were waiting with "
        "a cake and the next morning I had to take the early train to the city and please remember to feed the zebra"
    )
    [text] = t5("auto").translate([line], target="de")
    assert [word for word in ("Markt", "Brücke", "Restaurant", "Kuchen", "Zug", "Zebra") if word not in text] == []


def test_a_term_keeps_the_capital_that_the_model_cannot_write():
    terms = {"change": "Änderung", "opening hours": "Öffnungszeiten"}
    texts = t5("auto").translate(["The change was saved.", "Our opening hours are new."], target="de", glossary=terms)
    assert [text.split()[1] for text in texts] == list(terms.values())


def test_a_forced_term_costs_no_other_word():
    [text] = t5("auto").translate(["Sign in to your workspace."], target="de", glossary={"sign in": "anmelden"})
    assert "anmelden" in text.lower() and "Arbeitsbereich" in text


def test_a_line_that_the_model_copies_whole_is_translated_as_far_as_it_can_be():
    [text] = t5("auto").translate(["great job 👍🎉 see you tomorrow 😀"], target="de")
    assert "morgen" in text and "👍🎉" in text


def test_a_list_is_full_even_where_the_unknown_piece_takes_up_a_beam():
    lines = [*CASES, "The doctors changed their minds.", "It is similar to the eastern part."]
    lists = t5("auto").search(lines, target="de", n_best=4)
    assert [len(n_best) for n_best in lists] == [4] * len(lines)
    assert [n_best[0].text for n_best in lists] == t5("auto").translate(lines, target="de")
