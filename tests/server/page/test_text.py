"""Translating a short text on the page: its alternatives, its words' sources, its problems and its languages."""

import re

import pytest
from playwright.sync_api import expect

from tests.server.helpers import ANNA, BREAD, BROT, HUNGRIG
from tests.server.page.helpers import (
    RUSSIAN,
    HeldRequests,
    chosen_languages,
    copied,
    download,
    marked,
    paste,
    record_translations,
    until_translated,
    word_centre,
)

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=ran=1><script>ran=1</script>"
GERMAN = "Wir haben gestern Abend mit unseren Freunden eine warme Suppe gegessen."


def test_typing_shows_waiting_then_the_translation_and_each_words_source(server, visit):
    page, text = visit(server), f"{BREAD}\n{ANNA}"
    links = server.translate(text, alignment=True)["alignment"]
    held = HeldRequests(page, "translate")
    page.keyboard.insert_text(text)
    held.until_held(1)
    expect(page.locator("#status")).to_have_text("Translating…")
    expect(page.get_by_role("button", name="Copy")).to_be_disabled()
    held.release()
    expect(page.locator("#translation")).to_have_text(f"{BROT}\n{HUNGRIG}")
    expect(page.locator("#status")).to_be_empty()
    expect(page.get_by_role("status")).to_have_text(f"German: {BROT} {HUNGRIG}")

    words = f"{BROT} {HUNGRIG}".split()
    sources = [[text.split()[source] for source, target in links if target == index] for index in range(len(words))]
    assert len(set(map(tuple, sources))) > 2
    for index, word in enumerate(words):
        page.mouse.move(*word_centre(page, index))
        expect(page.locator("#origin")).to_contain_text(f"{word} ←")
        assert (marked(page, "target-word"), marked(page, "source-words")) == ([word], sources[index])

    page.mouse.move(0, 0)
    for key in "Tab", "Tab":
        page.keyboard.press(key)
    for index, word in enumerate(words):
        page.keyboard.press("ArrowRight")
        assert (marked(page, "target-word"), marked(page, "source-words")) == ([word], sources[index])


@pytest.mark.parametrize("way", ["click", "tap", "keys"])
def test_an_alternative_becomes_the_translation_and_is_copied(server, visit, way):
    page = visit(server, phone=way == "tap")
    first, *others = server.translate(BREAD, alternatives=3)["alternatives"]
    paste(page, f"{ANNA}\n{BREAD}")
    buttons = page.locator("#alternatives-list").get_by_role("button")
    expect(buttons).to_have_text([first, *others])
    if way == "click":
        buttons.first.click()
    elif way == "tap":
        buttons.first.tap()
    else:
        page.get_by_role("button", name="Copy").focus()
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(buttons.first).to_be_focused()
    expect(buttons).to_have_text([BROT, *others])
    assert copied(page) == f"{HUNGRIG}\n{first}"

    paste(page, f"Is John sick?\n{BREAD}")
    assert copied(page) == f"Ist John krank?\n{first}"


def test_copying_works_without_the_clipboard_of_secure_pages(server, visit):
    page = visit(server)
    page.evaluate("navigator.clipboard.writeText = undefined")
    paste(page, BREAD)
    assert copied(page) == BROT


def test_clearing_empties_both_panes_and_can_be_undone(server, visit):
    page = visit(server)
    page.keyboard.insert_text(BREAD)
    until_translated(page)
    page.get_by_role("button", name="Clear").click()
    expect(page.locator("#translation")).to_be_empty()
    expect(page.get_by_role("button", name="Copy")).to_be_disabled()
    expect(page.locator("#text")).to_have_value("")
    page.keyboard.press("ControlOrMeta+z")
    expect(page.locator("#translation")).to_have_text(BROT)


def test_a_problem_stands_under_its_sentence_and_is_not_copied(server, visit):
    page, text = visit(server), f"{BREAD} Tom buys -3.5 fish. {ANNA}"
    reply = server.translate(text, problems=True)
    [problem] = reply["problems"]
    paste(page, text)
    expect(page.locator(".doubtful")).to_have_text(problem["translation"])
    shown = f"{BROT} {problem['translation']} {problem['message']}{HUNGRIG}"
    expect(page.locator("#translation")).to_have_text(shown)
    assert copied(page) == reply["translatedText"]
    page.get_by_role("button", name="1 to check").click()
    assert "Tom buys -3.5 fish." in marked(page, "source-piece")[0]


def test_russian_is_named_once_and_not_translated(server, visit):
    page = visit(server)
    paste(page, f"{RUSSIAN}\n{RUSSIAN}\n{BREAD}")
    expect(page.get_by_role("note")).to_have_text([re.compile("seems to be in Russian")])
    expect(page.get_by_role("note").get_by_role("button")).to_have_count(0)
    assert copied(page) == f"{RUSSIAN}\n{RUSSIAN}\n{BROT}"


def test_a_text_in_another_served_language_offers_that_language(two_way_server, visit):
    page = visit(two_way_server, "/?source=en&target=de")
    paste(page, GERMAN)
    page.get_by_role("button", name="Translate from German").click()
    assert chosen_languages(page) == ("de", "en")
    assert copied(page) == two_way_server.translate(GERMAN, source="de", target="en")["translatedText"]


def test_detection_turns_the_direction_round_and_names_a_language_that_is_not_served(two_way_server, visit):
    page = visit(two_way_server)
    sent = record_translations(page)
    source = page.locator("#source option:checked")
    paste(page, BROT)
    expect(page.locator("#translation")).to_have_text(BREAD)
    expect(source).to_have_text("German (detected)")
    assert len(sent) == 1

    paste(page, f"{BREAD}\nThey drink water")
    expect(page.locator("#translation")).to_have_text(f"{BROT}\nSie trinken Wasser")
    expect(source).to_have_text("English (detected)")
    assert chosen_languages(page) == ("auto", "de")

    page.get_by_label("To", exact=True).select_option("en")
    expect(page.locator("#notice")).to_contain_text("already in English")
    assert chosen_languages(page) == ("auto", "en")

    paste(page, RUSSIAN)
    expect(page.locator("#notice")).to_contain_text("seems to be in Russian")
    expect(page.locator("#translation")).to_be_empty()
    expect(source).to_have_text("Detect language")


def test_swapping_translates_the_translation_back(two_way_server, server, visit):
    page = visit(two_way_server, "/?source=auto&target=de")
    paste(page, BREAD)
    for text, languages, translation in (BROT, ("de", "en"), BREAD), (BREAD, ("en", "de"), BROT):
        until_translated(page)
        page.get_by_label("Swap the languages").click()
        expect(page.locator("#translation")).to_have_text(translation)
        assert (page.input_value("#text"), chosen_languages(page)) == (text, languages)
    expect(visit(server).get_by_label("Swap the languages")).to_be_disabled()


def test_the_languages_and_the_text_stay_after_a_reload_and_after_going_back(two_way_server, visit):
    page = visit(two_way_server)
    page.get_by_label("From", exact=True).select_option("en")
    paste(page, BREAD)
    page.reload()
    expect(page.locator("#translation")).to_have_text(BROT)
    assert chosen_languages(page) == ("en", "de")

    page.get_by_role("link", name="API").click()
    page.wait_for_url("**/openapi.json")
    page.go_back()
    expect(page.locator("#translation")).to_have_text(BROT)
    assert chosen_languages(page) == ("en", "de")

    new_tab = page.context.new_page()
    new_tab.goto(two_way_server.url)
    expect(new_tab.get_by_label("To", exact=True)).to_have_value("de")
    assert (chosen_languages(new_tab), new_tab.input_value("#text")) == (("en", "de"), "")


def test_on_a_phone_text_stays_text_and_too_long_a_text_goes_as_a_file(serve, visit):
    page = visit(serve(max_characters=200), phone=True)
    paste(page, f"{MARKUP} https://example.com/{'a' * 99}")
    expect(page.locator("#translation")).to_contain_text("<img src=x onerror=ran=1>")
    expect(page.locator("#count")).to_have_text("167 / 200")
    assert page.locator("main img, main script").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 320

    paste(page, "🙂" * 200)
    expect(page.locator("#count")).to_have_text("200 / 200")
    paste(page, f"{BREAD}\n" * 12)
    expect(page.locator("#notice")).to_contain_text("the limit is 200 characters")
    expect(page.locator("#translation")).to_be_empty()
    page.get_by_role("button", name="Translate as a file").tap()
    assert download(page, "text.txt") == ("text.de.txt", f"{BROT}\n" * 12)


def test_a_language_that_is_written_from_the_right_is_shown_and_stepped_through_so(visit, server):
    """No tiny model writes Arabic, so the list of languages and the translation are made up."""
    languages = [{"code": "en", "name": "English", "targets": ["ar"]}, {"code": "ar", "name": "Arabic", "targets": []}]

    def prepare(page):
        page.route("**/languages", lambda route: route.fulfill(json=languages))
        page.route("**/translate", lambda route: route.fulfill(json={"translatedText": ["Anna جائعة جدا."]}))

    page = visit(server, prepare=prepare)
    paste(page, ANNA)
    until_translated(page)
    assert word_centre(page, 0)[0] > word_centre(page, 1)[0] > word_centre(page, 2)[0]
    for _ in range(2):
        page.locator("#translation").press("ArrowLeft")
    assert marked(page, "target-word") == ["جائعة"]
