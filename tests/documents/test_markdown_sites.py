"""The syntax that sites add to Markdown, against Python-Markdown with the extensions of MkDocs, and against Jinja."""

import re
from textwrap import indent

import jinja2
import lxml.html
import markdown
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from nmt.documents.document import Document
from nmt.documents.markdown import outgoing_links, rewrite
from nmt.text.inputs import empty_input
from tests.documents.helpers import SYNTAX, always, backwards, noisy, on_text, same, translated, upper

PYMDOWN = "caret details emoji keys mark superfences tabbed tasklist tilde blocks.admonition blocks.caption"
EXTENSIONS = ["abbr", "admonition", "attr_list", "def_list", "footnotes", "md_in_html", "tables", "toc"]
EXTENSIONS += [f"pymdownx.{name}" for name in PYMDOWN.split()]
MKDOCS = markdown.Markdown(extensions=EXTENSIONS)

SITE_SYNTAX = ["!!! note", '=== "a"', "??? a", "/// note", "///", ": ", "{: .a }", "{#a}", "==a==", "^^a^^", "^a^"]
SITE_SYNTAX += ["++tab++", ":smile:", "~a~", "*[a]: b", "[TOC]", "--8<--", "[^1]"]
NOISE = st.lists(st.sampled_from(SYNTAX + SITE_SYNTAX), max_size=3).map("".join)
WORDS = ["frog", "*frog*{ .a }", "[frog](u){ .b }", "++ctrl+c++", ":smile:", "==a frog==", "^^a frog^^", "`x`", "H~2~O"]
TEXT = st.lists(st.sampled_from(WORDS), max_size=3).map(lambda words: " ".join(["frog", *words, "frog"]))
LEAVES = ["{}", "## {} {{ #c }}", "{}\n{{: .d }}", "{0}\n{0}\n:   {0}", "/// note | {0}\n{0}\n///", "```\ncode\n```"]
HEADS = ['!!! note "{}"\n', '!!! tip "{}"\n\n', '???+ note "{}"\n\n', '=== "{}"\n\n', "1.  {}\n\n", "!!! note\n\n"]
PAGES = st.recursive(
    st.builds(str.format, st.sampled_from(LEAVES), TEXT),
    lambda inner: st.builds(
        lambda head, title, body: head.format(title) + indent("\n\n".join(body), "    "),
        st.sampled_from(HEADS),
        TEXT,
        st.lists(inner, min_size=1, max_size=2),
    ),
    max_leaves=4,
)

changed = on_text(lambda text: text.replace("o", "ö"))


def tree(page):
    return lxml.html.document_fromstring(f"<body>{MKDOCS.reset().convert(page)}</body>")


def elements(page):
    """Each element, by its classes and the elements around it."""
    paths = ([element, *element.iterancestors()] for element in tree(page).iter("*"))
    return sorted([(each.tag, each.get("class", "")) for each in path] for path in paths)


def prose(page):
    return " ".join(tree(page).xpath("//text()[not(ancestor::code or ancestor::kbd or ancestor::sup)]"))


@given(PAGES, NOISE)
def test_a_page_of_mkdocs_is_all_translated_and_no_translation_changes_its_blocks(page, noise):
    assert translated("a.md", page, same) == page
    assert not re.search("[a-z]", prose(translated("a.md", page)))
    for translate in upper, backwards, noisy(f" {noise} "):
        assert elements(translated("a.md", page, translate)) == elements(page)


@pytest.mark.parametrize("name", ["mkdocs.config.md", "mkdocs.pymdownx.md"])
def test_real_pages_of_mkdocs(corpora, name):
    page = (corpora / "documents" / name).read_text("utf-8")
    assert translated("a.md", page, same) == page
    result = translated("a.md", page)
    assert elements(result) == elements(page)
    assert not re.search("[a-z]", re.sub(r"https://\S+|--8<--.*", "", prose(result)))


PIECES = [*SYNTAX, *SITE_SYNTAX, *"ab\n\r\t[]()=^:+", "    ", "---\n", "title: ", "{{", "}}", "{%", "%}", "http://a"]
PIECES += [":::a ", "[!a]", "[[", "]]", "$$", "<div>", "[a]: b", "\n\n", "|-|\n"]


@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join))
def test_any_text_keeps_its_bytes(text):
    text = "a\n\n" + text.replace("\0", "")
    assert translated("a.md", text, same) == text
    translated("a.md", text, backwards)


# In each page, the word "frog" is text, and "toad" is not.
@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "page",
    [
        '!!! toad "frog"\n\tfrog\nfrog\n',
        '- frog\n\n    ===! "frog `toad`"\n\n        frog\n\n            toad\n',
        '```\n!!! toad "toad"\n```\n',
        "/// toad | frog\n    type: toad\n\nfrog\n///\n\n/// html | div.toad\nfrog\n///\n",
        '--8<-- "toad.md"\nfrog\n\n--8<--\ntoad\ntoad\n--8<--\n\n<<< @/toad\n',
        "frog[^toad]\n\n*[toad]: frog\n[^toad]: frog\n\n    frog\n",
        '<figure markdown="span">\n  ![frog](toad){ width="3" }\n  <figcaption>frog</figcaption>\n</figure>\n',
        "::: toad.toad\n    options:\n      toad: true\n",
        ":::toad frog\nfrog\n:::\n:::toad[frog *frog*]{#toad}\n2. frog\n:::\n::: toad frog {toad}\n:::\n",
        "::: {.toad}\nfrog\n:::\n\n::: toad ::::\nfrog\n:::\n\n:::{toad}\n:class: toad\nfrog\n:::\n",
        "import Toad from './toad';\nimport {toad} from 'toad';\n\nfrog\n",
        "> [!NOTE]\n> frog\n\n> [!toad]- frog\n> frog ^toad\n> > [!toad] frog\n",
        "#toad frog %%toad%% ![[toad.png|100]] [[toad]] [[toad|frog]]\n",
        "frog\nfrog\n: frog\n: frog\n\nfrog\n\n:   frog\n\n    frog\n",
        "{: .toad }\n> frog\n\n* frog\n{:toad}\n\n# frog {: #toad }\n\n[frog]{.toad} frog[see @toad]\n",
        "frog \\(toad^2\\)\n$$\ntoad\n- toad\n$$\nfrog\n\n\\[\ntoad\n\\]\n\n\\begin{toad}\ntoad\n\\end{toad}\n",
        "frog {/* toad */} {props.toad} {++frog++} {==frog==}{>>toad<<} {~~toad~>toad~~}\n",
        "| frog | frog |\n| frog | frog |\n",
        "[frog][toad] frog `{{` frog `}}`\n\n[//]: # (toad)\n",
        '{{% toad %}}\nfrog [frog]({{< ref "toad.md" >}}) {{< param toad >}}\n{{% /toad %}}\n',
        "{{< highlight go >}}\ntoad\n\n*toad*\n{{< /highlight >}}\n",
        "{% highlight py %}\nfor toad in toads:\n\n    toad\n{% endhighlight %}\nfrog\n",
        "{% if toad %}\n3. frog\n4. [frog]({{ site.toad }}/toad)\n{% endif %}\n",
        "(toad)=\n# 1. frog\n\n[!INCLUDE [toad](toad.md)]\n\n> [!div class='toad']\n> [frog](toad.md)\n",
        "[frog](my toad.md#toad) frog ![frog](toad.png =100x)\n",
        "Title: frog: frog\nSlug: toad\nSummary: frog\nTags: toad,\n    toad\n\nfrog\n",
        "<Toad\n  toad={[\n    {toad: 'toad'},\n  ]}>\n<Toad toad={() => toad}>frog</Toad>\n</Toad>\n",
        "**frog:** frog\n**frog**: frog\n",
        "| frog |\n|--|\n{% for toad in toads %}\n| {{ toad | toad }} frog |\n{% endfor %}\n",
    ],
)
def test_a_sites_syntax_keeps_its_bytes_and_its_lines(page, end):
    page = page.replace("\n", end)
    assert translated("a.md", page) == page.replace("frog", "FROG")


@pytest.mark.parametrize(
    ("page", "segments"),
    [
        ("**Pond Road**  \nLeeds\\\nand York", ["Pond Road", "Leeds<1/>and York"]),
        ("| Is green<br>Can jump |\n|-|", ["Is green", "Can jump"]),
        ("> **Note**\n> Frogs jump.", ["Note", "Frogs jump."]),
        ("**Frogs**\njump to\n**York**.", ["<1>Frogs</1> jump to <2>York</2>."]),
        ("**H**yper**T**ext in [New](a) York", ["<1>H</1>yper<2>T</2>ext in <3>New</3> York"]),
        ("The <Highlight>green</Highlight> frog", ["The <1>green</1> frog"]),
        ("<Tab>Size</Tab> <Tab>Colour</Tab>", ["Size", "Colour"]),
    ],
)
def test_what_is_one_sentence_follows_how_the_page_reads(page, segments):
    seen = []
    assert translated("a.md", page, same, seen) == page
    assert seen == segments


def test_a_collapsed_link_may_be_defined_elsewhere():
    assert translated("a.md", "a [frog][] sat") == "A [FROG][frog] SAT"


def test_text_that_only_mdx_does_not_take_for_code_is_counted():
    warnings = []
    translated("a.md", "    code\n\n<Tab>\n\n    A frog\n\n</Tab>\n", warnings=warnings)
    assert warnings == ["In a.md: 1 left for being indented like code (line 5)."]


def test_text_in_a_fenced_directive_or_an_include_is_counted():
    warnings = []
    page = '```{r}\na\n```\n\n```{note}\nA frog\n```\n\n{% include note.html content="A frog" %}\n'
    assert translated("a.md", page, warnings=warnings) == page
    assert re.findall(r"1 left as (\w+).*?line (\d)", warnings[0]) == [("directives", "5"), ("arguments", "9")]


def test_a_block_without_a_title_shows_its_type_translated():
    page = translated("a.md", "!!! note inline\n    a\n\n/// caution\na\n///\n", changed)
    assert tree(page).xpath("//*[@class='admonition-title']/text()") == ["Nöte", "Cautiön"]


@pytest.mark.parametrize("source", ["Type \\{\\{ 7*7 \\}\\} here", "Type &#123;% x %&#125;", "---\ntitle: a\n---\n"])
def test_text_does_not_become_template_code(source):
    for translate in upper, always("a {{ 7*7 }} {% b %} {# c #}"):
        page = translated("a.md", source, translate)
        assert jinja2.Environment(keep_trailing_newline=True).from_string(page).render() == page


def headings_reached(page):
    """For each link to the page itself, the number of the heading that it reaches in a site of MkDocs."""
    page = tree(page)
    headings = page.xpath("//h1|//h2")
    numbers = {name: number for number, heading in enumerate(headings) for name in heading.xpath(".//@id")}
    return [numbers.get(address[1:]) for address in page.xpath("//a/@href")]


def test_links_reach_their_headings():
    page = """[a](#good-tools) [b](#good-tools_1) [c][d] <a href="#own">e</a> [f](#cafe-to-go)

# Good tools

## Good tools {#own}

Good `tools`
------------

## No link

## :smile: Go on!

## Café - to go

[d]: #go-on
"""
    result = translated("a.md", page, changed)
    assert headings_reached(result) == headings_reached(page) == [0, 2, 4, 1, 5]
    assert "\n## Nö link\n" in result and "\n## Gööd tööls {#own}\n" in result
    assert translated("a.md", result, upper).count("<a id=") == result.count("<a id=")


@pytest.mark.parametrize(
    ("heading", "fragment", "anchor"),
    [
        ("Café & more", "caf%C3%A9--more", "café--more"),
        ("Tools\n# Tools", "Tools-1", "tools-1"),
        ('A\n<h1 align="center">Good <b>tools</b></h1>', "good-tools", "good-tools"),
        (":rocket: Go", "rocket-go", "rocket-go"),
        ("Node.js tools", "node-js-tools", "node-js-tools"),  # VitePress makes this one.
    ],
)
def test_the_anchors_of_other_sites_are_kept(heading, fragment, anchor):
    page = MarkdownIt().render(translated("a.md", f"[a](a.md#{fragment})\n# {heading}", changed))
    assert lxml.html.fromstring(page).xpath("//h1[last()]/a/@id") == [anchor]


def test_hugo_gets_an_anchor_without_html():
    assert translated("a.md", '# Tools\n[a]({{< ref "#tools" >}})', changed).startswith("# Tööls {#tools}\n")


def test_a_heading_keeps_the_anchor_that_another_page_links_to():
    document = Document(empty_input("a.md"), "markdown", "# Tools\n# Roots\n", "en", "de", linked_anchors={"roots"})
    rewrite(document)
    for segment in document.segments.values():
        segment.translation = changed(segment.source)
    assert rewrite(document) == '# Tööls\n# <a id="roots"></a>Rööts\n'


def test_the_links_of_a_page_are_listed():
    page = """[a](b.md#c) `[a](code)` [d] <a href='e#f'>g</a> [h]({% link i.md %}#j)

!!! note
    [k](https://example.com/l#m)

[d]: n.md#o
"""
    document = Document(empty_input("a.md"), "markdown", page, "en", "de")
    assert list(outgoing_links(document)) == ["b.md#c", "e#f", "i.md#j", "https://example.com/l#m", "n.md#o"]
