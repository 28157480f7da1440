import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st

import nmt
from nmt.corpus.parts import Origin, parts_from_counts
from nmt.corpus.prepared import PreparedData
from nmt.recipe.reading import load_recipe
from nmt.recipe.settings import TrainingSettings
from nmt.store import runs
from nmt.training.data.batches import Updates
from nmt.training.data.mixing import Mixture
from tests.corpus.helpers import pairs, training_pairs, write
from tests.training.helpers import stop_after, weights

ROWS = pairs(400)


@pytest.fixture
def mixed():
    Path("web").mkdir()
    files = write("own", ROWS[:100])
    write("web/a", ROWS[100:250]), write("web/b", ROWS[250:])
    nmt.prepare(*files, "web", out="mixed", vocab_size=350)
    return PreparedData.open("mixed")


def test_each_pair_lies_in_the_part_of_its_input(mixed):
    splits = {split: list(zip(*mixed.text(split), strict=True)) for split in ("valid", "test")}
    found = {"own": [], "web": []}
    for split, rows in (splits | {"train": training_pairs(mixed)}).items():
        for part in mixed.parts(split):
            found[part.label] += [rows[row] for row in part.rows]
    assert (sorted(found["own"]), sorted(found["web"])) == (sorted(ROWS[:100]), sorted(ROWS[100:]))


def test_inputs_of_one_name_get_names_of_their_own():
    files = []
    for number, stem in enumerate(["a/train", "b/train", "b/train.2", "my text"]):
        Path(stem).parent.mkdir(exist_ok=True)
        files += write(stem, ROWS[number::4])
    assert list(nmt.prepare(*files, vocab_size=350).parts) == ["train", "b-train", "train-2", "my_text"]


def test_a_small_part_beside_a_large_one_has_enough_to_validate_on(monkeypatch):
    monkeypatch.setattr("nmt.corpus.held_out._MAX_SET_SIZE", 10)
    rows = pairs(4200)
    report = nmt.prepare(*write("own", rows[:200]), *write("web", rows[200:]), vocab_size=350)
    data = PreparedData.open(report.folder)
    assert sum(len(data.parts(split)[0].rows) for split in ("valid", "test")) == 20
    assert report.read == sum(report.pairs.values()) and report.parts["own"] == 180


@given(st.lists(st.tuples(st.integers(1, 40), st.sampled_from([0, 0.3, 1, 7])), max_size=3), st.integers(1, 6))
def test_parts_get_their_shares_and_their_pairs_take_turns(drawn, passes):
    sizes, given_weights = np.array([*drawn, (20, 1)]).T
    parts = parts_from_counts([(Origin(f"p{n}", "en", "de"), int(size)) for n, size in enumerate(sizes)])
    mixture = Mixture(parts, TrainingSettings(weights=",".join(f"p{n}={w}" for n, w in enumerate(given_weights))))
    seen = Counter(row for epoch in range(passes) for row in mixture.indices(epoch).tolist())
    for part, weight in zip(parts, given_weights, strict=True):
        times = [seen[row] for row in part.rows]
        wanted = sizes.sum() * len(times) * weight / (sizes @ given_weights)
        assert sum(times) / passes == pytest.approx(wanted, abs=1 if weight else 0)
        assert max(times) - min(times) <= 1


def test_without_weights_the_parts_make_no_difference(mixed):
    pooled = PreparedData(**vars(mixed) | {"counts": {}})
    one, other = (Updates(data, TrainingSettings(batch_tokens=500)) for data in (mixed, pooled))
    assert [part.label for part in pooled.parts("train")] == ["all"]
    assert all(one.indices(step).tolist() == other.indices(step).tolist() for step in range(1, 40))


def test_a_weighted_run_scores_each_part_and_resumes_exactly(cli, tiny, mixed):
    settings = ["training.weights=own=9", "training.steps=40", "training.validation_pairs=null"]
    shown = cli("train", tiny, "--data", "mixed", "--out", "a", *(f"--set={each}" for each in settings))
    assert "own 7" in shown.err and "web: BLEU" in shown.err
    stop_after(20, tiny, data="mixed", out="b", overrides=settings)
    nmt.train("b")
    assert weights("a") == weights("b")

    sources, references = mixed.text("valid")
    logged = runs.read_log(Path("a"))[-1]["parts"]
    compared = json.loads(cli("compare", "a", "b", "--json").out)["runs"][0]["scores"]
    for label, own in ("own", dict(ROWS[:100])), ("web", dict(ROWS[100:])):
        lines = [line for line in sources if line in own]
        found = nmt.Translator.load("a", precision="float32").translate(lines, bare=True)
        wanted = sacrebleu.corpus_chrf(found, [[own[line] for line in lines]]).score
        assert wanted > 0 and (logged[label]["chrf"], compared[label]["chrf"]) == pytest.approx((wanted, wanted))
    assert sum(own["pairs"] for own in logged.values()) == len(references)


@pytest.mark.parametrize("written", ["web=0.5, own=10", "{own: 10, web: .5}", "\n    own: 1e1\n    web: 0.5"])
def test_weights_are_read_however_they_are_written(written):
    Path("r.yaml").write_text(f"training:\n  weights: {written}\n")
    assert load_recipe("r.yaml").training.weights == "own=10,web=0.5"


@pytest.mark.parametrize(
    ("text", "message"),
    [("mine=2", "It has: own, en-de, web"), ("own=0,web=0", "nothing to train on")]
    + [(text, "such as own=10") for text in ("3", "own=-1", "own=nan", "own=1,own=2", "own=0,5")],
)
def test_weights_that_cannot_be_followed_are_refused(cli, tiny, mixed, text, message):
    assert message in cli("train", tiny, "--data", "mixed", f"--set=training.weights={text}", status=1).err
    assert not Path("runs").exists()


def test_parts_that_were_edited_are_noticed(mixed):
    record = json.loads(Path("mixed/prepared.json").read_text())
    record["parts"]["train"][0]["pairs"] += 1
    Path("mixed/prepared.json").write_text(json.dumps(record))
    Path("mixed/nmt-files.json").unlink()
    with pytest.raises(nmt.NmtError, match=r"prepared\.json"):
        PreparedData.open("mixed").check()
