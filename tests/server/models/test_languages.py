"""Which pairs a list of languages gives, and what the command says of them."""

import re
import signal
import subprocess
import sys

import pytest

from nmt.errors import NmtError
from nmt.families.mozilla.registry import Registry
from nmt.server import running
from nmt.server.models.released import find_routes
from tests.families.mozilla_mirror import LISTING
from tests.server.helpers import MODEL, PATIENCE, Server


def routes(mirror, *names):
    found = find_routes(Registry(mirror.url), names)
    return {"-".join(codes): " ".join("-".join(model.pair) for model in route) for codes, route in found.items()}


def test_english_is_always_served_and_a_language_goes_the_ways_that_it_has_models_for(mirror):
    assert list(routes(mirror, "German")) == ["en-de", "de-en"]
    assert list(routes(mirror, "de-AT", "EN", "de")) == ["de-en", "en-de"]
    assert routes(mirror, "es", "it") == {"en-it": "en-it", "es-en": "es-en", "es-it": "es-en en-it"}
    assert len(routes(mirror, "all")) == 4 * 5 - 3


def test_a_model_for_three_languages_is_served_under_their_codes_and_scripts_stay_apart(mirror):
    for pair in "hbs-en", "en-hr", "en-zh", "en-zh_hant":
        mirror.add(pair)
    assert routes(mirror, "hr") == {"en-hr": "en-hr", "hr-en": "hbs-en"}
    assert routes(mirror, "zh-TW", "zh") == {"en-zh-Hant": "en-zh-Hant", "en-zh": "en-zh"}
    assert {pair for pair, route in routes(mirror, "all").items() if route == "hbs-en"} == {"bs-en", "hr-en", "sr-en"}


def test_a_language_that_was_released_after_the_others_were_cached_is_found(mirror):
    registry = Registry(mirror.url)
    for [model] in find_routes(registry, ["de"]).values():
        registry.fetch(model)
    with pytest.raises(NmtError, match="has pl, for which"):
        routes(mirror, "de", "pl")
    mirror.add("pl-en")
    assert routes(mirror, "de", "pl")["pl-de"] == "pl-en en-de"


def test_the_command_names_its_models_and_fetches_none_yet(cli, mirror, monkeypatch):
    monkeypatch.setattr(running, "run", lambda *_: None)
    said = cli(
        "serve", "--port", 0, "--mirror", mirror.url, "--model", MODEL, "--languages", "de,", "--languages", " it"
    )
    assert re.sub(r"\d+ kB", "SIZE", said.err).splitlines() == [
        "Using Firefox's models, under the licence MPL-2.0: de to en (tiny), en to it (tiny).",
        "Pairs that have no model of their own go through English.",
        "Not cached yet: 2 of them, SIZE. Each is fetched when a request first needs it.",
        "No model translates from Italian (it).",
        "Translating en to de, en to it, de to en, de to it.",
    ]
    assert mirror.requests == [LISTING]


def test_mistakes_get_one_message(cli, mirror, monkeypatch):
    def refusal(*flags):
        return cli("serve", "--port", 0, "--mirror", mirror.url, *flags, status=1).err

    monkeypatch.setattr(running, "run", lambda *_: pytest.fail("it started"))
    mirror.fail(LISTING, 404)
    assert "Could not download" in refusal("--languages", "de")
    for name in "xx", "../de", "de;fr", "de-Cyrl":
        unknown = f"has {name}, for which Firefox has released no model. Give all, or some of: de, en, es, fr, it, nl."
        assert unknown in refusal("--languages", f"de,{name}")
    assert "looks like a pair and not like a language. Give de,fr" in refusal("--languages", "de-fr")
    assert "Name a language besides English." in refusal("--languages", "en")
    assert "--languages is empty" in refusal("--languages", ",")
    assert "--mirror is only for" in refusal("--model", MODEL)
    for size in "much", "-1GB", "1e400":
        assert "is not a size" in refusal("--languages", "de", f"--max-model-memory={size}")
    assert "none.tsv: No such file" in refusal("--languages", "de,fr", "--glossary", "de:fr=none.tsv")

    too_little = refusal("--languages", "de,fr", "--max-model-memory", "50MB")
    [enough] = re.findall(r"too little to translate de to fr. Give at least (\d+MB).", too_little)
    monkeypatch.setattr(running, "run", lambda *_: None)
    cli("serve", "--port", 0, "--mirror", mirror.url, "--languages", "de,fr", "--max-model-memory", enough)


def test_the_log_tells_of_a_download_and_stopping_does_not_wait_for_one_that_has_stalled(mirror):
    command = [sys.executable, "-m", "nmt", "serve", "--port", "0", "--languages", "de", "--mirror", mirror.url]
    mirror.fail("model.ende", "stall")
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            port = next(line for line in process.stderr if line.startswith("Listening")).rpartition(":")[2]
            with Server(int(port)).begin({"q": "Hello"}):
                assert mirror.stalled.wait(PATIENCE)
            process.send_signal(signal.SIGTERM)
            assert process.wait(PATIENCE) == 0
            assert re.fullmatch(r"Downloading en to de \(tiny\), .*\n", process.stderr.read())
        finally:
            process.kill()
