"""Shared batches, fairness and limits. The model is held up, so that nothing here depends on timing."""

import asyncio
import random
from concurrent.futures import ThreadPoolExecutor
from itertools import islice, permutations
from pathlib import Path

import pytest

import nmt
from nmt.engines.compiled.batch import CompiledBatch
from nmt.server.batching import Batcher
from nmt.server.glossaries import GlossaryStore
from nmt.server.limits import Limits
from nmt.server.pairs import LanguagePairs
from nmt.server.service import Languages, TranslationService
from nmt.server.texts import TextOptions
from tests.server.helpers import ANNA, BREAD, BROT, KNOWN, MODEL, PAIR, PATIENCE, answer, until

WORDS = "bread", "soup", "is", "the", "and", "Anna", "hungry"
LONG = [f"She bought {' '.join(words)}." for words in islice(permutations(WORDS, 4), 800)]
DOCUMENTS = {
    "lines": {"q": "\n".join(LONG)},
    "one line": {"q": " ".join(LONG)},
    "html": {"q": "<p>".join(LONG), "format": "html"},
}


@pytest.fixture
def queued(monkeypatch):
    """The sentences that have reached the model's queue."""
    sentences, submit = [], Batcher.submit
    monkeypatch.setattr(Batcher, "submit", lambda *given: (submit(*given), sentences.extend(given[2]))[0])
    return sentences


def test_requests_join_the_running_batch_at_its_next_step(server, model, queued):
    model.hold()
    first = server.begin({"q": BREAD})
    model.until_step(1)
    others = [server.begin({"q": source}) for source in KNOWN]
    until(lambda: len(queued) == 1 + len(KNOWN))
    model.release()
    assert list(map(answer, [first, *others])) == [(200, {"translatedText": text}) for text in (BROT, *KNOWN.values())]
    assert model.steps[:2] == [1, 1 + len(KNOWN)]


@pytest.mark.parametrize("kind", DOCUMENTS)
def test_a_sentence_passes_a_document_and_a_client_that_leaves_ends_its_work(server, model, kind):
    model.hold()
    with server.begin(DOCUMENTS[kind]):
        model.until_step(1)
        model.free.set()  # Only the step of the document's batch is still held.
        assert server.translate(BREAD) == {"translatedText": BROT}
        assert model.steps[0] == 16 and set(model.steps[1:]) == {1}
    server.until_accepted(0)
    model.release()
    assert server.translate(f"{BREAD}\n" * 30) == {"translatedText": f"{BROT}\n" * 30}
    assert sum(model.steps) < 2 * len(LONG)  # Each of its sentences would have taken more steps than two.
    assert server.metric("nmt_request_seconds_count", route="/translate", status="499") == 1


def test_a_paragraph_joins_a_documents_batch_at_its_next_step(server, model, queued):
    model.hold()
    with server.begin(DOCUMENTS["lines"]):
        model.until_step(1)
        until(lambda: queued)
        queued.clear()
        paragraph = server.begin({"q": f"{BREAD}\n" * 30})
        until(lambda: len(queued) == 1)
        model.passes.release(30)
        assert answer(paragraph) == (200, {"translatedText": f"{BROT}\n" * 30})
        assert model.steps[1] == model.steps[0] + 1


def test_long_texts_hold_up_no_detection_no_small_file_and_no_sentence_with_a_glossary(server, model):
    entries = "\n".join(f"word{number}\tWort" for number in range(5000))
    glossary = server.post(
        "/v2/glossaries", 201, json={"name": "a", "entries": entries, "source_lang": "en", "target_lang": "de"}
    )
    model.hold()
    long = [server.begin(DOCUMENTS["html"]) for _ in range(5)]
    server.until_accepted(5)
    model.until_step(1)
    model.free.set()  # Only the step of their batch is still held.
    asked = {"text": BREAD, "source_lang": "EN", "target_lang": "DE", "glossary_id": glossary["glossary_id"]}
    assert server.post("/v2/translate", json=asked)["translations"][0]["text"] == BROT
    assert server.post("/detect", data={"q": f"{BREAD} " * 400})[0]["language"] == "en"
    assert server.download(server.upload("a.txt", "12")).text == "12"
    for connection in long:
        connection.close()


def test_a_sentence_is_not_held_up_by_a_costly_text_in_its_group(model, monkeypatch):
    monkeypatch.setattr("nmt.server.scheduling._QUICK_TOKENS", 20)
    pairs = LanguagePairs.load([MODEL], "cpu", "auto", 1)

    async def main():
        service = TranslationService(pairs, Limits(), GlossaryStore(Path("none")), threads=1)
        languages, options = Languages("en", "de"), TextOptions()
        model.hold()
        document = asyncio.ensure_future(service.translate_texts(LONG[:30], languages, options))
        await asyncio.to_thread(model.until_step, 1)
        model.free.set()  # Only the step of the document's batch is still held.
        texts = " ".join(LONG[30:37]), BREAD
        costly, sentence = (
            asyncio.ensure_future(service.translate_texts([text], languages, options)) for text in texts
        )
        [(result, _)] = await asyncio.wait_for(sentence, PATIENCE / 2)
        assert result.text == BROT and not costly.done()
        model.release()
        await asyncio.gather(document, costly)
        service.scheduler.close()

    asyncio.run(main())


def test_a_burst_waits_for_room(serve, model):
    server = serve(max_queue=4)
    model.hold()
    burst = [server.begin({"q": BREAD}) for _ in range(80)]
    until(lambda: server.metric("nmt_waiting_requests") == 76)
    model.release()
    assert list(map(answer, burst)) == [(200, {"translatedText": BROT})] * 80


def test_only_so_many_wait_that_connections_stay_free(serve, model):
    server = serve(max_queue=1, min_connections=20, wait_seconds=10 * PATIENCE)
    model.hold()
    burst = [server.begin({"q": BREAD}) for _ in range(12)]
    until(lambda: server.metric("nmt_waiting_requests") == 11)
    server.translate(BREAD, 429)
    burst.pop().close()
    until(lambda: server.metric("nmt_waiting_requests") == 10)
    model.release()
    assert [answer(connection)[0] for connection in burst] == [200] * 11


@pytest.mark.parametrize("precision", ["auto", "float32"])
def test_each_gets_the_librarys_result_whatever_else_is_in_flight(serve, precision):
    server, translator = serve(workers=2, precision=precision), nmt.Translator.load(MODEL, precision=precision)
    choose, words = random.Random(0), [*" ".join(KNOWN).split(), "%s", "<i>soup</i>"]
    texts = [" ".join(choose.choices(words, k=count)) for count in [2, 5, 9] * 8 + [150] * 2]
    choose.shuffle(texts)
    extras = [choose.choice([{}, {}, {"alternatives": 2}, {"alignment": True}]) for _ in texts]
    expected = [translator.translate([text], protect=True, paragraphs=True)[0] for text in texts]
    with ThreadPoolExecutor(12) as clients:
        found = clients.map(lambda text, extra: server.translate(text, **extra)["translatedText"], texts, extras)
        assert list(found) == expected


def test_a_failure_reaches_only_its_own_request_and_the_log_holds_no_text(server, model, queued, monkeypatch, caplog):
    add, vocabulary, sick = CompiledBatch.add, nmt.Translator.load(MODEL).vocabulary, "Is John sick?"

    def failing(self, requests, settings):
        if any("John" in vocabulary.decode([request.source])[0] for request in requests.values()):
            raise ValueError(f"Cannot do {sick}")
        add(self, requests, settings)

    monkeypatch.setattr(CompiledBatch, "add", failing)
    model.hold()
    sent = [server.begin({"q": BREAD})]
    model.until_step(1)
    sent += [server.begin({"q": text}) for text in (ANNA, sick, BREAD)]
    until(lambda: len(queued) == 4)
    model.release()
    assert [answer(connection)[0] for connection in sent] == [200, 200, 500, 200]
    assert "ValueError" in caplog.text and "John" not in caplog.text


def test_a_full_queue_refuses_after_a_wait_stays_healthy_and_recovers(serve, model):
    server = serve(max_queue=2, wait_seconds=0.05)
    model.hold()
    accepted = [server.begin({"q": BREAD}) for _ in range(2)]
    server.until_accepted(2)
    refused = server.ask("POST", "/translate", 429, json={"q": BREAD} | PAIR)
    assert refused.headers["Retry-After"] == "1" and "busy" in refused.json()["error"]
    assert (
        "busy"
        in server.post("/v2/translate", 429, data={"text": "a", "source_lang": "en", "target_lang": "de"})["message"]
    )
    assert server.get("/health") == {"status": "ok"}
    server.ask("HEAD", "/health")
    model.release()
    assert [answer(connection)[0] for connection in accepted] == [200, 200]
    assert server.translate(BREAD) == {"translatedText": BROT}
    assert [server.metric("nmt_request_seconds_count", route="/translate", status=s) for s in ("200", "429")] == [3, 1]
    assert server.metric("nmt_characters_total", **PAIR) == 3 * len(BREAD)
    assert 3 <= server.metric("nmt_batch_sentences_sum") <= 4  # The second may find the first in its batch.
    server.get("/secret", 404)
    assert "secret" not in server.ask("GET", "/metrics").text


def test_characters_and_texts_are_limited(serve):
    server = serve(max_characters=20, max_texts=2)
    server.translate(["a" * 10, "b" * 10])
    assert "21 characters, and the limit is 20" in server.translate(["a" * 10, "b" * 11], 400)["error"]
    assert "3 texts, and the limit is 2" in server.translate(["a"] * 3, 400)["error"]
    assert "3 texts" in server.post("/v2/translate", 400, data={"text": ["a"] * 3, "target_lang": "DE"})["message"]
    assert "21 characters" in server.post("/detect", 400, data={"q": "a" * 21})["error"]


def test_files_expire_and_the_oldest_give_way(serve):
    server = serve(max_bytes=5000, min_buffer_bytes=0)  # Half of this budget holds two files.
    replies = [server.upload("a.txt", BREAD) for _ in range(3)]
    server.download(replies[0], 404)
    assert [server.download(reply).text for reply in replies[1:]] == [BROT] * 2
    server = serve(download_seconds=0)
    reply = server.upload("a.txt", BREAD)
    assert "expired" in server.download(reply, 404).json()["error"]
