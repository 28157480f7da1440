import json
import math
import shutil
from pathlib import Path

import numpy as np
import pytest
from sacrebleu.metrics import BLEU, CHRF
from sacrebleu.significance import PairedTest
from safetensors.numpy import load_file

import nmt
from nmt.corpus.prepared import PreparedData
from nmt.experiments import evaluation, folders
from nmt.experiments.seeds import welch_p_value
from tests.corpus.helpers import pairs
from tests.training.helpers import stop_after

LEARNS = ["training.steps=30", "training.validation_pairs=null"]


def test_single_runs_side_by_side_as_sacrebleu_and_their_files_have_them(cli, tiny, small_data):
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
    assert "Changes d_ff=48, steps=30" in table and "a, has d_ff=32, steps=6" in table
    assert f"{theirs.score:.2f} ± {theirs.ci:.2f} (p = {theirs.p_value:.3f})" in table
    for form in "text", "markdown", "csv", "latex":
        shown = cli("compare", "a", "b", "--split", "test", "--format", form)
        assert "not the luck of training" in (shown.err if form == "csv" else shown.out)


def test_seeds_become_one_row_and_are_never_tested_against_each_other(cli, tiny):
    finals = {}
    for width in 32, 8:
        for seed in 1, 2:
            overrides = [*LEARNS, f"model.d_ff={width}", f"training.seed={seed}"]
            finals[width, seed] = nmt.train(tiny, out=f"all/w{width}-seed-{seed}", overrides=overrides).final
    stop_after(2, tiny, out="all/w8-seed-3", overrides=[*LEARNS, "model.d_ff=8", "training.seed=3"])

    narrow, wide = nmt.compare("all").rows
    assert (narrow.name, narrow.seeds, wide.settings) == ("w8", [1, 2], {"model.d_ff": 32})
    for metric in "perplexity", "chrf":
        baseline, values = ([getattr(finals[width, seed], metric) for seed in (1, 2)] for width in (8, 32))
        found = wide.scores["all"][metric]
        wanted = np.mean(values), np.std(values, ddof=1), welch_p_value(values, baseline)
        assert (found.mean, found.deviation, found.p_value) == pytest.approx(wanted, rel=1e-3)

    shown = cli("compare", "all/w8-seed-1", "all/w8-seed-2").out
    assert "p =" not in shown and "standard deviation over the seeds" in shown
    assert "have not finished, and are left out: w8-seed-3" in cli("compare", "all").err
    shutil.copytree("all/w8-seed-1", "all/copy")
    rows = nmt.compare("all/w8-seed-1", "all/w8-seed-2", "all/copy", "all/w8-seed-3", "./all/w8-seed-1").rows
    assert [row.seeds for row in rows] == [[1, 2], [1], [3]]
    assert [row.scores["all"]["bleu"].p_value for row in rows] == [None] * 3


@pytest.mark.slow
def test_timed_runs_are_one_row_only_if_they_were_given_the_same_warm_up(tiny):
    for seed, warmup in enumerate(["null", "null", 1, 2], 1):
        overrides = [f"training.seed={seed}", f"training.warmup_steps={warmup}"]
        nmt.train(tiny, out=f"timed/{seed}", overrides=overrides, minutes=0.002 * seed)
        record = json.loads(Path(f"timed/{seed}/run.json").read_text())
        Path(f"timed/{seed}/run.json").write_text(json.dumps(record | {"minutes": 1}))  # Their speeds now differ.
    found = [(row.seeds, row.settings["training.warmup_steps"]) for row in nmt.compare("timed").rows]
    assert found == [([1, 2], None), ([3], 1), ([4], 2)]


def test_a_folder_stands_for_its_sweeps_too_and_data_that_was_prepared_anew_is_a_change(cli, tiny):
    for run, count in ("runs/single", 60), ("runs/s/base-seed-1", 70):
        held_out = pairs(80)[70:]
        data = nmt.prepare(pairs(count), valid=held_out[:5], test=held_out[5:], source="en", target="de", out="data")
        nmt.train(tiny, data=data.folder, out=run)
    folders.add_runs(Path("runs/s"), ["base-seed-1"])
    first, second = nmt.compare("runs").rows
    assert (first.name, second.name) == ("single", "s/base")
    assert second.settings["data.fingerprint"] == PreparedData.open("data").fingerprint[:8]
    shutil.rmtree("data")
    assert "Name another first" in cli("compare", "runs/s", status=1).err


def test_the_papers_bleu_splits_compounds(tiny, small_data, monkeypatch):
    nmt.train(tiny, out="a")
    _, references = PreparedData.open(small_data).text("valid")
    translations = [f"{line} Ost-West" for line in references]
    monkeypatch.setattr(nmt.Translator, "translate", lambda *_, **__: translations)
    scores = nmt.compare("a").rows[0].scores["all"]
    split = [f"{line} Ost - West" for line in references]
    assert scores["bleu"].mean == pytest.approx(BLEU().corpus_score(translations, [references]).score)
    assert scores["paper_bleu"].mean == pytest.approx(BLEU().corpus_score(split, [references]).score)


def test_scores_are_kept_until_the_model_or_the_code_changes(tiny, monkeypatch):
    searches = []
    search = evaluation._translate_and_force
    monkeypatch.setattr(evaluation, "_translate_and_force", lambda *given: searches.append(1) or search(*given))
    nmt.train(tiny, out="a")
    first = nmt.compare("a")
    assert (nmt.compare("a"), len(searches)) == (first, 1)

    [stored] = Path("a/evaluations").iterdir()
    stored.write_text("{")
    assert (nmt.compare("a"), len(searches)) == (first, 2)
    monkeypatch.setattr(evaluation, "_code_digest", lambda: "edited")
    assert (nmt.compare("a"), len(searches)) == (first, 3)
    nmt.train(tiny, out="a", overrides=["training.steps=12"])
    assert nmt.compare("a").rows[0].scores != first.rows[0].scores


def test_pairs_that_another_run_has_seen_are_left_out_for_all(cli, tiny, small_data):
    nmt.train(tiny, out="a")
    sources, references = PreparedData.open(small_data).text("valid")
    leaked = [(sources[row].upper(), references[row].upper()) for row in (0, 3)]
    held_out = pairs(70)[60:]
    other = nmt.prepare(pairs(60) + leaked, valid=held_out[:5], test=held_out[5:], source="en", target="de")
    nmt.train(tiny, data=other.folder, out="b")

    found = nmt.compare("a", "b")
    assert found.sets["all"]["pairs"] == 4
    kept = [[lines[row] for row in (1, 2, 4, 5)] for lines in (sources, references)]
    forced = nmt.Translator.load("b", precision="float32").score(*kept)
    loss = -sum(sum(pair.log_probs) for pair in forced) / sum(len(line) + 1 for line in kept[1])
    assert "perplexity" not in found.rows[1].scores["all"]  # The vocabularies differ.
    assert found.rows[1].scores["all"]["character_perplexity"].mean == pytest.approx(math.exp(loss))
    shutil.rmtree(other.folder)
    assert "could not be checked" in cli("compare", "a", "b").err


def test_what_cannot_be_compared_is_refused(cli, tiny):
    nmt.train(tiny, out="a")
    for target in "de", "fr":
        nmt.prepare(pairs(60), source="en", target=target, out=f"data-{target}")
        stop_after(2, tiny, data=f"data-{target}", out=target)
    assert "data-de is not a run" in cli("compare", "a", "data-de", status=1).err
    assert "fr does not translate into de" in cli("compare", "a", "fr", status=1).err
    stop_after(2, tiny, data=nmt.prepare(pairs(60), source="fr", target="de").folder, out="fr-de")
    assert "fr-de does not translate from en" in cli("compare", "a", "fr-de", status=1).err
    assert "Finished true false" in " ".join(cli("compare", "a", "de").out.split())
