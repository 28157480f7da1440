"""A job that writes a file: what it refuses, what it leaves alone, and how it goes on after an interruption."""

import gzip
import stat
from pathlib import Path

import pytest

from nmt.documents.registry import kind_of
from nmt.engines.generator import Generator
from nmt.store.models import save_model
from nmt.translating.files import journal
from nmt.translating.translator import Translator
from tests.engines.helpers import LINES, model
from tests.translating.mirror import mirror

SENTENCES = [f"{line} {word}" for word in ("frog", "my", "old", "a") for line in LINES]
INPUTS = {
    "in.txt": "".join(f"{line}\n" for line in SENTENCES),
    "in.html": "".join(f"<p><b>A</b> {line}</p>\n" for line in SENTENCES),
}
REVIEWED = 'msgid "old frog"\nmsgstr "alter Frosch"\n'
STRUCTURED = {
    "en.json": '{\n  "a": "old frog"\n}\n',
    "en.yml": "en:\n  a: old frog\n",
    "a.toml": '[a]\nbb = "old frog"\n',
    "strings.xml": "<resources>\n</resources>\n",
    "a.properties": "a.b=old frog\nc.d=green\n",
    "a.py": "import os\n\ndef main():\n",
    "flat.yaml": "title: Frogs\ndescription: Old frog\nitems:\n  - green\n",
    "list.json": '["old frog", "green"]\n',
    "a.csv": 'id,name\n1,"old, green frog"\n',
    ".env": "# Mine\nSITE_NAME=Frogs\nSITE_TEXT=Old frog\n",
    "a.strings": '/* Title */\n"a" = "old frog";\n',
}


@pytest.fixture
def translate(cli, monkeypatch):
    monkeypatch.setattr(Translator, "for_options", lambda *_, **__: mirror())
    return lambda *arguments, **given: cli("translate", *arguments, **given)


@pytest.fixture
def interruptible(cli, monkeypatch):
    """Runs a stored model in small chunks, and returns the outcome and the sentences searched."""
    Path("model").mkdir()
    save_model(Path("model"), model())
    monkeypatch.setattr(journal, "_FIRST_CHUNK_SIZE", 100)
    monkeypatch.setattr(journal, "physical_cores", lambda: 1)
    search = Generator.search

    def run(*arguments, stop_after=None):
        searched = []

        def counted(self, requests, settings):
            if stop_after is not None and len(searched) >= stop_after:
                raise KeyboardInterrupt
            searched.extend(requests)
            return search(self, requests, settings)

        monkeypatch.setattr(Generator, "search", counted)
        flags = "--model=model", "--precision=float32", "--bare", "--max-length=9"
        return cli("translate", *arguments, *flags, status=0 if stop_after is None else 130), searched

    return run


@pytest.mark.parametrize("name", INPUTS)
def test_an_interrupted_job_goes_on_and_gives_the_same_bytes_and_counts(interruptible, name):
    Path(name).write_text(INPUTS[name])
    interruptible(name, "--out=warm")  # The heads are chosen once.
    unbroken, everything = interruptible(name, "--out=whole")
    Path("out").write_text("earlier\n")
    stopped, first = interruptible(name, "--out=out", stop_after=6)
    [kept] = Path().glob(".out.*")
    assert (Path("out").read_text(), stat.S_IMODE(kept.stat().st_mode)) == ("earlier\n", 0o600)
    assert "same command" in stopped.err
    with kept.open("ab") as file:
        file.write(b"a line that a kill tore")
    resumed, rest = interruptible(name, "--out=out")
    assert Path("out").read_bytes() == Path("whole").read_bytes()
    assert 0 < len(rest) < len(everything) <= len(first) + len(rest)
    assert resumed.err.splitlines()[-2:] == [unbroken.err.splitlines()[-1], "Replaced out, which held 8 bytes."]
    assert list(Path().glob(".out*")) == []


@pytest.mark.parametrize("change", ["input", "option", "model"])
def test_work_that_was_kept_is_not_used_for_another_job(interruptible, change):
    Path("in.txt").write_text(INPUTS["in.txt"])
    interruptible("in.txt", "--out=out", stop_after=6)
    if change == "input":
        Path("in.txt").write_text(INPUTS["in.txt"].replace("frog", "green"))
    elif change == "model":
        save_model(Path("model"), model(1))
    flags = ["--beam=1"] if change == "option" else []
    interruptible("in.txt", "--out=out", *flags)
    interruptible("in.txt", "--out=fresh", *flags)
    assert Path("out").read_bytes() == Path("fresh").read_bytes()
    assert list(Path().glob(".out*")) == []


@pytest.mark.parametrize("name", ["a.txt", "a.md", "a.html", "-"])
@pytest.mark.parametrize("content", ["", "\n \n", "\ufeff", "\u200b\n"])
def test_an_empty_input_never_wipes_a_file(translate, name, content):
    Path(name).write_text(content, "utf-8")
    Path("out").write_text("kept\n")
    assert "is empty" in translate(name, "--out", "out", stdin=content, status=1).err
    assert Path("out").read_text() == "kept\n"
    for _ in range(2):
        translate(name, "--out", "new", stdin=content)


@pytest.mark.parametrize("name", list(filter(kind_of, STRUCTURED)))
def test_a_document_on_standard_input_is_refused_with_the_flag_that_translates_it(translate, name):
    assert f"--as {kind_of(name)}" in translate(stdin=STRUCTURED[name], status=1).err
    translate("--as", kind_of(name), stdin=STRUCTURED[name])


@pytest.mark.parametrize(
    ("name", "content"), [("a.ts", "export const a = 1;\n"), ("pom.xml", "<project>a</project>\n")]
)
def test_a_file_that_only_shares_a_formats_extension_is_refused(translate, name, content):
    Path(name).write_text(content)
    assert "cannot write back" in translate(name, status=1).err


def test_results_in_json_replace_earlier_ones_but_never_an_apps_messages(translate):
    for _ in range(2):
        translate("--format", "jsonl", "--out", "out.json", stdin="old frog\n")
    Path("de.json").write_text('{"a": "Frosch"}')
    assert "people's translations" in translate("--out", "de.json", stdin="old frog\n", status=1).err


@pytest.mark.parametrize("name", STRUCTURED)
def test_a_structured_file_is_refused_by_its_name_or_by_its_first_lines(translate, name):
    Path(name).write_text(STRUCTURED[name])
    Path(f"{name}.gz").write_bytes(gzip.compress(b"old frog\n"))
    for source in ["-"] if kind_of(name) else [name, f"{name}.gz", "-"]:
        assert "--as text" in translate(source, "--out", "out", stdin=STRUCTURED[name], status=1).err
    assert not Path("out").exists()
    assert translate(name, "--as", "text").out.count("\n") == STRUCTURED[name].count("\n")


@pytest.mark.parametrize(
    "line", ["{name} is here", "[x] Book the room", "<b>Old</b> frog", "Note: old frog", "1", "# a"]
)
@pytest.mark.parametrize("name", ["train.cs", "news.pl", "-"])
def test_prose_is_not_taken_for_a_structure(translate, name, line):
    Path(name).write_text(f"{line}\n{line}\n")
    assert translate(name, stdin=f"{line}\n{line}\n").out.count("\n") == 2


@pytest.mark.parametrize(
    "text",
    [
        "Agenda:\n  Monday: frogs.\n  Tuesday: rivers.\n",
        "agent: hello\nuser: hi\nagent: how can I help?\n",
        "BMI = weight by height.\nBMR = energy at rest.\n",
        "use caution;\nthe floor is wet.\n",
        "Yes, please\nNo, thanks\n",
    ],
)
def test_labels_and_definitions_are_prose(translate, text):
    assert translate(stdin=text).out.count("\n") == text.count("\n")


def test_a_piped_document_is_refused_with_the_flag_that_reads_it(translate):
    assert "--as po" in translate(stdin=REVIEWED, status=1).err


@pytest.mark.parametrize("out", ["de.po", "de.po.gz", "de"])
def test_a_catalogue_at_out_is_merged_and_never_replaced_by_lines(translate, out):
    packed = gzip.compress if out.endswith(".gz") else bytes
    Path(out).write_bytes(packed(REVIEWED.encode()))
    Path("en.pot").write_text('msgid "old frog"\nmsgstr ""\n\nmsgid "green river"\nmsgstr ""\n')
    assert "people's translations" in translate("--out", out, stdin="old frog\n", status=1).err
    translate("en.pot", "--out", out)
    first = Path(out).read_bytes()
    text = (gzip.decompress(first) if out.endswith(".gz") else first).decode()
    assert f'\n\n{REVIEWED}\n#, fuzzy\nmsgid "green river"\nmsgstr "river green"\n' in text
    translate("en.pot", "--out", out)
    assert Path(out).read_bytes() == first


def test_wrapped_lines_stay_apart_with_one_note_unless_they_are_read_as_prose(translate):
    text = "Title\n\n  My old teacher was\n  reading a book.\nA small green frog\njumped over.\n"
    shown = translate(stdin=text)
    assert shown.out.splitlines()[2] == "  was teacher old My"
    assert shown.err.count("--as prose") == 1 and "Lines 3 to 4" in shown.err
    prose = translate("--as", "prose", stdin=text).out
    assert prose == "Title\n\n  book. a reading\n  was teacher old My\nover. jumped frog\ngreen small A\n"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.html", "<p>\nOld frog</p>\n<p>\nDas Wetter ist heute schön."),
        ("a.md", "Old\nfrog\n\nDas Wetter ist\nheute schön.\n"),
        ("a.po", 'msgid "Old frog"\nmsgstr ""\n\nmsgid "Das Wetter ist heute schön."\nmsgstr ""\n'),
        ("a.srt", "\n1\n00:00:01,000 --> 00:00:02,000\nDas Wetter ist heute schön.\n"),
    ],
)
def test_a_documents_problems_have_its_line_numbers_and_its_progress_has_a_total(name, content, caplog):
    Path(name).write_text(content, "utf-8")
    assert mirror().translate_file(name, "out") == {"language": 1}
    assert caplog.messages[-1].endswith("(line 4).")
    Path("b.md").write_text("Old frog\n\nGreen river\n")
    shown = []
    mirror().translate_file("b.md", "b.txt", progress=lambda *report: shown.append(report))
    assert shown[-1] == ("Translating", 2, 2)
