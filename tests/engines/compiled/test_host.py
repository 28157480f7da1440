"""The compiled engine inside other programs, and how it is chosen."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import torch

from nmt import NmtError, Translator
from nmt.engines import selection
from nmt.engines.compiled import engine, levels, library, packing, workspace
from nmt.families.loading import load_model
from nmt.store.models import save_model
from tests.engines.helpers import LINES, model, translator

MANY = [f"{line} {number}" for number in range(4) for line in LINES]
inherited = None


@pytest.fixture
def ours(monkeypatch):
    monkeypatch.setattr(engine, "_BYTES_PER_THREAD", 1)  # so that even this model takes helpers
    monkeypatch.setattr("nmt.engines.threads._BACKOFF_FACTOR", 0)  # and keeps them on a busy machine
    return translator(model(d_model=48), precision="int8", threads=2)


def work(translator=None):
    translator = translator or inherited
    return translator.translate(MANY, max_length=6), translator.translate(MANY[:1], max_length=6)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_it_works_in_a_pool_that_was_forked_after_its_use(ours, monkeypatch):
    expected = work(ours)
    monkeypatch.setitem(globals(), "inherited", ours)
    context = multiprocessing.get_context("fork")
    queue = context.SimpleQueue()
    with context.Pool(1, lambda: queue.put(work())):
        assert queue.get() == expected


def test_it_works_from_several_threads_at_once_and_under_autocast(ours):
    expected = work(ours)
    with ThreadPoolExecutor(4) as pool, torch.autocast("cpu"):
        assert [*pool.map(work, [ours] * 8), work(ours)] == [expected] * 9


def test_it_works_after_the_main_thread_has_ended(tmp_path):
    save_model(tmp_path, trained := model())
    program = f"""
import nmt, threading
ours = nmt.Translator.load({str(tmp_path)!r}, precision="int8", threads=2)
threading.Thread(target=lambda: threading.main_thread().join() or print(ours.translate({MANY}))).start()
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == f"{translator(trained, precision='int8').translate(MANY)}\n", done.stderr


@pytest.mark.parametrize("allowed", [0, 1])
def test_it_makes_do_with_the_threads_that_the_system_allows(ours, allowed, monkeypatch):
    expected, start, chances = work(ours), threading.Thread.start, iter(range(allowed))

    def limited(thread):
        if next(chances, None) is None:
            raise RuntimeError("can't start new thread")
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", limited)
    assert work(ours) == expected


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="needs /proc")
def test_it_keeps_no_file_descriptor_and_no_thread(tmp_path):
    save_model(tmp_path, model())
    before = os.listdir("/proc/self/fd"), threading.enumerate()
    loaded = Translator.load(tmp_path, precision="int8", threads=2)
    work(loaded)
    assert (os.listdir("/proc/self/fd"), threading.enumerate()) == before


@pytest.mark.parametrize("lines", [MANY, MANY[:1]])
def test_ctrl_c_stops_every_thread_at_its_next_step_and_the_next_call_works(ours, lines, monkeypatch):
    expected, run, calls, threads = work(ours), workspace.Workspace.run, [], threading.enumerate()
    heard = threading.Event()

    def interrupted(*arguments, **keywords):
        calls.append(None)
        if len(calls) == 4:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        if len(calls) >= 4:
            heard.wait(0.05)
        run(*arguments, **keywords)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("nmt.engines.compiled.batch._TURN_MICROSECONDS", 0)
        patch.setattr(workspace.Workspace, "run", interrupted)
        ours.translate(lines, min_length=60)
    assert len(calls) < 60
    assert (threading.enumerate(), work(ours)) == (threads, expected)


def test_a_failed_allocation_is_an_error(ours, monkeypatch):
    monkeypatch.setattr(workspace, "_BLOCK_ROWS", 2**50)
    with pytest.raises(NmtError, match="ran out of memory"):
        work(ours)
    monkeypatch.setattr(packing, "aligned_empty", lambda size, dtype: np.empty(2**60, dtype))
    with pytest.raises(NmtError, match="not enough memory"):
        translator(precision="int8")


@pytest.mark.parametrize("precision", ["auto", "int8"])
def test_the_command_never_imports_torch(tmp_path, precision):
    if precision == "auto" and any(map(os.path.exists, selection._GPU_DRIVERS)):
        pytest.skip("auto looks for the GPU through torch")
    save_model(tmp_path, trained := model())
    program = "import sys; sys.modules['torch'] = None; from nmt.cli import main; main()"
    command = [sys.executable, "-c", program, "translate", "--model", tmp_path, "--precision", precision]
    done = subprocess.run(command, input="\n".join(LINES), capture_output=True, text=True)
    assert done.stdout.splitlines() == translator(trained, precision="int8").translate(LINES), done.stderr


def test_without_the_core_torch_translates_with_one_note(monkeypatch, caplog):
    monkeypatch.setattr(library, "available_levels", list)
    selection._warn_once_of_missing_core.cache_clear()
    assert [translator(precision=wanted).precision for wanted in ("auto", "int8")] == ["float32"] * 2
    assert caplog.text.count("-m nmt.engines.compiled.levels") == 1


def test_a_build_that_fails_leaves_the_working_core_and_removes_older_ones(tmp_path, monkeypatch):
    (folder := tmp_path / "built").mkdir()
    (working := levels.library_path("portable", folder=folder)).write_text("whole")
    (folder / "core-portable-older.so").touch()
    monkeypatch.setenv("CC", "no-such-compiler")
    assert levels.build(folder) == []
    assert (list(folder.iterdir()), working.read_text()) == ([working], "whole")


def test_an_unknown_level_is_refused(monkeypatch):
    monkeypatch.setenv("NMT_CPU", "sse")
    with pytest.raises(NmtError, match=r"NMT_CPU is sse.*portable"):
        translator(precision="int8")


def test_a_large_model_is_quantised_once_unless_its_cache_is_damaged(tmp_path, monkeypatch):
    def start():
        read = []
        counted = type(stored.weights)(sizes, lambda name: read.append(name) or stored.weights[name], "stamp")
        return translator(replace(stored, weights=counted), precision="int8").search(LINES), "embeddings.weight" in read

    monkeypatch.setattr(packing, "_MIN_CACHED_PARAMETERS", 0)
    save_model(tmp_path / "model", model())
    sizes = (stored := load_model(tmp_path / "model")).weights.shapes
    expected, quantised = start()
    assert quantised and start() == (expected, False)
    [cached] = (tmp_path / ".cache").rglob("*.v1")
    for damaged in (b"x" + cached.read_bytes()[1:], cached.read_bytes()[:99]):
        cached.write_bytes(damaged)
        assert [start(), start()] == [(expected, True), (expected, False)]
    monkeypatch.setattr(Path, "touch", Mock(side_effect=OSError("Read-only file system")))
    assert start() == (expected, False)
