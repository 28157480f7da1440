"""Train one recipe with self-attention and with an SSRU for the same time, and compare their BLEU and their speed.

The two runs of a seed train side by side, on one thread each. They translate the test set in int8, on one thread.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import nmt
from nmt.corpus.prepared import PreparedData

DECODERS = ("attention", "ssru")
BEAMS = (1, 4)


def train_both(arguments, seed, folder):
    runs = {decoder: folder / f"{decoder}-{seed}" for decoder in DECODERS}
    command = [sys.executable, "-m", "nmt", "train", arguments.recipe, "--data", arguments.data, "--threads", "1"]
    command += ["--minutes", arguments.minutes, f"--set=training.seed={seed}", *(f"--set={x}" for x in arguments.set)]
    processes = [
        subprocess.Popen([*command, f"--set=model.decoder={decoder}", "--out", run], stdout=sys.stderr)
        for decoder, run in runs.items()
    ]
    if any([process.wait() for process in processes]):  # noqa: C419  # Both have to end.
        sys.exit("A run failed; its message is above.")
    return runs


def mean_and_values(values):
    return f"{statistics.mean(values):.2f} ({', '.join(f'{value:.2f}' for value in values)})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="a folder of prepared data")
    parser.add_argument("--recipe", default="multi30k")
    parser.add_argument("--minutes", default="2.5")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    sources, references = PreparedData.open(arguments.data).text("test")
    words = sum(len(line.split()) for line in sources)

    with tempfile.TemporaryDirectory() as folder:
        pairs = [train_both(arguments, seed, Path(folder)) for seed in range(1, arguments.seeds + 1)]
        translators = [(name, nmt.Translator.load(run, threads=1)) for runs in pairs for name, run in runs.items()]
    for beam in BEAMS:
        scores, seconds = ({decoder: [] for decoder in DECODERS} for _ in range(2))
        for decoder, translator in translators:
            translations = translator.translate(sources, beam=beam, bare=True, quiet=True)
            scores[decoder].append(nmt.score(translations, references=references).bleu)
        for decoder, translator in translators * arguments.repeats:
            start = time.perf_counter()
            translator.translate(sources, beam=beam, bare=True, quiet=True)
            seconds[decoder].append(time.perf_counter() - start)
        for decoder in DECODERS:
            rate = words / statistics.median(seconds[decoder])
            print(f"beam {beam}, {decoder}: BLEU {mean_and_values(scores[decoder])}, {rate:,.0f} words/s")


if __name__ == "__main__":
    main()
