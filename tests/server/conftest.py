import json
import shutil
import threading
from contextlib import ExitStack
from pathlib import Path

import pytest

from nmt.engines.compiled import library
from nmt.engines.compiled.batch import CompiledBatch
from tests.server.helpers import MODEL, PATIENCE, Model, serving


@pytest.fixture(autouse=True)
def _nothing_but_loopback(monkeypatch):
    """Every client is given the address of a server that the test starts, and no proxy comes between."""
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.delenv("NMT_API_KEY", raising=False)


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda *models, **options: stack.enter_context(serving(models or [MODEL], **options))


@pytest.fixture
def server(serve):
    return serve()


@pytest.fixture
def backwards():
    """The same weights, said to translate German to English."""
    path = Path(shutil.copytree(MODEL, "backwards"), "model.json")
    record = json.loads(path.read_text())
    record["about"] |= {"source_language": "de", "target_language": "en"}
    path.write_text(json.dumps(record))
    return "backwards"


@pytest.fixture
def model(monkeypatch, serve):
    """Notes how many sentences each step of the real model has, and can hold the steps up."""
    if not library.chosen_level():
        pytest.skip("the core is not built")
    watched, step = Model([], threading.Event(), threading.Semaphore(0)), CompiledBatch.step

    def held(self):
        watched.steps.append(len(self))
        assert watched.free.is_set() or watched.passes.acquire(timeout=PATIENCE)
        return step(self)

    watched.free.set()
    monkeypatch.setattr("nmt.engines.compiled.batch._TURN_MICROSECONDS", 0)
    monkeypatch.setattr(CompiledBatch, "step", held)
    monkeypatch.setattr("nmt.translating.pipeline.check", lambda *_: None)  # A retry would add sentences.
    yield watched
    watched.release()
