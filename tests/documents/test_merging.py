"""An existing catalogue keeps what people did in it."""

import shutil
import subprocess
from pathlib import Path

import polib
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree

from nmt import NmtError
from tests.documents.helpers import translated

HEADER = 'msgid ""\nmsgstr ""\n"Language: de\\n"\n"Content-Type: text/plain; charset=UTF-8\\n"\n'
HEADER += '"Plural-Forms: nplurals=2; plural=(n != 1);\\n"\n\n'
KEYS = st.lists(st.tuples(st.sampled_from([None, "menu"]), st.sampled_from(["frog", "river", "a\nb"])), unique=True)


def merged(name, new, old, seen=None):
    """The merged file, which a second merge must leave as it is, without translating anything."""
    first, again = translated(name, new, seen=seen, existing=old), []
    assert (translated(name, new, seen=again, existing=first), again) == (first, [])
    return first


def catalogue(entries):
    return HEADER + "\n".join(map(str, entries))


@pytest.mark.skipif(not shutil.which("msgmerge"), reason="needs gettext")
@given(KEYS.filter(bool), KEYS, st.randoms(use_true_random=False))
def test_a_merge_keeps_what_msgmerge_keeps_and_fills_the_rest(wanted, existing, chance):
    template = catalogue(
        polib.POEntry(msgctxt=context, msgid=text, occurrences=[("new.c", 2)], comment="new")
        for context, text in wanted
    )
    old = catalogue(
        polib.POEntry(
            msgctxt=context,
            msgid=text,
            msgstr=f"von Hand {number}",
            tcomment=f"checked {number}",
            occurrences=[("old.c", 1)],
            flags=["fuzzy"] if chance.random() < 0.3 else [],
            obsolete=chance.random() < 0.3,
        )
        for number, (context, text) in enumerate(existing)
    )
    Path("old.po").write_text(old)
    ours = polib.pofile(merged("a.pot", template, old))
    command = ["msgmerge", "-q", "--no-fuzzy-matching", "old.po", "a.pot"]
    theirs = polib.pofile(subprocess.run(command, capture_output=True, text=True, check=True).stdout)
    for entry in theirs.untranslated_entries():
        entry.msgstr, entry.flags = entry.msgid.upper().replace("\n", " "), ["fuzzy"]

    def facts(entries):
        fields = "msgctxt", "msgid", "msgstr", "obsolete", "flags", "tcomment", "comment", "occurrences"
        return [[getattr(entry, field) for field in fields] for entry in entries]

    assert facts(ours) == facts(theirs)


def test_a_first_translation_is_left_as_it_is_by_a_second():
    template = '# Title\nmsgid ""\nmsgstr ""\n\n#~ msgid "x"\n#~ msgstr "y"\n\n\n'
    template += '#: a.c:1\n#, c-format\nmsgid "frog"\nmsgstr ""'
    first = translated("a.pot", template)
    assert merged("a.pot", template, first) == first


def test_a_message_that_gains_or_loses_its_plural_keeps_its_words_and_needs_review():
    singular, plural = (
        'msgid "frog"\nmsgstr "{}"\n',
        'msgid "frog"\nmsgid_plural "frogs"\nmsgstr[0] "{}"\nmsgstr[1] "{}"\n',
    )
    [entry] = polib.pofile(merged("a.pot", plural.format("", ""), HEADER + singular.format("Frosch")))
    assert (entry.msgstr_plural, entry.fuzzy) == ({0: "Frosch", 1: "FROGS"}, True)
    [entry] = polib.pofile(merged("a.pot", singular.format(""), HEADER + plural.format("Frosch", "Frösche")))
    assert (entry.msgstr, entry.fuzzy, "Frösche" in entry.tcomment) == ("Frosch", True, True)


def test_a_translation_in_the_input_fills_a_gap_and_replaces_nothing():
    entry = 'msgid "frog"\nmsgstr "{}"\n'
    for old, expected in ("#, fuzzy\n" + entry.format("alt"), "alt"), (entry.format(""), "neu"):
        assert polib.pofile(merged("a.po", entry.format("neu"), HEADER + old))[0].msgstr == expected


def test_the_existing_catalogue_keeps_its_encoding_and_line_ends():
    old = (
        (HEADER.replace("UTF-8", "ISO-8859-1") + 'msgid "green"\nmsgstr "grün"\n')
        .replace("\n", "\r\n")
        .encode("latin-1")
    )
    text = merged("a.pot", b'msgid "green"\nmsgstr ""\n\nmsgid "frog"\nmsgstr ""\n', old)
    assert text == old + b'\r\n#, fuzzy\r\nmsgid "frog"\r\nmsgstr "FROG"\r\n'


def xliff(version, *units):
    if version == 1:
        start = '<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2" version="1.2">'
        start += '<file original="a" source-language="en" datatype="plaintext"><body>'
        return start + "".join(f"\n  {unit}" for unit in units) + "\n</body></file></xliff>\n"
    start = '<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" version="2.0" srcLang="en"><file id="f">'
    return start + "".join(f"\n  {unit}" for unit in units) + "\n</file></xliff>\n"


def unit(version, name, source, target=None, note=None):
    state, note = ' state="final"' if target else "", f"<note>{note}</note>" if note else ""
    if version == 1:
        target = f"<target{state}>{target}</target>" if target else ""
        return f'<trans-unit id="{name}"><source>{source}</source>{target}{note}</trans-unit>'
    target, notes = f"<target>{target}</target>" if target else "", note and f"<notes>{note}</notes>"
    return f'<unit id="{name}">{notes}<segment{state}><source>{source}</source>{target}</segment></unit>'


@pytest.mark.parametrize("version", [1, 2])
def test_xliff_units_keep_their_targets_states_and_notes(version):
    old = [("a", "frog", "Frosch", "checked"), ("b", "river", "Fluss"), ("c", "old", "alt"), ("d", "gone", "fort")]
    new = [("n", "new"), ("a", "frog", None, "a hint"), ("moved", "river"), ("c", "older")]
    seen = []
    text = merged("a.xlf", *(xliff(version, *(unit(version, *row) for row in rows)) for rows in (new, old)), seen)
    units = etree.fromstring(text).xpath("//*[local-name()='unit' or local-name()='trans-unit']")
    assert [
        (
            each.get("id"),
            each.findtext(".//{*}target"),
            "final" in each.xpath(".//@state"),
            each.xpath(".//*[local-name()='note']/text()"),
        )
        for each in units
    ] == [
        ("n", "NEW", False, []),
        ("a", "Frosch", True, ["checked", "a hint"]),
        ("moved", "Fluss", True, []),
        ("c", "OLDER", False, ["Earlier, “old” was translated as “alt”."]),
        ("d", "fort", True, []),
    ]
    assert seen == ["new", "older"]
    assert text.count("xmlns") == 1


@pytest.mark.parametrize(
    "old",
    [
        '<trans-unit id="a"><source>frog</source><target state="needs-review-translation">Frosch</target></trans-unit>',
        '<trans-unit id="a" approved="yes"><source>frog</source><target state="final"/></trans-unit>',
        '<!-- ask Ann --><trans-unit id="a" translate="no"><source>frog</source></trans-unit>',
    ],
)
def test_a_copy_of_the_source_in_the_input_replaces_nothing(old):
    assert old in merged(
        "a.xlf", xliff(1, '<trans-unit id="a"><source>frog</source><target>frog</target></trans-unit>'), xliff(1, old)
    )


def test_a_code_takes_its_new_meaning_and_a_group_keeps_its_note():
    code = 'frog <x id="1" equiv-text="{}"/>'
    old = f'<group id="g"><note>mine</note>{unit(1, "a", code.format("old"), code.format("old") + "!")}</group>'
    text = merged("a.xlf", xliff(1, f'<group id="g">{unit(1, "a", code.format("new"))}</group>'), xliff(1, old))
    assert old.replace('"old"', '"new"') in text


def test_each_file_keeps_its_own_translations_and_one_that_is_gone_stays():
    def files(*each):
        inner = "".join(f'<file id="{name}">{"".join(unit(2, *row) for row in rows)}</file>' for name, *rows in each)
        return xliff(2).replace('<file id="f">\n</file>', inner)

    new = files(("f1", ("1", "frog"), ("2", "Open")), ("f2", ("2", "Open")))
    old = files(
        ("f2", ("2", "Open", "Offen"), ("1", "x", "Weg")), ("f1", ("2", "Open", "Öffnen")), ("f3", ("1", "y", "Fort"))
    )
    root = etree.fromstring(merged("a.xlf", new, old.replace("srcLang", 'trgLang="de-CH" srcLang')))
    assert {file.get("id"): [target.text for target in file.iter("{*}target")] for file in root} == {
        "f1": ["FROG", "Öffnen"],
        "f2": ["Offen", "Weg"],
        "f3": ["Fort"],
    }
    assert root.get("trgLang") == "de-CH"


@pytest.mark.parametrize(
    ("name", "new", "old", "message"),
    [
        ("a.pot", 'msgid "a"\nmsgstr ""\n', 'msgid "a"\nmsgstr "b\n', "existing, line 2"),
        ("a.pot", 'msgid "a"\nmsgstr ""\n', HEADER.replace("de", "fr") + 'msgid "a"\nmsgstr "b"\n', "into fr"),
        ("a.pot", HEADER, 'msgid "a"\nmsgstr "b"\n', "has no messages"),
        ("a.xlf", xliff(1, unit(1, "a", "b")), xliff(2, unit(2, "a", "b", "c")), "same version"),
        ("a.xlf", xliff(1, unit(1, "a", "b")), xliff(1, unit(1, "a", "b", "c"))[:-9], "broken or cut short"),
        (
            "a.xlf",
            xliff(1, unit(1, "a", "b")),
            xliff(1, unit(1, "a", "b")).replace("data", 'target-language="fr" data'),
            "into fr",
        ),
    ],
)
def test_what_cannot_be_merged_is_refused(name, new, old, message):
    with pytest.raises(NmtError, match=message):
        translated(name, new, existing=old)
