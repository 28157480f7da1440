"""The examples of CONTRIBUTING.md and docs/changing-the-model.md are made to a copy of the package, and then used."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from safetensors.numpy import load_file

from tests.families.pretrained import write_t5

ROOT = Path(__file__).parents[1]
RELEASE = ROOT / "tests/releases/8ed1684"
MODEL_PAGE = (ROOT / "docs/changing-the-model.md").read_text("utf-8")

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkout")
    for name in ("nmt", "recipes", "data"):
        shutil.copytree(ROOT / name, folder / name)
    page = (ROOT / "CONTRIBUTING.md").read_text("utf-8") + MODEL_PAGE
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


def test_the_example_of_changing_the_model_trains_and_translates_and_stored_models_take_the_default(nmt, checkout):
    [script] = re.findall(r"^```sh\n(.*?)^```", MODEL_PAGE, re.M | re.S)
    briefly = "--set training.steps=4 --set training.validation_pairs=4 --set training.validate_every=2"
    script = script.replace("nmt train demo", f"nmt train demo {briefly}")
    variables = {"PYTHONPATH": str(checkout), "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    shown = subprocess.run(["bash", "-euc", script], env=os.environ | variables, capture_output=True, text=True)
    assert shown.returncode == 0, shown.stderr
    assert shown.stderr.count("give way to it") == 2  # Training and translating have one note each.

    stored = load_file("runs/temperature/model.safetensors")
    temperatures = [array for name, array in stored.items() if name.endswith(".temperature")]
    assert len(temperatures) == 2 + 2 * 2 and all((array != 1).all() for array in temperatures)
    info = json.loads(nmt("info", "finished", "--json"))
    assert not info["shape"]["head_temperature"] and info["kernels"]["translating"].startswith("int8")
