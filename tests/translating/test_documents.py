"""Documents and the flags for real text, from the command down to a model."""

import gzip
import json
import math
import shutil
import subprocess
from pathlib import Path

import polib
import pytest

from nmt import NmtError
from nmt.documents.tag_rules import TagRules
from nmt.server.texts import TextOptions, translate_texts
from nmt.store.models import save_model
from nmt.translating.translator import Translator
from tests.engines.helpers import model
from tests.translating.mirror import mirror

CATALOGUE = """msgid ""
msgstr "Content-Type: text/plain; charset=UTF-8\\n"

#, python-format
msgid "The frog %(name)s is <b>50%% green</b>.\\n"
msgstr ""

#, c-format
msgid "%d frog in %s"
msgid_plural "%d frogs in %s"
msgstr[0] ""
msgstr[1] ""

#, python-brace-format
msgid "Old {0} and {name!r}"
msgstr ""
"""
XLIFF = '<xliff version="1.2"><file source-language="en"><body><trans-unit id="1">{}</trans-unit></body></file></xliff>'
DOCUMENTS = {  # each with what its translation must hold
    "a.po": ('msgid "old %s frog"\nmsgstr ""\n', '#, fuzzy\nmsgid "old %s frog"\nmsgstr "frog %s old"'),
    "a.xlf": (XLIFF.format('<source>old <g id="1">green</g> frog</source>'), '>frog <g id="1">green</g> old</target>'),
    "a.srt": ("1\n00:00:01,000 --> 00:00:02,000\n<i>old</i> frog\n", "00:00:02,000\nfrog <i>old</i>\n"),
    "a.vtt": ("WEBVTT\n\n00:01.000 --> 00:02.000\n<v Ann>old frog\n", "<v Ann>frog old\n"),
    "a.html": ('<p>old <a href="b">green frog</a> <code>c d</code>', '<code>c d</code> <a href="b">frog green</a> old'),
    "a.md": ("# old frog\n\n- `a b` **green** [old](c)\n", "# frog old\n\n- [old](c) **green** `a b`\n"),
}


@pytest.fixture
def translate(cli, monkeypatch):
    monkeypatch.setattr(Translator, "for_options", lambda *_, **__: mirror())
    return lambda *arguments, **given: cli("translate", *arguments, **given)


@pytest.mark.parametrize("name", DOCUMENTS)
def test_each_format_is_translated_around_its_markup(translate, name):
    content, expected = DOCUMENTS[name]
    Path(name).write_text(content)
    shown = translate(name, "--out", f"de.{name}")
    assert expected in Path(f"de.{name}").read_text()
    assert (shown.out, shown.err) == ("", "")
    assert mirror().translate_file(name, "again") == {}
    assert Path("again").read_bytes() == Path(f"de.{name}").read_bytes()


def test_an_icu_choice_that_a_page_cuts_with_its_tags_stays_whole_and_is_reported():
    choice = "{n, select, a {<b>old</b> frog} other {green frog}}"
    Path("a.html").write_text(f"<p>{choice}</p>")
    assert mirror().translate_file("a.html", "out") == {"untranslated": 1}
    assert Path("out").read_text().count(choice) == 1


def translate_html(translator, texts):
    return [result.text for result in translate_texts(texts, TextOptions(TagRules("html")), translator.context({}))]


def test_text_that_is_left_alone_gains_no_space():
    page = '<p translate="no">Acme <i translate="yes">{}</i> Ltd</p>'
    assert translate_html(mirror(), [page.format("old frog")])[0].count(" ") == page.format("a b").count(" ")


@pytest.mark.skipif(not shutil.which("msgfmt"), reason="needs gettext")
def test_gettext_accepts_a_catalogue_whatever_the_model_writes(babbler):
    Path("in.po").write_text(CATALOGUE)
    babbler.translate_file("in.po", "out.po", beam=1, max_length=15)
    catalogue = polib.pofile("out.po")
    for entry in catalogue:
        entry.flags.remove("fuzzy")
    catalogue.save()
    checked = subprocess.run(["msgfmt", "-c", "--statistics", "out.po"], capture_output=True, text=True, env={})
    assert (checked.returncode, checked.stderr.splitlines()[-1]) == (0, "3 translated messages.")


def test_a_named_document_is_one_wherever_its_translation_goes(translate):
    Path("a.md").write_text("**old** frog\n")
    Path("a.md.gz").write_bytes(gzip.compress(b"**old** frog\n"))
    translate("a.md", "--out", "b.txt")
    outputs = translate("a.md"), translate("a.md.gz"), translate("--as", "markdown", stdin="**old** frog\n")
    assert {Path("b.txt").read_text(), *(shown.out for shown in outputs)} == {"frog **old**\n"}
    Path("a.md").write_text("```\nold frog\n```\n")
    assert (translate("a.md").out, translate("a.md", "--as", "text").out) == (
        "```\nold frog\n```\n",
        "```\nfrog old\n```\n",
    )


def test_a_document_is_compressed_if_its_name_says_so(translate):
    Path("a.md").write_text("# old frog\n")
    translate("a.md", "--as", "markdown", "--out", "b.md.gz")
    mirror().translate_file("a.md", "c.md.gz")
    assert [gzip.decompress(path.read_bytes()) for path in Path().glob("*.gz")] == [b"# frog old\n"] * 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("bad.po --out b.po", "line 2"),
        ("bad.po --out b.html", "Give both one extension"),
        ("bad.po --as po --format jsonl --out b.po", "--format jsonl is for lines"),
        ("bad.po --as text --align --out b.txt", "needs --format jsonl"),
        ("bad.po --glossary none.csv --out b.txt", "none.csv"),
        ("bad.po --memory terms.csv --out terms.csv", "terms.csv"),
    ],
)
def test_a_mistake_gets_a_message_and_no_output(translate, arguments, message):
    Path("bad.po").write_text('msgid "a"\nmsgstr "b\n')
    Path("terms.csv").write_text("a,b\n")
    assert message in translate(*arguments.split(), status=1).err
    assert (list(Path().glob("b.*")), Path("terms.csv").read_text()) == ([], "a,b\n")


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.po", 'msgid "Old frog.\\n\\tGreen %s\\n"\nmsgstr ""\n', '"Alt & <grün>\\n"\n"  %s \\n"\n"Ende\\n"'),
        (
            "a.xlf",
            XLIFF.format("<source> Old frog.\nGreen %s</source>"),
            "> Alt &amp; &lt;grün&gt;\n  %s \nEnde</target>",
        ),
    ],
)
def test_a_message_of_several_lines_is_found_in_the_memory_and_keeps_its_layout(name, content, expected):
    Path(name).write_text(content)
    translator = mirror()
    translator.translate_file(name, "out", memory={"Old frog.\nGreen %s": "Alt & <grün>\n  %s\0\nEnde\n"})
    assert expected in Path("out").read_text()
    assert not translator.generator.searched


def test_jsonl_tells_which_lines_to_read_and_the_command_counts_them(translate):
    Path("memory.tsv").write_text("en\tde\nThe frog.\tDer Frosch.\n")
    shown = translate("--format", "jsonl", "--memory", "memory.tsv", stdin="The frog.\n%s old frog %d\n")
    remembered, made = (json.loads(line)["translations"][0] for line in shown.out.splitlines())
    assert (remembered["text"], remembered["from_memory"], remembered["problems"]) == ("Der Frosch.", True, [])
    assert (made["from_memory"], made["problems"]) == (False, ["placeholder"])
    assert made["confidence"] == pytest.approx(math.exp(-0.1), abs=1e-4)
    assert shown.err.splitlines()[-1] == "Warning: To review: 1 with a placeholder lost or out of place (line 2)."


def test_given_translations_are_aligned_by_the_command(cli):
    save_model(Path(), model())
    Path("given.txt").write_text("Der Frosch springt\n")
    flags = "--model . --precision float32 --threads 1 --force given.txt --align --format jsonl"
    [found] = json.loads(cli("translate", *flags.split(), stdin="The frog\n").out)["translations"]
    assert found["alignment"] and all(source < 2 and target < 3 for source, target in found["alignment"])


def test_fragments_share_their_sentences():
    translator = mirror()
    fragments = ["<p>old frog</p>", "", "old frog<hr>a &lt; b"]
    assert translate_html(translator, fragments) == ["<p>frog old</p>", "", "frog old<hr>b &lt; a"]
    assert len(translator.generator.searched) == 2


def test_python_translates_lines_too_and_refuses_an_unknown_kind():
    Path("a.txt").write_text("old frog\n\n")
    mirror().translate_file("a.txt", "b.txt")
    assert Path("b.txt").read_text() == "frog old\n\n"
    with pytest.raises(NmtError, match=r"odt.* is unknown"):
        mirror().translate_file("a.txt", "b.txt", kind="odt")
