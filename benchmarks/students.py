"""Race nmt against fxtranslate and Marian on students in Firefox's format: greedy, on one thread (Linux).

Each RUN is exported, and every engine gets the exported weights and the run's test sentences. --peers
names an environment that has fxtranslate and pymarian. Without it, only an fxtranslate beside nmt runs.
"""

import argparse
import struct
import tempfile
from collections import Counter, defaultdict
from contextlib import ExitStack
from functools import partial
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch

import nmt
from benchmarks.translate import race
from benchmarks.translators import Contestant, fxtranslate, marian, ours
from nmt.corpus.prepared import open_training_data
from nmt.engines.compiled import library
from nmt.engines.pytorch import hardware
from nmt.families.firefox import binary
from nmt.families.loading import open_model

MARIAN_BATCHES = (8, 16, 32, 64)
SHORTLIST_SIZE = 50  # Mozilla's shortlists have this many frequent pieces, and as many for each piece of the source.
SHORTLIST_MAGIC = 0xF11A48D5013417F5


def write_for_marian(export):
    """Marian's options for each of its precisions. It has another code for int8 than Firefox, and float embeddings."""
    options, tensors = binary.read_binary(next(export.glob("model.*.bin")))
    options = options.rstrip(b"\0")
    floats, integers = export.with_name("float32.bin"), export.with_name("intgemm8.bin")
    binary.write_binary(floats, options, {}, tensors)
    matrices = {name: tensor for name, tensor in tensors.items() if len(tensor) > 1 and "Wemb" not in name}
    with patch.object(binary, "_QUANTIZED", binary._UPSTREAM_QUANTIZED):
        binary.write_binary(integers, options, matrices, {name: tensors[name] for name in tensors.keys() - matrices})
    return {
        "intgemm8": f"--models {integers}",
        "packed8": f"--models {floats} --optimize --gemm-type packed8",
        "float32": f"--models {floats}",
    }


def write_shortlist(path, run, vocabulary):
    """A shortlist in Marian's binary format. It has the target pieces that go with each source piece most often."""
    data = open_training_data(run)
    trained = data.vocabulary
    new_ids = {piece: number for number, piece in enumerate(vocabulary.target_pieces(range(len(vocabulary))))}
    renumbered = np.array([new_ids[piece] for piece in trained.target_pieces(range(len(trained)))])
    together, counts = defaultdict(Counter), Counter()
    sides = [np.split(renumbered[side.ids], side.offsets[1:-1]) for side in (data.source, data.target)]
    for source_ids, target_ids in zip(*sides, strict=True):
        target = set(target_ids.tolist())
        counts.update(target)
        for piece in set(source_ids.tolist()):
            together[piece].update(target)
    frequent = {piece for piece, _ in counts.most_common(SHORTLIST_SIZE)}

    def best(piece):
        found = together[piece]
        ranked = sorted(found.keys() - frequent, key=lambda target: -(found[target] ** 2) / counts[target])
        # The format takes the lowest ids for the most frequent pieces, so ours are listed with the source's end.
        return sorted(frequent if piece == vocabulary.eos else ranked[:SHORTLIST_SIZE])

    lists = [best(piece) for piece in range(len(vocabulary))]
    offsets = np.cumsum([0, *map(len, lists)], dtype="<u8")
    header = struct.pack("<6Q", SHORTLIST_MAGIC, 0, 2, SHORTLIST_SIZE, len(offsets), offsets[-1])
    path.write_bytes(header + offsets.tobytes() + np.concatenate(lists).astype("<u4").tobytes())


def best_marian(stack, python, vocabulary, precisions, lines, shortlist=""):
    """Try each of Marian's precisions and some sizes of batch, and return the name and the call of the fastest."""
    trials = []
    for name, batch in product(precisions, MARIAN_BATCHES):
        options = f"{precisions[name]} --vocabs {vocabulary} {vocabulary} --mini-batch {batch} {shortlist}"
        with Contestant(marian, options, python=python) as trial:
            trials.append((trial(lines[::3])[0], f"Marian, {name}, batch {batch}", options))
    _, name, options = min(trials)
    return name, partial(stack.enter_context(Contestant(marian, options, python=python)), lines)


def race_student(run, folder, python, repeats):
    export = nmt.export(run, to="firefox", out=folder / "export").folder
    model, data = open_model(export), open_training_data(run)
    lines, references = data.text("test")
    config, words = model.config, sum(len(line.split()) for line in lines)
    print(
        f"\n{run.name}: {config.encoder_layers} + {config.decoder_layers} layers, d_model {config.d_model}, "
        f"d_ff {config.d_ff}, {config.vocab_size:,} pieces, {len(lines):,} sentences"
    )
    files = [next(export.glob("model.*.bin")), next(export.glob("vocab.*.spm"))]
    shortlist = folder / "shortlist.bin"
    write_shortlist(shortlist, run, model.vocabulary)
    precisions = write_for_marian(export)
    for title, extra in (("The whole vocabulary", []), ("With a shortlist for the peers", [shortlist])):
        print(f"{title}:")
        with ExitStack() as stack:
            translate = partial(stack.enter_context(Contestant(ours, export, "int8", 1)), lines, beam=1)
            peer = stack.enter_context(Contestant(fxtranslate, *files, *extra, python=python))
            entries = {
                "nmt": translate,
                "nmt --bare": partial(translate, bare=True),
                "fxtranslate": partial(peer, lines),
            }
            if python:
                option = f"--shortlist {shortlist} false" if extra else ""
                entries.update([best_marian(stack, python, files[1], precisions, lines, option)])
            race(entries, repeats, partial(nmt.score, references=references), words)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, nargs="+", metavar="RUN")
    parser.add_argument("--peers", type=Path, help="the environment that holds the peers")
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    python = arguments.peers and arguments.peers.absolute() / "bin/python"
    print(f"{hardware.device_name(torch.device('cpu'))}, {library.chosen_level()}, one thread")
    print("Ratios are the best rival's median time over the row's, then the range over the rounds.")
    for run in arguments.runs:
        with tempfile.TemporaryDirectory() as folder:
            race_student(run, Path(folder), python, arguments.repeats)


if __name__ == "__main__":
    main()
