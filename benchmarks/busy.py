"""Training's speed on a quiet machine and beside one busy process, for each way that OpenMP's threads can wait."""

import argparse
import os
import statistics
import subprocess
import sys
from contextlib import ExitStack

WAYS = {
    "one thread": {"OMP_NUM_THREADS": "1"},
    "always spinning": {},
    "never spinning": {"OMP_WAIT_POLICY": "PASSIVE"},
    "nmt": {"MAKING_ROOM": "1"},
}
WORKER = """
import contextlib, os, sys, torch
from nmt.corpus.prepared import PreparedData
from nmt.recipe.reading import load_recipe
from nmt.store.config import ModelConfig
from nmt.system.cores import keep_freed_memory
from nmt.training.running.timing import seconds_per_update
from nmt.training.running.cpu_contention import yielding_cores

keep_freed_memory()
data, recipe = PreparedData.open(sys.argv[1]), load_recipe("multi30k", sys.argv[2:])
config = ModelConfig.from_settings(recipe.model, len(data.vocabulary))
print(flush=True)
for _ in sys.stdin:
    with yielding_cores(torch.get_num_threads()) if "MAKING_ROOM" in os.environ else contextlib.nullcontext():
        times = [seconds_per_update(config, recipe.training, data, torch.device("cpu")) for _ in range(2)]
    print(times[-1], flush=True)  # The first round lets nmt notice its neighbour.
"""


def start(stack, program, *arguments, **variables):
    plain = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [sys.executable, "-c", program, *arguments]
    process = stack.enter_context(subprocess.Popen(command, env=plain | variables, **pipes))
    stack.callback(process.kill)
    return process


def seconds(worker):
    print(file=worker.stdin, flush=True)
    return float(worker.stdout.readline())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="prepared data")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="for the recipe `multi30k`")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        workers = {way: start(stack, WORKER, arguments.data, *arguments.set, **WAYS[way]) for way in WAYS}
        for worker in workers.values():
            worker.stdout.readline()
        for machine in "quiet", "busy":
            if machine == "busy":
                start(stack, "while True: pass")
            rounds = [{way: seconds(worker) for way, worker in workers.items()} for _ in range(arguments.rounds)]
            for way in WAYS:
                ratios = [times["one thread"] / times[way] for times in rounds]
                each = " ".join(f"{ratio:.2f}" for ratio in ratios)
                print(f"{machine:6}{way:18}{statistics.median(ratios):.2f} of one thread's speed ({each})", flush=True)


if __name__ == "__main__":
    main()
