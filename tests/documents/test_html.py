"""HTML against html5lib, which is not the parser that reads it here."""

import re
from pathlib import Path

import html5lib
import jinja2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt import NmtError, Translator
from nmt.markup.inline import Inline
from tests.documents.helpers import NOISE, always, backwards, careless, noisy, on_text, same, translated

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


def filled(page):
    """The elements that hold a word."""
    return sorted(each.tag for each in elements(page) if re.search(r"\w", text_of(each)))


def without_tags(segment):
    """A translator that loses every pair."""
    return [inline for inline in segment if inline.kind not in ("open", "close")]


def spaced(segment):
    """A translator that puts a space on either side of every tag."""
    space = Inline("text", " ")
    return [
        part
        for inline in segment
        for part in ([space, inline, space] if inline.kind in ("open", "close") else [inline])
    ]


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


@given(HTML, st.integers(0, 9))
def test_no_element_is_emptied_whatever_a_translator_does(page, seed):
    page = page.replace("5", "toad")
    for translate in without_tags, careless(seed), always("ja"):
        assert filled(translated("a.html", page, translate)) == filled(page)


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
        ("Filed under: <span><a>ponds</a>, <a>frogs</a></span>", ["Filed under:", "ponds", "frogs"]),
        ("We keep <a>frogs</a>, <a>toads</a> and newts.", ["We keep <1>frogs</1>, <2>toads</2> and newts."]),
        ("Read the <a>pond</a> <a>guide</a>.", ["Read the <1>pond</1> <2>guide</2>."]),
        ("<span>The big</span> <span>frog</span>", ["<1>The big</1> <2>frog</2>"]),
        ("<span>Welcome to</span> <span>Paris</span>", ["<1>Welcome to</1> <2>Paris</2>"]),
        ("<span><span>Size</span>\n  <span>Colour</span></span>", ["Size", "Colour"]),
        ("<span>size</span><span>colour</span>", ["size", "colour"]),
        ("<span>red</span> <span>green</span> <span>blue</span>", ["red", "green", "blue"]),
        ("<a><b>The pond is dry</b><time>Today</time></a>", ["The pond is dry", "Today"]),
        ("Your name<span>Optional</span>", ["Your name", "Optional"]),
        ("<span>O</span><span>nce</span> upon a time", ["<1>O</1><2>nce</2> upon a time"]),
        ("It is <b>un</b><i>true</i>.", ["It is <1>un</1><2>true</2>."]),
        ("Press <button>Stop</button> to end.", ["Press <1>Stop</1> to end."]),
        ("Ask <x-user>Ann</x-user> or <label>me</label>", ["Ask <1>Ann</1> or <2>me</2>"]),
        ("Read the <NuxtLink>pond guide</NuxtLink> now.", ["Read the <1>pond guide</1> now."]),
        ("<Tab>size</Tab> <Tab>colour</Tab>", ["size", "colour"]),
        ("<input type=radio> Red <input type=radio> Green", ["Red", "Green"]),
        ("Show <input> frogs", ["Show <1/> frogs"]),
        ("<label>name</label> <input> <button>send</button>", ["name", "send"]),
        ("<x-tab>size</x-tab> <x-tab>colour</x-tab>", ["size", "colour"]),
        ("Pond Road<br>Leeds<br><br>open daily", ["Pond Road", "Leeds", "open daily"]),
        ("Welcome to<br>Leeds and<br>enjoy it", ["Welcome to<1/>Leeds and<2/>enjoy it"]),
        ('big frogs <span style="display: block">small toads</span>', ["big frogs", "small toads"]),
        ("<h1>Frogs<a href=#frogs>¶</a></h1>", ["Frogs"]),
        ("Write <code>{% if a %}</code> first", ["Write <1/> first"]),
        ("Tap <svg><title>Menu</title></svg> twice", ["Menu", "Tap <1/> twice"]),
    ],
)
def test_what_is_one_sentence_follows_how_the_page_reads(page, segments):
    seen = []
    assert translated("a.html", page, same, seen) == page
    assert seen == segments


@pytest.mark.parametrize(
    "word",
    [
        "H<sub>2</sub>SO<sub>4</sub>",
        "km<sup>2</sup>",
        "1.5<sup>−6</sup>",
        "Ca<sup>2+</sup>",
        "V<sub>max</sub>",
        "x<sup><i>n</i></sup>",
    ],
)
def test_a_formula_stays_one_word(word):
    assert translated("a.html", f"it is {word} now", lambda segment: spaced(backwards(segment))) == f"now {word} is it"


def test_the_word_before_the_mark_of_a_footnote_is_translated():
    seen, page = [], "a frog<sup>1</sup> or it<sup><a href=#b>b</a></sup> sat"
    assert translated("a.html", page, seen=seen) == "A FROG<sup>1</sup> OR IT<sup><a href=#b>b</a></sup> SAT"
    assert seen == ["a frog<1/> or it<2/> sat"]


@pytest.mark.parametrize(
    ("translation", "expected"),
    [
        ("<1></1>eins <2>zwei drei</2>", "<a>eins</a> <b>zwei drei</b>"),
        ("<1></1><2>eins zwei</2> drei", "<a>eins</a><b> zwei</b> drei"),
        ("eins <1>zwei drei</1><2>.</2>", "eins <a>zwei </a><b>drei</b>."),
        ("Gartenteiche", "<a>Garten</a><b>teiche</b>"),
        ("語", "the <a>garden</a> and <b>ponds</b>"),
    ],
)
def test_an_empty_pair_takes_the_nearest_word(translation, expected):
    def translate(segment):
        tags = {f"<{'/' * (inline.kind == 'close')}{inline.name}>": inline for inline in segment}
        return [tags.get(part) or Inline("text", part) for part in re.split(r"(</?\d>)", translation)]

    assert translated("a.html", "the <a>garden</a> and <b>ponds</b>", translate) == expected


@pytest.mark.parametrize(
    "form",
    [
        '<input placeholder="{}" name="frog" value="frog">',
        "<textarea placeholder='{}'>frog</textarea>",
        '<button ARIA-LABEL = "{}" value="frog"></button>',
        '<optgroup label="{}">',
        '<input value="{}" type=Submit>',
        '<input type="button" name="frog" value="{}"><input type="hidden" value="frog">',
        '<meta content="{}" property="og:title"><meta name="robots" content="frog">',
        '<i data-tooltip="{}" data-confirm="true" data-key="a frog" :title="frog"></i>',
        '<i class="material-icons-round" title="{}">frog</i><mat-icon>pond_off</mat-icon><i class=icon>frog</i>',
        '<a class="icon-link">{}</a>',
        r"{0} \(frog_{{i}}\) {0} $$\frac{{a}}{{b}} frog$$ \[ frog \] \begin{{align*}} frog \end{{align*}} {0}",
        '<div class="mermaid">graph TD; frog-->toad</div>{}',
        '<p lang="fr" title="frog">frog <b lang="">frog</b></p><p>{} <i lang="la">rana</i>',
        '<p lang="{{{{ language }}}}">{}</p>',
        '<link rel="alternate" hreflang="fr" title="frog"><img alt="{}">',
        '<option value="frog">{0}<option [ngValue]="frog">{0}',
        "---\nlayout: frog\ntitle: {0}\n---\n<p>{0}</p>",
    ],
)
def test_only_what_a_person_reads_is_translated(form):
    assert translated("a.html", form.format("a frog")) == form.format("A FROG")


def test_a_form_submits_what_it_did():
    page = """<select><option selected>\n a  "big" &amp; frog </option><option>42<option>toad<!---->s</select>
<input type=submit name=step value=next>"""
    warnings = []
    result = translated("a.html", page, warnings=warnings)
    first, second, third = (each for each in elements(result) if each.tag == "option")
    assert (first.get("value"), first.text.strip()) == ('a "big" & frog', 'A "BIG" & FROG')
    assert (second.attrib, text_of(third)) == ({}, "toads")
    assert result.endswith("value=next>")
    assert "2 left for being submitted by a form (lines 2, 3)" in warnings[0]


def test_another_language_is_counted_and_the_language_of_the_whole_page_excludes_nothing():
    page, warnings = '<html lang="{0}">{1}\n<div lang=es>rana <p lang={2}>{1}</div>', []
    result = translated("a.html", page.format("fr", "frog", "en-US"), warnings=warnings)
    assert result == page.format("de", "FROG", "de")
    assert "1 left as marked for another language (line 2)" in warnings[0]


@pytest.mark.parametrize(
    "form",
    [
        "<p>{0} <%= a[:b] > 1 && '<b>' %> {0}</p><% if a < b %>{0}<% end %>",
        '<?php\n  echo "<p>frog</p></script>";\n?>{0}<?php if ($a->b): ?>{0}\n<?php endif; // frog',
        '<img alt="{{% trans "frog" %}}" {{% if a > 1 %}}title="{0} {{{{ f("frog") }}}}"{{% endif %}}>{0}',
        '<{{{{ tag }}}} class="frog">{0}</{{{{ tag }}}}>',
        "{{% comment %}}<p>frog</p>{{% endcomment %}}{0}{{# frog #}}",
        "@if (a < b) {{ {0} }} @else {{<b>{0}</b>}}",
        "{{#if a > b}}{0} {{user.name}} ${{a.b}} &#123;name&#125;{{/if}}",
        "{0} {{n, plural, one {{frog}} other {{<b>frogs</b>}}}} {0}",
        '<b on:click={{() => a > 1}} title="{0}">{0}</b>',
        "<script>a = '{{%'</script>{0}<script>b = '%}}'</script>",
    ],
)
def test_template_code_keeps_its_bytes(form):
    assert translated("a.html", form.format("a frog")) == form.format("A FROG")


@given(st.lists(st.sampled_from(["{", "}", "%", "#", "{{ 7*7 }}", "{% if a %}", '"', " w "])).map("".join))
def test_text_never_becomes_live_template_code(noise):
    page = '<p title="frog">a &#123;&#123; 6*6 }} <b>frog</b>{{ name }}frog</p>'
    result = translated("a.html", page, noisy(noise))
    assert jinja2.Template(result).render(name="Ann") == result.replace("{{ name }}", "Ann")


def test_a_long_page_is_read_as_its_parts_are():
    part = '<p title="a > b">one <b>two</b>\nthree</p><script>a<b</script><!-- <p> -->\n'
    assert translated("a.html", part * 2000, backwards) == translated("a.html", part, backwards) * 2000


def test_a_note_has_its_line_in_a_long_page():
    warnings = []
    translated("a.html", "<p>frog</p>\n" * 6000 + "<p lang=fr>rainette", warnings=warnings)
    assert "(line 6001)" in warnings[0]


@pytest.mark.parametrize("name", ["gitlab-blog", "mercurial", "mozilla-2", "v8-blog"])
def test_a_saved_page_comes_back_whole(corpora, name):
    page = (corpora / "documents" / f"page.{name}.html").read_bytes().decode()
    assert translated("a.html", page, same, target=None) == page
    assert filled(translated("a.html", page, without_tags)) == filled(page)

    result = translated("a.html", page, on_text(lambda text: f"{text}¤"))
    for old, new in zip(elements(page), elements(result), strict=True):
        assert old.tag == new.tag
        for attribute in "alt", "title", "placeholder", "aria-label":
            if re.search("[a-z]", old.get(attribute, "")) and "hreflang" not in old.attrib:
                assert new.get(attribute).strip().endswith("¤")


@pytest.mark.slow
def test_a_real_model_fills_each_element_and_adds_no_space():
    page = "<span>Price</span><span>Delivery</span><p>The water is H<sub>2</sub>O.</p><select><option>Red</select>"
    Path("a.html").write_text(page, "utf-8")
    Translator.load("google-t5/t5-small").translate_file("a.html", "b.html", target="de")
    assert Path("b.html").read_text("utf-8") == (
        "<span>Preis</span><span>Lieferung</span><p>Das Wasser ist H<sub>2</sub>O.</p>"
        '<select><option value="Red">Rot</select>'
    )
