"""How `prepare` scales, against SentencePiece alone encoding the same text on all cores. Needs Linux and NMT_CORPORA.

python benchmarks/prepare.py [--pairs 400000 4000000] [--folder DIR]
"""

import argparse
import logging
import os
import random
import string
import sys
import tempfile
import threading
import time
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from sentencepiece import SentencePieceProcessor

from nmt.corpus.preparing import prepare
from nmt.text.lines import read_batches, read_lines

LANGUAGES = ("en", "fr")
BASELINE_PAIRS = 200_000  # SentencePiece is timed on this many and scaled: it treats each line by itself
MOST_RATIO, MOST_GROWTH, MOST_MEMORY = 1.5, 1.25, 2e9


def grow(folder: Path, pairs: int) -> list[Path]:
    """Repeat Europarl with a new word in each pair, so that no pair repeats and rare words keep coming."""
    paths = [folder / f"grown-{pairs}.{language}" for language in LANGUAGES]
    for path, language in zip(paths, LANGUAGES, strict=True):
        if not path.exists():
            lines = read_lines(Path(os.environ["NMT_CORPORA"], "europarl-en-fr", f"europarl.{language}.gz"))
            letters = random.Random(0)
            with path.open("w", encoding="utf-8") as file:
                for line in islice(cycle(lines), pairs):
                    file.write(f"{''.join(letters.choices(string.ascii_lowercase, k=8))} {line}\n")
    return paths


def clock() -> np.ndarray:
    """Seconds on the wall, and of all cores together. Other work on the machine disturbs the second less."""
    return np.array([time.perf_counter(), sum(os.times()[:4])])


def resident_bytes() -> int:
    """Of this process and its workers together."""
    processes, total = ["self"], 0
    with suppress(OSError):
        processes += Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
    for process in processes:
        with suppress(OSError):
            total += int(Path(f"/proc/{process}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    return total


def time_prepare(paths: list[Path], out: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """Seconds before, in and after learning the vocabulary, and the peak of memory."""
    began: dict[str, np.ndarray] = {}
    memory, finished = [0], threading.Event()

    def watch() -> None:
        while not finished.wait(0.1):
            memory.append(resident_bytes())

    threading.Thread(target=watch, daemon=True).start()
    start = clock()
    prepare(*paths, out=out, vocab_size=32_000, progress=lambda stage, *_: began.setdefault(stage, clock()))
    end = clock()
    finished.set()
    learning, encoding = began["Learning the vocabulary"], began["Encoding"]
    return learning - start, encoding - learning, end - encoding, max(memory)


def time_sentencepiece(paths: list[Path], model: Path, pairs: int) -> np.ndarray:
    processor, seconds, lines = SentencePieceProcessor(model_file=str(model)), np.zeros(2), 0
    for path in paths:
        text = list(islice((line for batch in read_batches(path) for line in batch), BASELINE_PAIRS))
        start = clock()
        for first in range(0, len(text), 10_000):
            processor.encode(text[first : first + 10_000], num_threads=len(os.sched_getaffinity(0)))
        seconds, lines = seconds + clock() - start, lines + len(text)
    return seconds * 2 * pairs / lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, nargs="+", default=[400_000, 4_000_000])
    parser.add_argument("--folder", type=Path, help="where to keep the grown corpora between runs")
    parser.add_argument("--no-limits", action="store_true", help="only report, since a tiny run's times are noise")
    arguments = parser.parse_args()
    if "NMT_CORPORA" not in os.environ:
        parser.error("set NMT_CORPORA to the folder of real corpora")
    logging.disable(logging.WARNING)  # The checks still run.
    missed, per_pair = [], []
    titles = "clean", "vocabulary", "encode", "SP alone", "encode/SP", "both/SP", "memory"
    print(f"{'pairs':<10}{'clock':<6}" + "".join(f"{title:>12}" for title in titles))
    with tempfile.TemporaryDirectory() as scratch:
        for pairs in arguments.pairs:
            paths, out = grow(arguments.folder or Path(scratch), pairs), Path(scratch, "prepared")
            clean, learn, encode, memory = time_prepare(paths, out)
            alone = time_sentencepiece(paths, out / "sentencepiece.model", pairs)
            for row, kind in enumerate(("wall", "cores")):
                seconds = "".join(f"{stage[row]:11.1f}s" for stage in (clean, learn, encode, alone))
                ratios = "".join(f"{(stages / alone)[row]:12.2f}" for stages in (encode, clean + encode))
                print(f"{pairs:<10,}{kind:<6}{seconds}{ratios}{memory / 1e9:9.2f} GB", flush=True)
            per_pair.append((clean + encode)[1] / pairs)
            missed += [f"encoding is over {MOST_RATIO} times SentencePiece"] * bool(encode[0] > MOST_RATIO * alone[0])
            missed += [f"memory is over {MOST_MEMORY / 1e9:.0f} GB"] * (memory > MOST_MEMORY)
    missed += ["time grows faster than the corpus"] * bool(per_pair[-1] > MOST_GROWTH * per_pair[0])
    if missed and not arguments.no_limits:
        sys.exit("; ".join(missed))


if __name__ == "__main__":
    main()
