from types import SimpleNamespace

from nmt.engines import threads


def test_a_team_that_gets_one_core_gives_way_to_one_thread_and_is_tried_again(monkeypatch):
    clock = SimpleNamespace(wall=1.0, used=0.0, monotonic=lambda: clock.wall, process_time=lambda: clock.used)
    monkeypatch.setattr(threads, "time", clock)
    backoff, sizes = threads.ContentionBackoff(), []
    for free_cores in [2, 2, 1] + [2] * 10:
        with backoff.thread_count(2) as size:
            clock.wall, clock.used = clock.wall + 0.125, clock.used + 0.125 * min(size, free_cores)
        sizes.append(size)
    assert sizes == [2, 2, 2] + [1] * 8 + [2, 2]
