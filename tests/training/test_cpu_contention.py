import json
import os
import subprocess
import sys
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from nmt.training.running import cpu_contention

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux says what other processes use")

# The kernel counts how often each thread has gone to sleep. One that spins for ever never does.
SLEEPS = """
import json, os, re, time, torch
from pathlib import Path
from nmt.training.running.cpu_contention import sleeping_threads

torch.set_num_threads(2)
x, before = torch.rand(200_000), set(os.listdir("/proc/self/task"))
x.sum()
team = set(os.listdir("/proc/self/task")) - before

def count():
    texts = (Path(f"/proc/self/task/{thread}/status").read_text() for thread in team)
    return sum(int(re.search(r"\\nvoluntary_ctxt_switches:\\s*(\\d+)", text)[1]) for text in texts)

def work():
    start = count()
    sums = {time.sleep(0.005) or x.sum().item() for _ in range(20)}
    return count() - start, list(sums)

found = [work()]
with sleeping_threads():
    found.append(work())
time.sleep(0.2)
print(json.dumps([*found, work()]))
"""


def test_openmp_sleeps_only_while_it_is_asked_to_and_computes_the_same():
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two cores")
    env = os.environ | {"OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "ACTIVE", "OPENBLAS_NUM_THREADS": "1"}
    shown = subprocess.run([sys.executable, "-c", SLEEPS], env=env, capture_output=True, check=True)
    (before, during, after), sums = zip(*json.loads(shown.stdout), strict=True)
    assert max(before, after) <= 3 and during >= 10
    assert sums[0] == sums[1] == sums[2]


def test_threads_sleep_just_while_others_need_their_cores(monkeypatch):
    """Three threads on four cores, beside programs that use `load` cores."""
    loads, done, asleep, seen, clock = iter([0, 1, 2, 2, 1, 0, 3]), threading.Event(), [], [], {"now": 0, "others": 0}

    def wait(_):
        seen.append(bool(asleep))
        if (load := next(loads, None)) is None:
            done.set()
        clock.update(now=clock["now"] + 1, others=clock["others"] + (load or 0))
        return done.is_set()

    @contextmanager
    def sleeping():
        asleep.append(True)
        yield
        asleep.clear()

    monkeypatch.setattr(done, "wait", wait)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2, 3})
    monkeypatch.setattr(cpu_contention, "time", SimpleNamespace(monotonic=lambda: clock["now"]))
    monkeypatch.setattr(cpu_contention, "_cpu_seconds_of_others", lambda _: clock["others"])
    monkeypatch.setattr(cpu_contention, "sleeping_threads", sleeping)
    cpu_contention._monitor_load(3, done)
    assert seen == [False, False, False, True, True, False, False, True] and not asleep


def test_another_process_counts_as_a_neighbour():
    cores = os.sched_getaffinity(0)
    before = cpu_contention._cpu_seconds_of_others(cores)
    subprocess.run([sys.executable, "-c", "import time\nwhile time.process_time() < 0.3: pass"], check=True)
    assert cpu_contention._cpu_seconds_of_others(cores) - before > 0.15
