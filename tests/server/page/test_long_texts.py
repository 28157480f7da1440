"""Long texts, which the page translates piece by piece."""

import textwrap

import pytest
from playwright.sync_api import expect

from tests.server.helpers import ANNA, BREAD, HUNGRIG
from tests.server.page.helpers import (
    HeldRequests,
    copied,
    marked,
    paste,
    record_translations,
    until_translated,
    word_centre,
)

pytestmark = pytest.mark.slow

_COUNT_MUTATIONS = """() => {
  window.mutations = 0;
  const observer = new MutationObserver((records) => {
    for (const record of records) {
      window.mutations += Math.max(1, record.addedNodes.length + record.removedNodes.length);
    }
  });
  observer.observe(document.body, { subtree: true, childList: true, attributes: true, characterData: true });
}"""
_IS_MARK_IN_VIEW = """([name, id]) => {
  const [range] = CSS.highlights.get(name);
  const mark = range.getBoundingClientRect();
  const pane = document.getElementById(id).getBoundingClientRect();
  return mark.top >= Math.max(0, pane.top) && mark.bottom <= Math.min(innerHeight, pane.bottom);
}"""
_SPLIT = """async text => {
  const { splitText } = await import("./splitting.js");
  return splitText(text);
}"""
WRAPPED = textwrap.fill(f"She wants coffee and {' and '.join(['they drink water'] * 7)}. {BREAD}", 60)


@pytest.mark.parametrize("phone", [False, True])
def test_the_panes_scroll_and_keep_marked_words_and_messages_in_view(server, visit, phone):
    page = visit(server, phone=phone)
    sent = record_translations(page)
    paste(page, f"{ANNA}\n" * 150 + BREAD)
    until_translated(page)
    assert not any(request.get("alignment") for request in sent)
    expect(page.locator("#translator")).to_be_in_viewport(ratio=1)

    page.locator("#text").evaluate("area => area.scrollTo(0, 0)")
    page.locator("#translation").evaluate("pane => pane.scrollTo(0, pane.scrollHeight)")
    point = page.touchscreen.tap if phone else page.mouse.click
    point(*word_centre(page, -2))
    expect(page.locator("#origin")).to_contain_text("Brot ←")
    assert (sent[-1]["q"], sent[-1]["alignment"]) == ([BREAD], True)
    alternatives = page.locator("#alternatives-list").get_by_role("button")
    expect(alternatives).to_have_text(server.translate(BREAD, alternatives=3)["alternatives"])
    assert page.evaluate(_IS_MARK_IN_VIEW, ["target-word", "translation"])
    assert page.evaluate(_IS_MARK_IN_VIEW, ["source-piece", "text"])
    assert marked(page, "source-piece") == [BREAD]
    for size in "scrollTop", "scrollHeight", "clientWidth":
        mirror, area = (page.locator(name).evaluate(f"element => element.{size}") for name in ("#mirror", "#text"))
        assert mirror == pytest.approx(area, abs=1)

    page.get_by_label("Close the alternatives").click()
    expect(page.locator("#alternatives")).to_be_hidden()

    page.context.set_offline(True)
    page.locator("#text").press("x")
    expect(page.get_by_role("button", name="Try again")).to_be_in_viewport(ratio=1)


def test_results_appear_as_they_come(server, visit):
    page = visit(server)
    held = HeldRequests(page, "translate")
    text = f"{ANNA}\n" + " ".join(["Maria is sick."] * 24)
    paste(page, text)
    held.until_held(1)
    held.routes.pop().continue_()
    expect(page.locator("#translation")).to_contain_text(HUNGRIG)
    expect(page.locator("#status")).to_contain_text("%")
    expect(page.locator("#translation")).not_to_contain_text("krank")
    held.release()
    assert copied(page) == server.translate(text)["translatedText"]


def test_a_key_in_100_000_characters_does_no_work_that_grows_with_them(server, visit):
    page = visit(server, prepare=lambda page: page.clock.install())
    paragraph = " ".join([BREAD, "She wants coffee.", "He likes soup."] * 3)
    paste(page, "\n\n".join([paragraph] * 648) + "\nAnna is")
    until_translated(page)
    expect(page.locator("#count")).to_have_text("99,798 / 100,000")

    sent = record_translations(page)
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 60)
    page.evaluate(_COUNT_MUTATIONS)
    keys = " hungry."
    page.keyboard.type(keys)
    assert sent == []
    assert page.evaluate("mutations") < 2 * len(keys) + 10

    page.clock.resume()
    until_translated(page)
    assert [request["q"] for request in sent] == [[ANNA]]
    assert page.evaluate("mutations") < 100
    expect(page.locator(".piece").last).to_be_in_viewport()
    assert copied(page).endswith(f"Er mag Suppe.\n{HUNGRIG}")


def test_the_pieces_together_equal_the_servers_translation_of_the_whole_through_edits(serve, visit):
    server = serve(max_texts=3)
    page = visit(server)
    lines = ["", f"  {BREAD} She wants coffee. He likes soup.", "", WRAPPED, f"\t{ANNA}", "- They drink water", ANNA]
    edits = [lines, lines[:2] + lines[4:], [ANNA, *lines, ANNA, ANNA], lines[::-1], [" ".join(lines)]]
    for edited in edits:
        text = "\n".join(edited)
        paste(page, text)
        expected = server.translate(text)["translatedText"].rstrip()
        assert copied(page) == expected
        shown = page.locator("#translation").evaluate(
            """pane => {
              const copy = pane.cloneNode(true);
              copy.querySelectorAll(".problem").forEach((note) => note.remove());
              return copy.textContent;
            }"""
        )
        assert shown == expected


def test_a_text_is_cut_only_where_a_sentence_surely_ends(server, visit):
    page = visit(server)
    whole = [
        "Ask Dr. Smith or Prof. Li, e.g. The Expert.",
        "Es kostet 5 Euro inkl. Steuern bzw. Gebühren.",
        'He said: "It is finished. We can go."',
        "<b>It is finished. We can go.</b>",
        WRAPPED,
    ]
    cut = ["It is finished.", "Are you well?", "They came home.", "We ate."]
    pieces = page.evaluate(_SPLIT, "\n\n".join([*whole, " ".join(cut), "Milk\nBread"]))
    assert [piece["text"] for piece in pieces] == [*whole, *cut, "Milk", "Bread"]
