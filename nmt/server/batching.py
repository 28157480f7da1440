"""The queue in which the sentences of all requests wait for one model, and the workers whose batches they join."""

import math
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from nmt.engines.engine import RunningBatch
from nmt.engines.generator import Generator
from nmt.translating.model_calls import ModelCall, run_call

_MAX_SENTENCES_PER_TASK = 16  # A task has at most this many in a batch. That is efficient, and leaves room for others.
_FORCED_TOKENS_PER_TURN = 200  # Between two steps of its batch, a worker scores or aligns about this much of a source.


@dataclass(eq=False)
class _Task:
    """One call of the model for one request, with the results that have come so far."""

    call: ModelCall
    count: int
    waiting: list[Any]  # These items have not started. The longest source is the last, and is taken first.
    future: Future[dict[Any, Any]] = field(default_factory=Future)
    results: dict[Any, Any] = field(default_factory=dict)

    def deliver(self, item: Any, result: Any) -> None:
        self.results[item] = result
        if len(self.results) == self.count:
            with suppress(InvalidStateError):  # The client has left, or another item has failed.
                self.future.set_result(self.results)

    def fail(self, error: Exception) -> None:
        with suppress(InvalidStateError):
            self.future.set_exception(error)


_Share = dict[_Task, list[Any]]  # These are the items that a worker has taken, by their tasks.


class Batcher:
    """Runs the calls of concurrent requests on one model. Each worker thread keeps a running batch of searches.

    Before every step, a worker takes what has come, an item from each task in turn. After it, the sentences that are
    done are answered. Torch's batches have room only while they are empty.
    """

    def __init__(self, generator: Generator, workers: int, on_join: Callable[[int], None]) -> None:
        """`on_join` is called with the number of sentences in a batch, whenever some have joined it."""
        self._generator = generator
        self._engine = generator.engine
        self._on_join = on_join
        self._condition = threading.Condition(threading.Lock())  # This guards all that follows.
        self._searches: deque[_Task] = deque()
        self._forced: deque[_Task] = deque()  # These calls run on translations that are given.
        self._batch_sizes: dict[int, int] = {}  # This has an entry for each worker that is busy.
        self._is_closed = False
        self._threads = [
            threading.Thread(target=self._work, args=[worker], name="nmt-batch", daemon=True)
            for worker in range(workers)
        ]
        for thread in self._threads:
            thread.start()

    def submit(self, call: ModelCall, items: Sequence[Any]) -> Future[dict[Any, Any]]:
        """Queue a call for one or more distinct items. Cancelling it drops those that have not started."""
        task = _Task(call, len(items), waiting=sorted(items, key=lambda item: len(item.source)))
        with self._condition:
            if self._is_closed:
                task.future.cancel()
            (self._searches if call.method == "search" else self._forced).append(task)
            if self._needs_another_worker():
                self._condition.notify()
        return task.future

    def close(self) -> None:
        """Drop what is waiting, let the running batches finish, and end the workers."""
        with self._condition:
            self._is_closed = True
            for task in (*self._searches, *self._forced):
                task.future.cancel()
            self._condition.notify_all()
        for thread in self._threads:
            thread.join()

    def _load(self) -> int:
        """How many items are waiting or running."""
        return sum(len(task.waiting) for task in (*self._searches, *self._forced)) + sum(self._batch_sizes.values())

    def _needs_another_worker(self) -> bool:
        """Whether an idle worker should start. A few sentences run faster in one batch, whose threads then share it."""
        busy = len(self._batch_sizes)
        if busy == len(self._threads) or not (self._searches or self._forced):
            return False
        return self._load() > busy * self._engine.min_sentences_per_worker

    def _work(self, worker: int) -> None:
        while True:
            with self._condition:
                self._batch_sizes.pop(worker, None)
                self._condition.wait_for(lambda: self._is_closed or self._needs_another_worker())
                if self._is_closed:
                    return
                self._batch_sizes[worker] = 0
                if self._needs_another_worker():
                    self._condition.notify()
            self._run_forced()
            self._run_searches(worker)

    def _run_searches(self, worker: int) -> None:
        """Keep a batch going until it is empty."""
        running: _Share = defaultdict(list)
        try:
            with self._engine.using_workers(1), self._engine.start_batch() as batch:
                while True:
                    self._admit(worker, batch, running)
                    if not batch:
                        return
                    for (task, item), n_best in batch.step().items():
                        running[task].remove(item)
                        if not running[task]:
                            del running[task]
                        task.deliver(item, n_best)
                    if batch:
                        self._run_forced()
        except Exception:
            _run_each_alone(self._generator, running)

    def _admit(self, worker: int, batch: RunningBatch, running: _Share) -> None:
        """Let waiting sentences join the batch, and note them in `running`. Those of equal calls join together."""
        while True:
            with self._condition:
                self._batch_sizes[worker] = len(batch)
                joining = self._take_searches(batch, running)
                self._batch_sizes[worker] += sum(map(len, joining.values()))
            if not joining:
                return
            for task, items in joining.items():
                running[task] += items
            [settings] = next(iter(joining)).call.arguments
            batch.add({(task, item): item for task, items in joining.items() for item in items}, settings)
            self._on_join(len(batch))

    def _take_searches(self, batch: RunningBatch, running: _Share) -> _Share:
        """Take as many sentences as the batch has room for, up to this worker's part of the load."""
        _drop_ended(self._searches)
        limits = {task: _MAX_SENTENCES_PER_TASK - len(running.get(task, ())) for task in self._searches}
        tasks = _with_the_first_call(task for task in self._searches if limits[task] > 0)
        if not tasks:
            return {}
        [settings] = tasks[0].call.arguments
        longest = max(len(task.waiting[-1].source) for task in tasks)
        own_part = max(self._engine.min_sentences_per_worker, math.ceil(self._load() / len(self._threads)))
        count = min(batch.room(longest, settings.beam), own_part - len(batch))
        return _take_in_turn(self._searches, {task: limits[task] for task in tasks}, count)

    def _run_forced(self) -> None:
        """Run one small batch of the calls that are no searches, if any are waiting."""
        with self._condition:
            _drop_ended(self._forced)
            tasks = _with_the_first_call(self._forced)
            if not tasks:
                return
            count = max(1, _FORCED_TOKENS_PER_TURN // max(len(task.waiting[-1].source) for task in tasks))
            share = _take_in_turn(self._forced, dict.fromkeys(tasks, count), count)
        try:
            _run_together(self._generator, share)
        except Exception:
            _run_each_alone(self._generator, share)


def _drop_ended(queue: deque[_Task]) -> None:
    """Remove the tasks that have failed, or whose clients have left."""
    for task in [task for task in queue if task.future.done()]:
        queue.remove(task)


def _with_the_first_call(tasks: Iterable[_Task]) -> list[_Task]:
    """The first task, and those that can be batched with it."""
    tasks = list(tasks)
    return [task for task in tasks if task.call == tasks[0].call]


def _take_in_turn(queue: deque[_Task], limits: dict[_Task, int], count: int) -> _Share:
    """Take up to `count` items, one at a time from each task within its limit. Each then goes to the back."""
    share: _Share = defaultdict(list)
    turns = deque(limits)
    while turns and count > 0:
        task = turns.popleft()
        share[task].append(task.waiting.pop())
        count -= 1
        queue.remove(task)
        if task.waiting:
            queue.append(task)
            if len(share[task]) < limits[task]:
                turns.append(task)
    return share


def _run_together(generator: Generator, share: _Share) -> None:
    """Run the items of tasks with equal calls in one call, and deliver their results."""
    call = next(iter(share)).call
    results = run_call(generator, call, list(dict.fromkeys(item for items in share.values() for item in items)))
    for task, items in share.items():
        for item in items:
            task.deliver(item, results[item])


def _run_each_alone(generator: Generator, share: _Share) -> None:
    """After a batch has failed, try each task by itself, so that an error reaches only the request that caused it."""
    for task, items in share.items():
        try:
            _run_together(generator, {task: items})
        except Exception as error:
            task.fail(error)
