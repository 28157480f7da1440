"""The shipped recipes and the documented variations, against the paper's numbers."""

import re
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from nmt.model.transformer import Transformer
from nmt.recipe.reading import find_recipe, load_recipe
from nmt.recipe.settings import Recipe
from nmt.recipe.sweeps import expand_sweep
from nmt.store.config import ModelConfig
from nmt.system import shipped_folder

BASE = 63_082_496
# Table 3 in its order, at 37,000 pieces: V·d + N(A + F + 4d) + N(2A + F + 6d), worked out apart from the code.
TABLE_3 = [BASE, *[BASE] * 4, 55_990_784, 58_354_688, 33_656_832, 48_369_664, 77_795_328, 26_834_944, 163_889_152]
TABLE_3 += [50_487_296, 88_272_896, *[BASE] * 4, BASE + 1024 * 512, 214_245_376]


def table_3(name):
    return [load_recipe(name, point.overrides) for point in expand_sweep(find_recipe(name), [], seeds=1)]


def test_every_row_of_table_3_has_its_exact_and_documented_parameter_count():
    page = (Path(__file__).parents[2] / "docs/paper.md").read_text(encoding="utf-8")
    counts = re.findall(r"^\| (?:base|big|[A-E]) \|[^|]*\| ([\d,]+) \|", page, re.MULTILINE)
    assert [int(count.replace(",", "")) for count in counts] == TABLE_3
    for recipe, wanted in zip(table_3("table3"), TABLE_3, strict=True):
        with torch.device("meta"):
            network = Transformer(ModelConfig.from_settings(recipe.model, 37_000))
        assert sum(parameter.numel() for parameter in network.parameters()) == wanted
        assert recipe.training.average_last == 1
    assert (recipe.model, recipe.training.steps) == (load_recipe("big").model, 300_000)


def test_the_small_table_3_changes_each_key_by_the_papers_factor():
    def factors(name):
        rows = [vars(ModelConfig.from_settings(r.model, 99)) | vars(r.training) for r in table_3(name)]
        changes = [{key: value for key, value in row.items() if value != rows[0][key]} for row in rows]
        return [{key: v if isinstance(v, str) else v / rows[0][key] for key, v in row.items()} for row in changes]

    full, small = factors("table3"), factors("table3-multi30k")
    assert small[1] == {"heads": 1 / 4, "d_k": 4, "d_v": 4}  # One head is a quarter of these, and an eighth of eight.
    assert small[2:] == full[2:]


@pytest.mark.parametrize(
    ("name", "corpus", "pieces", "parameters", "dropout", "steps", "averaged"),
    [
        ("base", "wmt14-en-de", 37_000, BASE, 0.1, 100_000, 5),
        ("big", "wmt14-en-de", 37_000, 214_245_376, 0.3, 300_000, 20),
        ("base-en-fr", "wmt14-en-fr", 32_000, 60_522_496, 0.1, 100_000, 5),
        ("big-en-fr", "wmt14-en-fr", 32_000, 209_125_376, 0.1, 300_000, 20),
    ],
)
def test_the_papers_recipes(name, corpus, pieces, parameters, dropout, steps, averaged):
    recipe = load_recipe(f"recipes/{name}.yaml")
    config, training = ModelConfig.from_settings(recipe.model, pieces), recipe.training
    assert (recipe.data.corpus, recipe.data.vocab_size, config.parameters) == (corpus, pieces, parameters)
    assert (config.dropout, config.d_k, config.d_v, config.norm) == (dropout, 64, 64, "post")
    assert (training.steps, training.average_last, training.batch_tokens) == (steps, averaged, 25_000)
    assert (training.adam_beta1, training.adam_beta2, training.adam_epsilon) == (0.9, 0.98, 1e-9)
    assert (training.label_smoothing, recipe.decoding.beam, recipe.decoding.alpha) == (0.1, 4, 0.6)
    assert (training.optimizer, training.schedule, training.batching) == ("adam", "inverse_sqrt", "length")
    assert (training.weight_decay, training.subword_dropout, training.sublayer_gain) == (0, 0, 1)
    assert replace(training, steps=100_000, save_every=None, average_last=1) == Recipe().training


@pytest.mark.parametrize("path", sorted(shipped_folder("recipes").glob("*.yaml")), ids=lambda path: path.stem)
def test_info_shows_every_shipped_recipe_before_any_data_exists(cli, path):
    assert re.search(r"^parameters +[\d,]+$", cli("info", path.stem).out, re.MULTILINE)
