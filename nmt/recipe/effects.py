"""Which keys of a recipe have no effect, given its other keys."""

from nmt.recipe.settings import GAINS, TrainingSettings


def unused_keys(settings: TrainingSettings) -> dict[str, str]:
    """The keys that have no effect under these settings, each with the reason."""
    unused: dict[str, str] = {}
    if settings.start_from:
        unused |= dict.fromkeys(GAINS, "the weights come from another model")
    if settings.batching != "length":
        unused["batches_per_update"] = "training.batching is not length"
    if settings.optimizer != "muon":
        unused |= dict.fromkeys(("muon_momentum", "muon_iterations"), "training.optimizer is not muon")
    return unused
