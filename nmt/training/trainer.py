"""The training loop (§5). Every process of a run goes through it, and the one of rank 0 has the callbacks."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import count

import numpy as np
import torch
from torch import Tensor

from nmt.corpus.prepared import PreparedData
from nmt.engines.pytorch.probing import probe_model
from nmt.errors import NmtError
from nmt.model.arrays import LiveArrays, load_network
from nmt.recipe.settings import Recipe
from nmt.store.models import TrainedModel
from nmt.store.probes import Probe, same_network
from nmt.training.callbacks import Callback, CallbackList, Snapshot
from nmt.training.data.augmenting import max_source_length
from nmt.training.data.batches import Pairs, Updates
from nmt.training.distributed import SINGLE_PROCESS, ProcessGroup
from nmt.training.events import TrainerState, TrainingMetrics
from nmt.training.execution import ExecutionPlan, explaining_memory, plan_execution
from nmt.training.learner import Learner
from nmt.training.optimizer import learning_rate
from nmt.training.speed import SpeedMeter
from nmt.training.stopping import Abandoned, divergence_error

_MAX_SKIPPED_IN_A_ROW = 20  # This is enough for the loss scale of float16 to fall all the way.


class Trainer:
    """Owns the state of a run and its loop. Each single update is made by its `Learner`."""

    def __init__(
        self,
        model: TrainedModel,
        recipe: Recipe,
        data: PreparedData,
        device: torch.device,
        *,
        group: ProcessGroup = SINGLE_PROCESS,
        step: int = 0,
        optimizer_state: Mapping[str, np.ndarray] | None = None,
    ) -> None:
        """To resume a run, give the `step` and the `optimizer_state` of the checkpoint that `model` comes from."""
        self.recipe = recipe
        self.group = group
        self.step = step
        self.updates = Updates(data, recipe.training, model.config.max_positions)
        longest = max_source_length(recipe.training, data.longest)
        plan = plan_execution(model.config, recipe.training, device, group.size, longest)
        with explaining_memory(device):
            network = load_network(model, device, seed=recipe.training.seed)
            self.learner = Learner(network, recipe.training, plan, group)
        self.stop = self.learner.stop
        if optimizer_state:
            self.learner.optimizer.load(optimizer_state)
        metadata = replace(model.metadata, beam=recipe.decoding.beam, alpha=recipe.decoding.alpha)
        probe = probe_model(replace(model, weights=LiveArrays(network.weights())))
        _check_same_network(probe, group)
        self._model_without_weights = replace(model, weights={}, metadata=metadata, probe=probe)
        self._skipped_so_far = 0

    @property
    def execution(self) -> ExecutionPlan:
        return self.learner.plan

    @property
    def state(self) -> TrainerState:
        return TrainerState(self.step, self.updates.steps, self.recipe)

    def snapshot(self) -> Snapshot:
        """The model and the optimiser as they stand. Nothing is copied, so the next update changes them."""
        model = replace(self._model_without_weights, weights=LiveArrays(self.learner.network.weights()))
        optimizer = self.learner.optimizer
        return Snapshot(model, LiveArrays(optimizer.state()), int(optimizer.skipped_in_a_row))

    def replace_weights(self, weights: Mapping[str, np.ndarray]) -> None:
        for name, tensor in self.learner.network.weights().items():
            tensor.copy_(torch.as_tensor(weights[name]))

    def fit(self, callbacks: CallbackList) -> None:
        """Make updates until the last one, or until any process of the run is asked to stop."""
        speed = SpeedMeter(self.step)
        feed = self._feed()
        loss, tokens = torch.zeros((), device=self.execution.device), 0
        stopping = False
        while self.step < self.updates.steps and not stopping:
            pairs = next(feed)
            rate = learning_rate(self.step + 1, self.updates.steps, self.recipe)
            on_batch = partial(_report_batch, callbacks, self.state, speed)
            try:
                loss += self.learner.update(self.step + 1, pairs, rate, on_batch)
            except Abandoned:
                self.stop.requested = True
                break
            tokens += pairs.target_tokens
            self.step += 1

            stopping, measuring = self.group.any(self.stop.requested, callbacks.needs_metrics(self.state))
            if stopping:
                self.stop.requested = True
            if stopping or measuring:  # This is the only place that waits for the device.
                metrics = self._measure(loss, tokens, rate, speed)
                loss, tokens = torch.zeros_like(loss), 0
                if new_recipe := self.group.broadcast(callbacks.on_metrics(self.state, metrics)):
                    self._change_length(new_recipe)
            with speed.paused():
                callbacks.on_update_end(self.state, self.snapshot)
        if self.stop.requested:
            callbacks.on_stop(self.state, self.snapshot)

    def _feed(self) -> Iterator[Pairs]:
        """The updates that are still to be made, in order."""
        if self.execution.device.type == "cuda":
            return prefetched(self.updates.__getitem__, self.step + 1)
        return map(self.updates.__getitem__, count(self.step + 1))

    def _measure(self, loss: Tensor, tokens: int, rate: float, speed: SpeedMeter) -> TrainingMetrics:
        """The metrics for a summed `loss` over `tokens` target tokens. This raises an error if the run has diverged."""
        total_loss = self.group.all_reduce(loss).item()
        optimizer = self.learner.optimizer
        if optimizer.skipped_in_a_row >= _MAX_SKIPPED_IN_A_ROW:
            raise divergence_error(self.step)
        newly_skipped = 0 if optimizer.scales_loss else int(optimizer.skipped) - self._skipped_so_far
        self._skipped_so_far += newly_skipped
        seconds = speed.lap(self.step)
        return TrainingMetrics(total_loss / tokens, rate, tokens / seconds, speed.seconds_per_update(), newly_skipped)

    def _change_length(self, recipe: Recipe) -> None:
        """Adopt a recipe that a time budget has given another number of steps."""
        assert recipe.training.steps is not None
        self.recipe = recipe
        self.updates.steps = recipe.training.steps


def _check_same_network(probe: Probe, group: ProcessGroup) -> None:
    """Each process imports `nmt/model/` for itself, and so misses what a program has changed in the leader alone."""
    [any_differs] = group.any(not same_network(group.broadcast(probe), probe))
    if any_differs:
        raise NmtError(
            "The processes of this run compute different networks.",
            "Make each edit in the files of nmt/model/, on every machine.",
        )


def _report_batch(callback: Callback, state: TrainerState, speed: SpeedMeter, position: float) -> None:
    callback.on_batch_end(state, position, speed.seconds)


def prefetched(fetch: Callable[[int], Pairs], first_step: int) -> Iterator[Pairs]:
    """Yield `fetch(step)` for each step. A thread gets the next update ready while the GPU works on this one."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(fetch, first_step)
        for step in count(first_step + 1):
            ready = coming.result()
            coming = thread.submit(fetch, step)
            yield ready
