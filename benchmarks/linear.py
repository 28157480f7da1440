"""Whether every pattern and scanner takes time in proportion to its input, on the inputs that are worst for it.

    python -m benchmarks.linear [--model MODEL]

Each runs on every input at 1,000 and at 100,000 characters. Linear time gives a ratio of about 100, and quadratic time
one of 10,000. Then come whole files of the shapes that are worst for their formats. With a model, whole lines are
translated too. The exit status is 1 if any ratio is above 500.
"""

import argparse
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import regex

from benchmarks.office import office_file
from nmt import NmtError, Translator
from nmt.corpus.hashing import hash_words, sentence_keys
from nmt.corpus.noise import repairs
from nmt.corpus.noise.prose import prose_in
from nmt.documents.document import Document
from nmt.documents.messages.format_strings import FORMAT_STRINGS, MessageSyntax
from nmt.documents.messages.memory import match_message
from nmt.documents.recognition import recognize
from nmt.documents.rewriting import translate_document
from nmt.markup import arguments, syntax
from nmt.markup.inline import Inline
from nmt.markup.scanning import scan
from nmt.server.corrections.file import without_torn_line
from nmt.text import wrapping
from nmt.text.inputs import empty_input, input_from_blocks
from nmt.text.negation import count_negations
from nmt.text.normalizing import normalize
from nmt.text.sentences import sentence_ends
from nmt.translating.checking.quantities import numbers_differ
from nmt.translating.checking.repetition import has_loop, is_copied
from nmt.translating.memory.exact import MemoryStack, TranslationMemory
from nmt.translating.memory.near import find_near_matches
from nmt.vocabulary.added import AddedToken, AddedTokenFinder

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
    "\u0301\u0316",
    ":) ",
]
UNITS += ["<script>", "Ã¤", "Ã¤é ", "a'", "&amp;amp;", "&#1", "[a", "[a](", "`a` "]

PATTERNS = "PRINTF POSITIONAL_PRINTF BRACES POSITIONAL_BRACES ICU_CHOICE PLACEHOLDER ADDRESS HANDLE TAG COMMENT"
PATTERNS += " ENTITY CODE BLOB BOLD COLOUR EMOTICON COLUMN"
DOCUMENTS = {
    "prose": "{}",
    "html": "<p>{}</p>",
    "markdown": "{}",
    "srt": "1\n00:00:01,000 --> 00:00:02,000\n{}\n",
    "po": '#, c-format\nmsgid "{}"\nmsgstr ""\n',
}

Scanner = Callable[[str], object]


class Shape(NamedTuple):
    """A file in which one or two units are repeated, in the places of the first and the second `…` of a frame."""

    kind: str
    frame: str
    units: tuple[str, ...]  # Each `§` in a unit becomes a different number.

    def text(self, length: int) -> str:
        text = self.frame
        for unit in self.units:
            count = length // len("".join(self.units))
            text = text.replace("…", "".join(unit.replace("§", str(number)) for number in range(count)), 1)
        return text


SUBTITLE_UNITS = ["A: ", "[a] ", " [a", "(a", ">> a ", "<rt>a", "{\\a", "{a:", "<v a§>a", "a\\N", "\\h", "Mr.\n", "< "]
SUBTITLE_UNITS += ["<br ", "<font", "a...\n", "&a"]
CUE = "1\n00:00:01,000 --> 00:00:02,000\n"
UNIT = "<trans-unit><source>a</source></trans-unit>"
SOURCE = "<xliff><file><trans-unit><source>{}</source></trans-unit></file></xliff>"
TEXT_ROW = "<row><c><is><t>old frog</t></is></c></row>"
STALE_SEGMENT = "<segment state='initial'><source><sm id='§' translate='yes'/>a</source><target>b</target></segment>"
MESSAGE = 'msgid "A …"\nmsgstr ""'
MESSAGE_UNITS = [
    ":a",
    ":a:`",
    " `a ",
    " `a'",
    " *a",
    "B<",
    "B<a>",
    "C<< ",
    "L<a|",
    "[a",
    "[a]",
    "[a](",
    "[a=",
    " |a",
    "(*",
]
MESSAGE_UNITS += ["a;", "a&", "a_", "\\\\n", "{n, plural, other {a}} a"]
MESSAGE_UNITS += [" _a", "_A", "__a", "@:a.", "|[1,", "];(1", "<style>a", "<a b='c'\\n", "<!DOCTYPE", "\\tCtrl+"]
DIRECTIVE_UNITS = ["%", "%0", "%(", "%|", "%<", "% ", "~", "~1", "{", "{{a}", "'{", "'", "$t(", "$a", "%s a "]
EVERY_FORMAT = ", ".join(f"{name}-format" for name in FORMAT_STRINGS)
MARKDOWN_LINE_STARTS = ("::: a ", ":::a[", '!!! a "', "/// a | ", "> [!a] ", "*[a]: ", "<a ", "| ")
MARKDOWN_UNITS = ["==a ", "^^a ", "^[a", "[[a|", "[a @b", "++a+", ":a", "a~b", "\\(a", "%%a ", "{.a ", "[a][b]", "> "]
MARKDOWN_UNITS += ["$$\n- ", "\\[\n", "--8<--\na", "\\begin{a}\n", "!!! a\n", "a\n: b\n", "{% a %}\n", "[§]: a 'b'\n"]
STRING = '<resources><string name="a">…</string></resources>'
SHAPES = [
    *(
        Shape("json", "[…0]", (unit,))
        for unit in ('"a §",', "/* ", "//\n", '"\\', "[],", '{"a_one":"a","a_other":"b"},')
    ),
    Shape("json", '{…"":""}', ('"§_one":"a","§_other":"b","§":"a","§_plural":"b",',)),
    *(Shape("yaml", "en:\n…", (unit,)) for unit in ("  a§: b # c\n", "  a§: |\n   b\n", "  a§: &b§ [c]\n", " \n")),
    *(Shape("yaml", "a: …b", (unit,)) for unit in (" ", "a ", "#\n ")),
    *(Shape("properties", "a…", (unit,)) for unit in ("§=a\n", "\\\\", " ", "\\\n", " \\\n a", "\\u0041")),
    *(Shape("android", STRING, (unit,)) for unit in (" ", "a ", '" ', "\\n", "<b>a</b>", "<![CDATA[a]]>", "&amp;")),
    Shape("android", "<resources>…</resources>", ('<plurals name="§"><item quantity="other">a</item></plurals>',)),
    *(Shape("android", STRING.replace("…", "M1,…!!"), (unit,)) for unit in ("1,", "L1", "z")),
    Shape("android", "<resources …/>", ('xmlns:a§="a" ',)),
    Shape("qt", "<TS><context>…</context></TS>", ('<message numerus="yes"><source>§ a(s)</source></message>',)),
    Shape("xcstrings", '{"sourceLanguage":"en","strings":{…"":{}}}', ('"a §":{},',)),
    *(Shape("csv", 'a\n"old frog …"', (unit,)) for unit in ('""', " ,", "\n", "</a", "<b>a</b>", "a. ")),
    *(Shape("csv", "a\nold frog\nold frog\n…", (unit,)) for unit in (" ", "1e", "-Aaa-", ",", '"a" ,', "a §\n")),
    Shape("csv", "a…\n…", (",", "old frog\n")),
    *(Shape("docx", "<p><r>…</r></p>", (unit,)) for unit in ("<t>a </t>", "<t>A</t><tab/>", "<t>a</t><drawing/>")),
    Shape("docx", "<p><r><rPr>…</rPr>…</r></p>", ("<b/>", "<t>A</t><tab/>")),
    Shape("docx", "<p>…</p>", ("<r><rPr><a§/></rPr><t>a </t></r>",)),
    *(Shape("docx", f"<p><r><t>a</t><{name}>…</{name}></r></p>", ("<a/>",)) for name in ("drawing", "ruby")),
    Shape("docx", "<p>……</p>", ("<bookmarkStart id='§'/><r><t>a </t></r>", "<bookmarkEnd id='§'/>")),
    Shape("docx", "<p><r>……</r></p>", ("<fldChar fldCharType='begin'/><t>a</t>", "<fldChar fldCharType='end'/>")),
    Shape("docx", "<p><r><fldChar fldCharType='begin'/>…</r></p>", ("<instrText>a</instrText>",)),
    Shape("docx", "<p><bookmarkStart …/></p>", ("a§='' ",)),
    Shape("xlsx", "…", (TEXT_ROW,)),
    Shape("xlsx", "<cols>…</cols>" + TEXT_ROW * 2, ("<col min='1' max='9'/>",)),
    *(Shape("xlsx", TEXT_ROW * 2 + TEXT_ROW.replace("frog", "…"), (unit,)) for unit in ("_x000", "_x000D_")),
    *(Shape("html", "…", (unit,)) for unit in ("<a", "<a ", "</", "<?", "<!--a>", "<![if >", "<a b='>' ")),
    *(Shape("html", "…", (unit,)) for unit in ("{{", '"{{"\n', "{{'", "{% raw %}{{", "{% comment %}", "{{< style >}}")),
    *(Shape("html", "…", (unit,)) for unit in ("{#", "<?php ", "${", "@if (", "@if (a) {", "@let a =", "{{{", "{!!")),
    *(
        Shape("html", "<p>…", (unit,))
        for unit in ("<a>b</a>", "<span>B</span> ", "B<br>", "a<sub>1</sub>", "<option>a")
    ),
    *(Shape("html", "…", (unit,)) for unit in ("@{ ", "@a(", "@a[", "@* ", "} else if (", "{% block js %}a")),
    *(Shape("html", "…", (unit,)) for unit in ("\\(a", "\\[a", "$$ $", "\\begin{a}", "<input> A", "a={")),
    *(Shape("html", "<%=…%>", (unit,)) for unit in (" ", " do", "{ ")),
    Shape("html", "<p>a …", ("<b>c</b> d ",)),
    Shape("html", "<a …>", ("title='{{a}}b' ",)),
    Shape("html", "<script>…", ("a<b;",)),
    Shape("html", "a &#…;", ("1",)),
    Shape("html", "<div>" * 999 + "…", ("<hr>",)),
    Shape("html", "……", ("<a><a>b</a>", "</a>")),
    Shape("prose", "…", ("\r",)),
    Shape("prose", '<?xml encoding="punycode"?>…', ("".join(map(chr, range(0x4E00, 0x4FF4))),)),
    Shape("markdown", "a…b", ("\xa0",)),
    *(
        Shape("markdown", f"{start}…", (unit,))
        for start in MARKDOWN_LINE_STARTS
        for unit in ("a*[", ' "', "a :", " {a")
    ),
    *(Shape("markdown", "a\n\n…", (unit,)) for unit in MARKDOWN_UNITS),
    *(Shape("markdown", "Title: a\n…", (unit,)) for unit in ("a: b\n", "**a:** b\n", "[a](b ", "A  \n")),
    Shape("markdown", "[a](b …", ("c.md ",)),
    Shape("markdown", "*a*…", ("{.a}",)),
    *(Shape("markdown", "{++…", (unit,)) for unit in ("a ", "++", "{++a", "{a b")),
    Shape("markdown", "<p>…", ("<h1>a",)),
    Shape("markdown", "http://a…", ("_",)),
    Shape("markdown", '[a](b "…")', ('a\\"',)),
    Shape("markdown", "[a](#a-1)\n…", ("# a\n",)),
    Shape("markdown", "> <div>\n…", ("> a<p>\n",)),
    Shape("markdown", "---\na: b\n…", ("c\n",)),
    Shape("markdown", "---\ntitle: …\n---", ("a\n  ",)),
    Shape("markdown", "+++\n…+++", ("a§.title = 'b'\n",)),
    Shape("markdown", "…", ("|a" * 200 + "\n" + "|-" * 200 + "\n" + "a\n" * 90 + "\n",)),
    *(Shape("srt", "…a", (unit,)) for unit in (" ", "\n", "1")),
    *(Shape("srt", CUE + "… b", (unit,)) for unit in ("a b\n", "a <1>", "<i>-", "a<i>♪")),
    *(Shape("srt", CUE + "…", (unit,)) for unit in SUBTITLE_UNITS),
    Shape("srt", CUE + "a…a", ("♪ ",)),
    Shape("srt", CUE + "<font …>…", ("a", "b\n")),
    Shape("srt", "…", (CUE + "a§ b\n\n",)),
    Shape("vtt", "WEBVTT\n\n…", ("00:01.000 --> 00:01.000\na§<00:01.000><c> b</c>\n\n",)),
    Shape("srt", CUE + "a\n…a", ("1",)),
    Shape("srt", CUE + "…a… b", ("<i>", "</i>")),
    Shape("srt", CUE + "…… b", ("<i>a ", "</i>")),
    Shape("po", '#, …\nmsgid "a"\nmsgstr ""', ("a+",)),
    *(Shape("po", MESSAGE, (unit,)) for unit in MESSAGE_UNITS),
    *(Shape("po", f"#, {EVERY_FORMAT}\n{MESSAGE}", (unit,)) for unit in DIRECTIVE_UNITS),
    Shape("po", 'msgid "{n, plural, other {…}}"\nmsgstr ""', ("a #'",)),
    Shape("po", 'msgid "a {n, select, … other {a}}"\nmsgstr ""', ("a§ {a} ",)),
    Shape("po", 'msgid "{0,choice,…}"\nmsgstr ""', ("§#a|",)),
    Shape("po", "…", ('msgid "a" msgstr "" ',)),
    Shape("po", 'msgid … msgstr ""', ('"a"',)),
    Shape("po", 'msgid ""\nmsgstr "a: …"', ("b\\n",)),
    *(Shape("xliff", SOURCE.format("…"), (unit,)) for unit in ("a<x/>", "a\t", "a<x id='START_A'/>")),
    Shape("xliff", "<xliff><unit>…</unit></xliff>", (STALE_SEGMENT,)),
    *(Shape("xliff", SOURCE.format(code), ("a§='' ",)) for code in ("a<x …/>", "a<g …>b</g>")),
    Shape("xliff", "<xliff …>…</xliff>", ("xmlns:a§='a' ", UNIT)),
    Shape("xliff", "<xliff xmlns='…'>…</xliff>", ("a" * 40, UNIT)),
    Shape("xliff", "<xliff><file target-language='de-…'>…</file></xliff>", ("a" * 40, UNIT)),
    Shape("xliff", SOURCE.format("a") + "…", ("<!---->",)),
    Shape("xliff", "<!DOCTYPE a [<!ATTLIST x …>]>" + SOURCE.format("a"), ("a§ CDATA '' ",)),
]


def through_a_document(kind: str, text: str) -> None:
    text = re.sub(r'["\\]', r"\\\g<0>", text) if kind == "po" else text
    as_a_file(kind, DOCUMENTS[kind].format(text))


def as_a_file(kind: str, text: str) -> None:
    """A stand-in for a model adds a word to each segment. A quick refusal will do."""
    file = input_from_blocks(kind, iter([office_file(kind, text) if kind in ("docx", "xlsx") else text.encode()]))
    file.is_quiet = True
    with suppress(NmtError):
        translate_document(file, kind, lambda some, _: [[*one, Inline("text", " b")] for one in some], "en", "de")


def noise_in_a_pair(text: str) -> None:
    for scanner in repairs.may_be_faulty, repairs.fix_encoding, repairs.is_garbled, repairs.is_tokenized, prose_in:
        scanner(text)
    repairs.remove_stray_markup(text, "A frog.")


def through_a_memory(text: str) -> None:
    """The entry differs from the message in its case, its ending and a placeholder, so that every step is taken."""
    memory = TranslationMemory([(f"{{a}} {text}.", f"{text} {{a}}.")])
    memory.segments(0)
    find_near_matches(MemoryStack([memory]), [text[:300]], "en")
    for language in "en", "tr":
        count_negations(text, language)
    document = Document(empty_input("a"), "po", "", "en", "fr", memory_lookup=MemoryStack([memory], "en", "fr").match)
    match_message(document, [Inline("text", f"%s {text[0].lower()}{text[1:]}!")], MessageSyntax(("c",)), None)


def scanners() -> Iterator[tuple[str, Scanner]]:
    for name in PATTERNS.split():
        pattern = getattr(syntax, name)
        yield name, (regex.compile(pattern) if isinstance(pattern, str) else pattern).findall
    yield "scan", lambda text: scan([Inline("text", text)])
    yield "sentence_ends", partial(sentence_ends, language="en")
    yield "normalize", normalize
    added = [AddedToken("a.", lstrip=True, rstrip=True), AddedToken("aa", normalized=False, single_word=True)]
    finder = AddedTokenFinder(added, {"a.": 0, "aa": 1}, normalize=str)
    yield "added tokens", lambda text: list(finder.split(text))
    yield "noise in a pair", noise_in_a_pair
    yield "hashing", lambda text: (sentence_keys([text]), hash_words([text]))
    yield "recognize", recognize
    yield "wrapping", lambda text: (list(wrapping.paragraphs([text, text])), wrapping.rewrap(text, [text, text]))
    yield "drop_invented_markup", lambda text: arguments.drop_invented_markup(text, text, is_format=True)
    yield "numbers_differ", lambda text: numbers_differ(text, text, "en", "de")
    yield "loops", lambda text: has_loop(text, text)
    yield "memory", through_a_memory
    yield "is_copied", lambda text: is_copied(text, text)
    yield "without_torn_line", lambda text: without_torn_line(b'{"source_language": "' + text.encode())
    for kind in DOCUMENTS:
        yield kind, partial(through_a_document, kind)


class Case(NamedTuple):
    """A scanner, and a function that makes an input of about a given length for it."""

    title: str
    scanner: Scanner
    text: Callable[[int], str]


def in_a_sentence(unit: str, length: int) -> str:
    return f"Wait {unit * (length // len(unit))} now"


def unit_cases(scanner: Scanner) -> list[Case]:
    return [Case(repr(unit), scanner, partial(in_a_sentence, unit)) for unit in UNITS]


def shape_cases() -> Iterator[Case]:
    for shape in SHAPES:
        title = f"{shape.kind} {shape.frame[-30:]!r} of {shape.units[0][:20]!r}"
        yield Case(title, partial(as_a_file, shape.kind), shape.text)


def seconds(case: Case, length: int) -> float:
    text = case.text(length)
    began = time.perf_counter()
    case.scanner(text)
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", help="of scanners; by default all")
    parser.add_argument("--model", help="a small model, with one pair of languages")
    parser.add_argument("--characters", type=int, default=1000, help="in the shorter input")
    parser.add_argument("--no-limits", action="store_true", help="only report, since a tiny run's times are noise")
    given, failed = parser.parse_args(), False
    found = {name: unit_cases(scanner) for name, scanner in scanners()}
    found["shapes"] = list(shape_cases())
    if given.model:
        translator = Translator.load(given.model)
        found["translate"] = unit_cases(lambda text: translator.translate([text], quiet=True))
    for name in given.names or found:
        rows = []
        for case in found[name]:
            short = min(seconds(case, given.characters) for _ in range(2))
            long = seconds(case, GROWTH * given.characters)
            rows.append((long / short if long > NEGLIGIBLE else 0, long, case.title))
        slow = [f"{title} {ratio:.0f}× ({long:.1f} s)" for ratio, long, title in rows if ratio > MOST]
        (ratio, _, title), longest = max(rows), max(rows, key=lambda row: row[1])
        worst = f", worst ratio {ratio:.0f} for {title}" if ratio else ""
        print(f"{name}: at most {longest[1]:.2f} s for {longest[2]}{worst}", *slow, sep="\n  ", flush=True)
        failed |= bool(slow)
    sys.exit(failed and not given.no_limits)


if __name__ == "__main__":
    main()
