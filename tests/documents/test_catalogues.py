"""PO against gettext's own checker, and the catalogues that are refused."""

import re
import shutil
import subprocess
from pathlib import Path

import polib
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt.errors import NmtError
from nmt.markup.inline import Inline
from tests.corpus.readers.helpers import po, xliff1
from tests.documents.helpers import NOISE, SYNTAX, always, backwards, careless, noisy, same, translated, upper

TEMPLATE = """# A template
#, fuzzy
msgid ""
msgstr ""
"Project-Id-Version: PACKAGE VERSION\\n"
"Language: \\n"
"Content-Type: text/plain; charset=CHARSET\\n"
"Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\\n"

"""
ORIGINALS = st.lists(st.sampled_from(["frog", " ", "\n", "\t", '"', "\\", "ü", "%s", "%d", "%%", ". A"]), max_size=6)


def check(catalogue):
    """msgfmt checks no fuzzy entry, so the flags are cleared first."""
    if not shutil.which("msgfmt"):
        pytest.skip("needs gettext's msgfmt")
    Path("checked.po").write_text(
        re.sub(r"(?m)^#, fuzzy(?:\n|,(?=.))", lambda flag: "#," * ("\n" not in flag[0]), catalogue)
    )
    ended = subprocess.run(["msgfmt", "-c", "checked.po"], capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr


def writing(output):
    """A translator that writes `output`, in which `§1` stands for the first code."""

    def translate(segment):
        codes = [inline for inline in segment if inline.kind != "text"]
        parts = filter(None, re.split("(§.)", output))
        return [codes[int(part[1]) - 1] if part[0] == "§" else Inline("text", part) for part in parts]

    return translate


@given(st.lists(ORIGINALS.map("".join).filter(bool), unique=True, max_size=4), NOISE)
def test_a_template_is_filled_so_that_gettext_accepts_it(originals, noise):
    template = TEMPLATE + "".join(f'#, c-format\nmsgid "{polib.escape(text)}"\nmsgstr ""\n\n' for text in originals)
    entries = polib.pofile(translated("a.pot", template, same))
    assert [(entry.msgid, entry.msgstr, entry.fuzzy) for entry in entries] == [(text, text, True) for text in originals]
    for translate in backwards, noisy(noise), careless(len(noise)):
        check(translated("a.pot", template, translate))


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_catalogue_changes_only_where_it_was_empty(end):
    body = (
        '# Mine\n#: a.c:1\nmsgid "kept"\nmsgstr   "bleibt"\n\n#, fuzzy\n#~ msgid "old"\n#~ msgstr ""\n\n'
        '#: a.c:2\n{}#| msgid "on"\nmsgctxt "menu"\nmsgid ""\n" one\\n"\n"Two\\n"\nmsgstr ""{}\n\n'
        '#,{} c-format\nmsgid "a long\\nline"\nmsgstr "{}"\n'
    )
    before = po(body.format("", "", "", "")).replace("\n", end)
    after = po(body.format("#, fuzzy\n", '\n" ONE\\n"\n"TWO\\n"', " fuzzy,", "A LONG LINE")).replace("\n", end)
    assert translated("a.po", before) == after


@pytest.mark.parametrize(
    ("target", "forms"),
    [
        ("de", ["One file", "%d files"]),
        ("de-at", ["One file", "%d files"]),
        ("ja", ["%d files"]),
        ("fr", ["%d file", "%d files", "%d files"]),  # the first is also for 0
        ("ru", ["%d file", "%d files", "%d files"]),  # the first is also for 21
        ("ar", ["%d files", "One file", *["%d files"] * 4]),
    ],
)
@pytest.mark.parametrize("header", [TEMPLATE, ""])
def test_every_plural_form_of_the_target_is_filled(target, forms, header):
    entry = '#, c-format\nmsgid "One file"\nmsgid_plural "%d files"\nmsgstr[0] ""\nmsgstr[1] ""\n'
    text = translated("a.pot", header + entry, same, target=target)
    catalogue = polib.pofile(text)
    assert list(catalogue[0].msgstr_plural.values()) == forms
    assert catalogue.metadata["Language"] == target.replace("-at", "_AT")
    check(text)


@pytest.mark.parametrize(
    ("flag", "original", "output", "written"),
    [
        ("c", "%s has %d", "§2 hat §1, 5 % mehr", "%2$d hat %1$s, 5 %% mehr"),
        ("python", "%s has %d", "§2 hat §1", "%s hat %d"),
        ("python", "%(a)s is", "§1 ist %(b)s", "%(a)s ist %%(b)s"),
        ("python-brace", "{a} is", "§1 ist {b} }", "{a} ist {{b}} }}"),
        ("c", "%<PRIu64> is", "§1 ist 5 %", "%<PRIu64> ist 5 %%"),
        ("java", "{0} isn''t 5 per cent", "§1 n'est pas 5 %", "{0} n''est pas 5 %"),
        ("qt", "%1 is 5 per cent", "§1 ist 5 %", "%1 ist 5 %"),
        ("no-c", "5 per cent", "5 %", "5 %"),
    ],
)
def test_a_format_string_stays_one(flag, original, output, written):
    text = translated("a.po", po(f'#, {flag}-format\nmsgid "{original}"\nmsgstr ""\n'), writing(output))
    assert polib.pofile(text)[0].msgstr == written
    check(text)


DIRECTIVES = {
    "awk": "%s %5.2f",
    "boost": "%1% %|2$d|",
    "c": "%s %'lu",
    "csharp": "{0} {1,-5:N}",
    "elisp": "%S %d",
    "gcc-internal": "%qs %<%d%>",
    "gfc-internal": "%s %L",
    "java": "{0} {1,number}",
    "java-printf": "%,d %tY",
    "javascript": "%j %s",
    "kde": "%1 %2",
    "librep": "%S %d",
    "lisp": "~A ~5,'0D",
    "lua": "%q %d",
    "objc": "%@ %lld",
    "object-pascal": "%0:s %1:d",
    "perl": "%vd %s",
    "perl-brace": "{a} {some_name}",
    "php": "%'*10s %d",
    "python": "%(a)s %(b).2f",
    "python-brace": "{a.b} {c:{width}}",
    "qt": "%L1 %2",
    "qt-plural": "%n %Ln",
    "ruby": "%<a>d %{b}",
    "scheme": "~a ~d",
    "sh": "$a ${b}",
    "smalltalk": "%1 %2",
    "tcl": "%s %ld",
    "ycp": "%1 %2",
}


@pytest.mark.parametrize(
    "translate", [upper, backwards, noisy("".join(SYNTAX) + "$x ~a %3 "), *map(careless, range(3))]
)
def test_gettext_accepts_the_translation_of_each_format(translate):
    entries = [
        f'#, {flag}-format\nmsgctxt "{flag}"\nmsgid "see {directives.replace(" ", " near ")} now"\nmsgstr ""\n'
        for flag, directives in DIRECTIVES.items()
    ]
    check(translated("a.pot", TEMPLATE + "\n".join(entries), translate))


def test_what_is_no_text_stays_empty_and_is_counted():
    heads = [
        'msgid "translator-credits"',
        'msgctxt "NAME OF TRANSLATORS"\nmsgid "Your names"',
        '#, read-only\nmsgid "Acme"',
        'msgid "MMM d, yyyy"',
    ]
    content, warnings = po("".join(f'{head}\nmsgstr ""\n\n' for head in heads)), []
    assert translated("a.po", content, warnings=warnings) == content
    assert re.findall(r"(\d) left", warnings[0]) == ["2", "1", "1"]


@pytest.mark.parametrize(
    ("entry", "counted"),
    [
        ('#, fuzzy\nmsgid "Keep it"\nmsgstr "Löschen"\n', "1 left for having a fuzzy translation"),
        ('#, max-length:3\nmsgid "frog"\nmsgstr ""\n', "1 longer than the catalogue allows"),
    ],
)
def test_what_needs_a_person_is_counted(entry, counted):
    warnings = []
    translated("a.po", po(entry), warnings=warnings)
    assert counted in warnings[0]


def test_filling_a_plural_form_keeps_the_others_and_says_so():
    entry = 'msgid "frog"\nmsgid_plural "frogs"\nmsgstr[0] "{}"\nmsgstr[1]  ""\n "Frösche"\nmsgstr[2] "Kröten"\n'
    warnings = []
    assert translated("a.pot", TEMPLATE + entry.format(""), warnings=warnings).endswith(entry.format("FROG"))
    assert "1 completed with a plural form" in warnings[0]


def test_a_header_keeps_its_repeated_fields_and_its_source_language_is_checked():
    fields, warnings = '"X-Source-Language: fr\\n"\n"X-Key: a\\n"\n"X-Key: b\\n"\n', []
    assert fields in translated("a.pot", f'{TEMPLATE[:-1]}{fields}\nmsgid "a"\nmsgstr ""\n', warnings=warnings)
    assert "source is fr" in warnings[0]


def test_a_catalogue_in_an_encoding_that_is_too_small_becomes_utf8():
    content = po('msgid "a"\nmsgstr "schön"\n\nmsgid "b"\nmsgstr ""\n').replace("UTF-8", "ISO-8859-1").encode("latin-1")
    assert b'"\xfc"' in translated("a.po", content, always("ü"))
    text = translated("a.po", content, always("語")).decode()
    assert "charset=UTF-8" in text and "schön" in text and "語" in text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_catalogue_comes_out_without_the_mark_that_gettext_refuses(encoding):
    content = TEMPLATE + 'msgid "schön"\nmsgstr ""\n'
    assert translated("a.pot", content.encode(encoding)).decode() == translated("a.pot", content)


@pytest.mark.parametrize("name", ["software/allauth.de.po", "formats/django-debug-toolbar.de.po"])
def test_a_real_catalogue_emptied_and_as_it_is(corpora, name):
    content, catalogue = (corpora / name).read_text("utf-8"), polib.pofile(corpora / name)
    for old, new in zip(catalogue, polib.pofile(translated("a.po", content)), strict=True):
        assert str(new) == str(old) or (new.fuzzy and not old.translated())
        old.msgstr, old.msgstr_plural = "", dict.fromkeys(old.msgstr_plural, "")
    text = translated("a.po", str(catalogue), same)
    for entry in (entry for entry in polib.pofile(text) if not entry.obsolete):
        assert [entry.msgid, entry.msgid_plural] == (list(entry.msgstr_plural.values()) or [entry.msgstr, ""])
    check(text)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.po", po('msgid "a"\nmsgstr "cut'), "a.po, line 8"),
        ("a.po", po("", "Language: fr"), "into fr, and the model writes de"),
        ("a.xlf", "<xliff>\n<file>\n</xliff>", "a.xlf, line 3"),
        ("a.xlf", "<html/>", "no XLIFF units"),
        ("a.xlf", xliff1("<trans-unit/>", 'target-language="fr"'), "into fr"),
    ],
)
def test_a_file_that_cannot_be_translated_gets_a_message(name, text, message):
    with pytest.raises(NmtError, match=message):
        translated(name, text)
