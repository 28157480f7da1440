"""Read a translation memory, and one ten times its size: time should grow tenfold and memory not at all.

    python benchmarks/read_scale.py [--units 100000]

Each file is read in a process of its own. Times are processor time, so other work on the machine matters little.
"""

import argparse
import multiprocessing
import random
import resource
import sys
import tempfile
import time
from pathlib import Path

from nmt.corpus.readers import read_pairs

MOST_TIME, MOST_MEMORY = 15, 1.25  # These are ratios of the larger file to the smaller.


def write_memory(path: Path, units: int) -> None:
    """Seeded nonsense with the sentence lengths, properties and inline codes of a real memory."""
    generator = random.Random(0)
    words = ["".join(generator.choices("abcdefghiklmnoprstuäß", k=generator.randint(2, 9))) for _ in range(5000)]

    def variant(language: str) -> str:
        before, after = (" ".join(generator.choices(words, k=generator.randint(3, 15))) for _ in range(2))
        return f'<tuv xml:lang="{language}"><seg>{before} <ph x="1">&lt;b/&gt;</ph>{after}</seg></tuv>\n'

    with path.open("w", encoding="utf-8") as file:
        file.write('<?xml version="1.0"?>\n<tmx version="1.4"><header srclang="en-US"/><body>\n')
        for number in range(units):
            file.write(f'<tu tuid="{number}"><prop type="x-job">a</prop>\n{variant("en-US")}{variant("de-DE")}</tu>\n')
        file.write("</body></tmx>\n")


def read(path: Path) -> tuple[int, float, float]:
    """Pairs, seconds and peak megabytes."""
    start = time.process_time()
    pairs = sum(len(sources) for part in read_pairs([path]) for sources, _ in part.batches())
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return pairs, time.process_time() - start, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--units", type=int, default=100_000, help="in the smaller file")
    parser.add_argument("--no-limits", action="store_true", help="only report, since a tiny run's times are noise")
    arguments = parser.parse_args()
    results = []
    for units in (arguments.units, 10 * arguments.units):
        with tempfile.TemporaryDirectory() as folder, multiprocessing.get_context("spawn").Pool(1) as pool:
            path = Path(folder, "memory.tmx")
            write_memory(path, units)
            pairs, seconds, peak = pool.apply(read, (path,))
            print(f"{units:>10,} units {path.stat().st_size / 1e6:6.0f} MB {seconds:6.2f} s, peak {peak:.0f} MB")
        if pairs != units:
            sys.exit(f"Read {pairs:,} pairs from {units:,} units.")
        results.append((seconds, peak))
    time_ratio, memory_ratio = (large / small for small, large in zip(*results, strict=True))
    print(f"Ten times the units: {time_ratio:.1f} times the time, {memory_ratio:.2f} times the memory.")
    if (time_ratio > MOST_TIME or memory_ratio > MOST_MEMORY) and not arguments.no_limits:
        sys.exit(f"Expected at most {MOST_TIME} and {MOST_MEMORY}.")


if __name__ == "__main__":
    main()
