"""Android's resources. Where Android's own compiler is installed, it reads the results."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from lxml import etree

from tests.documents.helpers import always, backwards, same, translated

XLIFF = ' xmlns:xliff="urn:oasis:names:tc:xliff:document:1.2"'


def resources(*lines, attributes=""):
    return "".join([f"<resources{attributes}>\n", *(f"    {line}\n" for line in lines), "</resources>\n"])


def string(content, name="a"):
    return f'<string name="{name}">{content}</string>'


def compiled(text):
    """The values in a file, as aapt2 prints them."""
    if not shutil.which("aapt2"):
        pytest.skip("aapt2 is not installed")
    Path("values").mkdir(exist_ok=True)
    Path("values/strings.xml").write_text(text)
    subprocess.run(["aapt2", "compile", "values/strings.xml", "-o", "."], check=True)
    dump = subprocess.run(["aapt2", "dump", "apc", "values_strings.arsc.flat"], check=True, capture_output=True)
    return re.findall(r'"(.*?)"(?: src=\S+)?$', dump.stdout.decode(), re.M | re.S)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (r"it\'s \"old\".\nGo on", r"IT\'S \"OLD\".\nGO ON"),
        ('"it\'s old "', r"IT\'S OLD\u0020"),
        ("\n      old\n      frog\n    ", "OLD FROG"),
        (r"\@ caf\u00e9 \uD83D\uDC38", r"\@ CAFÉ 🐸"),
        ("fish &amp; chips", "FISH &amp; CHIPS"),
        ("an <b>old <i>green</i></b> frog", "AN <b>OLD <i>GREEN</i></b> FROG"),
        (
            'see <xliff:g id="who" example="Ann">Pond Ltd</xliff:g> now',
            'SEE <xliff:g id="who" example="Ann">Pond Ltd</xliff:g> NOW',
        ),
        ("<![CDATA[it\\'s 1 < 2]]>", "<![CDATA[IT\\'S 1 < 2]]>"),
        ("%1$s has %2$d frogs", "%1$s HAS %2$d FROGS"),
        ("@string/other", "@string/other"),
        ("?android:attr/label", "?android:attr/label"),
    ],
)
def test_a_string_is_read_and_written_with_androids_escapes(content, expected):
    source = resources(string(content), attributes=XLIFF)
    assert translated("a.xml", source) == source.replace(content, expected)
    assert translated("a.xml", source, same) == source


@pytest.mark.parametrize("text", ["it's", 'a "b', "a\\n", "@string/b", "?b", "a ]]> & b", "a\xa0!"])
@pytest.mark.parametrize("content", ["frog", "<![CDATA[frog]]>"])
def test_aapt2_reads_what_the_translator_wrote(content, text):
    assert compiled(translated("a.xml", resources(string(content)), always(text))) == [text]


def test_only_texts_that_may_be_translated_are():
    kept = [
        '<string name="b" translatable="false">pond</string>',
        '<string-array name="c" translatable="false"><item>pond</item></string-array>',
        '<string-array name="theme_values"><item>dark</item><item>light</item></string-array>',
        '<color name="d">red</color>',
        '<!-- <string name="e">pond</string> -->',
    ]
    array = '<string-array name="f"><item>frog</item><item>@string/b</item></string-array>'
    warnings = []
    result = translated("a.xml", resources(*kept, array), warnings=warnings)
    assert result == resources(*kept, array.replace("frog", "FROG"))
    assert re.search(r"2 left as marked .*\(lines 2, 3\); 1 left for looking like an identifier", warnings[0])


def plurals(**forms):
    return [
        '<plurals name="p">',
        *(f'    <item quantity="{key}">{text}</item>' for key, text in forms.items()),
        "</plurals>",
    ]


def test_plurals_get_the_quantities_of_the_target():
    source = resources(*plurals(zero="none", one="%d frog", other="%d frogs"))
    assert translated("a.xml", source, target="ko") == resources(*plurals(other="%d FROGS"))
    polish = plurals(one="%d FROG", few="%d FROGS", many="%d FROGS", other="%d FROGS")
    assert translated("a.xml", source, target="pl") == resources(*polish)


def test_an_existing_file_gains_missing_strings_and_forms_and_nothing_else():
    source = resources(
        '<string name="app" translatable="false">Pond</string>',
        string("old"),
        string("frog", "b"),
        string("still", "c"),
        *plurals(one="%d frog", other="%d frogs"),
    )
    existing = resources("<!-- Gelesen -->", string("alt"), '<string name="c"/>', *plurals(other="%d Frösche"))
    assert translated("a.xml", source, existing=existing) == resources(
        "<!-- Gelesen -->",
        string("alt"),
        string("FROG", "b"),
        string("STILL", "c"),
        *plurals(one="%d FROG", other="%d Frösche"),
    )


@pytest.mark.parametrize(
    "existing", ["<resources/>", "<resources>\n    <!-- Leer -->\n</resources>", resources(string("x", "b"))]
)
def test_an_existing_file_gains_the_namespace_and_the_entities_that_a_new_string_needs(existing):
    doctype = '<!DOCTYPE resources [<!ENTITY app "Pond">]>\n'
    source = doctype + resources(string("&app; has <xliff:g>%d</xliff:g> frogs"), attributes=XLIFF)
    result = translated("a.xml", source, existing=existing)
    assert "".join(etree.fromstring(result).find("string[@name='a']").itertext()) == "Pond HAS %d FROGS"
    assert ("Leer" in result) == ("Leer" in existing)


def test_a_file_that_becomes_utf8_says_so():
    source = '<?xml version="1.0" encoding="ISO-8859-1"?>' + resources(string("café"))
    assert etree.fromstring(translated("a.xml", source.encode("latin-1"), always("語")))[0].text == "語"


def test_a_real_file_keeps_its_bytes_and_its_placeholders(corpora):
    source = (corpora / "documents/fossify-notes.strings.xml").read_text()
    assert translated("a.xml", source, same) == source
    before, after = compiled(source), compiled(translated("a.xml", source, backwards))
    assert len(before) > 50
    assert [sorted(re.findall(r"%\w|\n", text)) for text in after] == [
        sorted(re.findall(r"%\w|\n", text)) for text in before
    ]


@pytest.mark.parametrize(
    "resource",
    [
        string("true"),
        string("sans-serif-medium"),
        string("M12,2L4.5,20.29l0.71,0.71z"),
        string("com.pond.Frog$Leg"),
        string("theme", name="pref_key_theme"),
        '<string-array name="sort_values"><item>NAME</item><item>byDate</item></string-array>',
    ],
)
def test_a_value_for_the_program_is_left_and_counted(resource):
    warnings = []
    assert translated("a.xml", resources(resource), always("Frosch"), warnings=warnings) == resources(resource)
    assert warnings == ["In a.xml: 1 left for looking like an identifier (line 2)."]


def test_an_array_without_a_type_is_translated_if_it_holds_words():
    source = resources('<array name="a"><item>old</item></array>', '<array name="b"><item>12dp</item></array>')
    assert translated("a.xml", source) == source.replace("old", "OLD")


def test_a_translation_with_two_percentages_compiles():
    result = translated("a.xml", resources(string("five or ten percent")), always("5 % oder 10 % mehr"))
    assert "5 % oder 10 % mehr" in str(compiled(result))
