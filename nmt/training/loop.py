"""The training loop (§5), as every process of a run goes through it."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import torch

from nmt.recipe import Recipe
from nmt.training.data.batches import Batch, Updates
from nmt.training.learner import Learner
from nmt.training.optimizer import learning_rate


class Manager:
    """The steps that the loop leaves to `running`. These do nothing, as most do in a process that does not lead."""

    def tick(self, step: float) -> None: ...
    def report(self, step: int, loss: float, tokens: int, rate: float) -> None: ...
    def refit(self, step: int) -> Recipe | None: ...
    def keep(self, step: int) -> None: ...

    def vote(self, step: int) -> tuple[bool, bool]:
        """Whether to stop, and whether to report."""
        return False, False


def learn(step: int, updates: Updates, learner: Learner, recipe: Recipe, manager: Manager) -> int:
    """Make the updates after `step`, up to the last or until the processes vote to stop. Returns the step reached."""

    def fetch(step: int) -> tuple[list[Batch], int]:
        pairs = updates[step]
        return learner.batches(pairs), pairs.target_tokens

    feed = prefetched(fetch, step + 1) if learner.plan.device.type == "cuda" else map(fetch, count(step + 1))
    loss, tokens, stopping = torch.zeros((), device=learner.plan.device), 0, False
    while step < updates.steps and not stopping:
        step += 1
        batches, target_tokens = next(feed)
        rate = learning_rate(step, updates.steps, recipe)
        loss += learner.update(step, batches, target_tokens, rate, manager.tick)
        tokens += target_tokens

        stopping, reporting = manager.vote(step)
        if stopping or reporting:  # the only place that waits for the device
            manager.report(step, learner.team.sum(loss).item(), tokens, rate)
            loss, tokens = torch.zeros_like(loss), 0
            if refitted := learner.team.share(manager.refit(step)):
                recipe, updates.steps = refitted, refitted.training.steps
        manager.keep(step)
    return step


def prefetched(fetch: Callable[[int], tuple[list[Batch], int]], first: int) -> Iterator[tuple[list[Batch], int]]:
    """Beside a GPU, a thread gets the next update ready."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(fetch, first)
        for step in count(first + 1):
            ready, coming = coming.result(), thread.submit(fetch, step)
            yield ready
