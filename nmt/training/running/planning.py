"""Choosing a recipe where the user gives only data and a time."""

import math
from collections.abc import Callable
from dataclasses import replace

from nmt.corpus.prepared import PreparedData
from nmt.families import get_family
from nmt.recipe.settings import ModelSettings, Recipe, TrainingSettings
from nmt.store.config import ModelConfig

SIZES = [
    ModelSettings(layers=2, decoder_layers=2, d_model=128, d_ff=512, heads=4),
    ModelSettings(layers=3, decoder_layers=2, d_model=192, d_ff=768, heads=4),
    ModelSettings(layers=4, decoder_layers=3, d_model=256, d_ff=1024, heads=4),
    ModelSettings(layers=6, decoder_layers=3, d_model=384, d_ff=1536, heads=6),
    ModelSettings(layers=6, decoder_layers=6, d_model=512, d_ff=2048, heads=8),
]
MIN_TOKENS_PER_WEIGHT = 3  # A size is chosen only if it gets to see this many target tokens.
MAX_WEIGHTS_PER_CORPUS_TOKEN = 10  # A corpus cannot support a larger model.

_SHORT_RUN = TrainingSettings(
    schedule="linear", warmup_steps=None, batch_tokens=1024, batches_per_update=1, validation_pairs=200
)
_FROM_SCRATCH = replace(
    _SHORT_RUN,
    optimizer="muon",
    muon_momentum=0.9,
    muon_iterations=3,
    weight_decay=0.2,
    batching="random",
    sublayer_gain=0.3,
    embedding_gain=0.2,
    title_case=0.05,
    no_final_mark=0.2,
    typos=0.05,
    copied_spans=0.005,
)

UpdateTimer = Callable[[Recipe], float]  # It measures the seconds that one update of a recipe takes here.


def choose_recipe(data: PreparedData, seconds: float, time_update: UpdateTimer) -> Recipe:
    """The largest model that the time and the corpus can feed, with dropout by how often it will see each pair."""
    corpus_tokens = len(data.target.ids) + data.pairs

    def affordable_tokens(size: ModelSettings, batch_tokens: int) -> float:
        trial = Recipe(model=size, training=replace(_FROM_SCRATCH, batch_tokens=batch_tokens))
        return seconds / time_update(trial) * batch_tokens

    model = SIZES[0]
    tokens = affordable_tokens(model, _SHORT_RUN.batch_tokens)
    for larger in SIZES[1:]:
        weights = ModelConfig.from_settings(larger, len(data.vocabulary)).parameters
        needed = MIN_TOKENS_PER_WEIGHT * weights
        # A larger model is slower, so it is not even timed if the smaller one would see too few tokens for it.
        if tokens < needed or weights > MAX_WEIGHTS_PER_CORPUS_TOKEN * corpus_tokens:
            break
        affordable = affordable_tokens(larger, _batch_tokens(tokens, corpus_tokens))
        if affordable < needed:
            break
        model, tokens = larger, affordable

    batch_tokens, rate = _batch_tokens(tokens, corpus_tokens), round(1 / model.d_model, 4)
    return Recipe(
        model=replace(model, dropout=_dropout(passes=tokens / corpus_tokens)),
        training=replace(_FROM_SCRATCH, batch_tokens=batch_tokens, learning_rate=rate),
    )


def choose_fine_tuning_recipe(parent: ModelConfig) -> Recipe:
    """A short run of Adam, with the settings that the parent's family asks for."""
    settings = get_family(parent.family).fine_tuning_settings(parent)
    return Recipe(model=ModelSettings(dropout=0.1), training=replace(_SHORT_RUN, **settings))


def _batch_tokens(tokens: float, corpus_tokens: int) -> int:
    """About as many tokens in an update as updates in the run, but at most the paper's and a part of the corpus."""
    return max(512, round(min(math.sqrt(tokens), corpus_tokens / 16, 25_000) / 256) * 256)


def _dropout(passes: float) -> float:
    """None for up to three passes, and 0.1 more for each tripling, up to 0.3."""
    return round(min(0.3, max(0, 0.1 * math.log(passes / 3, 3))), 2)
