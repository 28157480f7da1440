import re
from itertools import product
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nmt.errors import NmtError
from nmt.recipe.reading import find_recipe, load_recipe
from nmt.recipe.sweeps import expand_sweep

RATES = st.lists(st.floats(1e-9, 1e3), min_size=1, max_size=3, unique=True)
LAYERS = st.lists(st.integers(1, 999), min_size=1, max_size=3, unique=True)


def expand(section, overrides=(), seeds=None):
    Path("mine.yaml").write_text(f"extends: base\n{section}", "utf-8")
    return {point.name: point.overrides for point in expand_sweep(Path("mine.yaml"), overrides, seeds)}


@settings(max_examples=15, derandomize=True, deadline=None)
@given(RATES, LAYERS, st.integers(1, 2))
def test_every_combination_is_trained_once_under_a_name_of_its_own(rates, layers, seeds):
    overrides = [f"training.learning_rate={','.join(map(str, rates))}", f"model.layers={layers}"]
    points = expand_sweep(find_recipe("base"), overrides, seeds)
    recipes = [load_recipe("base", point.overrides) for point in points]
    found = [(recipe.training.seed, recipe.training.learning_rate, recipe.model.layers) for recipe in recipes]
    assert found == list(product(range(1, seeds + 1), rates, layers))
    assert len({point.name for point in points}) == len(points)


def test_a_name_depends_only_on_its_runs_own_values():
    assert list(expand("")) == ["base-seed-1", "base-seed-2", "base-seed-3"]
    assert list(expand("", ["training.seed=7, 9"])) == ["base-seed-7", "base-seed-9"]
    assert list(expand("", ["model.dropout=1e-1"], 1)) == ["dropout-0.1-seed-1"]
    assert list(expand("", ["model.dropout=0.10,0,0.1"], 1)) == ["dropout-0.1-seed-1", "dropout-0-seed-1"]
    assert expand("", ["training.weights=a=2,b=1"], 1) == {
        "weights-a_2_b_1-seed-1": ["training.weights=a=2,b=1", "training.seed=1"]
    }
    long_names = expand("", [f"data.folder=../{'x' * 300}1,../{'x' * 300}2"], 1)
    assert len(long_names) == 2 and all(len(name) < 100 and "/" not in name for name in long_names)


def test_rows_are_inherited_and_overrides_replace_their_keys():
    rows = "sweep:\n  seeds: 1\n  rows:\n  - name: base\n  - model.heads: [4, 8]\n  - {name: long, training.steps: 9}\n"
    assert list(expand(rows)) == ["base-seed-1", "heads-4-seed-1", "long-seed-1"]  # Eight heads are the base again.
    assert expand(rows, ["training.passes=2"]) == {
        "base-passes-2-seed-1": ["training.passes=2", "training.seed=1"],
        "heads-4-passes-2-seed-1": ["model.heads=4", "training.passes=2", "training.seed=1"],
    }
    Path("child.yaml").write_text("extends: mine.yaml\nmodel: {layers: 2}\n")
    assert len(expand_sweep(Path("child.yaml"), [], seeds=2)) == 6


def test_a_row_may_list_its_values_without_brackets():
    rows = "sweep:\n  rows:\n  - model.heads: 1, 4\n  - training.weights: a=2, b=1\n"
    assert list(expand(rows, seeds=1)) == ["heads-1-seed-1", "heads-4-seed-1", "weights-a_2_b_1-seed-1"]


def test_an_override_is_left_out_of_the_runs_that_it_does_not_act_on():
    assert list(expand("", ["training.optimizer=adam,muon", "training.muon_iterations=2,3"], 1).values()) == [
        ["training.optimizer=adam", "training.seed=1"],
        ["training.optimizer=muon", "training.muon_iterations=2", "training.seed=1"],
        ["training.optimizer=muon", "training.muon_iterations=3", "training.seed=1"],
    ]


@pytest.mark.parametrize(
    ("section", "overrides", "message"),
    [
        ("", ["training.batch_tokens=25,000"], "a comma stands between two values"),
        ("", ["training.learning_rate=0,001"], "a comma stands between two values"),
        ("", ["model.heads=1,x"], "model.heads is x"),
        ("", ["model.head=1,2"], "Did you mean model.heads?"),
        ("", ["model.heads=1", "model.heads=2"], "given twice"),
        ("", [f"model.{key}={list(range(1, 200))}" for key in ("d_k", "d_v", "d_ff", "layers")], "4,704,717,603 runs"),
        ("sweep: 3", [], "line 2: sweep must be lines"),
        ("sweep: {seed: 3}", [], "line 2: unknown key sweep.seed"),
        ("sweep: {seeds: [1, 2]}", [], "how many seeds"),
        ("sweep: {rows: {model.heads: 1}}", [], "a dash before each row"),
        ("sweep: {rows: [{model: {heads: 1}}]}", [], "Write each key in full"),
        ("sweep: {rows: [{model.heads: []}]}", [], "an empty list"),
        ("sweep: {rows: [{training.seed: 4}]}", [], "the same seeds"),
        ("sweep: {rows: [{name: a, model.heads: 1}, {name: a, model.heads: 2}]}", [], "both be called a"),
    ],
)
def test_mistakes_are_named(section, overrides, message):
    with pytest.raises(NmtError, match=re.escape(message)):
        expand(section, overrides)
