"""What recipes, weights, several languages and augmentation are worth in BLEU. Each trial is one command.

It needs NMT_CORPORA. Runs are kept in --folder, and a finished one is not made again.
`--toy` only checks that a trial runs.
"""

import argparse
import gzip
import json
import os
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path
from random import Random

import sacrebleu

import nmt
from nmt.corpus.prepared import PreparedData
from nmt.corpus.readers import read_pairs
from nmt.recipe.reading import load_recipe
from nmt.store import runs
from nmt.training.data import augmenting

AUGMENTED = {"capitals": 0.07, "title_case": 0.05, "no_final_mark": 0.2, "typos": 0.05, "copied_spans": 0.005}
UNTIDY = {
    "as it is": (lambda pair, _: pair, False),
    "in capitals": (augmenting.in_capitals, False),
    "in capitals, recased": (augmenting.in_capitals, True),
    "in title case": (augmenting.in_title_case, False),
    "with a typo": (augmenting.with_typo, False),
    "without the final mark": (augmenting.without_final_mark, False),
}
SMALLEST = ["model.layers=2", "model.decoder_layers=2", "model.d_model=128", "model.d_ff=512", "model.heads=4"]
TOY = ["model.layers=1", "model.decoder_layers=1", "model.d_model=16", "model.d_ff=16", "model.heads=2"]
TOY += ["training.validation_pairs=2", "decoding.beam=1"]


class Trials:
    def __init__(self, arguments):
        self.arguments, self.toy = arguments, arguments.toy
        self.corpora, self.folder = Path(os.environ["NMT_CORPORA"]).resolve(), arguments.folder.resolve()

    def recipe(self):
        """recipes/multi30k.yaml with --set, against the one in the checkout --release."""
        data = self.multi30k("de")
        ways = [("release", [], self.arguments.release), ("today", self.arguments.set, None)]
        jobs = [partial(self.train, "-".join([name, *s]), data, "multi30k", s, code=code) for name, s, code in ways]
        for run in self.finish(jobs):
            self.show(run, self.bleu(run, *self.text(data, "valid")), "validation")
            self.show(run, self.bleu(run, *self.text(data)), "test 2016")

    def languages(self):
        """English to German and French in one model, against one for each."""
        data = {target: self.multi30k(target) for target in ("de", "fr")}
        name = "-".join(["both", *self.arguments.set])
        jobs = [partial(self.train, name, self.multi30k("de,fr"), "multi30k", self.arguments.set)]
        both, *_ = self.finish(jobs + [partial(self.train, target, own, "multi30k") for target, own in data.items()])
        words = {target: set(_words(" ".join(self.lines(f"multi30k/train.{target}.gz")))) for target in data}
        for target, other in ("de", "fr"), ("fr", "de"):
            alone, (sources, references) = self.train(target, data[target], "multi30k"), self.text(data[target])
            self.show(alone, self.bleu(alone, sources, references), target)
            found = self.translate(both, sources, target=target)
            self.show(both, sacrebleu.corpus_bleu(found, [references]).score, target)
            votes = [sum((w in words[other]) - (w in words[target]) for w in _words(line)) for line in found]
            print(f"{sum(vote > 0 for vote in votes) / len(found):.2%} of lines lean to {other}")

    def weights(self):
        """Software catalogues among general text, pooled and at each --weight. Choose the weight by validation."""
        general = self.general()
        data = self.prepare("software", self.corpora / "software/train.en-de.zip", *general, source="en", target="de")
        [batch] = read_pairs([self.corpora / "software/allauth.de.po"], source="en", target="de")[0].batches()
        sources, references = ([" ".join(line.split()) for line in side[: 5 if self.toy else None]] for side in batch)
        ways = {f"weight-{weight:g}": [f"training.weights=train={weight}"] for weight in (1, *self.arguments.weight)}
        for run in self.train_for(10, data, ways):
            self.show(run, runs.read_log(run)[-1]["parts"]["train"]["bleu"], "the catalogues' validation pairs")
            self.show(run, self.bleu(run, sources, references), "allauth")

    def capitals(self):
        """Untidy Multi30k, ignoring case: without augmentation, with all kinds, and with all but capitals."""
        data, every = self.multi30k("de"), [f"training.{key}={share}" for key, share in AUGMENTED.items()]
        ways = {"de": [], "augmented": every, "no-capitals": every[1:]}
        for run in self.finish([partial(self.train, name, data, "multi30k", own) for name, own in ways.items()]):
            for split, (form, (change, recase)) in product(("valid", "test"), UNTIDY.items()):
                random, pairs = Random(0), zip(*self.text(data, split), strict=True)
                sources, references = zip(*(change(pair, random) for pair in pairs), strict=True)
                found = [line.casefold() for line in self.translate(run, sources, recase=recase)]  # ß is SS
                score = sacrebleu.corpus_bleu(found, [[line.casefold() for line in references]]).score
                self.show(run, score, f"{split} {form}")

    def hour(self):
        """What --minutes chooses for general text, against the smallest size at its own rate."""
        data = self.prepare("general", *self.general())
        for run in self.train_for(60, data, {"chosen": [], "smallest": [*SMALLEST, "training.learning_rate=0.0078"]}):
            self.show(
                run, self.bleu(run, *self.text(data)), f"held-out pairs, with {load_recipe(run / runs.RECIPE).model}"
            )

    def general(self):
        return sorted(self.corpora.glob(f"mixed-en-de/{'mt-geneval' if self.toy else '*'}.*.gz"))

    def multi30k(self, targets):
        folder, size = self.corpora / "multi30k", load_recipe("multi30k").data.vocab_size
        if "," not in targets and not self.toy:
            return self.prepare(f"en-{targets}", f"multi30k-en-{targets}", mirror=folder, vocab_size=size)
        files = [folder / f"{'val' if self.toy else 'train'}.{code}.gz" for code in ("en", *targets.split(","))]
        given = {"valid": None if self.toy else folder / "val", "test": folder / "test_2016_flickr"}
        return self.prepare(f"en-{targets}", *files, source="en", target=targets, vocab_size=size * 3 // 2, **given)

    def prepare(self, name, *inputs, **options):
        if not (out := self.folder / "prepared" / name).exists():
            nmt.prepare(*inputs, out=out, **options | ({"vocab_size": 600} if self.toy else {}))
        return out

    def train_for(self, minutes, data, ways):
        return self.finish([partial(self.train, name, data, None, own, minutes) for name, own in ways.items()])

    def finish(self, jobs):
        with ThreadPoolExecutor(2 if self.arguments.side_by_side else 1) as runs_at_once:
            return list(runs_at_once.map(lambda job: job(), jobs))

    def train(self, name, data, recipe, settings=(), minutes=None, code=None):
        """In a process of its own, whose whole time counts."""
        run, asked = self.folder / "runs" / name, [recipe] if recipe else []
        if self.toy:
            by_key = {text.partition("=")[0]: text for text in (*settings, *TOY, "training.steps=2")}
            asked, settings = [recipe or "multi30k"], by_key.values()
        elif minutes:
            asked += ["--minutes", self.arguments.minutes or minutes]
        asked += ["--threads=1"] * self.arguments.side_by_side
        if not (record := run.with_name(f"{name}.json")).exists():
            command = ["-m", "nmt", "train", *asked, "--data", data, "--out", run, *(f"--set={s}" for s in settings)]
            began = time.monotonic()
            subprocess.run([sys.executable, *map(str, command)], cwd=code, check=True)
            record.write_text(json.dumps({"minutes": (time.monotonic() - began) / 60}))
        return run

    def lines(self, name):
        return gzip.decompress((self.corpora / name).read_bytes()).decode().splitlines()

    def text(self, data, split="test"):
        return [side[: 5 if self.toy else None] for side in PreparedData.open(data).text(split)]

    def translate(self, run, sources, **options):
        return nmt.Translator.load(run, precision="float32").translate(sources, bare=True, quiet=True, **options)

    def bleu(self, run, sources, references):
        return sacrebleu.corpus_bleu(self.translate(run, sources), [references]).score

    def show(self, run, bleu, what):
        minutes = json.loads(run.with_name(f"{run.name}.json").read_text())["minutes"]
        print(f"{run.name:20}{minutes:6.1f} minutes{bleu:7.2f} BLEU on {what}", flush=True)


def _words(text):
    return re.findall(r"\w+", text.lower())


def main():
    names = ["recipe", "languages", "weights", "capitals", "hour"]
    listing = "\n".join(f"{name}: {getattr(Trials, name).__doc__}" for name in names)
    parser = argparse.ArgumentParser(description=f"{__doc__}\n{listing}", formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("trials", nargs="+", choices=names)
    parser.add_argument("--folder", type=Path, required=True)
    parser.add_argument("--release", type=Path, help="a checkout of the earlier release")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="for the new way's run")
    parser.add_argument("--weight", type=float, nargs="+", default=[10])
    parser.add_argument("--minutes", type=float, help="for each run of `weights` (10) and `hour` (60)")
    parser.add_argument("--side-by-side", action="store_true", help="two runs at once, on a thread each")
    parser.add_argument("--toy", action="store_true")
    arguments = parser.parse_args()
    if "recipe" in arguments.trials and not arguments.release:
        parser.error("`recipe` needs --release")
    for name in arguments.trials:
        getattr(Trials(arguments), name)()


if __name__ == "__main__":
    main()
