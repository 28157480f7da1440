"""Writes Multi30k with 30% more pairs that are noise, to measure what cleaning is worth. It needs NMT_CORPORA.

A quarter each of the noise is copies of the source, French targets, stray markup and slipped sides. Half of the slipped
pairs lie in stretches, where the target is one line behind, and the rest of the noise is scattered. `kinds.txt` says
what each line is.
"""

import argparse
import gzip
import os
from pathlib import Path
from random import Random

NOISE_SHARE = 0.3
STRETCH_PAIRS = 100
WRAPPINGS = ("<p>{}</p>", "<p>{}&nbsp;</p>", '<span class="caption">{}</span>', "{}<br />", "<td><b>{}</b></td>")


def read(name):
    path = Path(os.environ["NMT_CORPORA"], "multi30k", f"{name}.gz")
    return gzip.decompress(path.read_bytes()).decode().removesuffix("\n").split("\n")


def dirty_pairs(english, german, french, random):
    """Triples of a source, a target and the kind of the pair."""
    count = round(NOISE_SHARE * len(english) / 4)

    def sample(size):
        return random.sample(range(1, len(english)), size)

    noise = [[(english[row], english[row], "copy")] for row in sample(count)]
    noise += [[(english[row], french[row], "french")] for row in sample(count)]
    noise += [[(english[row], random.choice(WRAPPINGS).format(german[row]), "markup")] for row in sample(count)]
    starts = random.sample(range(1, len(english) - STRETCH_PAIRS, STRETCH_PAIRS), count // 2 // STRETCH_PAIRS)
    for start in starts:
        noise.append([(english[row], german[row - 1], "stretch") for row in range(start, start + STRETCH_PAIRS)])
    noise += [[(english[row], german[row - 1], "slipped")] for row in sample(count - STRETCH_PAIRS * len(starts))]

    placed = [(row, [(*pair, "clean")]) for row, pair in enumerate(zip(english, german, strict=True))]
    placed += [(random.uniform(0, len(english)), pairs) for pairs in noise]
    return [pair for _, pairs in sorted(placed) for pair in pairs]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder

    columns = zip(*dirty_pairs(read("train.en"), read("train.de"), read("train.fr"), Random(1)), strict=True)
    files = dict(zip(("train.en", "train.de", "kinds.txt"), columns, strict=True))
    for language in ("en", "de"):
        files[f"valid.{language}"] = read(f"val.{language}")
        files[f"test.{language}"] = read(f"test_2016_flickr.{language}")
    folder.mkdir(parents=True, exist_ok=True)
    for name, lines in files.items():
        (folder / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


if __name__ == "__main__":
    main()
