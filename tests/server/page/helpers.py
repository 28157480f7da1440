"""What a user does on the page, and what the tests read from it."""

from pathlib import Path

from playwright.sync_api import expect

from tests.server.helpers import until

DESKTOP = {"viewport": {"width": 1100, "height": 700}}
PHONE = {"viewport": {"width": 320, "height": 640}, "has_touch": True, "is_mobile": True}
RUSSIAN = "Это очень хорошая жизнь."

_DROP = """files => {
  const dataTransfer = new DataTransfer();
  for (const [name, text] of Object.entries(files)) {
    dataTransfer.items.add(new File([text], name));
  }
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""
_WORD_CENTRE = r"""index => {
  const words = [];
  for (const span of document.querySelectorAll("#translation .words")) {
    for (const match of span.textContent.matchAll(/\S+/g)) {
      words.push([span.firstChild, match.index, match.index + match[0].length]);
    }
  }
  const [node, start, end] = words.at(index);
  const range = new Range();
  range.setStart(node, start);
  range.setEnd(node, end);
  const box = range.getBoundingClientRect();
  return [box.x + box.width / 2, box.y + box.height / 2];
}"""
_PASTE = """(area, text) => {
  area.focus();
  area.value = text;
  area.dispatchEvent(new Event("input"));
}"""


def paste(page, text):
    """Replace the text. Playwright's own way takes seconds for a text of many lines."""
    page.get_by_label("Text to translate").evaluate(_PASTE, text)


def until_translated(page):
    expect(page.get_by_role("button", name="Cop")).to_be_enabled()


def copied(page):
    until_translated(page)
    page.get_by_role("button", name="Cop").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    return page.evaluate("navigator.clipboard.readText()")


def chosen_languages(page):
    return page.get_by_label("From", exact=True).input_value(), page.get_by_label("To", exact=True).input_value()


def word_centre(page, index):
    """The place of a word of the translation on the screen."""
    return page.evaluate(_WORD_CENTRE, index)


def marked(page, name):
    """The texts that are marked as `source-piece`, `source-words` or `target-word`."""
    return page.evaluate("name => Array.from(CSS.highlights.get(name), String)", name)


def drop(page, files):
    page.evaluate(_DROP, files)


def file_row(page, name):
    return page.locator(".file", has_text=name)


def download(page, name):
    """The name and the content of a file's translation."""
    with page.expect_download() as started:
        page.get_by_role("link", name=f"Download: {name}").click()
    return started.value.suggested_filename, Path(started.value.path()).read_text("utf-8")


def record_translations(page):
    """A list that gains the parameters of each request to translate texts."""
    sent = []

    def note(request):
        if request.url.endswith("/translate"):
            sent.append(request.post_data_json)

    page.on("request", note)
    return sent


class HeldRequests:
    """Keeps a page's requests to some paths from the server, to which the page cannot tell it from a hang."""

    def __init__(self, page, *paths):
        self._page = page
        self._is_holding = True
        self.routes = []
        for path in paths:
            page.route(f"**/{path}", lambda route: self._hold(route))

    def until_held(self, count):
        def has_enough():
            self._page.evaluate("0")  # Playwright delivers events only during a call.
            return len(self.routes) >= count

        until(has_enough)

    def stop_holding(self):
        """Let later requests pass. Those that are held stay so."""
        self._is_holding = False

    def release(self):
        self.stop_holding()
        for route in self.routes:
            route.continue_()

    def _hold(self, route):
        if self._is_holding:
            self.routes.append(route)
        else:
            route.continue_()
