"""Which models are in memory, which requests use them, and which have to wait. It needs no lock."""

import asyncio
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from nmt.server.jobs import Route


@dataclass(eq=False)
class Lease:
    """One request's claim on the models of its route."""

    route: Route
    is_long: bool = False  # The request may take minutes.
    granted: asyncio.Event = field(default_factory=asyncio.Event)


class ModelBudget:
    """Keeps the models within a limit in bytes, by unloading the idle ones that were used least recently.

    A lease gets all its models at once, and holds none while it waits, so two leases cannot wait for each other. Those
    that need room are served in turn. If only busy models are left to unload, those take no more leases, lest a steady
    stream of requests keep the first in the queue waiting for ever.
    """

    def __init__(
        self,
        limit: int,
        estimates: Mapping[int, int],
        load: Callable[[int], None],
        shrink: Callable[[int], int],
        unload: Callable[[int], None],
    ) -> None:
        """The `estimates` of each route must fit the limit. `load` only begins the work, and `end_loading` follows.

        `shrink` frees what a loaded model can spare, and returns its new size.
        """
        self.sizes: dict[int, int] = {}  # These models are loaded or loading. The least recently used comes first.
        self._limit = limit
        self._estimates = estimates
        self._load = load
        self._shrink = shrink
        self._unload = unload
        self._leases: Counter[int] = Counter()
        self._long_leases: Counter[int] = Counter()
        self._loading: set[int] = set()
        self._leaving: set[int] = set()  # These are busy, and are to be unloaded once they are not.
        self._waiting: list[Lease] = []

    @property
    def used(self) -> int:
        return sum(self.sizes.values())

    def is_ready_for(self, lease: Lease) -> bool:
        """Whether a lease's models are loaded, and it would be granted at once."""
        return self._can_join(lease) and self._loading.isdisjoint(lease.route)

    def request(self, lease: Lease) -> None:
        """Grant a lease now, or once there is room. Its models may then still be loading."""
        if self._can_join(lease):
            self._grant(lease)
        else:
            self._waiting.append(lease)
            self._serve_waiting()

    def release(self, lease: Lease, sizes: Mapping[int, int]) -> None:
        """End a lease, whether or not it was granted. `sizes` says what models hold by now."""
        if lease.granted.is_set():
            self._count(lease, -1)
        elif lease in self._waiting:
            self._waiting.remove(lease)
        self.sizes.update(sizes)
        self._serve_waiting()

    def end_loading(self, model: int, size: int | None) -> None:
        """Note the size of a model that has been loaded, or None if that has failed."""
        self._loading.remove(model)
        if size is None:
            del self.sizes[model]
        else:
            self.sizes[model] = size
        self._serve_waiting()

    def _can_join(self, lease: Lease) -> bool:
        """Short requests may still use a model that is leaving, while a long one keeps it in memory anyway."""
        return all(
            model in self.sizes and (model not in self._leaving or (self._long_leases[model] and not lease.is_long))
            for model in lease.route
        )

    def _serve_waiting(self) -> None:
        while True:
            route = self._waiting[0].route if self._waiting else ()
            self._make_room(route)
            if self._leaving:
                served = [lease for lease in self._waiting if self._can_join(lease)]
            else:  # One load serves all who wait for it.
                served = [lease for lease in self._waiting if set(lease.route) <= set(route)]
            if not served:
                return
            for lease in served:
                self._waiting.remove(lease)
                self._grant(lease)

    def _make_room(self, route: Route) -> None:
        """Shrink models, and then unload them or mark them as leaving, until the rest and the route's fit the limit."""
        was_leaving = self._leaving
        self._leaving = set()
        excess = self.used + sum(self._estimates[model] for model in route if model not in self.sizes) - self._limit
        for model, size in self.sizes.items():
            if excess > 0 and model not in self._loading:
                self.sizes[model] = self._shrink(model)
                excess -= size - self.sizes[model]
        if excess <= 0:
            return

        def rank(model: int) -> tuple[bool, ...]:
            """A model that is leaving stays chosen. One of the route goes last, and only if it has grown."""
            return model in route, self._is_busy(model), model not in was_leaving, self._long_leases[model] > 0

        for model in sorted(self.sizes, key=rank):
            freed = self.sizes[model] - (self._estimates[model] if model in route else 0)
            if excess > 0 and freed > 0:
                excess -= freed
                if self._is_busy(model):
                    self._leaving.add(model)
                else:
                    del self.sizes[model]
                    self._unload(model)

    def _is_busy(self, model: int) -> bool:
        return self._leases[model] > 0 or model in self._loading

    def _grant(self, lease: Lease) -> None:
        for model in lease.route:
            if model not in self.sizes:
                self.sizes[model] = self._estimates[model]
                self._loading.add(model)
                self._load(model)
        self._count(lease, 1)
        lease.granted.set()

    def _count(self, lease: Lease, change: int) -> None:
        for model in lease.route:
            self._leases[model] += change
            if lease.is_long:
                self._long_leases[model] += change
            if model in self.sizes:
                self.sizes[model] = self.sizes.pop(model)  # It is now the most recently used.
