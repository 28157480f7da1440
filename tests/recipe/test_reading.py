from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt.errors import NmtError
from nmt.recipe.reading import KEYS, dump_recipe, load_recipe, with_values
from nmt.recipe.settings import Recipe
from nmt.system import shipped_folder

TEXT = "# Größe\ndata:\n  folder: no\nmodel:\n  layers: 010\ntraining:\n  learning_rate: 1e-4\n  steps: 1_000\n"


def read(content, *overrides):
    Path("r.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_recipe("r.yaml", overrides)


@pytest.mark.parametrize(
    "saved",
    [
        TEXT,
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.encode("cp1252"),
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        TEXT.replace("  ", "\t"),
        TEXT.replace(" ", "\u00a0"),
        "---\n\n" + TEXT + "decoding:\n",
    ],
)
def test_values_are_read_by_their_declared_type_however_the_file_was_saved(saved):
    recipe = read(saved)
    found = recipe.data.folder, recipe.model.layers, recipe.training.learning_rate, recipe.training.steps
    assert found == ("no", 10, 1e-4, 1000)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "must be lines of `key: value`"),
        ("- a\n", "must be lines of `key: value`"),
        ("model:\n  heads: 4\n  heads: 8\n", "line 3: heads is given twice"),
        ("model:\n  d_modle: 4\n", "line 2: unknown key model.d_modle. Did you mean model.d_model?"),
        ("training:\n  dropout: 0.1\n", "Did you mean model.dropout?"),
        ("modle:\n  heads: 4\n", "Did you mean model?"),
        ("model:\n  heads: 6\n", "model.heads is 6, which does not divide model.d_model (512). Try 4 or 8"),
        ("model:\n  dropout: 0,1\n", "must be a number"),
        ("model:\n  dropout: 1\n", "must be a number, at least 0 and below 1"),
        ("model:\n  dropout: nan\n", "must be a number"),
        ("training:\n  steps: 1e16\n", "No number in a recipe may reach"),
        ("model:\n  layers: 1.5\n", "must be a whole number"),
        ("model:\n  layers: 1:30\n", "must be a whole number"),
        ("model:\n  layers: [1]\n", "must be a single value"),
        ("model:\n  norm: before\n", "must be post or pre"),
        ("model:\n  layers: 1\n heads: 2\n", "line 3: not valid YAML"),
        ("training:\n  steps: 5\n  passes: 2\n", "either training.steps or training.passes"),
        ("training:\n  average_last: 5\n", "needs training.save_every"),
        ("extends: ./r.yaml\n", "extends itself"),
        ("extends: nothing\n", "no recipe nothing"),
        ("model: !!python/object/apply:os.mkdir [ran]\n", "must be lines of"),
        ("model: &a {layers: *a}\n", "must be a single value"),
        pytest.param("[" * 2000, "not a YAML recipe", id="deep"),
        pytest.param("# line\n" * 20_000, "over 100,000 characters", id="long"),
    ],
)
def test_a_mistake_is_named_with_its_place(text, said):
    with pytest.raises(NmtError) as refused:
        read(text)
    assert said in str(refused.value)
    assert not Path("ran").exists()


def test_later_layers_win_and_either_length_clears_the_other():
    Path("parent.yaml").write_text("extends: base\nmodel: {layers: 3, heads: 4}\ntraining: {passes: 2}\n")
    recipe = read("model: {layers: 5}\nextends: parent.yaml\n")
    assert (recipe.model.layers, recipe.model.heads, recipe.training.average_last) == (5, 4, 5)
    assert (recipe.training.steps, recipe.training.passes) == (None, 2)
    training = load_recipe("r.yaml", ["training.steps=200"]).training
    assert (training.steps, training.passes) == (200, None)


def test_a_local_file_wins_over_the_shipped_recipe_and_may_extend_it():
    assert load_recipe("recipes/base.yaml") == load_recipe(shipped_folder("recipes") / "base.yaml")
    Path("recipes").mkdir()
    Path("recipes/base.yaml").write_text("extends: base.yaml\nmodel: {layers: 1}\n")
    assert load_recipe("recipes/base.yaml") == with_values(
        load_recipe(shipped_folder("recipes") / "base.yaml"), {"model.layers": 1}
    )


@given(
    st.text(st.characters(exclude_categories=["Cs"]), min_size=1) | st.sampled_from(["null", "none", "no", "a\u00a0b"]),
    st.floats(1e-12, 1e3),
)
def test_a_saved_recipe_reads_back_the_same(folder, rate):
    recipe = with_values(Recipe(), {"data.folder": folder, "training.learning_rate": rate})
    assert read(dump_recipe(recipe)) == recipe


@given(st.lists(st.sampled_from([*(part for key in KEYS for part in key.split(".")), *":\n []{}&*!'-1", ": ", "\n  "])))
def test_any_text_is_read_or_refused_with_a_message(parts):
    try:
        assert isinstance(read("".join(parts)), Recipe)
    except NmtError as error:
        assert "r.yaml" in str(error)


def test_a_recipe_in_a_legacy_encoding_gets_advice_that_needs_no_option(caplog):
    with pytest.raises(NmtError, match=r"r\.yaml, line 2 has a NUL byte\. If this is text, save it as UTF-8\.$"):
        read("extends: demo\n# Größe \0\n")
    read(TEXT.encode("cp1252"))
    assert caplog.messages == [
        "r.yaml is not UTF-8, and is read as Windows-1252: '# Größe'. If that is wrong, save it as UTF-8."
    ]
