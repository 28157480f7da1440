"""Refusing an override that has no effect, since its run would pass for an experiment that never took place."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from nmt.corpus.prepared import PreparedData
from nmt.errors import Argument, Call, Message, NmtError
from nmt.recipe.effects import NoEffect, unused_keys
from nmt.recipe.reading import apply_overrides, split_override
from nmt.recipe.settings import DROPOUTS, ModelSettings, Recipe, TrainingSettings, parse_weights
from nmt.training.data.batches import count_updates
from nmt.training.data.mixing import Mixture
from nmt.training.optimizer import warmup_steps
from nmt.training.run import steps_to_average


@dataclass(frozen=True)
class OverrideCheck:
    """An override passes if it has an effect, or if it only states what holds anyway."""

    overrides: Sequence[str]
    load: Callable[[Sequence[str]], Recipe]  # This gives the run's recipe under any overrides.
    data: PreparedData
    parent: ModelSettings | None  # This is the architecture of the model that is fine-tuned.
    saved: Recipe | None  # This is what the run was trained under, if it has begun.
    is_timed: bool

    def refuse_those_without_effect(self) -> None:
        recipe = self.load(self.overrides)
        for text in self.overrides:
            if no_effect := self._why_no_effect(text, recipe):
                problem = Message(Argument("overrides", [text]), f" has no effect, because {no_effect.reason}.")
                raise NmtError(problem, Message("Drop it, or ", no_effect.remedy, "."))

    def _why_no_effect(self, text: str, recipe: Recipe) -> NoEffect | None:
        if not _holds(text, recipe):
            return NoEffect("a later value replaces it", "drop the later one")
        key, _ = split_override(text)
        value = recipe.flat()[key]
        if value is None or (self.saved and self.saved.flat()[key] == value):
            return None
        section, name = key.split(".")
        if section == "data":
            return self._data_key(name, recipe)
        if section == "model" and self.parent and name not in DROPOUTS and getattr(self.parent, name) != value:
            reason = f"fine-tuning keeps the model's own value, which is {getattr(self.parent, name)}"
            return NoEffect(reason, "train from random weights")
        if section == "training":
            no_effect = self._unused_key(name, recipe.training) or self._key_beyond_the_run(name, recipe.training)
            if no_effect and self._changes_the_recipe(key, recipe):
                return no_effect
        return None

    def _data_key(self, name: str, recipe: Recipe) -> NoEffect | None:
        """The data is prepared already, so these keys can only describe it."""
        data, value = self.data, getattr(recipe.data, name)
        if name in ("corpus", "folder"):
            named = Path(value).expanduser() if name == "folder" else Path("prepared", value)
            if named.resolve() == data.folder.resolve() or (name == "corpus" and data.folder.name == value):
                return None
            return NoEffect(f"the run reads {data.folder}", Message("name the data with ", Argument("data")))

        if name == "vocab_size":
            agrees, fact = value == len(data.vocabulary), f"has {len(data.vocabulary):,} pieces"
        elif name == "lowercase":
            agrees = value == data.vocabulary.lowercase
            fact = "is in lower case" if data.vocabulary.lowercase else "keeps its capitals"
        elif name == "max_length":  # A higher limit than the recipe's might have kept more pairs.
            limit = (self._without(f"data.{name}") or recipe).data.max_length
            agrees = data.longest <= value <= max(limit, data.longest)
            fact = f"has sentences of up to {data.longest:,} pieces"
        else:
            agrees, fact = not self._changes_the_recipe(f"data.{name}", recipe), "is prepared already"
        if agrees:
            return None
        remedy = Message("run ", Call("prepare"), " again with ", Argument(name, value))
        return NoEffect(f"only preparing reads it, and {data.folder} {fact}", remedy)

    def _unused_key(self, name: str, settings: TrainingSettings) -> NoEffect | None:
        """A key that the other keys or the data leave nothing to act on."""
        if name == "batches_per_update" and settings.batches_per_update == 1:  # A random batch is a single one too.
            return None
        if name == "refits" and self.is_timed:
            return NoEffect("a timed run writes its own", Message("drop ", Argument("minutes")))
        if name in ("capitals", "title_case") and getattr(settings, name) and self.data.vocabulary.lowercase:
            return NoEffect(f"{self.data.folder} is in lower case", "prepare data that keeps its capitals")
        if name == "weights" and self._weights_cancel_out(settings):
            return NoEffect("every part keeps its share", "give one of several parts a weight of its own")
        if name == "language_temperature" and self._directions_are_equal():
            return NoEffect("no direction has fewer pairs than another", "use training.weights")
        return unused_keys(settings).get(name)

    def _key_beyond_the_run(self, name: str, settings: TrainingSettings) -> NoEffect | None:
        """A key that would act only after the last update. A timed run does not know its length yet."""
        if self.is_timed or name not in ("schedule", "save_every", "average_last"):
            return None
        steps = count_updates(self.data, settings)
        if name == "schedule" and steps <= warmup_steps(settings, steps):
            return NoEffect(f"the run's {steps:,} updates all lie in the warm-up", "lower training.warmup_steps")
        if name == "save_every" and (settings.save_every or 0) > steps:
            without = self._without("training.save_every")
            if without and (without.training.save_every or steps) >= steps:  # Otherwise it turns the saving off.
                return NoEffect(f"the run has only {steps:,} updates", "lower it")
        if name == "average_last" and (count := len(steps_to_average(settings, steps))) < settings.average_last:
            reason = f"the run's {steps:,} updates leave only {count:,} to average"
            return NoEffect(reason, "lower training.save_every")
        return None

    def _weights_cancel_out(self, settings: TrainingSettings) -> bool:
        """Whether weights other than 1 give the parts the shares that they would have without them."""
        parts = self.data.parts("train")
        is_unchanged = Mixture(parts, settings).counts == Mixture(parts, replace(settings, weights=None)).counts
        return is_unchanged and set(parse_weights(settings.weights or "").values()) != {1}

    def _directions_are_equal(self) -> bool:
        pairs: Counter[str] = Counter()
        for part in self.data.parts("train"):
            pairs[part.origin.direction] += len(part.rows)
        return len(set(pairs.values())) == 1

    def _changes_the_recipe(self, key: str, recipe: Recipe) -> bool:
        without = self._without(key)
        return without is not None and without != recipe

    def _without(self, key: str) -> Recipe | None:
        """The recipe without the overrides of `key`, or None if its other keys cannot do without them."""
        try:
            return self.load([text for text in self.overrides if split_override(text)[0] != key])
        except NmtError:
            return None


def _holds(override: str, recipe: Recipe) -> bool:
    """Whether `recipe` has the value that the override gives."""
    try:
        return apply_overrides(recipe, [override]) == recipe
    except NmtError:  # The value contradicts another key, so it is not the recipe's.
        return False
