"""DeepL's routes for documents."""

import io
from pathlib import Path

import deepl
import pytest

from tests.server.helpers import ANNA, BREAD, BROT, HUNGRIG, until


def upload(server, name="a.txt", content=BREAD, status=200, **fields):
    return server.post("/v2/document", status, data={"target_lang": "DE"} | fields, files={"file": (name, content)})


def ask(server, handle, suffix="", status=200):
    path = f"/v2/document/{handle['document_id']}{suffix}"
    return server.ask("POST", path, status, data={"document_key": handle["document_key"]})


def test_the_deepl_package_translates_a_document_with_a_glossary_and_reads_the_usage(serve):
    client = deepl.DeepLClient("sesame", server_url=serve(key="sesame").url)
    Path("a.md").write_text(f"# {ANNA}\n\n{BREAD}\n")
    status = client.translate_document_from_filepath("a.md", "a.de.markdown", target_lang="DE")
    assert Path("a.de.markdown").read_text() == f"# {HUNGRIG}\n\n{BROT}\n"
    usage = client.get_usage()
    assert status.billed_characters == usage.character.count == len(ANNA + BREAD) and not usage.any_limit_reached

    glossary, out = client.create_glossary("food", "EN", "DE", {"bread": "Suppe"}), io.BytesIO()
    client.translate_document(BREAD, out, filename="a.txt", source_lang="EN", target_lang="DE", glossary=glossary)
    assert b"Suppe" in out.getvalue()
    with pytest.raises(deepl.DocumentTranslationException, match=r"bad\.xlf"):
        client.translate_document("<xliff><a>", out, filename="bad.xlf", target_lang="DE")


def test_a_document_is_pending_until_it_is_done_and_needs_its_key(server, model):
    model.hold()
    handle = upload(server)
    assert ask(server, handle).json()["status"] == "translating"
    assert "not translated yet" in ask(server, handle, "/result", 503).text
    assert server.metric("nmt_buffered_bytes") == len(BREAD)
    model.release()
    until(lambda: ask(server, handle).json()["status"] == "done")
    assert [ask(server, handle, "/result").text for _ in range(2)] == [BROT] * 2
    for suffix in "", "/result":
        ask(server, handle | {"document_key": "schlüssel"}, suffix, 404)


def test_what_can_be_refused_at_once_is(server):
    assert "of a kind that is not translated" in upload(server, "a.pdf", status=400)["message"]
    for name, value in ("output_format", "html"), ("formality", "less"), ("style_id", "1"):
        assert name in upload(server, status=400, **{name: value})["message"]
    assert "'JA' is not a target" in upload(server, status=400, target_lang="JA")["message"]


def test_pending_documents_are_limited_and_one_that_nobody_asks_for_is_dropped(serve, model):
    server = serve(max_queue=1, wait_seconds=0)
    model.hold()
    upload(server)
    assert "busy" in upload(server, status=429)["message"]

    server = serve(download_seconds=0.2)
    handle = upload(server)
    until(lambda: server.metric("nmt_buffered_bytes") == server.metric("nmt_queue_requests") == 0)
    ask(server, handle, status=404)
