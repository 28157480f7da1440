"""A real server on loopback, in a thread, with the release's tiny model."""

import json
import socket
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPResponse
from pathlib import Path

import requests
from prometheus_client.parser import text_string_to_metric_families

from nmt.families.mozilla.registry import Registry
from nmt.server import running
from nmt.server.access import Access
from nmt.server.app import create_app
from nmt.server.corrections.file import CorrectionFile
from nmt.server.corrections.store import CorrectionStore
from nmt.server.glossaries import GlossaryStore, default_path
from nmt.server.limits import Limits
from nmt.server.models.released import add_routes, find_routes
from nmt.server.pairs import LanguagePairs
from nmt.server.service import TranslationService

PINNED = Path(__file__).parents[1] / "releases/a7e3590"
MODEL = str(PINNED / "finished")
_EXPECTED = json.loads((PINNED / "expected.json").read_text("utf-8"))
# What the model has learnt by heart, but for the one that is two sentences.
KNOWN = {a: b for a, b in zip(_EXPECTED["sources"], _EXPECTED["references"], strict=True) if "Hello" not in a}
BREAD, BROT = "She bought bread.", "Sie hat Brot gekauft."
ANNA, HUNGRIG = "Anna is hungry.", "Anna ist hungrig."
PAIR = {"source": "en", "target": "de"}
PATIENCE = 60  # seconds, after which a test fails


@dataclass
class Server:
    port: int

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def ask(self, method, path, status=200, **options):
        reply = requests.request(method, self.url + path, timeout=PATIENCE, **options)
        assert reply.status_code == status, reply.text
        return reply

    def get(self, path, status=200, **options):
        return self.ask("GET", path, status, **options).json()

    def post(self, path, status=200, **options):
        return self.ask("POST", path, status, **options).json()

    def translate(self, q, status=200, **fields):
        return self.post("/translate", status, json={"q": q} | PAIR | fields)

    def suggest(self, q, s, status=200, **fields):
        return self.post("/suggest", status, json={"q": q, "s": s} | PAIR | fields)

    def upload(self, name, content, status=200, **fields):
        return self.post("/translate_file", status, data=PAIR | fields, files={"file": (name, content)})

    def download(self, reply, status=200, **options):
        address = reply["translatedFileUrl"]
        assert address.startswith(f"{self.url}/download_file/")
        return self.ask("GET", address.removeprefix(self.url), status, **options)

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.ask("GET", "/metrics").text)
        samples = [sample for family in families for sample in family.samples if sample.name == name]
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def begin(self, body, length=None, path="/translate", content_type=""):
        """Send a request, or its start, and leave its answer unread."""
        body = body if isinstance(body, bytes) else json.dumps(PAIR | body).encode()
        size = "Transfer-Encoding: chunked" if length == "chunked" else f"Content-Length: {length or len(body)}"
        connection = socket.create_connection(("127.0.0.1", self.port), PATIENCE)
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: {content_type}\r\n{size}\r\n\r\n"
        connection.sendall(head.encode() + body)
        return connection

    def begin_upload(self, name, content):
        request = requests.Request("POST", self.url, data=PAIR, files={"file": (name, content)}).prepare()
        return self.begin(request.body, path="/translate_file", content_type=request.headers["Content-Type"])

    def until_accepted(self, count):
        until(lambda: self.metric("nmt_queue_requests") == count)


def answer(connection):
    """The status and the JSON for what `Server.begin` sent."""
    with connection, HTTPResponse(connection) as reply:
        reply.begin()
        return reply.status, json.load(reply)


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@dataclass
class Model:
    steps: list[int]  # the sentences in each
    free: threading.Event
    passes: threading.Semaphore

    def hold(self):
        self.steps.clear()
        self.free.clear()

    def until_step(self, number):
        until(lambda: len(self.steps) >= number)

    def release(self):
        self.free.set()
        self.passes.release(10)


@contextmanager
def serving(
    models,
    key=None,
    workers=1,
    glossary=(),
    memory=(),
    precision="auto",
    hosts=(),
    origins=(),
    corrections=None,
    languages=(),
    mirror=None,
    **limits,
):
    pairs = LanguagePairs.load(models, "cpu", precision, 1)
    if languages:
        registry = Registry(mirror)
        pairs = add_routes(pairs, find_routes(registry, languages), registry, "cpu", precision, 1, recase=True)
    pairs.add_tables("glossary", glossary)
    pairs.add_tables("memory", memory)
    access = Access.parse(key, hosts, origins, is_open=False)
    limits = Limits(**limits)
    if corrections:
        corrections = CorrectionStore(CorrectionFile(Path(corrections).absolute(), limits.max_correction_bytes), pairs)
    service = TranslationService(pairs, limits, GlossaryStore(default_path(access)), workers, corrections)
    server = running.create_server(create_app(service, access))
    with running.listen("127.0.0.1", 0, access) as listener:
        address, thread = Server(listener.getsockname()[1]), threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield address
        finally:
            server.should_exit = True
            thread.join()
