"""Markdown against markdown-it, which is not the parser that reads it here."""

import re
import tomllib
from pathlib import Path

import lxml.html
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from linkify_it import LinkifyIt
from markdown_it import MarkdownIt

from nmt.markup.inline import Inline
from tests.documents.helpers import NOISE, always, backwards, noisy, same, translated, upper
from tests.translating.test_t5 import t5

MANUAL = sorted(Path(__file__).parents[2].glob("docs/*.md"))
WORDS = st.lists(st.sampled_from(["frog", "Käse", "a &amp; b", "5", "&lt;x"]), min_size=1, max_size=3).map(" ".join)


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


@given(MARKDOWN, NOISE)
def test_markdown_keeps_its_bytes_and_no_translation_changes_its_markup(page, noise):
    assert translated("a.md", page, same) == page
    for translate in upper, backwards, noisy(noise):
        assert structure(rendered(translated("a.md", page, translate))) == structure(rendered(page))


@pytest.mark.parametrize("path", MANUAL, ids=lambda path: path.name)
def test_this_manual_survives(path):
    text = path.read_text("utf-8")
    assert translated("a.md", text, same) == text
    without_anchors = re.sub('(?m)^(#+ )<a id="[^"]*"></a>', r"\1", translated("a.md", text, backwards))
    assert structure(rendered(without_anchors)) == structure(rendered(text))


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
        '"t"': '"T"',
        "Frogs": "FROGS",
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


def test_the_links_of_a_menu_are_no_sentence():
    seen = []
    translated("a.md", "[Home](a) · [About us](b)\n", same, seen)
    assert seen == ["Home", "About us"]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "page",
    [
        "<div>\n  <b>{}</b>\n</div>\n",
        "> <table>\n> <tr><td>{}</td></tr>\n> </table>\n",
        "1. > <div>\n   >   <b>{}</b>\n   > </div>\n\n   {}\n",
        "- <pre>\n  code\n\n  </pre><p>{}</p>\n",
    ],
)
def test_a_block_of_html_is_translated_wherever_it_lies(page, end):
    page = page.replace("\n", end)
    assert translated("a.md", page.replace("{}", "frog")) == page.replace("{}", "FROG")


@pytest.mark.parametrize("picture", ["![a frog][]", "![a frog]", "![a frog][a frog]"])
def test_a_picture_keeps_its_label(picture):
    page = translated("a.md", f"See {picture} now\n\n[a frog]: f.png\n")
    assert rendered(page) == '<p>SEE <img src="f.png" alt="A FROG" /> NOW</p>\n'


@given(st.sampled_from(['"a \\" b"', "'a b'", "(a b)", '"a\n> b"']), NOISE)
def test_the_title_of_a_link_is_translated_and_stays_a_title(title, noise):
    page = f"> [w](u {title}) ![w][p]\n>\n> [p]: <p q> {title}\n"
    tree = lxml.html.fromstring(rendered(translated("a.md", page, always(f"x{noise}y"))))
    expected = " ".join(f"x{noise}y".replace("\0", " ").split())
    assert [element.get("title") for element in tree.iter("a", "img")] == [expected, expected]


@pytest.mark.parametrize("ending", ["-Seite", "“ ist", "*", "語", "_"])
def test_a_bare_address_is_not_lengthened(ending):
    def glued(segment):
        return [Inline("text", "語"), segment[1], Inline("text", ending)]

    page = translated("a.md", "The https://example.com/a_b page", glued)
    assert [link.url for link in LinkifyIt().match(page)] == ["https://example.com/a_b"]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_front_matter_is_found_whatever_ends_its_lines(end):
    page = "---\ntitle: {0}\nslug: frog\n---\n# {0}\n".replace("\n", end)
    assert translated("a.md", page.format("frog")) == page.format("FROG")


@pytest.mark.parametrize("page", ["{0}\n\n---\n## {0}\n\n{0}: {0}\n\n---\n", "---\n## {0}\n\n{0}\n\n---\n"])
def test_a_section_between_rules_is_no_front_matter(page):
    assert translated("a.md", page.format("frog")) == page.format("FROG")


@given(st.sampled_from(["a b", "'a''s'", '"a\\tb"', "a\n  b", ">-\n  a\n  b", "|-\n    a", "&x a"]), NOISE)
def test_a_title_in_yaml_is_one_string_whatever_the_translation(value, noise):
    page = f"---\n# A comment\nslug: a\ntitle: {value}\nseo: {{description: a, draft: no}}\ntext: false\n---\n"
    assert translated("a.md", page, same) == page
    noise = re.sub("[{}%]", "", noise)
    text = " ".join(f"x{noise}y".replace("\0", " ").split())
    expected = {"slug": "a", "title": text, "seo": {"description": text, "draft": False}, "text": False}
    assert yaml.safe_load(translated("a.md", page, always(f"x{noise}y")).removesuffix("---\n")) == expected


@pytest.mark.parametrize("word", ["no", "12", "null", "2020-01-01", "a: b", "a #b", "- a"])
def test_a_title_in_yaml_is_quoted_where_it_must_be(word):
    assert yaml.safe_load(translated("a.md", "---\ntitle: x\n---", always(word))[:-3]) == {"title": word}


def test_the_titles_in_toml_are_translated():
    page = """+++
title = 'a "b"' # title = "c"
slug = \"\"\"
title = "d"
\"\"\"
[params]
description = \"\"\"e\\u00e4\"\"\"
+++"""
    expected = {"title": 'A "B"', "slug": 'title = "d"\n', "params": {"description": "EÄ"}}
    assert tomllib.loads(translated("a.md", page).strip("+")) == expected


@pytest.mark.parametrize(
    ("page", "warning"),
    [
        ("---\ntitle: a: b\n---\n", "1 left as front matter that does not parse (line 1)"),
        ("\n\n[[Spare parts]]\n", "1 left as wiki links, which name their pages (line 3)"),
        ('{{< figure caption="A frog" >}}\n', "1 left as arguments of shortcodes"),
        ('<hr>\n!!! note "A frog"\n', "1 left because no blank line"),
    ],
)
def test_what_is_left_is_counted(page, warning):
    warnings = []
    assert translated("a.md", page, warnings=warnings) == page
    assert warning in warnings[0]


def tags(page):
    return re.findall(r"</?\w+", MarkdownIt().render(page).lower())


def commonmark_examples(corpora):
    text = (corpora / "documents/commonmark-spec.txt").read_text("utf-8").replace("→", "\t")
    return re.findall(r"^`{32} example\n(.*?)^\.\n", text, re.M | re.S)


def test_commonmarks_examples_keep_their_bytes_and_their_elements(corpora):
    examples = commonmark_examples(corpora)
    assert len(examples) == 655
    assert [page for page in examples if translated("a.md", page, same) != page] == []
    assert [page for page in examples if tags(translated("a.md", page)) != tags(page)] == []


@pytest.mark.slow
def test_commonmarks_examples_keep_their_elements_through_a_real_model(corpora):
    examples = commonmark_examples(corpora)
    Path("en").mkdir()
    for number, page in enumerate(examples):
        Path(f"en/{number}.md").write_text(page, "utf-8")
    t5("auto").translate_file("en", "de", target="de", quiet=True)
    results = [Path(f"de/{number}.md").read_text("utf-8") for number in range(len(examples))]
    assert sum(tags(result) == tags(page) for page, result in zip(examples, results, strict=True)) >= 653
