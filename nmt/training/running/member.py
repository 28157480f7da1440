"""What every process of a run does: build the model, learn, and vote on when to report and to stop."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from nmt.corpus.prepared import PreparedData
from nmt.errors import NmtError, named, naming_flags
from nmt.families.loading import open_model
from nmt.model.arrays import as_arrays, load_network
from nmt.model.transformer import Transformer
from nmt.recipe import Recipe
from nmt.store.config import ModelConfig
from nmt.store.models import ModelMetadata, TrainedModel
from nmt.system.cores import keep_freed_memory
from nmt.training.data.augmenting import longest_source
from nmt.training.data.batches import Updates
from nmt.training.execution import explaining_memory, plan_execution
from nmt.training.extending import with_vocabulary
from nmt.training.learner import Learner
from nmt.training.loop import Manager, learn
from nmt.training.running.host import Stop, borrowed
from nmt.training.running.launchers import own_device
from nmt.training.running.neighbours import making_room
from nmt.training.running.processes import connected
from nmt.training.running.run import Run
from nmt.training.team import Team

_MOST_SKIPPED_IN_A_ROW = 20  # enough for float16's loss scale to fall all the way


@dataclass(frozen=True)
class Assignment:
    """What the leader has settled, and tells the others."""

    run: Run
    recipe: Recipe
    data: Path
    step: int  # the last update already made
    threads: int  # for each process


class Member(Manager):
    def __init__(self, assignment: Assignment, team: Team, device: torch.device) -> None:
        self.run, self.recipe, self.first, self.stop = assignment.run, assignment.recipe, assignment.step, Stop()
        data, settings, decoding = PreparedData.open(assignment.data), self.recipe.training, self.recipe.decoding
        model, state = self.run.restore(self.first) if self.first else (_first_model(self.recipe, data), None)
        self._model = replace(
            model, weights={}, metadata=replace(model.metadata, beam=decoding.beam, alpha=decoding.alpha)
        )
        self.updates = Updates(data, settings, model.config.max_positions)
        plan = plan_execution(model.config, settings, device)
        with explaining_memory(plan, settings):
            self.learner = Learner(load_network(model), settings, plan, team)
        if state:
            self.learner.optimizer.load(state)

    @property
    def model(self) -> TrainedModel:
        """The model as it stands."""
        return replace(self._model, weights=as_arrays(self.learner.network.weights()))

    @contextmanager
    def working(self) -> Iterator[None]:
        with explaining_memory(self.learner.plan, self.recipe.training), self.stop.listening():
            yield

    def learn(self) -> int:
        return learn(self.first, self.updates, self.learner, self.recipe, self)

    def vote(self, step: int, reporting: bool = False) -> tuple[bool, bool]:
        votes = torch.tensor([self.stop.requested, reporting], dtype=torch.int32)
        stopping, reporting = self.learner.team.sum(votes).bool().tolist()
        if stopping:
            self.stop.requested = True
        return stopping, reporting

    def report(self, step: int, loss: float, tokens: int, rate: float) -> None:
        if self.learner.optimizer.skipped_in_a_row >= _MOST_SKIPPED_IN_A_ROW:
            raise diverged(step)


def diverged(step: int) -> NmtError:
    return NmtError(
        f"The loss is no longer finite at update {step:,}, so training stops. The checkpoints are intact. "
        f"Lower training.learning_rate or set training.clip_norm with {named('overrides')}, and train again."
    )


def _first_model(recipe: Recipe, data: PreparedData) -> TrainedModel:
    sides = {"source_language": data.source_language, "target_language": data.target_language}
    languages = {side: None if "," in language else language for side, language in sides.items()}  # a usual one, if any
    longest = longest_source(recipe.training, data.longest)
    metadata = ModelMetadata(
        **languages, longest_source=longest, beam=recipe.decoding.beam, alpha=recipe.decoding.alpha
    )
    if recipe.training.start_from:
        parent = with_vocabulary(open_model(recipe.training.start_from), data.vocabulary)
        metadata = replace(
            metadata, longest_source=max(longest, parent.metadata.longest_source), licence=parent.metadata.licence
        )
        return TrainedModel(
            replace(parent.config, dropout=recipe.model.dropout), parent.weights, data.vocabulary, metadata
        )
    torch.default_generator.manual_seed(recipe.training.seed)
    gains = recipe.training.sublayer_gain, recipe.training.embedding_gain
    network = Transformer(ModelConfig.from_settings(recipe.model, len(data.vocabulary))).initialize(*gains)
    return TrainedModel(network.config, as_arrays(network.weights()), data.vocabulary, metadata)


def follow(team: Team, device: torch.device, place: str | None = None) -> None:
    with borrowed(device), connected(team, device, place):
        if assignment := team.share(None):
            torch.set_num_threads(assignment.threads)
            member = Member(assignment, team, device)
            with member.working(), making_room(assignment.threads):
                member.learn()
            del member  # before its connection closes


if __name__ == "__main__":  # as the leader starts its followers
    (rank, size, ready), (kind, place, naming) = map(int, sys.argv[1:4]), sys.argv[4:]
    team = Team(rank, size, rank, size)
    keep_freed_memory()
    try:
        with open(ready, "wb") as pipe:
            pipe.write(b".")
        with naming_flags(naming == "flags"):
            follow(team, own_device(team, torch.device(kind)), place)
    except (NmtError, BrokenPipeError) as error:
        sys.exit(f"Process {rank}: {error}")
