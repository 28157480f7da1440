"""Set T5's BLEU on newstest2014 English-German beside that of transformers, on the same lines.

`bare` is nmt's bare search in int8, `default` its whole pipeline, and `exact` its exact search in float32.
`transformers` runs in float32, and divides a score by length ** 0.6. All have a beam of 4, and BLEU has the `intl`
tokenizer, as in T5's paper. Translations are saved as they come, so a run that was stopped goes on from there. Remove
the folder to start anew.
"""

import argparse
import json
from pathlib import Path

import nmt
from benchmarks.translate import corpora
from nmt.text.lines import read_lines

PROMPT = "translate English to German: "
CHUNK = 128  # This many lines are sorted by length, translated and saved at a time.
PLAIN_QUOTES = str.maketrans("„“”", '"""')


def ours(model, precision="int8", **options):
    translator = nmt.Translator.load(model, device="cpu", precision=precision)
    return lambda lines: translator.translate(lines, target="de", quiet=True, **options)


def theirs(model, batch=8):
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    network = transformers.AutoModelForSeq2SeqLM.from_pretrained(model)

    def translate(lines):
        texts = []
        for start in range(0, len(lines), batch):
            prompted = [PROMPT + line for line in lines[start : start + batch]]
            inputs = tokenizer(prompted, return_tensors="pt", padding=True)
            ids = network.generate(**inputs, num_beams=4, length_penalty=0.6, max_new_tokens=300)
            texts += tokenizer.batch_decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False)
        return texts

    return translate


SYSTEMS = {
    "transformers": theirs,
    "exact": lambda model: ours(model, "float32", bare=True, exact=True),
    "bare": lambda model: ours(model, bare=True),
    "default": ours,
}


def translations(model, system, lines, path):
    """The translations of `lines`, of which those that the file at `path` lacks are made and added to it."""
    saved = dict(map(json.loads, read_lines(path))) if path.exists() else {}
    if missing := [line for line in dict.fromkeys(lines) if line not in saved]:
        translate = SYSTEMS[system](model)
        for start in range(0, len(missing), CHUNK):
            chunk = sorted(missing[start : start + CHUNK], key=len)
            saved.update(zip(chunk, translate(chunk), strict=True))
            with path.open("a") as file:
                file.writelines(json.dumps([line, saved[line]]) + "\n" for line in chunk)
    return [" ".join(saved[line].split()) for line in lines]


def bleu(texts, references, tokenize="intl"):
    return nmt.score(texts, references=references, tokenize=tokenize).bleu


def with_plain_quotes(lines):
    return [line.translate(PLAIN_QUOTES) for line in lines]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=list(SYSTEMS))
    parser.add_argument("--stride", type=int, default=1, help="take every so many lines")
    parser.add_argument("--folder", type=Path, default=Path("build/t5-bleu"), help="save the translations here")
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    lines, references = (
        list(read_lines(corpora() / f"newstest/newstest2014-ende.{side}"))[:: given.stride] for side in ("en", "de")
    )
    print(f"{given.model}: {len(lines):,} lines\n{'':12}   BLEU    13a  plain quotes  lines as the first's")
    first = None
    for system in given.systems:
        texts = translations(given.model, system, lines, given.folder / f"{Path(given.model).name}.{system}.jsonl")
        first = first or texts
        same = sum(map(str.__eq__, texts, first)) / len(lines)
        scores = f"{bleu(texts, references):6.2f} {bleu(texts, references, '13a'):6.2f}"
        plain = bleu(with_plain_quotes(texts), with_plain_quotes(references))
        print(f"{system:12} {scores} {plain:13.2f} {same:21.1%}", flush=True)


if __name__ == "__main__":
    main()
