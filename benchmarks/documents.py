"""The time and the memory that documents take, apart from the model, for which a stand-in writes capitals.

    python -m benchmarks.documents [FORMAT ...]

The largest real file of each format is translated as it is, and ten times as long. Then come files that are dense with
the shortest segments, which take the most memory for their size. Each run has a process of its own. The real
files lie in NMT_CORPORA, and are left out without it.
"""

import argparse
import io
import itertools
import multiprocessing
import os
import re
import resource
import string
import time
import zipfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.office import office_file
from nmt import NmtError
from nmt.documents.office.package import MAX_XML_BYTES
from nmt.documents.registry import FORMATS
from nmt.documents.rewriting import translate_document
from nmt.markup.inline import Inline
from nmt.text.inputs import input_from_blocks

# Each real file comes with a pattern for the part of it that is repeated.
REAL_FILES = {
    "markdown": ("commonmark-spec.txt", r"(?<=\n\.\.\.\n).*"),
    "html": ("page.gitlab-blog.html", r"<body.*</body>"),
    "xliff": ("angular.xlf", r"<trans-unit.*</trans-unit>"),
    "android": ("fossify-notes.strings.xml", r"<string .*</string>"),
    "json": ("twp.messages.json", r'"extensionDescription.*\n  \},'),
    "docx": ("python-docx.run-char-style.docx", r"<w:p[ >].*</w:p>"),
}
# The middle part of each is repeated, and each `§` in it becomes another short word.
DENSE_FILES = {
    "prose": ("", "§\t", ""),
    "markdown": ("", "# §\n", ""),
    "html": ("", "<p>§", ""),
    "srt": ("", "1\n00:00:01,000 --> 00:00:02,000\n-§.\n-§.\n-§.\n\n", ""),
    "po": ("", 'msgid "§ %s §\\t§\\t§"\nmsgstr ""\n', ""),
    "xliff": ("<xliff><file>", "<trans-unit><source>" + "§<x/>" * 20 + "</source></trans-unit>", "</file></xliff>"),
    "json": ("[", '"§",', "0]"),
    "yaml": ("[", "§,", "0]"),
    "properties": ("", "a=§\n", ""),
    "android": ("<resources>", "<string>" + "§\\n" * 20 + "</string>", "</resources>"),
    "qt": ("<TS>", "<message><source>" + "§\t" * 20 + "</source></message>", "</TS>"),
    "xcstrings": ('{"sourceLanguage":"en","strings":{', '"§":{},', '"":{}}}'),
    "csv": ("a\n", "§\n", ""),
    "docx": ("", "<p><r><t>§</t></r></p>", ""),
    "xlsx": ("", "<row><c><is><t>§</t></is></c></row>", ""),
}


def repeated(text: str, pattern: str, times: int) -> str:
    """The text with its middle repeated. Each copy has words of its own, so that it is not translated as the first."""

    def copies(part: re.Match[str]) -> str:
        words = (f" {letter}x " for letter in string.ascii_lowercase[:times])
        return "".join(re.sub(r"(?<=[a-z]) (?=[a-z]+ [a-z]+ )", word, part[0]) for word in words)

    return re.sub(pattern, copies, text, flags=re.S)


def real_file(folder: Path, kind: str, times: int) -> bytes:
    name, pattern = REAL_FILES[kind]
    if kind != "docx":
        return repeated((folder / name).read_text("utf-8"), pattern, times).encode()
    data = io.BytesIO()
    with zipfile.ZipFile(folder / name) as original, zipfile.ZipFile(data, "w") as archive:
        for part in original.namelist():
            content = original.read(part)
            archive.writestr(part, repeated(content.decode(), pattern, times) if "/document.xml" in part else content)
    return data.getvalue()


def dense_file(kind: str, size: int) -> bytes:
    head, unit, tail = DENSE_FILES[kind]
    words = ("".join(letters).title() for letters in itertools.product(string.ascii_lowercase, repeat=5))
    count = size // len(unit.replace("§", "words"))
    text = head + re.sub("§", lambda _: next(words), unit * count) + tail
    return office_file(kind, text) if FORMATS[kind].is_archive else text.encode()


def translate(kind: str, data: bytes) -> None:
    def capitals(segments, _):
        return [
            [Inline("text", each.text.upper()) if each.kind == "text" else each for each in one] for one in segments
        ]

    file = input_from_blocks(kind, iter([data]))
    file.is_quiet = True
    try:
        translate_document(file, kind, capitals, "en", "de", columns=["A"] if FORMATS[kind].is_table else [])
    except NmtError as error:  # What a file takes until it is refused counts too.
        print(f"Refused: {error}", flush=True)


def cost(kind: str, data: bytes) -> tuple[float, int]:
    """The CPU seconds of a translation, and the bytes by which it raises the peak memory of its process."""
    translate(kind, dense_file(kind, 500))  # This imports the format.
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    began = time.process_time()
    translate(kind, data)
    return time.process_time() - began, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - peak) * 1024


def measure(kind: str, data: bytes) -> tuple[float, int]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(cost, kind, data).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("formats", nargs="*", default=list(DENSE_FILES), help="by default all")
    parser.add_argument("--bytes", type=int, default=500_000, help="in a dense file")
    parser.add_argument("--at-limit", action="store_true", help="make the dense files as large as they may be")
    given = parser.parse_args()
    has_real_files = os.environ.get("NMT_CORPORA") and not given.at_limit
    for kind in [kind for kind in given.formats if has_real_files and kind in REAL_FILES]:
        files = [real_file(Path(os.environ["NMT_CORPORA"], "documents"), kind, times) for times in (1, 10)]
        runs = [[measure(kind, data) for _ in range(3)] for data in files]
        (seconds, memory), (more_seconds, more_memory) = (
            [min(each) for each in zip(*run, strict=True)] for run in runs
        )
        print(
            f"{REAL_FILES[kind][0]}: {seconds:.3f} s and {memory / 1e6:.1f} MB. Ten times as long: "
            f"{more_seconds:.3f} s ({more_seconds / seconds:.1f}×) and {more_memory / 1e6:.1f} MB",
            flush=True,
        )
    for kind in given.formats:
        limit = MAX_XML_BYTES if FORMATS[kind].is_archive else FORMATS[kind].max_bytes
        size = limit - 1000 if given.at_limit else given.bytes
        seconds, memory = measure(kind, dense_file(kind, size))
        print(
            f"Dense {kind} of {size / 1e6:.1f} MB: {seconds:.1f} s, and {memory / size:.0f} times its size. "
            f"That is {memory / 1e9:.2f} GB",
            flush=True,
        )


if __name__ == "__main__":
    main()
