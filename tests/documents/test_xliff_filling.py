"""Filling the targets of XLIFF and its dialects, against the standard library's parser."""

import re
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.corpus.readers.helpers import read, xliff1, xliff2
from tests.documents.helpers import NOISE, backwards, careless, noisy, same, translated

INLINE = st.recursive(
    st.sampled_from(
        ["frog ", "a &amp; b", "\n", '<x id="1"/>', "<ph>&lt;br/></ph>", '<mrk mtype="protected">Acme</mrk>']
    ),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(['<g id="2">{}</g>', '<bpt id="3">&lt;b></bpt>{}<ept id="3">&lt;/b></ept>', '<bx id="4"/>{}']),
        st.lists(inner, max_size=3).map("".join),
    ),
    max_leaves=6,
)


def content(element):
    return [element.text or "", *((each.tag, each.attrib, content(each), each.tail or "") for each in element)]


def codes(element):
    return sorted((each.tag, sorted(each.attrib.items())) for each in element.iter() if each is not element)


@given(st.lists(INLINE, max_size=4).map("".join), NOISE, st.integers(0, 9))
def test_a_target_gets_the_codes_of_its_source(inline, noise, seed):
    document = xliff1(f"<trans-unit><source>w{inline}</source></trans-unit>")
    for translate in same, backwards, noisy(noise), careless(seed):
        source, target = ElementTree.fromstring(translated("a.xlf", document, translate)).find(".//{*}trans-unit")
        assert codes(target) == codes(source)
        assert translate is not same or content(target) == content(source)


def test_xliff_1_fills_only_what_is_open():
    units = """
  <trans-unit id="1">
    <source>one <g id="1">two</g></source>{}
    <note><![CDATA[a < b]]></note>
  </trans-unit>
  <trans-unit id="2"><source>copy</source>{}</trans-unit>
  <trans-unit id="3"><source>done</source><target>fertig</target></trans-unit><!-- a comment -->
  <group translate="no"><trans-unit id="4"><source>no</source></trans-unit></group>
  <trans-unit xmlns:mq="MQXliff" id="5" mq:locked="locked"><source>no</source><target/></trans-unit>
"""
    target, start = (
        '<target state="needs-review-translation" state-qualifier="mt-suggestion">{}</target>',
        '<?xml version="1.0"?>\n',
    )
    before = xliff1(units.format("", '<target state="new">copy</target>'), 'source-language="en"')
    filled = units.format("\n    " + target.format('ONE <g id="1">TWO</g>'), target.format("COPY"))
    after = translated("a.xlf", f"{start}{before}\n")
    assert after.startswith(start) and after.endswith(f' target-language="de"><body>{filled}</body></file></xliff>\n')
    assert read({"a.xlf": after}) == (
        [("done", "fertig")],
        "en-de",
        {"fuzzy": 2, "not for translation": 1, "untranslated": 1},
    )


def test_xliff_2_fills_segments_and_asks_for_review():
    source = '<source>a <pc id="1">b</pc><mrk id="2" translate="no">c</mrk></source>'
    unit = f'<unit id="1"><segment{{}}>{source}{{}}</segment></unit>'
    target = '<target>A <pc id="1">B</pc><mrk id="2" translate="no">c</mrk></target>'
    after = translated("a.xlf", xliff2(unit.format("", "")))
    assert after == xliff2(unit.format(' state="translated" subState="nmt:needs-review"', target))
    assert read({"a.xlf": after})[2] == {"fuzzy": 1}


def test_xliff_2_leaves_what_markers_fence_off():
    text = '{} <sm id="1" translate="no"/>Red Bull<em startRef="1"/> {}'
    after = translated("a.xlf", xliff2(f"<unit><segment><source>{text.format('a', 'b')}</source></segment></unit>"))
    assert f"<target>{text.format('A', 'B')}</target>" in after


def test_an_xliff_in_another_source_language_gets_a_warning(caplog):
    for language in "en-GB", "fr":
        translated("a.xlf", xliff1("<trans-unit><source>a</source></trans-unit>", f'source-language="{language}"'))
    assert ["source is fr, and the model reads en" in message for message in caplog.messages] == [True]


def test_trados_sentences_become_drafts_unless_locked():
    marks = '<mrk mtype="seg" mid="1">{}</mrk> <mrk mtype="seg" mid="2">{}</mrk>'
    source = f"<source>A. B.</source><seg-source>{marks.format('a.', 'b.')}</seg-source>"
    states = '<s:seg-defs><s:seg id="1"{}/><s:seg id="2" locked="true"/></s:seg-defs>'
    unit = f'<trans-unit xmlns:s="urn:s">{source}{{}}{states}</trans-unit>'
    target = f"<target>{marks.format('A.', '').replace('></mrk>', '/>')}</target>"
    assert unit.format(target, ' conf="Draft" origin="mt"') in translated("a.sdlxliff", xliff1(unit.format("", "")))


@pytest.mark.parametrize(
    "name", ["symfony-validators.en-de.v12.xlf", "tmxeditor.en-fr.v20.xlf", "trados-piazza.v12.sdlxliff"]
)
def test_a_real_xliff_emptied_and_as_it_is(corpora, name):
    text = (corpora / "formats" / name).read_text("utf-8-sig")
    emptied = re.sub(r"(?s)<target[ >].*?</target>| state=\"\w+\"| approved=\"yes\"", "", text)
    if "trados" not in name:
        assert ElementTree.canonicalize(translated("a.xlf", text, target=None)) == ElementTree.canonicalize(text)
    pairs, _, skipped = read({"a.xlf": translated("a.xlf", emptied, same, target=None)}, unconfirmed=True)
    assert pairs and all(source == target for source, target in pairs) and "untranslated" not in skipped
