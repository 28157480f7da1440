"""Long requests, whose Python runs in worker processes."""

import asyncio
import gzip
import os
import re
import sys
from functools import partial
from pathlib import Path

import psutil
import pytest

import nmt
from nmt.server.errors import RequestError
from nmt.server.jobs import Job
from nmt.server.limits import Limits
from nmt.server.metrics import Metrics
from nmt.server.models.pool import ModelPool
from nmt.server.scheduling import PARAGRAPH_SIZE, Scheduler
from tests.families.pretrained import write_m2m
from tests.server.helpers import ANNA, BREAD, BROT, KNOWN, MODEL, until

ENDLESS = partial(re.fullmatch, "(a*)*b", "a" * 100)  # This holds the GIL, and no thread could be stopped in it.
PADDING = "\n" * PARAGRAPH_SIZE


def workers():
    children = psutil.Process().children()
    return [child for child in children if "nmt.server.worker_main" in child.cmdline()]


def in_scheduler(work, **limits):
    async def main():
        metrics = Metrics()
        scheduler = Scheduler(ModelPool([], {}, Limits(), 1, metrics), Limits(**limits), metrics)
        try:
            return await work(lambda function: scheduler.run(PARAGRAPH_SIZE + 1, Job(function)))
        finally:
            scheduler.close()

    return asyncio.run(main())


@pytest.mark.parametrize(
    ("function", "status", "message"),
    [
        (ENDLESS, 413, "takes longer"),
        pytest.param(
            partial(bytes, 3 << 30),
            413,
            "more memory",
            marks=pytest.mark.skipif(sys.platform != "linux", reason="Linux"),
        ),
        (partial(os._exit, 3), 500, "failed"),
        (partial(int, "secret"), 500, "failed"),
    ],
)
def test_a_job_that_runs_away_or_dies_fails_alone(function, status, message):
    async def work(run):
        with pytest.raises(RequestError, match=message) as raised:
            await run(function)
        assert raised.value.status == status and "secret" not in str(raised.value.log_message)
        return await run(os.getpid)

    assert in_scheduler(work, cpu_seconds=0) != os.getpid()
    assert workers() == []


def test_a_worker_is_used_again_but_is_killed_if_its_client_leaves():
    async def work(run):
        pid = await run(os.getpid)
        assert await run(os.getpid) == pid
        endless = asyncio.ensure_future(run(ENDLESS))
        await asyncio.sleep(0.1)
        endless.cancel()
        await asyncio.to_thread(until, lambda: not psutil.pid_exists(pid))

    in_scheduler(work, cpu_seconds=600)


def test_a_worker_gives_what_a_thread_gives(serve):
    Path("terms.tsv").write_text("en\tde\nbread\tSuppe\n")
    Path("random.py").write_text("raise SystemExit")  # A worker must not import from the working directory.
    server = serve(glossary=["terms.tsv"])
    text = "\n".join([*KNOWN, f"{ANNA} <b>%s</b> has 12 of them.", "Собака бежит по улице каждое утро."])
    options = {"alternatives": 2, "alignment": True, "problems": True, "source": "auto"}
    short = server.translate(text, **options)
    assert workers() == [] and "Suppe" in short["translatedText"] and short["problems"]
    long = server.translate(text + PADDING, **options)
    assert workers() != []
    short["translatedText"] += PADDING
    short["alternatives"] = [alternative + PADDING for alternative in short["alternatives"]]
    assert long == short


def test_a_pretrained_model_works_through_a_worker(serve):
    write_m2m(Path("nllb"), nllb=True)
    [expected] = nmt.Translator.load("nllb").translate(["the green frog"], source="en", target="de")
    assert serve("nllb").translate("the green frog" + PADDING) == {"translatedText": expected + PADDING}


def test_a_packed_file_counts_as_the_largest_that_it_could_be(serve, model):
    """So it waits with the large documents, and leaves the places for small files free."""
    server = serve(MODEL, max_queue=1, wait_seconds=0)
    model.hold()
    with server.begin_upload("a.txt", gzip.compress(BREAD.encode())):
        model.until_step(1)
        server.upload("a.txt", gzip.compress(BREAD.encode()), 429)
        assert server.download(server.upload("a.txt", "12")).text == "12"
        model.release()
    assert server.translate(BREAD) == {"translatedText": BROT}


@pytest.mark.parametrize("body", [b'{"q": [' + b"[]," * 500_000 + b"1]}", b"q=a&" * 500_000], ids=["json", "form"])
def test_a_large_body_is_parsed_by_a_worker_and_its_values_are_limited(server, body):
    assert "parameters. Send it in parts." in server.post("/translate", 400, data=body)["error"]
    assert workers() != []
