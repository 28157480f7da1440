"""Qt Linguist's files. Where Qt's own tools are installed, they read the results."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from lxml import etree

from nmt import NmtError
from tests.documents.helpers import translated

LCONVERT = shutil.which("lconvert", path="/usr/lib/qt6/bin:/usr/lib/qt5/bin")
EMPTY = '<translation type="unfinished"></translation>'


def message(source, translation=EMPTY, attributes=""):
    return f"    <message{attributes}>\n        <source>{source}</source>\n        {translation}\n    </message>\n"


def catalogue(*messages, language="de", context="Pond"):
    attribute = f' language="{language}"' if language else ""
    body = f"<context>\n    <name>{context}</name>\n{''.join(messages)}</context>\n"
    return f'<?xml version="1.0" encoding="utf-8"?>\n<!DOCTYPE TS>\n<TS version="2.1"{attribute}>\n{body}</TS>\n'


def draft(text):
    return f'<translation type="unfinished">{text}</translation>'


def forms(text):
    return [form.text for form in etree.fromstring(text.encode()).iter("numerusform")]


def test_only_empty_translations_are_filled_in_and_they_stay_unfinished():
    kept = [
        message("a", "<translation>b</translation>"),
        message("c", draft("d")),
        message("e", '<translation type="vanished"/>'),
    ]
    source = catalogue(*kept, message("%1 isn&apos;t &lt; %L2", "<translation/>"), language="")
    assert translated("a.ts", source) == catalogue(
        *kept, message("%1 isn&apos;t &lt; %L2", draft("%1 ISN&apos;T &lt; %L2"))
    )


def test_a_file_for_another_language_is_refused():
    with pytest.raises(NmtError, match="translations into fr_FR"):
        translated("a.ts", catalogue(message("a"), language="fr_FR"))


def test_each_empty_plural_form_is_translated_from_the_singular_or_the_plural():
    partial = draft("<numerusform></numerusform><numerusform>%n żaby</numerusform>")
    source = catalogue(message("%n frog(s)", partial, ' numerus="yes"'), language="pl")
    assert forms(translated("a.ts", source, target="pl")) == ["%n FROG", "%n żaby", "%n FROGS"]


def test_the_plurals_of_an_english_file_are_the_originals():
    english = "<translation><numerusform>%n mouse</numerusform><numerusform>%n mice</numerusform></translation>"
    source = catalogue(message("%n mouse/mice", english, ' numerus="yes"'), language="en_US")
    assert forms(translated("a.ts", source)) == ["%n MOUSE", "%n MICE"]
    assert forms(translated("a.ts", source, existing=catalogue())) == ["%n MOUSE", "%n MICE"]


@pytest.mark.skipif(not LCONVERT, reason="Qt's lconvert is not installed")
@pytest.mark.parametrize(
    "language", ["de", "fr", "ro", "ru", "pl", "cs", "sl", "ar", "ja", "tr", "hu", "he", "lv", "ga"]
)
def test_a_plural_has_as_many_forms_as_qt_gives_the_language(language):
    result = translated("a.ts", catalogue(message("%n frog(s)", EMPTY, ' numerus="yes"'), language=""), target=language)
    Path("out.ts").write_text(result)
    po = subprocess.run([LCONVERT, "-of", "po", "out.ts"], check=True, capture_output=True, text=True).stdout
    assert len(forms(result)) == int(re.search(r"nplurals=(\d)", po)[1])


def test_an_existing_file_keeps_its_bytes_and_gains_messages_and_contexts():
    commented = message("old", f"<translatorcomment>Gut?</translatorcomment>{EMPTY}")
    by_people = message("pond", "<translation>Teich</translation>")
    source = catalogue(message("old"), message("frog"), message("pond"))
    filled = commented.replace(EMPTY, draft("OLD"))
    expected = catalogue(filled, message("frog", draft("FROG")), by_people)
    assert translated("a.ts", source, existing=catalogue(commented, by_people)) == expected

    result = etree.fromstring(translated("a.ts", source, existing=catalogue(by_people, context="Lake")).encode())
    assert [[each.text for each in context.iter("translation")] for context in result] == [
        ["OLD", "FROG", "POND"],
        ["Teich"],
    ]


def test_an_ending_in_brackets_is_read_as_a_singular_and_a_plural():
    seen = []
    translated("a.ts", catalogue(message("%n fly(ies), day(s)", attributes=' numerus="yes"')), seen=seen)
    assert seen == ["<1/> fly, day", "<1/> flies, days"]
