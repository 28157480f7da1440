"""Race `nmt train` against plain torch and, with --peers, against pymarian, eole and transformers (Linux).

All train the same shape on the same Multi30k ids, with the same batch, dropout and smoothing. Each is one process
that stays warm: all but one are paused, and they take short turns, so that a slow moment hits them alike.
"""

import argparse
import itertools
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from contextlib import ExitStack
from pathlib import Path

import torch

import nmt
from benchmarks.peers import contestants
from nmt.corpus.prepared import PreparedData
from nmt.engines.pytorch import hardware
from nmt.model.transformer import Transformer
from nmt.recipe.reading import load_recipe
from nmt.store.config import ModelConfig
from nmt.system.cores import keep_freed_memory
from nmt.training.data.batches import Updates
from nmt.training.execution import plan_execution
from nmt.training.learner import Learner
from nmt.training.running.timing import operations_per_target_token

CPU = torch.device("cpu")
SHAPES = {
    "small": {"layers": 3, "d_model": 256, "d_ff": 1024, "heads": 4},
    "base": {"layers": 6, "d_model": 512, "d_ff": 2048, "heads": 8},
}
# At base size the rivals do not fit in 24 GB together, so nmt meets them in several heats.
HEATS = {"small": [""], "base": ["ceiling|transformers", "plain", "eole", "marian"]}
TURN_SECONDS = 0.3
PATIENCE_SECONDS = 120


def contest(kind, precision, folder, *overrides):
    """Our own two contestants: the trainer, and bare products counted as the tokens that they would train."""
    data, recipe = PreparedData.open(folder), load_recipe("base", [*overrides, f"training.precision={precision}"])
    config = ModelConfig.from_settings(recipe.model, len(data.vocabulary))
    keep_freed_memory()
    if kind == "ceiling":
        a, b = (torch.randn(size, dtype=getattr(torch, precision)) for size in ((1024, 512), (512, 2048)))
        ratio = (len(data.source.ids) + data.pairs) / (len(data.target.ids) + data.pairs)
        while True:
            for _ in range(20):
                torch.mm(a, b)
            print("tokens", 20 * 2 * a.numel() * b.size(1) / operations_per_target_token(config, ratio), flush=True)
    learner = Learner(Transformer(config).initialize(), recipe.training, plan_execution(config, recipe.training, CPU))
    updates = Updates(data, recipe.training)
    for step in itertools.count(1):
        pairs = updates[step]
        learner.update(step, pairs, 1e-4)
        print("tokens", pairs.target_tokens, flush=True)


class Runner:
    """A contestant with a clock of its own, which stands still while it is paused."""

    def __init__(self, contestant, folder):
        self.contestant, self.said = contestant, deque(maxlen=20)
        # `updates` has each update's tokens, and the clock at its end.
        self.updates, self.spent, self.resumed = [], 0.0, None
        self.process = subprocess.Popen(
            [str(part) for part in contestant.command],
            cwd=folder,
            env=os.environ | contestant.environment | {"PYTHONPATH": str(Path(__file__).parents[1])},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        threading.Thread(target=self.listen, daemon=True).start()

    def listen(self):
        for line in self.process.stdout:
            self.said.append(line)
            if found := re.search(self.contestant.pattern, line):
                spent, resumed = self.spent, self.resumed
                clock = spent + (time.perf_counter() - resumed if resumed else 0)
                self.updates.append((float(found[1].replace(",", "")), clock))

    def turn(self):
        self.resumed = time.perf_counter()
        self.process.send_signal(signal.SIGCONT)
        time.sleep(TURN_SECONDS)
        self.process.send_signal(signal.SIGSTOP)
        self.resumed, self.spent = None, self.spent + time.perf_counter() - self.resumed
        if self.process.poll() is not None or (not self.updates and self.spent > PATIENCE_SECONDS):
            sys.exit(f"{self.contestant.name} stopped, or reports no update:\n{''.join(self.said)}")

    def warm_up(self):
        """Starting, and the first update, are not timed."""
        while not self.updates:
            self.turn()

    def seconds(self):
        return self.updates[-1][1] - self.updates[0][1]

    def speed(self):
        return sum(tokens for tokens, _ in self.updates[1:]) / self.seconds()

    def peak_megabytes(self):
        return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[1]) / 1024


def field(name, folder, data, arguments):
    job = contestants.write_job(folder, data, SHAPES[name], arguments.batch_tokens)
    precisions = ["bfloat16"] * hardware.has_native_bfloat16(CPU) + ["float32"]
    overrides = [f"model.{key}={value}" for key, value in SHAPES[name].items()]
    overrides.append(f"training.batch_tokens={arguments.batch_tokens}")
    overrides.append("training.batches_per_update=1")  # A peer's update has one length too.
    for kind in ("nmt", "ceiling"):
        command = [sys.executable, "-m", "benchmarks.train", "contest", kind, precisions[0], data.folder, *overrides]
        yield contestants.Contestant(kind, precisions[0], command, environment={})
    for precision in precisions:
        yield contestants.loop(None, folder, "torch", precision)
        if peers := arguments.peers and arguments.peers.absolute():
            attention = "eager" if precision == "bfloat16" else "sdpa"  # Each precision gets its faster attention.
            yield contestants.loop(peers / "bin/python", folder, "transformers", precision, attention)
            yield contestants.eole(peers, folder, job, precision)
    if peers:
        yield contestants.marian(peers, folder, job, hardware.core_count())


def race(name, folder, data, arguments, heat):
    ours, *rivals = field(name, folder, data, arguments)
    rivals = [
        r for r in rivals if all(re.search(wanted, f"{r.name} {r.precision}") for wanted in (heat, arguments.only))
    ]
    if not rivals:
        return
    runners = []
    with ExitStack() as cleanup:
        for contestant in (ours, *rivals):
            runners.append(runner := Runner(contestant, folder))
            cleanup.callback(runner.process.wait)
            cleanup.callback(runner.process.kill)
            runner.warm_up()
        while min(runner.seconds() for runner in runners) < arguments.seconds:
            for runner in runners:
                runner.turn()
        print(f"\n{name}: {SHAPES[name]}, {arguments.batch_tokens} tokens an update")
        print(f"{'':32}{'tokens/s':>9}{'turns':>7}{'nmt is':>8}{'peak MB':>9}")
        for runner in runners:
            print(
                f"{runner.contestant.name:22}{runner.contestant.precision:10}{runner.speed():9,.0f}"
                f"{runner.seconds() / TURN_SECONDS:7.0f}{runners[0].speed() / runner.speed():7.2f}×"
                f"{runner.peak_megabytes():9,.0f}"
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, help="the environment that holds the peers")
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--batch-tokens", type=int, default=4096)
    parser.add_argument("--seconds", type=float, default=30, help="the least time to measure each for")
    parser.add_argument("--only", default="", help="a pattern for the name and precision of those to race")
    arguments = parser.parse_args()
    mirror = Path(os.environ["NMT_CORPORA"], "multi30k") if os.environ.get("NMT_CORPORA") else None
    print(f"{hardware.device_name(CPU)}, {hardware.core_count()} cores, torch {torch.__version__}")
    with tempfile.TemporaryDirectory() as scratch:
        nmt.prepare("multi30k-en-de", mirror=mirror, vocab_size=8000, out=Path(scratch, "data"))
        for name in arguments.shapes:
            for heat in HEATS[name]:
                race(name, Path(scratch), PreparedData.open(Path(scratch, "data")), arguments, heat)


if __name__ == "__main__":
    contest(*sys.argv[2:]) if sys.argv[1:2] == ["contest"] else main()
