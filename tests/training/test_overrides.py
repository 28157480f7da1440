"""An override that has no effect is refused."""

import shutil
from pathlib import Path

import pytest

import nmt
from nmt.errors import NmtError
from nmt.training.running.request import TrainingRequest
from tests.training.helpers import stop_after, weights

RELEASE = Path(__file__).parents[1] / "releases" / "8ed1684"
PARENT = {"start_from": RELEASE / "finished", "data": RELEASE / "data"}  # It has 1 + 1 layers of width 12.
TIMED = {"name": None, "data": RELEASE / "data", "minutes": 1}


def check(overrides, name="tiny.yaml", data=None, start_from=None, minutes=None):
    TrainingRequest(name, data, None, overrides.split(), start_from, minutes).check_overrides()


@pytest.mark.parametrize(
    ("overrides", "arguments", "said"),
    [
        ("model.layers=4", PARENT, "keeps the model's own value, which is 1"),
        ("model.d_model=16", PARENT, "which is 12"),  # The recipe's own value does not hold either.
        ("training.embedding_gain=0.5", PARENT, "the weights come from another model"),
        ("training.start_from=other", PARENT, "a later value replaces it"),
        ("training.muon_momentum=0.5", {}, "or set training.optimizer=muon"),
        ("training.muon_momentum=0.5", TIMED | PARENT, "is not muon"),
        ("training.batches_per_update=4", TIMED, "training.batching is not length"),
        ("training.refits=3=9", TIMED, "a timed run writes its own"),
        ("training.steps=9", TIMED, "both give the run's length"),
        ("training.seed=2 training.seed=3", {}, "seed=2']` has no effect, because a later value"),
        ("model.heads=3 model.heads=4", {}, "heads=3']` has no effect"),
        ("training.steps=9 training.passes=1", {}, "steps=9']` has no effect"),
        ("training.save_every=7", {}, "only 6 updates"),
        ("training.save_every=3 training.average_last=3", {}, "leave only 2 to average"),
        ("training.warmup_steps=6 training.schedule=linear", {}, "all lie in the warm-up"),
        ("training.weights=en-de=5", {}, "every part keeps its share"),
        ("training.language_temperature=5", {}, "no direction has fewer pairs"),
        ("data.vocab_size=77", {}, "has 500 pieces"),
        ("data.max_length=3", {}, "again with `max_length=3`"),
        ("data.max_length=900", {}, "only preparing reads it"),
        ("data.max_ratio=1.5", {}, "is prepared already"),
        ("data.corpus=demo", {}, "the run reads"),
        ("data.folder=elsewhere", {"data": RELEASE / "data"}, "the run reads"),
    ],
)
def test_it_is_refused_with_the_reason(tiny, overrides, arguments, said):
    with pytest.raises(NmtError) as refusal:
        check(overrides, **arguments)
    assert said in str(refusal.value)


@pytest.mark.parametrize(
    ("overrides", "arguments"),
    [
        ("model.layers=1 model.d_model=12 model.d_k=null model.dropout=0.3 training.sublayer_gain=1", PARENT),
        ("training.muon_momentum=0.5 training.optimizer=muon", {}),
        ("training.muon_momentum=0.5 model.decoder_layers=1 training.save_every=100000", TIMED),
        ("training.muon_momentum=0.95 training.batching=random training.batches_per_update=1", {}),
        ("training.learning_rate=1e-3 training.learning_rate=0.001 training.steps=null training.passes=1", {}),
        ("training.save_every=3 training.average_last=2 training.validate_every=1000", {}),
        ("training.steps=20 training.average_last=1", {"name": "base", "data": RELEASE / "data"}),
        ("training.steps=2000 training.save_every=3000", {"name": "base", "data": RELEASE / "data"}),
        ("data.vocab_size=500 data.lowercase=false data.max_length=200 training.weights=en-de=1", {}),
        (f"data.folder={RELEASE / 'data'}", {}),
    ],
)
def test_one_that_has_an_effect_or_states_what_holds_anyway_passes(tiny, overrides, arguments):
    check(overrides, **arguments)


def test_capitals_are_refused_for_data_in_lower_case(tiny, small_data):
    files = small_data.parent / "train.en", small_data.parent / "train.de"
    nmt.prepare(*files, lowercase=True, vocab_size=400, out="lower", threads=1)
    for override in ("training.capitals=0.1", "data.lowercase=false"):
        with pytest.raises(NmtError, match="lower is in lower case"):
            check(override, data="lower")


def test_nothing_is_written_and_info_refuses_it_too(cli, tiny):
    shown = cli("train", tiny, "--set", "training.muon_iterations=2", status=1).err
    assert shown == (
        "Error: --set training.muon_iterations=2 has no effect, because training.optimizer is not muon. "
        "Drop it, or set training.optimizer=muon.\n"
    )
    assert not Path("runs").exists()
    assert "has no effect" in str(nmt.info(tiny, overrides=["training.muon_iterations=2"]).estimate.refusal)


def test_the_same_command_resumes_a_fine_tuning_whose_parent_is_gone(tiny):
    arguments = {"start_from": nmt.train(tiny).folder, "overrides": ["model.d_ff=32", "model.dropout=0.3"]}
    unbroken = nmt.train(tiny, out="unbroken", **arguments).folder
    stop_after(2, tiny, **arguments)
    shutil.rmtree("runs/tiny")
    with pytest.raises(NmtError, match="which is 32"):
        check("model.d_ff=64", name="runs/tiny-adapted")
    assert weights(nmt.train(tiny, **arguments).folder) == weights(unbroken)
