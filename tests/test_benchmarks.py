"""Every benchmark runs at a tiny size, as a user runs it, and prints its figures. What they come to is not tested."""

import gzip
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from importlib.util import find_spec
from itertools import islice
from pathlib import Path

import pytest

import nmt
from nmt.recipe.reading import load_recipe
from tests.families.mozilla_mirror import Mirror
from tests.families.pretrained import write_t5

ROOT = Path(__file__).parents[1]
NUMBER = r"[-+]?\d[\d,]*(?:\.\d+)?"
TINY = ["model.layers=1", "model.decoder_layers=1", "model.d_model=32", "model.d_ff=64", "model.heads=2"]
TINY += ["training.batch_tokens=400", "training.validation_pairs=2", "decoding.beam=2"]
RACED = "# tokens/s #× (# to #) # MB"  # These are the figures of each contestant in `translate`.

slow = pytest.mark.slow
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="this benchmark reads /proc")


def benchmark(name, *arguments, corpora=None):
    """Run a benchmark in the test's own folder, and return what it printed."""
    command = [sys.executable, "-m", f"benchmarks.{name}", *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": str(ROOT), "NMT_CORPORA": str(corpora or "")}
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    environment["OMP_NUM_THREADS"] = "1"  # Some benchmarks take more lines for each core.
    with subprocess.Popen(command, env=environment, start_new_session=True, **pipes) as process:
        try:
            out, err = process.communicate(timeout=900)
        finally:  # A benchmark that hangs must not leave its servers and spinning processes behind.
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    print(out, err, sep="\n")
    assert process.returncode == 0, err
    assert not re.search(r"\b(nan|inf)\b", out)
    return out


def assert_prints(out, *lines):
    """Each of `lines` begins a line of `out`, in this order. A `#` is a finite number, and `…` is any text."""
    remaining = (" ".join(line.split()) for line in out.splitlines())
    for line in lines:
        pattern = re.escape(line).replace(r"\#", NUMBER).replace("…", ".*")
        assert any(re.match(pattern, printed) for printed in remaining), f"{line!r} is missing from:\n{out}"


@pytest.fixture(scope="module")
def run(small_data, tmp_path_factory):
    """A run on the demo's grammar, which has learned just enough to end its sentences."""
    folder = tmp_path_factory.mktemp("benchmarks") / "demo"
    nmt.train("demo", data=small_data, out=folder, overrides=[*TINY, "training.steps=60"])
    return folder


@pytest.fixture(scope="module")
def excerpts(corpora, tmp_path_factory):
    """The folder of corpora, with only the first lines of each text that the benchmarks read."""
    folder = tmp_path_factory.mktemp("excerpts")
    counts = {"alignments/*": 12, "terms/*": 8, "markup/*": 12, "multi30k/*.gz": 300}
    counts |= {"mixed-en-de/mt-geneval.*": 100, "mixed-en-de/wmt-news-*": 5}
    counts |= {"newstest/newstest2013.*": 280}  # `defaults` damages only the lines after the first 250.
    counts |= {"newstest/newstest2014-ende.*": 3003}  # `translate` takes its mean length from all of these.
    for pattern, count in counts.items():
        for path in corpora.glob(pattern):
            copy, opener = folder / path.relative_to(corpora), gzip.open if path.suffix == ".gz" else open
            copy.parent.mkdir(exist_ok=True)
            with opener(path, "rb") as whole, opener(copy, "wb") as part:
                part.writelines(islice(whole, count))
    shutil.copytree(corpora / "software", folder / "software", copy_function=shutil.copyfile)
    return folder


@pytest.fixture(scope="module")
def multilingual_run(excerpts, tmp_path_factory):
    """A run that translates English into German and French, as t5-small does."""
    folder = tmp_path_factory.mktemp("multilingual")
    files = [excerpts / f"multi30k/train.{language}.gz" for language in ("en", "de", "fr")]
    nmt.prepare(*files, source="en", target="de,fr", vocab_size=1000, out=folder / "data", threads=1)
    nmt.train("demo", data=folder / "data", out=folder / "run", overrides=[*TINY, "training.steps=100"])
    return folder / "run"


def test_every_benchmark_has_a_case():
    """`gpu` is tested on a simulated device, and `translators` is only the other end of `translate`'s pipes."""
    runnable = {path.stem for path in ROOT.glob("benchmarks/*.py") if "__main__" in path.read_text("utf-8")}
    covered = set(re.findall(r'\bbenchmark\(\s*"(\w+)"', Path(__file__).read_text("utf-8")))
    assert runnable - {"gpu", "translators"} == covered


@slow
def test_busy(small_data):
    out = benchmark("busy", small_data, "--rounds", 1, *(f"--set={setting}" for setting in TINY))
    ways = "one thread", "always spinning", "never spinning", "nmt"
    assert_prints(out, *(f"{load} {way} # of one thread's speed (#)" for load in ("quiet", "busy") for way in ways))


@slow
def test_firefox_published():
    """`families/test_published_check.py` has the verdicts. Here the model is random, and is said to score nothing."""
    mirror = Mirror([])
    mirror.add("en-de", scores={"bleu": 0})
    for code, line in ("eng_Latn", "A dog runs."), ("deu_Latn", "Ein Hund rennt."):
        Path(f"{code}.devtest").write_text(f"{line}\n")
    out = benchmark("firefox_published", "--flores", ".", "--mirror", mirror.write("mirror"))
    assert_prints(out, "en to de (tiny): BLEU #, published # (#), 1 lines in …: pass", "PASS: 1 of 1")


@slow
@linux_only
def test_students(small_data):
    pytest.importorskip("fxtranslate")
    shape = [setting.replace("d_model=32", "d_model=64") for setting in TINY]
    nmt.train("demo", data=small_data, out="student", overrides=[*shape, "model.decoder=ssru", "training.steps=60"])
    out = benchmark("students", "student", "--repeats", 1)
    rows = [f"{name} # words/s #× (# to #) # MB BLEU #" for name in ("nmt", "nmt --bare", "fxtranslate")]
    assert_prints(out, "student: 1 + 1 layers", "The whole vocabulary", *rows, "With a shortlist", *rows)


@slow
def test_firefox_peers_export(small_data, excerpts):
    pytest.importorskip("fxtranslate")
    student = [setting.replace("d_model=32", "d_model=64") for setting in TINY]
    student += ["model.decoder=ssru", "training.steps=60"]
    nmt.train("demo", data=small_data, out="student", overrides=student)
    out = benchmark("firefox_peers", "--lines", 5, "export", "student", corpora=excerpts)
    assert_prints(out, "fxtranslate: BLEU #", "nmt, the run in float32: BLEU # (#); # of 5", "nmt, the export in int8")


@slow
@pytest.mark.skipif(not find_spec("pymarian"), reason="pymarian is not installed")
def test_firefox_peers_marian(excerpts):
    """This one figure is tested, since it does not depend on the size."""
    out = benchmark("firefox_peers", "--lines", 20, "marian", "--updates", 60, "--vocab-size", 600, corpora=excerpts)
    assert_prints(out, "Marian", "… model.npz: 20 of 20", "… float32.bin: 20 of 20", "… intgemm8.bin: # of 20")


@slow
def test_decoders(small_data):
    settings = (f"--set={setting}" for setting in TINY)
    out = benchmark("decoders", small_data, "--recipe=demo", "--minutes=0.2", "--seeds=1", "--repeats=1", *settings)
    assert_prints(out, *(f"beam {n}, {name}: BLEU # (#), # words/s" for n in (1, 4) for name in ("attention", "ssru")))


@slow
def test_defaults(multilingual_run, excerpts):
    out = benchmark("defaults", "--model", multilingual_run, corpora=excerpts)
    assert_prints(
        out,
        "tidy: BLEU # and # bare, in # of its # s; # of 280 lines are the same",
        "paragraphs: BLEU #, and # one by one",
        "damage, references: # of # damaged are flagged (#%)",
        "unharmed: # of 250; a clause dropped: # of #",
        "damage, own translations: # of # damaged are flagged (#%)",
        "unharmed: # of 250; …: # of #",
    )


@slow
def test_dirty(excerpts):
    benchmark("dirty", "dirty", corpora=excerpts)
    kinds = Path("dirty/kinds.txt").read_text().split()
    assert (kinds.count("clean"), kinds.count("french"), len(kinds)) == (300, 22, 388)
    assert len(Path("dirty/train.de").read_bytes().splitlines()) == len(kinds)


@slow
@linux_only
def test_first_update():
    assert_prints(benchmark("first_update", "--pairs", 2000), "peak # MB, own # MB", "first update after # s")


@slow
def test_linear(run):
    out = benchmark("linear", "--model", run, "--characters", 1, "--no-limits")
    names = "PRINTF", "COLUMN", "scan", "sentence_ends", "is_copied", "prose", "html", "po", "shapes", "translate"
    assert_prints(out, *(f"{name}: at most # s for " for name in names))


@slow
def test_mixtures(excerpts):
    trials = "recipe", "languages", "weights", "capitals", "hour"
    out = benchmark("mixtures", *trials, "--toy", "--folder", "trials", "--release", ROOT, corpora=excerpts)
    rows = [(run, text) for run in ("release", "today") for text in ("validation", "test 2016")]
    rows += [("de", "de"), ("both", "de"), ("fr", "fr"), ("both", "fr")]
    rows += [(f"weight-{weight}", text) for weight in (1, 10) for text in ("the catalogues'", "allauth")]
    rows += [(run, text) for run in ("de", "augmented", "no-capitals") for text in ("valid as it is", "test with a")]
    rows += [("chosen", "held-out pairs"), ("smallest", "held-out pairs")]
    assert_prints(out, *(f"{run} # minutes # BLEU on {text}" for run, text in rows))
    assert_prints(out, "#% of lines lean to fr", "#% of lines lean to de")


@slow
def test_peer_bleu(small_data):
    out = benchmark("peer_bleu", "--data", small_data, "--minutes", 0.005)
    assert_prints(out, "# target tokens in 0.005 minutes", "valid: BLEU #", "test: BLEU #")


@slow
@linux_only
def test_prepare(corpora):
    out = benchmark("prepare", "--pairs", 1000, 2000, "--no-limits", corpora=corpora)
    rows = (f"{pairs} {clock}" for pairs in ("1,000", "2,000") for clock in ("wall", "cores"))
    assert_prints(out, *(f"{row} #s #s #s #s # # # GB" for row in rows))


@slow
def test_read_scale():
    assert_prints(
        benchmark("read_scale", "--units", 100, "--no-limits"),
        "100 units # MB # s, peak # MB",
        "1,000 units # MB # s, peak # MB",
        "Ten times the units: # times the time, # times the memory.",
    )


@slow
@pytest.mark.skipif(not shutil.which("msgfmt"), reason="needs gettext")
def test_real_text(multilingual_run, excerpts):
    markup = "# of 6 (#%) lines keep their tags, # of # (#%) pairs right", "BLEU # without the tags, and # for the bare"
    assert_prints(
        benchmark("real_text", "--model", multilingual_run, corpora=excerpts),
        "alignment: error rate #% on 6 pairs",
        *(f"terms, {way}: # of # (#%) used, BLEU #, # times the time" for way in ("plain", "glossary")),
        "terms, 50,000 that match nothing: read in # s, then # times the time",
        *(line for name in ("glossary", "eurlex") for line in (f"markup, {name}: {markup[0]}", markup[1])),
        "software: msgfmt … on # entries",
        "# of # (#%) placeholders and tags are there, # of # (#%) without the fallback",
        "confidence: Pearson's r with sentence chrF is # on 140 lines",
        "# lines with… problems: mean chrF #",
    )


@slow
@linux_only
def test_memory(multilingual_run, corpora):
    scores = "no memory BLEU # (chrF #), with it BLEU # (chrF #)"
    assert_prints(
        benchmark("memory", "--model", multilingual_run, "--lines", 6, "--rounds", 1, "--large", 6000, corpora=corpora),
        *("software, left out of the memory: 6 lines", scores, "another product: 6 lines", scores, "news", scores),
        *("chat: 6 lines", "no memory BLEU #", "exact matches alone BLEU #", "near matches too BLEU #"),
        *("changes: {'number': 2, 'name': 2, 'negation': 2}", "no memory: # come through", "with it: # come through"),
        "speed, 6 lines of news, 6,000 pairs: # s, # times",
        "first line, 6,000 pairs: # s, # MB",
    )


@slow
def test_score_scale():
    assert_prints(
        benchmark("score_scale", "--lines", 40, "--check"),
        "{…'bleu': #, …'bleu_interval': #",
        "{…'bleu': #, …'bleu_p_value': #",
        "40 lines: # s of processor time, peak # MB",
        "Every figure is sacrebleu's.",
    )


@slow
@linux_only
def test_serve(run):
    options = ["--model", run, "--text", ROOT / "data/demo.en", "--rounds", 1, "--seconds", 1]
    out = benchmark("serve", *options, "--rows", "throughput", "lone", "document", "overload")
    spread = "median # ms, 99th percentile # ms, of #"
    assert_prints(
        out,
        "32 clients: # sentences/s; in one batch: #; share #% (#%)",
        f"a request: {spread}",
        "A lone request: # times the library call",
        f"request: {spread}",
        f"call: {spread}",
        f"Beside a document that took # s: {spread}; slowest # ms",
        "Overload: # requests in 1 s, of # due",
        f"200: {spread}; slowest # ms",
        f"health: {spread}; slowest # ms",
        "MB at each tenth:" + " #" * 10,
        f"The queue was empty # s after the load ended. Then: {spread}",
        "The server's peak memory: # MB",
    )


@slow
@linux_only
def test_stall(run):
    """It fails if fuzzing any route gives a 500."""
    sizes = ["--sizes", 300, 5000, 100_000, "--requests", 25, "--patience", 1]
    out = benchmark("stall", "--model", run, *sizes, "--clients", 1, "--stalled", 5, "--seconds", 1, "--no-limits")
    assert re.search(r"Fuzzing: outcomes {.*200: \d\d", out)
    assert_prints(
        out,
        "With 3 slow requests in flight: # MB in the server, # MB in workers",
        "With 5 clients stalled in a body of 5 MB: # MB in the server, # MB in workers",
        "a sentence: median # ms, 99th percentile # ms, of #; slowest # ms",
    )


@slow
def test_detection(corpora):
    out = benchmark("detection", corpora=corpora)
    assert_prints(out, "en, # short texts: #% right, #% read as English", "fr, # longer texts: #% right")


@slow
def test_stopping(run):
    out = benchmark("stopping", run)
    rows = (f"{alpha} {beam} #" + " #% # #%" * 2 for alpha in (0.6, 1.2) for beam in (2, 4, 8))
    assert_prints(out, "…: 6 lines", *rows)


@slow
@linux_only
def test_train(corpora):
    """The peers' jobs are written, but no peer is started, so their environment need not exist."""
    options = ["--shapes", "small", "--batch-tokens", 128, "--seconds", 0.1, "--peers", "absent"]
    out = benchmark("train", *options, "--only", "ceiling|plain torch float32", corpora=corpora)
    rows = "nmt …float…", "ceiling …float…", "plain torch float32"
    assert_prints(out, "small: …, 128 tokens an update", *(f"{row} # # #× #" for row in rows))


@slow
@linux_only
def test_translate(run):
    options = ["--model", run, "--repeats", 1, "--lines", 20, 200]
    out = benchmark("translate", *options, "--rows", "trained", "startup", "scaling")
    entries = "nmt", "nmt --bare", "nmt --exact", "nmt --fast", "CTranslate2, …"
    assert_prints(
        out,
        "trained: …, 6 test sentences, int8",
        *(f"{entry} {RACED} BLEU #" for entry in entries),
        "import torch # s, first translation # s: #×",
        *(f"{lines} lines: # s of processor time, # MB" for lines in (20, 200)),
    )


@slow
@linux_only
def test_translate_with_forced_lengths(excerpts, monkeypatch):
    """The benchmark reuses the base model in its folder, so its own code first writes a tiny one there."""
    from benchmarks import translate

    monkeypatch.setenv("NMT_CORPORA", str(excerpts))
    monkeypatch.setattr(translate, "load_recipe", lambda name: load_recipe(name, TINY))
    translate.base_model(Path("kept"))

    rows = "base-int8", "base-single", "base-float32", "base-generate", "busy"
    out = benchmark("translate", "--folder", "kept", "--repeats", 1, "--rows", *rows, corpora=excerpts)
    for row, rival in zip(rows[:4], ["CTranslate2, …"] * 3 + ["transformers"], strict=True):
        assert_prints(out, f"{row}: # sentences, # tokens out, # pieces", f"nmt {RACED}", f"{rival} {RACED}")
    assert_prints(out, "nmt: # G multiply-adds a second, #% of the # G peak")
    assert_prints(out, *["busy: ", f"nmt, default threads {RACED}", f"one thread {RACED}"] * 2)


@slow
@linux_only
def test_translate_with_t5():
    """A folder comes before the hub's model of the same name, so a tiny T5 stands in and nothing is downloaded."""
    write_t5(Path("google-t5/t5-small"))
    for language, line in ("en", "A dog runs."), ("de", "Ein Hund rennt."):
        Path("newstest").mkdir(exist_ok=True)
        Path(f"newstest/newstest2014-ende.{language}").write_text(f"{line}\n" * 64)
    out = benchmark("translate", "--repeats", 1, "--rows", "t5-small", corpora=Path.cwd())
    assert_prints(out, "t5-small: …, d_model 12", f"nmt {RACED} BLEU #", f"CTranslate2, … {RACED} BLEU #")


@slow
def test_t5_bleu():
    """The second run has no model, so it can only print what the first one saved."""
    write_t5(Path("t5"))
    Path("newstest").mkdir()
    for language, line in ("en", "the frog"), ("de", "der Frosch"):
        Path(f"newstest/newstest2014-ende.{language}").write_text(f"{line}\n" * 3)
    out = benchmark("t5_bleu", "t5", "--stride", 2, corpora=Path.cwd())
    assert_prints(
        out, "t5: 2 lines", *(f"{system} # # # #%" for system in ("transformers", "exact", "bare", "default"))
    )
    shutil.rmtree("t5")
    assert benchmark("t5_bleu", "t5", "--stride", 2, corpora=Path.cwd()) == out


@slow
@linux_only
def test_documents(corpora):
    out = benchmark("documents", "json", "docx", "csv", "--bytes", 2000, corpora=corpora)
    assert "Refused" not in out
    assert_prints(
        out, "twp.messages.json: # s and # MB. Ten times as long: # s (#×)", "Dense csv of # MB: # s, and # times"
    )
