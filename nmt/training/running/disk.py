"""How much disk a run takes, worked out from the checkpoints that `Run.prune_checkpoints` keeps."""

import math

from nmt.recipe.settings import TrainingSettings
from nmt.store.config import ModelConfig
from nmt.training.callbacks.checkpoints import MAX_SECONDS_BETWEEN_SAVES
from nmt.training.callbacks.validation import validation_interval

_BYTES_PER_WEIGHT = 4


def peak_disk_bytes(
    config: ModelConfig, settings: TrainingSettings, steps: int, seconds_per_update: float = 0, at_worst: bool = False
) -> int:
    """The most that a run of `steps` updates holds at once, which is while it writes a checkpoint or its final model.

    If `seconds_per_update` is known, the checkpoints that are saved by the clock count too. `at_worst`, the best
    checkpoint is an early one, and so is kept besides the latest. That is also the usual case where checkpoints are
    saved more often than they are validated.
    """
    validated_saves = math.ceil(steps / validation_interval(settings, steps))
    saves = scheduled_saves(settings, steps)
    if seconds_per_update:
        updates_between_saves = math.ceil(MAX_SECONDS_BETWEEN_SAVES / seconds_per_update)
        saves = max(saves, math.ceil(steps / updates_between_saves))
    best = 1 if validated_saves > 1 and (at_worst or saves > validated_saves) else 0

    kept_models = max(settings.keep_checkpoints, settings.average_last) + best
    if at_worst and settings.average_last > 1:  # The latest checkpoints may lie between those to average.
        kept_models += settings.keep_checkpoints - 1
    kept_optimizers = 2 + best
    models = min(saves, kept_models) + 1  # One more is being written.
    optimizers = min(saves, kept_optimizers + 1)
    return _BYTES_PER_WEIGHT * (models * config.parameters + optimizers * _optimizer_values(config, settings))


def scheduled_saves(settings: TrainingSettings, steps: int) -> int:
    """The number of checkpoints that are saved before validations, every `save_every` updates, and at the end."""
    validate_every = validation_interval(settings, steps)
    save_every = settings.save_every or validate_every
    earlier = steps - 1
    return earlier // validate_every + earlier // save_every - earlier // math.lcm(validate_every, save_every) + 1


def _optimizer_values(config: ModelConfig, settings: TrainingSettings) -> int:
    """Adam keeps two values for each weight. Muon keeps one, for the matrices of the layers."""
    values = 2 * config.parameters
    if settings.optimizer == "muon":
        for name, shape in config.weight_shapes.items():
            if name.startswith(("encoder.", "decoder.")) and len(shape) == 2:
                values -= math.prod(shape)
    return values
