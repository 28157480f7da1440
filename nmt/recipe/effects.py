"""Which keys of a recipe have no effect, given its other keys."""

from typing import NamedTuple

from nmt.errors import MessageLike
from nmt.recipe.settings import GAINS, TrainingSettings


class NoEffect(NamedTuple):
    """Why a key has no effect. Both fields are clauses, which follow `because` and `or`."""

    reason: str
    remedy: MessageLike


def unused_keys(settings: TrainingSettings) -> dict[str, NoEffect]:
    """The keys of the section `training` that have no effect under these settings."""
    unused: dict[str, NoEffect] = {}
    if settings.start_from:
        unused |= dict.fromkeys(GAINS, NoEffect("the weights come from another model", "train from random weights"))
    if settings.batching != "length":
        unused["batches_per_update"] = NoEffect("training.batching is not length", "set training.batching=length")
    if settings.optimizer != "muon":
        without_muon = NoEffect("training.optimizer is not muon", "set training.optimizer=muon")
        unused |= dict.fromkeys(("muon_momentum", "muon_iterations"), without_muon)
    return unused
