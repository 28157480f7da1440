"""Prepared data is replaced whole or not at all, nothing else is ever replaced, and damage is noticed."""

import json
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import nmt
from nmt.corpus.prepared import PreparedData, open_training_data
from nmt.corpus.preparing import prepare
from nmt.errors import NmtError
from tests.corpus.helpers import contents, pairs, write

KILLED_AT_A_STEP = """
import os, sys
from nmt.corpus.preparing import prepare

steps = int(sys.argv[1])
def count(event, arguments):
    global steps
    if event in ("open", "os.rename", "os.remove", "os.rmdir", "os.mkdir") and "data" in str(arguments):
        steps -= 1
        if steps < 0:
            os.kill(os.getpid(), 9)
sys.addaudithook(count)
prepare("new.en", "new.de", out="data", keep_noise=True)
"""


@pytest.fixture
def old():
    write("new", pairs(300, seed=1))
    prepare(*write("old", pairs(40)), out="data")
    return contents("data")


@pytest.mark.slow
def test_a_kill_at_every_step_on_the_disk_leaves_the_old_data_or_the_new(old):
    new = contents(prepare("new.en", "new.de", out="reference").folder)
    survivors = []
    for steps in range(200):
        status = subprocess.run([sys.executable, "-c", KILLED_AT_A_STEP, str(steps)]).returncode
        survivors.append(contents(PreparedData.open("data").folder, "[!.]*"))
        assert survivors[-1] in (old, new)
        if status != -signal.SIGKILL:
            break
        prepare("old.en", "old.de", out="data")  # must cope with whatever was left behind
    assert (status, survivors[0], survivors[-1]) == (0, old, new)
    assert len(survivors) > 20


@pytest.mark.parametrize("room", [1_000, 20_000])
def test_a_full_disk_leaves_the_old_data(old, room):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(NmtError, match=r"Could not write data.*intact"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            prepare("new.en", "new.de", out="data")
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents("data") == old


def test_a_fault_late_in_the_input_leaves_the_old_data(old, cli):
    Path("new.de").write_bytes(Path("new.de").read_bytes() + b"Eine Zeile mehr.\n")
    assert "301" in cli("prepare", "new.en", "new.de", "--out", "data", status=1).err
    assert contents("data") == old


def test_a_run_resumes_and_is_scored_on_its_own_data_after_that_was_replaced(cli, old):
    shape = "model.layers=1", "model.d_model=16", "model.d_ff=16", "training.schedule=inverse_sqrt"
    nmt.train("demo", data="data", out="elsewhere/run", overrides=[*shape, "training.steps=2"], threads=1)
    assert "earlier-data" in cli("prepare", "new.en", "new.de", "--out", "data").err
    prepare(*write("newer", pairs(50, seed=2)), out="data")
    assert contents(open_training_data(Path("elsewhere/run")).folder) == old
    cli("train", "elsewhere/run", "--set", "training.steps=3", "--threads", "1")
    assert "BLEU" in cli("score", "--model", "elsewhere/run").out


def test_data_that_comes_out_the_same_is_not_kept_twice(old):
    prepare("old.en", "old.de", out="data")
    assert sorted(path.name for path in Path("data").iterdir()) == sorted(old)


def test_a_newer_format_is_neither_opened_nor_replaced(old):
    Path("data/prepared.json").write_text(json.dumps(json.loads(old["prepared.json"]) | {"format_version": 3}))
    for attempt in lambda: PreparedData.open("data"), lambda: prepare("new.en", "new.de", out="data"):
        with pytest.raises(NmtError, match="version 3"):
            attempt()


@pytest.mark.parametrize("name", ["train.target.ids", "test.source.txt", "sentencepiece.model", "prepared.json"])
def test_a_truncated_file_is_noticed(old, name):
    Path("data", name).write_bytes(old[name][:-4])
    with pytest.raises(NmtError, match="data"):
        PreparedData.open("data")


def test_missing_data_names_the_command_that_makes_it():
    with pytest.raises(NmtError, match=r"nmt.prepare.* out='nowhere'"):
        PreparedData.open("nowhere")
