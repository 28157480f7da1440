"""A registry of tiny random models, laid out as Mozilla's, in a folder and on loopback. It misbehaves on request."""

import functools
import gzip
import hashlib
import json
import tempfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

from tests.families.firefox_files import write_tiny_model

LISTING = "db/models.json"
PAIRS = ("de-en", "en-de", "en-fr", "fr-en")
ROLES = {"model": "model", "vocab": "vocab", "srcvocab": "srcVocab", "trgvocab": "trgVocab"}


@functools.cache
def tiny_files(source, target, seed):
    """The content of each file of a tiny model, by its name."""
    with tempfile.TemporaryDirectory() as folder:
        return {path.name: path.read_bytes() for path in write_tiny_model(Path(folder), source, target, seed)}


class Mirror:
    """`files` has what is served by its path, `models` the entries by pair, and `requests` the paths asked for.

    `fail("model.deen", "cut", 404)` makes the next two answers for a path with those words go wrong. A fault is an HTTP
    status, "html", "cut" (half of the body), "stall" (half, and the rest once `resume` is set), or "hang up". With
    `forever=True` the faults repeat.
    """

    def __init__(self, pairs=PAIRS):
        self.files, self.models, self.requests, self.faults = {}, {}, [], {}
        self.stalled, self.resume = threading.Event(), threading.Event()
        self.starts = []  # These are the bytes from which the requests began.
        self.url = None
        for seed, pair in enumerate(pairs):
            self.add(pair, seed=seed)

    def add(self, pair, *, seed=0, architecture="tiny", status="Release", scores=None, files=None):
        """List one more model, and return its entry, which may be edited. `files` has its files by their names."""
        source, target = pair.split("-")
        folder = f"models/{pair}/{architecture}_{seed}/exported"
        listed = {"lexicalShortlist": {"path": f"{folder}/lex.50.50.{source}{target}.s2t.bin.gz"}}
        for name, content in (files or tiny_files(source, target, seed)).items():
            role, path = ROLES[name.partition(".")[0]], f"{folder}/{name}.gz"
            self.files[path] = gzip.compress(content, 1, mtime=0)
            listed[role] = {"path": path}
            if role == "model":
                listed[role] |= {
                    "uncompressedSize": len(content),
                    "uncompressedHash": hashlib.sha256(content).hexdigest(),
                }
        entry = {
            "architecture": architecture,
            "releaseStatus": status,
            "sourceLanguage": source,
            "targetLanguage": target,
            "files": listed,
            "modelStatistics": {"parameters": 1, "encoderParameters": None, "decoderParameters": None},
            "metrics": {
                "flores200-plus": {"bleu": 31.25, "chrf": 60.5, "comet22": 0.8653} if scores is None else scores
            },
        }
        self.models.setdefault(pair, []).append(entry)
        return entry

    def path(self, pair, role="model"):
        return self.models[pair][-1]["files"][role]["path"]

    def fail(self, words, *faults, forever=False):
        self.faults[words] = list(faults) * (1000 if forever else 1)

    def content(self, path):
        if path == LISTING and path not in self.files:
            listing = {"generated": "2026-01-01T00:00:00Z", "baseUrl": f"{self.url}/elsewhere", "models": self.models}
            return json.dumps(listing, indent=2).encode()
        return self.files.get(path)

    def write(self, folder):
        """Write the same mirror into a folder, and return that."""
        for path in {LISTING, *self.files}:
            Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, path).write_bytes(self.content(path))
        return Path(folder)

    def stop(self):
        """Go off the network. The address then refuses connections."""
        self.resume.set()
        self.server.shutdown()
        self.server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        mirror, path = self.server.mirror, unquote(self.path.removeprefix("/bucket/"))
        mirror.requests.append(path)
        fault = next((faults.pop(0) for words, faults in mirror.faults.items() if words in path and faults), None)
        body, start = mirror.content(path), int(self.headers.get("Range", "bytes=0-")[6:-1])
        mirror.starts.append(start)
        status, headers = 200, {}
        if fault == "hang up":
            return
        if fault == "html":
            body = b"<!doctype html><html><body>Please log in to use this network.</body></html>"
        elif isinstance(fault, int) or body is None:
            status, body = fault or 404, b""
        elif start and start >= len(body):
            status, body = 416, b""
        elif start:
            status, headers, body = 206, {"Content-Range": f"bytes {start}-{len(body) - 1}/{len(body)}"}, body[start:]
        self.send_response(status)
        for key, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(key, value)
        self.end_headers()
        try:
            self.wfile.write(body[: len(body) // 2])
            if fault == "stall":
                mirror.stalled.set()
                mirror.resume.wait(60)
            if fault != "cut":
                self.wfile.write(body[len(body) // 2 :])
        except ConnectionError:
            pass  # The client has given up.

    def log_message(self, *_):
        pass


@contextmanager
def serving_models(pairs=PAIRS):
    """Provide a `Mirror`, whose `url` is what `--mirror` takes."""
    mirror = Mirror(pairs)
    mirror.server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    mirror.server.mirror, mirror.url = mirror, f"http://127.0.0.1:{mirror.server.server_port}/bucket"
    threading.Thread(target=mirror.server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield mirror
    finally:
        mirror.stop()
