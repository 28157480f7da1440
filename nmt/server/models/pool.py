"""Gives each request the models of its route, and downloads, loads and unloads those that are served on demand."""

import asyncio
import gc
import traceback
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import asynccontextmanager
from functools import partial
from threading import Thread
from time import monotonic
from typing import NamedTuple, TypeVar

from nmt.errors import Message, NmtError
from nmt.server.errors import RequestError, busy_error, log
from nmt.server.jobs import Route
from nmt.server.limits import Limits
from nmt.server.metrics import Metrics
from nmt.server.models.budget import Lease, ModelBudget
from nmt.server.models.loaded import LoadedModel, ModelOnDemand
from nmt.system.cores import return_freed_memory
from nmt.translating.translator import Translator

Result = TypeVar("Result")

_UNAVAILABLE = 503
_MAX_RETRY_SECONDS = 600


class _Failure(NamedTuple):
    pause: float  # This doubles with each failure in a row.
    retry_time: float


class ModelPool:
    """Only the event loop uses this. Each download and each load has a thread, and all who need it wait for that."""

    def __init__(
        self,
        translators: Sequence[Translator],
        on_demand: Mapping[int, ModelOnDemand],
        limits: Limits,
        threads: int,
        metrics: Metrics,
    ) -> None:
        """The `translators` stay loaded, and do not count towards the limit."""
        self._on_join = metrics.batch_sentences.observe
        self.loaded = {index: LoadedModel(model, threads, self._on_join) for index, model in enumerate(translators)}
        self.waiting = 0  # This many requests wait for a download, for room or for a load.
        self._on_demand = on_demand
        self._limits = limits
        self._threads = threads
        self._metrics = metrics
        estimates = {index: model.estimate() for index, model in on_demand.items()}
        self._budget = ModelBudget(
            limits.max_model_memory, estimates, self._begin_loading, self._shrink, self._begin_unloading
        )
        self._fetches: dict[int, asyncio.Task[bool]] = {}  # These are running, or have succeeded.
        self._loads: dict[int, asyncio.Task[None]] = {}
        self._unloads: set[asyncio.Future[None]] = set()
        self._failures: dict[int, _Failure] = {}
        metrics.loaded_models.set_function(lambda: len(self.loaded))
        metrics.model_bytes.set_function(lambda: self._budget.used)

    def is_on_demand(self, route: Route) -> bool:
        return bool(route) and route[0] in self._on_demand

    async def fetch(self, route: Route) -> None:
        """Wait until the models' files are on the disk, however long that takes."""
        async with self._waiting_for(route, seconds=None):
            await self._fetch(route)

    @asynccontextmanager
    async def holding(self, route: Route, is_long: bool) -> AsyncIterator[None]:
        """Keep the models in `loaded`. A request that is not long waits for them only for a time."""
        lease = Lease(route, is_long)
        try:
            if self._budget.is_ready_for(lease):
                self._budget.request(lease)
            else:
                async with self._waiting_for(route, None if is_long else self._limits.wait_seconds):
                    await self._fetch(route)  # A slow download holds no memory meanwhile.
                    self._budget.request(lease)
                    await lease.granted.wait()
                    await _wait_for_all(self._loads[model] for model in route if model in self._loads)
                self._refuse_if_any(model for model in route if model not in self.loaded)
            yield
        finally:
            self._budget.release(lease, {model: self.loaded[model].size for model in route if model in self.loaded})

    def close(self) -> None:
        """End the models' threads. A download or a load is not waited for."""
        pending: list[asyncio.Future] = [*self._fetches.values(), *self._loads.values(), *self._unloads]
        for future in pending:
            future.cancel()
        for model in self.loaded.values():
            model.close()

    @asynccontextmanager
    async def _waiting_for(self, route: Route, seconds: float | None) -> AsyncIterator[None]:
        if self.waiting >= self._limits.max_requests // 2 and not all(model in self.loaded for model in route):
            raise busy_error()  # That leaves room for the requests whose models are at hand.
        self.waiting += 1
        try:
            async with asyncio.timeout(seconds):
                yield
        except TimeoutError:
            for model in route:
                if model in self._fetches and not self._fetches[model].done():
                    problem = f"The model for {self._on_demand[model].name} is still being downloaded."
                    raise RequestError(_UNAVAILABLE, f"{problem} Try again in a moment.") from None
            raise busy_error() from None
        finally:
            self.waiting -= 1

    async def _fetch(self, route: Route) -> None:
        now = monotonic()
        self._refuse_if_any(m for m in route if m in self._failures and now < self._failures[m].retry_time)
        for model in route:
            if model not in self._fetches:
                self._fetches[model] = asyncio.create_task(self._run_fetch(model))
        fetches = {model: self._fetches[model] for model in route}
        await _wait_for_all(fetches.values())
        self._refuse_if_any(model for model, fetch in fetches.items() if not fetch.result())

    async def _run_fetch(self, model: int) -> bool:
        try:
            await _in_thread(self._on_demand[model].fetch)
        except Exception as error:
            self._note_failure(model, error)
            return False
        return True

    def _begin_loading(self, model: int) -> None:
        self._loads[model] = asyncio.create_task(self._run_load(model))

    async def _run_load(self, model: int) -> None:
        await _wait_for_all(self._unloads)  # The memory that the budget has promised must be free first.
        size = None
        try:
            self.loaded[model] = await _in_thread(partial(self._load, self._on_demand[model]))
            size = self.loaded[model].size
            self._failures.pop(model, None)
            self._metrics.model_loads.inc()
        except Exception as error:
            self._note_failure(model, error)
        del self._loads[model]
        self._budget.end_loading(model, size)

    def _load(self, model: ModelOnDemand) -> LoadedModel:
        workers = model.max_workers(self._threads, self._limits.max_model_memory)
        loaded = LoadedModel(model.load(), workers, self._on_join)
        return_freed_memory()  # The weights have passed through float32.
        return loaded

    def _shrink(self, model: int) -> int:
        self.loaded[model].shrink()
        return self.loaded[model].size

    def _begin_unloading(self, model: int) -> None:
        unload = _in_thread(partial(_unload, [self.loaded.pop(model)]))
        self._unloads.add(unload)
        unload.add_done_callback(self._unloads.remove)

    def _note_failure(self, model: int, error: Exception) -> None:
        """Tell the operator. The pause keeps clients from having a broken file fetched again and again."""
        self._fetches.pop(model, None)
        last = self._failures.get(model)
        pause = min(2 * last.pause, _MAX_RETRY_SECONDS) if last else self._limits.retry_seconds
        self._failures[model] = _Failure(pause, monotonic() + pause)
        self._metrics.model_failures.inc()
        cause = error.message if isinstance(error, NmtError) else "".join(traceback.format_exception(error)).rstrip()
        name = self._on_demand[model].name
        log.error(Message(f"The model for {name} is not served for the next {pause:g} seconds. ", cause))

    def _refuse_if_any(self, failed: Iterable[int]) -> None:
        for model in failed:
            problem = f"The server could not get its model for {self._on_demand[model].name}, and its log says why."
            raise RequestError(_UNAVAILABLE, f"{problem} Try again later.")


def _unload(only_reference: list[LoadedModel]) -> None:
    only_reference.pop().close()
    gc.collect()  # An engine and its workspaces refer to each other.
    return_freed_memory()


def _in_thread(function: Callable[[], Result]) -> asyncio.Future[Result]:
    """An executor would not do, since a process waits for its threads at the exit, and a download may have stalled."""
    future: Future[Result] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)

    Thread(target=run, name="nmt-model", daemon=True).start()
    return asyncio.wrap_future(future)


async def _wait_for_all(futures: Iterable[asyncio.Future]) -> None:
    """Cancelling this leaves them running, for the other requests that need them."""
    if pending := [future for future in futures if not future.done()]:
        await asyncio.wait(pending)
