import json
from pathlib import Path

import pytest
from sacrebleu.metrics import CHRF
from sacrebleu.significance import PairedTest
from safetensors.numpy import load_file

import nmt
from nmt.corpus.prepared import PreparedData
from tests.corpus.helpers import pairs
from tests.training.helpers import stop_after


def test_runs_side_by_side_as_sacrebleu_and_their_files_have_them(cli, tiny, small_data):
    nmt.train(tiny, out="a")
    nmt.train(tiny, out="b", overrides=["model.d_ff=48", "training.steps=30"])
    found = json.loads(cli("compare", "a", "b", "--split", "test", "--json").out)
    a, b = found["runs"]
    assert (a["settings"], b["settings"]) == tuple(
        {"model.d_ff": d, "training.steps": n} for d, n in [(32, 6), (48, 30)]
    )
    assert b["parameters"] == sum(weight.size for weight in load_file("b/model.safetensors").values())
    last = json.loads(Path("b/log.jsonl").read_text().splitlines()[-1])
    assert (b["finished"], b["updates"], b["seconds"]) == (True, 30, last["seconds"])

    sources, references = PreparedData.open(small_data).text("test")
    systems = [(run, nmt.Translator.load(run, precision="float32").translate(sources)) for run in "ab"]
    _, results = PairedTest(systems, {"chrF2": CHRF()}, [references], test_type="bs", n_samples=1000)()
    theirs, ours = results["chrF2"][1], b["scores"]["all"]
    assert theirs.score != results["chrF2"][0].score
    assert (ours["chrf"], ours["chrf_interval"], ours["chrf_p_value"]) == pytest.approx(
        (theirs.score, theirs.ci, theirs.p_value), abs=1e-3
    )
    table = " ".join(cli("compare", "a", "b", "--split", "test").out.split())
    assert "model.d_ff 32 48" in table and f"{theirs.score:.2f} ± {theirs.ci:.2f} (p = {theirs.p_value:.3f})" in table


def test_what_cannot_be_compared_is_refused_and_other_data_draws_a_warning(cli, tiny):
    nmt.train(tiny, out="a")
    for target in "de", "fr":
        nmt.prepare(pairs(60), source="en", target=target, out=f"data-{target}")
        stop_after(2, tiny, data=f"data-{target}", out=target)
    assert "two runs or more" in cli("compare", "a", status=1).err
    assert "data-de is not a run" in cli("compare", "a", "data-de", status=1).err
    assert "fr does not translate into de" in cli("compare", "a", "fr", status=1).err
    stop_after(2, tiny, data=nmt.prepare(pairs(60), source="fr", target="de").folder, out="fr-de")
    assert "fr-de does not translate from en" in cli("compare", "a", "fr-de", status=1).err
    shown = cli("compare", "a", "de")
    assert "de had other data than a" in shown.err and "Finished true false" in " ".join(shown.out.split())
