import asyncio

from nmt.server.grouping import MAX_GROUP_CHARACTERS, TextGroups


def run(*requests, leaving=None):
    """What each request gets if all arrive at once, and the calls that were made."""
    calls = []

    async def translate(key, lines):
        calls.append((key, lines))
        await asyncio.sleep(0)
        if "bad" in lines:
            raise ValueError(key)
        return [key + line for line in lines]

    async def main():
        groups = TextGroups(translate)
        tasks = [asyncio.create_task(groups.translate(*request)) for request in requests]
        await asyncio.sleep(0)
        if leaving is not None:
            tasks[leaving].cancel()
        return await asyncio.gather(*tasks, return_exceptions=True)

    return asyncio.run(main()), calls


def test_like_requests_share_a_call_up_to_the_limit_and_each_gets_its_own_lines():
    long = "x" * (MAX_GROUP_CHARACTERS - 1)
    results, calls = run(("a", ["1", "2"]), ("b", ["3"]), ("a", ["4"]), ("a", [long]))
    assert results == [["a1", "a2"], ["b3"], ["a4"], [f"a{long}"]]
    assert calls == [("a", ["1", "2", "4"]), ("b", ["3"]), ("a", [long])]


def test_neither_an_error_nor_a_client_that_leaves_reaches_the_others():
    (first, bad, left, last), _ = run(("a", ["1"]), ("a", ["bad"]), ("a", ["2"]), ("a", ["3"]), leaving=2)
    assert (first, type(bad), type(left), last) == (["a1"], ValueError, asyncio.CancelledError, ["a3"])


def test_a_groups_work_ends_when_its_last_client_leaves():
    async def main():
        calls = []

        async def translate(key, lines):
            calls.append(asyncio.get_running_loop().create_future())
            return await calls[-1]

        groups, cancelled = TextGroups(translate), []
        for client in [asyncio.create_task(groups.translate("a", [line])) for line in "12"]:
            while not calls:
                await asyncio.sleep(0)
            client.cancel()
            await asyncio.wait([client])
            cancelled.append([call.cancelled() for call in calls])
        return cancelled

    assert asyncio.run(main()) == [[False], [True]]
