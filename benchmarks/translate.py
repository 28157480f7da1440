"""Race `nmt translate` against CTranslate2 on the same weights (Linux, on the processor).

The `base` rows use the paper's base shape with random weights, so every output is forced to one length. They and the
`t5` rows, which download their models, read the folder that NMT_CORPORA names. `trained`, `startup` and `scaling` need
`--model RUN`.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from functools import partial
from importlib.metadata import version
from itertools import chain, islice
from pathlib import Path

import torch

import nmt
from benchmarks.translators import BEAM, Contestant, ctranslate2, generate, ours, peak_megabytes
from nmt.corpus.prepared import open_training_data
from nmt.engines.compiled import levels, library
from nmt.engines.pytorch import hardware
from nmt.families.loading import open_model
from nmt.model.arrays import as_arrays
from nmt.model.transformer import Transformer
from nmt.recipe.reading import load_recipe
from nmt.store.config import ModelConfig
from nmt.store.models import ModelMetadata, TrainedModel, save_model
from nmt.system.cores import physical_cores
from nmt.text.lines import read_lines
from nmt.vocabulary.learned import learn_vocabulary

CORES = physical_cores()
BASE_ROWS = {"base-int8": 64 * CORES, "base-single": 8, "base-float32": 32 * CORES, "base-generate": 16 * CORES}
T5_ROWS = {"t5-small": 64 * CORES, "t5-base": 32 * CORES}
USUAL_ROWS = ["trained", "base-int8", "base-single", *T5_ROWS, "busy", "startup"]
AVX2 = {"NMT_CPU": "avx2", "CT2_FORCE_CPU_ISA": "AVX2", "ONEDNN_MAX_CPU_ISA": "AVX2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}


def corpora():
    return Path(os.environ.get("NMT_CORPORA") or sys.exit("Set NMT_CORPORA to the folder of real corpora."))


def news(count, language="en"):
    lines = list(read_lines(corpora() / f"newstest/newstest2014-ende.{language}"))
    return lines[:: len(lines) // count][:count]


def base_model(folder):
    if not (folder / "base").exists():
        text = chain(*map(read_lines, sorted(corpora().glob("mixed-en-de/wmt-news-*"))))
        vocabulary = learn_vocabulary(text, 32_000)
        torch.manual_seed(0)
        network = Transformer(ModelConfig.from_settings(load_recipe("base").model, len(vocabulary))).initialize()
        metadata = ModelMetadata(source_language="en", target_language="de", longest_source=256, beam=BEAM, alpha=0.6)
        save_model(folder / "base", TrainedModel(network.config, as_arrays(network.weights()), vocabulary, metadata))
    model = open_model(folder / "base")
    return model, round(statistics.mean(map(len, model.vocabulary.encode_source(news(3003)))))


def exported(model, folder, to="ctranslate2"):
    if not (out := folder / f"{Path(model).name}-{to}").exists():
        nmt.export(model, to=to, out=out)
    return out


def base_row(row, folder, repeats):
    (model, length), lines = base_model(folder), news(BASE_ROWS[row])
    precision = "int8" if row in ("base-int8", "base-single") else "float32"
    work = {"lines": lines, "length": length, "singly": row == "base-single"}
    print(f"\n{row}: {len(lines)} sentences, {length} tokens out, {len(model.vocabulary):,} pieces, {precision}")
    with ExitStack() as stack:
        entries = {"nmt": partial(stack.enter_context(Contestant(ours, model.folder, precision, CORES)), **work)}
        if row == "base-generate":
            rival = Contestant(generate, exported(model.folder, folder, "huggingface"), CORES)
            entries["transformers"] = partial(stack.enter_context(rival), **work)
        else:
            entries |= best_rivals(stack, exported(model.folder, folder), precision, model.metadata.alpha, work)
        seconds = race(entries, repeats)["nmt"]
    if row == "base-int8":
        read = sum(len(ids) + 1 for ids in model.vocabulary.encode_source(lines))
        rate = multiply_adds(model.config, read, len(lines) * (1 + BEAM * (length - 1))) / seconds
        peak = CORES * int8_peak(folder)
        print(f"  nmt: {rate / 1e9:,.0f} G multiply-adds a second, {rate / peak:.0%} of the {peak / 1e9:,.0f} G peak")


def real_row(name, model, lines, references, folder, repeats, **languages):
    trained = open_model(model)
    alpha = trained.metadata.alpha
    print(f"\n{name}: {model}, d_model {trained.config.d_model}, alpha {alpha}, {len(lines):,} test sentences, int8")
    with ExitStack() as stack:
        translate = partial(stack.enter_context(Contestant(ours, model, "int8", CORES)), lines, **languages)
        rivals = best_rivals(stack, exported(model, folder), "int8", alpha, {"lines": lines})
        flags = {f"nmt --{flag}": partial(translate, **{flag: True}) for flag in ("bare", "exact", "fast")}
        entries = {"nmt": translate, **flags, **rivals}
        race(entries, repeats, partial(nmt.score, references=references))


def best_rivals(stack, folder, precision, alpha, work):
    """Try CTranslate2's workers, threads, batches and libraries. A trial is noisy, so its two best enter the race."""
    count, singly = len(work["lines"]), work.get("singly")
    if not (ranking := folder.with_name(f"{folder.name}-{precision}-{count}-{library.chosen_level()}.json")).exists():
        sizes = [size for size in (16, 32, 64, 128) if size * CORES <= count] or [16]
        layouts = [(1, CORES, 1), (1, 1, 1)] if singly else [*((CORES, 1, n) for n in sizes), (1, CORES, sizes[-1])]
        options = [dict(zip(("workers", "threads", "batch"), layout, strict=True)) for layout in layouts]
        with Contestant(ctranslate2, folder, precision, alpha, False) as trial:
            times = [(trial(**work, **layout)[0], False, layout) for layout in options]
        if "Intel" in hardware.device_name(torch.device("cpu")):  # On AMD, MKL is four times slower than its default.
            with Contestant(ctranslate2, folder, precision, alpha, True) as trial:
                layout = min(times, key=lambda entry: entry[0])[2]
                times.append((trial(**work, **layout)[0], True, layout))
        ranking.write_text(json.dumps(sorted(times, key=lambda entry: entry[0])))
    return {
        "CTranslate2, {workers} × {threads} threads, batch {batch}".format(**layout) + ", packed MKL" * packed: partial(
            stack.enter_context(Contestant(ctranslate2, folder, precision, alpha, packed)), **work, **layout
        )
        for _, packed, layout in json.loads(ranking.read_text())[:2]
    }


def race(entries, repeats, score=None, words=None):
    """Take turns, so that a slow minute on the machine hits all alike. The first round warms up and is not counted.

    The rate is that of output tokens, unless the number of the source's `words` is given.
    """
    rounds = [{name: translate() for name, translate in entries.items()} for _ in range(1 + repeats)][1:]
    seconds = {name: [results[name][0] for results in rounds] for name in entries}
    medians = {name: statistics.median(times) for name, times in seconds.items()}
    best = min((name for name in entries if not name.startswith("nmt")), key=medians.get)
    for name, translate in entries.items():
        _, texts, tokens = rounds[0][name]
        ratios = [theirs / own for theirs, own in zip(seconds[best], seconds[name], strict=True)]
        print(
            f"  {name:50}{(words or tokens) / medians[name]:8,.0f} {'words' if words else 'tokens'}/s "
            f"{medians[best] / medians[name]:6.2f}× "
            f"({min(ratios):.2f} to {max(ratios):.2f}) {peak_megabytes(translate.func.process.pid):6,.0f} MB"
            + (f"  BLEU {score(texts).bleu:.2f}" if score else ""),
            flush=True,
        )
    return medians


def multiply_adds(config, source_rows, target_rows):
    d, feed_forward = config.d_model, 2 * config.d_model * config.d_ff
    source = config.encoder_layers * (4 * d * d + feed_forward) + config.decoder_layers * 2 * d * d
    target = config.decoder_layers * (6 * d * d + feed_forward) + config.vocab_size * d
    return source * source_rows + target * target_rows


def int8_peak(folder):
    program = Path(__file__).with_name("peak.c")
    subprocess.run(
        ["cc", *levels.compiler_arguments(levels.LEVELS[library.chosen_level()], folder / "peak", program)], check=True
    )
    return float(subprocess.check_output([folder / "peak"]))


def busy_row(folder, repeats):
    """The default threads against one thread, while another process spins."""
    model, length = base_model(folder)
    with ExitStack() as stack:
        default, one = (stack.enter_context(Contestant(ours, model.folder, "int8", n)) for n in (None, 1))
        spinner = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
        stack.callback(spinner.kill)
        for singly, count in ((False, 32), (True, 12)):
            print(f"\nbusy: base beside one busy process, {'a sentence at a time' if singly else 'in batches'}")
            work = {"lines": news(count), "length": length, "singly": singly}
            race({"nmt, default threads": partial(default, **work), "one thread": partial(one, **work)}, repeats)


def startup_row(run, repeats):
    def first_line(*arguments):
        with subprocess.Popen([sys.executable, *arguments], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            start = time.perf_counter()
            process.stdin.write(b"A dog runs on the beach.\n")
            process.stdin.flush()
            assert process.stdout.readline().strip()
            return time.perf_counter() - start

    commands = ["-c", "import torch; print(input(), flush=True)"], ["-m", "nmt", "translate", "--model", run]
    rounds = [[first_line(*command) for command in commands] for _ in range(repeats)]
    bare, whole = map(statistics.median, zip(*rounds, strict=True))
    print(f"\nstartup: {run.name}\n  import torch {bare:.2f} s, first translation {whole:.2f} s: {whole / bare:.2f}×")


def scaling_row(run, folder, sizes):
    """Short lines, none repeated, greedily on one core."""
    words = sorted({word for line in open_training_data(run).text("valid")[0] for word in line.split()})
    print(f"\nscaling: {run.name}")
    for size in sizes:
        lines = islice((f"{a} {b} {c}\n" for a in words for b in words for c in words), size)
        with (folder / "lines.txt").open("w") as file:
            file.writelines(lines)
        options = ["--model", run, "--out", folder / "out.txt", "--beam", "1", "--max-length", "6", "--threads", "1"]
        command = [sys.executable, "-m", "nmt", "translate", folder / "lines.txt", *options]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            while not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                with suppress(AttributeError):  # The process may have just ended.
                    megabytes = peak_megabytes(process.pid)
                time.sleep(0.2)
            usage = os.wait4(process.pid, 0)[2]
        assert sum(1 for _ in read_lines(folder / "out.txt")) == size
        print(f"  {size:9,} lines: {usage.ru_utime + usage.ru_stime:6.1f} s of processor time, {megabytes:,.0f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, action="append", default=[], metavar="RUN", help="repeatable")
    parser.add_argument("--rows", nargs="+", choices=sorted({*USUAL_ROWS, *BASE_ROWS, "scaling"}), default=USUAL_ROWS)
    parser.add_argument("--avx2", action="store_true", help="hold both contestants to AVX2")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--lines", type=int, nargs="+", default=[100_000, 1_000_000], help="for `scaling`")
    parser.add_argument("--folder", type=Path, help="keep the models and CTranslate2's trials here, for the next time")
    arguments = parser.parse_args()
    os.environ.update(AVX2 if arguments.avx2 else {})
    processor, repeats = hardware.device_name(torch.device("cpu")), arguments.repeats
    print(f"{processor}, {CORES} cores, {library.chosen_level()}, CTranslate2 {version('ctranslate2')}")
    print("Ratios are the best rival's median time over the row's, then the range over the rounds.")
    with tempfile.TemporaryDirectory() as temporary:
        folder = arguments.folder or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        for row in arguments.rows:
            if row in BASE_ROWS:
                base_row(row, folder, repeats)
            elif row in T5_ROWS:
                lines, references = news(T5_ROWS[row]), news(T5_ROWS[row], "de")
                real_row(row, f"google-t5/{row}", lines, references, folder, repeats, target="de")
            elif row == "busy":
                busy_row(folder, repeats)
            elif not arguments.model:
                print(f"\n{row}: left out, because it needs --model RUN")
            for run in arguments.model:
                if row == "trained":
                    real_row(row, run, *open_training_data(run).text("test"), folder, repeats)
                elif row == "startup":
                    startup_row(run, repeats)
                elif row == "scaling":
                    scaling_row(run, folder, arguments.lines)


if __name__ == "__main__":
    main()
