"""`POST /suggest`, and what the requests after it get."""

import errno
import json
import os
import shutil
from pathlib import Path

import pytest

import nmt
from nmt.server.access import Access
from nmt.server.corrections.cutting import cut_correction
from nmt.server.corrections.file import CorrectionFile
from nmt.server.corrections.store import CorrectionStore
from nmt.server.errors import RequestError
from nmt.server.pairs import LanguagePair, LanguagePairs
from nmt.server.scheduling import PARAGRAPH_SIZE
from nmt.translating.pipeline import translate_lines
from tests.server.helpers import ANNA, BREAD, BROT, HUNGRIG, MODEL, PAIR
from tests.translating.mirror import mirror, when_steered

FILE = Path("fixes.jsonl")
SOUP, SUPPE = "They love soup.", "Sie lieben Suppe."
BETTER = "Sie kaufte ein Brot."
PADDING = "\n" * PARAGRAPH_SIZE  # This sends a text to a worker process.


@pytest.fixture
def server(serve):
    return serve(corrections=FILE)


def translated(server, text, **fields):
    return server.translate(text, **fields)["translatedText"]


def stored():
    return [(record["source"], record["target"]) for record in map(json.loads, FILE.read_text("utf-8").splitlines())]


def test_corrections_are_off_without_a_file(serve):
    server = serve()
    assert server.get("/frontend/settings")["suggestions"] is False
    assert "Corrections are off" in server.suggest(BREAD, BETTER, 403)["error"]
    assert translated(server, BREAD) == BROT


def test_the_next_request_uses_a_correction_in_every_way_and_the_latest_wins(serve):
    Path("memory.tsv").write_text(f"en\tde\n{BREAD}\tSie holte Brot.\n")
    server = serve(corrections=FILE, memory=["memory.tsv"])
    assert server.get("/frontend/settings")["suggestions"] is True
    assert translated(server, BREAD + PADDING) == "Sie holte Brot." + PADDING
    for better in "Sie kaufte Brote.", BETTER:
        assert server.suggest(BREAD, better) == {"success": True}
        assert translated(server, BREAD) == better
        assert translated(server, f"{ANNA} {BREAD}{PADDING}") == f"{HUNGRIG} {better}{PADDING}"
        assert translated(server, f"<p>{BREAD}</p>", format="html") == f"<p>{better}</p>"
        assert server.download(server.upload("a.txt", BREAD)).text == better
        [found] = server.post("/v2/translate", json={"text": BREAD, "target_lang": "DE"})["translations"]
        assert found["text"] == better
    assert translated(serve(corrections=FILE), BREAD) == BETTER
    assert nmt.Translator.load(MODEL).translate([BREAD], memory=FILE) == [BETTER]

    FILE.write_text("")
    assert translated(server, [BREAD]) == ["Sie holte Brot."]
    assert translated(server, BREAD + PADDING) == "Sie holte Brot." + PADDING


def test_it_takes_what_libretranslates_clients_send(server):
    fields = {"q": BREAD, "source": "auto", "target": "DE", "api_key": ""}
    server.post("/suggest", data=fields | {"s": "Eins"})
    server.post("/suggest", params=fields | {"s": "Zwei", "source": "en-US"})
    server.post("/suggest", files={name: (None, value) for name, value in (fields | {"s": "Drei"}).items()})
    line = {"source_language": "en", "target_language": "de", "source": BREAD}
    lines = [line | {"target": target} for target in ("Eins", "Zwei", "Drei")]
    assert list(map(json.loads, FILE.read_text().splitlines())) == lines


def test_what_cannot_be_a_correction_is_refused(serve):
    server = serve(corrections=FILE, max_correction_characters=30)
    assert "s is missing" in server.suggest(BREAD, None, 400)["error"]
    assert "q is not valid" in server.suggest([BREAD], BETTER, 400)["error"]
    assert "blank" in server.suggest(BREAD, " \n\x00", 400)["error"]
    assert "UTF-8" in server.suggest(BREAD, "\ud800", 400)["error"]
    assert "the limit is 30" in server.suggest(BREAD, "a" * 31, 400)["error"]
    assert "not a target language" in server.suggest(BREAD, BETTER, 400, target="fr")["error"]
    assert "not translated to German" in server.suggest(BROT, BETTER, 400, source="de")["error"]
    assert "in Russian" in server.suggest("Это очень хорошая жизнь.", BETTER, 400, source="auto")["error"]
    assert stored() == []


def test_each_direction_and_each_region_has_its_own_corrections(serve, backwards):
    for region in "AT", "CH":
        path = Path(shutil.copytree(MODEL, region), "model.json")
        record = json.loads(path.read_text())
        record["about"]["target_language"] = f"de-{region}"
        path.write_text(json.dumps(record))
    server = serve("AT", "CH", backwards, corrections=FILE)
    untouched = translated(server, BETTER, source="de", target="en")
    server.suggest(BREAD, BETTER, target="de_at")
    for padding in "", PADDING:
        assert translated(server, BREAD + padding, target="de-AT") == BETTER + padding
        assert translated(server, BREAD + padding, target="de-CH") == BROT + padding
    assert translated(server, BETTER, source="de", target="en") == untouched != BREAD
    assert translated(serve("CH", corrections=FILE), BREAD) == BROT


def test_two_servers_share_a_file(serve):
    first, second = serve(corrections=FILE), serve(corrections=FILE)
    first.suggest(BREAD, BETTER)
    second.suggest(ANNA, "Anna hat Hunger.")
    assert translated(first, [BREAD, ANNA]) == translated(second, [BREAD, ANNA]) == [BETTER, "Anna hat Hunger."]


def test_it_needs_the_key(serve):
    server = serve(corrections=FILE, key="sesame")
    server.suggest(BREAD, "Falsch", 403)
    server.suggest(BREAD, "Falsch", 403, api_key="guess")
    server.suggest(BREAD, BETTER, api_key="sesame")
    assert stored() == [(BREAD, BETTER)]


def test_another_sites_page_cannot_correct_even_if_every_site_may_translate(serve):
    server = serve(corrections=FILE, origins=["*", "https://app.example"], hosts=["*", "nmt.example"])
    form = {"q": BREAD, "s": BETTER} | PAIR
    rebound = {"Host": "other.example:5000", "Origin": "http://other.example:5000"}
    for headers in rebound, *({"Origin": origin} for origin in ("https://other.example", "null", "http://127.0.0.1:1")):
        server.post("/translate", data=form, headers=headers)
        assert "takes no corrections" in server.post("/suggest", 403, data=form, headers=headers)["error"]
    server.get("/suggest", 405, params=form)
    assert stored() == []
    for origin in server.url, "https://app.example", "https://nmt.example":
        server.post("/suggest", data=form, headers={"Origin": origin})


def test_an_open_servers_page_corrects_only_by_its_address_or_an_allowed_name():
    Access(is_open=True).check_correction("192.0.2.1:5000", "http://192.0.2.1:5000")
    with pytest.raises(RequestError, match="takes no corrections"):
        Access(is_open=True).check_correction("other.example:5000", "http://other.example:5000")


def test_a_correction_that_cannot_be_kept_is_not_acknowledged_or_used(serve, monkeypatch, caplog):
    def fill_disk(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    server = serve(corrections=FILE, max_correction_bytes=300)
    server.suggest(ANNA, "Anna hat Hunger.")
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fill_disk)
        assert "disk is full" in server.suggest(BREAD, BETTER, 507)["error"]
    assert "corrections is full" in server.suggest(BREAD, "Brot " * 40, 507)["error"]
    assert stored() == [(ANNA, "Anna hat Hunger.")]

    FILE.write_text(FILE.read_text() + "Brot\n")
    assert "line 2 of the server's file" in server.suggest(BREAD, BETTER, 500)["error"]
    assert translated(server, [ANNA, BREAD]) == ["Anna hat Hunger.", BROT]
    assert "fixes.jsonl, line 2" in caplog.text and "Brot" not in caplog.text and BREAD not in caplog.text


@pytest.mark.parametrize(
    ("text", "better"),
    [
        (f"{ANNA} {BREAD} {SOUP}", BETTER),
        (f"{ANNA} {BREAD} {SOUP}", "Sie war im Laden. Dort gab es Brot."),
        (f"  {ANNA}\r\n\r\n{SOUP} {BREAD}\r\n{ANNA}\r\n", BETTER),
        (f"{ANNA} They love\nsoup. {BREAD}", BETTER),
        (f"{ANNA}\n{BREAD}{PADDING}{SOUP}", BETTER),
        (f"<h1>{ANNA}</h1>\n<p>{SOUP} {BREAD}</p>", BETTER),
    ],
    ids=["sentences", "split", "lines", "wrapped", "long", "html"],
)
def test_of_a_whole_text_only_the_edited_sentence_is_kept(server, text, better):
    text_format = "html" if "<" in text else "text"
    corrected = translated(server, text, format=text_format).replace(BROT, better)
    server.suggest(text, corrected)
    assert stored() == [(BREAD, better)]
    assert translated(server, text, format=text_format).split() == corrected.split()
    assert translated(server, [BREAD, f"{BREAD} {ANNA}"]) == [better, f"{better} {HUNGRIG}"]


@pytest.mark.parametrize(
    ("text", "corrected", "pairs"),
    [
        (f"{ANNA} {BREAD}", f"{HUNGRIG} {BROT}", [(ANNA, HUNGRIG), (BREAD, BROT)]),
        (f"{ANNA} {BREAD}", f"{BROT} {HUNGRIG}", None),
        (f"{ANNA}\n{BREAD}", "Anna kaufte vor Hunger Brot.", None),
        (f"{SOUP}\n{ANNA} {BREAD}", f"{SUPPE}\nAnna kaufte Brot.", [(f"{ANNA} {BREAD}", "Anna kaufte Brot.")]),
        (f"{BREAD} {BREAD}", f"{BETTER} {BROT}", [(BREAD, BETTER), (f"{BREAD} {BREAD}", f"{BETTER} {BROT}")]),
        ("They love soup and she\nbought bread.", "Sie lieben Suppe,\nund sie hat ein Brot gekauft.", None),
        (BREAD, '=Sie\nkaufte\u2028"Brot"\t<3', None),
        ("She bought %d loaves.", "Sie kaufte Brot für {name}.", None),
    ],
    ids=["confirmed", "swapped", "joined lines", "joined sentences", "twice", "wrapped", "awkward", "placeholder"],
)
def test_the_same_text_again_gives_the_correction_however_it_is_arranged(server, text, corrected, pairs):
    server.suggest(text, corrected)
    assert stored() == (pairs or [(text, corrected)])
    assert translated(server, [text, f" {text}\n"]) == [corrected, f" {corrected}\n"]


def test_a_sentence_that_was_left_as_it_was_is_kept_only_as_an_exact_match():
    translator = mirror()
    when_steered(translator, lambda prefix: "Das folgt.")
    text, corrected = "The pump is broken\nThe old pump is broken", "Die Pumpe streikt\nbroken is pump old The"
    pairs = LanguagePairs([LanguagePair("en", "de", (0,), {})], [translator])
    store = CorrectionStore(CorrectionFile(FILE.absolute(), 1000), pairs)
    store.add(("en", "de"), cut_correction(text, corrected, "text", translator.context({"retry": False})))
    assert [json.loads(line).get("unedited") for line in FILE.read_text().splitlines()] == [None, True]
    assert translator.translate(text.splitlines(), memory=FILE) == corrected.splitlines()

    context = translator.context({})
    context.memory.layers.append(CorrectionStore(CorrectionFile(FILE.absolute(), 1000), pairs).memory(("en", "de")))
    [same], [similar] = translate_lines(context, ["The old pump is broken", "The old pumps is broken"], 0)
    assert same.from_memory and similar.nearest_entry.target == "Die Pumpe streikt"


def test_a_correction_outranks_an_older_one_of_its_whole_line(server):
    text = f"{ANNA} {BREAD}"
    for corrected in "Anna kaufte\nBrot.", "Anna kaufte Brot.", f"{HUNGRIG} {BETTER}":
        server.suggest(text, corrected)
        assert translated(server, text) == corrected
    assert translated(server, BREAD) == BETTER


def test_html_keeps_the_tags_where_a_person_put_them_and_gains_no_others(server):
    html, corrected = "<p>She bought <b>bread</b>.</p>", "<p><b>Brot</b> &amp; mehr kaufte sie.</p>"
    server.suggest(html, corrected)
    assert translated(server, html, format="html") == corrected
    assert translated(server, BREAD) == "Brot & mehr kaufte sie."

    server.suggest("Anna &amp; John", "Anna &amp; Johann", format="html")
    assert translated(server, "Anna & John") == "Anna & Johann"
    for source in SOUP, f"<i>{ANNA}</i>":
        server.suggest(source, "<i>Ja</i>\n<script>run()</script>")
        assert "<script>" not in translated(server, source, format="html")
