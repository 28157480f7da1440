"""Pin a release: write what it stores, what that translates to, and what it lets a caller name.

    PYTHONPATH=CHECKOUT python tests/releases/pin.py CHECKOUT COMMIT

CHECKOUT holds the release, and the result goes to the folder COMMIT beside this file. Only the command line and the
names in `nmt.__all__` are used, so that this runs with any release.
"""

import enum
import inspect
import json
import runpy
import shutil
import signal
import subprocess
import sys
import tempfile
import typing
from contextlib import chdir, suppress
from pathlib import Path

from typer.main import get_command

import nmt
from nmt.cli import app

STEPS = 600
RECIPE = f"""\
extends: demo
data: {{corpus: null, folder: data, vocab_size: null}}
model: {{layers: 1, decoder_layers: 1, d_model: 12, d_ff: 24, heads: 2, max_positions: 64}}
training: {{steps: {STEPS}, batch_tokens: 400, learning_rate: 0.03, precision: float32, validate_every: {STEPS}}}
"""
LINES = 8
MARGIN = 0.05  # between the best translation's score and the next, far above what another processor's rounding does
MOST_BYTES = 500_000
JSON_COMMANDS = [
    "translate text/test.en --model finished --precision float32 --format jsonl --n-best 2",
    "translate text/test.en --model finished --precision float32 --format jsonl --force text/test.de",
    "score text/test.de --ref text/valid.de --json --ter --confidence",
    "score text/test.de text/test.en --ref text/valid.de --json",
    "info finished --json",
]


def choices(hint):
    if isinstance(hint, enum.EnumType):
        return [member.value for member in hint]
    if typing.get_origin(hint) is typing.Literal:
        return list(typing.get_args(hint))
    return [choice for part in typing.get_args(hint) for choice in choices(part)]


def commands():
    """Each command's options by their spelling, and its arguments by their position."""
    root, found = get_command(app), {}
    for name, command in {"": root, **root.commands}.items():
        arguments = [parameter for parameter in command.params if parameter.param_type_name == "argument"]
        hints = typing.get_type_hints(command.callback)
        for parameter in command.params:
            spellings = (
                [f"argument {arguments.index(parameter) + 1}"]
                if parameter in arguments
                else parameter.opts + parameter.secondary_opts
            )
            for spelling in spellings:
                found[" ".join(filter(None, ["nmt", name, spelling]))] = {
                    "default": json.loads(json.dumps(parameter.default, default=str)),
                    "required": parameter.required,
                    "takes_value": not getattr(parameter, "is_flag", False),
                    "repeats": parameter.multiple or parameter.nargs == -1,
                    "choices": choices(hints.get(parameter.name)),
                }
    return found


def recipe_defaults(info):
    """Every recipe key with its default, from what `nmt info --json` says of a recipe that sets nothing."""
    sections = json.loads(info)["settings"]
    return {f"{section}.{key}": value for section, keys in sections.items() for key, value in keys.items()}


def json_fields(run):
    """The fields that commands write for programs to read. `run` takes a command's arguments and returns its stdout."""

    def fields(value, path):
        if isinstance(value, list):
            return {field for item in value for field in fields(item, path)}
        if isinstance(value, dict):
            return {field for key, item in value.items() for field in fields(item, f"{path}.{key}")}
        return {path[1:]}

    first = json.JSONDecoder().raw_decode
    return {command: sorted(fields(first(run(*command.split()))[0], "")) for command in JSON_COMMANDS}


def public(thing):
    return sorted(name for name in dir(thing) if not name.startswith("_"))


def callables():
    for name in nmt.__all__:
        thing = getattr(nmt, name)
        if inspect.isfunction(thing):
            yield name, thing
        elif not issubclass(thing, Exception):
            yield name, thing
            yield from ((f"{name}.{n}", getattr(thing, n)) for n in public(thing) if callable(getattr(thing, n)))


def parameters(function):
    found = {}
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        found[parameter.name] = {"kind": parameter.kind.name}
        if parameter.kind < parameter.KEYWORD_ONLY:
            found[parameter.name]["position"] = position
        if parameter.default is not parameter.empty:
            found[parameter.name]["default"] = repr(parameter.default)
    return found


def search_keywords():
    """What `Translator.translate` takes through `**options`."""
    hint = typing.get_type_hints(nmt.Translator.translate)["options"]
    return list(typing.get_type_hints(typing.get_args(hint)[0]))


def returned_objects(model):
    """One of each object that the API hands to its caller. The working folder holds a release's files."""
    events = []
    report = nmt.prepare("text/train.en", "text/train.de", vocabulary=model, out="again", threads=1)
    outcome = nmt.train(
        "recipe.yaml", data="data", out="brief", overrides=["training.steps=2"], threads=1, progress=events.append
    )
    translator = nmt.Translator.load(model, precision="float32", threads=1)
    return {
        "Translator": translator,
        "Translator.search()": translator.search(["Good morning!"])[0][0],
        "Translator.score()": translator.score(["Good morning!"], ["Guten Morgen!"])[0],
        "prepare()": report,
        "score()": nmt.score(["Guten Morgen!"], ["Guten Tag!"]),
        "train()": outcome,
        "train().final": outcome.final,
        "train() progress event": next(event for event in events if hasattr(event, "steps")),
        "train() validation event": next(event for event in events if hasattr(event, "bleu")),
    }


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
    for run in ("finished", "half"):
        record = json.loads(Path(run, "run.json").read_text())
        record["data"]["absolute"] = "/moved/data"  # as on another machine: the relative path finds the data
        Path(run, "run.json").write_text(json.dumps(record, indent=2) + "\n")
    for lock in list(Path().rglob(".*lock")):
        lock.unlink()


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


def surface():
    Path("empty.yaml").write_text("{}")
    return {
        "commands": commands(),
        "recipe": recipe_defaults(nmt_command("info", "empty.yaml", "--data", "data", "--json")),
        "json": json_fields(nmt_command),
        "names": nmt.__all__,
        "signatures": {name: parameters(function) for name, function in callables()},
        "search_keywords": search_keywords(),
        "attributes": {name: public(thing) for name, thing in returned_objects("finished").items()},
    }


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
        write_json(Path("expected.json"), expectations())
        shutil.copytree(".", "pinned")
        write_json(Path("pinned/surface.json"), surface())
        files = {path: path.read_bytes() for path in Path("pinned").rglob("*") if path.is_file()}
        places = [str(place).encode() for place in (work, checkout, sys.prefix)]
        if leaks := [str(path) for path, content in files.items() if any(place in content for place in places)]:
            sys.exit(f"{', '.join(leaks)}: a path of this machine is stored there.")
        if (size := sum(map(len, files.values()))) > MOST_BYTES:
            sys.exit(f"The files take {size:,} bytes, and {MOST_BYTES:,} are allowed.")
        shutil.copytree("pinned", out)
    print(f"{out}: {size:,} bytes")


if __name__ == "__main__":
    main(*sys.argv[1:])
