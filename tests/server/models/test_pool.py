"""A real server with models on demand, from a registry on loopback."""

import itertools
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import reduce
from pathlib import Path

import pytest

from nmt.families.mozilla.registry import Registry
from nmt.server.models.loaded import LoadedModel, ModelOnDemand
from nmt.server.workers import JobMessage, WorkerProcess
from nmt.translating.translator import Translator
from tests.families.mozilla_mirror import LISTING
from tests.server.helpers import BREAD, BROT, MODEL, PATIENCE, answer, serving, until

LISTED = ["de", "fr", "es"]
TEXT = "Der Frosch springt"
PADDING = "\n" * 6000  # This sends a text to a worker process.
DE_FR, DE_EN, EN_FR = ({"source": pair[:2], "target": pair[2:]} for pair in ("defr", "deen", "enfr"))


@pytest.fixture
def start(mirror):
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(serving([], languages=LISTED, mirror=mirror.url, **options))


@pytest.fixture
def one_route(mirror):
    """A limit that has room for two models, and no more."""
    size = mirror.models["de-en"][0]["files"]["model"]["uncompressedSize"]
    return 2 * ModelOnDemand("", size, "int8", None, None).estimate()


def translator(mirror, source, target):
    """One that has nothing of the server's. Ask it last, since it fills the cache."""
    registry = Registry(mirror.url)
    return reduce(Translator.chain, [Translator(registry.open(model)) for model in registry.route(source, target)])


def translated(server, text, pair, **fields):
    return server.translate(text, **pair, **fields)["translatedText"]


def downloads(mirror):
    return sorted(path.split("/")[1] for path in mirror.requests if "/model." in path)


def test_a_pair_goes_through_english_in_both_protocols_and_in_worker_processes(start, mirror):
    server = start()
    found = [
        translated(server, TEXT, DE_FR),
        translated(server, f"<p>{TEXT}</p>", DE_FR, format="html")[3:-4],
        translated(server, TEXT + PADDING, DE_FR).strip(),
        server.download(server.upload("a.txt", TEXT, **DE_FR)).content.decode(),
        server.post("/v2/translate", data={"text": TEXT, "target_lang": "FR"})["translations"][0]["text"],
    ]
    assert downloads(mirror) == ["de-en", "en-fr"]
    assert (server.metric("nmt_model_loads_total"), server.metric("nmt_loaded_models")) == (2, 2)
    assert server.metric("nmt_characters_total", **DE_FR) > len(PADDING)

    [[best]] = translator(mirror, "de", "fr").search([TEXT], align=True)
    assert found == [best.text] * 5 and best.text != translated(server, TEXT, DE_EN)
    detailed = server.translate(TEXT, **DE_FR, alignment=True, alternatives=2)
    assert (detailed["translatedText"], list(map(tuple, detailed["alignment"]))) == (best.text, best.alignment)
    assert len({best.text, *detailed["alternatives"]}) == 3


def test_a_pair_through_english_has_its_own_glossary_memory_and_corrections(start, mirror):
    Path("terms.tsv").write_text("de\tfr\nFrosch\tquiet teacher\n")
    Path("memory.tsv").write_text("de\tfr\nHallo Welt\tBonjour le monde\n")
    server = start(glossary=["de:fr=terms.tsv"], memory=["de:fr=memory.tsv"], corrections="fixes.jsonl")
    server.suggest("mein Lehrer las", "mon professeur lisait", **DE_FR)
    reference = translator(mirror, "de", "fr")
    [with_terms] = reference.translate([TEXT], glossary="terms.tsv")
    assert [with_terms] != reference.translate([TEXT])
    for padding in "", PADDING:
        assert translated(server, TEXT + padding, DE_FR).strip() == with_terms
        assert translated(server, "Hallo Welt" + padding, DE_FR).strip() == "Bonjour le monde"
        assert translated(server, "mein Lehrer las" + padding, DE_FR).strip() == "mon professeur lisait"
        assert "professeur" not in translated(server, "mein Lehrer las" + padding, DE_EN)


def test_a_worker_process_keeps_the_latest_profiles_and_is_sent_the_others_again(start, monkeypatch):
    sent, exchange = [], WorkerProcess._exchange

    def note(self, message):
        if isinstance(message, JobMessage):
            sent.append((len(message.profiles), sum(map(bool, message.profiles.values()))))
        return exchange(self, message)

    monkeypatch.setattr(WorkerProcess, "_exchange", note)
    server = start()
    for source, target in ("de", "fr"), ("fr", "de"), ("es", "de"), ("de", "fr"), ("en", "fr"):
        pair = {"source": source, "target": target}
        assert translated(server, TEXT + PADDING, pair).strip() == translated(server, TEXT, pair)
    assert sent == [(2, 2), (4, 2), (4, 1), (4, 1), (4, 0)]


@pytest.mark.slow
def test_torch_serves_models_on_demand_too(start, mirror):
    found = translated(start(precision="float32"), TEXT, DE_FR)
    assert [found] == Translator.load(**DE_FR, mirror=mirror.url, precision="float32").translate([TEXT])


def test_a_model_of_ones_own_comes_first_and_is_no_leg(serve, mirror):
    server = serve(MODEL, languages=["de", "fr"], mirror=mirror.url)
    assert server.translate(BREAD)["translatedText"] == BROT and downloads(mirror) == []
    translated(server, TEXT, {"source": "fr", "target": "de"})
    assert downloads(mirror) == ["en-de", "fr-en"] and server.metric("nmt_loaded_models") == 3


def test_a_model_for_three_languages_takes_a_memory_in_the_code_of_one(mirror):
    mirror.add("hbs-en")
    Path("memory.tsv").write_text("sr\thr\ten\nZdravo\tBok\tHi there\n")
    with serving([], languages=["hr", "de"], mirror=mirror.url, memory=["hr:en=memory.tsv"]) as server:
        assert translated(server, "Bok", {"source": "hr", "target": "en"}) == "Hi there"
        assert translated(server, "Bok", {"source": "hr", "target": "de"})


def test_a_client_cannot_have_anything_fetched_that_is_not_listed(start, mirror):
    server = start()
    targets = {language["code"]: language["targets"] for language in server.get("/languages")}
    assert targets == {"de": ["en", "fr"], "en": ["de", "fr"], "es": ["de", "en", "fr"], "fr": ["de", "en"]}
    assert server.get("/frontend/settings")["language"]["source"]["code"] == "en"
    assert "'nl' is not a target language here" in server.translate(TEXT, 400, target="nl")["error"]
    assert "'es' is not a target language here" in server.translate(TEXT, 400, target="es")["error"]
    server.upload("a.txt", TEXT, 400, target="nl")
    assert mirror.requests == [LISTING]


def test_with_everything_cached_it_starts_and_works_without_asking_the_host(mirror):
    def translate_all():
        with serving([], languages=["de"], mirror=mirror.url) as server:
            return [server.translate(TEXT), server.translate(TEXT, **DE_EN)]

    online = translate_all()
    mirror.requests.clear()
    assert translate_all() == online and mirror.requests == []
    mirror.stop()
    assert translate_all() == online


def test_offline_the_cached_pairs_work_and_the_others_get_503(start, mirror, monkeypatch):
    monkeypatch.setattr("nmt.system.downloading._MAX_FRUITLESS_ATTEMPTS", 1)
    [expected] = translator(mirror, "de", "en").translate([TEXT])
    mirror.stop()
    server = start()
    assert "could not get its model for en to fr" in server.translate(TEXT, 503, **DE_FR)["error"]
    assert translated(server, TEXT, DE_EN) == expected


@pytest.mark.parametrize("fault", ["missing", "html", "checksum"])
def test_a_failed_download_is_the_operators_matter_and_is_tried_again_after_a_pause(
    start, mirror, fault, caplog, monkeypatch
):
    now = [0]
    monkeypatch.setattr("nmt.server.models.pool.monotonic", lambda: now[0])
    monkeypatch.setattr("nmt.system.downloading._MAX_FRUITLESS_ATTEMPTS", 1)
    path = mirror.path("en-fr")
    whole = mirror.files.pop(path)
    if fault != "missing":
        mirror.files[path] = b"<html>" if fault == "html" else mirror.files[mirror.path("en-nl")]
    server = start()

    message = "The server could not get its model for en to fr, and its log says why. Try again later."
    assert server.translate(TEXT, 503, **DE_FR) == {"error": message}
    asked = len(mirror.requests)
    assert server.upload("a.txt", TEXT, 503, **DE_FR) == {"error": message}
    assert server.post("/v2/translate", 503, data={"text": TEXT, "target_lang": "FR"}) == {"message": message}
    [logged] = [record.getMessage() for record in caplog.records if record.levelname == "ERROR"]
    assert path in logged and {"missing": "404", "html": "gzip", "checksum": "SHA-256"}[fault] in logged
    assert len(mirror.requests) == asked and translated(server, TEXT, DE_EN)

    now[0] += 11
    server.translate(TEXT, 503, **DE_FR)
    mirror.files[path] = whole
    now[0] += 11
    server.translate(TEXT, 503, **DE_FR)
    now[0] += 11
    assert [translated(server, TEXT, DE_FR)] == translator(mirror, "de", "fr").translate([TEXT])
    assert server.metric("nmt_model_failures_total") == 2


def test_a_stalled_download_holds_up_no_other_pair_and_all_who_wait_share_it(start, mirror):
    server = start(max_queue=2)
    mirror.fail("model.enfr", "stall")
    waiting = [server.begin({"q": TEXT + padding} | EN_FR) for padding in ["", PADDING, *[""] * 6]]
    leaving = server.begin({"q": TEXT} | EN_FR)
    until(lambda: server.metric("nmt_waiting_requests") == 9)
    leaving.close()
    assert translated(server, TEXT + PADDING, DE_EN).strip() == translated(server, TEXT, DE_EN)
    mirror.resume.set()
    texts = {reply["translatedText"].strip() for _, reply in map(answer, waiting)}
    assert downloads(mirror) == ["de-en", "en-fr"] and server.metric("nmt_model_loads_total") == 2
    assert list(texts) == translator(mirror, "en", "fr").translate([TEXT])


def test_a_short_request_gives_up_on_a_download_that_goes_on(start, mirror):
    server = start(wait_seconds=0.05)
    mirror.fail("model.enfr", "stall")
    assert "en to fr is still being downloaded" in server.translate(TEXT, 503, **EN_FR)["error"]
    file = server.begin({"q": TEXT + PADDING} | EN_FR)
    mirror.resume.set()
    assert answer(file)[0] == 200 and downloads(mirror) == ["en-fr"]


def test_a_load_that_is_slow_and_then_fails_costs_no_other_pair_anything(start, monkeypatch, caplog):
    real_open, may_fail = Registry.open, threading.Event()

    def open_model(self, model):
        if model.target == "fr" and not may_fail.is_set():
            assert may_fail.wait(PATIENCE)
            raise OSError("/secret/path")
        return real_open(self, model)

    monkeypatch.setattr(Registry, "open", open_model)
    server = start(max_queue=1, retry_seconds=0)
    waiting = [server.begin({"q": TEXT} | DE_FR) for _ in range(3)]
    until(lambda: server.metric("nmt_waiting_requests") == 3 and server.metric("nmt_loaded_models") == 1)
    assert translated(server, TEXT, DE_EN)
    may_fail.set()
    for status, reply in map(answer, waiting):
        assert status == 503 and "secret" not in reply["error"]
    assert "/secret/path" in caplog.text and translated(server, TEXT, DE_FR)


def test_concurrent_clients_get_right_answers_within_a_small_limit_and_unloaded_models_are_freed(
    start, mirror, one_route, monkeypatch
):
    alive, counts, real_init = weakref.WeakSet(), [], LoadedModel.__init__

    def init(self, translator, *arguments):
        alive.update([translator.engine, translator.vocabulary])
        counts.append(len(alive) // 2)
        real_init(self, translator, *arguments)

    threads_before = set(threading.enumerate())
    monkeypatch.setattr(LoadedModel, "__init__", init)
    server = start(max_model_memory=one_route)
    pairs = [pair for pair in itertools.permutations(["de", "fr", "es", "en"], 2) if pair[1] != "es"]

    def ask(number):
        source, target = pairs[number % len(pairs)]
        text = TEXT + PADDING if number == len(pairs) else TEXT
        return translated(server, text, {"source": source, "target": target}).strip()

    with ThreadPoolExecutor(8) as clients:
        found = list(clients.map(ask, range(3 * len(pairs))))
    assert found == [translator(mirror, *pair).translate([TEXT])[0] for pair in pairs] * 3
    assert len(downloads(mirror)) == 5 < server.metric("nmt_model_loads_total")
    assert 0 < server.metric("nmt_model_bytes") <= one_route
    loaded = server.metric("nmt_loaded_models")
    until(lambda: len(alive) == 2 * loaded)
    assert sum(thread.name == "nmt-batch" for thread in set(threading.enumerate()) - threads_before) == 2 * loaded
    assert max(counts) < 5


def test_a_leg_shares_its_models_batch_with_a_direct_request_which_keeps_the_model_loaded(start, model, one_route):
    server = start(max_model_memory=one_route)
    expected = [translated(server, f"{TEXT} 1", DE_FR), translated(server, f"{TEXT} 2", DE_EN)]
    model.hold()
    through = server.begin({"q": f"{TEXT} 1"} | DE_FR)
    model.until_step(1)
    direct = server.begin({"q": f"{TEXT} 2"} | DE_EN)
    server.until_accepted(2)
    other = server.begin({"q": TEXT, "source": "fr", "target": "de"})
    until(lambda: server.metric("nmt_waiting_requests") == 1)
    while 2 not in model.steps:
        steps = len(model.steps)
        model.passes.release()
        model.until_step(steps + 1)
    assert server.metric("nmt_model_loads_total") == 2
    model.release()
    assert [answer(sent)[1]["translatedText"] for sent in (through, direct)] == expected
    assert answer(other)[0] == 200
