"""Shared batches, fairness and limits. The model is held up, so that nothing here depends on timing."""

import random
from concurrent.futures import ThreadPoolExecutor
from itertools import islice, permutations

import pytest

import nmt
from nmt.engines.generator import Generator
from tests.server.helpers import ANNA, BREAD, BROT, KNOWN, MODEL, PAIR, answer

WORDS = "bread", "soup", "is", "the", "and", "Anna", "hungry"
LONG = [f"She bought {' '.join(words)}." for words in islice(permutations(WORDS, 4), 800)]
DOCUMENTS = {
    "lines": {"q": "\n".join(LONG)},
    "one line": {"q": " ".join(LONG)},
    "html": {"q": "<p>".join(LONG), "format": "html"},
}


def test_requests_that_wait_together_share_a_batch(server, model):
    model.hold()
    first = server.begin({"q": BREAD})
    model.until_batch(1)
    others = [server.begin({"q": source}) for source in KNOWN]
    server.until_accepted(1 + len(KNOWN))
    model.release()
    assert list(map(answer, [first, *others])) == [(200, {"translatedText": text}) for text in (BROT, *KNOWN.values())]
    assert model.batches == [1, len(KNOWN)]


@pytest.mark.parametrize("kind", DOCUMENTS)
def test_a_short_request_is_in_the_batch_after_a_documents_and_a_client_that_leaves_ends_its_work(server, model, kind):
    model.hold()
    with server.begin(DOCUMENTS[kind]):
        model.until_batch(1)
        short = server.begin({"q": BREAD})
        server.until_accepted(2)
        model.passes.release(2)
        assert answer(short) == (200, {"translatedText": BROT})
        model.until_batch(3)
    server.until_accepted(0)
    model.release()
    assert server.translate(BREAD) == {"translatedText": BROT}
    assert model.batches[1] < model.batches[0] / 2  # it did not have to share with a whole turn of the document
    assert model.batches[3:] == [1] and sum(model.batches) < len(LONG) / 2
    assert server.metric("nmt_request_seconds_count", route="/translate", status="499") == 1


def test_each_gets_the_librarys_result_whatever_else_is_in_flight(serve):
    server, translator, choose = serve(workers=2), nmt.Translator.load(MODEL), random.Random(0)
    words = [*" ".join(KNOWN).split(), "%s", "<i>soup</i>"]
    texts = [" ".join(choose.choices(words, k=count)) for count in [2, 5, 9] * 8 + [150] * 2]
    choose.shuffle(texts)
    extras = [choose.choice([{}, {}, {"alternatives": 2}, {"alignment": True}]) for _ in texts]
    expected = [translator.translate([text], protect=True, paragraphs=True)[0] for text in texts]
    with ThreadPoolExecutor(12) as clients:
        found = clients.map(lambda text, extra: server.translate(text, **extra)["translatedText"], texts, extras)
        assert list(found) == expected


def test_a_failure_reaches_only_its_own_request_and_the_log_holds_no_text(server, model, monkeypatch, caplog):
    search = Generator.search

    def failing(self, requests, settings):
        if any("John" in self.vocabulary.decode([request.source])[0] for request in requests):
            raise ValueError(f"Cannot do {sick}")
        return search(self, requests, settings)

    sick = "Is John sick?"
    monkeypatch.setattr(Generator, "search", failing)
    model.hold()
    sent = [server.begin({"q": BREAD})]
    model.until_batch(1)
    sent += [server.begin({"q": text}) for text in (ANNA, sick, BREAD)]
    server.until_accepted(4)
    model.release()
    assert [answer(connection)[0] for connection in sent] == [200, 200, 500, 200]
    assert "ValueError" in caplog.text and "John" not in caplog.text


def test_a_full_queue_refuses_at_once_stays_healthy_and_recovers(serve, model):
    server = serve(max_queue=2)
    model.hold()
    accepted = [server.begin({"q": BREAD}) for _ in range(2)]
    server.until_accepted(2)
    refused = server.ask("POST", "/translate", 429, json={"q": BREAD} | PAIR)
    assert refused.headers["Retry-After"] == "1" and "busy" in refused.json()["error"]
    assert (
        "busy"
        in server.post("/v2/translate", 429, data={"text": "a", "source_lang": "en", "target_lang": "de"})["message"]
    )
    server.upload("a.txt", BREAD, 429)
    assert server.get("/health") == {"status": "ok"}
    server.ask("HEAD", "/health")
    model.release()
    assert [answer(connection)[0] for connection in accepted] == [200, 200]
    assert server.translate(BREAD) == {"translatedText": BROT}
    assert [server.metric("nmt_request_seconds_count", route="/translate", status=s) for s in ("200", "429")] == [3, 1]
    assert server.metric("nmt_characters_total", **PAIR) == 3 * len(BREAD)
    assert server.metric("nmt_batch_sentences_sum") == 3
    server.get("/secret", 404)
    assert "secret" not in server.ask("GET", "/metrics").text


def test_a_large_body_is_refused_before_it_has_been_sent(serve):
    server = serve(max_bytes=1000)
    assert answer(server.begin(b"", 10**10)) == (
        413,
        {"error": "The request is larger than the limit of 1,000 bytes. Send it in parts."},
    )
    status, reply = answer(server.begin(b"3e9\r\n" + b" " * 1001 + b"\r\n", "chunked", "/v2/translate"))
    assert (status, list(reply)) == (413, ["message"])
    assert answer(server.begin(b'{"q": "a", "source": "en", "target": "de"}'.ljust(1000)))[0] == 200


def test_a_body_that_never_ends_is_given_up(serve):
    assert answer(serve(upload_seconds=0.05).begin(b"{", 100))[0] == 408


def test_characters_and_texts_are_limited(serve):
    server = serve(max_characters=20, max_texts=2)
    server.translate(["a" * 10, "b" * 10])
    assert "21 characters, and the limit is 20" in server.translate(["a" * 10, "b" * 11], 400)["error"]
    assert "3 texts, and the limit is 2" in server.translate(["a"] * 3, 400)["error"]
    assert "3 texts" in server.post("/v2/translate", 400, data={"text": ["a"] * 3, "target_lang": "DE"})["message"]
    assert "21 characters" in server.post("/detect", 400, data={"q": "a" * 21})["error"]


def test_files_expire_and_the_oldest_give_way(serve):
    server = serve(download_bytes=2500)
    replies = [server.upload("a.txt", BREAD) for _ in range(3)]
    server.download(replies[0], 404)
    assert [server.download(reply).text for reply in replies[1:]] == [BROT] * 2
    server = serve(download_seconds=0)
    reply = server.upload("a.txt", BREAD)
    assert "expired" in server.download(reply, 404).json()["error"]


def test_with_a_key_every_route_that_takes_text_or_returns_a_file_needs_it(serve):
    server = serve(key="sesame")
    routes = {(verb.upper(), path) for path, verbs in server.get("/openapi.json")["paths"].items() for verb in verbs}
    public = {("GET", path) for path in ("/languages", "/v2/languages", "/v3/languages", "/health")}
    assert public < routes and len(routes - public) == 5
    for way in {}, {"params": {"api_key": "sésame"}}, {"headers": {"Authorization": "Bearer sesam"}}:
        for verb, path in routes:
            server.ask(verb, path, 200 if (verb, path) in public else 403, **way)
    assert server.translate(BREAD, api_key="sesame") == {"translatedText": BROT}
    reply = server.upload("a.txt", BREAD, api_key="sesame")
    server.download(reply, 403)
    assert server.download(reply, headers={"Authorization": "Bearer sesame"}).text == BROT
