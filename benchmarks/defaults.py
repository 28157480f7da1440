"""What translating with no options gains and costs beside the bare search, and how well it finds its own errors.

    python -m benchmarks.defaults [--model google-t5/t5-small] [--set news] [--precision auto] [tidy paragraphs damage]

The model must translate English into German. Methods were chosen on the sets `news-dev` (newstest2014) and
`multi30k-dev`, and those to report are `news` (newstest2013) and `multi30k` (test 2016). They lie in NMT_CORPORA.
"""

import argparse
import os
import random
import re
import time
from collections import Counter
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import sacrebleu

from nmt import Translator
from nmt.text.lines import read_lines

SETS = {
    "news": "newstest/newstest2013.{}",
    "news-dev": "newstest/newstest2014-ende.{}",
    "multi30k": "multi30k/test_2016_flickr.{}.gz",
    "multi30k-dev": "multi30k/val.{}.gz",
}
NUMBER = re.compile(r"(?<![\w.,:-])\d+(?![\w:-]|[.,]\d)")


class Bench(NamedTuple):
    translator: Translator
    sources: list[str]
    references: list[str]
    rounds: int
    own: list[str]  # The set's translations with no options are made once.

    def translate(self, lines: list[str], **options: Any) -> list[str]:
        return self.translator.translate(lines, target="de", quiet=True, **options)

    def own_translations(self) -> list[str]:
        if not self.own:
            self.own.extend(self.translate(self.sources))
        return self.own


def bleu(texts: list[str], references: list[str]) -> float:
    return sacrebleu.corpus_bleu(texts, [references], force=True).score


def tidy(bench: Bench) -> None:
    """The set as it is. The two ways take turns, and each goes first in every other turn."""
    bench.translate(["One. Two 3."], align=True)  # A model's heads are chosen once, and stored.
    texts: dict[bool, list[str]] = {}
    seconds = {False: 0.0, True: 0.0}
    for turn in range(bench.rounds):
        for bare in (False, True) if turn % 2 else (True, False):
            began = time.perf_counter()
            texts[bare] = bench.translate(bench.sources, bare=bare)
            seconds[bare] += time.perf_counter() - began
    bench.own[:] = texts[False]
    same = sum(ours == theirs for ours, theirs in zip(texts[False], texts[True], strict=True))
    print(
        f"tidy: BLEU {bleu(texts[False], bench.references):.2f} and {bleu(texts[True], bench.references):.2f} bare, "
        f"in {seconds[False] / seconds[True]:.3f} of its {seconds[True] / bench.rounds:.1f} s; "
        f"{same:,} of {len(bench.sources):,} lines are the same"
    )


def paragraphs(bench: Bench) -> None:
    """Neighbouring lines are joined, two to five at a time. Both ways are scored on the joined references."""
    chance, ends = random.Random(0), [0]
    while ends[-1] < len(bench.sources):
        ends.append(ends[-1] + chance.randint(2, 5))

    def joined(lines: list[str]) -> list[str]:
        return [" ".join(lines[start:stop]) for start, stop in pairwise(ends)]

    whole, one_by_one = bench.translate(joined(bench.sources)), joined(bench.own_translations())
    references = joined(bench.references)
    print(f"paragraphs: BLEU {bleu(whole, references):.2f}, and {bleu(one_by_one, references):.2f} one by one")


def clauses(text: str) -> list[str]:
    return re.split(r"(?<=[,;:]) ", text)


def damaged(way: str, source: str, text: str, others: list[str], chance: random.Random) -> str | None:
    """`text` with this damage, if it can have it. A clause has four words or more."""
    parts = clauses(text)
    numbers = [number for number in NUMBER.finditer(text) if number[0] in NUMBER.findall(source)]
    if way == "a clause dropped":
        places = [place for place, part in enumerate(parts) if len(part.split()) >= 4]
        if len(parts) < 2 or not places:
            return None
        del parts[chance.choice(places)]
        return " ".join(parts).rstrip(",;:.") + "."
    if way == "a clause added":
        parts.insert(chance.randint(0, len(parts) - 1), chance.choice(others).rstrip(",;:.") + ",")
        return " ".join(parts)
    if not numbers:
        return None
    number = chance.choice(numbers)
    new = f"-{number[0]}" if way == "a sign changed" else str(int(number[0]) + chance.randint(1, 9))
    return text[: number.start()] + new + text[number.end() :]


def damage(bench: Bench) -> None:
    """500 translations by people, half of them damaged, and the same for the model's own translations."""
    ways = ["a clause dropped", "a clause added", "a number changed", "a sign changed"]
    order = random.Random(0).sample(range(len(bench.sources)), len(bench.sources))
    for whose in "references", "own translations":
        chance, texts = random.Random(1), bench.references if whose == "references" else bench.own_translations()
        others = [part for text in texts for part in clauses(text) if 4 <= len(part.split()) <= 12]
        rows = [("unharmed", bench.sources[line], texts[line]) for line in order[:250]]
        left = order[250:]
        for number in range(250):
            way = ways[number % len(ways)]
            for line in left:
                if text := damaged(way, bench.sources[line], texts[line], others, chance):
                    rows.append((way, bench.sources[line], text))
                    left.remove(line)
                    break
        kinds, sources, targets = zip(*rows, strict=True)
        found = bench.translator.score(sources, targets, target="de")
        flagged, total = Counter(kind for kind, one in zip(kinds, found, strict=True) if one.problems), Counter(kinds)
        hits, harmed = flagged.total() - flagged["unharmed"], total.total() - total["unharmed"]
        print(f"damage, {whose}: {hits} of {harmed} damaged are flagged ({hits / harmed:.1%})")
        print("  " + "; ".join(f"{kind}: {flagged[kind]} of {total[kind]}" for kind in total))


TESTS: dict[str, Callable[[Bench], None]] = {test.__name__: test for test in (tidy, paragraphs, damage)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tests", nargs="*", help=f"of {', '.join(TESTS)}; by default all")
    parser.add_argument("--model", default="google-t5/t5-small")
    parser.add_argument("--set", choices=SETS, default="news")
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--rounds", type=int, default=1, help="of the timing")
    given = parser.parse_args()
    if not os.environ.get("NMT_CORPORA") or set(given.tests) - TESTS.keys():
        parser.error(f"Set NMT_CORPORA to the folder of corpora, and name only tests among {', '.join(TESTS)}.")
    paths = (Path(os.environ["NMT_CORPORA"], SETS[given.set].format(language)) for language in ("en", "de"))
    sources, references = (list(read_lines(path)) for path in paths)
    bench = Bench(Translator.load(given.model, precision=given.precision), sources, references, given.rounds, [])
    for name in given.tests or TESTS:
        TESTS[name](bench)


if __name__ == "__main__":
    main()
