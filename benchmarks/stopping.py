"""Compare stopping rules with the exact one, on validation data, over several length penalties and beam sizes.

A run translates its own validation set. A pretrained model translates newstest2013 into German, from the folder that
NMT_CORPORA names. Each cell gives the share of lines that equal the exact search's, the change in BLEU, and the share
of the exact search's CPU time.
"""

import argparse
import time
from dataclasses import replace
from itertools import product
from pathlib import Path

import nmt
from benchmarks.translate import corpora
from nmt.corpus.prepared import open_training_data
from nmt.engines.search_config import DEFAULT, EXACT, FAST, StoppingRule
from nmt.text.lines import read_lines
from nmt.translating.pipeline import translate_lines


def validation_set(model, count):
    if Path(model).exists():
        return *map(list, open_training_data(Path(model)).text("valid")), {}
    sides = [list(read_lines(corpora() / f"newstest/newstest2013.{language}")) for language in ("en", "de")]
    return *(lines[:: len(lines) // count][:count] for lines in sides), {"target": "de"}


def translate(translator, lines, rule, options):
    """The bare search's translations under any rule, and the CPU seconds that they took."""
    context = translator.context(options | {"bare": True})
    context.search_config = replace(context.search_config, stopping=rule)
    start = time.process_time()
    texts = [best.text for [best] in translate_lines(context, lines, 0)]
    return texts, time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--alphas", nargs="+", type=float, default=[0.6, 1.2])
    parser.add_argument("--beams", nargs="+", type=int, default=[2, 4, 8])
    parser.add_argument("--lines", type=int, default=1000, help="of newstest2013")
    parser.add_argument("--rules", nargs="+", metavar="LOOKAHEAD,MARGIN", help="default: the default rule and --fast")
    given = parser.parse_args()
    rules = [StoppingRule(*map(float, rule.split(","))) for rule in given.rules] if given.rules else [DEFAULT, FAST]
    for model in given.models:
        translator = nmt.Translator.load(model)
        lines, references, languages = validation_set(model, given.lines)
        print(f"\n{model}: {len(lines):,} lines\nalpha beam exact BLEU", *(f"{a:>13g},{b:<7g}" for a, b in rules))
        for alpha, beam in product(given.alphas, given.beams):
            options = {"alpha": alpha, "beam": beam, **languages}
            exact, exact_seconds = translate(translator, lines, EXACT, options)
            exact_bleu = nmt.score(exact, references=references).bleu
            print(f"{alpha:5} {beam:4} {exact_bleu:10.2f}", end="")
            for rule in rules:
                texts, seconds = translate(translator, lines, rule, options)
                same = sum(map(str.__eq__, texts, exact)) / len(lines)
                change = nmt.score(texts, references=references).bleu - exact_bleu
                print(f" {same:9.1%} {change:+.2f} {seconds / exact_seconds:5.0%}", end="", flush=True)
            print()


if __name__ == "__main__":
    main()
