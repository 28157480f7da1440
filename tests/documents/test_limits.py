"""Documents of shapes that real ones do not have. Each is translated rightly, or refused with one clear error."""

import re

import pytest

from nmt.documents import registry
from nmt.errors import NmtError
from tests.documents.helpers import backwards, same, translated

CUE = "1\n00:00:01,000 --> 00:00:02,000\n"
PLURAL = '\n\nmsgid "frog"\nmsgid_plural "frogs"\nmsgstr[0] ""\n'


def xliff(source="frog", attributes=""):
    return f"<xliff><file {attributes}><trans-unit><source>{source}</source></trans-unit></file></xliff>"


def numbered(form, count):
    return "".join(map(form.format, range(count)))


def table(columns, rows):
    return "|frog" * columns + "|\n" + "|-" * columns + "|\n" + "|toad\n" * rows


REFUSED = [
    ("a.html", "\n" + "<a " * 60_000, "line 2 has a tag with more than 50,000 attributes"),
    *(
        ("a.html", unit * 21, "line 1 has a tag or a comment that never ends")
        for unit in ("<a ", "<!--a>", "<?", "<a b='>' ")
    ),
    ("a.html", "\n<a b='&#" + "1" * 5000 + ";'>", "line 2 has a character reference of more than 100 digits"),
    ("a.vtt", "WEBVTT\n\n00:01.000 --> 00:02.000\n&#" + "0" * 5000, "line 4 has a character reference"),
    ("a.md", "a\n" * 100_001, "line 100001 is in a paragraph with more than 200,000 pieces"),
    ("a.md", table(202, 101), "line 103: the tables lack more than 20,000 cells"),
    ("a.md", "> " + table(202, 101).replace("\n", "\r> "), "the tables lack more than 20,000 cells"),
    ("a.srt", CUE + "1" * 101, "line 3 has a number of more than 100 digits"),
    ("a.srt", " " * 100_000 + "frog", "line 1 begins no valid cue"),
    ("a.po", 'msgid ""\nmsgstr "a: ' + "b\\n" * 40_000 + '"', "line 2: the header is longer than 100,000"),
    ("a.po", ("#" * 1000 + "\r") * 4400 + 'msgid "frog"\rmsgstr ""\n', "line 1 is longer than 4,000,000"),
    ("a.xlf", xliff(attributes=numbered("a{}='' ", 201)), "line 1: a tag has over 200 attributes"),
    ("a.xlf", xliff(attributes=numbered("xmlns:a{}='a' ", 201)), "more than 200 XML namespaces"),
    ("a.xlf", xliff(attributes=f"xmlns='{'a' * 1001}'"), "namespace of over 1,000 characters"),
    ("a.xlf", xliff(attributes=f"target-language='de-{'a' * 200}'"), "is longer than 200 characters"),
    ("a.xlf", xliff() + "<!---->" * 1001, "more than 1,000 comments outside"),
    ("a.xlf", f"<!--{' ' * 100_000}-->{xliff()}", "no element in its first 100,000 bytes"),
    ("a.xlf", xliff("a <q:g>frog</q:g>"), "line 1: the unit is not valid XML"),
]


@pytest.mark.parametrize(("name", "text", "problem"), REFUSED, ids=[problem for _, _, problem in REFUSED])
def test_a_document_beyond_a_limit_is_refused(name, text, problem):
    with pytest.raises(NmtError, match=re.escape(problem)):
        translated(name, text)


def test_documents_at_a_limit_are_translated():
    assert translated("a.html", "x<y " * 20) == "X&lt;Y " * 20
    assert translated("a.html", "<script><b></script><p>1 < a</p>" * 30) == "<script><b></script><p>1 &lt; A</p>" * 30
    assert translated("a.md", table(202, 2) + "\n" + "toad\n\n" * 200).count("TOAD") == 202
    assert translated("a.srt", f"{CUE}pi {'3' * 100}") == f"{CUE}PI {'3' * 100}"
    assert ">FROG<" in translated("a.xlf", xliff(attributes=numbered("a{0}='' xmlns:a{0}='a' ", 200)))


def test_a_namespace_counts_only_while_it_is_in_force():
    assert translated("a.xlf", xliff("frog" + "<x xmlns:a='a'/>" * 300)).count("<x ") == 600


def test_a_long_xliff_file_may_be_cut_inside_a_character():
    for padding in "", " ":
        assert "Ä" * 60_000 in translated("a.xlf", xliff("ä" * 60_000, padding))


def test_links_inside_links_are_no_menu():
    page = "<a><a>frog</a>" * 900 + "</a>" * 900
    assert translated("a.html", page) == page.replace("frog", "FROG")


def test_deep_pairs_around_no_letter_are_one_code():
    seen, nest = [], "<b>" * 900 + "1" + "</b>" * 900
    assert translated("a.html", f"a {nest} frog", seen=seen) == f"A {nest} FROG"
    assert seen == ["a <1/> frog"]


def test_an_address_that_markdown_reports_in_parts_is_one_code():
    seen, address = [], "http://a.org/" + "b_[" * 500 + "c"
    assert translated("a.md", f"see {address} now", backwards, seen) == f"now {address} see"
    assert seen == ["see <1/> now"]


def test_a_cue_of_many_lines_keeps_them():
    assert translated("a.srt", CUE + "a frog\n" * 300) == CUE + "A FROG\n" * 300


def test_each_carriage_return_of_a_run_ends_a_line_unless_a_line_feed_follows():
    assert translated("a.txt", "a\r\r\rb\r\r\nc\n\r") == "A\r\r\rB\r\r\nC\n\r"


def test_a_huge_number_of_plural_forms_is_cut_to_ten():
    header = f'msgid ""\nmsgstr "Language: de\\nPlural-Forms: nplurals={"9" * 5000}; plural=n;\\n"'
    assert translated("a.po", header + PLURAL).count("msgstr[") == 10


@pytest.mark.parametrize("codec", ["punycode", "idna", "unicode_escape", "raw_unicode_escape", "utf-7"])
def test_a_declared_escape_codec_is_ignored(codec):
    page = f'<?xml encoding="{codec}"?>\n\nThe café is \\ud800 +2AA- très élégant.\n'
    for encoding in "cp1252", "utf-8":
        assert translated("a.md", page.encode(encoding), same) == page.encode(encoding)


def test_a_python_whose_patterns_would_garble_a_document_is_refused(monkeypatch):
    monkeypatch.setattr(registry, "_MIN_PYTHON", (99,))
    with pytest.raises(NmtError, match="fault in its regular expressions"):
        registry.FORMATS["html"].load_rewrite()
