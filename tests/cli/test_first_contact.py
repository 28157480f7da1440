"""The commands as a newcomer types them."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from nmt.cli.terminal import printable
from tests.training.helpers import stop_after

ROOT = Path(__file__).parents[2]
SMALL = ["--set=training.steps=3", "--set=model.d_model=16", "--set=training.validation_pairs=2"]


@pytest.mark.parametrize(
    ("arguments", "way_out"),
    [
        (["train", "demo"], "`nmt prepare demo`"),
        (["train", "recipes/base.yaml"], "`nmt prepare recipes/base.yaml`"),
        (["train", "dmeo"], "shipped recipes: base"),
        (["train"], "--minutes 10"),
        (["train", "demo", "--device", "tpu"], "cpu"),
        (["train", "demo", "--set", "steps=5"], "Did you mean training.steps?"),
        (["translate"], "`nmt train demo`"),
        (["translate", "--model", "runs/none"], "`nmt train RECIPE`"),
        (["score"], "`nmt train demo`"),
        (["info"], "`nmt train demo`"),
    ],
)
def test_what_is_missing_comes_with_the_command_that_makes_it(cli, arguments, way_out):
    outcome = cli(*arguments, status=1)
    assert way_out in outcome.err
    assert (outcome.out, outcome.err.count("\n")) == ("", 1)


def test_the_short_forms_take_the_newest_run_and_say_which(cli, tiny, small_data):
    final = cli(
        "train", tiny, "--out", "runs/z", "--set", "training.validation_pairs=null", "--set", "training.steps=40"
    )
    translated = cli("translate", "--precision", "float32", stdin=(small_data / "test.source.txt").read_bytes())
    assert "runs/z" in translated.err
    piped = cli("score", "--ref", small_data / "test.target.txt", "--json", stdin=translated.out)
    assert json.loads(piped.out)["chrf"] == json.loads(cli("score", "--json").out)["chrf"] > 0
    assert f"chrF {json.loads(cli('score', '--split', 'valid', '--json').out)['chrf']:.2f}" in final.err

    stop_after(2, tiny, out="runs/a")
    assert "runs/a/checkpoints/step-0000002" in cli("translate", stdin="Hello.\n").err
    facts = json.loads(cli("info", "--json").out)
    assert (facts["run"]["finished"], facts["run"]["checkpoints"], facts["data"]["pairs"]) == (False, [2], 300)


def test_names_reach_the_terminal_as_text(cli):
    assert "[/red] :smile: \\x1b[2J" in cli("train", "[/red] :smile: \x1b[2J", status=1).err
    assert printable("a\u202eb\x9b\udc80 ü 中") == "a\\u202eb\\x9b\\udc80 ü 中"


def test_running_out_of_memory_anywhere_is_one_message(cli, monkeypatch):
    monkeypatch.setattr("nmt.translating.choosing.open_model", lambda name: bytearray(2**60))
    outcome = cli("translate", "--model", "huge", stdin="Hello.\n", status=1)
    assert "not enough memory" in outcome.err and outcome.err.count("\n") == 1


def test_the_shell_completes_commands_and_options(cli, monkeypatch):
    monkeypatch.setenv("_NMT_COMPLETE", "complete_bash")
    for words, wanted in (("nmt tra", ["train", "translate"]), ("nmt train --min", ["--minutes"])):
        monkeypatch.setenv("COMP_WORDS", words)
        monkeypatch.setenv("COMP_CWORD", str(words.count(" ")))
        assert cli().out.split() == wanted


@pytest.mark.slow
@pytest.mark.parametrize("origin", ["wheel", "git", "no compiler"])
def test_installed_outside_the_checkout_it_works_with_its_shipped_recipes(origin, monkeypatch):
    def run(*command, **options):
        done = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stderr
        said.append(done.stderr)
        return done.stdout

    said, has_core = [], origin != "no compiler" and bool(shutil.which("cc"))
    monkeypatch.delenv("PYTHONPATH", raising=False)  # it may name the checkout
    if origin == "no compiler":
        monkeypatch.setenv("CC", "no-such-compiler")

    leave_out = shutil.ignore_patterns(".*", "runs", "prepared", "dist", "build", "__pycache__", "*.so")
    shutil.copytree(ROOT, "checkout", ignore=leave_out)
    if origin == "wheel":
        run(sys.executable, "-m", "build", "--outdir", "dist", "checkout")  # by way of the source archive
        [package] = Path("dist").glob("*.whl")
        assert package.name.endswith("-any.whl") != has_core
    else:
        for words in ("init", "add .", "-c user.name=test -c user.email=test@example.com commit -m test"):
            run("git", "-C", "checkout", *words.split())
        package = f"git+{Path('checkout').resolve().as_uri()}"
    run(sys.executable, "-m", "venv", "--without-pip", "env")
    run(sys.executable, "-m", "pip", "--python", "env/bin/python", "install", "--no-deps", package)
    shutil.rmtree("checkout")
    # Borrow the dependencies. A folder named in a .pth file brings no .pth files of its own, so not the checkout.
    (next(Path("env").glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    assert run("env/bin/python", "-c", "import nmt; print(nmt.__file__)").startswith(os.path.realpath("env"))

    run("env/bin/nmt", "prepare", "demo")
    assert json.loads(run("env/bin/nmt", "info", "recipes/base.yaml", "--json"))["parameters"] == 63_082_496
    run("env/bin/nmt", "train", "demo", *SMALL)
    assert run("env/bin/nmt", "translate", input="Good morning!\n\nThank you.\n").count("\n") == 3
    assert said[-1].count("no compiled core") == (not has_core)
    assert ("int8" in json.loads(run("env/bin/nmt", "info", "--json"))["kernels"]["translating"]) == has_core
    if origin == "wheel":
        run("env/bin/nmt", "attend", "Good morning!", "--out", "page.html")


@pytest.mark.slow
def test_a_short_run_on_multi30k_learns_to_translate(cli, corpora):
    cli("prepare", "multi30k-en-de", "--mirror", corpora / "multi30k")
    cli("train", "recipes/multi30k.yaml", "--set", "training.passes=1", "--set", "training.validation_pairs=50")
    exact, quantised = (json.loads(cli("score", "--json", "--precision", p).out)["bleu"] for p in ("float32", "int8"))
    assert exact > 18
    assert quantised == pytest.approx(exact, abs=0.5)
