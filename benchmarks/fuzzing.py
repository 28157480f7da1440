"""Random requests for every route of the server. They are within its default limits, and are made to be costly."""

import gzip
import json
import random
import string
from functools import partial
from typing import NamedTuple
from urllib.parse import urlencode

from benchmarks.linear import UNITS

SIZES = (300, 5_000, 100_000, 4_900_000)  # These are the largest requests that each of the server's lanes takes.
MAX_CHARACTERS = 100_000
WORDS = [
    "dog",
    "the",
    "Anna",
    "runs",
    "CAPITALS",
    "12.5",
    "%s",
    "{n}",
    "<b>",
    "</b>",
    "&amp;",
    "a@b.org",
    "語",
    "и",
    ".",
]
SEPARATORS = ["", " ", " ", ". ", ", ", "\n", "\n\n"]
TAGS = ["<b>{}</b>", "<p>{}", "<b>{}", "<x id='1'/>{}", '<a title="{}">', "<li>{}</li>", "{}<!--", "<![CDATA[{}]]>"]
BODIES = {
    "application/json": [
        ('{"q": [', "[],", "1]}"),
        ('{"q": "', "\\u00e4", '"}'),
        ('{"a": ', "[", ""),
        ("{", '"a":1,', ""),
    ],
    "application/x-www-form-urlencoded": [("q=", "%41", ""), ("", "a&", ""), ("ignore_tags=", "a,", "&text=a")],
    "multipart/form-data; boundary=b": [
        ("", '--b\r\nContent-Disposition: form-data; name="a"\r\n\r\n\r\n', "--b--"),
        ('--b\r\nContent-Disposition: form-data; name="q"\r\n\r\n', "\r\n--bb", "\r\n--b--"),
        ("--b\r\nContent-Disposition: form-data", ';a="', "\r\n\r\n"),
        ("", "\r\n", "--b--"),
    ],
}
# Each kind of file has a head, an entry around some text, and a tail.
FILES = {
    "txt": ("", "{}\n", ""),
    "md": ("", "{}\n\n", ""),
    "html": ("<html>", "<p>{}", ""),
    "po": ("", '#, c-format\nmsgid "{}"\nmsgstr ""\n\n', ""),
    "srt": ("", "1\n00:00:01,000 --> 00:00:02,000\n{}\n\n", ""),
    "vtt": ("WEBVTT\n\n", "00:01.000 --> 00:02.000\n{}\n\n", ""),
    "xlf": ('<xliff version="1.2"><file>', '<trans-unit id="1"><source>{}</source></trans-unit>', "</file></xliff>"),
    "json": ("[", '"{}",', '""]'),
    "yml": ("en:\n", "  a: '{}'\n", ""),
    "properties": ("", "a={}\n", ""),
    "xml": ("<resources>", '<string name="a">{}</string>', "</resources>"),
    "ts": ("<TS>", "<message><source>{}</source></message>", "</TS>"),
    "xcstrings": ('{"sourceLanguage": "en", "strings": {', '"{}": {{}},', '"": {}}}'),
    "csv": ("text\n", '"{}"\n', ""),
}
OPTIONS = {
    "/translate": {"source": ["en", "auto"], "alternatives": [0, 3], "alignment": [0, 1], "problems": [0, 1]},
    "/v2/translate": {
        "source_lang": ["EN", ""],
        "split_sentences": ["0", "1", "nonewlines"],
        "preserve_formatting": [0, 1],
    },
}


class Request(NamedTuple):
    description: str
    size: int  # This is one of `SIZES`.
    data: bytes


def http(verb, path, body=b"", content_type="application/json"):
    head = f"{verb} {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: {content_type}\r\nContent-Length: {len(body)}"
    return f"{head}\r\n\r\n".encode() + body


def post_json(path, fields):
    return http("POST", path, json.dumps(fields, ensure_ascii=False).encode())


def post_file(path, name, content, **fields):
    part = '--boundary\r\nContent-Disposition: form-data; name="{}"{}\r\n\r\n'
    body = "".join(f"{part.format(field, '')}{value}\r\n" for field, value in fields.items())
    body += part.format("file", f'; filename="{name}"')
    return http(
        "POST", path, body.encode() + content + b"\r\n--boundary--\r\n", "multipart/form-data; boundary=boundary"
    )


class Fuzzer:
    def __init__(self, seed, routes, glossary_id):
        """`routes` has the verb and the path of every route. The glossary is one that the server has."""
        self.random, self.routes, self.glossary_id = random.Random(seed), routes, glossary_id

    def requests(self, size, count):
        """`count` requests of any kind, and then a malformed one for each route."""
        kinds = [self.file, self.file, self.glossary, self.malformed]
        if size <= MAX_CHARACTERS:
            kinds += [self.texts] * 8
        makers = [self.random.choice(kinds) for _ in range(count)]
        makers += [partial(self.malformed, route=route) for route in self.routes]
        for make in makers:
            description, data = make(size)
            yield Request(description, size, data)

    def text(self, size, wrappers=("{}",)):
        """Its description, and a text of a few units, which may be made distinct so that each costs the model."""
        choose = self.random.choice
        units = self.random.sample(choose([UNITS, WORDS, UNITS + WORDS]), choose([1, 2, 5]))
        separator, wrapper, letters = choose(SEPARATORS), choose(wrappers), choose([0, 0, 2, 8])
        parts, length = [], 0
        while length < min(size, 200_000):
            word = "".join(self.random.choices(string.ascii_lowercase, k=letters))
            parts.append(wrapper.format(choose(units) + word) + separator)
            length += len(parts[-1])
        text = "".join(parts[:-1] or parts)
        return f"{wrapper.format(units)} and {letters} letters, with {separator!r}", text * max(
            1, size // len(text.encode())
        )

    def texts(self, size):
        choose = self.random.choice
        path, kind = choose([*OPTIONS, *OPTIONS, "/detect"]), choose([None, None, "html", "xml"])
        count = choose([1, 1, 1, min(500, size // 20)])
        description, text = self.text(size - 10 * (count - 1), TAGS if kind else ["{}"])
        length = len(text) // count
        texts = [text[index * length : (index + 1) * length] for index in range(count)]
        fields = {name: choose(values) for name, values in OPTIONS.get(path, {}).items()}
        if path == "/v2/translate":
            fields |= {"tag_handling": kind, "glossary_id": choose(["", self.glossary_id])}
            body = fields | {"text": texts, "target_lang": "DE"}
        else:
            fields |= {"format": "html", "alignment": 0, "problems": 0} if kind else {}
            body = fields | {"q": texts, "target": "de"}
        chosen = [name for name, value in fields.items() if value]
        return f"{path}, {count} × {description}, {' '.join(chosen)}", post_json(path, body)

    def file(self, size):
        choose = self.random.choice
        extension = choose(list(FILES))
        head, entry, tail = FILES[extension]
        description, text = self.text(size // choose([1, 2]), choose([TAGS, ["{}"]]))
        length = choose([5, 200, len(text)])
        entries = (entry.format(text[start : start + length]) for start in range(0, len(text), length))
        content = (head + "".join(entries)).encode()[:size].decode(errors="ignore").encode() + tail.encode()
        if is_packed := choose([False, False, True]):
            content = gzip.compress(content, 1)
        source = choose(["en", "en", "auto"])
        path, fields = "/translate_file", {"source": source, "target": "de"}
        if size < SIZES[1] and choose([False, True]):  # A larger one would go on after its request, and skew the next.
            path, fields = "/v2/document", {"source_lang": source, "target_lang": "DE"}
        description = f"{path}, {extension}{'.gz' * is_packed} from {source}, in parts of {length}: {description}"
        return description, post_file(path, f"a.{extension}", content, **fields)

    def glossary(self, size):
        entries_format, separator = self.random.choice([("tsv", "\t"), ("csv", ",")])
        description, text = self.text(self.random.choice([5, 200]))
        line = "{}" + separator + text.replace("\n", " ").replace(separator, " ")[:200] + "\n"
        count = max(1, size // (len(json.dumps(line)) + 6))
        entries = "".join(line.replace("{}", str(number), 1) for number in range(count))
        dictionary = {"source_lang": "en", "target_lang": "de", "entries": entries, "entries_format": entries_format}
        path = self.random.choice(["/v2/glossaries", "/v3/glossaries"])
        fields = dictionary if "v2" in path else {"dictionaries": [dictionary]}
        return f"{path}, {count} × {description}", post_json(path, fields | {"name": "a"})

    def malformed(self, size, route=None):
        """A body or an address that is costly to parse, for any route."""
        choose = self.random.choice
        verb, path = route or choose(self.routes)
        content_type = choose(list(BODIES))
        head, unit, tail = choose(BODIES[content_type])
        body = head + unit * (size // len(unit)) + tail
        description = f"{verb} {path}, {head!r} and {unit!r}"
        if size < MAX_CHARACTERS and choose([False, True]):
            return f"{description} in the address", http(verb, f"{path}?{urlencode({'q': body})}")
        return description, http(verb, path, body.encode(), content_type)
