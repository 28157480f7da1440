"""HTML against html5lib, which is not the parser that reads it here."""

import html5lib
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt.errors import NmtError
from tests.documents.helpers import NOISE, backwards, careless, noisy, same, translated

WORDS = st.lists(st.sampled_from(["frog", "Käse", "a &amp; b", "5", "&lt;x"]), min_size=1, max_size=3).map(" ".join)
LEAVES = WORDS | st.sampled_from(["<br>", "<img src=a alt='a frog'>", "<code>a&lt;b</code>", "<!-- c -->", "\n "])
PAIRS = st.sampled_from(["<b>{}</b>", '<span title="x y">{}</span>', "<EM class=a>{}</EM>", "<i translate=no>{}</i>"])
BLOCKS = st.sampled_from(
    ["<p>{}</p>", "<ul><li>{0}<li>{0}</ul>", "<script>a<b</script><div>{}</div>", "<table><tr><td>{}</table>"]
)
INLINES = st.recursive(
    LEAVES,
    lambda inner: st.builds(str.format, PAIRS, st.lists(inner, min_size=1, max_size=3).map(" ".join)),
    max_leaves=6,
)
HTML = st.lists(st.builds(str.format, BLOCKS, INLINES), min_size=1, max_size=3).map("\r\n".join)


def elements(page):
    tree = html5lib.parse(page, namespaceHTMLElements=False)
    return [element for element in tree.iter() if isinstance(element.tag, str)]


def text_of(element):
    return "".join(element.itertext())


def structure(page):
    """Its elements with their addresses, and the text that must not change."""

    def kept(element):
        return text_of(element) if element.tag in ("code", "script") or element.get("translate") else ""

    return sorted(
        (each.tag, each.get("href", ""), each.get("src", ""), sorted(each.attrib), kept(each))
        for each in elements(page)
    )


@given(HTML, NOISE, st.integers(0, 9))
def test_html_keeps_its_bytes_and_no_translation_changes_its_markup(page, noise, seed):
    assert translated("a.html", page, same) == page
    for translate in backwards, noisy(noise), careless(seed):
        assert structure(translated("a.html", page, translate)) == structure(page)


@given(st.text('ab <>/!-[]()&#;="\n%?@${}'))
def test_any_text_keeps_its_bytes_or_is_refused_by_line(text):
    try:
        assert translated("a.html", text, same) == text
        translated("a.html", text, backwards)
    except NmtError as error:
        assert "line" in str(error)


def test_what_html_translates():
    page = """<!DOCTYPE html><HTML><title>A &amp; b</title><style>p {}</style>
<p lang=en-GB> Press <a href='x' title=go>the
  key</a>,<br>not <code>rm</code>. <img alt='It"s'></p><pre>a b</pre><p translate=no>Acme<p>One
<div class="notranslate" title="no">No <i translate="yes">yes</i></div><b>open <svg><text>x</text></svg>"""
    seen = []
    assert (
        translated("a.html", page, seen=seen)
        == """<!DOCTYPE html><HTML lang="de"><title>A &amp; B</title><style>p {}</style>
<p lang=de> PRESS <a href='x' title="GO">THE KEY</a>,<br>NOT <code>rm</code>. <img alt='IT"S'></p><pre>a b</pre>\
<p translate=no>Acme<p>ONE
<div class="notranslate" title="no">No <i translate="yes">YES</i></div><b>OPEN <svg><text>x</text></svg>"""
    )
    assert "Press <1>the key</1>,<2/>not <3/>." in seen


def test_a_templates_syntax_keeps_its_bytes_and_its_order():
    page = '<p title="A {{ a>b }}">{% if a > 1 %}B {{ c && d }}{% else %}E F{% endif %}'
    expected = '<p title="{{ a>b }} A">{% if a > 1 %}{{ c && d }} B{% else %}F E{% endif %}'
    assert translated("a.html", page, backwards) == expected


@pytest.mark.parametrize(
    ("page", "segments"),
    [
        ("<a href=a>Home</a> | <a href=b>About <b>us</b></a>", ["Home", "About <1>us</1>"]),
        ("<a>Terms</a> and <a>rules</a>", ["<1>Terms</1> and <2>rules</2>"]),
        ("<span>The big</span> <span>frog</span>", ["<1>The big</1> <2>frog</2>"]),
    ],
)
def test_what_is_one_sentence_follows_how_the_page_reads(page, segments):
    seen = []
    assert translated("a.html", page, same, seen) == page
    assert seen == segments
