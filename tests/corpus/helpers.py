"""Small made-up corpora, and a loopback server that misbehaves on request."""

import json
import random
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from nmt.corpus.prepared import PreparedData

WORDS = {
    "the": "die", "and": "und", "is": "ist", "not": "nicht", "with": "mit", "cat": "Katze", "street": "Straße",
    "green": "grün", "sleeps": "schläft", "window": "Fenster", "yesterday": "gestern", "bridge": "Brücke",
    "quickly": "schnell", "a": "eine", "door": "Tür", "mountain": "Gebirge", "sings": "singt", "old": "alt",
}  # fmt: skip


def pairs(count, seed=0):
    """Distinct word-for-word translations of varied length."""
    chance, made = random.Random(seed), {}
    while len(made) < count:
        words = chance.choices(list(WORDS), k=chance.randint(3, 14))
        made[" ".join(words) + "."] = " ".join(map(WORDS.get, words)) + "."
    return list(made.items())


def slipped(rows, line, shift):
    """From `line` on, each translation stands `shift` lines below its source."""
    sources, targets = map(list, zip(*rows, strict=True))
    rest = targets[line - 1 :]
    return list(zip(sources, targets[: line - 1] + rest[-shift:] + rest[:-shift], strict=True))


def turned(rows):
    return [row[::-1] for row in rows]


def held_out(folder, split):
    return list(zip(*PreparedData.open(folder).text(split), strict=True))


def write(stem, rows, languages=("en", "de")):
    paths = [Path(f"{stem}.{language}") for language in languages]
    for side, path in enumerate(paths):
        path.write_bytes("".join(row[side] + "\n" for row in rows).encode())
    return paths


def training_pairs(data):
    def decoded(side):
        bounds = side.offsets.tolist()
        return data.vocabulary.decode([side.ids[bounds[row] : bounds[row + 1]] for row in range(data.pairs)])

    return list(zip(decoded(data.source), decoded(data.target), strict=True))


def dropped(folder, name="dropped.jsonl"):
    return [json.loads(line) for line in Path(folder, name).read_bytes().splitlines()]


def contents(folder, pattern="*"):
    return {path.name: path.read_bytes() for path in Path(folder).glob(pattern) if path.is_file()}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, name = self.server, self.path.rpartition("/")[2]
        if server.redirects and not self.path.startswith("/moved/"):
            return self.answer(302, {"Location": f"/moved/{name}"})
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        server.requests.append((name, start))
        if name not in server.files:
            return self.answer(404, {})
        body, status, headers = server.files[name], 200, {}
        if start and server.honours_ranges:
            if start >= len(body):
                return self.answer(416, {})
            body, status, headers = body[start:], 206, {"Content-Range": f"bytes {start}-{len(body) - 1}/{len(body)}"}
        self.answer(status, headers, len(body))
        self.wfile.write(body[: server.cuts.pop(0)] if server.cuts else body)
        return None

    def answer(self, status, headers, length=0):
        self.send_response(status)
        for key, value in {**headers, "Content-Length": length}.items():
            self.send_header(key, value)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def serving(files):
    """`cuts` lists after how many bytes the next answers break off."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        vars(server).update(files=files, requests=[], cuts=[], redirects=False, honours_ranges=True)
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
