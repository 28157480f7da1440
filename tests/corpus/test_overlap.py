"""What a model has seen is not held out when it is fine-tuned, and can be mixed back in."""

import shutil
from pathlib import Path

import pytest

import nmt
from nmt.corpus.overlap import seen_in_training
from nmt.corpus.prepared import PreparedData
from nmt.errors import NmtError
from tests.corpus.helpers import held_out, pairs, training_pairs, turned, write
from tests.families.pretrained import write_t5

OLD, NEW = pairs(160)[:100], pairs(160)[100:]
SETS = {"valid": pairs(3, seed=1), "test": pairs(3, seed=2)}
LANGUAGES = {"source": "en", "target": "de"}


@pytest.fixture(scope="module")
def parent(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parent")
    nmt.prepare(OLD, **LANGUAGES, **SETS, out=folder / "old")
    tiny = ["model.layers=1", "model.d_model=16", "model.d_ff=16", "training.steps=1"]
    nmt.train("demo", data=folder / "old", out=folder / "run", overrides=tiny, threads=1)
    return folder / "run"


@pytest.mark.parametrize("kind", ["plain", "lowercase", "both directions", pytest.param("T5", marks=pytest.mark.slow)])
def test_a_pair_is_seen_if_either_side_is_on_either_side_of_the_training_set(kind):
    options = {"lowercase": kind == "lowercase", "both_directions": kind == "both directions"}
    if kind == "T5":
        write_t5(Path("t5"))
        options["vocabulary"] = "t5"
    data = PreparedData.open(nmt.prepare(OLD, **LANGUAGES, **SETS, **options).folder)
    seen = [OLD[0], (OLD[1][0].upper(), "Neu."), ("New.", OLD[2][1].replace(".", "!")), *turned(OLD[-1:])]
    unseen = [*NEW[:3], *SETS["test"], ("", "")]
    assert seen_in_training(data, *zip(*seen, *unseen, strict=True)) == [True] * len(seen) + [False] * len(unseen)


def test_no_drawn_pair_has_a_side_that_the_parent_was_trained_on(parent):
    retranslated = [(source, f"Also {target}") for source, target in OLD]
    report = nmt.prepare(OLD + retranslated + NEW, **LANGUAGES, vocabulary=parent)
    drawn = held_out(report.folder, "valid") + held_out(report.folder, "test")
    assert len(drawn) == 6 and set(drawn) <= set(NEW)


def test_where_the_parent_has_seen_everything_its_own_sets_are_taken(parent):
    folder = nmt.prepare(turned(OLD), source="de", target="en", vocabulary=parent).folder
    assert {split: turned(held_out(folder, split)) for split in SETS} == SETS
    with pytest.raises(NmtError, match="new to the model"):
        nmt.prepare(OLD, source="fr", target="de", vocabulary=parent, keep_noise=True)


def test_known_sources_may_be_held_out_for_a_new_target_language(parent):
    rows = [(source, source[::-1]) for source, _ in OLD]
    assert nmt.prepare(rows, source="en", target="fi", vocabulary=parent).held_out == 10


def test_a_given_set_loses_the_pairs_that_the_parent_was_trained_on(parent):
    report = nmt.prepare(NEW, **LANGUAGES, vocabulary=parent, valid=OLD[:2] + SETS["valid"])
    assert held_out(report.folder, "valid") == SETS["valid"]
    assert "2 left out" in report.warnings[0]
    with pytest.raises(NmtError, match="was trained on all of the test set"):
        nmt.prepare(NEW, **LANGUAGES, vocabulary=parent, test=OLD[:5])


def test_a_note_says_when_the_parent_could_not_be_checked(cli, parent):
    files = write("new", NEW)
    assert "not checked" not in cli("prepare", *files, "--vocabulary", parent).err
    shutil.copytree(parent, "model", ignore=shutil.ignore_patterns("run.json", "checkpoints"))
    assert "not checked" in cli("prepare", *files, "--vocabulary", "model").err


def test_prepared_data_mixes_with_new_files_in_its_own_direction(parent):
    files = write("new", turned(NEW), ("de", "en"))
    report = nmt.prepare(parent.with_name("old"), *files, vocabulary=parent, out="mixed")
    drawn = held_out("mixed", "valid") + held_out("mixed", "test")
    assert training_pairs(PreparedData.open("mixed")) == OLD + [row for row in NEW if row not in drawn]
    assert report.parts == {"old": 100, "new": 54}
    with pytest.raises(NmtError, match="is prepared data from en to de"):
        nmt.prepare(parent.with_name("old"), *files, source="de", target="en", out="mixed")
