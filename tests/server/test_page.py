"""The page in a real browser."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.server.helpers import ANNA, BREAD, BROT, HUNGRIG, MODEL, PATIENCE

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")]
expect.set_options(timeout=1000 * PATIENCE)

FLAGS = ["--disable-gpu", "--disable-quic", "--no-proxy-server"]
FLAGS += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
MARKUP = "<img src=x onerror=ran=1><script>ran=1</script>"
DROP = """([name, text]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([text], name));
  document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
}"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)


@pytest.fixture
def visit(browser):
    """Opens a server's page. It must raise no error, and ask no other server for anything."""
    context, asked, errors, servers = browser.new_context(), [], [], []

    def open_page(server, width=1100):
        page = context.new_page()
        page.on("request", lambda request: asked.append(request.url))
        page.on("pageerror", errors.append)
        page.set_viewport_size({"width": width, "height": 700})
        page.goto(server.url)
        servers.append(f"{server.url}/")
        expect(page.get_by_label("To", exact=True)).not_to_have_value("")
        return page

    yield open_page
    context.close()
    assert (errors, [url for url in asked if not url.removeprefix("blob:").startswith(tuple(servers))]) == ([], [])


def test_typing_shows_waiting_then_the_translation_its_alternatives_and_each_words_source(server, model, visit):
    page, text = visit(server), f"{BREAD}\n{ANNA}"
    expected = server.translate(text, alternatives=3, alignment=True)
    model.hold()
    page.keyboard.insert_text(text)
    model.until_step(1)
    expect(page.locator("#status")).to_have_text("Translating…")
    model.release()
    expect(page.locator("#translation")).to_have_text(f"{BROT}\n{HUNGRIG}")
    expect(page.locator("#status")).to_be_empty()
    expect(page.get_by_role("listitem")).to_have_text(expected["alternatives"])

    def sources(word):
        return [text.split()[source] for source, target in expected["alignment"] if target == word]

    assert len({tuple(sources(word)) for word in range(7)}) > 2
    for word in range(7):
        page.locator("#translation span").nth(word).hover()
        expect(page.locator("#mirror .pointed")).to_have_text(sources(word))
    page.mouse.move(0, 0)
    for key in "Tab", "Tab", "ArrowRight", "ArrowRight", "ArrowRight":
        page.keyboard.press(key)
    expect(page.locator("#translation .pointed")).to_have_text(["Brot"])
    expect(page.locator("#mirror .pointed")).to_have_text(sources(2))


def test_languages_are_detected_picked_and_swapped(serve, backwards, visit):
    page = visit(serve(MODEL, backwards))
    source, target = page.get_by_label("From"), page.get_by_label("To", exact=True)
    target.select_option("de")
    page.get_by_label("Text to translate").fill(BREAD)
    expect(page.locator("#status")).to_have_text("Read as English")
    source.select_option("en")
    expect(target.locator("option")).to_have_text(["German"])
    expect(page.locator("#status")).to_be_empty()
    page.get_by_label("Swap the languages").click()
    assert (source.input_value(), target.input_value(), page.input_value("#text")) == ("de", "en", BROT)


def test_a_key_is_asked_for_and_a_dropped_file_comes_back(serve, visit):
    page = visit(serve(key="sesame"))
    page.evaluate(DROP, ["notes.md", f"# {BREAD}\n"])
    expect(page.get_by_role("alert")).to_contain_text("needs its API key")
    page.get_by_label("API key").fill("guess")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("That API key is wrong")
    page.get_by_label("API key").fill("sesame")
    with page.expect_download() as download:
        page.keyboard.press("Enter")
    assert (download.value.suggested_filename, Path(download.value.path()).read_text()) == (
        "notes.de.md",
        f"# {BROT}\n",
    )
    expect(page.get_by_role("alert")).to_have_count(0)

    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Choose a file").press("Enter")
    chooser.value.set_files({"name": "a.docx", "mimeType": "text/plain", "buffer": b"a"})
    expect(page.get_by_role("alert")).to_contain_text("'a.docx' is of a kind that is not translated")


def test_on_a_narrow_screen_text_stays_text_and_errors_are_shown(serve, visit):
    page = visit(serve(max_characters=200), width=320)
    page.fill("#text", f"{MARKUP} https://example.com/{'a' * 99}")
    expect(page.locator("#translation")).to_contain_text("<img src=x onerror=ran=1>")
    assert page.locator("main img, main script").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    page.set_viewport_size({"width": 320, "height": 300})
    page.evaluate(DROP, ["a.docx", "a"])
    expect(page.locator("#file-error")).to_be_in_viewport()
    page.reload()
    page.fill("#text", "a" * 201)
    expect(page.get_by_role("alert")).to_contain_text("the limit is 200")
    expect(page.locator("#translation")).to_be_empty()

    page.context.set_offline(True)
    page.fill("#text", BREAD)
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")
    page.context.set_offline(False)
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("#translation")).to_have_text(BROT)
