"""Placeholders, addresses and tags come through, and stand where they belong."""

import re
from collections import Counter
from functools import cache
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nmt.markup.inline import Inline
from nmt.markup.scanning import scan
from nmt.vocabulary.learned import learn_vocabulary
from tests.engines.helpers import LINES
from tests.translating.mirror import mirror

KEPT = ["%s", "%(name)s", "%2$d", "%.2f", "%@", "{0}", "{user.name}", "{{ total }}", "${HOME}", "%{count}", "&copy;"]
KEPT += ["{n, plural, one {# file} other {# files}}", "https://example.com/a_(b)?c=1&d=%20", "ann+x@example.co.uk"]
KEPT += ["`rm -rf *`", "<code>a < b</code>", "&#8230;", "&brandName;", '<img src="a>b.png"/>', "<!-- note -->"]
KEPT += ["--dry-run", "--color=auto"]
WORDS = ["frog", "green", "teacher", "rivers", "jumped", "small", "three", "quiet", "reading", "old", "over"]

plain_mirror = cache(mirror)


def protected(translator, line, **options):
    return translator.search([line], quiet=True, **options)[0][0]


@st.composite
def marked_up(draw, fillers=WORDS):
    """Distinct words, some of them within distinct tags that nest."""
    words, names = draw(st.lists(st.sampled_from(fillers), min_size=1, max_size=7, unique=True)), iter(range(99))

    def wrapped(some):
        cut = draw(st.integers(0, len(some) - 1))
        text = f"{wrapped(some[:cut])} {wrapped(some[cut:])}" if cut else " ".join(some)
        return f'<g id="{next(names)}">{text}</g>' if draw(st.booleans()) else text

    return wrapped(words)


def enclosed(line):
    pairs = ElementTree.fromstring(f"<line>{line}</line>").iter()
    return {pair.get("id"): "".join(pair.itertext()).split() for pair in pairs}


@given(marked_up())
def test_tags_enclose_the_words_that_they_enclosed(line):
    found = protected(plain_mirror(), line)
    assert enclosed(found.text) == {name: words[::-1] for name, words in enclosed(line).items()}
    assert not re.search(r"\"> | </|  ", found.text)


@settings(max_examples=15)
@given(marked_up([*WORDS, "Frogs. The", "Rivers! A", *KEPT]))
def test_everything_comes_out_once_and_nests_whatever_the_model_writes(babbler, line):
    text = protected(babbler, line, beam=1, max_length=12, paragraphs=True).text
    for kept in sorted(KEPT, key=len, reverse=True):
        assert text.count(kept) == line.count(kept)
        text, line = text.replace(kept, ""), line.replace(kept, "")
    assert enclosed(text).keys() == enclosed(line).keys()


PIECES = [*"<>{}%&`/\"' \t.;#$1sX\u200b\xa0\x00\ud800語é\u0301", "<b>", "</b>", "<i>", "</i>", "<br>", "<p>", "&nbsp;"]


@given(st.lists(st.sampled_from([*PIECES, "frog ", "%s", "%1$s", "www.", "A frog. "]), max_size=12).map("".join))
def test_broken_markup_loses_no_tag_and_links_only_words_that_exist(babbler, line):
    found = protected(babbler, line, beam=1, max_length=8, align=True, paragraphs=True, glossary={"frog": "Frosch"})
    assert Counter(re.findall("</?[bip]>|<br>", found.text)) == Counter(re.findall("</?[bip]>|<br>", line))
    assert all(s < len(line.split()) and t < len(found.text.split()) for s, t in found.alignment)


@pytest.mark.parametrize("line", ["100% of 3 < 4 & more", "50% off", "frog--green--jumped", "a -- b", "and/or 1/2"])
def test_ordinary_signs_are_no_markup(line):
    assert [inline.kind for inline in scan([Inline("text", line)])] == ["text"]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("frog {a} green %(b)s", "%(b)s green {a} frog"),
        ("%count% frog %user%", "%user% frog %count%"),
        ("%(first name)s frog %<count>d", "%<count>d frog %(first name)s"),
        ("%L1 frog %2", "%2 frog %L1"),
        ("X frog {a}", "{a} frog X"),
        ("frog %s/%s green %d%%", "%s/%s green %d%% frog"),
        ("Frog (https://a.org/b). green", "green (https://a.org/b). Frog"),
        ("frog &amp; green", "green &amp; frog"),
        ("<p>frog green</p><p>old teacher</p>", "<p>green frog</p><p>teacher old</p>"),
        ("%1$sfrog green%2$s teacher", "teacher %1$sgreen frog%2$s"),
        ('frog <x id="1"/> green old', 'old green <x id="1"/> frog'),
        ("<b>frog green", "<b>green frog"),
        ("%s", "%s"),
        ("Old frog.<br>Green teacher", "frog. Old<br>teacher Green"),
        ("🐸 old <b>frog</b> 👩\u200d🏫", "🐸 <b>frog</b> old 👩\u200d🏫"),
        ("{a}: {b}", "{a}: {b}"),
    ],
)
def test_each_kind_takes_its_place(line, expected):
    assert protected(plain_mirror(), line).text == expected


@pytest.mark.parametrize("kept", ["%'d", "%<PRIu64>", "%ld%%", "%first%%last%", "%id%", "%s"])
@pytest.mark.parametrize("before", ["", "IPv6"])
def test_a_placeholder_is_read_whole_even_after_a_digit(before, kept):
    inlines = scan([Inline("text", f"{before}{kept} of 20%of")])
    assert [inline.text for inline in inlines if inline.kind == "placeholder"] == [kept]


def test_arguments_that_go_by_position_keep_their_order_and_the_line_is_marked():
    found = protected(plain_mirror(), "%s frog %d green")
    assert (found.text, found.problems) == ("green %s frog %d", ["placeholder"])
    assert protected(plain_mirror(), "%1$s frog %2$d green").problems == []


def test_a_placeholder_that_the_model_drops_is_forced_in_and_one_that_it_repeats_is_marked():
    dropping = mirror(lambda text: re.sub("[X7]", "small", text))
    found = protected(dropping, "old frog {a} green")
    assert (found.text, found.problems) == ("green {a} frog old", [])
    found = protected(mirror(lambda text: f"{text} {text.split()[1]}"), "frog {a} green")
    assert (found.text, found.problems) == ("green {a} frog", ["placeholder"])


def test_a_model_that_garbles_one_stand_in_gets_another_for_that_sentence():
    garbling = mirror(lambda text: text.replace("X", "Xe X X"))
    found = protected(garbling, "Old frog. The {a} of 7 rivers", paragraphs=True)
    assert (found.text, found.problems) == ("frog. Old rivers 7 of {a} The", [])
    assert garbling.vocabulary.decode([garbling.generator.searched[-1].source]) == ["The 8 of 7 rivers"]


def test_a_model_that_knows_placeholders_reads_those():
    known = learn_vocabulary([*LINES, "a %(name)s b %(c)s: x"] * 9, 330)
    translator = mirror(lambda text: f"{text} %(user)s %", known=known)
    assert protected(translator, "{count} frog {a}").text == "{a} frog {count}"
    assert protected(translator, "{a}: {b}").text == "{a}: {b}"
    [request] = translator.generator.searched
    assert translator.vocabulary.decode([request.source]) == ["%(count)s frog %(name)s"]


def test_a_placeholder_that_there_is_no_room_for_is_put_back_and_marked(babbler):
    found = protected(babbler, "The frog {a} jumps {b} over {c}", max_length=1)
    assert sorted(re.findall(r"\{\w\}", found.text)) == ["{a}", "{b}", "{c}"]
    assert "placeholder" in found.problems


@pytest.mark.parametrize(
    ("line", "written", "expected"),
    [
        ("frog {a}", "X frog %(name)s {b} <i> }", "{a} frog"),
        ("<b>50 percent</b>", "50 % frog", "<b>50 % frog</b>"),
        ("%s 50 percent", "X 50 % frog", "%s 50 %% frog"),
        ("old &amp; green", "old & & green", "old &amp; green"),
        ("{name}'s frog", "Xs frog", "{name}s frog"),
        ("See {a}.", "frog X .", "frog {a}."),
        ("old <b>green teacher</b> frog", "frog , green old", "frog , <b>green</b> old"),
    ],
)
def test_what_the_model_writes_around_them_is_tidied_and_adds_no_syntax(line, written, expected):
    assert protected(mirror(lambda _: written), line).text == expected


@pytest.mark.parametrize("unit", ["<b>", "{", "`", '<a b="', "a@", "%(", "<!--", "www.("])
def test_a_long_run_of_openings_comes_through(unit):
    assert protected(plain_mirror(), f"frog {unit * 600}").text.count(unit[0]) == 600 * unit.count(unit[0])
