import pytest

from nmt.errors import NmtError
from tests.corpus.readers.helpers import po, read, sides, tmx, unit, xliff1, xliff2


def test_tmx_codes_are_left_out_and_their_text_kept():
    marked = (
        '<bpt i="1">&lt;b></bpt>Press<ept i="1">&lt;/b></ept> <hi>the <it pos="begin">{\\i</it>red</hi>'
        '<ph type="lb"/>key<ph>&lt;img alt="<sub>A key</sub>"></ph><ut>}</ut><ph>&lt;br/></ph><![CDATA[<now>]]>'
    )
    assert read({"a.tmx": tmx(unit(en=marked, de="Taste"))})[0] == [("Press the red key <now>", "Taste")]


@pytest.mark.parametrize(
    ("code", "gap"),
    [
        ('<x equiv-text=" "/>', " "),
        ('<x equiv-text="&lt;br/>"/>', " "),
        ('<x ctype="x-tab"/>', " "),
        ('<ph equiv="&#10;"/>', " "),
        ('<ph dataRef="break"/>', " "),
        ('<pc equivEnd="&#9;"/>', " "),
        ("<ph>\t</ph>", " "),
        ("<ph>\n</ph>", " "),
        ("<ph>&amp;nbsp;</ph>", " "),
        ("<ph>&lt;/b>&lt;/td>&lt;td></ph>", " "),
        (r"<ph>{\tab}</ph>", " "),
        ('<x equiv-text="{{ a }}" ctype="x-table"/>', ""),
        ('<ph dataRef="bold" equiv=""/>', ""),
        (r"<bpt>{\b </bpt>", ""),
        ('<bpt>&lt;param name="a"></bpt>', ""),
    ],
)
def test_a_code_parts_words_only_if_it_stands_for_white_space(code, gap):
    text = f"one{code}two"
    data = '<originalData><data id="break">&#10;</data><data id="bold">&lt;b></data></originalData>'
    files = {"a.xlf": xliff2(f"<unit>{data}<segment>{sides(text, 'x')}</segment></unit>")}
    if "dataRef" not in code:
        files |= {"b.xlf": xliff1(f"<trans-unit>{sides(text, 'x')}</trans-unit>"), "c.tmx": tmx(unit(en=text, de="x"))}
    assert read(files)[0] == [(f"one{gap}two", "x")] * len(files)


def test_tmx_regions_agree_unless_one_is_asked_for():
    body = unit(EN_GB="colour", en_us="color", de="Farbe") + unit(EN_GB="lift", de_AT="Lift") + unit(fr="un", es="uno")
    files = {"a.tmx": tmx(body, srclang="en-US")}
    assert read(files, target="de") == ([("color", "Farbe"), ("lift", "Lift")], "en-de", {"other languages": 1})
    assert read(files, source="en-us", target="de")[0] == [("color", "Farbe")]
    assert read(files, source="en-GB", target="en-US")[0] == [("colour", "color")]
    with pytest.raises(NmtError, match="--source and --target"):
        read(files)


def test_a_tmx_language_is_found_however_late_it_comes():
    body = unit(en="one", de="eins") * 1500 + unit(en="two", fr="deux")
    assert read({"a.tmx": tmx(body)}, target="fr") == ([("two", "deux")], "en-fr", {"untranslated": 1500})


def test_tmx_1_1_names_languages_with_lang():
    assert read({"a.tmx": tmx(unit(de="eins", en="one"), srclang="*all*").replace("xml:lang", "lang")})[1] == "de-en"


def test_control_characters_that_tools_write_become_spaces():
    assert read({"a.tmx": tmx(unit(en="a&#x1F;b&#11;c\x0cd&#x41;&#228;", de="e"))})[0] == [("a b c dAä", "e")]


def test_a_declared_legacy_encoding_is_used():
    content = tmx(unit(en="weather", ru="погода")).replace("UTF-8", "windows-1251")
    assert read({"a.tmx": content.encode("cp1251")})[0] == read({"a.tmx": content})[0] == [("weather", "погода")]
    catalogue = po('msgid "weather"\nmsgstr "погода"\n', "Language: ru").replace("UTF-8", "KOI8-R")
    assert read({"a.po": catalogue.encode("koi8-r")})[0] == [("weather", "погода")]


def test_broken_xml_is_placed():
    with pytest.raises(NmtError, match=r"a\.tmx, line 6, column"):
        read({"a.tmx": tmx(unit(en="one", de="eins") + unit(en="a & b", de="c"))})
    with pytest.raises(NmtError, match="cut short"):
        read({"a.tmx": tmx(unit(en="one", de="eins"))[:-8]})


def test_xliff_1_keeps_only_finished_translations():
    units = [
        sides('<g id="1">one</g><x id="2"/><ph id="3">%s</ph>', '<mrk mtype="term">eins</mrk>', ' state="final"'),
        sides("two", "two", ' state="needs-translation"'),
        sides("three", "dreißig", ' state="needs-review-translation"'),
        f"<source>four</source><alt-trans>{sides('four', 'vierzig')}</alt-trans>",
    ]
    body = "".join(f"<trans-unit>{content}</trans-unit>" for content in units)
    body += f'<group translate="no"><trans-unit>{sides("x", "x")}</trans-unit></group>'
    skipped = {"untranslated": 2, "fuzzy": 1, "not for translation": 1}
    assert read({"a.xlf": xliff1(body)}) == ([("one", "eins")], "en-de", skipped)


def test_xliff_1_skips_and_counts_what_is_no_translation_of_its_source():
    targets = [
        'equiv-trans="no" state="final"',
        'state-qualifier="mt-suggestion"',
        'state-qualifier="rejected-grammar"',
        'state-qualifier="mt-suggestion" state="translated"',
        'state-qualifier="exact-match" equiv-trans="yes"',
    ]
    body = "".join(f"<trans-unit>{sides(number, 'x', f' {own}')}</trans-unit>" for number, own in enumerate(targets))
    body += f'<trans-unit restype="x-gettext-domain-header">{sides("Language: de", "Language: de")}</trans-unit>'
    skipped = {"not equivalent": 1, "fuzzy": 2, "catalogue header": 1}
    assert read({"a.xlf": xliff1(body)}) == ([("3", "x"), ("4", "x")], "en-de", skipped)


def test_xliff_1_sentences_are_matched_by_their_marks():
    def marks(**texts):
        return " ".join(f'<mrk mtype="seg" mid="{mid}">{text}</mrk>' for mid, text in texts.items())

    target = marks(b='Zwei<mrk mtype="x-sdl-deleted">g</mrk>.', a="Eins.")
    body = f"<trans-unit><seg-source>{marks(a='One.', b='Two.')}</seg-source>{sides('One. Two.', target)}</trans-unit>"
    assert read({"a.sdlxliff": xliff1(body)})[0] == [("One.", "Eins."), ("Two.", "Zwei.")]


def test_the_drafts_of_trados_are_fuzzy():
    marks = '<mrk mtype="seg" mid="1">A</mrk><mrk mtype="seg" mid="2">B</mrk>'
    states = '<sdl:seg-defs><sdl:seg id="1" conf="Draft"/><sdl:seg id="2" conf="Translated"/></sdl:seg-defs>'
    body = f"<trans-unit><seg-source>{marks}</seg-source>{sides('AB', marks)}{states}</trans-unit>"
    assert read({"a.sdlxliff": xliff1(body)}) == ([("B", "B")], "en-de", {"fuzzy": 1})


def test_xliff_without_a_target_language_takes_it_from_the_name():
    content = xliff1(f"<trans-unit>{sides('one', 'un')}</trans-unit>", 'source-language="en"')
    assert read({"messages.fr.xlf": content})[1] == "en-fr"


def test_xliff_2_reads_segments_and_nothing_around_them():
    marked = '<pc id="1">one</pc><ph id="2" equiv="x"/><cp hex="0001"/><sm id="3"/>more<em startRef="3"/>'
    body = (
        f"<unit><mtc:matches><mtc:match>{sides('one', 'einer')}</mtc:match></mtc:matches>"
        f"<segment>{sides(marked, 'noch eins')}</segment><ignorable>{sides('-', '-')}</ignorable>"
        f'<segment state="initial">{sides("two", "zwo")}</segment><segment><source>three</source></segment></unit>'
    )
    assert read({"a.xlf": xliff2(body)}) == ([("one more", "noch eins")], "en-de", {"fuzzy": 1, "untranslated": 1})


def test_xliff_may_give_its_namespace_a_prefix():
    content = '<x:xliff srcLang="en" trgLang="de"><x:unit><x:segment><x:source>a</x:source><x:target>b</x:target>'
    assert read({"a": content + "</x:segment></x:unit></x:xliff>"})[0] == [("a", "b")]


def test_wmt_xml_gives_every_reference_and_no_system_output():
    def side(tag, language, text):
        return f'<{tag} lang="{language}"><p><seg id="1">{text}</seg></p></{tag}>'

    body = (
        side("src", "en", "car") + side("hyp", "de", "Karre") + side("ref", "de", "Auto") + side("ref", "de", "Wagen")
    )
    content = f"<dataset><collection><doc>{side('src', 'en', 'x')}</doc><doc>{body}</doc></collection></dataset>"
    assert read({"a.xml": content}) == ([("car", "Auto"), ("car", "Wagen")], "en-de", {"untranslated": 1})
    suite = content.replace("<doc>", '<doc testsuite="idioms">', 1)
    assert read({"a.xml": suite})[2] == {"test suite": 1}


def test_po_skips_fuzzy_and_obsolete_entries():
    body = (
        '#, fuzzy, c-format\n#| msgid "on"\nmsgid "one"\nmsgstr "an"\n\n'
        '#, fuzzy\n#~ msgid "old"\n#~ msgstr "alt"\n\n'
        '#: a.c:1\nmsgctxt "menu"\nmsgid ""\n"two \\"quoted\\"\\n"\n"lines"\nmsgstr "zwei\\tZeilen"\n'
    )
    assert read({"a.po": po(body)}) == ([('two "quoted" lines', "zwei Zeilen")], "en-de", {"fuzzy": 1})


@pytest.mark.parametrize(
    ("rule", "forms"),
    [("n != 1", "01"), ("0", "00"), ("n==0 ? 0 : n==1 ? 1 : n==2 ? 2 : 3", "13"), ("open('x', 'w')", "01")],
)
def test_po_plurals_follow_the_catalogues_rule(rule, forms):
    body = 'msgid "file"\nmsgid_plural "files"\n' + "".join(f'msgstr[{n}] "{n}"\n' for n in range(4))
    pairs = read({"ar.po": po(body, f"Plural-Forms: nplurals=4; plural={rule};")})[0]
    assert pairs == [("file", forms[0]), ("files", forms[1])]


def test_po_originals_are_english_unless_something_says_otherwise():
    entry = 'msgid "un"\nmsgstr "eins"\n'
    assert read({"de/LC_MESSAGES/app.po": entry})[1] == read({"de.po": entry})[1] == "en-de"
    assert read({"de.po": entry}, source="fr")[1] == read({"de.po": po(entry, "X-Source-Language: fr")})[1] == "fr-de"


@pytest.mark.parametrize(
    "rest", ['msgstr "cut sho', 'msgid "again"\nmsgstr ""', 'msgstr "a "b" c"', "msgstr", 'msgstr msgstr ""']
)
def test_a_broken_po_line_is_placed(rest):
    with pytest.raises(NmtError, match="line 8 is not valid"):
        read({"a.po": po(f'msgid "one"\n{rest}')})


@pytest.mark.parametrize(
    ("charset", "spelt", "meant"),
    [
        ("UTF-8", r"Gr\303\266\xc3\x9f\145\a\x41", "Größe A"),
        ("UTF-8", 'ä\\303"\n"\\266', "äö"),
        ("UTF-8", r"C:\\303\\x41\\a", r"C:\303\x41\a"),
        ("UTF-8", r"\042a\134n\042", r'"a\n"'),
        ("KOI8-R", r"\304\301", "да"),
        ("Shift_JIS", r"\203A", "ア"),
        ("CHARSET", r"\303\266", "ö"),
    ],
)
def test_po_escapes_are_bytes_in_the_catalogues_charset(charset, spelt, meant):
    assert read({"a.po": po(f'msgid "{spelt}"\nmsgstr "{spelt}"\n').replace("UTF-8", charset)})[0] == [(meant, meant)]


def test_po_escapes_that_spell_no_text_are_shown():
    with pytest.raises(NmtError, match=r"\\366n.*charset="):
        read({"a.po": po('msgid "green"\nmsgstr "Gr\\366n"\n')})


def test_po_entries_may_be_laid_out_in_any_way():
    body = (
        'msgid "Open " "file"\nmsgstr "Datei ""öffnen"\n'
        'domain "other"\nmsgid\n"#1"\nmsgstr\n\n"Nr. 1"\n'
        '#= fuzzy\nmsgid "Open"\nmsgstr "Zu"\n'
        'msgid "day" msgid_plural "days" msgstr [0] "Tag" msgstr[1]"Tage" # "a comment"\n'
    )
    pairs = [("Open file", "Datei öffnen"), ("#1", "Nr. 1"), ("day", "Tag"), ("days", "Tage")]
    assert read({"catalogue": 'domain "app"\n' + po(body)}) == (pairs, "en-de", {"fuzzy": 1})
