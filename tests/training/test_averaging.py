"""Which models may be averaged."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import nmt
from nmt.families.loading import load_model
from nmt.store import runs
from nmt.store.models import save_model
from nmt.training.kinship import weight_similarity


def turn(folder, cosine):
    """Rewrite a model as if training had turned each of its arrays so far that this cosine is left."""
    model, rng = load_model(Path(folder)), np.random.default_rng(0)
    weights = {}
    for name, array in model.weights.items():
        noise = rng.standard_normal(array.shape)
        noise -= array * np.vdot(noise, array) / np.vdot(array, array)
        noise *= np.linalg.norm(array) / np.linalg.norm(noise)
        weights[name] = (cosine * array + (1 - cosine**2) ** 0.5 * noise).astype(np.float32)
    save_model(Path(folder), replace(model, weights=weights))
    return model


def without_records(run, name):
    save_model(Path(name), load_model(Path(run)))
    return name


def test_two_seeds_are_refused_with_or_without_their_records(cli, tiny):
    for seed in (1, 2):
        nmt.train(tiny, out=f"s{seed}", overrides=[f"training.seed={seed}"])
    for first, second in [("s1", "s2"), (without_records("s1", "m1"), without_records("s2", "m2"))]:
        shown = cli("average", first, second, "--out", "mean", status=1).err
        assert "share no start" in shown and f"--model {first} --model {second}" in shown
    assert not Path("mean").exists()


def test_separate_runs_of_one_seed_are_refused_once_they_have_drifted_apart(cli, tiny):
    nmt.train(tiny, out="a")
    shutil.copytree("a", "b")
    assert "Warning" not in cli("average", "a", "b", "--out", "near").err
    original = turn("b", 0.4)
    assert weight_similarity(original, load_model(Path("b"))) == pytest.approx(0.4, abs=1e-4)
    assert "drifted apart" in cli("average", "a", "b", "--out", "far", status=1).err
    # Without a record, this could be an early checkpoint of the same run.
    assert "lie far apart" in cli("average", "a", without_records("b", "c"), "--out", "far").err


def test_checkpoints_of_one_run_and_a_parent_with_its_children_pass_however_far_apart(cli, tiny):
    nmt.train(tiny, out="parent")
    nmt.train(tiny, start_from="parent", out="child", overrides=["model.dropout=0.3", "model.attention_dropout=0.1"])
    nmt.train(tiny, start_from="child", out="grandchild", overrides=["training.seed=2"])
    turn("grandchild", 0.3)
    assert "Warning" not in cli("average", "grandchild", "child", "parent", "--out", "family").err
    checkpoint = runs.checkpoint_folder(Path("parent"), 6)
    turn(checkpoint, 0)
    assert "Warning" not in cli("average", "parent", checkpoint, "--out", "run").err
