"""Runs of an edited network, through the commands."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

import nmt
from nmt.experiments import evaluation
from nmt.server.pairs import LanguagePairs
from nmt.training import loss
from tests.model.edits import EDITS, TRAINING_EDITS, Edit, apply
from tests.training.helpers import stop_after, weights

RELEASE = Path(__file__).parents[1] / "releases/8ed1684"
REFUSAL = "was trained with another network"


def notes(shown):
    return shown.err.count("give way to it")


def test_an_edit_to_equation_1_trains_validates_and_translates_and_no_other_code_runs_its_model(cli, tiny):
    nmt.train(tiny, out="plain")
    with pytest.MonkeyPatch.context() as patch:
        apply(patch, EDITS["no scale"])
        shown = cli("train", tiny, "--set=training.validate_every=2", "--out", "edited")
        assert notes(shown) == 1 and "plain attention" in shown.err
        assert weights("edited") != weights("plain")

        by_default = cli("translate", "--model", "edited", stdin="I am sick.\n")
        assert notes(by_default) == 1 and "without the present edits" not in by_default.err
        assert by_default.out == cli("translate", "--model=edited", "--precision=float32", stdin="I am sick.\n").out
        assert "does not compute" in cli("translate", "--model=edited", "--precision=int8", stdin="A\n", status=1).err
        assert LanguagePairs.load(["edited"], "auto", "auto", threads=1).translators[0].precision == "float32"
        assert nmt.info("edited").kernels["translating"].startswith("float32")
        for run, to in (("edited", "ctranslate2"), ("plain", "huggingface")):
            assert "the unedited network" in cli("export", run, "--to", to, "--out", "out", status=1).err
        nmt.average("edited", out="mean")
        nmt.train(tiny, start_from="plain", out="tuned")

    for run in ("edited", "mean", "tuned"):
        assert REFUSAL in cli("translate", "--model", run, stdin="A\n", status=1).err
    assert REFUSAL in cli("export", "edited", "--to", "huggingface", "--out", "out", status=1).err
    assert REFUSAL in cli("train", tiny, "--from", "edited", "--out", "child", status=1).err
    assert REFUSAL in nmt.info("edited").kernels["translating"]
    assert not Path("out").exists()

    with pytest.MonkeyPatch.context() as patch:
        apply(patch, EDITS["sigmoid"])
        assert REFUSAL in cli("translate", "--model", "edited", stdin="A\n", status=1).err
        record = json.loads(Path("edited/model.json").read_text())
        record["probe"]["values"] = []
        Path("edited/model.json").write_text(json.dumps(record))
        assert "without the present edits" in cli("translate", "--model", "edited", stdin="A\n").err


@pytest.mark.parametrize(
    "name",
    [
        "gate at 1",
        *(pytest.param(name, marks=pytest.mark.slow) for name in ("batch norm", "shared layers", "no feed-forward")),
    ],
)
def test_other_weights_are_trained_saved_resumed_averaged_and_counted(name, tiny, monkeypatch):
    apply(monkeypatch, EDITS[name])
    overrides = ["model.layers=2", "model.decoder_layers=1", "training.optimizer=muon"]
    overrides += ["training.save_every=3", "training.average_last=2"]
    nmt.train(tiny, overrides=overrides, out="unbroken")
    stop_after(2, tiny, overrides=overrides, out="run")
    assert nmt.train("run").final and weights("run") == weights("unbroken")

    stored = load_file("run/model.safetensors")
    assert nmt.info("run").parameters == sum(array.size for array in stored.values())
    assert len(nmt.Translator.load("run").translate(["I am sick."], max_length=3)) == 1
    if name == "gate at 1":
        assert nmt.info(tiny, overrides=overrides).parameters == nmt.info("run").parameters
        gates = [array for key, array in stored.items() if key.endswith(".gate")]
        assert len(gates) == 2 * 2 + 3 and all(np.abs(gates - np.float32(1)) > 1e-4)


@pytest.mark.parametrize("name", ["tanh", "gate at 1"])
def test_a_run_is_not_resumed_with_an_edit_that_it_did_not_begin_with(name, tiny, monkeypatch):
    stop_after(2, tiny)
    apply(monkeypatch, EDITS[name])
    with pytest.raises(nmt.NmtError, match="trained without the present edits"):
        nmt.train(tiny)


def test_a_run_is_scored_only_in_the_network_that_it_was_trained_in(cli, tiny, monkeypatch):
    nmt.train(tiny, out="s/base-seed-1")
    nmt.train(tiny, out="unscored")
    [before] = nmt.compare("s").rows

    apply(monkeypatch, EDITS["tanh"])
    monkeypatch.setattr(evaluation, "_code_digest", lambda: "edited")
    final = nmt.train(tiny, out="edited", overrides=["training.seed=2", "training.validation_pairs=null"]).final
    plain, edited = nmt.compare("s", "edited").rows
    assert (plain.settings, edited.settings) == ({"network": "standard"}, {"network": "edited"})
    assert plain.scores["all"]["perplexity"] == before.scores["all"]["perplexity"]
    assert edited.scores["all"]["perplexity"].mean == pytest.approx(final.perplexity, rel=1e-4)
    assert "once with the code that trained it" in cli("compare", "unscored", "edited", status=1).err
    assert "without the present edits" in cli("sweep", tiny, "--out", "s", status=1).err
    assert "another network" in cli("average", "unscored", "edited", "--out", "mean", status=1).err


@pytest.mark.parametrize(
    "edit",
    [
        Edit(loss, {"(losses * loss_mask)": "((losses + 1e-4 * logits.logsumexp(1) ** 2) * loss_mask)"}),
        *(pytest.param(edit, marks=pytest.mark.slow) for edit in TRAINING_EDITS.values()),
    ],
    ids=["loss", *TRAINING_EDITS],
)
def test_an_edit_that_acts_only_in_training_is_another_experiment(edit, cli, tiny, monkeypatch):
    nmt.train(tiny, out="s/base-seed-1")
    stop_after(2, tiny, out="stopped")
    apply(monkeypatch, edit)
    for seed in 2, 3:
        nmt.train(tiny, out=f"edited/{seed}", overrides=[f"training.seed={seed}"])
    rows = nmt.compare("s", "edited").rows
    assert [(row.seeds, row.settings) for row in rows] == [([1], {"code": 1}), ([2, 3], {"code": 2})]
    for command in ("sweep", tiny, "--out", "s"), ("train", "stopped"):
        assert "was trained with other code" in cli(*command, status=1).err

    record = json.loads(Path("stopped/run.json").read_text())
    record["probe"]["generator"] += 1  # A platform with other random numbers has other results without any edit.
    Path("stopped/run.json").write_text(json.dumps(record))
    assert nmt.train("stopped").final


def test_a_key_that_this_code_lacks_is_passed_over_only_if_the_probe_agrees(tiny):
    nmt.train(tiny, out="plain")
    with pytest.MonkeyPatch.context() as patch:
        apply(patch, EDITS["window"])
        nmt.train(tiny, out="edited")
    for path in Path("plain/model.json"), Path("edited/model.json"):
        record = json.loads(path.read_text())
        record["shape"]["window"] = 40
        record["probe"]["is_standard"] = True  # A later release would say so of its own switches.
        path.write_text(json.dumps(record | {"fields": sorted([*record["fields"], "window"])}))
    assert nmt.Translator.load("plain").precision == "int8"
    with pytest.raises(nmt.NmtError, match=REFUSAL):
        nmt.Translator.load("edited")


@pytest.mark.parametrize("run", ["t5", "m2m100"])
def test_a_fine_tuned_run_from_before_the_switches_were_keys_is_described_by_its_model(run):
    shutil.copytree(RELEASE / run, run)
    found = nmt.info(run)
    assert (found.settings.model.positions, found.settings.model.norm) == ("pretrained", "pre")
    assert found.settings.model.norm_kind == found.shape.norm_kind == ("rms" if run == "t5" else "layer")
    assert found.kernels["translating"].startswith("int8")


def test_unedited_code_translates_and_exports_without_torch(tiny):
    nmt.train(tiny, out="new")
    shutil.copytree(RELEASE / "finished", "old")
    program = (
        "import sys, nmt\n"
        "for run in 'new', 'old': assert nmt.Translator.load(run).precision == 'int8'\n"
        "nmt.export('new', to='huggingface', out='out')\n"
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


@pytest.mark.simulated
@pytest.mark.parametrize("names", [("sigmoid", "temperature"), ("only in forward",)], ids=str)
def test_the_plain_paths_run_on_a_card_as_on_the_cpu(simulate, names, tiny, monkeypatch):
    for name in names:
        apply(monkeypatch, EDITS[name])
    monkeypatch.setattr("nmt.training.execution._MAX_GPU_LOSS_CHUNK", 256)
    overrides = ["model.dropout=0", "training.steps=2", "training.validation_pairs=1"]
    on_cpu = nmt.train(tiny, overrides=[*overrides, "training.precision=float32"], device="cpu", out="cpu").final
    with simulate("T4"):
        assert nmt.train(tiny, overrides=overrides, out="card").final.loss == pytest.approx(on_cpu.loss, rel=0.002)
        assert len(nmt.Translator.load("card").translate(["I am sick."], max_length=3, bare=True)) == 1
