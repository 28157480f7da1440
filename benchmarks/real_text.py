"""How well a model aligns words, uses terms, keeps tags and placeholders, and knows its own errors.

    python -m benchmarks.real_text [--model google-t5/t5-small] [--half report] [alignment terms ...]

Each set in NMT_CORPORA is halved: methods were chosen on its even lines, counted from 0, and the odd ones are reported.
The model must translate from English into French for `alignment`, and into German for the rest. It runs on one thread,
and times are processor time. Nothing here uses nmt's own idea of a tag or a placeholder.
"""

import argparse
import json
import os
import random
import re
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
import polib
import sacrebleu

from nmt import Translator

TAG = re.compile(r"<[^<>]+>")
PLACEHOLDER = re.compile(r"%(?:\(\w+\))?[sd]|\{\w*\}|<[^<>]+>")


class Bench(NamedTuple):
    translator: Translator
    corpora: Path
    first: int  # This is the first line of the half.

    def lines(self, name: str) -> list[str]:
        return (self.corpora / name).read_text("utf-8").removesuffix("\n").split("\n")[self.first :: 2]

    def german(self, lines: Sequence[str], **options: Any) -> list[Any]:
        return [found[0] for found in self.translator.search(lines, target="de", quiet=True, **options)]


def share(count: int, total: int) -> str:
    return f"{count:,} of {total:,} ({count / max(1, total):.1%})"


def bleu(texts: list[str], references: list[str]) -> str:
    return f"{sacrebleu.corpus_bleu(texts, [references]).score:.2f}"


def alignment(bench: Bench) -> None:
    """The alignment error rate of Och and Ney 2000."""
    english, french, gold = (bench.lines(f"alignments/hansards.{end}") for end in ("en", "fr", "gold"))
    hits = total = 0
    for found, line in zip(bench.translator.score(english, french, target="fr", align=True), gold, strict=True):
        links = {(int(s) - 1, int(t) - 1): sign for s, sign, t in re.findall(r"(\d+)([-p])(\d+)", line)}
        ours, sure = set(found.alignment or ()), {link for link in links if links[link] == "-"}
        hits, total = hits + len(ours & sure) + len(ours & links.keys()), total + len(ours) + len(sure)
    print(f"alignment: error rate {1 - hits / total:.1%} on {len(gold)} pairs")


def terms(bench: Bench) -> None:
    """Each sentence is a call, with its own terms. The three ways take turns."""
    rows = [json.loads(line) for line in bench.lines("terms/iate414.en-de.jsonl")]
    chance = random.Random(0)
    idle = {" ".join("".join(chance.choices("qxzjkvw", k=7)) for _ in range(1 + n % 3)): "x" for n in range(50_000)}
    bench.german(["A test."], align=True)  # The heads are chosen once, and stored.
    texts, seconds = {"plain": list[str](), "glossary": list[str]()}, Counter[str]()
    for row in rows:
        for way, glossary in ("plain", None), ("glossary", row["terms"]):
            start = time.process_time()
            texts[way].append(bench.german([row["source"]], glossary=glossary)[0].text)
            seconds[way] += time.process_time() - start  # type: ignore[assignment]
    for way, found in texts.items():
        pairs = zip(rows, found, strict=True)
        used = [term.lower() in text.lower() for row, text in pairs for term in row["terms"].values()]
        quality, ratio = bleu(found, [row["target"] for row in rows]), seconds[way] / seconds["plain"]
        print(f"terms, {way}: {share(sum(used), len(used))} used, BLEU {quality}, {ratio:.2f} times the time")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "glossary.tsv")
        path.write_text("en\tde\n" + "".join(f"{source}\t{target}\n" for source, target in idle.items()), "utf-8")
        marks = [time.process_time()]
        for lines, given in ([""], path), *(([row["source"] for row in rows[:50]], given) for given in (path, None)):
            bench.german(lines, glossary=given)
            marks.append(time.process_time())
    reading, large, none = np.diff(marks)
    print(f"terms, 50,000 that match nothing: read in {reading:.2f} s, then {large / none:.2f} times the time")


def enclosed(line: str) -> dict[str, str] | None:
    """The text in each pair of tags, or None if they do not nest."""
    escaped = re.sub(r"<(?!/?[a-z]+[ >/])|&", "?", line)
    try:
        pairs = ElementTree.fromstring(f"<line>{escaped}</line>").iter("g")
    except ElementTree.ParseError:
        return None
    return {pair.attrib["id"]: " ".join("".join(pair.itertext()).lower().split()) for pair in pairs}


def markup(bench: Bench) -> None:
    """A pair counts if the output holds the reference's words, and is right if it encloses exactly those."""
    for name in "glossary", "eurlex":
        sources, references = (bench.lines(f"markup/dev-{name}.{language}") for language in ("en", "de"))
        texts = [found.text for found in bench.german(sources)]
        kept = right = pairs = 0
        for source, text, reference in zip(sources, texts, references, strict=True):
            ours, bare = enclosed(text), " ".join(TAG.sub("", text).lower().split())
            kept += ours is not None and sorted(TAG.findall(text)) == sorted(TAG.findall(source))
            for key, words in (enclosed(reference) or {}).items():
                if words and re.search(rf"(?<!\w){re.escape(words)}(?!\w)", bare):
                    pairs, right = pairs + 1, right + ((ours or {}).get(key) == words)
        sources, references, texts = ([TAG.sub("", line) for line in side] for side in (sources, references, texts))
        plain = [found.text for found in bench.german(sources)]
        print(f"markup, {name}: {share(kept, len(texts))} lines keep their tags, {share(right, pairs)} pairs right,")
        print(f"  BLEU {bleu(texts, references)} without the tags, and {bleu(plain, references)} for the bare text")


def software(bench: Bench) -> None:
    """A catalogue is emptied, translated, cleared of its fuzzy flags and given to gettext."""
    catalogue = polib.pofile(str(bench.corpora / "software/allauth.de.po"))
    catalogue[:] = [entry for entry in catalogue if not entry.obsolete][bench.first :: 2]
    for entry in catalogue:
        entry.msgstr, entry.msgstr_plural = "", dict.fromkeys(entry.msgstr_plural, "")
    with tempfile.TemporaryDirectory() as folder:
        empty, out = Path(folder, "empty.po"), Path(folder, "de.po")
        catalogue.save(str(empty))
        bench.translator.translate_file(empty, out, target="de", quiet=True)
        filled = polib.pofile(str(out))
        for entry in filled:
            entry.flags = [flag for flag in entry.flags if flag != "fuzzy"]
        filled.save()
        verdict = subprocess.run(["msgfmt", "-c", "--statistics", "-o", os.devnull, out], check=False).returncode
    pairs = [
        pair
        for entry in filled
        for pair in zip((entry.msgid, entry.msgid_plural), entry.msgstr_plural.values() or [entry.msgstr], strict=False)
    ]
    wanted = [Counter(PLACEHOLDER.findall(source)) for source, _ in pairs]
    there = sum(
        (own & Counter(PLACEHOLDER.findall(text))).total() for own, (_, text) in zip(wanted, pairs, strict=True)
    )
    # A file gives only counts of problems, so its texts are translated again. A fallback counts against a whole text.
    again = bench.german([source for source, _ in pairs])
    placed = sum(own.total() for own, one in zip(wanted, again, strict=True) if "placeholder" not in one.problems)
    total = sum(own.total() for own in wanted)
    print(f"software: msgfmt {'fails' if verdict else 'passes'} on {len(filled)} entries,")
    print(f"  {share(there, total)} placeholders and tags are there, {share(placed, total)} without the fallback")


def confidence(bench: Bench) -> None:
    found = bench.german(bench.lines("newstest/newstest2013.en"))
    references = bench.lines("newstest/newstest2013.de")
    scores = [sacrebleu.sentence_chrf(one.text, [line]).score for one, line in zip(found, references, strict=True)]
    pearson = np.corrcoef([one.confidence for one in found], scores)[0, 1]
    print(f"confidence: Pearson's r with sentence chrF is {pearson:.3f} on {len(scores):,} lines")
    for flagged in True, False:
        some = [score for one, score in zip(found, scores, strict=True) if bool(one.problems) == flagged]
        mean = f": mean chrF {np.mean(some):.1f}" if some else ""
        print(f"  {len(some):,} lines {'with' if flagged else 'without'} problems{mean}")


TESTS: dict[str, Callable[[Bench], None]] = {t.__name__: t for t in (alignment, terms, markup, software, confidence)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tests", nargs="*", help=f"of {', '.join(TESTS)}; by default all")
    parser.add_argument("--model", default="google-t5/t5-small")
    parser.add_argument("--half", choices=("choose", "report"), default="report")
    given = parser.parse_args()
    if not os.environ.get("NMT_CORPORA") or set(given.tests) - TESTS.keys():
        parser.error(f"Set NMT_CORPORA to the folder of corpora, and name only tests among {', '.join(TESTS)}.")
    bench = Bench(Translator.load(given.model, threads=1), Path(os.environ["NMT_CORPORA"]), given.half == "report")
    for name in given.tests or TESTS:
        TESTS[name](bench)


if __name__ == "__main__":
    main()
