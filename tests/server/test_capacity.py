import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt.server.capacity import Capacity
from nmt.server.errors import RequestError


@given(st.lists(st.tuples(st.integers(1, 5), st.integers(0, 6), st.integers(0, 12)), max_size=12))
def test_it_is_never_overdrawn_and_all_comes_back_whoever_leaves_when(holders):
    capacity, held = Capacity(5), []

    async def turns(count):
        for _ in range(count):
            await asyncio.sleep(0)

    async def hold(amount, duration):
        async with capacity.holding(amount):
            held.append(amount)
            try:
                assert sum(held) <= 5
                await turns(duration)
            finally:
                held.remove(amount)

    async def visit(amount, duration, patience):
        task = asyncio.create_task(hold(amount, duration))
        if patience < 10:
            await turns(patience)
            task.cancel()
        await asyncio.wait([task], timeout=10)
        assert task.cancelled() or task.result() is None

    async def main():
        await asyncio.gather(*(visit(*holder) for holder in holders))

    asyncio.run(main())
    assert (capacity.used, capacity.waiting) == (0, 0)


def test_waiters_are_served_in_order_and_one_that_waits_too_long_is_refused():
    capacity, served = Capacity(5), []

    async def hold(amount, rank):
        await capacity.acquire(amount, rank=rank)
        served.append(amount)
        capacity.release(amount)

    async def main():
        await capacity.acquire(5)
        waiters = asyncio.gather(*map(hold, [5, 3, 4], [1, 1, 0]))
        with pytest.raises(RequestError, match="busy"):
            await capacity.acquire(1, seconds=0.01)
        capacity.release(5)
        await waiters

    asyncio.run(main())
    assert served == [4, 5, 3]
