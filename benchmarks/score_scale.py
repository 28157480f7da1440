"""Compare two systems on a large test set with `nmt score`, intervals and p-values included, and watch its memory.

    python -m benchmarks.score_scale [--lines 300000] [--check]

The text is seeded nonsense with the line lengths of news. `--check` also runs sacrebleu's own paired bootstrap, which
needs about 110 kB a line, and holds every figure to it.
"""

import argparse
import json
import random
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import sacrebleu
from sacrebleu.significance import PairedTest

MOST_MEGABYTES = 300
WRONG = {"reference": 0.0, "old": 0.3, "new": 0.299}  # These are shares of the words.


def write_texts(folder: Path, lines: int) -> None:
    """Every line differs, and has curly quotes, with which Python spends two bytes on each of its characters."""
    letters = random.Random(0)
    words = ["".join(letters.choices("abcdefghiklmnoprstuäß", k=letters.randint(2, 10))) for _ in range(30_000)]
    for name, wrong in WRONG.items():
        right, errors = random.Random(1), random.Random(name)
        with (folder / name).open("w", encoding="utf-8") as file:
            for _ in range(lines):
                line = right.choices(words, k=right.randint(5, 33))
                file.write(f"„A {' '.join(errors.choice(words) if errors.random() < wrong else w for w in line)}.“\n")


def check(folder: Path, systems: list[dict]) -> None:
    reference, *texts = ((folder / name).read_text("utf-8").splitlines() for name in WRONG)
    for name, metric in {"bleu": sacrebleu.BLEU(), "chrf": sacrebleu.CHRF()}.items():
        _, columns = PairedTest([("", text) for text in texts], {name: metric}, [reference], "bs")()
        for ours, theirs in zip(systems, list(columns.values())[1], strict=True):
            figures = [ours.get(name + part) for part in ("", "_interval", "_p_value")]
            if figures != [theirs.score, theirs.ci, theirs.p_value]:
                sys.exit(f"{name} is {figures}, and sacrebleu's is {theirs}.")
    print("Every figure is sacrebleu's.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--lines", type=int, default=300_000)
    parser.add_argument("--check", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        write_texts(Path(folder), options.lines)
        command = [sys.executable, "-m", "nmt", "score", "old", "new", "--ref", "reference", "--json"]
        systems = json.loads(subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=True).stdout)["systems"]
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
        print(*systems, sep="\n")
        print(f"{options.lines:,} lines: {used.ru_utime + used.ru_stime:.0f} s of processor time, peak {peak:.0f} MB")
        if options.check:
            check(Path(folder), systems)
    if peak > MOST_MEGABYTES:
        sys.exit(f"Expected at most {MOST_MEGABYTES} MB.")


if __name__ == "__main__":
    main()
