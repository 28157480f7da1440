"""What a run's other files show of its recipe. They overrule a recipe that lacks a key, or that was edited.

A file that cannot be read shows nothing here. Whoever needs its content reports the damage.
"""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Literal

from nmt.recipe.settings import DecodingSettings, Recipe
from nmt.store.config import ModelConfig
from nmt.store.tensors import read_tensors
from nmt.system.checks import check
from nmt.system.records import DamagedFileError


def corrected_by_model(recipe: Recipe, model_record: Path) -> Recipe:
    """The recipe, with the architecture and the decoding settings of a model that it has trained."""
    try:
        record = json.loads(model_record.read_bytes())
        config = ModelConfig.from_dict(record["shape"])
        decoding = check(record["about"], DecodingSettings)
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return recipe
    model = config.to_settings()
    if recipe.training.start_from and config.positions not in ("sinusoidal", "learned"):
        model = replace(model, positions=recipe.model.positions)  # Releases differ in their word for a family's own.
    true_config = ModelConfig.from_settings(model, config.vocab_size)
    for name, value in asdict(recipe.model).items():
        as_written = replace(model, **{name: value})
        # A size that the recipe leaves open stays open, if it comes to the same.
        if value is None and ModelConfig.from_settings(as_written, config.vocab_size) == true_config:
            model = as_written
    return replace(recipe, model=model, decoding=decoding)


def corrected_by_optimizer(recipe: Recipe, optimizer_state: Path) -> Recipe:
    """The recipe, with the optimiser whose state a checkpoint holds."""
    try:
        names = read_tensors(optimizer_state)
    except DamagedFileError:
        return recipe
    optimizer: Literal["adam", "muon"] = "muon" if any(name.endswith(".momentum") for name in names) else "adam"
    return replace(recipe, training=replace(recipe.training, optimizer=optimizer))


def corrected_by_log(recipe: Recipe, entries: list[dict[str, Any]]) -> Recipe:
    """The recipe of a finished run, with the number of updates after which its log ends."""
    if not (recipe.training.steps and entries and entries[-1]["event"] == "final"):
        return recipe
    return replace(recipe, training=replace(recipe.training, steps=entries[-1]["step"]))
