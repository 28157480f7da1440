"""`nmt.train` gives the process back as it found it, and speaks to a Python caller in Python's terms."""

import ctypes
import os
import random
import signal
import subprocess
import sys

import numpy as np
import pytest
import torch
import torch._dynamo
from torch.fx.experimental import _config as tracing

from nmt.errors import NmtError
from nmt.training.running.train import train
from tests.training.helpers import stop_after
from tests.training.test_fast_paths import SOURCES, TARGETS, random_network, tuned_gradients


def host():
    return {
        "threads": torch.get_num_threads(),
        "seed": torch.initial_seed(),
        "generators": (torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate()),
        "compiler": (torch._dynamo.config.optimize_ddp, tracing.use_duck_shape),
        "cudnn": torch.backends.cuda.cudnn_sdp_enabled(),
        "environment": {name: value for name, value in os.environ.items() if name != "PYTEST_CURRENT_TEST"},
        "signals": [signal.getsignal(number) for number in signal.Signals],
    }


@pytest.mark.parametrize("devices", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_a_run_that_stops_and_one_that_ends_leave_no_trace(tiny, devices, monkeypatch):
    monkeypatch.delenv("GLOO_SOCKET_IFNAME", raising=False)
    symbols, find = [], ctypes.CDLL.__getitem__
    monkeypatch.setattr(ctypes.CDLL, "__getitem__", lambda library, name: symbols.append(name) or find(library, name))
    torch.manual_seed(77)
    before = host()
    arguments = {"device": "cpu", "devices": devices, "threads": devices * (before["threads"] + 1)}
    stop_after(2, tiny, **arguments)
    assert host() == before
    train(tiny, **arguments)
    assert host() == before
    assert "mallopt" not in symbols


@pytest.mark.parametrize("cache", [None, "kept"])
def test_the_first_run_of_a_process_leaves_its_environment_alone(tiny, cache, monkeypatch):
    """Torch's optimisers import its compiler, which sets a variable. In this process that has happened already."""
    monkeypatch.delenv("TORCHINDUCTOR_CACHE_DIR", raising=False)
    if cache:
        monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", cache)
    program = (
        f"import os, torch, nmt; before = set(os.environ.items()); nmt.train({tiny!r}); "
        "print(before ^ set(os.environ.items()))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_the_compilers_settings_hold_only_within_a_compiled_call(monkeypatch):
    before, within = host()["compiler"], set()
    monkeypatch.setattr(torch, "compile", lambda f, **_: lambda *given: within.add(host()["compiler"]) or f(*given))
    tuned_gradients(random_network(), SOURCES, TARGETS, compiled=True)
    assert within == {(False, False)}
    assert host()["compiler"] == before != (False, False)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"minutes": 0}, "`minutes` is 0"),
        ({"minutes": 1, "overrides": ["training.steps=3"]}, "`minutes` and `overrides` both"),
        ({"overrides": ["training.steps"]}, "`overrides=['training.steps']`: a value is missing"),
        ({"overrides": ["data.lowercase=true"]}, "`lowercase=True`"),
        ({"out": "."}, "`out`"),
    ],
)
def test_messages_name_arguments_and_no_flags(tiny, arguments, said):
    with pytest.raises(NmtError) as refusal:
        train(tiny, **arguments)
    assert said in str(refusal.value)
    assert "--" not in str(refusal.value)
