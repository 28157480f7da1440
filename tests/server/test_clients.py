"""Real clients, unchanged. Each is given the test's own address, since their defaults are public services."""

import json
import os
import subprocess
import sys
from pathlib import Path

import deepl
import pytest
from deep_translator import LibreTranslator
from deep_translator.exceptions import AuthorizationException
from libretranslatepy import LibreTranslateAPI

from tests.server.helpers import ANNA, BREAD, BROT, HUNGRIG, KNOWN, MODEL, PAIR, PATIENCE

KEY = "sesame"
WEBLATE_PYTHON = os.environ.get("NMT_WEBLATE_PYTHON")


@pytest.fixture
def server(serve):
    return serve(key=KEY)


def test_libretranslatepy(server):
    client = LibreTranslateAPI(server.url, KEY)
    assert client.translate(BREAD, "en", "de", PATIENCE) == BROT
    assert client.detect("The children are playing in the garden.", PATIENCE)[0]["language"] == "en"
    assert [language["code"] for language in client.languages(PATIENCE)] == ["de", "en"]


def test_deep_translator(server):
    def client(key):
        return LibreTranslator(**PAIR, api_key=key, custom_url=f"{server.url}/")

    assert client(KEY).translate_batch([BREAD, ANNA]) == [BROT, HUNGRIG]
    with pytest.raises(AuthorizationException):
        client("wrong").translate(BREAD)


def test_deepl(serve, backwards):
    server = serve(MODEL, backwards, key=KEY)
    client = deepl.DeepLClient(KEY, server_url=server.url)
    found = client.translate_text([BREAD, ANNA], target_lang="DE")
    assert [(one.text, one.detected_source_lang) for one in found] == [(BROT, "EN"), (HUNGRIG, "EN")]
    marked = client.translate_text(
        f"<a>{BREAD}</a><k>{ANNA}</k>", target_lang="DE", tag_handling="xml", ignore_tags="k"
    )
    assert marked.text == f"<a>{BROT}</a><k>{ANNA}</k>"
    assert [language.code for language in client.get_source_languages()] == ["DE", "EN"]
    targets = [language.code for language in client.get_target_languages()]
    assert targets == ["DE", "EN-GB", "EN-US"]
    assert all(client.translate_text(BROT, source_lang="DE", target_lang=code).text for code in targets[1:])
    with pytest.raises(deepl.DeepLException, match="'JA' is not a target language"):
        client.translate_text(BREAD, target_lang="JA")
    with pytest.raises(deepl.AuthorizationException):
        deepl.DeepLClient("wrong", server_url=server.url).translate_text(BREAD, target_lang="DE")


def test_requests_shaped_like_weblates_for_libretranslate(server):
    assert {"en", "de"} <= {language["code"] for language in server.get("/languages")}
    texts = [*KNOWN, *(f"She bought [X{number}X] and [X99X]." for number in range(20 - len(KNOWN)))]
    found = server.translate(texts, api_key=KEY)["translatedText"]
    assert found[: len(KNOWN)] == list(KNOWN.values())
    assert [(text.count(f"[X{n}X]"), text.count("[X99X]")) for n, text in enumerate(found[len(KNOWN) :])] == [
        (1, 1)
    ] * 13


def test_requests_shaped_like_weblates_for_deepl(server):
    headers = {"Authorization": f"DeepL-Auth-Key {KEY}"}
    listed = server.get("/v3/languages?resource=translate_text", headers=headers)
    usable = [(one["lang"], one["usable_as_source"], one["usable_as_target"]) for one in listed]
    assert usable == [("de", False, True), ("en", True, False)]
    assert server.get("/v3/languages?resource=glossary", headers=headers) == listed
    assert server.get("/v3/languages?resource=write", headers=headers) == []
    pairs = server.get("/v2/glossary-language-pairs", headers=headers)  # Weblate 5 asks this instead.
    assert pairs == {"supported_languages": [{"source_lang": "en", "target_lang": "de"}]}
    dictionary = {"source_lang": "en", "target_lang": "de", "entries": "milk\tMilch", "entries_format": "tsv"}
    server.post(
        "/v3/glossaries", 201, json={"name": "weblate:1:EN:DE:0", "dictionaries": [dictionary]}, headers=headers
    )
    [glossary] = server.get("/v3/glossaries", headers=headers)["glossaries"]
    texts = ['<x id="0"></x>She bought bread.<x id="20"></x>', 'Anna&#x27;s <x id="12"></x> &amp; <x id="19"></x>']
    asked = {"text": texts, "source_lang": "EN", "target_lang": "DE", "formality": "default"}
    asked |= {"glossary_id": glossary["glossary_id"], "model_type": "prefer_quality_optimized"}
    found = server.post("/v2/translate", json=asked | {"tag_handling": "xml", "ignore_tags": ["x"]}, headers=headers)
    first, second = (one["text"] for one in found["translations"])
    assert first == f'<x id="0"></x>{BROT}<x id="20"></x>'
    assert second.count('<x id="12"></x>') == second.count('<x id="19"></x>') == 1


@pytest.mark.slow
@pytest.mark.skipif(not WEBLATE_PYTHON, reason="needs NMT_WEBLATE_PYTHON, a Python that has weblate[postgres]")
def test_weblates_own_classes_translate_and_keep_a_glossary_up_to_date(server):
    command = [WEBLATE_PYTHON, Path(__file__).with_name("weblate_client.py"), server.url, KEY, BREAD]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    libretranslate, plain, with_glossary, with_edited_glossary = json.loads(done.stdout)
    assert libretranslate == plain == BROT and "Suppe" in with_glossary and "Milch" in with_edited_glossary
    assert len(server.get("/v3/glossaries", params={"api_key": KEY})["glossaries"]) == 1


@pytest.mark.slow
def test_schemathesis_finds_no_server_error_and_no_reply_outside_the_schema(server):
    """Its schema is told the served languages, or nearly every request would end at that check. It tries others too."""
    schema = server.get("/openapi.json")
    valid = {"source": ["en", "auto"], "target": ["de"], "source_lang": ["EN"], "target_lang": ["DE"]}
    valid |= {
        "glossary_id": [""],
        "glossary_ids": [""],
        "output_format": [""],
        "column": [""],
        "filename": [f"a.{kind}" for kind in ("txt", "html", "md", "po", "xlf", "srt", "json", "yml", "properties")],
    }
    for route in (routes := ["/translate", "/v2/translate", "/translate_file", "/v2/document", "/detect"]):
        for body in schema["paths"][route]["post"]["requestBody"]["content"].values():
            for name in valid.keys() & body["schema"]["properties"].keys():
                body["schema"]["properties"][name] = {"type": "string", "enum": valid[name]}
            if "filename" in body["schema"]["properties"]:  # Otherwise the file is sent as `file.png`.
                body["schema"]["required"].append("filename")
    Path("schema.json").write_text(json.dumps(schema))

    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = [Path(sys.executable).with_name("schemathesis"), "run", "schema.json", "--url", server.url]
    command += ["--checks", checks, "--header", f"Authorization: Bearer {KEY}", "--phases", "coverage,fuzzing"]
    command += ["--max-examples", "40", "--seed", "0", "--generation-database", "none", "--max-redirects", "0"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    for route in routes:
        assert all(server.metric("nmt_request_seconds_count", route=route, status=s) for s in ("200", "400")), route
    assert server.metric("nmt_request_seconds_count", status="500") == 0
