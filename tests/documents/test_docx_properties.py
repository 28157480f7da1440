"""What holds for any Word document, whatever a translator does with its text."""

import io
from collections import Counter
from xml.etree import ElementTree

import docx
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.documents.helpers import NOISE, always, backwards, careless, noisy, same, translated
from tests.documents.office import (
    BOLD,
    ITALIC,
    W,
    control,
    field,
    field_start,
    link,
    mark,
    run,
    unzipped,
    word_file,
)

TEXTS = st.builds(
    run, st.sampled_from(["frog", "old toad ", " ", "ü &amp;", ", "]), st.sampled_from(["", BOLD, ITALIC])
)
POINTS = st.sampled_from(
    [*map(run, ["<w:tab/>", "<w:br/>", "<w:drawing/>", '<w:footnoteReference w:id="1"/>']), "<m:oMath/>", "§", "§", "§"]
)
HOLDERS = [
    link("{}"),
    "<w:ins>{}</w:ins>",
    control("", "{}"),
    '<w:fldSimple w:instr="REF a">{}</w:fldSimple>',
    field("REF a", "{}"),
    field("DATE", "{}"),
    mark("begin") + run("<w:instrText>IF </w:instrText>") + field("PAGE", "") + mark("separate") + "{}" + mark("end"),
    f"<w:ins>{field_start('HYPERLINK a')}</w:ins>{{}}{mark('end')}",
]
CONTENT = st.recursive(
    st.lists(TEXTS | TEXTS | POINTS, max_size=6).map("".join),
    lambda inner: st.lists(inner | st.builds(str.format, st.sampled_from(HOLDERS), inner), max_size=4).map("".join),
    max_leaves=6,
)


@st.composite
def bodies(draw):
    """Paragraphs in which bookmarks start and end at the places of `§`, so that they may cross anything."""
    body = "".join(f"<w:p>{content}</w:p>" for content in draw(st.lists(CONTENT, min_size=1, max_size=3)))
    started = set()
    for number in draw(st.permutations([*range(body.count("§") // 2)] * 2)):
        body = body.replace("§", f'<w:bookmark{"End" if number in started else "Start"} w:id="{number}"/>', 1)
        started.add(number)
    return body.replace("§", "")


@settings(max_examples=100, deadline=None, derandomize=True)
@given(bodies())
def test_a_document_keeps_its_bytes_if_nothing_changes(body):
    source = word_file(body)
    assert translated("a.docx", source, same) == source


def formatted_letters(data):
    runs = ElementTree.fromstring(unzipped(data)["word/main.xml"]).iter(f"{{{W}}}r")
    return [
        (letter.upper(), run.find("*/{*}b") is not None, run.find("*/{*}i") is not None)
        for run in runs
        for text in run.findall("{*}t")
        for letter in text.text.replace(" ", "")
    ]


@settings(max_examples=100, deadline=None, derandomize=True)
@given(bodies())
def test_each_letter_keeps_its_format(body):
    source = word_file(body)
    assert formatted_letters(translated("a.docx", source)) == formatted_letters(source)


@settings(max_examples=200, deadline=None, derandomize=True)
@given(bodies(), st.integers(0, 99).map(careless) | NOISE.map(noisy) | st.sampled_from([backwards, always("<w:p/>")]))
def test_whatever_a_model_writes_fields_and_bookmarks_stay_valid(body, translate):
    def elements(data):
        root = ElementTree.fromstring(unzipped(data)["word/main.xml"])
        names = (element.tag.rpartition("}")[2] for element in root.iter())
        return Counter(name for name in names if name not in ("r", "t", "rPr", "b", "i", "lang"))

    source = word_file(body)
    result = translated("a.docx", source, translate)
    assert elements(result) == elements(source)
    assert len(docx.Document(io.BytesIO(result)).paragraphs) == body.count("<w:p>")

    started, in_instruction = set(), []
    for element in ElementTree.fromstring(unzipped(result)["word/main.xml"]).iter():
        name = element.get(f"{{{W}}}fldCharType") or element.tag.rpartition("}")[2]
        if name == "bookmarkStart":
            started.add(element.get(f"{{{W}}}id"))
        elif name == "bookmarkEnd":
            assert element.get(f"{{{W}}}id") in started
        elif name == "begin":
            in_instruction.append(True)
        elif name in ("separate", "instrText"):
            assert in_instruction[-1]
            in_instruction[-1] = name == "instrText"
        elif name == "end":
            assert not in_instruction.pop()
        elif name == "t":
            assert not any(in_instruction)
