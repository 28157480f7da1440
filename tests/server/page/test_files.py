"""Translating files on the page."""

import pytest
from playwright.sync_api import expect

from tests.server.helpers import ANNA, BREAD, BROT, HUNGRIG
from tests.server.page.helpers import HeldRequests, download, drop, file_row

pytestmark = pytest.mark.slow


def test_files_that_are_dropped_together_or_chosen_meanwhile_are_all_translated(server, visit):
    page = visit(server)
    held = HeldRequests(page, "translate_file")
    drop(page, {"notes.md": f"# {BREAD}\n", "grüße.txt": ANNA})
    held.until_held(2)
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Choose files").press("Enter")
    chooser.value.set_files({"name": "page.html", "mimeType": "text/html", "buffer": f"<p>{BREAD}</p>".encode()})
    expect(file_row(page, "notes.md")).to_contain_text("Translating from English to German")
    expect(file_row(page, "page.html")).to_contain_text("Waiting for its turn")
    expect(file_row(page, "page.html")).to_be_in_viewport()

    held.release()
    assert download(page, "notes.md") == ("notes.de.md", f"# {BROT}\n")
    assert download(page, "grüße.txt") == ("grüße.de.txt", HUNGRIG)
    assert download(page, "page.html") == ("page.de.html", f"<p>{BROT}</p>")


def test_a_file_is_cancelled_tried_again_and_removed_by_keys(server, visit):
    page = visit(server)
    held = HeldRequests(page, "translate_file")
    drop(page, {"notes.txt": BREAD})
    held.until_held(1)
    with page.expect_event("requestfailed"):
        page.get_by_role("button", name="Cancel: notes.txt").press("Enter")
    expect(file_row(page, "notes.txt")).to_contain_text("Cancelled")
    held.stop_holding()
    page.keyboard.press("Enter")
    expect(page.get_by_role("link", name="Download: notes.txt")).to_be_focused()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(file_row(page, "notes.txt")).to_have_count(0)
    expect(page.get_by_role("button", name="Choose files")).to_be_focused()


def test_each_file_shows_its_own_problems_or_its_own_error(serve, visit):
    server = serve(max_bytes=5000)
    page = visit(server, phone=True)
    doubtful = f"{BREAD}\nTom buys -3.5 fish.\n"
    drop(page, {"<img src=x>.odt": "a", "large.txt": "a" * 5001, "doubtful.txt": doubtful, "good.txt": BREAD})
    expect(file_row(page, "<img src=x>.odt")).to_contain_text("is of a kind that is not translated")
    expect(file_row(page, "large.txt")).to_contain_text("the limit is 5 kB")

    problems = server.upload("doubtful.txt", doubtful)["problems"]
    assert problems
    notes = [f"Check line 2: {problem['description']}." for problem in problems]
    expect(file_row(page, "doubtful.txt").get_by_role("listitem")).to_have_text(notes)
    assert download(page, "doubtful.txt")[1].startswith(BROT)
    assert download(page, "good.txt")[1] == BROT
    expect(file_row(page, "good.txt").get_by_role("listitem")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_a_table_with_several_columns_of_text_asks_which_one(server, visit):
    page = visit(server)
    drop(page, {"shop.csv": f"first,second\n{BREAD},{ANNA}\n", "notes.txt": BREAD})
    expect(file_row(page, "shop.csv")).to_contain_text("Name a column")
    expect(file_row(page, "notes.txt").get_by_label("Column")).to_be_hidden()
    file_row(page, "shop.csv").get_by_label("Column").fill("second")
    page.keyboard.press("Enter")
    assert download(page, "shop.csv") == ("shop.de.csv", f"first,second,second_de\n{BREAD},{ANNA},{HUNGRIG}\n")
