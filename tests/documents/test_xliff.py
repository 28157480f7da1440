"""XLIFF's states, languages and codes, against the standard library's parser."""

import re
from xml.etree import ElementTree

import icu
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt.errors import NmtError
from tests.corpus.readers.helpers import xliff1, xliff2
from tests.documents.helpers import backwards, careless, noisy, same, translated, upper


def twice(content, translate=upper, **settings):
    """The translated file, which neither a second translation nor a merge may change."""
    first = translated("a.xlf", content, translate, **settings)
    assert translated("a.xlf", first, translate) == first
    assert translated("a.xlf", content, translate, existing=first) == first
    return first


def unit1(source, target="", attributes=""):
    return f'<trans-unit id="1"{attributes}><source>{source}</source>{target}</trans-unit>'


def unit2(*sources, attributes=""):
    segments = "".join(f"<segment><source>{source}</source></segment>" for source in sources)
    return f'<unit id="1"{attributes}>{segments}</unit>'


def targets(text):
    return re.findall(r"<target[^>]*>(.*?)</target>", text)


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("<target>a frog</target>", ["A FROG"]),
        ('<target state="needs-l10n">a frog</target>', ["A FROG"]),
        ('<target state="translated">a frog</target>', ["a frog"]),
        ('<target state="needs-l10n">Frosch</target>', ["Frosch"]),
        ("<target>Frosch</target>", ["Frosch"]),
        ('<target state="needs-translation">Kröte</target>', ["A FROG", "Kröte"]),
        ('<target state="new">__a frog</target>', ["A FROG", "__a frog"]),
    ],
)
def test_a_target_is_translated_if_it_asks_for_it_and_nothing_is_lost(target, expected):
    unit = ElementTree.fromstring(twice(xliff1(unit1("a frog", target)))).find(".//{*}trans-unit")
    assert [each.text for each in (*unit.findall("{*}target"), *unit.findall("{*}alt-trans/{*}target"))] == expected


def test_a_replaced_target_of_version_2_becomes_a_note():
    segment = '<segment state="initial"><source>a frog</source><target>Kröte</target></segment>'
    notes, segment = ElementTree.fromstring(twice(xliff2(f'<unit id="1">{segment}</unit>'))).find(".//{*}unit")
    assert "Kröte" in notes.findtext("{*}note") and segment.findtext("{*}target") == "A FROG"


@pytest.mark.parametrize(
    ("units", "counted"),
    [
        (unit1("frog", attributes=' approved="yes"'), "1 left for being locked"),
        (unit1("frog", '<target state="final"/>'), "1 left for being locked or final"),
        (unit1("frog", attributes=' translate="no"'), "1 left for being marked"),
        (unit1("MMM d"), "1 left for being a pattern for dates"),
        (unit1("a", "<target>b</target>") * 2 + unit1("Acme", "<target>Acme</target>"), "1 left for having the source"),
    ],
)
def test_what_is_left_is_counted(units, counted):
    content, warnings = xliff1(units), []
    assert translated("a.xlf", content, warnings=warnings) == content
    assert counted in warnings[0]


@pytest.mark.parametrize("languages", [("en", "en"), ("en-US", "en")])
def test_a_file_that_repeats_its_source_language_is_translated(languages):
    content = xliff1(
        unit1("frog", "<target>frog</target>"), 'source-language="{}" target-language="{}"'.format(*languages)
    )
    text = twice(content)
    assert targets(text) == ["FROG"] and 'target-language="de"' in text


def test_the_language_of_the_targets_counts_where_the_file_names_none():
    with pytest.raises(NmtError, match="into fr"):
        translated("a.xlf", xliff1(unit1("a") + unit1("b", '<target xml:lang="fr"/>'), 'source-language="en"'))


def test_only_the_file_for_the_target_is_translated():
    files = "".join(f'<file original="{code}" target-language="{code}">{unit1("frog")}</file>' for code in ("fr", "de"))
    root = ElementTree.fromstring(twice(f"<xliff>{files}</xliff>"))
    assert [file.findtext(".//target") for file in root] == [None, "FROG"]


@pytest.mark.parametrize(
    ("opening", "closing"),
    [
        ('<x id="START_LINK_1" ctype="x-a"/>', '<x id="CLOSE_LINK" ctype="x-a"/>'),
        ('<ph id="1">&lt;b class="x"&gt;</ph>', '<ph id="2">&lt;/b&gt;</ph>'),
    ],
)
def test_two_codes_for_one_element_enclose_its_words(opening, closing):
    seen = []
    text = twice(xliff1(unit1(f"a {opening}red{closing} frog")), backwards, seen=seen)
    assert (seen, targets(text)) == (["a <1>red</1> frog"], [f"frog {opening}red{closing} a"])


def test_codes_that_may_not_be_reordered_keep_their_order():
    source = '<pc id="1" canReorder="firstNo">red</pc> <pc id="2" canReorder="no">car</pc>'
    assert targets(twice(xliff2(unit2(source)), backwards)) == [
        '<pc id="1" canReorder="firstNo">car</pc> <pc id="2" canReorder="no">red</pc>'
    ]


def test_markers_say_what_is_translated_across_segments_and_against_their_unit():
    fenced = unit2('a <sm id="m" translate="no"/>b', 'c<em startRef="m"/> d')
    allowed = unit2('e <mrk id="m" translate="yes">f</mrk>', attributes=' translate="no"')
    root = ElementTree.fromstring(translated("a.xlf", xliff2(fenced + allowed)))
    assert ["".join(target.itertext()) for target in root.iterfind(".//{*}target")] == ["A b", "c D", "e F"]


def test_the_text_inside_a_code_is_translated():
    code = '<ph id="1">&lt;img alt="<sub>{}</sub>"/&gt;</ph>'
    assert targets(twice(xliff1(unit1("see " + code.format("a frog"))))) == ["SEE " + code.format("A FROG")]


def test_a_code_that_a_choice_repeats_gets_its_own_id_in_version_2():
    source = '<ph id="1"/> has {n, plural, one {a cat} other {cats}}'
    assert targets(twice(xliff2(unit2(source)))) == [
        '{n, plural, one {<ph id="1"/> HAS A CAT} other {<ph id="1-copy2" copyOf="1"/> HAS CATS}}'
    ]


def test_an_element_that_spans_two_branches_is_not_torn():
    source = '{n, plural, one {a <g id="1">cat} other {some</g> cats}}'
    assert targets(translated("a.xlf", xliff1(unit1(source), ""), target="ru")) == [source]


ODD_XML = st.sampled_from(
    ["<!-- <a> -->", "<?a <b>?>", "<a  b = '>' ></a >", "<a />", "<a><![CDATA[<b>]]>&#65;&apos;></a>", "\n"]
)


@given(st.lists(ODD_XML, max_size=4).map("".join), st.sampled_from(["\n", "\r\n"]))
def test_all_that_is_not_filled_keeps_its_bytes(odd, end):
    frame = (
        "<?xml version='1.0' ?>\n<!DOCTYPE xliff [<!-- ' --><!ELEMENT a ANY>]>\n"
        "<x:xliff xmlns:x='urn:x'><x:file  source-language='en'{} >{odd}\n"
        "<x:trans-unit id = 'a'>\n <x:source>a&#32;b</x:source>{}{odd}</x:trans-unit>\n"
        "<x:trans-unit><x:source>c</x:source><x:target  state='{}</x:trans-unit>{odd}</x:file></x:xliff>"
    )
    mark = ' state-qualifier="mt-suggestion"'
    before = frame.format("", "", "new'/>", odd=odd)
    new_target = f'\n <x:target state="needs-review-translation"{mark}>A B</x:target>'
    after = frame.format(' target-language="de"', new_target, f"needs-review-translation'{mark}>C</x:target>", odd=odd)
    assert translated("a.xlf", before.replace("\n", end)) == after.replace("\n", end)


@pytest.mark.parametrize("translate", [same, backwards, noisy("'{#"), careless(1)])
def test_a_real_file_of_angular_keeps_its_codes_and_its_choices_parse(corpora, translate):
    content = (corpora / "documents/angular.xlf").read_text("utf-8")
    units = ElementTree.fromstring(translated("a.xlf", content, translate, target="ru")).findall(".//{*}trans-unit")
    choices = 0
    for unit in units:
        source, target = unit.find("{*}source"), unit.find("{*}target")
        assert sorted(code.get("id") for code in target) == sorted(code.get("id") for code in source)
        if (source.text or "").startswith("{VAR_"):
            pattern = "".join(target.itertext())
            icu.MessageFormat(pattern if "other" in pattern else pattern.replace("wert2", "other", 1))
            choices += 1
    assert choices == 3
