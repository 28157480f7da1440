"""The three additions that CONTRIBUTING.md shows are made to a copy of the package, and then used."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.families.pretrained import write_t5

ROOT = Path(__file__).parents[1]
RELEASE = ROOT / "tests/releases/8ed1684"

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkout")
    for name in ("nmt", "recipes", "data"):
        shutil.copytree(ROOT / name, folder / name)
    page = (ROOT / "CONTRIBUTING.md").read_text("utf-8")
    for path, code in re.findall(r"^```python\n# (\S+)\n(.*?)^```", page, re.M | re.S):
        assert not (folder / path).exists()
        (folder / path).write_text(code, "utf-8")
    for path, diff in re.findall(r"^```diff\n--- (\S+)\n(.*?)^```", page, re.M | re.S):
        before, after = ("".join(line[1:] for line in diff.splitlines(True) if line[0] != sign) for sign in "+-")
        code = (folder / path).read_text("utf-8")
        assert code.count(before) == 1, path
        (folder / path).write_text(code.replace(before, after), "utf-8")
    return folder


@pytest.fixture
def nmt(checkout):
    shutil.copytree(RELEASE, ".", dirs_exist_ok=True)

    def run(*arguments):
        variables = os.environ | {"PYTHONPATH": str(checkout)}
        done = subprocess.run([sys.executable, "-m", "nmt", *arguments], env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def test_the_new_family_is_recognised_fine_tuned_and_stored(nmt):
    write_t5(Path("polite"), formality="polite")
    nmt("prepare", "text/train.en", "text/train.de", "--vocabulary", "polite", "--out", "polite-data")
    nmt("train", "--from", "polite", "--data", "polite-data", "--minutes", "0.001", "--out", "tuned")
    info = json.loads(nmt("info", "tuned", "--json"))
    assert (info["shape"]["family"], info["settings"]["training"]["learning_rate"]) == ("polite-t5", 0.0001)
    assert len(nmt("translate", "text/test.en", "--model", "tuned", "--bare").splitlines()) == 6


def test_the_new_format_is_translated(nmt):
    Path("en.ini").write_text("shopping=She bought bread.\n")
    assert nmt("translate", "en.ini", "--model", "finished") == "shopping=Sie hat Brot gekauft.\n"


def test_the_new_key_changes_training_and_stored_models_take_its_default(nmt):
    for rate in ("0", "0.5"):
        settings = ["training.steps=3", "decoding.beam=1", f"model.activation_dropout={rate}"]
        nmt("train", "recipe.yaml", "--out", rate, *(f"--set={setting}" for setting in settings))
    assert Path("0/model.safetensors").read_bytes() != Path("0.5/model.safetensors").read_bytes()
    for model, rate in (("0.5", 0.5), ("finished", 0), ("t5", 0)):
        assert json.loads(nmt("info", model, "--json"))["shape"]["activation_dropout"] == rate
