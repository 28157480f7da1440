"""`minutes`: fitting a run to the time there is: its length, and without a recipe everything else too."""

import logging
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

import torch

from nmt.corpus.prepared import PreparedData
from nmt.errors import NmtError, named
from nmt.model.pretrained import build_network
from nmt.recipe import Recipe, changed, override
from nmt.recipe.reading import LENGTHS
from nmt.recipe.settings import ModelSettings, TrainingSettings
from nmt.store.config import ModelConfig
from nmt.training.data.batches import Updates
from nmt.training.execution import explaining_memory, plan_execution
from nmt.training.learner import Learner
from nmt.training.optimizer import warmup_steps
from nmt.training.running.run import Run

log = logging.getLogger(__name__)

SIZES = [
    ModelSettings(layers=layers, decoder_layers=decoder_layers, d_model=d, d_ff=4 * d, heads=max(4, d // 64))
    for layers, decoder_layers, d in [(2, 2, 128), (3, 2, 192), (4, 3, 256), (6, 3, 384), (6, 6, 512)]
]
TOKENS_PER_WEIGHT = 3  # the least that a size must get to see
WEIGHTS_PER_CORPUS_TOKEN = 10  # the most that a corpus can support
MOST_ADAPTING_PASSES = 20
_SHORT_RUN = TrainingSettings(schedule="linear", warmup_steps=None, batch_tokens=1024, validation_pairs=200)
_MUON = replace(_SHORT_RUN, optimizer="muon", muon_momentum=0.9, muon_iterations=3, weight_decay=0.2)
_AUGMENTED = replace(_MUON, title_case=0.05, no_final_mark=0.2, typos=0.05, copied_spans=0.005)
_FROM_SCRATCH = replace(_AUGMENTED, batching="random", sublayer_gain=0.3, embedding_gain=0.2)
_TRIAL_SECONDS = 0.7
_LAST_UPDATES = 20

Pace = Callable[[Recipe], float]  # seconds per update


class Budget:
    """The length is settled once the run has shown its speed, and again after each third of what was then left.

    The recipe notes every length that the learning rate went by, so it repeats the run exactly.
    """

    def __init__(self, minutes: float | None, has_recipe: bool, overrides: Sequence[str]) -> None:
        if minutes is not None and not 0 < minutes < math.inf:
            raise NmtError(f"{named('minutes')} is {minutes}. Give a number above 0.")
        if minutes and any(text.split("=")[0].strip() in LENGTHS for text in overrides):
            raise NmtError(f"{named('minutes')} and {named('overrides')} both give the run's length. Drop one.")
        self.minutes, self._has_recipe, self._overrides = minutes, has_recipe, overrides
        self.label = f"{minutes:g}min" if minutes else ""  # for the name of the run
        self.settles_after = 0  # an update, once `fit` has made its estimate
        self.has_settled = False
        self._end, self._most_steps = time.monotonic() + 60 * (minutes or 0), math.inf

    def fit(self, recipe: Recipe, data: PreparedData, parent: ModelConfig | None, pace: Pace) -> Recipe:
        """Give a new run a first estimate of its length, and a warm-up that no longer depends on it."""
        if not self.minutes:
            return recipe
        if not self._has_recipe:
            chosen = choose_adaptation(parent) if parent else choose_recipe(data, 60 * self.minutes, pace)
            recipe = override(chosen, self._overrides)
            if parent:
                self._most_steps = MOST_ADAPTING_PASSES * Updates(data, recipe.training).per_pass
        seconds = pace(recipe)
        steps = max(2, round(min(self._most_steps, (self._end - time.monotonic()) / seconds)))
        warmup = warmup_steps(recipe.training, steps)
        self.settles_after = min(warmup, steps // 2) if recipe.training.schedule == "linear" else steps // 2
        return changed(recipe, {"training.steps": steps, "training.warmup_steps": warmup, "training.refits": None})

    def settle(self, recipe: Recipe, pace: float, other_work: float) -> Recipe:
        """With a new length, at `pace` seconds for an update, and time left for `other_work` updates' worth."""
        step, settings, refits = self.settles_after, recipe.training, recipe.training.refits
        more = max(1, (self._end - time.monotonic()) / pace - other_work)
        if self.has_settled:
            more = max(more, ((settings.steps or 0) - step) / 2)  # the rate must still have time to fall
            refits = f"{refits}, " * bool(refits) + f"{step}={settings.steps}"
        steps, self.has_settled = round(min(self._most_steps, step + more)), True
        if steps == self._most_steps:
            log.info("The run will end early, because more passes over so little data would do harm.")
        # Averaging and subword dropout have to know the end well before it comes.
        elif (
            steps - step > max(_LAST_UPDATES, steps / 30)
            and settings.average_last == 1
            and not settings.subword_dropout
        ):
            self.settles_after += (steps - step) // 3
        return changed(recipe, {"training.steps": steps, "training.refits": refits})

    def resume(self, recipe: Recipe, run: Run, saved: Recipe) -> Recipe:
        """A run that has begun keeps what was chosen for it."""
        asked, self.minutes = self.minutes, run.record["minutes"]
        if not asked:
            return recipe
        if asked != self.minutes:
            raise NmtError(f"{run.folder} holds a run of another length. Name a new folder with {named('out')}.")
        length = {f"training.{key}": getattr(saved.training, key) for key in ("steps", "warmup_steps", "refits")}
        return changed(recipe, length) if self._has_recipe else override(saved, self._overrides)


def seconds_per_update(
    config: ModelConfig, settings: TrainingSettings, data: PreparedData, device: torch.device
) -> float:
    """Time a few real updates of a throwaway model."""
    plan = replace(plan_execution(config, settings, device), compiled=False)
    pairs = Updates(data, settings, config.max_positions)[1]  # the same pairs each time: a new size is slow at first
    times: list[float] = []
    with explaining_memory(plan, settings):
        learner = Learner(build_network(config).initialize(), settings, plan)
        while len(times) < 2 or sum(times[1:]) < _TRIAL_SECONDS:
            began = time.monotonic()
            learner.update(1, learner.batches(pairs), pairs.target_tokens, 1e-4).item()
            times.append(time.monotonic() - began)
    return sum(times[1:]) / len(times[1:])


def choose_recipe(data: PreparedData, seconds: float, pace: Pace) -> Recipe:
    """The largest model that the time and the corpus can feed, regularised by how often it will see each pair."""
    corpus, batch, settings = len(data.target.ids) + data.pairs, _SHORT_RUN.batch_tokens, _FROM_SCRATCH
    model, tokens = SIZES[0], 0.0
    for size in SIZES:
        weights = ModelConfig.from_settings(size, len(data.vocabulary)).parameters
        wanted = TOKENS_PER_WEIGHT * weights if tokens else 0
        if tokens and (tokens < wanted or weights > WEIGHTS_PER_CORPUS_TOKEN * corpus):
            break
        affordable = seconds / pace(Recipe(model=size, training=replace(settings, batch_tokens=batch))) * batch
        if affordable < wanted:
            break
        model, tokens, batch = size, affordable, _batch_tokens(affordable, corpus)
    passes = tokens / corpus
    return Recipe(
        model=replace(model, dropout=round(min(0.3, max(0, 0.1 * math.log(passes / 3, 3))), 2)),
        training=replace(settings, batch_tokens=batch, learning_rate=round(1 / model.d_model, 4)),
    )


def choose_adaptation(parent: ModelConfig) -> Recipe:
    """Small steps of Adam, and smaller for a wider model, which has more to forget.

    Most of T5's weights are large, so its steps can be too. It learnt without smoothing.
    """
    training, rate = _SHORT_RUN, 0.002 * min(1, 128 / parent.d_model) ** 2
    if parent.positions == "relative":
        training = replace(training, label_smoothing=0.0, batching="random", batch_tokens=512)
        rate = 0.0005 * min(1, 512 / parent.d_model) ** 2
    return Recipe(model=ModelSettings(dropout=0.1), training=replace(training, learning_rate=float(f"{rate:.2g}")))


def _batch_tokens(tokens: float, corpus: int) -> int:
    """About as many tokens in an update as updates in the run, within the paper's size and a part of the corpus."""
    return max(512, round(min(math.sqrt(tokens), corpus / 16, 25_000) / 256) * 256)
