"""Fragments of any XML."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree

from nmt.documents.rewriting import translate_fragments
from nmt.documents.tag_rules import TagRules
from nmt.errors import NmtError
from nmt.markup.inline import Inline
from tests.documents.helpers import NOISE, backwards, careless, noisy, same, upper

LEAVES = st.sampled_from(["one two", " ", "\n", "&amp;", "&#x27;s", "<x/>", "<!--<a>-->", "<![CDATA[<c>]]>", "<?p a?>"])
FRAGMENTS = st.recursive(
    LEAVES,
    lambda inner: (
        st.builds("<{0} n='>'>{1}</{0}>".format, st.sampled_from("abx"), inner)
        | st.lists(inner, max_size=4).map("".join)
    ),
)


def translated(text, translate=upper, kind="xml", **rules):
    rules = TagRules(kind, **{"ignored": {"x"}} | rules)
    return translate_fragments([text], rules, lambda segments, _: list(map(translate, segments)), "en", "de")[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("one <B>two</B> three", "THREE <B>TWO</B> ONE"),
        ("<d>\n <t>one two</t><t>three <b>four</b></t>\n</d>", "<d>\n <t>TWO ONE</t><t><b>FOUR</b> THREE</t>\n</d>"),
        ("one <x>a <x>b</x> c</x>", "<x>a <x>b</x> c</x> ONE"),
        ("one two\nThree &amp; four.\n\nfive\nsix", "TWO ONE\nFOUR. &amp; THREE\n\nSIX FIVE"),
        ("<d><x>one</x></d>", "<d><x>one</x></d>"),
        (
            '<?xml version="1.0"?>\n<!DOCTYPE d SYSTEM "d">\n<d>a</d>',
            '<?xml version="1.0"?>\n<!DOCTYPE d SYSTEM "d">\n<d>A</d>',
        ),
        ("a&nbsp;b <![CDATA[c<d]]>", "<![CDATA[C<D]]> A\xa0B"),
        ("<d><![CDATA[ a &amp; b\n\nc d ]]></d>", "<d><![CDATA[ B &AMP; A\n\nD C ]]></d>"),
        ("<d><![CDATA[> ]]]]><![CDATA[>]]></d>", "<d><![CDATA[> ]]]]><![CDATA[>]]></d>"),
    ],
)
def test_sentences_run_through_inline_elements_only(text, expected):
    assert translated(text, lambda segment: upper(backwards(segment))) == expected


def test_a_placeholder_is_a_word_unless_it_touches_one():
    seen = []
    translated('<x id="0"></x> has <x id="6"></x>two<x id="9"/> more', lambda segment: seen.extend(segment) or segment)
    assert [inline.kind for inline in seen] == ["placeholder", "text", "point", "text", "point", "text"]


@given(FRAGMENTS, NOISE, st.integers(0, 9))
def test_whatever_a_model_writes_the_result_is_xml_with_the_same_elements(text, noise, seed):
    def elements(fragment):
        return sorted(str(element.tag) for element in etree.fromstring(f"<r>{fragment}</r>").iter())

    assert translated(text, same) == text
    for translate in noisy(noise), careless(seed), backwards:
        assert elements(translated(text, translate)) == elements(text)


@pytest.mark.parametrize("text", ["<a>", "a & b", "</_><_>", "<!DOCTYPE a [<a>", "<a><!DOCTYPE a></a>"])
def test_what_is_not_well_formed_is_refused(text):
    with pytest.raises(NmtError, match="Text 1, line 1 is not valid XML"):
        translated(text)


def mirrored(text, **rules):
    return translated(text, lambda segment: upper(backwards(segment)), **rules)


@pytest.mark.parametrize(
    "prologue",
    [
        '<?xml version="1.0"?>\n<!DOCTYPE d [\n<!NOTATION png PUBLIC "-//X//PNG//EN">\n]>\n',
        "\ufeff<!-- it's --><?style a?><!DOCTYPE d PUBLIC 'a>' 'b' [<!-- ]> ' --><!ENTITY e SYSTEM 'secret]>'>] >",
    ],
)
def test_a_prologue_keeps_its_bytes_and_no_entity_is_expanded(prologue):
    assert mirrored(f"{prologue}<d>one &e; two &notice;</d>") == f"{prologue}<d>&notice; TWO &e; ONE</d>"


def test_an_ignored_element_of_html_keeps_its_attributes():
    assert (
        translated('<img alt="a"><p title="b">c</p>', kind="html", ignored={"IMG"}) == '<img alt="a"><p title="B">C</p>'
    )


def test_a_control_character_passes_through():
    assert translated("<d>\x07one\x0btwo \x00</d>") == "<d>\x07ONE\x0bTWO \x00</d>"


def test_the_items_of_a_list_beside_text_do_not_fuse():
    assert mirrored("<d>a b<li>c d</li><li>e f</li></d>") == "<d>B A<li>D C</li><li>F E</li></d>"


@pytest.mark.parametrize("kind", ["xml", "html"])
@pytest.mark.parametrize(
    ("rules", "text", "expected"),
    [
        ({"splitting": {"b"}}, "a b <b>c d</b> e f", "B A <b>D C</b> F E"),
        ({"splitting": {"br"}}, "a b<br/>c d", "B A<br/>D C"),
        ({}, "<p>a b</p> <p>c</p>", "<p>B A</p> <p>C</p>"),
        ({"non_splitting": {"p"}}, "<p>a b</p> <p>c</p>", "<p>C</p> <p>B A</p>"),
        ({"detects_outline": False}, "<p>a b</p> <p>c</p>", "<p>C</p> <p>B A</p>"),
        ({"ignored": {"div"}}, "<div>a <div>b</div> c</div><p>d e</p>", "<div>a <div>b</div> c</div><p>E D</p>"),
        ({"line_breaks": "split"}, "a b\nc d", "B A\nD C"),
        ({"line_breaks": "ignore"}, "a b\nC d", "D C B A"),
    ],
)
def test_the_callers_rules_say_where_a_sentence_ends(kind, rules, text, expected):
    assert mirrored(text, kind=kind, **rules) == expected


def test_markup_that_moves_into_a_cdata_section_interrupts_it():
    def translate(segment):
        opening, _, closing, _, element = segment
        return [opening, Inline("text", "a]]>"), element, Inline("text", "<b>"), closing]

    root = etree.fromstring(translated("<d><![CDATA[one]]> two <x>y</x></d>", translate))
    assert (root.text, root[0].text, root[0].tail) == ("a]]>", "y", "<b>")
