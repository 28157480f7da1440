"""Word documents, read back with python-docx and with the standard library's XML parser."""

import io
import os
import re
from pathlib import Path
from xml.etree import ElementTree

import docx
import pytest

from nmt import Translator
from tests.documents.helpers import backwards, same, translated, upper
from tests.documents.office import (
    BOLD,
    ITALIC,
    W,
    as_strict,
    changed_parts,
    control,
    field,
    field_start,
    link,
    mark,
    paragraph,
    run,
    unzipped,
    word_file,
)

LOWERED, RAISED = (f'<w:i/><w:vertAlign w:val="{name}script"/>' for name in ("sub", "super"))


def sketch(data, part="word/main.xml"):
    """A part's paragraphs in short: `*` around bold, `_` around italics, `{…|…}` for a field and `[…]` for a holder."""
    signs = {"begin": "{", "separate": "|", "end": "}", "tab": "\t", "br": "\n", "noBreakHyphen": "~"}

    def draw(element):
        name = element.tag.rpartition("}")[2]
        inside = "".join(map(draw, element))
        if name in ("t", "instrText", "delText"):
            return element.text
        if name == "r":
            around = "".join(sign for tag, sign in (("b", "*"), ("i", "_")) if element.findall(f"*/{{*}}{tag}"))
            return around + inside + around
        if name in ("hyperlink", "fldSimple", "ins", "del", "sdt", "oMath"):
            return f"[{inside}]"
        if name.endswith(("Start", "End", "Reference", "drawing")):
            return f"<{name}{element.get(f'{{{W}}}id', '')}>{inside}"
        return signs.get(element.get(f"{{{W}}}fldCharType", name), "") + inside + ("¶" if name == "p" else "")

    return draw(ElementTree.fromstring(unzipped(data)[part])).removesuffix("¶")


def rewritten(body, translate=upper, **options):
    return sketch(translated("a.docx", word_file(body), translate, **options))


def test_runs_that_look_alike_are_one_sentence():
    seen = []
    body = paragraph(
        '<w:r w:rsidR="00A1"><w:t>The gr</w:t><w:lastRenderedPageBreak/><w:t>e</w:t></w:r>',
        '<w:proofErr w:type="spellStart"/>',
        run("en", '<w:rFonts w:hint="eastAsia"/><w:noProof/><w:lang w:val="en-GB"/>'),
        run(" ", '<w:sz w:val="8"/>'),
        run("fr", '<w:spacing w:val="-2"/>'),
        run("<w:softHyphen/><w:t>og</w:t>"),
    )
    assert rewritten(body, seen=seen) == "THE GREEN FROG"
    assert seen == ["The green frog"]


@pytest.mark.parametrize(
    ("content", "segments", "result"),
    [
        (["a ", run("big", BOLD), " ", run("old", BOLD), " frog"], ["a <1>big old</1> frog"], "frog *old big* a"),
        ([run("all is bold", BOLD)], ["all is bold"], "*bold is all*"),
        ([run("long bold start", BOLD), " x"], ["<1>long bold start</1> x"], "x *start bold long*"),
        (["see ", link(run("my page", ITALIC)), " now"], ["see <1>my page</1> now"], "now [_page my_] see"),
        (["see ", link(run("my "), run("page", BOLD))], ["see <1>my <2>page</2></1>"], "[*page* my] see"),
        (["page ", field("PAGE", run("3")), " here"], ["page <1/> here"], "here {PAGE|3} page"),
        (["page ", field("PAGE", ""), " here"], ["page <1/> here"], "here {PAGE|} page"),
        (["hi ", field("MERGEFIELD Name", run("«First name»"))], ["hi <1/>"], "{MERGEFIELD Name|«First name»} hi"),
        (["see ", field("hyperlink x", run("my page"))], ["see <1>my page</1>"], "{hyperlink x|page my} see"),
        (["by ", f'<w:fldSimple w:instr=" AUTHOR ">{run("Al Bo")}</w:fldSimple>'], ["by <1/>"], "[Al Bo] by"),
        (["a ", f"<w:ins>{run('new green')}</w:ins>", " frog"], ["a <1>new green</1> frog"], "frog [green new] a"),
        (["a ", "<w:del><w:r><w:delText>x y</w:delText></w:r></w:del>", "b"], ["a <1/>b"], "b[x y] a"),
        (["if ", "<m:oMath><m:r><m:t>a b</m:t></m:r></m:oMath>", " holds"], ["if <1/> holds"], "holds [a b] if"),
        (["a b", run("<w:tab/>"), run("c d", BOLD)], ["a b", "c d"], "b a\t*d c*"),
        (["a b", run("<w:br/>"), "C d"], ["a b", "C d"], "b a\nd C"),
        (["a b", run("<w:br/>"), "c d"], ["a b<1/>c d"], "d c\nb a"),
        (["an e", run("<w:noBreakHyphen/>"), "mail"], ["an e\u2011mail"], "e~mail an"),
        (["drink H", run("2", LOWERED), "O now"], ["drink <1/> now"], "now H_2_O drink"),
        (["2", run("nd", RAISED), " 3"], ["2nd 3"], "3 2nd"),
        (["run ", run("git add", '<w:rStyle w:val="VerbatimChar"/>')], ["run <1/>"], "git add run"),
        (["yes ", run("o", '<w:rFonts w:ascii="Wingdings"/>')], ["yes <1/>"], "o yes"),
        (["a ", run("x y", "<w:vanish/>"), "b"], ["a <1/>b"], "bx y a"),
        (["in ", control("<w:date/>", run("May 2020"))], ["in <1/>"], "[May 2020] in"),
        (["a ", control("<w:text/>", run("b c"))], ["a <1>b c</1>"], "[c b] a"),
        (
            ["a", run('<w:footnoteReference w:customMarkFollows="1" w:id="2"/><w:t>x</w:t>', ITALIC), " b"],
            ["a<1/> b"],
            "b _<footnoteReference2>x_a",
        ),
        (
            [
                "a ",
                '<w:commentRangeStart w:id="1"/>',
                "b c",
                '<w:commentRangeEnd w:id="1"/>',
                run('<w:commentReference w:id="1"/>'),
                " d",
            ],
            ["a <1>b c</1> d"],
            "d <commentRangeStart1>c b<commentRangeEnd1><commentReference1> a",
        ),
    ],
)
def test_formats_and_marks_go_with_their_words(content, segments, result):
    seen = []
    assert rewritten(paragraph(*content), backwards, seen=seen) == result
    assert seen == segments


def test_a_table_of_contents_reads_as_its_headings_do():
    seen = []
    entry = link(run("Old frogs"), run("<w:tab/>"), field("PAGEREF _Toc1", run("iv")))
    heading = paragraph('<w:bookmarkStart w:id="1"/>', "Old frogs", '<w:bookmarkEnd w:id="1"/>')
    body = paragraph(field_start("TOC \\h"), entry) + paragraph(mark("end")) + heading
    expected = "{TOC \\h|[frogs Old\t{PAGEREF _Toc1|iv}]¶}¶<bookmarkStart1>frogs Old<bookmarkEnd1>"
    assert rewritten(body, backwards, seen=seen) == expected
    assert seen == ["Old frogs"]


def test_a_bibliography_is_left_and_counted():
    warnings = []
    body = paragraph(field_start("BIBLIOGRAPHY"), "one") + paragraph("two", mark("end"), "three")
    assert rewritten(body, warnings=warnings) == "{BIBLIOGRAPHY|one¶two}THREE"
    assert warnings == ["In a.docx: 2 left for Word to fill in (lines 1, 2)."]


def test_both_branches_of_a_text_box_and_the_description_of_a_picture_are_translated():
    box = f"<w:txbxContent>{paragraph('in box')}</w:txbxContent>"
    choice = f'<mc:Choice><w:drawing><wp:docPr name="a b" descr="a frog"/>{box}</w:drawing></mc:Choice>'
    shape = f"<mc:AlternateContent>{choice}<mc:Fallback><v:shape>{box}</v:shape></mc:Fallback></mc:AlternateContent>"
    result = translated("a.docx", word_file(paragraph("one ", run(shape), "two")))
    assert sketch(result) == "ONE <drawing>IN BOX¶IN BOX¶TWO"
    assert b'name="a b" descr="A FROG"' in unzipped(result)["word/main.xml"]


def test_content_controls_keep_showing_their_translation():
    title = control('<w:dataBinding w:xpath="/a[1]/b:title[1]"/>', paragraph("my title"))
    author = control('<w:dataBinding w:xpath="/a[1]/b:creator[1]"/>', paragraph("my name"))
    choices = '<w:dropDownList><w:listItem w:displayText="not yet" w:value="not yet"/></w:dropDownList>'
    result = translated("a.docx", word_file(title + author + paragraph(control(choices, run("not yet")))))
    assert sketch(result) == "[MY TITLE¶][my name¶][NOT YET]"
    xml = unzipped(result)["word/main.xml"].decode()
    assert re.findall(r"b:\w+", xml) == ["b:creator"]
    assert 'w:displayText="NOT YET" w:value="not yet"' in xml


def test_parts_are_found_by_their_relationships_and_the_others_keep_their_bytes():
    kinds = ("header", "footer", "footnotes", "endnotes", "comments")
    source = word_file(paragraph("12"), settings=paragraph("frog"), **dict.fromkeys(kinds, paragraph("frog")))
    result = translated("a.docm", source)
    assert changed_parts(source, result) == {f"word/my-{kind}.xml" for kind in kinds}
    assert {sketch(result, f"word/my-{kind}.xml") for kind in kinds} == {"FROG"}


def test_strict_open_xml_is_translated():
    assert sketch(translated("a.docx", as_strict(word_file(paragraph("a ", run("frog", BOLD)))))) == "A *FROG*"


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("de", '<w:lang w:val="de-DE"/>'),
        ("pt-PT", '<w:lang w:val="pt-PT"/>'),
        ("zho_Hant", '<w:lang w:eastAsia="zh-TW"/>'),
        ("he", '<w:rtl/><w:lang w:bidi="he-IL"/>'),
        (None, '<w:lang w:val="en-US"/>'),
    ],
)
def test_the_proofing_language_follows_the_target(target, expected):
    source = word_file(paragraph(run("frog", '<w:b/><w:lang w:val="en-US"/><w:rPrChange w:id="1"/>')))
    xml = unzipped(translated("a.docx", source, target=target))["word/main.xml"].decode()
    assert f"<w:rPr><w:b/>{expected}<w:rPrChange" in xml


def test_a_document_from_python_docx_keeps_its_paragraphs_tables_and_styles():
    document = docx.Document()
    document.add_heading("old frogs", 1)
    document.add_paragraph("a ", "List Bullet").add_run("green", "Strong")
    document.add_table(1, 2).cell(0, 1).text = "toad"
    document.sections[0].header.paragraphs[0].text = "pond"
    document.add_comment(document.paragraphs[1].runs[1], "why green")
    document.save("source.docx")

    result = docx.Document(io.BytesIO(translated("a.docx", Path("source.docx").read_bytes())))
    assert [(p.style.name, p.text) for p in result.paragraphs] == [
        ("Heading 1", "OLD FROGS"),
        ("List Bullet", "A GREEN"),
    ]
    assert [run.text for run in result.paragraphs[1].runs if run.style.name == "Strong"] == ["GREEN"]
    assert [cell.text for cell in result.tables[0].rows[0].cells] == ["", "TOAD"]
    assert result.sections[0].header.paragraphs[0].text == "POND"
    assert [comment.text for comment in result.comments] == ["WHY GREEN"]


@pytest.mark.skipif("NMT_CORPORA" not in os.environ, reason="NMT_CORPORA is not set")
def test_real_documents_keep_their_paragraphs_and_styles():
    paths = sorted(Path(os.environ["NMT_CORPORA"], "documents").glob("*.docx"))
    assert paths
    for path in paths:
        source = path.read_bytes()
        assert translated("a.docx", source, same) == source
        result = translated("a.docx", source)
        assert all(
            re.match("word/(document|header|footer|comments.xml)", name) for name in changed_parts(source, result)
        )
        before, after = (docx.Document(io.BytesIO(data)).paragraphs for data in (source, result))
        assert [(p.style.name, p.text.split()) for p in after] == [
            (p.style.name, p.text.upper().split()) for p in before
        ]


@pytest.mark.slow
def test_a_real_model_puts_bold_and_links_on_their_words():
    body = paragraph("We have planted ", run("twenty trees", BOLD), " in ", link(run("our garden")), ".")
    Path("a.docx").write_bytes(word_file(body))
    Translator.load("google-t5/t5-small").translate_file("a.docx", "b.docx", target="de")
    result = sketch(Path("b.docx").read_bytes())
    assert "*zwanzig Bäume*" in result
    assert "[unserem Garten]" in result


def test_spaces_that_lay_out_a_line_stay():
    seen = []
    body = paragraph("Place     Date") + paragraph("Pay ", run("      ", ITALIC), " euros")
    assert rewritten(body, seen=seen) == "PLACE     DATE¶PAY _      _ EUROS"
    assert seen == ["Place", "Date", "Pay <1/> euros"]


def test_a_reference_to_the_number_of_a_clause_stays():
    body = paragraph("see ", field(r"REF a \r \h", run("4.2(a)")), " or ", field(r"REF a \h", run("frogs")))
    assert rewritten(body) == r"SEE {REF a \r \h|4.2(a)} OR {REF a \h|FROGS}"


def test_each_copy_of_a_tracked_format_has_its_own_id():
    tracked = BOLD + '<w:rPrChange w:id="7" w:author="A"><w:rPr/></w:rPrChange>'
    body = paragraph(run("a frog", tracked), '<w:bookmarkStart w:id="8"/>', run(" sat", tracked))
    root = ElementTree.fromstring(unzipped(translated("a.docx", word_file(body)))["word/main.xml"])
    ids = [node.get(f"{{{W}}}id") for node in root.iter() if f"{{{W}}}id" in node.attrib]
    assert len(set(ids)) == len(ids) == 3
