"""Compare nmt's greedy output with that of two independent engines, on Multi30k's test2016 from NMT_CORPORA.

`export RUN` writes an English-German student in Firefox's format, and translates with fxtranslate.
`marian` has Marian itself train a small model and convert it, and translates with both.
"""

import argparse
import gzip
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import sacrebleu

import nmt

MAX_PIECES = 60  # The engines have different limits of their own, which matter only where a model loops.
SHAPE = "--dim-emb 64 --enc-depth 2 --dec-depth 2 --transformer-heads 4 --transformer-dim-ffn 256 --tied-embeddings-all"
DECODERS = {
    "ssru": "--transformer-decoder-autoreg rnn --dec-cell ssru --transformer-ffn-activation relu",
    "attention": "--transformer-ffn-activation swish",
}
TRAINING = (
    "--mini-batch-words 1000 --mini-batch 100 --maxi-batch 10 --learn-rate 0.004 --lr-warmup 100 "
    "--lr-decay-inv-sqrt 300 --clip-norm 0 --cost-type ce-mean-words --seed 1 --tempdir ."
)
ON_ONE_CPU = ("--cpu-threads", "1", "--workspace", "500")


def multi30k(name):
    with gzip.open(Path(os.environ["NMT_CORPORA"], "multi30k", f"{name}.gz"), "rt", encoding="utf-8") as file:
        return file.read().splitlines()


def count_equal(ours, theirs):
    return sum(line == their_line for line, their_line in zip(ours, theirs, strict=True))


def compare_export(run, folder, sources, references):
    import fxtranslate

    files = nmt.export(run, to="firefox", out=folder / "export").files
    [model], vocabularies = ([path.read_bytes() for path in files if path.suffix == end] for end in (".bin", ".spm"))
    engine = fxtranslate.Translator(model, vocabularies[0], vocabularies[-1])
    theirs = [engine.translate(line) for line in sources]
    their_bleu = sacrebleu.corpus_bleu(theirs, [references]).score
    print(f"fxtranslate: BLEU {their_bleu:.2f}")
    for name, model, precision in (("run", run, "float32"), ("run", run, "int8"), ("export", files[0].parent, "int8")):
        ours = nmt.Translator.load(model, precision=precision).translate(sources, beam=1, bare=True, quiet=True)
        bleu = sacrebleu.corpus_bleu(ours, [references]).score
        equal = f"{count_equal(ours, theirs)} of {len(sources)} lines are equal"
        print(f"nmt, the {name} in {precision}: BLEU {bleu:.2f} ({bleu - their_bleu:+.2f}); {equal}")


def marian(folder, *arguments, lines=()):
    """Run one of Marian's commands in `folder`, and return the lines that it wrote."""
    command = [sys.executable, "-m", "pymarian", *map(str, arguments)]
    text = "".join(f"{line}\n" for line in lines)
    done = subprocess.run(command, cwd=folder, input=text, capture_output=True, encoding="utf-8", check=False)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout.splitlines()


def train_with_marian(folder, decoder, updates, vocab_size):
    for language in ("en", "de"):
        (folder / f"train.{language}").write_text("\n".join(multi30k(f"train.{language}")) + "\n", "utf-8")
    data = ["--train-sets", "train.en", "train.de", "--vocabs", "vocab.spm", "vocab.spm"]
    data += ["--dim-vocabs", vocab_size, vocab_size, "--sentencepiece-options=--num_threads=1 --byte_fallback=true"]
    settings = f"--type transformer {SHAPE} {DECODERS[decoder]} {TRAINING} --after {updates}u".split()
    marian(folder, "train", "--model", "model.npz", *data, *settings, *ON_ONE_CPU)


def compare_marian(folder, sources):
    """Marian's output is taken as pieces, and both are cut at `MAX_PIECES`. In int8, each engine rounds in its way."""
    for gemm_type in ("float32", "intgemm8"):
        marian(folder, "convert", "--from", "model.npz", "--to", f"{gemm_type}.bin", "--gemm-type", gemm_type)
    search = ["--beam-size", 1, "--max-length-factor", 12, "--mini-batch", 16, "--no-spm-decode", *ON_ONE_CPU]
    command = ["decode", "--models", "model.npz", "--vocabs", "vocab.spm", "vocab.spm", *search]
    theirs = [line.split()[:MAX_PIECES] for line in marian(folder, *command, lines=sources)]
    print(f"Marian in float32: {len(set(map(tuple, theirs)))} distinct lines")
    for name in ("model.npz", "float32.bin", "intgemm8.bin"):
        translator = nmt.Translator.load(folder / name, precision="float32")
        results = translator.search(sources, beam=1, bare=True, max_length=MAX_PIECES + 1, quiet=True)
        ids = [[number for number in best.target_ids if number != translator.vocabulary.eos] for [best] in results]
        ours = [translator.vocabulary.target_pieces(row[:MAX_PIECES]) for row in ids]
        print(f"nmt in float32, from {name}: {count_equal(ours, theirs)} of {len(sources)} lines are equal")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--lines", type=int, default=1000, help="of the test set")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("export").add_argument("run")
    training = commands.add_parser("marian")
    training.add_argument("--decoder", choices=DECODERS, default="ssru")
    training.add_argument("--updates", type=int, default=400)
    training.add_argument("--vocab-size", type=int, default=2000)
    given = parser.parse_args()
    sources, references = (multi30k(f"test_2016_flickr.{language}")[: given.lines] for language in ("en", "de"))
    with tempfile.TemporaryDirectory() as scratch:
        if given.command == "export":
            compare_export(given.run, Path(scratch), sources, references)
        else:
            train_with_marian(Path(scratch), given.decoder, given.updates, given.vocab_size)
            compare_marian(Path(scratch), sources)


if __name__ == "__main__":
    main()
