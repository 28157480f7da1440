"""The page when the server wants a key, hangs or cannot be reached, and behind a proxy."""

import pytest
from playwright.sync_api import expect

from tests.server.helpers import ANNA, BREAD, BROT, HUNGRIG
from tests.server.page.helpers import HeldRequests, download, drop, file_row, paste

pytestmark = pytest.mark.slow


def install_clock(page):
    page.clock.install()


def pass_time_while_healthy(page, milliseconds):
    """Move the clock on, and let the check of the server's health that falls due be answered."""
    with page.expect_response("**/health"):
        page.clock.fast_forward(milliseconds)


def test_the_field_for_the_key_stays_until_the_key_is_right(serve, visit):
    page = visit(serve(key="sesame"))
    field, form = page.get_by_label("API key", exact=True), page.locator("#key-form")
    expect(field).to_be_focused()
    paste(page, f"{BREAD}\n" * 200)
    drop(page, {"notes.txt": ANNA})
    expect(file_row(page, "notes.txt")).to_contain_text("Waiting for the API key")
    expect(field).to_be_in_viewport(ratio=1)

    for key, message in ("open sesame", "Type it again"), ("guess", "That API key is wrong"), ("ü", "Type it again"):
        field.fill(key)
        field.press("Enter")
        expect(form).to_contain_text(message)
        expect(field).to_be_focused()
    field.fill("sesame")
    field.press("Enter")
    expect(form).to_be_hidden()
    expect(page.locator("#text")).to_be_focused()
    expect(page.locator("#translation")).to_contain_text(BROT)
    assert download(page, "notes.txt") == ("notes.de.txt", HUNGRIG)

    assert "sesame" not in page.evaluate("JSON.stringify([localStorage, sessionStorage, location.href])")
    assert "bread" not in page.evaluate("JSON.stringify([localStorage, location.href])")
    assert page.context.cookies() == []


def test_a_silent_server_ends_in_a_message_and_a_retry_that_keeps_the_focus(server, visit):
    page = visit(server, prepare=install_clock)
    translations, checks = HeldRequests(page, "translate"), HeldRequests(page, "health")
    retry = page.get_by_role("button", name="Try again")
    paste(page, BREAD)
    for attempt in 1, 2:
        translations.until_held(attempt)
        page.clock.fast_forward(5_000)
        checks.until_held(attempt)
        page.clock.fast_forward(9_000)
        expect(page.locator("#notice")).to_contain_text("The server does not answer")
        expect(page.locator("#status")).to_be_empty()
        if attempt == 2:
            expect(retry).to_be_focused()
            translations.stop_holding()
        retry.press("Enter")
    expect(page.locator("#translation")).to_have_text(BROT)
    expect(page.locator("#notice")).to_be_hidden()
    expect(page.locator("#translation")).to_be_focused()


def test_a_translation_that_never_comes_ends_in_a_message_but_a_wait_for_room_does_not(server, model, visit):
    page = visit(server, prepare=install_clock)
    model.hold()
    paste(page, BREAD)
    model.until_step(1)
    pass_time_while_healthy(page, 31_000)
    expect(page.locator("#status")).to_have_text("Translating…")
    page.clock.fast_forward(20_000)
    expect(page.locator("#notice")).to_contain_text("did not come in time")

    retry = page.get_by_role("button", name="Try again")
    retry.press("Enter")
    expect(page.locator("#notice")).to_contain_text("Trying again…")
    expect(retry).to_be_focused()
    model.release()
    expect(page.locator("#translation")).to_have_text(BROT)


def test_a_slow_file_is_waited_for_with_a_retry_at_hand_and_a_lost_one_fails(server, visit):
    page = visit(server, prepare=install_clock)
    held = HeldRequests(page, "translate_file")
    drop(page, {"short.txt": BREAD, "long.txt": f"{ANNA}\n" * 1000})
    held.until_held(2)
    pass_time_while_healthy(page, 310_000)
    expect(file_row(page, "short.txt")).to_contain_text("did not come in time")
    expect(file_row(page, "long.txt")).to_contain_text("has not come yet")
    expect(page.get_by_role("button", name="Try again: long.txt")).to_be_visible()

    held.release()
    page.get_by_role("button", name="Try again: short.txt").click()
    assert download(page, "short.txt")[1] == BROT
    assert download(page, "long.txt")[1] == f"{HUNGRIG}\n" * 1000


def test_a_lost_connection_leaves_no_old_translation_and_the_start_can_be_tried_again(server, visit):
    page = visit(server)
    paste(page, ANNA)
    expect(page.locator("#translation")).to_have_text(HUNGRIG)
    page.context.set_offline(True)
    paste(page, BREAD)
    expect(page.locator("#notice")).to_contain_text("The server does not answer")
    expect(page.locator("#translation")).to_be_empty()

    page.context.set_offline(False)
    page.route("**/languages", lambda route: route.fulfill(status=502, body="<h1>Bad Gateway</h1>"), times=1)
    page.reload()
    expect(page.locator("#notice")).to_contain_text("status 502")
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("#translation")).to_have_text(BROT)


def test_the_page_works_under_a_proxys_prefix(server, visit):
    outside = []

    def forward(route):
        url = route.request.url
        if not url.startswith(f"{server.url}/tools/nmt/"):
            outside.append(url)
        route.continue_(url=url.replace("/tools/nmt/", "/"))

    page = visit(server, "/tools/nmt/", prepare=lambda page: page.route(f"{server.url}/**", forward))
    paste(page, BREAD)
    drop(page, {"notes.txt": ANNA})
    expect(page.locator("#translation")).to_have_text(BROT)
    assert download(page, "notes.txt")[1] == HUNGRIG
    assert (page.url, outside) == (f"{server.url}/tools/nmt/", [])
