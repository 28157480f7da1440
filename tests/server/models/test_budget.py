"""Which models are in memory, and who waits."""

import random

import pytest

from nmt.server.models.budget import Lease, ModelBudget


class Memory:
    """A budget for models of 10 bytes each, and what it has been told to load."""

    def __init__(self, limit):
        self.loading, self.loaded, self.loads = set(), set(), []
        self.budget = ModelBudget(limit, dict.fromkeys(range(6), 10), self.load, self.shrink, self.loaded.remove)

    def shrink(self, model):
        """What a model holds beyond 25 bytes is spare."""
        assert model in self.loaded
        return min(self.budget.sizes[model], 25)

    def load(self, model):
        assert model not in self.loading | self.loaded
        self.loading.add(model)
        self.loads.append(model)

    def end_loading(self, model, size=10):
        self.loading.remove(model)
        if size:
            self.loaded.add(model)
        self.budget.end_loading(model, size)

    def settle(self):
        while self.loading:
            self.end_loading(min(self.loading))

    def request(self, *route, is_long=False):
        lease = Lease(route, is_long)
        self.budget.request(lease)
        self.settle()
        return lease

    def release(self, lease, sizes=None):
        self.budget.release(lease, sizes or {})
        self.settle()


def granted(*leases):
    return [lease.granted.is_set() for lease in leases]


def test_the_idle_model_that_was_used_least_recently_goes():
    memory = Memory(30)
    busy = memory.request(0)
    for model in 1, 2, 1, 3:
        memory.release(memory.request(model))
    assert memory.loaded == {0, 1, 3}
    memory.release(busy)
    memory.request(4, 3)
    assert (memory.loaded, memory.loads) == ({0, 3, 4}, [0, 1, 2, 3, 4])


def test_a_stream_of_requests_cannot_keep_another_waiting_and_one_load_serves_all_who_wait():
    memory = Memory(20)
    first = memory.request(0, 1)
    other, second, one_leg = memory.request(2, 3), memory.request(0, 1), memory.request(3)
    assert granted(other, second, one_leg) == [False, False, False]
    memory.release(first)
    assert granted(other, second, one_leg) == [True, False, True]
    memory.release(other)
    memory.release(one_leg)
    assert granted(second) == [True] and memory.loads == [0, 1, 2, 3, 0, 1]


def test_busy_models_do_not_take_turns_at_leaving():
    memory = Memory(20)
    first, second, _ = memory.request(0), memory.request(0), memory.request(1)
    waiting = memory.request(2)
    memory.release(first)
    assert granted(memory.request(0), memory.request(1)) == [False, True]
    memory.release(second)
    assert granted(waiting) == [True]


def test_a_model_with_a_document_leaves_last_and_serves_short_requests_meanwhile():
    memory = Memory(20)
    memory.request(0, is_long=True)
    short, waiting = memory.request(1), memory.request(2, is_long=True)
    memory.release(short)
    assert granted(waiting) == [True] and memory.loaded == {0, 2}
    waiting = memory.request(3)
    assert granted(waiting, memory.request(0), memory.request(0, is_long=True)) == [False, True, False]


def test_a_request_that_gives_up_lets_the_others_in_again():
    memory = Memory(10)
    memory.request(0)
    waiting, behind = memory.request(1), memory.request(0)
    memory.release(waiting)
    assert granted(waiting, behind) == [False, True] and memory.loads == [0]


def test_a_model_that_has_grown_makes_others_go_and_at_last_goes_itself():
    memory = Memory(20)
    memory.release(memory.request(0))
    memory.release(memory.request(1), {1: 15})
    assert memory.loaded == {1}
    lease = memory.request(1, 2)
    assert granted(lease) == [True] and memory.loads == [0, 1, 1, 2]
    memory.release(lease, {2: 25})
    assert memory.loaded == set()


def test_spare_memory_is_freed_before_any_model_goes():
    memory = Memory(40)
    memory.release(memory.request(0))
    memory.release(memory.request(1), {1: 35})
    assert memory.budget.sizes == {0: 10, 1: 25}


@pytest.mark.parametrize("seed", range(30))
def test_in_any_order_of_events_no_model_goes_under_a_lease_and_every_lease_is_granted(seed):
    draw = random.Random(seed)
    limit = draw.choice([20, 25, 30, 45])
    memory, leases, failed = Memory(limit), [], set()
    for _ in range(400):
        loads, event = len(memory.loads), draw.random()
        if event < 0.4:
            leases.append(Lease(tuple(draw.sample(range(6), draw.randint(1, 2))), is_long=draw.random() < 0.2))
            memory.budget.request(leases[-1])
        elif event < 0.6 and memory.loading:
            model, size = draw.choice(sorted(memory.loading)), draw.choice([None, 8, 10, 10, 13])
            if size is None:
                failed |= {lease for lease in leases if lease.granted.is_set() and model in lease.route}
            memory.end_loading(model, size)
        elif leases:
            lease = leases.pop(draw.randrange(len(leases)))
            memory.budget.release(lease, {model: draw.randint(8, 30) for model in memory.loaded & set(lease.route)})
        present = memory.loaded | memory.loading
        assert memory.budget.sizes.keys() == present
        assert all(set(lease.route) <= present for lease in set(leases) - failed if lease.granted.is_set())
        if len(memory.loads) > loads or not (leases or memory.loading):
            assert memory.budget.used <= limit

    while leases:
        memory.settle()
        lease = next(lease for lease in leases if lease.granted.is_set())
        leases.remove(lease)
        memory.release(lease)
