import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from nmt.store import runs
from nmt.training.events import Status
from nmt.training.running.train import train


def weights(run):
    return Path(run, "model.safetensors").read_bytes()


def losses(run):
    return [event["loss"] for event in runs.read_log(Path(run)) if event["event"] == "train"]


def stop_after(step, recipe, number=signal.SIGINT, **arguments):
    """Train until a signal arrives during update `step`."""
    sent = []

    def send(event):
        if isinstance(event, Status) and event.step >= step and not sent:
            sent.append(os.kill(os.getpid(), number))

    with pytest.raises((KeyboardInterrupt, SystemExit)) as stopped:
        train(recipe, progress=send, **arguments)
    return stopped.value


def command(*arguments):
    return [sys.executable, "-m", "nmt", *map(str, arguments)]


def launch(*arguments, **variables):
    return subprocess.Popen(
        command(*arguments), stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, env=os.environ | variables
    )
