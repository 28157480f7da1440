"""Whether every pattern and scanner takes time in proportion to its input, on the inputs that are worst for it.

    python -m benchmarks.linear [--model MODEL]

Each runs on every input at 1,000 and at 100,000 characters. Linear time gives a ratio of about 100, and quadratic time
one of 10,000. With a model, whole lines are translated too. The exit status is 1 if any ratio is above 500.
"""

import argparse
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import regex

from nmt import NmtError, Translator
from nmt.documents.recognition import recognize
from nmt.documents.rewriting import translate_document
from nmt.markup import arguments, syntax
from nmt.markup.inline import Inline
from nmt.markup.scanning import scan
from nmt.text import wrapping
from nmt.text.inputs import input_from_blocks
from nmt.text.sentences import sentence_ends
from nmt.translating.checking.quantities import numbers_differ
from nmt.translating.checking.repetition import has_loop, is_copied

GROWTH, MOST = 100, 500
NEGLIGIBLE = 0.05  # A ratio says nothing where even the long input takes fewer seconds than this.

# Each is repeated. Most begin something that never ends, or leave a pattern many places to begin.
UNITS = [
    *".。…,;:!?-–_=*~#+|/\\%${}<>()[]`\"'“«&@ \t1aA語µ²👍\u0301\u200d",
    "?!",
    ". ",
    ".a",
    "a.",
    "a. ",
    "A. ",
    "Mr. ",
]
UNITS += [
    "1.",
    "1,",
    "1 ",
    "1:",
    "-1",
    "$1 ",
    "%1",
    "%(",
    "%a",
    "%s ",
    "{a",
    "{{",
    "{%",
    "**a",
    " /a A/",
    "a.aa/",
    "a   ",
    "A 👍 ",
    "<%",
    "{a} ",
    "{a, plural,",
    "a_",
    "--a",
]
UNITS += [
    "<a",
    "<a ",
    '<a b="',
    "<b>",
    "</b>",
    "<b>a ",
    "<b>a</b> ",
    "<!--",
    "<code>",
    "<br>",
    "&a",
    "&amp;",
    "`a",
    "``a`",
]
UNITS += [
    "a@",
    "@a",
    "#a ",
    "a-",
    "a/",
    " /a",
    "C:\\",
    "\\a b",
    "www.",
    "www.(",
    "http://",
    "a.com/",
    "> ",
    "- ",
    "1) ",
]
UNITS += [
    '"a ',
    '"a." ',
    "(a. ",
    "a, ",
    "and ",
    "ab ",
    "AB ",
    "µg ",
    "a 👍 ",
    "a\t",
    "語。",
    "translate a to b: ",
    " | ",
    ":) ",
]

PATTERNS = (
    "PRINTF POSITIONAL_PRINTF BRACES POSITIONAL_BRACES ICU_CHOICE TEMPLATE PLACEHOLDER ADDRESS HANDLE TAG COMMENT"
)
PATTERNS += " ENTITY CODE BLOB BOLD COLOUR EMOTICON COLUMN"
DOCUMENTS = {
    "prose": "{}",
    "html": "<p>{}</p>",
    "markdown": "{}",
    "srt": "1\n00:00:01,000 --> 00:00:02,000\n{}\n",
    "po": '#, c-format\nmsgid "{}"\nmsgstr ""\n',
}

Scanner = Callable[[str], object]


def through_a_document(kind: str, text: str) -> None:
    """A stand-in for a model adds a word to each segment. A quick refusal will do."""
    text = re.sub(r'["\\]', r"\\\g<0>", text) if kind == "po" else text
    file = input_from_blocks(kind, iter([DOCUMENTS[kind].format(text).encode()]))
    with suppress(NmtError):
        translate_document(file, kind, lambda some, _: [[*one, Inline("text", " b")] for one in some], "en", "de")


def scanners() -> Iterator[tuple[str, Scanner]]:
    for name in PATTERNS.split():
        pattern = getattr(syntax, name)
        yield name, (regex.compile(pattern) if isinstance(pattern, str) else pattern).findall
    yield "scan", lambda text: scan([Inline("text", text)])
    yield "sentence_ends", partial(sentence_ends, language="en")
    yield "recognize", recognize
    yield "wrapping", lambda text: (list(wrapping.paragraphs([text, text])), wrapping.rewrap(text, [text, text]))
    yield "drop_invented_markup", lambda text: arguments.drop_invented_markup(text, text, is_format=True)
    yield "numbers_differ", lambda text: numbers_differ(text, text, "en", "de")
    yield "loops", lambda text: has_loop(text, text)
    yield "is_copied", lambda text: is_copied(text, text)
    for kind in DOCUMENTS:
        yield kind, partial(through_a_document, kind)


def seconds(scanner: Scanner, unit: str, length: int) -> float:
    text = f"Wait {unit * (length // len(unit))} now"
    began = time.perf_counter()
    scanner(text)
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", help="of scanners; by default all")
    parser.add_argument("--model", help="a small model, with one pair of languages")
    parser.add_argument("--characters", type=int, default=1000, help="in the shorter input")
    parser.add_argument("--no-limits", action="store_true", help="only report, since a tiny run's times are noise")
    given, found, failed = parser.parse_args(), dict(scanners()), False
    if given.model:
        translator = Translator.load(given.model)
        found["translate"] = lambda text: translator.translate([text], quiet=True)
    for name in given.names or found:
        rows = []
        for unit in UNITS:
            short = min(seconds(found[name], unit, given.characters) for _ in range(2))
            long = seconds(found[name], unit, GROWTH * given.characters)
            rows.append((long / short if long > NEGLIGIBLE else 0, long, unit))
        slow = [f"{unit!r} {ratio:.0f}× ({long:.1f} s)" for ratio, long, unit in rows if ratio > MOST]
        (ratio, _, unit), longest = max(rows), max(rows, key=lambda row: row[1])
        worst = f", worst ratio {ratio:.0f} for {unit!r}" if ratio else ""
        print(f"{name}: at most {longest[1]:.2f} s for {longest[2]!r}{worst}", *slow, sep="\n  ", flush=True)
        failed |= bool(slow)
    sys.exit(failed and not given.no_limits)


if __name__ == "__main__":
    main()
