"""Target tokens per second of the base and big recipes on one GPU, through the real training loop.

The data is synthetic, so this needs no network and no corpus. "Peak" is what bare products reach on the same device.
"""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path

import torch

import nmt
from benchmarks.synthetic import write_data
from benchmarks.train import operations_per_target_token
from nmt.engines.pytorch import hardware
from nmt.recipe.reading import load_recipe
from nmt.store import runs
from nmt.store.config import ModelConfig
from nmt.training.execution import choose_dtype

AIMS_ON_H100 = {"base": 600_000, "big": 220_000}


def peak(device, size):
    a, speeds = torch.randn(size, size, device=device, dtype=choose_dtype("auto", device)), []
    for _ in range(5):
        began = time.perf_counter()
        [a @ a for _ in range(10)][-1][0, 0].item()
        speeds.append(20 * size**3 / (time.perf_counter() - began))
    return max(speeds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--require", action="store_true", help="only check that there is a GPU")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--pieces", type=int, default=37_000)
    parser.add_argument("--set", action="append", default=[], help="as for nmt train")
    arguments = parser.parse_args()
    device = hardware.choose_device(arguments.device)
    if arguments.require:
        return
    ceiling = peak(device, 8192 if device.type == "cuda" else 512)
    print(f"{hardware.device_name(device)}, torch {torch.__version__}, peak {ceiling / 1e12:.1f} TFLOP/s")
    overrides = [
        f"training.steps={arguments.steps}",
        "training.validate_every=1e9",
        "training.save_every=1e9",
        *arguments.set,
    ]
    with tempfile.TemporaryDirectory() as scratch:
        data = write_data(Path(scratch, "data"), 400_000, arguments.pieces)
        for name, aim in AIMS_ON_H100.items():
            run = nmt.train(name, data=data, out=Path(scratch, name), overrides=overrides, device=str(device)).folder
            events = [event for event in runs.read_log(run) if event["event"] == "train"]
            speed = statistics.median(event["tokens_per_second"] for event in events[len(events) // 2 :])
            share = (
                speed
                * operations_per_target_token(
                    ModelConfig.from_settings(load_recipe(name, overrides).model, arguments.pieces)
                )
                / ceiling
            )
            print(f"{name}: {speed:,.0f} target tokens/s, {share:.0%} of peak (the aim on an H100 is {aim:,})")


if __name__ == "__main__":
    try:
        main()
    except nmt.NmtError as error:
        sys.exit(f"Error: {error}")
