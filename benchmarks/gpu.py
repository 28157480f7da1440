"""Check a GPU's results against the CPU's, and then time the base and big recipes on it. This is `make gpu-check`.

The data is the demo's or synthetic, so this needs no network. Each timing lasts a fixed time, however slow the card is.
"""

import argparse
import gc
import statistics
import sys
import tempfile
import time
from pathlib import Path

import torch

import nmt
from benchmarks.synthetic import write_data
from nmt.cli.wording import WORDING
from nmt.corpus.prepared import PreparedData
from nmt.engines.pytorch import hardware
from nmt.engines.pytorch.devices import choose_device
from nmt.recipe.reading import load_recipe
from nmt.store import runs
from nmt.system.disks import format_size
from nmt.training.callbacks import Callback, CallbackList
from nmt.training.run import Run
from nmt.training.running.assignment import initial_model
from nmt.training.running.disk import scheduled_saves
from nmt.training.running.host import using_device
from nmt.training.running.timing import matmul_flops, operations_per_target_token
from nmt.training.trainer import Trainer

AIMS_ON_H100 = {"base": 600_000, "big": 220_000}
# The paper's procedure at a size that a CPU trains in seconds. Dropout is off, since each device samples its own.
SMALL = [
    *("model.layers=2", "model.d_model=64", "model.d_ff=128", "model.heads=2", "model.dropout=0"),
    *("training.batch_tokens=512", "training.warmup_steps=10", "training.learning_rate=0.005"),
    *("training.average_last=1", "training.validation_pairs=8", "decoding.beam=2"),
]
UPDATES_TO_LEARN = 300  # The small model then writes sentences that are worth comparing.
OUTPUT_PIECES = 30


def verdict(subject, finding, is_right):
    print(f"{'ok' if is_right else 'FAILED':7}{subject}: {finding}", flush=True)
    return is_right


def train_small(data, out, device, steps, precision):
    overrides = [*SMALL, f"training.steps={steps}", f"training.precision={precision}"]
    run = nmt.train("base", data=data, out=out, overrides=overrides, device=device, threads=1).folder
    return [entry["loss"] for entry in runs.read_log(run) if entry["event"] == "train"]


def check_training(data, scratch, device, updates):
    """The device's runs stop halfway and resume. The CPU's is unbroken."""
    wanted = train_small(data, scratch / "cpu", "cpu", updates, "float32")
    results = []
    for precision, tolerance in (("float32", 0.002), ("auto", 0.03)):
        torch.compiler.reset()
        for steps in (updates // 2, updates):
            losses = train_small(data, scratch / precision, device, steps, precision)
        error = max(abs((loss or 0) / right - 1) for loss, right in zip(losses, wanted, strict=True))
        finding = f"{updates} losses are within {error:.3%} of the CPU's"
        results.append(verdict(f"Training and resuming, {precision}", finding, error < tolerance))
    return results


def check_translating(data, scratch, device, count):
    train_small(data, scratch / "cpu", "cpu", UPDATES_TO_LEARN, "float32")
    lines = PreparedData.open(data).text("test")[0][:count]

    def search(device, precision):
        translator = nmt.Translator.load(scratch / "cpu", device=device, precision=precision)
        return translator.precision, [best for [best] in translator.search(lines, beam=4, align=True, quiet=True)]

    _, wanted = search("cpu", "float32")
    results = []
    for asked, min_share in (("float32", 0.98), ("auto", 0.75)):  # Rounding decides between a few near ties.
        precision, found = search(device, asked)
        same = [(ours, right) for ours, right in zip(found, wanted, strict=True) if ours.text == right.text]
        aligned = sum(ours.alignment == right.alignment for ours, right in same)
        finding = f"{len(same)} of {len(lines)} lines have the CPU's words, and {aligned} its alignment too"
        is_right = len(same) >= min_share * len(lines) and aligned >= min_share * len(same)
        results.append(verdict(f"Translating, {precision}", finding, is_right))
    return results


class Stopwatch(Callback):
    """Collects the speed, and stops the run some seconds after its first update, in which it compiles."""

    def __init__(self, trainer, seconds):
        self.trainer, self.seconds, self.deadline, self.speeds = trainer, seconds, None, []

    def needs_metrics(self, state):
        return state.step <= 3 or state.step % 20 == 0 or time.monotonic() > self.deadline

    def on_metrics(self, state, metrics):
        self.speeds.append(metrics.tokens_per_second)
        self.deadline = self.deadline or time.monotonic() + self.seconds
        self.trainer.stop.requested = state.step >= 3 and time.monotonic() > self.deadline


def peak_memory(device):
    """The peak since the last call, in words."""
    if device.type != "cuda":
        return "not measured"
    peak = torch.cuda.max_memory_allocated(device)
    torch.cuda.reset_peak_memory_stats(device)
    return format_size(peak)


def time_training(name, recipe, data, scratch, device, seconds):
    torch.compiler.reset()
    gc.collect()
    peak_memory(device)
    with using_device(device):
        trainer = Trainer(initial_model(recipe, data), recipe, data, device)
        stopwatch = Stopwatch(trainer, seconds)
        trainer.fit(CallbackList([stopwatch]))
        memory = peak_memory(device)
        ceiling = matmul_flops(device, trainer.execution.dtype)
        snapshot, began = trainer.snapshot(), time.monotonic()
        Run(scratch / name).save_checkpoint(1, recipe, snapshot.model, snapshot.optimizer_state)
        seconds_to_save = time.monotonic() - began

    settings, speed = recipe.training, statistics.median(stopwatch.speeds[len(stopwatch.speeds) // 2 :])
    share = speed * operations_per_target_token(snapshot.model.config) / ceiling
    saving = scheduled_saves(settings, settings.steps) * seconds_to_save / 3600
    hours = settings.steps * settings.batch_tokens / speed / 3600 + saving
    print(f"\n{name}: {trainer.execution}")
    print(f"  speed        {speed:,.0f} target tokens/s (the aim on an H100 is {AIMS_ON_H100[name]:,})")
    print(f"  products     {share:.0%} of the {ceiling / 1e12:.3g} TFLOP/s that bare ones reach")
    print(f"  peak memory  {memory}")
    print(f"  expected     {hours:,.1f} hours for {settings.steps:,} updates, of which {saving:,.1f} are for saving")


def time_translating(model, data, device):
    """An untrained model never ends a sentence where it should, so the lengths are forced."""
    translator, lines = nmt.Translator.load(model, device=str(device)), data.text("test")[0]
    options = {"min_length": OUTPUT_PIECES, "max_length": OUTPUT_PIECES, "bare": True, "quiet": True}
    translator.translate(lines[:2], **options)
    peak_memory(device)
    began = time.monotonic()
    translator.translate(lines, **options)
    speed = len(lines) / (time.monotonic() - began)
    print(f"  translating  {speed:,.0f} sentences/s in {translator.precision}, peak memory {peak_memory(device)}")


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--seconds", type=float, default=30, help="to time each recipe for")
    parser.add_argument("--updates", type=int, default=20, help="whose losses are compared with the CPU's")
    parser.add_argument("--lines", type=int, default=2000, help="to translate, of which a tenth are compared")
    parser.add_argument("--pairs", type=int, default=400_000)
    parser.add_argument("--pieces", type=int, default=37_000)
    parser.add_argument("--set", action="append", default=[], help="as for nmt train, for the timed recipes")
    arguments = parser.parse_args(argv)
    device, began = choose_device(arguments.device), time.monotonic()
    print(f"{hardware.device_name(device)}, torch {torch.__version__}", flush=True)

    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        demo = nmt.prepare("demo", out=scratch / "demo").folder
        results = check_training(demo, scratch, str(device), arguments.updates)
        results += check_translating(demo, scratch, str(device), max(1, arguments.lines // 10))
        data = PreparedData.open(write_data(scratch / "synthetic", arguments.pairs, arguments.pieces, arguments.lines))
        for recipe in AIMS_ON_H100:
            time_training(recipe, load_recipe(recipe, arguments.set), data, scratch, device, arguments.seconds)
            time_translating(runs.checkpoint_folder(scratch / recipe, 1), data, device)
    print(f"\nThis took {(time.monotonic() - began) / 60:.1f} minutes.")
    if not all(results):
        sys.exit(f"Error: {results.count(False)} of the checks against the CPU failed.")


if __name__ == "__main__":
    try:
        main()
    except nmt.NmtError as error:
        sys.exit(f"Error: {WORDING.render(error.message)}")
