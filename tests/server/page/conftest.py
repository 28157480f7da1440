import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import nmt
from tests.server.helpers import MODEL, PATIENCE, PINNED, serving
from tests.server.page.helpers import DESKTOP, PHONE

FLAGS = ["--disable-gpu", "--disable-quic", "--no-proxy-server"]
FLAGS += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
RECIPE = """\
extends: demo
data: {corpus: null, folder: data, vocab_size: null}
model: {layers: 1, decoder_layers: 1, d_model: 32, d_ff: 64, heads: 2, max_positions: 64}
training: {steps: 200, batch_tokens: 1000, learning_rate: 0.02, precision: float32, validate_every: 200}
"""

expect.set_options(timeout=1000 * PATIENCE)


@pytest.fixture(scope="module")
def browser():
    """It lasts for one module only, since Playwright's event loop would be in the way of other tests."""
    if not shutil.which("chromium"):
        pytest.skip("needs chromium")
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)


@pytest.fixture(scope="session")
def german_to_english(tmp_path_factory):
    """A model that has learnt the sentences of `MODEL` by heart, in the other direction."""
    folder, text = tmp_path_factory.mktemp("german-to-english"), PINNED / "text"
    held_out = {"valid": text / "valid", "test": text / "test"}
    nmt.prepare(text / "train.de", text / "train.en", **held_out, vocab_size=350, out=folder / "data", threads=1)
    (folder / "recipe.yaml").write_text(RECIPE)
    nmt.train(folder / "recipe.yaml", data=folder / "data", out=folder / "model", device="cpu", threads=1)
    return str(folder / "model")


@pytest.fixture(scope="module")
def two_way_server(browser, german_to_english):
    with serving([MODEL, german_to_english]) as server:
        yield server


@pytest.fixture
def visit(browser, serve):
    """Opens a server's page. It must raise no error, break no policy, and ask no other server for anything.

    This depends on `serve` so that the pages close before their servers, which would wait for their requests.
    """
    contexts, requested, errors, origins = [], [], [], []

    def note_violation(message):
        if "Content Security Policy" in message.text:
            errors.append(message.text)

    def open_page(server, path="/", phone=False, prepare=None):
        """`prepare` is called with the page before it loads."""
        context = browser.new_context(**(PHONE if phone else DESKTOP), permissions=["clipboard-read"])
        contexts.append(context)
        origins.append(f"{server.url}/")
        page = context.new_page()
        page.on("request", lambda request: requested.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", note_violation)
        if prepare:
            prepare(page)
        page.goto(server.url + path)
        expect(page.get_by_label("To", exact=True)).not_to_have_value("")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert errors == []
    assert [url for url in requested if not url.removeprefix("blob:").startswith(tuple(origins))] == []
