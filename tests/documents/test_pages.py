"""HTML against libxml2's parser, and Markdown against markdown-it: neither is the one that reads them here."""

from pathlib import Path

import lxml.html
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from nmt.documents.registry import kind_of
from nmt.errors import NmtError
from nmt.markup.inline import Inline
from tests.documents.helpers import NOISE, always, backwards, noisy, same, translated, upper

MANUAL = sorted(Path(__file__).parents[3].glob("docs/*.md"))
WORDS = st.lists(st.sampled_from(["frog", "Käse", "a &amp; b", "5", "&lt;x"]), min_size=1, max_size=3).map(" ".join)


def nested(leaves, *forms):
    def more(inner):
        return st.builds(str.format, st.sampled_from(forms), st.lists(inner, min_size=1, max_size=3).map(" ".join))

    return st.recursive(leaves, more, max_leaves=6)


def blocks(inline, separator, *forms):
    return st.lists(st.builds(str.format, st.sampled_from(forms), inline), min_size=1, max_size=3).map(separator.join)


SPANS = WORDS | st.sampled_from(["`a*b`", "![a frog](a.png)", "<http://a.b>", "[frog]", "x\\*y", "<kbd>Tab</kbd>"])
MARKDOWN = blocks(
    st.lists(
        st.builds(str.format, st.sampled_from(["{}", "*w {} w*", "**w {} w**", "~~w {} w~~"]), SPANS),
        min_size=1,
        max_size=3,
    ).map(" ".join),
    "\n\n",
    *(
        "{}",
        "# {}",
        "- {0}\n  w {0}\n- [w](u) {0}",
        "> {0}\\\n> w {0}",
        "| a | b |\n|--|--|\n| {0} | w |",
        "```\n{}\n```",
    ),
).map("{}\n\n[frog]: /frog\n".format)


def structure(page):
    """Its elements with their addresses, and the text that must not change."""
    elements = lxml.html.document_fromstring(f"<body>{page}</body>").iter("*")
    return sorted(
        (each.tag.replace("del", "s"), each.get("href", ""), each.get("src", ""), sorted(each.attrib), kept(each))
        for each in elements
    )


def kept(element):
    return element.text_content() if element.tag in ("code", "kbd", "script") or element.get("translate") else ""


def rendered(markdown):
    return MarkdownIt().enable(["table", "strikethrough"]).render(markdown)


def test_the_kind_of_a_document_is_its_extension():
    assert [kind_of(name) for name in ("a.POT", "a.de.xlf", "a.md", "a.txt", "po")] == [
        "po",
        "xliff",
        "markdown",
        None,
        None,
    ]


@given(MARKDOWN, NOISE)
def test_markdown_keeps_its_bytes_and_no_translation_changes_its_markup(page, noise):
    assert translated("a.md", page, same) == page
    for translate in upper, backwards, noisy(noise):
        assert structure(rendered(translated("a.md", page, translate))) == structure(rendered(page))


@given(st.text('ab <>/!-[]()*_`&#;="\\\n|~:${}'), st.sampled_from(["a.md", "a.html"]))
def test_any_text_keeps_its_bytes_or_is_refused_by_line(text, name):
    try:
        assert translated(name, text, same) == text
        translated(name, text, backwards)
    except NmtError as error:
        assert "line" in str(error)


@pytest.mark.parametrize("path", MANUAL, ids=lambda path: path.name)
def test_this_manual_survives(path):
    text = path.read_text("utf-8")
    assert translated("a.md", text, same) == text
    assert structure(rendered(translated("a.md", text, backwards))) == structure(rendered(text))


def test_what_markdown_translates():
    page = """---
title: Frogs
---
# A *big* frog {#top}

> See [the pond](a.md "t"), [frogs] and
> https://a.b/c_d_ or {{ name }}.[^1]

- [x] Run `ls`
  1. ![A frog](f.png)

:::note
Mind it
:::

<div align="center">Hello</div>

    code

[frogs]: /frogs
[^1]: A note.
"""
    changes = {
        "A *big* frog": "A *BIG* FROG",
        "See [the pond]": "SEE [THE POND]",
        "[frogs] and\n>": "[FROGS][frogs] AND",
    }
    changes |= {"_ or": "_ OR"} | {text: text.upper() for text in ("Run", "A frog", "Mind it", "Hello", "A note")}
    expected = page
    for old, new in changes.items():
        expected = expected.replace(old, new)
    assert translated("a.md", page) == expected


def test_emphasis_that_stars_cannot_mark_is_marked_by_tags():
    def joined(segment):
        return [Inline("text", "語"), segment[1], Inline("text", "「語」"), segment[3], Inline("text", "語")]

    assert translated("a.md", "a **b** c\n", joined) == "語<strong>「語」</strong>語\n"


@pytest.mark.parametrize(
    ("name", "text", "encoding", "written"),
    [
        ("a.html", "<p>Käse</p>", "utf-16", "<p>ü語</p>".encode("utf-16")),
        ("a.html", "<meta charset=iso-8859-1>a", "ascii", b"<meta charset=iso-8859-1>\xfc&#35486;"),
        ("a.md", "Käse\r\n", "utf-8-sig", "ü語\r\n".encode("utf-8-sig")),
        ("a.md", "Viele Grüße\n", "cp1252", "ü語\n".encode()),
    ],
)
def test_a_document_stays_in_its_encoding_if_that_can_hold_it(name, text, encoding, written):
    assert translated(name, text.encode(encoding), same) == text.encode(encoding)
    assert translated(name, text.encode(encoding), always("ü語")) == written


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_front_matter_stays_whatever_ends_its_lines(end):
    page = "---\ntitle: a\n---\n# {}\n\n{}\n".replace("\n", end)
    assert translated("a.md", page.format("b", "c")) == page.format("B", "C")


@pytest.mark.parametrize(
    ("name", "page", "segments"),
    [
        ("a.md", "[Home](a) · [About us](b)\n", ["Home", "About us"]),
    ],
)
def test_the_links_of_a_menu_are_no_sentence(name, page, segments):
    seen = []
    assert translated(name, page, same, seen) == page
    assert seen == segments


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_block_of_html_is_translated_whatever_ends_its_lines(end):
    page = "<div>\n  <b>{}</b>\n</div>\n".replace("\n", end)
    assert translated("a.md", page.format("frog")) == page.format("FROG")
