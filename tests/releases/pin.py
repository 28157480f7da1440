"""Pin a release: have it write one of everything that it stores, and note what those files translate to.

    PYTHONPATH=CHECKOUT python tests/releases/pin.py CHECKOUT COMMIT

CHECKOUT holds the release, and the result goes to the folder COMMIT beside this file. Only the command line and the
names in `nmt.__all__` are used, so that no change inside the package affects this program.
"""

import json
import runpy
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import chdir, suppress
from pathlib import Path

import torch
from parents import WRITERS

import nmt

STEPS = 600
RECIPE = f"""\
extends: demo
data: {{corpus: null, folder: data, vocab_size: null}}
model: {{layers: 1, decoder_layers: 1, d_model: 12, d_ff: 24, heads: 2, max_positions: 64}}
training: {{steps: {STEPS}, batch_tokens: 400, learning_rate: 0.03, precision: float32, validate_every: {STEPS}}}
"""
LINES = 8
MARGIN = 0.05  # between the best translation's score and the next, far above what another processor's rounding does
MAX_BYTES = 1_000_000
BRIEF = ["training.steps=30", "training.validate_every=30", "training.validation_pairs=2", "decoding.beam=2"]


def nmt_command(*arguments):
    return subprocess.check_output([sys.executable, "-m", "nmt", *arguments], stdin=subprocess.DEVNULL).decode()


def write_fixtures(checkout):
    corpus = runpy.run_path(str(checkout / "data/demo_grammar.py"))["corpus"]()
    short = [pair for pair in corpus["train"] if len(pair[0].split()) <= 3 and pair[0][0].isupper()]
    Path("text").mkdir()
    for split, pairs in {"train": short[:50], "valid": short[50:56], "test": short[56:62]}.items():
        for language, lines in zip(("en", "de"), zip(*pairs, strict=True), strict=True):
            Path(f"text/{split}.{language}").write_text("".join(f"{line}\n" for line in lines), "utf-8")
    held_out = {"valid": "text/valid", "test": "text/test"}
    nmt.prepare("text/train.en", "text/train.de", **held_out, vocab_size=350, out="data", threads=1)
    Path("recipe.yaml").write_text(RECIPE)

    def interrupt(event):
        if event.step >= STEPS // 2:
            signal.raise_signal(signal.SIGINT)

    nmt.train("recipe.yaml", out="finished", device="cpu", threads=1)
    shutil.rmtree("finished/checkpoints")  # for the size; the other run has one
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        nmt.train("recipe.yaml", out="half", device="cpu", threads=1, progress=interrupt)
    for kind in ("ctranslate2", "huggingface"):
        nmt_command("export", "finished", "--to", kind, "--out", kind)


def write_other_models():
    """A model of two directions, an average, and a fine-tuned model of each family. Returns their folders."""
    text = {"valid": "text/valid", "test": "text/test", "threads": 1}
    training = {"device": "cpu", "threads": 1}
    nmt.prepare("text/train.en", "text/train.de", both_directions=True, vocab_size=350, out="both-data", **text)
    muon = ["training.optimizer=muon", "training.schedule=linear", "model.norm=pre", "model.positions=learned"]
    nmt.train("recipe.yaml", data="both-data", out="both", overrides=BRIEF + muon, **training)
    nmt.average("finished", "half", out="average")

    lines = [line for language in ("en", "de") for line in Path(f"text/train.{language}").read_text().splitlines()]
    parents = {"marian": Path("huggingface")}
    for family, write in WRITERS.items():
        parents[family] = Path("parents", family)
        parents[family].mkdir(parents=True)
        torch.manual_seed(0)
        write(parents[family], [line for line in lines if "ü" not in line])  # Preparing then adds that letter.
    for family, parent in parents.items():
        data = nmt.prepare("text/train.en", "text/train.de", vocabulary=parent, out=f"{family}-data", **text)
        nmt.train("recipe.yaml", data=data.folder, out=family, start_from=parent, overrides=BRIEF, **training)
        shutil.rmtree(f"{family}/checkpoints")
    shutil.rmtree("parents")
    nmt.export("t5", to="huggingface", out="t5-huggingface")
    return ["both", "average", "t5-huggingface", *parents]


def remove_traces_of_this_machine():
    for path in Path().glob("*/run.json"):
        record = json.loads(path.read_text())
        # This is how a run looks on another machine, where only the relative path finds its data.
        record["data"]["absolute"] = f"/moved/{Path(record['data']['absolute']).name}"
        path.write_text(json.dumps(record, indent=2) + "\n")
    for lock in list(Path().rglob(".*lock")):
        lock.unlink()


def observe(model, sources, references):
    """What the release says of a model, and the probability that it gives to each piece of the references."""
    info = json.loads(nmt_command("info", model, "--json"))
    translator = nmt.Translator.load(model, precision="float32", threads=1)
    scored = translator.score(sources, references, source="en", target="de")
    return {
        "parameters": info["parameters"],
        "shape": info["shape"],
        "model": info["model"],
        "target_ids": [list(translation.target_ids) for translation in scored],
        "log_probs": [[round(value, 5) for value in translation.log_probs] for translation in scored],
    }


def expectations():
    """Lines on which both runs have a clear best translation, each different from the others."""
    lines = Path("text/train.en").read_text("utf-8").splitlines()
    references = Path("text/train.de").read_text("utf-8").splitlines()
    translators = {run: nmt.Translator.load(run, precision="float32", threads=1) for run in ("finished", "half")}
    found = {run: translator.search(lines, n_best=2) for run, translator in translators.items()}
    greedy = translators["finished"].search(lines, beam=1)
    clear = {
        found["finished"][n][0].text: n
        for n in range(len(lines))
        if all(ranked[n][0].score - ranked[n][1].score > MARGIN for ranked in found.values())
        and min(greedy[n][0].log_probs) > -0.6  # each piece has over half the probability
    }
    chosen = list(clear.values())[:LINES]
    if len(chosen) < LINES:
        sys.exit(f"Only {len(chosen)} lines have a clear translation. Train for longer.")
    sources, references = [lines[n] for n in chosen], [references[n] for n in chosen]
    expected = {"sources": sources, "references": references, "greedy": [greedy[n][0].text for n in chosen]}
    for run, ranked in found.items():
        expected[run] = [{"text": ranked[n][0].text, "score": round(ranked[n][0].score, 5)} for n in chosen]
    scores = nmt.score([best["text"] for best in expected["half"]], references)
    return expected | {"half_bleu": scores.bleu, "half_chrf": scores.chrf}


def write_json(path, content):
    """One entry to a line, two levels deep."""

    def entries(value):
        if not isinstance(value, dict):
            return json.dumps(value, ensure_ascii=False)
        rows = (f"  {json.dumps(key)}: {json.dumps(item, ensure_ascii=False)}" for key, item in value.items())
        return "{\n" + ",\n".join(rows) + "\n}"

    path.write_text("{" + ",\n".join(f'"{key}": {entries(value)}' for key, value in content.items()) + "}\n", "utf-8")


def main(checkout, commit):
    checkout, out = Path(checkout).resolve(), Path(__file__).resolve().with_name(commit)
    if not Path(nmt.__file__).resolve().is_relative_to(checkout):
        sys.exit(f"Python imports {nmt.__file__}. Put {checkout} on PYTHONPATH, as an absolute path.")
    if out.exists():
        sys.exit(f"{out} exists. A pinned release is never written again.")
    with tempfile.TemporaryDirectory() as work, chdir(work):
        write_fixtures(checkout)
        models, expected = write_other_models(), expectations()
        expected["models"] = {model: observe(model, expected["sources"], expected["references"]) for model in models}
        write_json(Path("expected.json"), expected)
        remove_traces_of_this_machine()
        shutil.copytree(".", "pinned")
        files = {path: path.read_bytes() for path in Path("pinned").rglob("*") if path.is_file()}
        places = [str(place).encode() for place in (work, checkout, sys.prefix)]
        if leaks := [str(path) for path, content in files.items() if any(place in content for place in places)]:
            sys.exit(f"{', '.join(leaks)}: a path of this machine is stored there.")
        if (size := sum(map(len, files.values()))) > MAX_BYTES:
            sys.exit(f"The files take {size:,} bytes, and {MAX_BYTES:,} are allowed.")
        shutil.copytree("pinned", out)
    print(f"{out}: {size:,} bytes")


if __name__ == "__main__":
    main(*sys.argv[1:])
