"""What each route answers. The expected German is the reference that the model has learnt by heart."""

import gzip
import zipfile
from pathlib import Path

import docx
import pytest

from tests.families.pretrained import write_m2m
from tests.server.helpers import ANNA, BREAD, BROT, HUNGRIG, MODEL, PAIR

FRENCH = "La maison est rouge et le chien dort dans le jardin."
REAL = ["--protect", "--paragraphs"]


def test_parameters_may_be_json_a_form_or_the_query_string(server):
    fields = {"q": BREAD, "source": "EN", "target": "de-AT"}
    ways = [
        {"json": fields},
        {"data": fields},
        {"params": fields},
        {"files": {k: (None, v) for k, v in fields.items()}},
    ]
    mislabelled = {"Content-Type": "application/x-www-form-urlencoded"}
    ways.append(
        {"data": '\ufeff\n{"q": "She bought bread.", "source": "en", "target": "de"}'.encode(), "headers": mislabelled}
    )
    assert [server.post("/translate", **way) for way in ways] == [{"translatedText": BROT}] * 5


def test_a_form_that_repeats_a_name_loses_no_value(server):
    assert server.post("/translate", data={"q": [BREAD, ANNA]} | PAIR) == {"translatedText": [BROT, HUNGRIG]}
    kept = f"<a>{BREAD}</a><b>{ANNA}</b>"
    asked = {"text": [kept, BREAD], "source_lang": "EN", "target_lang": "DE", "tag_handling": "xml"}
    found = server.post("/v2/translate", data=asked | {"ignore_tags": ["a", "b"]})["translations"]
    assert [one["text"] for one in found] == [kept, BROT]


def test_a_form_is_utf_8_whether_or_not_it_is_escaped(server):
    form, headers = b"source=en&target=de&q=https://example.com/", {"Content-Type": "application/x-www-form-urlencoded"}
    for letter in "é".encode(), b"%C3%A9":
        assert server.post("/translate", data=form + letter, headers=headers)["translatedText"].endswith(".com/é")
    for letter in b"\xe9", b"%E9":
        assert "not in UTF-8" in server.post("/translate", 400, data=form + letter, headers=headers)["error"]
    assert "more than 600 parameters" in server.post("/translate", 400, data=form + b"&a" * 600)["error"]


def test_sentences_are_split_and_line_breaks_kept(server):
    found = server.translate([f"{BREAD} {ANNA}\r\n\n{ANNA}\n", "", BREAD])
    assert found == {"translatedText": [f"{BROT} {HUNGRIG}\r\n\n{HUNGRIG}\n", "", BROT]}
    assert server.translate(f"{BREAD}\r{ANNA}") == {"translatedText": f"{BROT}\r{HUNGRIG}"}
    asked = {"text": f"{BREAD}\n\n{ANNA}", "source_lang": "EN", "target_lang": "DE", "tag_handling": "xml"}
    assert server.post("/v2/translate", data=asked)["translations"][0]["text"] == f"{BROT}\n\n{HUNGRIG}"


def test_the_result_is_the_commands_with_a_glossary_and_a_memory(serve, cli):
    Path("terms.tsv").write_text("en\tde\nbread\tSuppe\n")
    Path("memory.tsv").write_text("en\tde\nGood night.\tSchlaf gut.\n")
    lines = [BREAD, "Good night.", "%s has {count} of https://example.com/a", "<b>Anna</b> is hungry.", f"{ANNA} " * 50]
    flags = "--glossary", "terms.tsv", "--memory", "memory.tsv"
    expected = cli("translate", "--model", MODEL, *REAL, *flags, stdin="\n".join(lines)).out.splitlines()
    assert "Suppe" in expected[0] and expected[1] == "Schlaf gut." and "{count}" in expected[2]
    server = serve(glossary=["terms.tsv"], memory=["en:de=memory.tsv"])
    assert server.translate(lines)["translatedText"] == expected
    assert [server.translate(line)["translatedText"] for line in lines] == expected

    Path("memory.tsv").write_text("en\tde\nGood night.\tGute Nacht!!\n")
    assert server.translate("Good night.") == {"translatedText": "Gute Nacht!!"}
    Path("memory.tsv").unlink()
    assert server.translate(BREAD, 500) == {"error": "The server cannot read its memory."}


def test_alternatives_are_distinct_and_leave_the_best_as_it_is(server):
    found = server.translate([BREAD, f"{ANNA}\n\n{BREAD}"], alternatives=2)
    assert found["translatedText"] == [BROT, f"{HUNGRIG}\n\n{BROT}"]
    for best, others in zip(found["translatedText"], found["alternatives"], strict=True):
        assert len({best, *others}) == 3 and {other.count("\n") for other in others} == {best.count("\n")}
    assert len(server.translate(BREAD, alternatives=1000)["alternatives"]) == 3  # the beam has four
    assert server.translate(BREAD, alternatives=2, format="html")["alternatives"] == []


def test_links_count_words_through_all_the_lines(server):
    first, second = (server.translate(line, alignment=True)["alignment"] for line in (BREAD, ANNA))
    both = server.translate(f"{BREAD}\n\n{ANNA}", alignment=True)["alignment"]
    assert first and second and both == first + [[source + 3, target + 4] for source, target in second]


def test_markup_keeps_its_tags(server):
    page = f'<h1 class="a">{BREAD}</h1>\n<p><b>Anna</b> is hungry.</p><pre>{BREAD}</pre>'
    expected = f'<h1 class="a">{BROT}</h1>\n<p><b>Anna</b> ist hungrig.</p><pre>{BREAD}</pre>'
    assert server.translate([page, ""], format="html") == {"translatedText": [expected, ""]}
    for kind in "html", "xml":
        asked = {"text": page, "source_lang": "EN", "target_lang": "DE", "tag_handling": kind, "ignore_tags": "k,pre"}
        assert server.post("/v2/translate", data=asked)["translations"][0]["text"] == expected


def test_several_models_are_several_pairs(serve, backwards):
    server = serve(MODEL, backwards)
    assert server.get("/languages") == [
        {"code": "de", "name": "German", "targets": ["en"]},
        {"code": "en", "name": "English", "targets": ["de"]},
    ]
    settings = server.get("/frontend/settings")
    assert settings["language"] == {
        "source": {"code": "en", "name": "English"},
        "target": {"code": "de", "name": "German"},
    }
    assert (settings["keyRequired"], settings["charLimit"], settings["filesTranslation"]) == (False, 100_000, True)
    assert {".txt", ".html", ".po"} < set(settings["supportedFilesFormat"])


@pytest.mark.parametrize(
    ("served", "accepted", "refused"),
    [
        ("pt-BR", ["pb", "PT"], []),
        ("zh-Hant", ["zt", "zh-TW"], ["zh-Hans"]),
        ("zh", ["zh-Hans", "ZH"], ["zt", "zh-Hant"]),
    ],
)
def test_older_codes_are_known_and_no_script_stands_in_for_another(serve, backwards, served, accepted, refused):
    record = Path(backwards, "model.json")
    record.write_text(record.read_text().replace('"target_language": "en"', f'"target_language": "{served}"'))
    server = serve(backwards)
    for code in [*accepted, *refused]:
        server.translate(BROT, 200 if code in accepted else 400, source="de", target=code)


def test_an_empty_format_is_text_and_fewer_than_no_alternatives_are_none(server):
    fields = {"q": BREAD, "format": "", "alternatives": -1} | PAIR
    assert server.post("/translate", json=fields) == server.post("/translate", data=fields) == {"translatedText": BROT}


def test_a_hashtag_and_a_doctype_keep_their_bytes(server):
    link = '<a href="/tags/bread" class="mention hashtag" rel="tag">#<span>bread</span></a>'
    assert link in server.translate(f"<p>She bought {link} today.</p>", format="html")["translatedText"]
    prologue = '<?xml version="1.0"?>\n<!DOCTYPE doc [\n<!NOTATION png PUBLIC "-//X//PNG//EN">\n]>\n'
    asked = {"text": f"{prologue}<doc>{BREAD}</doc>", "target_lang": "DE", "tag_handling": "xml"}
    assert server.post("/v2/translate", json=asked)["translations"][0]["text"] == f"{prologue}<doc>{BROT}</doc>"


def test_problems_are_reported_by_sentence_and_for_a_file_by_line(server):
    text = f"{ANNA}\n\n{BREAD} {FRENCH} {ANNA}\n"
    found = server.translate(text, problems=True)
    [problem] = found["problems"]
    assert (problem["kinds"], problem["source"], problem["translation"]) == (["language"], FRENCH, FRENCH)
    assert found["translatedText"].split()[slice(*problem["words"])] == FRENCH.split()
    assert server.upload("a.txt", text)["problems"] == [
        {"kind": "language", "description": "text in another language", "count": 1, "lines": [3]}
    ]


def test_a_warning_about_a_file_reaches_its_client(server):
    assert server.upload("a.txt", BREAD)["warnings"] == []
    [warning] = server.upload("a.txt", "Anna kauft Äpfel für mich.".encode("cp1252"))["warnings"]
    assert "a.txt" in warning and "1252" in warning


def test_a_multilingual_model_offers_all_its_pairs(serve, cli):
    write_m2m(Path("nllb"), nllb=True)
    server = serve("nllb")
    offered = {language["code"]: language["targets"] for language in server.get("/languages")}
    assert len(offered) > 2 and all(targets == sorted(offered.keys() - {code}) for code, targets in offered.items())
    found = {
        target: server.translate("the green frog", target=target)["translatedText"] for target in offered["en"][:3]
    }
    assert len(set(found.values())) > 1
    for target, text in found.items():
        flags = "--model", "nllb", "--source", "en", "--target", target
        assert cli("translate", *flags, *REAL, stdin="the green frog").out == f"{text}\n"


def test_errors_have_each_protocols_shape(server):
    for fields, message in [
        ({"q": None}, "The parameter q is missing."),
        ({"q": ""}, "The parameter q is not valid."),
        ({"q": [[BREAD]]}, "The parameter q is not valid."),
        ({"format": "pdf"}, "'text' or 'html'"),
        ({"alternatives": "few"}, "The parameter alternatives is not valid."),
        ({"alignment": True, "format": "html"}, "are for plain text"),
        ({"target": "fr"}, "'fr' is not a target language here. Give one of: de."),
        ({"source": "fr"}, "'fr' is not a source language here. Give one of: en."),
    ]:
        assert message in server.translate(**{"q": BREAD} | fields, status=400)["error"]
    for body, message in (
        (b"[1]", "not a JSON object"),
        (b'{"q": "\xff"}', "not valid JSON"),
        (b"[" * 9999, "not valid"),
    ):
        assert (
            message in server.post("/translate", 400, data=body, headers={"Content-Type": "application/json"})["error"]
        )
    for fields, message in [
        ({"text": []}, "The parameter text is not valid."),
        ({"target_lang": "JA"}, "'JA' is not a target language here."),
        ({"text": ["a", "\n<b>a"], "tag_handling": "xml"}, "Text 2, line 2 is not valid XML: mismatched tag."),
    ]:
        asked = {"text": [BREAD], "source_lang": "EN", "target_lang": "DE"} | fields
        assert message in server.post("/v2/translate", 400, json=asked)["message"]
    assert server.get("/translate", 405).keys() == {"error"}
    assert server.get("/v2/write", 404).keys() == {"message"}


FILES = {
    "notes.txt": f"{BREAD} {ANNA}\n\n{BREAD}\n",
    "page.HTML": f"<p>{BREAD}</p>",
    "read me.md": f"# {BREAD}\n\n    {ANNA}\n",
    "film.srt": f"1\n00:00:01,000 --> 00:00:02,000\n{BREAD}\n",
    "app.po": f'msgid ""\nmsgstr "Content-Type: text/plain; charset=UTF-8\\n"\n\nmsgid "{BREAD}"\nmsgstr ""\n',
    "en.json": f'{{"a": "{BREAD}"}}',
    "app.yml": f"en:\n  a: {BREAD}\n",
    "app.properties": f"a={BREAD}\n",
    "strings.xml": f'<resources><string name="a">{BREAD}</string></resources>',
    "app.ts": f"<TS><context><message><source>{BREAD}</source></message></context></TS>",
    "app.xcstrings": f'{{"sourceLanguage": "en", "strings": {{"{BREAD}": {{}}}}}}',
    "shop.csv": f"id,name\n1,{BREAD}\n",
}


def word_file(text, padding=0):
    document = docx.Document()
    document.add_paragraph(text)
    document.save("a.docx")
    with zipfile.ZipFile("a.docx", "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/media/blank.bmp", bytes(padding))
    return Path("a.docx").read_bytes()


def test_a_word_file_is_translated_unless_it_unpacks_to_too_much(serve):
    server = serve(max_bytes=500_000)
    Path("de.docx").write_bytes(server.download(server.upload("a.docx", word_file(BREAD), source="auto")).content)
    assert [paragraph.text for paragraph in docx.Document("de.docx").paragraphs] == [BROT]
    assert "2,000,000 bytes" in server.upload("a.docx", word_file(BREAD, padding=2_000_000), 413)["error"]


def test_a_client_names_the_column_of_a_table(server):
    table = f"a,b\n{ANNA},{BREAD}\n"
    assert "with the field column" in server.upload("a.csv", table, 400)["error"]
    assert server.download(server.upload("a.csv", table, column="b")).text == f"a,b,b_de\n{ANNA},{BREAD},{BROT}\n"
    assert "is no table" in server.upload("a.txt", table, 400, column="b")["error"]


@pytest.mark.parametrize("name", FILES)
def test_a_file_comes_back_as_the_command_writes_it(server, cli, name):
    Path(name).write_text(FILES[name])
    cli("translate", name, "--model", MODEL, "--out", f"out-{name}", *REAL)
    reply = server.download(server.upload(name, FILES[name]))
    assert reply.content == Path(f"out-{name}").read_bytes() and BROT.encode() in reply.content
    assert reply.headers["Content-Disposition"].endswith(name.replace(".", ".de.").replace(" ", "%20"))


def test_a_files_name_is_never_a_path_and_nothing_stays_on_disk(server, monkeypatch, tmp_path):
    (scratch := tmp_path / "a/b").mkdir(parents=True)
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    replies = [server.upload(name, BREAD) for name in ("../../x.txt", "..\\..\\x.txt", str(tmp_path / "x.txt"))]
    tokens = {reply["translatedFileUrl"].rpartition("/")[2] for reply in replies}
    assert len(tokens) == 3 and min(map(len, tokens)) > 32
    assert {server.download(reply).headers["Content-Disposition"][-10:] for reply in replies} == {"''x.de.txt"}
    assert list(tmp_path.rglob("*.txt")) == list(scratch.iterdir()) == []
    server.get("/download_file/..%2F..%2Fx.txt", 404)


def test_a_bad_file_is_refused_by_its_own_name(serve):
    server = serve(max_bytes=5000)
    assert "'a.odt' is of a kind that is not translated" in server.upload("a.odt", "x", 400)["error"]
    assert server.upload("mine.xlf", "<xliff><a>", 400)["error"].startswith("mine.xlf")
    assert "5,000 bytes" in server.upload("packed.txt", gzip.compress(b"a\n" * 5000), 413)["error"]
    with zipfile.ZipFile("packed.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.txt", "a\n" * 5000)
    assert "If this is text" in server.upload("packed.txt", Path("packed.zip").read_bytes(), 400)["error"]
    for name in "a.txt", "a.md":
        message = f"{name}, line 2 is not valid UTF-8. If this is text, save it as UTF-8."
        assert server.upload(name, "Schöne Grüße\n".encode() + b"\xff", 400) == {"error": message}
    assert server.post("/translate_file", 400, data=PAIR) == {"error": "The parameter file is missing."}


def test_an_upload_in_a_code_page_leaves_no_text_in_the_log(server, caplog):
    server.upload("private.txt", "Anna kauft Äpfel für mich.".encode("cp1252"))
    assert "Anna" not in caplog.text and "private" not in caplog.text


def test_the_page_and_an_uploaded_text_read_a_wrapped_sentence_as_one(server):
    wrapped = "She bought bread and\r\nsoup for Anna."
    whole = server.translate(wrapped.replace("\r\n", " "))["translatedText"]
    for text in (
        server.translate(wrapped)["translatedText"],
        server.download(server.upload("a.txt", wrapped.encode())).text,
    ):
        assert (text.count("\r\n"), text.split()) == (1, whole.split())
